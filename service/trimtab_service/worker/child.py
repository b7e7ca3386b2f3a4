"""The process that computes advances. It only reads, so it can crash or be killed at any moment."""

import logging
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

from trimtab.base.errors import TrimtabError
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.advance.outcome import Outcome
from trimtab_service.core.service import Service
from trimtab_service.logs import configure_logs
from trimtab_service.settings import Settings
from trimtab_service.storage.database import StorageError
from trimtab_service.worker.background import Background
from trimtab_service.worker.warm_up import warm_up

logger = logging.getLogger(__name__)
_LONGEST_SECONDS = 600
_IDLE_SECONDS = 1


class CrashError(TrimtabError):
    pass


class ComputeError(TrimtabError):
    pass


class Computer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._child = Background(_serve, settings)

    def compute(self, model_id: int, keep_alive: Callable[[], None]) -> Outcome | None:
        """`keep_alive` is called three times a lease while the child works."""
        if not self._child.alive:
            self._child = Background(_serve, self._settings)
        deadline = time.monotonic() + _LONGEST_SECONDS
        try:
            self._child.pipe.send(model_id)
            while not self._child.pipe.poll(self._settings.lease_seconds / 3):
                if time.monotonic() > deadline:
                    self._child.end()
                    raise CrashError(f"One step of adaptation took over {_LONGEST_SECONDS} seconds, and was stopped.")
                keep_alive()
            reply: Outcome | TrimtabError | None = self._child.pipe.recv()
        except (EOFError, OSError):
            raise CrashError(f"The process that adapts ended with code {self._child.end()}.") from None
        if isinstance(reply, TrimtabError):
            raise reply
        return reply

    def close(self) -> None:
        self._child.end()


def _serve(pipe: Connection, settings: Settings) -> None:
    configure_logs(settings.log_level)
    service = Service.open(settings, migrate=False)
    warm_up(interrupted=lambda: pipe.poll(_IDLE_SECONDS))
    while True:
        model_id = pipe.recv()
        reply: Outcome | TrimtabError | None
        try:
            reply = compute(service, model_id)
        except StorageError as error:
            reply = error
        except Exception as error:
            logger.exception("An advance failed", extra={"model_id": model_id})
            reply = ComputeError(f"Adaptation failed: {type(error).__name__}: {str(error)[:300]}")
        pipe.send(reply)
