"""Following a store that keeps its data. Each poll looks back a little, because rows can be stored out of order."""

import hashlib
from dataclasses import dataclass
from typing import Protocol

from trimtab.base.config import SECOND, micros
from trimtab_service.connectors import clock
from trimtab_service.connectors.pages import BEHIND, Page, Row, encoded
from trimtab_service.connectors.settings import PolledSettings, time_of_start
from trimtab_service.connectors.state import Progress

_LAB_OVERLAP = "30d"


@dataclass(frozen=True, kw_only=True)
class Fetched:
    columns: tuple[str, ...]
    rows: list[Row]
    """In time order."""
    cut_at: int | None = None
    """If there was more, the time up to which the rows are complete."""
    zoned: bool = True
    """Otherwise the times are of a clock whose zone nobody has stated."""


class Store(Protocol):
    overlap: str
    """For readings, unless the settings give one."""

    def default_start(self) -> int: ...

    def fetch(self, since: int, until: int, *, is_first: bool) -> Fetched:
        """Rows from `since` on. Ones that lie a little outside the span do no harm."""

    def check(self, since: int) -> str: ...

    def close(self) -> None: ...


class PolledSource:
    def __init__(self, store: Store, settings: PolledSettings, memory: Progress) -> None:
        self._store, self._memory, self._labels = store, memory, settings.labels
        self.rest_seconds, self._delay = micros(settings.every) / SECOND, micros(settings.delay)
        self._overlap = micros(settings.overlap or (_LAB_OVERLAP if settings.labels else store.overlap))
        start = time_of_start(settings.start) if settings.start else store.default_start()
        self._start: int = memory.get("position", {}).get("start", start)
        memory.mark_origin("position", {"start": self._start, "newest": self._start, "seen": {}})

    def recall(self) -> None:
        self._confirmed = self._memory.get("position")
        self._newest: int = self._confirmed["newest"]
        self._seen: dict[str, int] = self._confirmed["seen"]
        """The time of each row that a poll may bring again, by its digest."""
        self._going_on_from: int | None = None

    def read(self) -> Page:
        until, looks_back = clock.now() - self._delay, self._going_on_from is None
        since = max(self._start, self._newest - self._overlap) if self._going_on_from is None else self._going_on_from
        if since >= until and looks_back:
            return Page(through=until)
        fetched = self._store.fetch(since, until, is_first=since == self._start)
        rows = [row for row in fetched.rows if row[0] <= until] if self._delay else fetched.rows
        reached = fetched.cut_at or (rows[-1][0] if rows else since)
        # One row with a wrong clock must not carry the position past all that is still to come.
        self._newest = max(self._newest, next((row[0] for row in reversed(rows) if row[0] <= until), self._start))
        fresh = self._unseen(rows, is_whole_overlap=looks_back and fetched.cut_at is None)
        more = since < reached and (reached <= until or not self._delay)
        self._going_on_from = reached if more else None
        through = min(reached, until) if more else until
        behind = through < until - BEHIND
        return Page(columns=fetched.columns, rows=fresh, through=through, more=more, behind=behind, zoned=fetched.zoned)

    def confirm(self) -> None:
        # Readings are looked back at for an hour, but lab results for a month.
        position = {"start": self._start, "newest": self._newest, "seen": self._seen if self._labels else {}}
        if position != self._confirmed:
            self._memory.mark("position", position, rewound=position | {"seen": {}})
            self._confirmed = position

    def check(self) -> str:
        return self._store.check(self._start)

    def close(self) -> None:
        self._store.close()

    def _unseen(self, rows: list[Row], *, is_whole_overlap: bool) -> list[Row]:
        # A query for lab results may go by another time than they show, so any of them can come again.
        floor = -clock.FOR_EVER if self._labels else self._newest - self._overlap - SECOND
        latest = max(self._seen.values(), default=-clock.FOR_EVER)
        kept = {} if is_whole_overlap else {digest: time for digest, time in self._seen.items() if time >= floor}
        fresh = []
        for row in rows:
            if latest < row[0] < floor:
                fresh.append(row)
                continue
            digest = hashlib.blake2b(encoded(row), digest_size=10).hexdigest()
            kept[digest] = row[0]
            if digest not in self._seen:
                fresh.append(row)
        self._seen = kept
        return fresh
