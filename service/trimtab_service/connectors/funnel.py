"""The sources of one feed advance together, so that history reaches the service in the order in which it happened.

A closed row is never redone, so no source of readings may run ahead of another. A lab result waits for the readings
of its time, and older readings wait for it and for the models to learn it.
"""

import math
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from operator import itemgetter

from trimtab.base.errors import Notice, TrimtabError
from trimtab.base.readings import LabResult
from trimtab_service.client import ServiceError
from trimtab_service.connectors import clock
from trimtab_service.connectors.clock import FOR_EVER
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.holds import Holds
from trimtab_service.connectors.lessons import Lessons
from trimtab_service.connectors.pages import BEHIND, Page, Reading, body_of
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.target import RewoundError, Target

_ROWS_A_REQUEST = 1000
_TAGS_A_ROW = 50
"""A long table may have this many times the lines in a request."""


class StoppedError(Exception):
    """The connector was told to stop while a source waited for its turn."""


@dataclass(kw_only=True, eq=False)
class Lane:
    """One source's place in the funnel."""

    report: Report
    target: Target
    labels: bool
    patience: float
    rest: int
    """How long it may sleep between two looks at its source."""
    holds: Holds | None = None
    through: int = -FOR_EVER
    """While it has more, nothing passes this time."""
    unsent: Page | None = None
    behind: bool = True
    """Whether it is back-filling readings, or may be about to."""
    rests_since: int | None = None
    """When it last found nothing more; None while it has more."""
    waited_for_until: float = math.inf
    is_nulled: bool = False
    is_closed: bool = False
    is_rewound: bool = False
    """What it has read is void, and it must start again from its memory."""

    def wait_at_most(self, grace: float = 0) -> None:
        """The source is lost, or with `grace`, is being asked and may hang."""
        self.waited_for_until = min(self.waited_for_until, time.monotonic() + grace + self.patience)

    @property
    def is_given_up(self) -> bool:
        return self.is_closed or time.monotonic() > self.waited_for_until

    @property
    def is_current(self) -> bool:
        """Whether it has lately found nothing more. After an outage of the service it must first look again."""
        return self.rests_since is not None and clock.now() - self.rests_since < self.rest + BEHIND


class Funnel:
    def __init__(self, target: Target, stop: threading.Event) -> None:
        self.target, self._stop = target, stop
        self.lanes: list[Lane] = []
        self._turn, self._lessons = threading.Condition(), Lessons(target)
        self._sent_through, self._most_rows = -FOR_EVER, _ROWS_A_REQUEST

    def join(self, lane: Lane) -> Lane:
        self.lanes.append(lane)
        return lane

    def verify(self, lane: Lane) -> None:
        """That the service still has all that it was sent."""
        with self.turn(lane):
            self.target.verify()
            lane.target.verify()

    def prepare(self) -> None:
        """Rewind before any source has read. If the service is away, that is for the sources to say."""
        for lane in self.lanes:
            with suppress(TrimtabError, RewoundError):
                self.verify(lane)

    @contextmanager
    def turn(self, lane: Lane) -> Iterator[None]:
        """For whatever sends, or moves a position. When one source is rewound, all are."""
        with self._turn:
            if lane.is_rewound:
                raise RewoundError
            try:
                yield
            except RewoundError:
                if not lane.is_rewound:
                    self._rewind()
                raise
            finally:
                self._turn.notify_all()

    def offer(self, lane: Lane, page: Page) -> None:
        with self.turn(lane):
            self._lessons.expect_labels_in(page)
            lane.unsent, lane.through = page if page.rows else None, page.through
            lane.behind = page.behind or (bool(page.rows) and page.rows[0][0] < clock.now() - BEHIND)
            lane.rests_since = None if page.more or page.behind else clock.now()
            lane.waited_for_until, lane.is_nulled = math.inf, False

    def drain(self, lane: Lane) -> None:
        """Return when the lane's page has been stored. Whichever source is here sends for all."""
        self._work_until(lane, lambda: lane.unsent is None)

    def lose(self, lane: Lane) -> None:
        lane.wait_at_most()
        with self.turn(lane):
            self._end_holds(lane)

    def wake(self, lane: Lane) -> None:
        """It has found something, and cannot tell yet of which time."""
        with self.turn(lane):
            if lane.rests_since is not None:
                lane.through, lane.rests_since = self._sent_through, None
            lane.waited_for_until = math.inf

    def rest(self, lane: Lane) -> None:
        """It has nothing more, and holds nobody up."""
        with self.turn(lane):
            lane.through, lane.behind, lane.unsent = FOR_EVER, False, None
            lane.rests_since, lane.waited_for_until = clock.now(), math.inf

    def withdraw(self, lane: Lane) -> None:
        """Take back what is left of its page."""
        with self._turn:
            lane.unsent = None

    def leave(self, lane: Lane) -> None:
        with self._turn:
            lane.is_closed, lane.unsent = True, None
            self._turn.notify_all()

    def await_readings(self, lane: Lane, through: int) -> int:
        """Let a back-fill go as far as this time, and hold it there. Returns up to when lab results may be sent."""
        with self.turn(lane):
            lane.through, lane.rests_since, lane.waited_for_until = through, None, math.inf
            self._work_until(lane, lambda: self._reached >= through or not self._has_more(), sending=False)
            if self._has_more():
                return self._reached
            if lost := self._lost_half_way():
                if self._reached >= through:
                    return self._reached
                raise ConnectorError(f"The lab results wait for the readings of their time, from {lost.report}.")
            return FOR_EVER

    def send_labels(self, lane: Lane, body: bytes, results: Iterable[LabResult]) -> list[Notice]:
        with self.turn(lane):
            self._lessons.expect(lane.target, results)
            return lane.target.send(body, lane.report.name, labels=True)

    def send_file(self, lane: Lane, body: bytes, batch_id: str) -> list[Notice]:
        """Readings that wait for nothing."""
        with self.turn(lane):
            return lane.target.send(body, lane.report.name, batch_id=batch_id)

    def _rewind(self) -> None:
        self._sent_through = -FOR_EVER
        for lane in self.lanes:
            lane.is_rewound, lane.through, lane.unsent, lane.behind, lane.rests_since = (
                True,
                -FOR_EVER,
                None,
                True,
                None,
            )

    @property
    def _reached(self) -> int:
        return max(self._sent_through, self.target.newest_row)

    def _has_more(self) -> bool:
        """Whether readings are still on their way."""
        return any(
            not lane.labels and (lane.unsent or not (lane.is_given_up or lane.is_current)) for lane in self.lanes
        )

    def _lost_half_way(self) -> Lane | None:
        """A source whose back-fill has stopped, if no other brings the readings any further."""
        readers = [lane for lane in self.lanes if not lane.labels]
        return next((lane for lane in readers if lane.behind), None) if all(it.is_given_up for it in readers) else None

    def _work_until(self, lane: Lane, is_done: Callable[[], bool], sending: bool = True) -> None:
        with self.turn(lane):
            while not (self._stop.is_set() or lane.is_rewound):
                if is_done():
                    return
                if sending and self._send():
                    self._turn.notify_all()
                    # Lets the others in.
                    self._turn.wait(0)
                else:
                    self._turn.wait(0.25)
            raise RewoundError if lane.is_rewound else StoppedError

    def _send(self) -> bool:
        """One request with what every source has got to. False if there is nothing to send yet."""
        horizon = self._horizon()
        parts = [
            (lane, replace(page, rows=page.rows[:count]))
            for lane in self.lanes
            # Rows from beyond the clock go with the last of their page, or they would hold it up until their time.
            if (page := lane.unsent) and (count := _count(page, FOR_EVER if horizon >= page.through else horizon))
        ]
        if parts and not self._post(parts):
            return True
        has_moved, self._sent_through = horizon > self._sent_through, horizon
        return bool(parts) or has_moved

    def _horizon(self) -> int:
        pages = [lane.unsent for lane in self.lanes if lane.unsent]
        is_history = any(lane.behind for lane in self.lanes if lane.unsent)
        horizon = self._lessons.next_stop(pages) if is_history else FOR_EVER
        for lane in self.lanes:
            if not lane.labels and (lane.unsent or not lane.is_given_up):
                horizon = min(horizon, lane.through)
            elif lane.labels and is_history and not (lane.is_given_up or lane.is_current):
                horizon = min(horizon, lane.rests_since or lane.through)
        for page in pages:
            most = self._most_rows * (_TAGS_A_ROW if page.is_long else 1)
            horizon = min(horizon, page.rows[most - 1][0]) if len(page.rows) > most else horizon
        return horizon

    def _post(self, parts: list[tuple[Lane, Page]]) -> bool:
        layout = self.target.layout()
        if any(lane.behind for lane, _ in parts):
            self.target.let_learn(self._stop)
            if self._stop.is_set():
                raise StoppedError
        for lane in self.lanes:
            if lane.is_given_up and not lane.is_closed:
                self._end_holds(lane)
        resumed: list[Reading] = [
            reading for lane, page in parts if lane.holds for reading in lane.holds.resumed(page, layout)
        ]
        # A request has one source's name. They take turns, so that the feed's page shows each.
        sender = min((lane.report for lane, _ in parts), key=lambda report: report.named_at)
        try:
            warnings = self.target.send(body_of([page for _, page in parts], resumed), sender.name)
        except ServiceError as error:
            if error.status != 413 or self._most_rows == 1:
                raise
            self._most_rows //= 2
            return False
        sender.named_at = time.monotonic()
        sender.warn_of(warnings)
        for lane, page in parts:
            assert lane.unsent is not None
            rest = lane.unsent.rows[len(page.rows) :]
            lane.unsent = replace(lane.unsent, rows=rest) if rest else None
            if lane.holds:
                lane.holds.note(page)
                last = min(page.rows[-1][0], page.through)
                lane.report.moved(len(page.rows), page.rows[0][0], last, behind=page.behind)
        return True

    def _end_holds(self, lane: Lane) -> None:
        if lane.holds and not lane.is_nulled:
            if nulls := lane.holds.end(self.target.layout()):
                # Without the source's name, for it has not delivered.
                self.target.send(body_of([], nulls, zoned=lane.holds.zoned), None)
            lane.is_nulled = True


def _count(page: Page, through: int) -> int:
    return bisect_right(page.rows, through, key=itemgetter(0))
