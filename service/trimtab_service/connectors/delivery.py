"""The jobs that take a source's pages to the service. A position moves only after the service has stored the data."""

import logging
from abc import abstractmethod
from bisect import bisect_right
from contextlib import suppress
from operator import itemgetter

from trimtab.base.config import SECOND, micros
from trimtab_service.client import ServiceError
from trimtab_service.connectors import clock
from trimtab_service.connectors.decoding import Decoder
from trimtab_service.connectors.funnel import Funnel, Lane
from trimtab_service.connectors.holds import Holds
from trimtab_service.connectors.jobs import Job
from trimtab_service.connectors.pages import Page, Row, Source, encoded
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import TimedSourceSettings
from trimtab_service.connectors.state import Progress
from trimtab_service.connectors.target import RewoundError, Target

_SLOWEST_READ_SECONDS = 120
_FEW = 10


class Delivery(Job):
    """A source in its lane. It starts again from its memory when the service has lost what it was sent."""

    def __init__(
        self, funnel: Funnel, target: Target, report: Report, *, labels: bool, rest: float, patience: float
    ) -> None:
        self.report, self.rest_seconds, self._funnel, self._target = report, rest, funnel, target
        lane = Lane(report=report, target=target, labels=labels, patience=patience, rest=int(rest * SECOND))
        self._lane = funnel.join(lane)

    def step(self) -> bool:
        if self._lane.is_rewound:
            self._lane.is_rewound = False
            self._recall()
        try:
            # A service that is away is no lost source, so it is asked first.
            self._verify()
            return self._deliver()
        except RewoundError:
            return True

    def close(self) -> None:
        self._funnel.leave(self._lane)

    def _verify(self) -> None:
        try:
            self._funnel.verify(self._lane)
        except Exception as error:
            if self._target is not self._funnel.target and not isinstance(error, RewoundError):
                # One model's trouble must not hold up its feed.
                self._lane.wait_at_most()
            raise

    @abstractmethod
    def _recall(self) -> None:
        """Forget all that is not in the memory."""

    @abstractmethod
    def _deliver(self) -> bool: ...


class _PageDelivery(Delivery):
    labels: bool

    def __init__(
        self,
        source: Source,
        settings: TimedSourceSettings,
        funnel: Funnel,
        target: Target,
        report: Report,
        memory: Progress,
    ) -> None:
        patience = micros(settings.patience) / SECOND
        super().__init__(funnel, target, report, labels=self.labels, rest=source.rest_seconds, patience=patience)
        self._source, self._memory = source, memory
        self._recall()

    def check(self) -> str:
        found = self._source.check()
        self._target.check_access(labels=self.labels)
        return found

    def close(self) -> None:
        super().close()
        self._source.close()

    def _recall(self) -> None:
        self._page: Page | None = None
        self._source.recall()
        self._lane.holds = None if self.labels else Holds(self._memory)

    def _confirm(self, page: Page) -> bool:
        with self._funnel.turn(self._lane):
            self._source.confirm()
        self._page = None
        return page.more


class ReadingsDelivery(_PageDelivery):
    labels = False
    _is_offered: bool

    def _deliver(self) -> bool:
        if self._page is None:
            page = self._read()
            if page.lost:
                self._lose()
                return False
            self._page, self._is_offered = page, False
        if not self._is_offered:
            self._funnel.offer(self._lane, self._page)
            self._is_offered = True
            if self._lane.behind != self._memory.get("is_behind"):
                self._memory.put("is_behind", self._lane.behind)
        self._funnel.drain(self._lane)
        if not self._page.behind:
            self.report.caught_up()
        return self._confirm(self._page)

    def _read(self) -> Page:
        self._lane.wait_at_most(_SLOWEST_READ_SECONDS)
        try:
            return self._source.read()
        except Exception:
            with suppress(ServiceError):
                self._lose()
            raise

    def _lose(self) -> None:
        self._lane.behind = self._memory.get("is_behind", True)
        self._funnel.lose(self._lane)


class LabDelivery(_PageDelivery):
    """During a back-fill, each result is sent when the readings have reached its time, as it came in the plant."""

    labels = True
    _unsent: list[Row]

    def _deliver(self) -> bool:
        try:
            if self._page is None:
                self._lane.wait_at_most()
                self._page = self._source.read()
                self._unsent = list(self._page.rows)
            while self._unsent:
                through = self._funnel.await_readings(self._lane, self._unsent[0][0])
                due = bisect_right(self._unsent, through, key=itemgetter(0))
                self._post(self._unsent[:due], Decoder(self._target) if through < clock.FOR_EVER else None)
                del self._unsent[:due]
        except ServiceError as error:
            if error.status is not None and error.status < 429:
                self._lane.wait_at_most()
            raise
        if not (more := self._confirm(self._page)):
            self._funnel.rest(self._lane)
        return more

    def _post(self, rows: list[Row], decoder: Decoder | None) -> None:
        """One result that the service refuses must not hold up all later ones."""
        if self._refusal(rows, decoder) is None:
            return
        refused = []
        for row in rows:
            if error := self._refusal([row], decoder):
                refused.append((row, error))
                # Unless some result has ever been taken, the fault is in the query or the settings.
                if len(refused) >= min(len(rows), _FEW) and not self._memory.get("has_delivered"):
                    raise error
        for row, error in refused:
            self.report.errors += 1
            self.report.say(f"The result of {clock.shown(row[0])} was refused, and is left out. {error}", logging.ERROR)

    def _refusal(self, rows: list[Row], decoder: Decoder | None) -> ServiceError | None:
        body = encoded({"rows": [result for _, result in rows], "from_lab": True})
        try:
            self.report.warn_of(self._funnel.send_labels(self._lane, body, decoder.results(body) if decoder else []))
        except ServiceError as error:
            if error.status != 422:
                raise
            return error
        self._memory.put("has_delivered", True)
        self.report.moved(len(rows), rows[0][0], rows[-1][0])
        return None
