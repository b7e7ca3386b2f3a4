"""Sends notifications through Apprise. Each target has a thread of its own, so a dead one delays nothing else."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from trimtab.base.errors import ConfigError
from trimtab_service.core.service import Service
from trimtab_service.core.warnings.outbox import CLEARED, send_next
from trimtab_service.settings import Settings
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.outbox import Message

logger = logging.getLogger(__name__)
_LOOK_SECONDS, _STOP_SECONDS = 1, 5
_TYPES = {"critical": "failure", "warning": "warning", CLEARED: "success"}
# Apprise escapes markup for each service, but leaves what calls a whole channel or a person.
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|<(?=at[ >])", re.IGNORECASE)


class Target:
    def __init__(self, number: int, url: str) -> None:
        import apprise

        self.url, (scheme, found, rest) = url, url.partition("://")
        self._name = f"Target {number} of TRIMTAB_NOTIFY"
        parts = {spelling for part in re.findall(r"[^/:@?&=]{3,}", rest) for spelling in (part, unquote(part))}
        self._secrets = sorted(parts, key=len, reverse=True)
        # With a deadline of its own, Apprise would send from one small pool, which dead targets could fill.
        self._apprise = apprise.Apprise(
            asset=apprise.AppriseAsset(app_id="Trimtab", app_desc="Trimtab", service_timeout=0)
        )
        if not found or not self._apprise.add(url):
            raise ConfigError(
                f"{self._name} is not an address that Apprise knows, such as mailtos://... or jsons://..."
            )
        self._name += f" ({scheme})"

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


def targets(settings: Settings) -> list[Target]:
    return [Target(number, url) for number, url in enumerate(settings.notify_urls, 1)]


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
            if send_next(service, target.url, target.deliver):
                continue
        except StorageError:
            pass  # The worker says so, and the message waits.
        except Exception as error:
            # Its text could hold the address.
            logger.error("%s failed with %s", target, type(error).__name__)
        stopping.wait(_LOOK_SECONDS)
