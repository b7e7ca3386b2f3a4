"""The column that holds the time of day for a column of dates."""

import re
from dataclasses import dataclass

import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.columns import distinct
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.date_parts import HOUR, MINUTE, SECOND, is_part, part_name, part_text
from trimtab_service.ingest.times.clocks import clock_texts
from trimtab_service.ingest.times.patterns import by_pattern
from trimtab_service.ingest.times.reading import MIDNIGHT

CLOCK_WORD = re.compile(
    r"uhrzeit|time(?!stamp|zone)|zeit(?!zone|stempel)|uhr|tijd|heure|hora|^ora|hour$|clock|hhmm(ss)?|czas|^tid|^tod$"
)
DATE_WORD = re.compile(r"date|datum|fecha|^dat[ao]|day|^dag|^jour|^tag$")
_DURATION = re.compile(r"durat|dauer|elaps|run|retent|resid|cycle")
_FILLER = re.compile(r"utc|gmt|local|^(of|de|del|der)|(of|at|on)$")


@dataclass(frozen=True)
class Clock:
    positions: tuple[int, ...]
    cells: pl.Series


def subject(keyword: str) -> str:
    """What a date or a time is of: `Date Sampled` and `Sample Time` give the same."""
    return _FILLER.sub("", DATE_WORD.sub("", CLOCK_WORD.sub("", keyword)))[:5]


def holds_dates_only(body: Body, column: int) -> bool:
    cells = [re.sub(MIDNIGHT, "", cell) for cell in body.sample(column, 40)]
    return not any(
        re.search(r":|\d[T _-]\d\d?[.h]\d\d\b(?![./-]\d{4})|^\d+[.,]\d*[1-9]|^\d{9}", cell)
        and not re.fullmatch(r"\d+\.\d+\.\d+", cell)
        for cell in cells
    )


def may_be_clock(body: Body, column: int, context: Context) -> bool:
    if context.knows(body.names[column]) and body.holds(column) != "clock":
        return False
    if body.holds(column) == "clock" or _is_named_clock(body, column):
        return body.holds(column) != "time" or clock_texts(body.sample(column, 40)) is not None
    # Under another name, only a clock's own spelling will do: 0630, 06.30.00 or 6h30.
    if not re.fullmatch(r"\d{4}|\d{6}|\d\d[.,]\d\d|\d\d?[.h]\d\d[.m]\d\d|\d\d?h\d\d", "".join(body.sample(column)[:1])):
        return False
    cells = body.sample(column, 40)
    is_spelled = any(re.match(r"0\d|\d+h|\d+\.(00|1[3-9]|[2-5]\d)\.", cell) for cell in cells)
    return (
        is_spelled and not DATE_WORD.search(body.keywords[column]) and len(clock_texts(cells) or ()) == len(set(cells))
    )


def _is_named_clock(body: Body, column: int) -> bool:
    word = body.keywords[column]
    return bool(
        HOUR.fullmatch(part_name(body, column))
        or (CLOCK_WORD.search(word) and not DATE_WORD.search(word.removesuffix("ofday")))
    )


def affinity(body: Body, date: int, clock: int, dates_repeat: bool) -> tuple[int, ...] | None:
    """How well a clock column goes with a date column, or None if it is something else, such as a running time."""
    ours, theirs = (subject(body.keywords[column]) for column in (date, clock))
    is_hour = bool(HOUR.fullmatch(part_name(body, clock)))
    is_named = _is_named_clock(body, clock) and (
        is_hour or theirs in (ours, "") or (not ours and theirs in ("sampl", "colle", "start"))
    )
    is_next = abs(clock - date) == 1
    if body.holds(clock) == "clock":
        is_of_another = bool(ours and theirs and _is_named_clock(body, clock)) or _DURATION.search(body.keywords[clock])
        fits = is_named or is_next or (dates_repeat and not is_of_another)
    else:
        fits = is_named or (dates_repeat and not _is_named_clock(body, clock))
    same_zone = len({bool(re.search("utc|gmt", body.names[column].lower())) for column in (date, clock)}) == 1
    return (
        (is_named and theirs == ours, is_named, same_zone, is_next, clock > date, -abs(clock - date)) if fits else None
    )


def read_clock(body: Body, column: int, dates: pl.Series, context: Context) -> Clock | None:
    """None for a column that turns out to hold something else. One that should be a clock and is none is refused."""
    cells = body.columns[column].str.strip_chars()
    if (pattern := context.input.time_format) and re.search("%[HI]", pattern):
        padded = _padded(cells, pattern)
        if any(by_pattern(text, pattern) for text in (dates + " " + padded).drop_nulls().head(3)):
            return Clock((column,), padded)
    dates_repeat = dates.n_unique() < len(dates)
    if is_part(body, column, 0, 24) and (dates_repeat or HOUR.fullmatch(part_name(body, column))):
        return _from_parts(body, column, context)
    if body.holds(column) == "clock":
        return Clock((column,), cells)
    kinds, codes = distinct(cells)
    filled = [kind for kind in kinds if kind]
    if texts := clock_texts(filled):
        return Clock(
            (column,), pl.Series([texts.get(kind, kind) or None for kind in kinds], dtype=pl.String).gather(codes)
        )
    if filled and (dates_repeat or subject(body.keywords[column])):
        raise InputError(
            f"The column {names.shown(body.names[column])} seems to hold the time of day, but "
            f"{names.listed(filled[:3])} cannot be read as that for certain. Set `input.time_format` to the pattern "
            "of the date, a space and the time, such as %d.%m.%Y %H.%M.",
            setting="input.time_format",
        )
    return None


def _padded(cells: pl.Series, pattern: str) -> pl.Series:
    """With the zeros that a spreadsheet drops: 130 is 0130, and 6.3 is 6.30."""
    if "%H%M" in pattern:
        return cells.str.zfill(6 if "%S" in pattern else 4).set(cells == "", None)
    if re.search("%H[.,]%M$", pattern):
        return (
            cells.str.strip_suffix("e0")
            .str.replace(r"^(\d+)$", f"${{1}}{pattern[-3]}0")
            .str.replace(r"([.,]\d)$", "${1}0")
        )
    return cells


def _from_parts(body: Body, hour: int, context: Context) -> Clock:
    positions, text = [hour], part_text(body, hour)
    for pattern in (MINUTE, SECOND):
        column = positions[-1] + 1
        if (
            not is_part(body, column, 0, 59)
            or not pattern.fullmatch(part_name(body, column))
            or context.knows(body.names[column])
        ):
            break
        positions.append(column)
        text = text + ":" + part_text(body, column)
    return Clock(tuple(positions), text if len(positions) > 1 else text + ":00")
