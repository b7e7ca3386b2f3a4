"""Serving an old version again, and leaving out for good the labels that came after it."""

from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import Lanes, learning_settings, with_settings
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.log.writer import EXCLUSION, LATE, OUTDATED, RECONFIGURED, RETEST, ROLLBACK
from trimtab_service.core.models.releasing import forget_served_versions, loadable
from trimtab_service.core.models.settings import replace_settings
from trimtab_service.core.service import Service
from trimtab_service.core.serving.versions import again, serve
from trimtab_service.storage import labels, versions
from trimtab_service.storage.records import Model, Version, parse_config
from trimtab_service.storage.versions import PROPOSED
from trimtab_service.times import iso_time

_SINCE = {
    RETEST: "a retest or a decision on a label",
    EXCLUSION: "a change of the exclusions",
    LATE: "late readings",
}


def roll_back(service: Service, name: str, version: int | None, actor: Actor) -> ChangePlan:
    with controlled(service, name, actor) as locked:
        model, left = locked.model, locked.model.version
        target, dead_time = loadable(service, locked, _one_back(locked) if version is None else version)
        if target.status == PROPOSED:
            raise ConflictError(f"Version {target.version} was never served. To serve it, promote it.")
        settings = learning_settings(parse_config(target.config))
        if changes := replace_settings(service, locked, with_settings(locked.config, settings)):
            locked.log.revise(RECONFIGURED, 0, Lanes.of(locked.connection, model.id).champion.id)
        locked.log.revise(ROLLBACK, _undo_labels(locked, target))
        forget_served_versions(locked)
        versions.keep(locked.connection, model.id, left)
        serve(locked, again(locked, target, "rollback"), dead_time)
        count = labels.count_matched(locked.connection, model.id, target.stands_through)
        effects = [
            f"The model as it was on {iso_time(target.created_at)} is served from the next row on.",
            f"These settings go back with it: {', '.join(changes)}." if changes else "",
            f"The labels that came since are left out of learning: {count:,} in all." if count else "",
            rebuild_if_outdated(locked, target),
            _afterwards(model),
        ]
        done = f"Rolled back from version {left} to {target.version}, which now serves as version {model.version}."
        plan = ChangePlan(done, effects, changes)
        return locked.journal.enact(actor, "rollback", plan, version=model.version, restored=target.version)


def _afterwards(model: Model) -> str:
    if model.frozen:
        return "The model stays frozen, and what it has learned while frozen is dropped."
    return f"It goes on learning from new labels{', whose versions wait for approval' if model.held_back else ''}."


def rebuild_if_outdated(locked: LockedModel, served: Version) -> str:
    """Retests and exclusions hold, also for a version from before them. Returns what a person must know of that."""
    later = labels.revisions_in_log(locked.connection, locked.model.id, served.as_of)
    reasons = {each.reason for each in later if each.redo_from is not None and each.redo_from <= served.stands_through}
    if not (since := [words for reason, words in _SINCE.items() if reason in reasons]):
        return ""
    locked.log.revise(OUTDATED)
    locked.model.stats.outdated = f"The version that is served was made before {' and '.join(since)}."
    when = "once you resume or approve it" if locked.model.held_back else "in a moment"
    return f"{locked.model.stats.outdated} It is being rebuilt to follow that, and the rebuild is served {when}."


def _one_back(locked: LockedModel) -> int:
    """Before the version that is served, or before the one that it serves again."""
    model = locked.model
    current = versions.find(locked.connection, model.id, model.version)
    earlier = current and versions.published_before(locked.connection, model.id, current.restores or current.version)
    if not earlier:
        raise ConflictError("There is no earlier version to roll back to.")
    return earlier


def _undo_labels(locked: LockedModel, target: Version) -> int | None:
    """Returns the first label that counts otherwise from now on, if there is one."""
    model = locked.model
    # What the version could not have learned is not the rollback's to undo: it returns when its exclusion is lifted.
    made_under = [span for span in model.plan.exclusions if span["id"] <= target.as_of]
    new = [target.stands_through, model.head, *(place for span in made_under for place in (span["low"], span["high"]))]
    before, model.plan.rolled_back = model.plan.rolled_back, [*target.rolled_back, new]
    # The target may itself have been rolled back, in which case its labels count again.
    differing = [span for span in (*before, *target.rolled_back) if (span in before) != (span in target.rolled_back)]
    first = labels.in_log(locked.connection, model.id, min(span[0] for span in (new, *differing)), limit=1)
    return first[0].seq if first else None
