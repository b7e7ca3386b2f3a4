"""Dates and clock times as text. The result is what the clock showed, and its offset from UTC if that is stated."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import itemgetter
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import distinct
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import shown
from trimtab_service.ingest.times.date_order import Order, as_date, choose_order
from trimtab_service.ingest.times.spellings import LONGEST, respelled

MINUTE, HOUR, DAY = 60 * SECOND, 3_600 * SECOND, 86_400 * SECOND
EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = EPOCH.replace(tzinfo=UTC)
_FIFTH = itemgetter(4)
MICROSECOND = timedelta(microseconds=1)
NONE = -(2**62)
"""In place of a time or an offset that is not there."""

# English, German, Dutch, French, Spanish, Italian and Portuguese, by how each name starts.
_MONTHS = (
    "jan|jän|ene|gen(n|$)",
    "feb|f[eé]v",
    "mar|mär|mrz|mrt|maa",
    "apr|avr|abr",
    "may|mai|mei|mag(g|$)",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ao[uû]|ago",
    "sep|set(t?em|$)",
    "o[ckt]t|out(u|$)",
    "nov",
    "de[cz]|déc|dic",
)
_NAME, _YEAR, _GAP = r"[^\W\d_]{3,10}", r"\d{4}|\d\d", r"[-/., ]{1,2}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?|{_NAME}){_GAP}(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<year>{_YEAR})",
        r"(?P<first>\d\d?) (?P<second>\d\d?) (?P<year>\d{4})",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?(?:{_GAP})?(?P<month>{_NAME})(?:{_GAP})?(?P<year>{_YEAR})",
        rf"(?P<month>{_NAME}){_GAP}(?P<day>\d\d?)(?:st|nd|rd|th)?{_GAP}(?P<year>{_YEAR})",
    )
]
_DATE_AND_HOUR = re.compile(r"(.+?)(?:T|_|,? |-)(\d\d?)")
_AFTER_HOUR = re.compile(
    r"([0-5]\d)(?::([0-5]\d)(?:[.,:](\d{1,9}))?)? ?(?:([ap])\.? ?m\.?)? ?"
    r"(?:(z|utc|gmt|[a-z]{2,3}t)? ?(?:([+-])([01]?\d)(?::?([0-5]\d))?)?)(?: ?\[[\w/+-]+\])?",
    re.IGNORECASE,
)
CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.? ?m\.?)? ?(?:Z|[+-]\d\d:?\d\d)?", re.IGNORECASE)


def _date_parts(text: str) -> dict[str, str] | None:
    return next((match.groupdict() for pattern in _DATES if (match := pattern.fullmatch(text))), None)


def _month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return next((number for number, start in enumerate(_MONTHS, 1) if re.match(start, text.lower())), 0)


def _split(head: str) -> tuple[str, int]:
    """The date and the hour in the text before a time's first colon."""
    match = _DATE_AND_HOUR.fullmatch(head)
    return (match[1], int(match[2])) if match else ("", 0)


def looks_like_time(text: str) -> bool:
    """Whether this is a date, with or without a clock time. Bare numbers are not."""
    if not 6 <= len(text) <= LONGEST or text.isdecimal() or re.search(r"[;|\t]", text):
        return False
    if not re.search(r"\d\D+\d|\d{8}", text):
        return False
    parts = _date_parts(_split(respelled(text).partition(":")[0])[0])
    return parts is not None and ("first" in parts or _month(parts["month"]) > 0)


def iso_times(texts: list[str]) -> tuple[list[int], list[int]] | None:
    """The quick way, for times that are all ISO 8601 and either all with an offset or all without."""
    try:
        # fromisoformat would also take some epoch numbers for dates.
        if set(map(_FIFTH, texts)) != {"-"}:
            return None
        times = list(map(datetime.fromisoformat, texts))
        zoned = times[0].tzinfo is not None
        epoch = _EPOCH_UTC if zoned else EPOCH
        return [(time - epoch) // MICROSECOND for time in times], [0 if zoned else NONE] * len(times)
    except (ValueError, TypeError, LookupError):
        return None


def parse_times(texts: pl.Series, context: Context, place: Callable[[int], str]) -> tuple[Ints, Ints]:
    """Clock times in microseconds, and offsets. Each half of a time repeats often, so each is parsed once."""
    split, date_parts = cache(_split), cache(_date_parts)
    after_hour = cache(lambda tail: _after_hour(tail, context.input.timezone))

    heads, head_of, tails, tail_of = _halves(texts)
    is_plain = np.array([bool(date_parts(split(head)[0])) for head in heads], bool)[head_of]
    is_plain &= np.array([bool(after_hour(tail)) for tail in tails], bool)[tail_of]
    if len(odd := np.flatnonzero(~is_plain)):
        plain = texts.clone().scatter(odd, [respelled(text) for text in texts.gather(odd).to_list()])
        heads, head_of, tails, tail_of = _halves(plain)
    days, hours = zip(*map(split, heads), strict=True)
    dates = {day: parts for day in days if (parts := date_parts(day))}

    def quote(day: str) -> str:
        index = int((head_of == days.index(day)).argmax())
        return f"{shown(texts[index])} in {place(index)}"

    numeric = {day: (each["first"], each["second"], each["year"]) for day, each in dates.items() if "first" in each}
    order = choose_order(numeric, context, quote)
    midnights = {day: _midnight(parts, order) for day, parts in dates.items()}
    midnight = np.array([midnights.get(day, NONE) for day in days], np.int64)[head_of]
    hour = np.array(hours, np.int64)[head_of]
    rests = np.array([after_hour(tail) or (NONE, NONE, NONE) for tail in tails], np.int64)
    past, noon, offset = (part[tail_of] for part in rests.T)
    is_time = (midnight != NONE) & (past != NONE) & (hour * HOUR + past <= DAY) & ((noon == NONE) | (hour <= 12))
    hour = np.where(noon == NONE, hour, hour % 12 + noon.clip(0))
    return np.where(is_time, midnight + hour * HOUR + past, NONE), offset


def _halves(texts: pl.Series) -> tuple[list[str], Ints, list[str], Ints]:
    """What stands before and after each time's first colon."""
    before, after = texts.str.splitn(":", 2).struct.unnest().get_columns()
    (heads, head_of), (tails, tail_of) = distinct(before), distinct(after)
    return [head[:LONGEST] for head in heads], head_of, [tail[:LONGEST] for tail in tails], tail_of


def _after_hour(text: str, zone: str | None) -> tuple[int, int, int] | None:
    """Microseconds past the hour, the hours that AM or PM adds, and the offset."""
    match = _AFTER_HOUR.fullmatch(text)
    if not match:
        return None
    minutes, seconds, fraction, half, name, sign, offset_hours, offset_minutes = match.groups("")
    past = int(minutes) * MINUTE + int(seconds or 0) * SECOND + int(fraction[:6].ljust(6, "0"))
    if sign:
        offset = int(sign + "1") * (int(offset_hours) * HOUR + int(offset_minutes or 0) * MINUTE)
    else:
        offset = _named_offset(name.upper(), zone) if name else NONE
    return past, {"a": 0, "p": 12}.get(half.lower(), NONE), offset


@cache
def _named_offset(name: str, zone: str | None) -> int:
    if name in ("Z", "UTC", "GMT"):
        return 0
    # CST and IST each mean several things, so an abbreviation counts only as the declared zone uses it.
    for month in (1, 7) if zone else ():
        time = datetime(2025, month, 15, tzinfo=ZoneInfo(zone or "UTC"))
        if time.tzname() == name:
            return (time.utcoffset() or timedelta()) // MICROSECOND
    raise InputError(
        f"The times are marked {name}. Set `input.timezone` to the IANA zone that uses this abbreviation.",
        setting="input.timezone",
    )


def _midnight(parts: dict[str, str], order: Order) -> int:
    if "first" in parts:
        day = as_date((parts["first"], parts["second"], parts["year"]), order)
    else:
        day = as_date((parts["day"], str(_month(parts["month"])), parts["year"]), "dmy")
    return NONE if day is None else (day - EPOCH.date()).days * DAY


def iso_text(time: int) -> str:
    return f"{(EPOCH + time * MICROSECOND).isoformat()}Z"
