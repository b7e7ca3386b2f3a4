"""The jobs that take predictions to the plant: every one to a historian, and only a fresh one to a live tag."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol, cast

from trimtab.base.config import SECOND, micros
from trimtab_service.client import Latest, Prediction, ServiceError
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.jobs import Job
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import HistorianSettings, SinkSettings, time_of_start
from trimtab_service.connectors.state import Memory
from trimtab_service.connectors.target import Target

_PAGE = 2000
_FRESH_INTERVALS, _FRESH_WITHOUT_GRID = 5, 300 * SECOND
_BEATS = 2**15 - 1
"""The heartbeat fits the smallest integer that a controller is likely to have."""


class Historian(Protocol):
    def write(self, predictions: Sequence[Prediction]) -> None:
        """Each at its own time. A time that already has a prediction keeps it."""

    def beat(self, count: int) -> None: ...

    def check(self) -> str: ...

    def close(self) -> None: ...


class LiveTags(Protocol):
    def connect(self) -> None: ...

    def write(self, prediction: Prediction) -> None: ...

    def mark_stale(self) -> None: ...

    def beat(self, count: int) -> None: ...

    def check(self) -> str: ...

    def close(self) -> None: ...


class _WriteBack(Job):
    rest_seconds = 0.5

    def __init__(self, settings: SinkSettings, target: Target, report: Report) -> None:
        self.report, self._target, self._own_max_age = report, target, micros(settings.max_age)
        self._forecast = settings.forecast

    def _latest(self) -> Latest | None:
        """For a forecast, with the value of its last step. None while there is nothing to write."""
        client, name = self._target.client, self._target.name
        try:
            if not self._forecast:
                return client.latest(name)
            found = client.forecast(name)
        except ServiceError as error:
            if error.status in (404, 409):
                return None
            raise
        return (
            cast(Latest, found["latest"] | found["steps"][-1] | {"status": found["status"]}) if found["steps"] else None
        )

    def _max_age(self) -> int:
        return self._own_max_age or _FRESH_INTERVALS * self._target.layout().interval or _FRESH_WITHOUT_GRID


def _heartbeat(prediction: Prediction) -> int | None:
    """It follows the row's number, so that it needs no memory. A row without a value is no sign of life."""
    return None if prediction["value"] is None else prediction["row"] % _BEATS + 1


class HistorianWriteBack(_WriteBack):
    def __init__(
        self, historian: Historian, settings: HistorianSettings, target: Target, report: Report, memory: Memory
    ) -> None:
        super().__init__(settings, target, report)
        self._historian, self._memory = historian, memory
        self._cursor: str | None = memory.get("cursor")
        self._created_at: str | None = memory.get("created_at")
        self._start: int = memory.get("start", time_of_start(settings.start) if settings.start else -clock.FOR_EVER)
        memory.put("start", self._start)

    def step(self) -> bool:
        if self._forecast:
            self._write_forecast()
            return False
        # In another database, the same cursor can stand for other rows.
        if (created_at := self._target.layout().created_at) != self._created_at:
            self._cursor = self._cursor if self._created_at is None else None
            self._memory.put("cursor", self._cursor)
            self._memory.put("created_at", created_at)
            self._created_at = created_at
        try:
            page = self._target.client.request(
                "GET", self._target.name, "/predictions", after=self._cursor, limit=_PAGE
            )
        except ServiceError as error:
            if error.status != 410 or self._cursor is None:
                raise
            self.report.say("The model's history has changed. Only times that have no prediction yet are written.")
            self._cursor = None
            return True
        predictions: list[Prediction] = page["predictions"]
        if more := bool(predictions):
            self._write(predictions)
            self._memory.put("cursor", page["next"])
        else:
            self.report.caught_up()
        self._cursor = page["next"]
        return more

    def check(self) -> str:
        self._target.layout()
        if self._forecast:
            self._latest()
        return self._historian.check()

    def close(self) -> None:
        self._historian.close()

    def _write_forecast(self) -> None:
        """At the time that it is for. One that was missed is not made up for, since it would be no forecast."""
        latest = self._latest()
        if latest and latest["row"] != self._memory.get("row") and latest["timestamp"]:
            self._historian.write([latest])
            if abs(latest["age_seconds"]) <= self._max_age() / SECOND and (count := _heartbeat(latest)):
                self._historian.beat(count)
            self._memory.put("row", latest["row"])
            self.report.moved(1, moment := clock.now() - int(latest["age_seconds"] * SECOND), moment)
        self.report.caught_up()

    def _write(self, predictions: list[Prediction]) -> None:
        if predictions[0]["timestamp"] is None:
            raise ConnectorError(f"The rows of {self._target} have no times, which a historian needs.")
        timed = [(clock.parsed(each["timestamp"] or ""), each) for each in predictions]
        if not (timed := [pair for pair in timed if pair[0] >= self._start]):
            return
        self._historian.write([prediction for _, prediction in timed])
        newest, prediction = max(timed, key=lambda pair: pair[0])
        if abs(clock.now() - newest) <= self._max_age() and (count := _heartbeat(prediction)):
            self._historian.beat(count)
        self.report.moved(len(timed), timed[0][0], newest, behind=len(predictions) == _PAGE)


class LiveWriteBack(_WriteBack):
    """A controller reads a live tag as the present. So it gets the latest prediction while that is fresh, or none."""

    def __init__(self, tags: LiveTags, settings: SinkSettings, target: Target, report: Report, *, once: bool) -> None:
        super().__init__(settings, target, report)
        self._tags, self._once = tags, once
        self._written: tuple[int, str | None] | None = None
        self._newest = -clock.FOR_EVER
        self._fresh_until, self._is_marked_stale = 0.0, False

    def step(self) -> bool:
        try:
            self._write_latest()
        finally:
            if time.monotonic() > self._fresh_until and not self._is_marked_stale:
                self._tags.mark_stale()
                self._is_marked_stale, self._written = True, None
                self.report.say("No prediction is fresh, so the tags are marked stale.", logging.WARNING)
        return False

    def check(self) -> str:
        self._target.layout()
        if self._forecast:
            self._latest()
        return self._tags.check()

    def close(self) -> None:
        if self._written and not self._once:
            with suppress(ConnectorError):
                self._tags.mark_stale()
        self._tags.close()

    def _write_latest(self) -> None:
        max_age = self._max_age() / SECOND
        asked_at = time.monotonic()
        if (latest := self._latest()) is None:
            return
        if abs(age := latest["age_seconds"]) > max_age or (latest["row"], latest["timestamp"]) == self._written:
            return
        # After a restore, the service's latest is older than what the tags have had.
        place = clock.parsed(latest["timestamp"] or latest["issued_at"])
        if place < self._newest and not self._forecast:
            return
        # Connecting can take longer than a prediction stays fresh.
        self._tags.connect()
        if time.monotonic() > asked_at + max_age - age:
            return
        # If the write fails, the last value must not stand as good.
        self._is_marked_stale, self._fresh_until, self._newest = False, 0.0, place
        self._tags.write(latest)
        if count := _heartbeat(latest):
            self._tags.beat(count)
        self._written, self._fresh_until = (latest["row"], latest["timestamp"]), asked_at + max_age - age
        moment = clock.now() - int(age * SECOND)
        self.report.moved(1, moment, moment)
