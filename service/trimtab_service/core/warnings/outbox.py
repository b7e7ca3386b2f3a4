"""Telling people of a warning. A message is stored with the change that it reports, and sent later."""

import hashlib
import logging
from collections.abc import Callable, Sequence

from trimtab.base.config import SECOND
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.storage import calendar, outbox
from trimtab_service.storage.outbox import Message
from trimtab_service.times import MINUTE, iso_time

logger = logging.getLogger(__name__)
CLEARED = "cleared"
_CLAIM, _KEPT_DAYS = 5 * MINUTE, 7
_FIRST_PAUSE, _LONGEST_PAUSE = 5 * SECOND, 5 * MINUTE


def digest(url: str) -> str:
    """A target's address holds its secret, so the database and its backups get only this."""
    return hashlib.sha256(url.encode()).hexdigest()


def notify(service: Service, locked: LockedModel, *, subject: str, severity: str, problem: str, action: str) -> None:
    """Call it in the transaction in which a warning opens or closes. The `subject` is a model or a feed."""
    # A late message must not pass for news, so it states its time. No tag's name goes into the title, a mail's header.
    opened, time = severity != CLEARED, iso_time(locked.now - locked.now % SECOND)
    lines = (
        [problem, action, f"Since {time}."] if opened else [f"This no longer holds: {problem}", f"Cleared at {time}."]
    )
    outbox.add(
        locked.connection,
        [digest(url) for url in service.settings.notify_urls],
        model=locked.model.name,
        severity=severity,
        title=f"Trimtab {severity}: {subject}",
        body="\n".join(filter(None, lines)),
        now=locked.now,
    )


def share_out(service: Service, url: str, recipients: Sequence[str]) -> None:
    """Give each recipient of an address a queue of its own, so that only what failed is tried again."""
    with service.db.read() as connection:
        if outbox.oldest(connection, digest(url)) is None:
            return
    with service.db.write() as connection:
        outbox.share_out(connection, digest(url), [digest(recipient) for recipient in recipients])


def send_next(service: Service, queue: str, send: Callable[[Message], bool]) -> bool:
    """Try a queue's oldest message, if it is due. True if that has left the outbox.

    Later messages wait behind it, so a clearing never overtakes its opening. No transaction is open during `send`.
    """
    with service.db.read() as connection:
        message = outbox.oldest(connection, digest(queue))
    # A longer wait than any that is set here comes from a clock that has since been put right.
    if message is None or 0 < message.next_at - service.now() <= 2 * _CLAIM:
        return False
    with service.db.write() as connection:
        if expired := outbox.remove_before(connection, calendar.horizon(connection, _KEPT_DAYS)):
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
