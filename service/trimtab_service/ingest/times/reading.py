"""A column of times in any spelling, to microseconds since 1970 UTC."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import SECOND
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import Column, Place, distinct_text, is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.limits import FIRST_YEAR, LAST_YEAR
from trimtab_service.ingest.names import shown
from trimtab_service.ingest.times.dates import DAY, EPOCH, MICROSECOND, NONE, iso_times, parse_times
from trimtab_service.ingest.times.midnights import day_ends
from trimtab_service.ingest.times.patterns import by_pattern
from trimtab_service.ingest.times.spellings import resembles_time
from trimtab_service.ingest.times.zones import as_stored, keep_one_clock, mixed_zones, to_utc
from trimtab_service.ingest.values.numbers import parse_number

_EARLIEST, _LATEST, _YEAR_1980 = ((datetime(y, 1, 1) - EPOCH) // MICROSECOND for y in (FIRST_YEAR, LAST_YEAR + 1, 1980))
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051
_MANY_TIMES = 20_000
# Below these, a number counts seconds, milliseconds or microseconds. Above, nanoseconds.
_EPOCH_UNITS = (1e10, 1e13, 1e16)
_TICKS_1970 = 621_355_968_000_000_000
MIDNIGHT = r"(?i)[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?am)$"
FIX = "Send times such as 2025-03-04T05:00:00Z, or give their pattern in `input.time_format`, such as %d.%m.%Y %H:%M."


@dataclass(frozen=True)
class Clocks:
    """Times that have been read, but not yet put in their zone."""

    cells: Column
    place: Place
    micros: Ints
    offsets: Ints
    """NONE where a time states none."""

    @property
    def readable(self) -> Bools:
        return np.not_equal(self.micros, NONE)

    def take(self, rows: Ints) -> "Clocks":
        return Clocks(
            take(self.cells, rows), lambda index: self.place(rows[index]), self.micros[rows], self.offsets[rows]
        )

    def utc(self, context: Context, series: Ints | None) -> Ints:
        """The times, with NONE for the unreadable. `series` numbers the tags whose times are each in order."""
        readable, zone, times = self.readable, context.zone, self.micros.copy()
        local = readable & (self.offsets == NONE)
        if not readable.any():
            return times
        if zone is None and local.any() and (zoned := readable & ~local).any():
            raise mixed_zones(self.place(int(zoned.argmax())), self.place(int(local.argmax())))
        keep_one_clock(zone is not None or not local.any(), context)
        if series is not None:
            shown = (times + np.where(local, 0, self.offsets))[readable]
            times[readable] += DAY * day_ends(shown, series[readable], context, is_local=bool(local.any()))
        if zone is not None and local.any():
            times[local] = to_utc(times[local], zone, None if series is None else series[local], context)
        return as_stored(times, context) if context.sender == "lab" else times

    def complaint(self, index: int) -> str:
        cell = self.cells[index]
        if is_blank(cell):
            return f"There is no time in {self.place(index)}"
        return f"{shown(cell)} in {self.place(index)} is not a time between {FIRST_YEAR} and {LAST_YEAR}"

    def require_some(self, other_fix: str = "") -> None:
        if len(self.micros) and not self.readable.any():
            raise InputError(f"{self.complaint(0)}. {FIX}{other_fix}", setting="input.time_format")

    def require_spelling(self) -> None:
        """A few broken times cost only their rows. Many that look like times are a spelling that is not understood."""
        lost = np.flatnonzero(~self.readable)
        if len(lost) >= max(len(self.micros) / 4, min(len(self.micros), 2), 1):
            some = lost[:: -(-len(lost) // 20)].tolist()
            alike = [index for index in some if resembles_time(str(self.cells[index] or ""))]
            if 2 * len(alike) > len(some):
                raise InputError(f"{self.complaint(alike[0])}. {FIX}", setting="input.time_format")

    def require_most(self) -> None:
        """Where most filled cells are no times, those that pass for one have probably been misread too."""
        lost = np.flatnonzero(~self.readable)
        some = [index for index in lost[:: -(-len(lost) // 20) or 1].tolist() if not is_blank(self.cells[index])]
        if len(lost) > max(2 * self.readable.sum(), 10) and len(some) > 5:
            message = f"{self.complaint(some[0])}, and most rows are like it. {FIX}"
            raise InputError(message, setting="input.time_format")

    def report(self, context: Context) -> None:
        lost = ~self.readable
        if lost.any():
            message = f"{self.complaint(int(lost.argmax()))}. Data without a readable time was left out."
            context.warn("bad_time", message, int(lost.sum()))


def plain_times(cells: list[Any], context: Context) -> Ints | None:
    """The times of a JSON body, if they need no zone and no warning, or else None. This is the service's hot path."""
    if context.input.time_format:
        return None
    if type(cells[0]) is int:
        micros = [_whole_epoch(cell) if type(cell) is int else NONE for cell in cells]
        earliest = _YEAR_1980
    elif (quick := iso_times(cells)) and quick[1][0] != NONE:
        micros, earliest = quick[0], _EARLIEST
    else:
        return None
    if min(micros) < earliest or max(micros) >= _LATEST:
        return None
    keep_one_clock(True, context)
    return np.array(micros, np.int64)


def _whole_epoch(number: int) -> int:
    """Finer units than milliseconds are left to `_from_numbers`, which rounds them."""
    return number * SECOND if number < _EPOCH_UNITS[0] else number * 1_000 if number < _EPOCH_UNITS[1] else NONE


def read_clocks(cells: Column, context: Context, place: Place, *, repeats: bool = True) -> Clocks:
    """In JSON a number is an epoch time. In a file it may also be a spreadsheet's day number, or no time at all.

    `repeats` says that it pays to look for equal times first, as it does in a long table.
    """
    in_file = isinstance(cells, pl.Series)
    if context.input.time_format:
        kinds, codes = distinct_text(cells if isinstance(cells, pl.Series) else _as_text(cells))
        micros, offsets = _from_pattern(kinds, context, lambda kind: place(int((codes == kind).argmax())), in_file)
        micros, offsets = micros[codes], offsets[codes]
    elif isinstance(cells, list) and (quick := iso_times(cells)):
        micros, offsets = np.array(quick[0], np.int64), np.full(len(cells), quick[1][0])
    elif isinstance(cells, list) and set(map(type, cells)) <= {int, float}:
        micros, offsets = _from_numbers(np.array(cells, float), context, in_file=False)
    elif isinstance(cells, pl.Series) and not repeats:
        micros, offsets = _from_text(cells.fill_null(""), context, place, in_file)
    else:
        kinds, codes = distinct_text(cells if isinstance(cells, pl.Series) else _as_text(cells))
        micros, offsets = _from_text(kinds, context, lambda kind: place(int((codes == kind).argmax())), in_file)
        micros, offsets = micros[codes], offsets[codes]
    local = offsets == NONE
    micros = np.where(local, micros, micros - offsets)
    readable = (micros >= _EARLIEST) & (micros < _LATEST)
    return Clocks(cells, place, np.where(readable, micros, NONE), offsets)


def _as_text(cells: list[object]) -> pl.Series:
    return pl.Series([str(cell) if type(cell) in (str, int, float) else "" for cell in cells], dtype=pl.String)


def _from_pattern(cells: pl.Series, context: Context, place: Place, in_file: bool) -> tuple[Ints, Ints]:
    """What does not fit the pattern is read as usual, because one feed's sources and its lab seldom agree."""
    micros, offsets = np.full((2, len(cells)), NONE)
    for index, text in enumerate(cells.to_list()):
        if time := by_pattern(text, context.input.time_format or ""):
            offset = time.utcoffset()
            micros[index] = (time.replace(tzinfo=None) - EPOCH) // MICROSECOND
            offsets[index] = NONE if offset is None else offset // MICROSECOND
    if len(rest := np.flatnonzero(micros == NONE)):
        micros[rest], offsets[rest] = _from_text(cells.gather(rest), context, lambda index: place(rest[index]), in_file)
    return micros, offsets


def _from_text(cells: pl.Series, context: Context, place: Place, in_file: bool) -> tuple[Ints, Ints]:
    # Parsing by halves pays for long columns, unless fractions of a second keep the halves from repeating.
    # The quick way forgets offsets, without which a midnight cannot be seen.
    is_quick = len(cells) < _MANY_TIMES or "." in cells[0][19:]
    if is_quick and not cells.str.contains(r"00:00(:00)? ?[+-]").any() and (quick := iso_times(cells.to_list())):
        return np.array(quick[0], np.int64), np.array(quick[1], np.int64)
    micros, offsets = np.full((2, len(cells)), NONE)
    worded = np.ones(len(cells), bool)
    if len(bare := np.flatnonzero(~cells.str.contains(":", literal=True).to_numpy())):
        numbers = _as_numbers(cells.gather(bare).str.strip_chars())
        micros[bare], offsets[bare] = _from_numbers(numbers, context, in_file)
        worded[bare] = np.isnan(numbers)
    if len(rows := np.flatnonzero(worded)):
        micros[rows], offsets[rows] = parse_times(cells.gather(rows), context, lambda index: place(rows[index]))
    return micros, offsets


def _as_numbers(text: pl.Series) -> Floats:
    # Microsoft's JSON wraps an epoch time, and adds an offset that is only for display.
    text = text.str.replace(r"^\\?/Date\((\d+)([+-]\d{4})?\)\\?/$", "${1}")
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy(writable=True)
    for index in text.str.contains(r"^\d{1,3}([., ]\d{3})+[.,]\d+$").arg_true().to_list():
        numbers[index] = parse_number(text[index])
    # 20250304 and 202503040600 are dates: as epoch times they would be in the 1970s.
    numbers[text.str.contains(r"^(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6}|\d{9})?$").to_numpy()] = np.nan
    # So are 2025030406 and 2503040600, if all are like that: as epoch times they would be after 2033.
    is_packed = text.str.contains(r"^(20\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d|2[1-9](0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d)$")
    if is_packed.sum() == np.isfinite(numbers).sum():
        numbers[is_packed.to_numpy()] = np.nan
    return numbers


def _from_numbers(numbers: Floats, context: Context, in_file: bool) -> tuple[Ints, Ints]:
    usable = (numbers >= 0) & (numbers < 1e19)
    numbers = np.where(usable, numbers, 0.0)
    unit = np.searchsorted(_EPOCH_UNITS, numbers, side="right")
    micros = np.rint(numbers * np.array([1e6, 1e3, 1.0, 1e-3])[unit]).astype(np.int64)
    offsets = np.zeros(len(numbers), np.int64)
    # .NET counts local time in tenths of a microsecond from the year 1. As nanoseconds, these would all be in 1990.
    ticks = (numbers > 6.3e17) & (numbers < 6.5e17)
    micros[ticks], offsets[ticks] = np.rint((numbers[ticks] - _TICKS_1970) / 1e4).astype(np.int64) * 1_000, NONE
    early = usable & (micros < _YEAR_1980)
    if in_file:
        serial = usable & (numbers >= _SERIAL_1970) & (numbers < _SERIAL_2100)
        # Elapsed seconds pass through the range of day numbers, but do not stay in it.
        serial &= serial.sum() >= 0.75 * usable.sum()
        micros[serial] = np.rint((numbers[serial] - _SERIAL_1970) * (DAY // SECOND)).astype(np.int64) * SECOND
        offsets[serial] = NONE
        usable &= serial | ~early
    elif early.any():
        message = "Times given as numbers count from 1970, which puts these before 1980. Check that this is meant."
        context.warn("early_time", message, int(early.sum()))
    return np.where(usable, micros, NONE), offsets


def as_dates(cells: pl.Series) -> pl.Series:
    """A column of dates as text that a clock time can follow. It may be as a spreadsheet keeps it."""
    text = cells.str.strip_chars().replace("", None)
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_serial = number.is_between(_SERIAL_1970, _SERIAL_2100, closed="left").fill_null(False)
    if is_serial.any():
        days = (number.set(~is_serial, None) - _SERIAL_1970).cast(pl.Int32).cast(pl.Date)
        text = days.cast(pl.String).zip_with(is_serial, text)
    # Reports often give the date only on a day's first row.
    return text.str.replace(MIDNIGHT, "").forward_fill()
