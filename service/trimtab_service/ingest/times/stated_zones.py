"""A zone that a table states in words, as in the header `Date Time, GMT-05:00`."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from trimtab.base.errors import InputError
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import shown

_UTC = re.compile(r"(?:(?<![a-z])|time|stamp|date|zeit)(?:utc|gmt|zulu)(?:(?![a-z])|(?=time|date|zeit))|[(\[]z[)\]]")
_OFFSET = re.compile(r"(?:(?:utc|gmt)[ _]?|[(\[]|^)([-+−]) ?([01]?\d)(?::?([0-5]\d)|[.,](5|75))?h?(?![\w.])")
_WHOLE_OFFSET = re.compile(r"(?<![\w:])([-+−])([01]\d):([0-5]\d)()$")
_IANA = re.compile(r"\b[A-Z][a-z]+/[A-Z][A-Za-z_]+(?:/[A-Z][A-Za-z_]+)?")
# Hours east of UTC. Some abbreviations mean several things, so they only confirm a declared zone.
_HOURS = {
    (1.0,): "CET MEZ WEST BST",
    (2.0,): "CEST MESZ EET SAST",
    (3.0,): "EEST MSK",
    (5.5, 1.0, 2.0): "IST",
    (8.0,): "SGT HKT AWST",
    (9.0,): "JST KST",
    (10.0,): "AEST",
    (11.0,): "AEDT",
    (12.0,): "NZST",
    (13.0,): "NZDT",
    (-4.0,): "EDT",
    (-5.0,): "EST CDT",
    (-6.0, 8.0): "CST",
    (-6.0,): "MDT",
    (-7.0,): "MST PDT",
    (-8.0,): "PST",
}
ABBREVIATIONS = {name: hours for hours, names in _HOURS.items() for name in names.split()}


def stated_zone(texts: Iterable[str], context: Context) -> tzinfo | None:
    """The zone in the first of these texts that has one."""
    return next((zone for text in texts if (zone := _zone(text[:300], context))), None)


def _zone(text: str, context: Context) -> tzinfo | None:
    lowered = text.lower()
    if match := _IANA.search(text):
        try:
            return ZoneInfo(match[0])
        except (ZoneInfoNotFoundError, OSError):
            pass  # Such as `Date/Time`.
    if re.search(r"\((?:utc|gmt)[^)]*\) [a-z]{3}", lowered):
        return None  # Windows names a zone by its winter offset, as in `(UTC+01:00) Amsterdam`.
    if match := _OFFSET.search(lowered) or _WHOLE_OFFSET.search(lowered):
        offset = timedelta(hours=float(f"{match[2]}.{match[4] or 0}"), minutes=int(match[3] or 0))
        return timezone(offset if match[1] == "+" else -offset)
    if _UTC.search(lowered):
        return UTC
    if marks := [word for word in re.findall("[A-Z]+(?![a-z])", text) if word in ABBREVIATIONS]:
        _check_abbreviation(marks[0], text, context)
    return None


def _check_abbreviation(mark: str, text: str, context: Context) -> None:
    """People write CET all year for a clock that changes, so only `input.timezone` can say whether it does."""
    if context.zone is None:
        return  # Such times count as stating no zone.
    offsets = {datetime(2025, month, 15, tzinfo=context.zone).utcoffset() for month in (1, 7)}
    if offsets.isdisjoint(timedelta(hours=hours) for hours in ABBREVIATIONS[mark]):
        message = f"{shown(text)} says that the times are {mark}, which {context.zone} is not. Change `input.timezone`."
        raise InputError(message, setting="input.timezone")
    if len(offsets) > 1 and sum(word in ABBREVIATIONS for word in re.findall("[A-Z]+", text)) == 1:
        message = f"The times are headed {mark}, but `input.timezone` puts them on the clocks of {context.zone}."
        context.warn("zone_name", f"{message} If they never change, set it to a fixed zone such as Etc/GMT+5.")
