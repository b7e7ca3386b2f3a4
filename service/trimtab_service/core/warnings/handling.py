"""Handling warnings as an alarm system does: opening and closing them, acknowledging, and shelving."""

from contextlib import suppress

from trimtab.base.config import SECOND, micros
from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.log.journal import Actor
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


def acknowledge(service: Service, name: str, key: str, actor: Actor) -> str:
    """Say that somebody has seen it. It stands on, and needs acknowledging afresh if it opens again."""
    with changing(service, look_up(service, name).model.id) as locked:
        warning = _standing(service, locked, key, actor)
        warning["acknowledged"] = _signed(locked, actor)
        return locked.journal.audit(
            actor, "acknowledge", f"Acknowledged: {warning['message']}", is_change=False, key=key
        )


def shelve(service: Service, name: str, key: str, duration: str, actor: Actor) -> str:
    """Quieten it for a time, also if it closes and opens again meanwhile. No prediction's status changes."""
    if not 0 < micros(duration) <= _LONGEST_SHELF:
        raise InputError(f"A warning can be shelved for up to 30 days, not for {duration}.")
    with changing(service, look_up(service, name).model.id) as locked:
        warning, until = _standing(service, locked, key, actor), locked.now + micros(duration)
        locked.model.stats.shelves[key] = Shelf(**_signed(locked, actor), until=until)
        message = f"Shelved until {iso_time(until)}: {warning['message']}"
        return locked.journal.audit(actor, "shelve", message, is_change=False, key=key, until=iso_time(until))


def unshelve(service: Service, name: str, key: str, actor: Actor) -> str:
    with changing(service, look_up(service, name).model.id) as locked:
        check_expectation(locked, actor.expects)
        if locked.model.stats.shelves.pop(key, None) is None:
            raise ConflictError(f"The warning {key!r} is not shelved.")
        _follow(service, locked)
        return locked.journal.audit(actor, "unshelve", f"Took {key} off the shelf.", is_change=False, key=key)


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
    check_expectation(locked, actor.expects)
    _follow(service, locked)
    standing = locked.model.stats.warnings
    if key not in standing:
        others = f"These do: {', '.join(standing)}." if standing else "None does."
        raise ConflictError(f"No warning with the key {key!r} stands. {others}")
    return standing[key]


def _signed(locked: LockedModel, actor: Actor) -> Signed:
    return Signed(who=actor.name, when=iso_time(locked.now), reason=actor.reason)
