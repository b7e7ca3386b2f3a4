"""The jobs that take a source's pages to the service. A position moves only after the service has stored the data."""

import logging
from contextlib import suppress

from trimtab.base.config import SECOND, micros
from trimtab_service.client import ServiceError
from trimtab_service.connectors import clock
from trimtab_service.connectors.funnel import Funnel, Lane
from trimtab_service.connectors.holds import Holds
from trimtab_service.connectors.jobs import Job
from trimtab_service.connectors.pages import Page, Row, Source, encoded
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import TimedSourceSettings
from trimtab_service.connectors.state import Memory

_SLOWEST_READ_SECONDS = 120
_MOST_LAB_REQUESTS, _FEW = 500, 10


class _Delivery(Job):
    labels: bool

    def __init__(
        self, source: Source, settings: TimedSourceSettings, funnel: Funnel, report: Report, memory: Memory
    ) -> None:
        self.report, self.rest_seconds = report, source.rest_seconds
        self._source, self._funnel, self._memory = source, funnel, memory
        holds, patience = None if self.labels else Holds(memory), micros(settings.patience) / SECOND
        self._lane = funnel.join(Lane(report=report, patience=patience, holds=holds, behind=not self.labels))
        self._page: Page | None = None

    def check(self) -> str:
        found = self._source.check()
        self._funnel.target.check_access(labels=self.labels)
        return found

    def close(self) -> None:
        self._funnel.leave(self._lane)
        self._source.close()


class ReadingsDelivery(_Delivery):
    labels = False

    def step(self) -> bool:
        if self._page is None:
            # A service that is away is no lost source, so it is asked first.
            self._funnel.target.layout()
            page = self._read()
            if page.lost:
                self._funnel.lose(self._lane)
                return False
            self._page = page
            self._funnel.offer(self._lane, page)
        self._funnel.drain(self._lane)
        self._source.confirm()
        if not self._page.behind:
            self.report.caught_up()
        more, self._page = self._page.more, None
        return more

    def _read(self) -> Page:
        self._lane.wait_at_most(_SLOWEST_READ_SECONDS)
        try:
            return self._source.read()
        except Exception:
            with suppress(ServiceError):
                self._funnel.lose(self._lane)
            raise


class LabDelivery(_Delivery):
    """During a back-fill, each result is sent when the readings have reached its time, as it came in the plant."""

    labels = True
    _unsent: list[Row]

    def step(self) -> bool:
        try:
            if self._page is None:
                self._funnel.target.layout()
                self._lane.wait_at_most()
                self._page = self._source.read()
                self._unsent = list(self._page.rows)
            self._send()
        finally:
            self._funnel.leave(self._lane)
        self._source.confirm()
        more, self._page = self._page.more, None
        return more

    def _send(self) -> None:
        target, few = self._funnel.target, len(self._unsent) // _MOST_LAB_REQUESTS + 1
        while self._unsent:
            rows = self._unsent[:few]
            self._funnel.await_readings(self._lane, rows[-1][0])
            if not (back_filling := self._funnel.is_back_filling):
                rows = self._unsent
            self._post(rows)
            self._unsent = self._unsent[len(rows) :]
            if back_filling:
                target.let_learn()

    def _post(self, rows: list[Row]) -> None:
        """One result that the service refuses must not hold up all later ones."""
        if self._refusal(rows) is None:
            return
        refused = []
        for row in rows:
            if error := self._refusal([row]):
                refused.append((row, error))
                # Unless some result has ever been taken, the fault is in the query or the settings.
                if len(refused) >= min(len(rows), _FEW) and not self._memory.get("has_delivered"):
                    raise error
        for row, error in refused:
            self.report.errors += 1
            self.report.say(f"The result of {clock.shown(row[0])} was refused, and is left out. {error}", logging.ERROR)

    def _refusal(self, rows: list[Row]) -> ServiceError | None:
        body = encoded({"rows": [result for _, result in rows]})
        try:
            self.report.warn_of(self._funnel.target.send(body, self.report.name, labels=True))
        except ServiceError as error:
            if error.status != 422:
                raise
            return error
        self._memory.put("has_delivered", True)
        self.report.moved(len(rows), rows[0][0], rows[-1][0])
        return None
