"""Advances models, one at a time. SQL says what is due, so a wake-up that is lost or doubled does no harm."""

import logging
import threading
import time
from contextlib import suppress

from trimtab.base.config import SECOND
from trimtab_service.core.admin import deleting
from trimtab_service.core.advance import retention
from trimtab_service.core.advance.commit import commit, record_failure, release
from trimtab_service.core.history import taking
from trimtab_service.core.service import Service
from trimtab_service.core.warnings import handling
from trimtab_service.storage import models
from trimtab_service.storage.database import StorageError
from trimtab_service.times import HOUR
from trimtab_service.worker.child import ComputeError, Computer, CrashError

logger = logging.getLogger(__name__)
# Rows without labels wait for the sweep, so that many requests share one checkpoint.
_SWEEP_SECONDS = 0.5
_TIDY_SECONDS = 5
_REVIEW_SECONDS, _REVIEW_SHARE = 10, 0.005


class Advancer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._computer = Computer(service.settings)
        self._one_at_a_time = threading.Lock()
        self._woken = threading.Event()
        self._stopping = self._changed = False
        self._next_review = time.monotonic() + _REVIEW_SECONDS
        self._thread = threading.Thread(target=self._sweep, name="advancer", daemon=True)
        self._thread.start()

    def wake(self, model_id: int, urgent: bool) -> None:
        self._changed = True
        if urgent:
            self._woken.set()

    def stop(self) -> None:
        """Finish the advance that is under way. The rest is in SQL, for whoever starts next."""
        self._stopping = True
        self._woken.set()
        self._thread.join()
        with self._one_at_a_time:
            self._computer.close()

    def advance(self, model_id: int) -> None:
        with self._one_at_a_time:
            try:
                if not self._stopping and self._lease(model_id):
                    self._advance(model_id)
                    handling.review(self._service, model_id)
            except StorageError as error:
                logger.warning("An advance must wait: %s", error, extra={"model_id": model_id})
                time.sleep(_SWEEP_SECONDS)

    def _advance(self, model_id: int) -> None:
        service = self._service
        try:
            if outcome := self._computer.compute(model_id, lambda: self._renew(model_id)):
                commit(service, outcome)
            else:
                release(service, model_id, urgent=False)
        except StorageError:
            raise
        except (CrashError, ComputeError) as error:
            logger.error("%s", error, extra={"model_id": model_id})
            record_failure(service, model_id, str(error), crashed=isinstance(error, CrashError))
        except Exception as error:
            logger.exception("An advance could not be stored", extra={"model_id": model_id})
            record_failure(service, model_id, f"An adaptation could not be stored: {type(error).__name__}.", False)

    def _lease_end(self) -> int:
        return self._service.now() + int(self._service.settings.lease_seconds * SECOND)

    def _lease(self, model_id: int) -> bool:
        """A lease only saves workers from doing the same work. The commit is safe without it."""
        if self._service.db.sqlite:
            return True
        with self._service.db.write() as connection:
            return models.lease(connection, model_id, self._service.now(), self._lease_end())

    def _renew(self, model_id: int) -> None:
        if not self._service.db.sqlite:
            with suppress(StorageError), self._service.db.write() as connection:
                models.set_lease(connection, model_id, self._lease_end())

    def _sweep(self) -> None:
        tidied, feeds_tidied = time.monotonic(), 0
        self._changed = True
        while not self._stopping:
            self._woken.clear()
            try:
                is_time_to_tidy = time.monotonic() - tidied > _TIDY_SECONDS
                # With SQLite this process makes the changes itself, so an idle service need seldom ask.
                if self._changed or is_time_to_tidy or not self._service.db.sqlite:
                    self._take_uploads()
                    self._advance_due()
                if is_time_to_tidy:
                    tidied = time.monotonic()
                    self._service.db.end_stalled()
                    retention.tidy_due(self._service)
                self._review_warnings()
                if is_time_to_tidy and abs(self._service.now() - feeds_tidied) > HOUR:
                    feeds_tidied = self._service.now()
                    retention.tidy_unread_feeds(self._service)
                    deleting.remove_expired(self._service)
                    taking.remove_abandoned(self._service)
            except StorageError as error:
                logger.warning("The worker must wait: %s", error)
                time.sleep(_SWEEP_SECONDS)
            except Exception:
                logger.exception("The sweep failed")
            self._woken.wait(_SWEEP_SECONDS)

    def _review_warnings(self) -> None:
        """Less often the larger the fleet, so that it never takes much of the worker's time."""
        if (started := time.monotonic()) >= self._next_review:
            self._next_review = started + _REVIEW_SECONDS
            handling.review_all(self._service)
            self._next_review = max(self._next_review, started + (time.monotonic() - started) / _REVIEW_SHARE)

    def _take_uploads(self) -> None:
        """For a while. Then the models have their turn."""
        deadline = time.monotonic() + _SWEEP_SECONDS
        while not self._stopping and taking.take_waiting(self._service):
            self._woken.set()
            if time.monotonic() > deadline:
                return

    def _advance_due(self) -> None:
        self._changed = False
        with self._service.db.read() as connection:
            due = models.due(connection, self._service.now())
        for model_id in due:
            self.advance(model_id)
