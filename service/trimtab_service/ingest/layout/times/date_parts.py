"""A date whose year, month and day have a column each."""

import re

import numpy as np
import polars as pl

from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.behaviour import amounts
from trimtab_service.ingest.layout.sheets import Body

YEAR = re.compile(r"y{1,4}|year|yr|jahr|jaar|ann[ée]e|año|an{1,2}o|år|rok")
MONTH = re.compile(r"mm?|mo|mon|mth|month|monat|maand|mois|m[eê]se?|månad")
DAY = re.compile(r"dd?|dy|day|dayofmonth|tag|dag|jour|d[ií]a|giorno")
DAY_OF_YEAR = re.compile(r"doy|dayofyear|yearday|jday|julian(day)?")
HOUR = re.compile(r"hh?|hr|he|hour(ending|beginning|ofday)?|stunde|std|uur|heure|h?ora")
MINUTE = re.compile(r"mm?|mi|mn|min|minut[eo]?|minutes|minuut")
SECOND = re.compile(r"ss?|sec|sek|se[ck]ond[eo]?|seconds|sekunde|segundo")


def part_name(body: Body, column: int) -> str:
    """`Sample Year (UTC)` as `year`."""
    return re.sub(r"^(sample|obs|utc|local)|(utc|gmt|local|rtm)$", "", body.keywords[column])


def is_part(body: Body, column: int, low: int, high: int) -> bool:
    """Whether a column exists, and holds whole numbers in this range."""
    cells = body.sample(column, 40) if 0 <= column < len(body.columns) else []
    return bool(cells) and all(re.fullmatch(r"[0-9]{1,4}(\.0)?", cell) and low <= float(cell) <= high for cell in cells)


def part_text(body: Body, column: int) -> pl.Series:
    return (
        body.columns[column]
        .str.strip_chars()
        .str.strip_suffix(".0")
        .str.zfill(2)
        .set(pl.Series(body.blanks(column)), None)
    )


def date_from_parts(body: Body, context: Context) -> tuple[tuple[int, ...], pl.Series] | None:
    """The columns, and the time that they spell. Parts with unknown names must count up as a calendar does."""
    free = [c for c, name in enumerate(body.names) if name and not context.knows(name)]

    def named(pattern: re.Pattern[str], low: int, high: int) -> int | None:
        found = (c for c in free if pattern.fullmatch(part_name(body, c)))
        return next(
            (c for c in found if is_part(body, c, low, high) or (pattern is MONTH and body.holds(c) == "text")), None
        )

    year, month, day = named(YEAR, 0, 2199), named(MONTH, 1, 12), named(DAY, 1, 31)
    if year is not None and month is not None and day is not None:
        return (year, month, day), _spelled(body, (year, month, day))
    ordinal = named(DAY_OF_YEAR, 1, 366)
    if year is not None and ordinal is not None:
        dates = (_years(body, year) + "-" + part_text(body, ordinal).str.zfill(3)).str.to_date("%Y-%j", strict=False)
        return (year, ordinal), dates.cast(pl.String)
    for year in (c for c in free if re.fullmatch(r"(19[7-9]|20\d)\d", "".join(body.sample(c)[:1]))):
        for parts in ((year, year + 1, year + 2), (year, year - 1, year - 2), (year, year - 2, year - 1)):
            if set(parts) <= set(free) and (whole := _as_calendar(body, parts, free)):
                return whole, _spelled(body, whole)
    return None


def _as_calendar(body: Body, parts: tuple[int, ...], free: list[int]) -> tuple[int, ...] | None:
    """These parts and as many after them as it takes to give each row a later time than the one before."""
    if len(body.lines) < 3 or not all(map(is_part, [body] * 3, parts, (1970, 1, 1), (2100, 12, 31))):
        return None
    order = np.zeros(len(body.lines))
    for column in parts:
        order = order * 100 + amounts(body.columns[column])
    for high in (24, 59, 59, 0):
        steps = np.diff(order)
        column = max(parts) + 1
        may_go_on = column in free and is_part(body, column, 0, high)
        is_minute = may_go_on and len(parts) == 4 and not (amounts(body.columns[column]) % 5).any()
        if max((steps > 0).mean(), (steps < 0).mean()) >= 0.95 and not is_minute:
            return parts
        if not may_go_on:
            break
        parts, order = (*parts, column), order * 100 + amounts(body.columns[column])
    return None


def _years(body: Body, column: int) -> pl.Series:
    return part_text(body, column).str.replace(r"^([0-6]\d)$", "20${1}").str.replace(r"^(\d\d)$", "19${1}")


def _spelled(body: Body, parts: tuple[int, ...]) -> pl.Series:
    text = _years(body, parts[0]).forward_fill()
    for separator, column in zip("-- ::", parts[1:], strict=False):
        text = text + separator + part_text(body, column).forward_fill()
    return text + ":00" if len(parts) == 4 else text
