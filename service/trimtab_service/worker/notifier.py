"""Sends notifications through Apprise. Each target has a thread of its own, so a dead one delays nothing else."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING
from urllib.parse import unquote

from trimtab.base.errors import ConfigError
from trimtab_service.core.service import Service
from trimtab_service.core.warnings.outbox import CLEARED, send_next, share_out
from trimtab_service.settings import Settings
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.outbox import Message

if TYPE_CHECKING:
    from apprise import NotifyBase

logger = logging.getLogger(__name__)
_LOOK_SECONDS, _STOP_SECONDS = 1, 5
_TYPES = {"critical": "failure", "warning": "warning", CLEARED: "success"}
# Apprise escapes markup for each service, but leaves what calls a whole channel or a person.
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|<(?=at[ >])", re.IGNORECASE)


class Recipient:
    def __init__(self, name: str, queue: str, plugin: "NotifyBase", secrets: Sequence[str]) -> None:
        import apprise

        self._name, self.queue, self._secrets = name, queue, secrets
        self._apprise = apprise.Apprise(plugin, asset=plugin.asset)

    def __str__(self) -> str:
        return self._name

    def send(self, severity: str, title: str, body: str) -> str | None:
        """None if it was taken, and otherwise why not."""
        said: list[str] = []
        result = self._apprise.notify(
            _MENTION.sub("\\g<0>\u200b", body),
            title,
            _TYPES.get(severity, "info"),
            body_format="text",
            log_callback=lambda entry, _: said.append(entry.message),
            log_level=logging.WARNING,
        )
        if result:
            return None
        reason = " ".join(dict.fromkeys(said)) or "It gave no reason."
        for secret in self._secrets:
            reason = re.sub(re.escape(secret), "***", reason, flags=re.IGNORECASE)
        return reason

    def deliver(self, message: Message) -> bool:
        if reason := self.send(message.severity, message.title, message.body):
            logger.warning("%s did not take a notification, which is kept. %s", self, reason)
        return reason is None


class Target:
    """An address of TRIMTAB_NOTIFY. Apprise reports a failure if any recipient fails, so each is told by itself."""

    def __init__(self, number: int, url: str) -> None:
        import apprise

        self.url, (scheme, found, rest) = url, url.partition("://")
        self._name = f"Target {number} of TRIMTAB_NOTIFY"
        parts = {spelling for part in re.findall(r"[^/:@?&=]{3,}", rest) for spelling in (part, unquote(part))}
        secrets = sorted(parts, key=len, reverse=True)
        # With a deadline of its own, Apprise would send from one small pool, which dead targets could fill.
        plugins = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Trimtab", app_desc="Trimtab", service_timeout=0))
        if not found or not plugins.add(url):
            raise ConfigError(
                f"{self._name} is not an address that Apprise knows, such as mailtos://... or jsons://..."
            )
        self._name += f" ({scheme})"
        singles = [single for plugin in plugins for single in _one_for_each(plugin)]
        self.recipients = [
            Recipient(
                f"{self._name}, recipient {place}," if singles[1:] else self._name, f"{url} {place}", one, secrets
            )
            for place, one in enumerate(singles, 1)
        ]

    def __str__(self) -> str:
        return self._name


def _one_for_each(plugin: "NotifyBase") -> Iterator["NotifyBase"]:
    """Copies of a plugin that each have one of its recipients."""
    from apprise.plugins.email import NotifyEmail

    changes: list[dict[str, object]] = [{}]
    if isinstance(plugin, NotifyEmail):
        names = dict.fromkeys([*(address for _, address in plugin.targets), *sorted(plugin.cc | plugin.bcc)], False)
        names |= {address: name for name, address in plugin.targets}
        changes = [{"targets": [(name, address)], "cc": set(), "bcc": set()} for address, name in names.items()]
    for field in ("targets", "channels"):
        if changes == [{}] and isinstance(listed := vars(plugin).get(field), list) and len(listed) == len(plugin):
            changes = [{field: [each]} for each in listed]
    for change in changes or [{}]:
        vars(single := copy(plugin)).update(change)
        yield single


def targets(settings: Settings) -> list[Target]:
    return [Target(number, url) for number, url in enumerate(settings.notify_urls, 1)]


def send_round(service: Service, target: Target) -> bool:
    """Try the oldest message of each recipient. True if any has left the outbox."""
    share_out(service, target.url, [recipient.queue for recipient in target.recipients])
    return sum(send_next(service, recipient.queue, recipient.deliver) for recipient in target.recipients) > 0


@contextmanager
def notifying(service: Service) -> Iterator[None]:
    stopping = threading.Event()
    threads = [
        threading.Thread(target=_serve, args=(service, target, stopping), daemon=True)
        for target in targets(service.settings)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(_STOP_SECONDS / len(threads))


def _serve(service: Service, target: Target, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            if send_round(service, target):
                continue
        except StorageError:
            pass  # The worker says so, and the message waits.
        except Exception as error:
            # Its text could hold the address.
            logger.error("%s failed with %s", target, type(error).__name__)
        stopping.wait(_LOOK_SECONDS)
