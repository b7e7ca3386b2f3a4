"""Readings or lab results from a query. It is run anew for each page, so no transaction stays open on the plant."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import CursorResult, text

from trimtab.base.config import SECOND
from trimtab_service.connectors import clock
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.pages import LONG, Row
from trimtab_service.connectors.polling import Fetched
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import SqlSourceSettings
from trimtab_service.connectors.sql.autumn import Passes, Repeated
from trimtab_service.connectors.sql.database import Database, is_mysql
from trimtab_service.connectors.sql.stamps import Spelling, repeats_after, time_of
from trimtab_service.connectors.target import Target
from trimtab_service.times import DAY

PAGE_CELLS = 500_000
_SURVEYED_A_SECOND = 5000
_OWN_LIMIT = re.compile(r"\b((limit|top)\s*\(?\d|fetch\s+(first|next)\b|rownum\b)", re.IGNORECASE)
# SQLAlchemy does not see a parameter that a cast follows.
_BEFORE_CAST = re.compile(r":since(_s|_ms)?(?=::)")
_TIMES = ("timestamp", "datetime", "t_stamp", "time", "stamp", "ts")
_LAB_TIMES = ("result_at", "sampled_at", *_TIMES)
_TAGS = ("tag", "tagname", "tag_name", "tagpath", "name")


class _Timed(NamedTuple):
    time: int
    cell: Any
    """The time as the table has it."""
    row: Sequence[Any]


class _Batch(NamedTuple):
    names: list[str]
    time_place: int
    rows: list[_Timed]
    """In the database's order. All rows with the same time are in one batch."""
    is_last: bool


class SqlStore:
    overlap = "1h"

    def __init__(self, settings: SqlSourceSettings, target: Target, report: Report) -> None:
        self._settings, self._target, self._report = settings, target, report
        self._database, self._passes = Database(settings), Passes()
        self._query = text(_BEFORE_CAST.sub(r"(\g<0>)", settings.query))
        self._spelling: Spelling | None = None
        self._spelling_of_last_page: Spelling | None = None
        self._width, self._next_survey = 0, 0.0

    def default_start(self) -> int:
        """Everything. Some drivers fail on a time just before 1970."""
        return 2 * DAY

    def fetch(self, since: int, until: int, *, is_first: bool) -> Fetched:
        zone, asked_at = self._zone(), clock.now()
        self._survey(since, zone)
        spelling = self._spelling
        (names, place, timed, _), through = self._page(since, zone)
        if spelling and self._spelling and self._spelling.bound(since, zone) != spelling.bound(since, zone):
            return self.fetch(since, until, is_first=is_first)
        columns, order = ((), []) if self._settings.labels else _arranged(names, place)
        if not self._settings.labels:
            timed = self._in_their_pass(timed, order[0] if columns[:2] == LONG else None, zone, through)
            # Rows at an offset that was not known may lie before `since`, and yet be new.
            if is_first or self._spelling == self._spelling_of_last_page:
                timed = self._without_margin(timed, since, zone)
        self._spelling_of_last_page = self._spelling
        timed.sort(key=attrgetter("time"))
        if through is None:
            self._passes.caught_up(asked_at)
        else:
            timed = [each for each in timed if each.time <= through]
        if self._settings.labels:
            results: list[Row] = [(each.time, dict(zip(names, each.row, strict=True))) for each in timed]
            return Fetched(columns=(), rows=results, cut_at=through)
        rows: list[Row] = [(each.time, *map(each.row.__getitem__, order)) for each in timed]
        return Fetched(columns=columns, rows=rows, cut_at=through, zoned=not (self._is_local and zone is UTC))

    def check(self, since: int) -> str:
        zone = self._zone()
        self._survey(since, zone)
        names, place, timed, _ = self._read(self._bound(since, zone), since, zone, 1000)
        if not self._settings.labels:
            _arranged(names, place)
        found = f"{self._database} gives the columns {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}"
        if not timed:
            return f"{found}, but no rows since {clock.shown(since)}."
        assumed = f" Its times state no zone, so they are taken as {zone} (`input.timezone`)." if self._is_local else ""
        return f"{found}, from {clock.shown(timed[0].time)}.{assumed}"

    def close(self) -> None:
        self._database.close()

    @property
    def _is_local(self) -> bool:
        return self._spelling is not None and not self._spelling.offsets

    def _zone(self) -> tzinfo:
        return ZoneInfo(name) if (name := self._target.last_layout().timezone) else UTC

    def _bound(self, since: int, zone: tzinfo) -> object:
        return (self._spelling or Spelling(" " if self._database.is_sqlite else None)).bound(since, zone)

    def _survey(self, since: int, zone: tzinfo) -> None:
        """Learn how times are spelled, also in rows that the usual bound would pass by."""
        if self._database.is_missing_file:
            raise ConnectorError(f"The database {self._database} does not exist.")
        if not re.search(r":since\b", self._settings.query):
            return
        if self._spelling is None:
            # Whatever the table's zone and spelling, a guess that is two days early finds its rows.
            early = max(since - 2 * DAY, DAY)
            self._read(self._bound(early, zone), early, zone, 10_000)
        if self._spelling is None or self._spelling.widest == self._spelling or time.monotonic() < self._next_survey:
            return
        cells, usual = 0, str(self._bound(since, zone))
        for batch in self._batches(self._spelling.widest.bound(since, zone), since, zone):
            cells += len(batch.rows) * len(batch.names)
            if batch.rows and str(batch.rows[-1].cell) > usual:
                break
        # A large table is surveyed less often. The overlap brings in what that finds late.
        self._next_survey = time.monotonic() + cells / _SURVEYED_A_SECOND

    def _page(self, since: int, zone: tzinfo) -> tuple[_Batch, int | None]:
        """The next rows and, if there are more, the time up to which these are complete."""
        timed: list[_Timed] = []
        for batch in self._batches(self._bound(since, zone), since, zone):
            timed += batch.rows
            if not batch.is_last and 2 * len(timed) * len(batch.names) >= PAGE_CELLS:
                through = (self._spelling or Spelling(None)).whole_through(timed[-1].cell, zone)
                if any(since < each.time <= through for each in timed):
                    return batch._replace(rows=timed), through
        return batch._replace(rows=timed), None

    def _batches(self, bound: object, since: int, zone: tzinfo) -> Iterator[_Batch]:
        """Each goes on from the last time of the one before, as the table spells it."""
        known: set[object] = set()
        while True:
            batch = self._read(bound, since, zone, PAGE_CELLS)
            rows = [each for each in batch.rows if each.cell not in known]
            whole = [each for each in rows if each.cell != rows[-1].cell]
            # Text with offsets is in the database's order even where the times are not.
            in_order = not any(a.time > b.time and str(a.cell) > str(b.cell) for a, b in pairwise(rows))
            if batch.is_last and not (whole and in_order and _OWN_LIMIT.search(self._settings.query)):
                yield batch._replace(rows=rows)
                return
            if not in_order:
                column = batch.names[batch.time_place]
                raise ConnectorError(f"The query must end in `order by {column}`, or rows would be lost.")
            if not whole:
                count = len(batch.rows)
                raise ConnectorError(f"The query gives {count:,} rows without getting past {clock.shown(since)}.")
            yield batch._replace(rows=whole, is_last=False)
            known.update(each.cell for each in whole)
            since, cell, _ = whole[-1]
            bound = cell if self._spelling else self._bound(since, zone)

    def _read(self, bound: object, since: int, zone: tzinfo, cells: int) -> _Batch:
        most = cells // (self._width or 10) + 1
        with self._database.transaction() as connection:
            if is_mysql(connection):
                # Its drivers download the rest of a result in order to close it.
                connection.exec_driver_sql(f"SET SESSION sql_select_limit = {most}")
            bounds = {"since": bound, "since_s": since // SECOND, "since_ms": since // 1000}
            with connection.execute(self._query.execution_options(stream_results=True), bounds) as result:
                names, kinds = list(result.keys()), _kinds(result)
                rows = result.fetchmany(most)
        self._width, places = len(names), self._time_places(names, rows, zone)
        if re.search("DB_TYPE_TIMESTAMP_L?TZ", kinds[places[0]]):
            raise ConnectorError(
                f"Oracle's driver drops the zone of {names[places[0]]}. Select it, and compare it with :since, as "
                f"cast(COLUMN at time zone '{zone}' as timestamp)."
            )
        timed = self._timed(rows, places, zone)
        self._spelling = Spelling.of({each.cell for each in timed}, self._spelling)
        return _Batch(names, places[0], timed, is_last=len(rows) < most)

    def _in_their_pass(self, timed: list[_Timed], tag: int | None, zone: tzinfo, through: int | None) -> list[_Timed]:
        lengths = {cell: repeats_after(cell, zone) for cell in {each.cell for each in timed}}
        repeated = {
            at: Repeated(each.time, lengths[each.cell], None if tag is None else each.row[tag], repr(each.row))
            for at, each in enumerate(timed)
            if lengths[each.cell] and (through is None or each.time <= through)
        }
        times, guesses = self._passes.place(list(repeated.values()))
        for at, placed in zip(repeated, times, strict=True):
            timed[at] = timed[at]._replace(time=placed)
        if guesses:
            message = (
                f"The clocks of {zone} showed {timed[min(repeated)].cell} twice, and the table does not say which is "
                "meant. The first was taken. Select times in UTC, or with offsets."
            )
            self._report.warn("repeated_time", message, guesses)
        return timed

    def _without_margin(self, timed: list[_Timed], since: int, zone: tzinfo) -> list[_Timed]:
        """Less the earlier rows that came only because the bound allows for several offsets."""
        bound = self._bound(since, zone)
        floor = (self._spelling or Spelling(None)).whole_through(bound, zone)
        return [each for each in timed if not floor <= each.time < since] if self._spelling else timed

    def _time_places(self, names: list[str], rows: Sequence[Sequence[Any]], zone: tzinfo) -> list[int]:
        """The columns to take a row's time from. A lab result that lacks one time may have another."""
        lowered, declared = [name.lower() for name in names], self._settings.time_column
        if declared and declared.lower() not in lowered:
            raise ConnectorError(f"`time_column`: the query has no column {declared!r}, only {', '.join(names)}.")
        usual = [declared.lower()] if declared else _LAB_TIMES if self._settings.labels else _TIMES
        places = [lowered.index(name) for name in usual if name in lowered]
        places = places or [at for row in rows[:1] for at, cell in enumerate(row) if time_of(cell, zone)][:1] or [0]
        return places if self._settings.labels else places[:1]

    def _timed(self, rows: Sequence[Sequence[Any]], places: list[int], zone: tzinfo) -> list[_Timed]:
        times: dict[object, int | None] = {}
        timed = []
        for row in rows:
            for place in places:
                if (cell := row[place]) not in times:
                    times[cell] = time_of(cell, zone)
                if found := times[cell]:
                    timed.append(_Timed(found, cell, row))
                    break
        if len(timed) < len(rows):
            cell = next(cell for cell, found in times.items() if found is None)
            problem = f"{str(cell)[:40]!r} is not a time. Select a date-time, ISO text or an epoch as `timestamp`."
            if not timed and len(rows) > 1:
                raise ConnectorError(problem)
            self._report.warn("bad_time", f"Rows without a time were left out: {problem}", len(rows) - len(timed))
        return timed


def _kinds(result: CursorResult[Any]) -> list[str]:
    """The driver's own names for the columns' types."""
    return [str(column[1]) for column in result.cursor.description]


def _arranged(names: list[str], time_place: int) -> tuple[tuple[str, ...], list[int]]:
    """A page's columns, and where each is in the query's rows."""
    lowered = [name.lower() for name in names]
    if twice := next((name for name in names if lowered.count(name.lower()) > 1), None):
        raise ConnectorError(f"The query has two columns called {twice!r}.")
    others = [place for place in range(len(names)) if place != time_place]
    if "value" not in lowered:
        return tuple(names[place] for place in others), others
    if (tag := next((lowered.index(name) for name in _TAGS if name in lowered), None)) is None:
        raise ConnectorError("The query has a column `value`, so it needs one called `tag`. Or name it after its tag.")
    rest = [place for place in others if place != tag and lowered[place] != "value"]
    return (*LONG, *(names[place] for place in rest)), [tag, lowered.index("value"), *rest]
