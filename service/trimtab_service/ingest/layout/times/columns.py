"""Which columns of a table hold times, in which zone, and which of them is a row's own."""

import re
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times import clock_columns
from trimtab_service.ingest.layout.times.date_parts import date_from_parts
from trimtab_service.ingest.times.dates import MINUTE, NONE
from trimtab_service.ingest.times.patterns import by_pattern
from trimtab_service.ingest.times.reading import as_dates, read_clocks
from trimtab_service.ingest.times.spellings import resembles_time
from trimtab_service.ingest.times.stated_zones import ABBREVIATIONS, stated_zone

_ONLY_TIME = ("timestamp", "datetime", "tstamp")
_TIME_SUFFIX = re.compile(r".+[ ._:/-][(\[]?(time(?: ?stamp)?|date ?time)[)\]]?", re.IGNORECASE)
_ABOUT_ZONE = re.compile(
    r"(?:time ?_?zone|zeitzone|tijdzone|utc offset|\btimes (?:are |shown |given )*in)\W*?([\w(+-].*)", re.IGNORECASE
)
_ZONE_CELL = re.compile(rf"Z|UTC|GMT|(UTC|GMT)?[+-]\d\d:\d\d|(UTC|GMT)[+-]\d\d?|{'|'.join(ABBREVIATIONS)}")
_SOME_DATE = re.compile(
    r"\d{10,17}|\d\d[01]\d[0-3]\d|[0-3]\d[01]\d(20)?\d\d|\D*\d+[^\d:]+\d+[^\d:]+\d\d+\D*|(.*\D)?(19|20)\d\d[^\d.,:].*\d.*|"
    r".*\d[^\d.,:]+(19|20)\d\d(\D.*)?|\d{6,8}\D\d{4,6}"
)
_NEAREST_CLOCKS = 6


@dataclass(frozen=True)
class TimeColumn:
    positions: tuple[int, ...]
    """The date's column first, then those of its other parts, such as the time of day."""
    cells: pl.Series
    is_main: bool = False
    """Earlier deliveries have shown it to be the rows' own."""

    @property
    def position(self) -> int:
        return self.positions[0]


def taken_by(times: list[TimeColumn]) -> set[int]:
    return {position for time in times for position in time.positions}


def time_columns(body: Body, context: Context) -> list[TimeColumn]:
    """The columns that hold times, from left to right. One that is merely named like a time may be unreadable."""
    declared = context.input.time_column
    if declared is False:
        return []
    found = _find(body, context)
    if declared:
        return [time_at(body, body.position(declared, "input.time_column"), found, context)]
    if found:
        return found
    named = [c for c, word in enumerate(body.keywords) if word in names.TIME and not context.knows(body.names[c])]
    unreadable = [
        c for c in named if body.holds(c) != "number" or body.keywords[c] in _ONLY_TIME or spells_dates(body, c)
    ]
    unreadable += [c for c in range(len(body.columns)) if _resembles_times(body, c, context)]
    return _completed(body, [TimeColumn((c,), body.columns[c]) for c in unreadable[:1]], context)


def time_at(body: Body, position: int, times: list[TimeColumn], context: Context) -> TimeColumn:
    """The time that a column is, or is a part of."""
    if own := next((time for time in times if position in time.positions), None):
        return own
    dates = [time for time in times if len(time.positions) == 1 and clock_columns.holds_dates_only(body, time.position)]
    if dates and clock_columns.may_be_clock(body, position, context):
        nearest = min(dates, key=lambda time: abs(time.position - position))
        if joined := _joined(body, nearest, position, context):
            return joined
    return _completed(body, [TimeColumn((position,), body.columns[position])], context)[0]


def _find(body: Body, context: Context) -> list[TimeColumn]:
    columns = range(len(body.columns))
    found = [TimeColumn((c,), body.columns[c]) for c in columns if _holds_times(body, c, context)]
    if not found and (parts := date_from_parts(body, context)):
        found = [TimeColumn(*parts)]
    found = found or [TimeColumn((c,), body.columns[c]) for c in columns if _holds_epochs(body, c, context)]
    return _completed(body, found, context)


def _holds_times(body: Body, column: int, context: Context) -> bool:
    holds, name = body.holds(column), body.names[column]
    if (pattern := context.input.time_format) and not context.knows(name):
        fits = [bool(by_pattern(cell, pattern)) and len(cell) >= 6 for cell in body.sample(column)]
        if _mostly(fits):
            return True
    if holds != "number":
        return holds == "time" and name != context.target
    # A flow of 45,720 is also a day in 2025, so numbers are times only where the header says so.
    after = body.names[column + 1 : column + 2]
    beside = [column + 1, column - 1] if column > 1 and not any(body.names[column + 1 :]) else [column + 1]
    is_pair = bool(name) and any(body.names[at : at + 1] == [""] and body.holds(at) != "blank" for at in beside)
    word = body.keywords[column]
    is_named = word in names.TIME or bool(_TIME_SUFFIX.fullmatch(name[:300]) or re.search("date$|^date|datum", word))
    is_unnamed = not name and (any(after) or not any(body.names[:column]))
    if not (is_pair or is_unnamed or (is_named and not context.knows(name))):
        return False
    if is_unnamed and column and body.names[column - 1] and _holds_times(body, column - 1, context):
        return False
    return bool(read_clocks(pl.Series(body.sample(column, 40)), context, body.place).readable.mean() > 0.5)


def _mostly(verdicts: list[bool]) -> bool:
    return 2 * sum(verdicts) > len(verdicts)


def _holds_epochs(body: Body, column: int, context: Context) -> bool:
    """A totaliser can pass for seconds since 1970, so those need a hint in the name. Finer units do not."""
    cells = body.sample(column)
    if context.knows(body.names[column]) or not cells or not cells[0].startswith(("1", "2", "/Date(")):
        return False
    is_hinted = re.search(r"time|stamp|epoch|unix|zeit|date|^ts?$|^ts|(ed)?at$|when", body.keywords[column])
    spelling = rf"(1[3-9]|2[01])\d{{8}}(\d{{3}}){{{0 if is_hinted else 1},3}}(\.\d+(e0)?)?|/Date\(.*"
    spelling += r"|20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d([0-5]\d(\d{3})?)?"
    return all(re.fullmatch(spelling, cell) for cell in cells)


def spells_dates(body: Body, column: int) -> bool:
    """Whether a pattern could read these cells. None can where they lack a year or a month, as elapsed times do."""
    cells = body.sample(column)
    return bool(cells) and all(_SOME_DATE.fullmatch(cell[:80]) or resembles_time(cell) for cell in cells)


def _resembles_times(body: Body, column: int, context: Context) -> bool:
    """Without a colon or a hint in the name, such cells may as well number batches."""
    cells = body.sample(column)
    is_hinted = re.search("time|stamp|dat[eu]|zeit", body.keywords[column]) or all(":" in cell for cell in cells)
    is_free = body.holds(column) == "text" and not context.knows(body.names[column])
    return is_free and bool(is_hinted) and _mostly(list(map(resembles_time, cells)))


def _completed(body: Body, times: list[TimeColumn], context: Context) -> list[TimeColumn]:
    """Each date with its time of day and its zone, where those have columns of their own."""
    by_position = {time.position: time for time in times}
    dates = [time for time in times if len(time.positions) <= 3 and clock_columns.holds_dates_only(body, time.position)]
    parts = {position for time in times for position in time.positions if len(time.positions) > 1}
    clocks = [
        c
        for c in range(len(body.columns) if dates else 0)
        if c not in parts and clock_columns.may_be_clock(body, c, context)
    ]
    pairs = []
    for date in dates:
        repeat = date.cells.n_unique() < len(date.cells)
        for clock in sorted(set(clocks) - {date.position}, key=lambda c: abs(c - date.position))[:_NEAREST_CLOCKS]:
            if affinity := clock_columns.affinity(body, date.position, clock, repeat):
                # 10.03.25 is both a date and a clock time, so a column that can only be a date goes first.
                pairs.append((date.position not in clocks, affinity, -date.position, clock))
    used: set[int] = set()
    for *_, first, clock in sorted(pairs, reverse=True):
        if used.isdisjoint((-first, clock)) and (joined := _joined(body, by_position[-first], clock, context)):
            by_position[-first] = joined
            by_position.pop(clock, None)
            used.update(joined.positions)
    return [_with_zone_column(body, time) for time in by_position.values()]


def _joined(body: Body, date: TimeColumn, column: int, context: Context) -> TimeColumn | None:
    dates = as_dates(date.cells)
    clock = clock_columns.read_clock(body, column, dates, context)
    return None if clock is None else TimeColumn((*date.positions, *clock.positions), dates + " " + clock.cells)


def _with_zone_column(body: Body, time: TimeColumn) -> TimeColumn:
    named = (c for c, word in enumerate(body.keywords) if re.search("^tz|zone|offset", word))
    for column in (max(time.positions) + 1, *named):
        cells = body.sample(column) if column < len(body.columns) else []
        is_bare = not any(re.search(r"(Z|[+-]\d\d:?\d\d|UTC|GMT)$", cell) for cell in time.cells.drop_nulls().head(1))
        if cells and all(map(_ZONE_CELL.fullmatch, cells)) and is_bare and time.cells.str.contains(":").any():
            zones = body.columns[column].str.strip_chars().fill_null("")
            return replace(time, positions=(*time.positions, column), cells=time.cells + " " + zones)
    return time


def zone_of(body: Body, time: TimeColumn, context: Context) -> tzinfo | None:
    """The zone that a column's heading states, or else a line above the table."""
    heading = body.sheet.head[body.header : int(body.lines[0])]
    above = (_ABOUT_ZONE.search(" ".join(row)[:300].strip()) for row in body.sheet.head[: body.header])
    texts = [row[position] for position in reversed(time.positions) for row in heading]
    return stated_zone([*texts, *(match[1] for match in above if match)], context)


def main_time(body: Body, times: list[TimeColumn]) -> TimeColumn:
    """Of several times for one row, one that moves with the rows and has the most usual name."""
    return _likeliest(body, times)[0]


def _likeliest(body: Body, times: list[TimeColumn]) -> list[TimeColumn]:
    if len(times := [time for time in times if time.is_main] or times) == 1:
        return times
    counts = [time.cells.n_unique() for time in times]
    times = [
        time
        for time, count in zip(times, counts, strict=True)
        if 2 * count > max(counts) or body.keywords[time.position] in _ONLY_TIME
    ]
    named = names.find([body.keywords[time.position] for time in times], names.TIME)
    return times if named is None else [times[named]]


def refuse_rival_times(body: Body, times: list[TimeColumn], context: Context) -> None:
    """A period's start and its end are equally likely, and the choice moves every row."""
    first, *rivals = _likeliest(body, times)
    for rival in rivals:
        both = read_clocks(
            pl.concat([first.cells, rival.cells]), context.muted(), lambda row: body.place(row % len(body.lines))
        )
        states_zone = (both.offsets != NONE).reshape(2, -1).any(axis=1)
        if states_zone[0] != states_zone[1] or zone_of(body, first, context) != zone_of(body, rival, context):
            continue  # The same times on two clocks.
        ours, theirs = both.micros.reshape(2, -1)[:, both.readable.reshape(2, -1).all(axis=0)]
        steps = np.diff(np.unique(ours))
        if len(ours) and np.median(np.abs(ours - theirs)) >= (np.median(steps) if len(steps) else MINUTE):
            either = " or ".join(names.shown(body.names[time.position]) for time in (first, rival))
            raise InputError(
                f"The rows' times could be those in {either}. Set `input.time_column` to the one at which the readings "
                "were known, which for an average is the end of its period.",
                setting="input.time_column",
            )
