"""A person's decision on a label."""

from trimtab.base.errors import Warnings
from trimtab.base.readings import class_key
from trimtab.labels.outcomes import DISCARDED, MATCHED, meaning
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.labels.filing import Filing
from trimtab_service.core.labels.outcomes import outcomes_of
from trimtab_service.core.log.journal import Actor, Expectation
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.log.spans import shown
from trimtab_service.core.service import Service
from trimtab_service.storage import labels
from trimtab_service.storage.records import StoredLabel


def review_label(service: Service, name: str, label_id: int, release: bool, actor: Actor) -> str:
    """Release a held, refused or discarded label, so that it is learned; or discard one, so that it is unlearned."""
    with controlled(service, name, actor) as locked:
        if (label := labels.by_id(locked.connection, locked.model.id, label_id)) is None:
            raise NotFoundError(f"There is no label {label_id}. GET /labels gives each one's `id`.")
        _check(locked, label, actor.expects)
        if label.outcome not in (MATCHED, DISCARDED):
            raise ConflictError(f"Label {label_id} {meaning(label.outcome)}, so there is nothing to decide.")
        action, done = ("release", "Released") if release else ("discard", "Discarded")
        if (label.outcome, label.trusted) == ((MATCHED, True) if release else (DISCARDED, False)):
            return f"Label {label_id} was {done.lower()} already."
        filing = Filing(locked, Warnings())
        filing.review(label, release)
        filing.finish()
        where = shown(label.sampled_at, True) or f"row {label.row}"
        return locked.journal.audit(actor, action, f"{done} the label {label.value} of {where}.", label=label_id)


def _check(locked: LockedModel, label: StoredLabel, expects: Expectation) -> None:
    if expects.value is not None and (label.value is None or class_key(label.value) != class_key(expects.value)):
        raise ConflictError(f"Label {label.id} is now {label.value}, not {expects.value}, so nothing was done.")
    if expects.outcome is not None:
        (outcome,) = outcomes_of(locked.connection, locked.model, [label])
        if outcome != expects.outcome:
            raise ConflictError(f"Since you looked, label {label.id} {meaning(outcome)}. Nothing was done.")
