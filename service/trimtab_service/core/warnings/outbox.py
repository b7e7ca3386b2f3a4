"""Telling people of a warning. A message is stored with the change that it reports, and sent later."""

import hashlib
import logging
from collections.abc import Callable

from trimtab.base.config import SECOND
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.storage import outbox
from trimtab_service.storage.outbox import Message
from trimtab_service.times import DAY, MINUTE, iso_time

logger = logging.getLogger(__name__)
CLEARED = "cleared"
_CLAIM, _KEPT = 5 * MINUTE, 7 * DAY
_FIRST_PAUSE, _LONGEST_PAUSE = 5 * SECOND, 5 * MINUTE


def digest(url: str) -> str:
    """A target's address holds its secret, so the database and its backups get only this."""
    return hashlib.sha256(url.encode()).hexdigest()


def notify(service: Service, locked: LockedModel, *, opened: bool, severity: str, problem: str, action: str) -> None:
    """Call it in the transaction in which a warning opens or closes."""
    # A late message must not pass for news, so it states its time. No tag's name goes into the title, a mail's header.
    name, time = locked.model.name, iso_time(locked.now - locked.now % SECOND)
    lines = (
        [problem, action, f"Since {time}."] if opened else [f"This no longer holds: {problem}", f"Cleared at {time}."]
    )
    severity = severity if opened else CLEARED
    outbox.add(
        locked.connection,
        [digest(url) for url in service.settings.notify_urls],
        model=name,
        severity=severity,
        title=f"Trimtab {severity}: {name}",
        body="\n".join(filter(None, lines)),
        now=locked.now,
    )


def send_next(service: Service, url: str, send: Callable[[Message], bool]) -> bool:
    """Try a target's oldest message, if it is due. True if that has left the outbox.

    Later messages wait behind it, so a clearing never overtakes its opening. No transaction is open during `send`.
    """
    with service.db.read() as connection:
        message = outbox.oldest(connection, digest(url))
    if message is None or message.next_at > service.now():
        return False
    with service.db.write() as connection:
        if expired := outbox.remove_before(connection, service.now() - _KEPT):
            logger.error("%d notifications could not be sent for a week, and are dropped", expired)
            return True
        if not outbox.claim(connection, message, service.now() + _CLAIM):
            return False
    is_sent = send(message)
    with service.db.write() as connection:
        if is_sent:
            outbox.remove(connection, message)
        else:
            pause = min(_FIRST_PAUSE * 2 ** min(message.attempts, 10), _LONGEST_PAUSE)
            outbox.put_off(connection, message, service.now() + pause)
    return is_sent
