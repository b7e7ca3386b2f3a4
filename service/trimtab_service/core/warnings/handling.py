"""Handling warnings as an alarm system does: opening and closing them, acknowledging, and shelving."""

from contextlib import suppress

from trimtab.base.config import SECOND, micros
from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.locking import LockedModel, changing, check_expectation
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.service import Service
from trimtab_service.core.warnings import ledger
from trimtab_service.core.warnings.attention import model_attention
from trimtab_service.storage import models
from trimtab_service.storage.stats import OpenWarning, Shelf, Signed
from trimtab_service.times import iso_time

_LONGEST_SHELF = 30 * 86_400 * SECOND


def review(service: Service, model_id: int) -> None:
    """Bring one model's open warnings up to date. It writes only if something has changed."""
    with service.db.read() as connection:
        if (view := models.by_id(connection, model_id)) is None:
            return
        items = model_attention(view, Lanes.of(connection, model_id), service.now())
    if ledger.is_behind(view.model, items, service.now()):
        _bring_up_to_date(service, model_id)


def review_all(service: Service) -> None:
    """For what the clock alone brings about, such as a stale feed or the end of a shelf."""
    with service.db.read() as connection:
        fleet = Lanes.of_every_model(connection)
    for view, own in fleet:
        if ledger.is_behind(view.model, model_attention(view, own, service.now()), service.now()):
            _bring_up_to_date(service, view.model.id)


def acknowledge(service: Service, name: str, key: str, actor: Actor) -> ChangePlan:
    """Say that somebody has seen it. It stands on, and needs acknowledging afresh if it opens again."""
    with changing(service, look_up(service, name).model.id) as locked:
        warning = _standing(service, locked, key, actor)
        if (seen := warning.get("acknowledged")) is not None:
            _refuse_if_unseen(seen, actor, f"{seen['who']} has acknowledged this warning already")
        warning["acknowledged"] = _signed(locked, actor)
        effects = ["Others see that it is in hand. The warning stands until its cause is gone."]
        return _handled(locked, actor, "acknowledge", key, ChangePlan(f"Acknowledged: {warning['message']}", effects))


def shelve(service: Service, name: str, key: str, duration: str, actor: Actor) -> ChangePlan:
    """Quieten it for a time, also if it closes and opens again meanwhile. No prediction's status changes."""
    if not 0 < micros(duration) <= _LONGEST_SHELF:
        raise InputError(f"A warning can be shelved for up to 30 days, not for {duration}.")
    with changing(service, look_up(service, name).model.id) as locked:
        warning, until = _standing(service, locked, key, actor), locked.now + micros(duration)
        effects = [f"For {duration} it is only a notice, and calls nobody. Doubtful predictions stay doubtful."]
        if (shelf := locked.model.stats.shelves.get(key)) is not None and shelf["until"] > locked.now:
            earlier = f"{shelf['who']} has shelved this warning until {iso_time(shelf['until'])}"
            _refuse_if_unseen(shelf, actor, earlier)
            effects.append(f"{earlier}. This takes the place of that.")
        locked.model.stats.shelves[key] = Shelf(**_signed(locked, actor), until=until)
        plan = ChangePlan(f"Shelved until {iso_time(until)}: {warning['message']}", effects)
        return _handled(locked, actor, "shelve", key, plan, until=iso_time(until))


def unshelve(service: Service, name: str, key: str, actor: Actor) -> ChangePlan:
    with changing(service, look_up(service, name).model.id) as locked:
        check_expectation(locked, actor.expects, key)
        if locked.model.stats.shelves.pop(key, None) is None:
            raise ConflictError(f"The warning {key!r} is not shelved.")
        _follow(service, locked)
        plan = ChangePlan(f"Took {key} off the shelf.", ["It counts as a warning again."])
        return _handled(locked, actor, "unshelve", key, plan)


def _refuse_if_unseen(earlier: Signed, actor: Actor, what: str) -> None:
    """Only an expectation that holds shows that somebody has seen what another person decided."""
    if earlier["who"] != actor.name and actor.expects.last_change is None:
        raise ConflictError(f"{what}, so nothing was done. To overrule that, send `expect.last_change`.")


def _handled(locked: LockedModel, actor: Actor, action: str, key: str, plan: ChangePlan, **details: str) -> ChangePlan:
    # A list of what people did to warnings reads better without the same effects on every line.
    locked.journal.audit(actor, action, plan.done, is_change=False, place=None, key=key, **details)
    locked.model.stats.handled[key] = locked.model.records
    return plan


def _bring_up_to_date(service: Service, model_id: int) -> None:
    with suppress(NotFoundError), changing(service, model_id) as locked:
        _follow(service, locked)


def _follow(service: Service, locked: LockedModel) -> None:
    """Judged again under the model's lock, so that of several workers only one opens or closes a warning."""
    view = models.by_id(locked.connection, locked.model.id)
    assert view is not None
    own = Lanes.of(locked.connection, locked.model.id)
    ledger.follow(service, locked, model_attention(view._replace(model=locked.model), own, locked.now))


def _standing(service: Service, locked: LockedModel, key: str, actor: Actor) -> OpenWarning:
    check_expectation(locked, actor.expects, key)
    _follow(service, locked)
    standing = locked.model.stats.warnings
    if key not in standing:
        others = f"These do: {', '.join(standing)}." if standing else "None does."
        raise ConflictError(f"No warning with the key {key!r} stands. {others}")
    return standing[key]


def _signed(locked: LockedModel, actor: Actor) -> Signed:
    return Signed(who=actor.name, when=iso_time(locked.now), reason=actor.reason)
