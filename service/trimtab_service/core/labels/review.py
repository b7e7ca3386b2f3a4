"""A person's decisions on labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trimtab.base.readings import class_key
from trimtab.labels.outcomes import DISCARDED, FOREIGN, MATCHED, NO_CLOCK, SET_ASIDE, meaning
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.labels.filing import filing_of
from trimtab_service.core.labels.outcomes import outcomes_of
from trimtab_service.core.labels.taking import as_written, release_lines, where
from trimtab_service.core.log.effects import relearning, waiting
from trimtab_service.core.log.journal import Actor, ChangePlan, Expectation
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.service import Service
from trimtab_service.storage import labels
from trimtab_service.storage.records import StoredLabel


def can_decide(label: StoredLabel, release: bool) -> bool:
    """Any result can be discarded, so that it stays out whatever else changes. Only a doubt can be overruled."""
    if label.set_aside_as is not None:
        return True
    return label.outcome in (MATCHED, DISCARDED, *SET_ASIDE) if release else label.value is not None


def review_label(service: Service, name: str, label_id: int, release: bool, actor: Actor) -> ChangePlan:
    return review_labels(service, name, {label_id: actor.expects}, release, actor)


def review_labels(
    service: Service, name: str, seen: Mapping[int, Expectation], release: bool, actor: Actor
) -> ChangePlan:
    """Release labels, so that they are learned; or discard them, so that they are unlearned. All, or none."""
    action, done = ("release", "Released") if release else ("discard", "Discarded")
    with controlled(service, name, actor) as locked:
        chosen = [label for label in _checked(locked, seen, release) if not _is_so_already(label, release)]
        if not chosen:
            which = f"Label {next(iter(seen))} is" if len(seen) == 1 else "These labels are"
            return ChangePlan.nothing(f"{which} {done.lower()} already.")
        locked.author = actor.name
        _decide(locked, chosen, release)
        them = "it" if len(chosen) == 1 else "them"
        effect = f"learns from {them}." if release else f"never learns from {them}, unless you release {them} later."
        effects = [f"The model {effect}", *(relearning(locked) or [waiting(locked.model) if release else ""])]
        if release and any(label.outcome in FOREIGN for label in chosen):
            effects.append("Nothing is converted, so a result that is far from the prediction is held as suspect.")
        if len(chosen) > 1:
            plan = ChangePlan(f"{done} {len(chosen):,} labels.", effects)
            return locked.journal.enact(actor, action, plan, labels=[label.id for label in chosen])
        plan = ChangePlan(f"{done} the label {as_written(chosen[0].result)} of {where(chosen[0].result)}.", effects)
        return locked.journal.enact(actor, action, plan, label=chosen[0].id)


def _decide(locked: LockedModel, chosen: Sequence[StoredLabel], release: bool) -> None:
    lines = [label for label in chosen if label.set_aside_as is not None]
    with filing_of(locked) as filing:
        own = [label for label in chosen if label.set_aside_as is None]
        index = filing.index([label.result for label in own])
        for label in own:
            *earlier, standing = label.history
            if release and label.outcome == NO_CLOCK:
                # The person says that it was indeed taken at midnight.
                standing = standing._replace(result=replace(standing.result, day=None))
            verdict = None if release else DISCARDED
            filing.file([*earlier, standing], index.join(standing.result), label, verdict, trusted=release)
        for line in () if release else lines:
            filing.outside.close(line, DISCARDED)
    if release and lines:
        with filing_of(locked) as filing:
            release_lines(filing, lines)


def _is_so_already(label: StoredLabel, release: bool) -> bool:
    return (label.outcome, label.trusted) == ((MATCHED, True) if release else (DISCARDED, False))


def _checked(locked: LockedModel, seen: Mapping[int, Expectation], release: bool) -> list[StoredLabel]:
    found = labels.by_ids(locked.connection, locked.model.id, list(seen))
    if missing := seen.keys() - {label.id for label in found}:
        raise NotFoundError(f"There is no label {min(missing)}. GET /labels gives each one's `id`.")
    for label, outcome in zip(found, outcomes_of(locked.connection, locked.model, found), strict=True):
        expects = seen[label.id]
        if expects.value is not None and (label.value is None or class_key(label.value) != class_key(expects.value)):
            raise ConflictError(f"Label {label.id} is now {label.value}, not {expects.value}, so nothing was done.")
        if expects.outcome not in (None, outcome):
            raise ConflictError(f"Since you looked, label {label.id} {meaning(outcome)}. Nothing was done.")
        if not can_decide(label, release):
            raise ConflictError(f"Label {label.id} {meaning(label.outcome)}, so there is nothing to decide.")
    return found
