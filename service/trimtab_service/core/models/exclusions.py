"""Taking a span of time out of learning."""

from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.log.effects import relearning
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.log.spans import Span, places, shown
from trimtab_service.core.log.writer import EXCLUSION
from trimtab_service.core.service import Service
from trimtab_service.storage import labels
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.stats import Exclusion
from trimtab_service.times import iso_time

_MOST_EXCLUSIONS = 1000


def exclude(service: Service, name: str, span: Span, actor: Actor) -> ChangePlan:
    """Learn nothing from the rows in a span, whether they have come yet or not."""
    with controlled(service, name, actor) as locked:
        model = locked.model
        if (bounds := places(span, model)) is None or model.stats.timestamped is None:
            raise InputError("An exclusion needs `start` and `end`, and a model that has had rows.")
        if len(model.plan.exclusions) >= _MOST_EXCLUSIONS:
            raise ConflictError(f"A model can have {_MOST_EXCLUSIONS:,} exclusions. Lift some, or join them.")
        if any((known["low"], known["high"]) == bounds for known in model.plan.exclusions):
            return ChangePlan.nothing("That span is excluded already.")
        exclusion = Exclusion(
            id=model.head + 1,
            low=bounds[0],
            high=bounds[1],
            who=actor.name,
            when=iso_time(locked.now),
            reason=actor.reason,
        )
        model.plan.exclusions.append(exclusion)
        return _relearn(locked, exclusion, actor, "exclude", "Excluded {start} to {end} from learning.")


def lift_exclusion(service: Service, name: str, exclusion_id: int, actor: Actor) -> ChangePlan:
    with controlled(service, name, actor) as locked:
        exclusions = locked.model.plan.exclusions
        if (exclusion := next((known for known in exclusions if known["id"] == exclusion_id), None)) is None:
            raise NotFoundError(f"There is no exclusion {exclusion_id}. The model's `exclusions` lists them.")
        exclusions.remove(exclusion)
        return _relearn(locked, exclusion, actor, "include", "Lifted the exclusion of {start} to {end}.")


def _relearn(locked: LockedModel, exclusion: Exclusion, actor: Actor, action: str, message: str) -> ChangePlan:
    model, low, high = locked.model, exclusion["low"], exclusion["high"]
    locked.log.revise(EXCLUSION, blocks.first_seq_within(locked.connection, model.id, low, high))
    start, end = shown(low, model.stats.timestamped), shown(high, model.stats.timestamped)
    count, learns = labels.count_matched(locked.connection, model.id, 0, low, high), action == "include"
    so_far = (
        f"It holds {count:,} {'label' if count == 1 else 'labels'} so far." if count else "It holds no labels so far."
    )
    effects = ["The model learns from this span after all." if learns else "Nothing is learned from this span.", so_far]
    plan = ChangePlan(message.format(start=start, end=end), [*effects, *relearning(locked)])
    return locked.journal.enact(actor, action, plan, start=start, end=end)
