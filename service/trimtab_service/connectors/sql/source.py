"""Readings or lab results from a query. It is run anew for each page, so no transaction stays open on the plant."""

import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from itertools import pairwise
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import text

from trimtab.base.config import SECOND
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.pages import LONG, Row
from trimtab_service.connectors.polling import Fetched
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import SqlSourceSettings
from trimtab_service.connectors.sql.database import Database
from trimtab_service.connectors.sql.stamps import Spelling, time_of
from trimtab_service.connectors.target import Target
from trimtab_service.times import DAY

PAGE_CELLS = 500_000
_TIMES = ("timestamp", "datetime", "t_stamp", "time", "stamp", "ts")
_LAB_TIMES = ("result_at", "sampled_at", *_TIMES)
_TAGS = ("tag", "tagname", "tag_name", "tagpath", "name")


class SqlStore:
    overlap = "1h"

    def __init__(self, settings: SqlSourceSettings, target: Target, report: Report) -> None:
        self._settings, self._target, self._report = settings, target, report
        self._database = Database(settings)
        self._spelling: Spelling | None = None

    def default_start(self) -> int:
        """Everything. Some drivers fail on a time just before 1970."""
        return 2 * DAY

    def fetch(self, since: int, until: int, *, is_first: bool) -> Fetched:
        zone = self._zone()
        names, rows, is_cut = self._query(since, zone, PAGE_CELLS)
        places = self._time_places(names, rows, zone)
        timed = self._timed(rows, places, zone)
        # Text with offsets is in the database's order even in the hour when the clocks go back.
        if is_cut and any(a[0] > b[0] and str(a[1][places[0]]) > str(b[1][places[0]]) for a, b in pairwise(timed)):
            raise ConnectorError(f"The query must end in `order by {names[places[0]]}`, or rows would be lost.")
        timed.sort(key=itemgetter(0))
        if is_cut:
            # The rest of the last time's rows come with the next page.
            timed = [pair for pair in timed if pair[0] < timed[-1][0]]
            if not timed or timed[-1][0] <= since:
                raise ConnectorError(f"The query gives {len(rows):,} rows without getting past {clock.shown(since)}.")
        cut_at = timed[-1][0] if is_cut else None
        if self._settings.labels:
            results: list[Row] = [(time, dict(zip(names, row, strict=True))) for time, row in timed]
            return Fetched(columns=(), rows=results, cut_at=cut_at)
        columns, order = _arranged(names, places[0])
        return Fetched(
            columns=columns, rows=[(time, *map(row.__getitem__, order)) for time, row in timed], cut_at=cut_at
        )

    def check(self, since: int) -> str:
        zone = self._zone()
        names, rows, _ = self._query(since, zone, 1000)
        places = self._time_places(names, rows, zone)
        if not self._settings.labels:
            _arranged(names, places[0])
        found = f"{self._database} gives the columns {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}"
        if not (timed := self._timed(rows, places, zone)):
            return f"{found}, but no rows since {clock.shown(since)}."
        is_local = (spelling := Spelling.of(timed[0][1][places[0]])) and spelling.offset is None
        assumed = f" Its times state no zone, so they are taken as {zone} (`input.timezone`)." if is_local else ""
        return f"{found}, from {clock.shown(timed[0][0])}.{assumed}"

    def close(self) -> None:
        self._database.close()

    def _zone(self) -> tzinfo:
        return ZoneInfo(name) if (name := self._target.last_layout().timezone) else UTC

    def _query(self, since: int, zone: tzinfo, cells: int) -> tuple[list[str], Sequence[Sequence[Any]], bool]:
        """The columns, the first rows, and whether there may be more."""
        if self._database.is_missing_file:
            raise ConnectorError(f"The database {self._database} does not exist.")
        if self._spelling is None and re.search(r":since\b", self._settings.query):
            # Whatever the table's zone and spelling, a guess that is two days early finds its rows.
            names, rows, _ = self._rows(max(since - 2 * DAY, DAY), zone, 10_000)
            place = self._time_places(names, rows, zone)[0]
            self._spelling = next(filter(None, (Spelling.of(row[place]) for row in rows)), None)
        return self._rows(since, zone, cells)

    def _rows(self, since: int, zone: tzinfo, cells: int) -> tuple[list[str], Sequence[Sequence[Any]], bool]:
        with self._database.transaction() as connection:
            spelling = self._spelling or Spelling(" " if connection.dialect.name == "sqlite" else None)
            bounds = {"since": spelling.bound(since, zone), "since_s": since // SECOND, "since_ms": since // 1000}
            query = text(self._settings.query).execution_options(stream_results=True)
            with connection.execute(query, bounds) as result:
                names = list(result.keys())
                rows = result.fetchmany(most := cells // len(names) + 1)
        return names, rows, len(rows) == most

    def _time_places(self, names: list[str], rows: Sequence[Sequence[Any]], zone: tzinfo) -> list[int]:
        """The columns to take a row's time from. A lab result that lacks one time may have another."""
        lowered, declared = [name.lower() for name in names], self._settings.time_column
        if declared and declared.lower() not in lowered:
            raise ConnectorError(f"`time_column`: the query has no column {declared!r}, only {', '.join(names)}.")
        usual = [declared.lower()] if declared else _LAB_TIMES if self._settings.labels else _TIMES
        places = [lowered.index(name) for name in usual if name in lowered]
        places = places or [at for row in rows[:1] for at, cell in enumerate(row) if time_of(cell, zone)][:1] or [0]
        return places if self._settings.labels else places[:1]

    def _timed(self, rows: Sequence[Sequence[Any]], places: list[int], zone: tzinfo) -> list[tuple[int, Sequence[Any]]]:
        times: dict[object, int | None] = {}
        timed = []
        for row in rows:
            for place in places:
                if (cell := row[place]) not in times:
                    times[cell] = time_of(cell, zone)
                if time := times[cell]:
                    timed.append((time, row))
                    break
        if len(timed) < len(rows):
            cell = next(cell for cell, time in times.items() if time is None)
            problem = f"{str(cell)[:40]!r} is not a time. Select a date-time, ISO text or an epoch as `timestamp`."
            if not timed and len(rows) > 1:
                raise ConnectorError(problem)
            self._report.warn("bad_time", f"Rows without a time were left out: {problem}", len(rows) - len(timed))
        return timed


def _arranged(names: list[str], time: int) -> tuple[tuple[str, ...], list[int]]:
    """A page's columns, and where each is in the query's rows."""
    lowered = [name.lower() for name in names]
    if twice := next((name for name in names if lowered.count(name.lower()) > 1), None):
        raise ConnectorError(f"The query has two columns called {twice!r}.")
    others = [place for place in range(len(names)) if place != time]
    if "value" not in lowered:
        return tuple(names[place] for place in others), others
    if (tag := next((lowered.index(name) for name in _TAGS if name in lowered), None)) is None:
        raise ConnectorError("The query has a column `value`, so it needs one called `tag`. Or name it after its tag.")
    rest = [place for place in others if place != tag and lowered[place] != "value"]
    return (*LONG, *(names[place] for place in rest)), [tag, lowered.index("value"), *rest]
