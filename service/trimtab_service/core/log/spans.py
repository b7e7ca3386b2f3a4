"""Spans of time, or of rows for a model without times."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from trimtab.base.errors import InputError
from trimtab_service.storage.records import Model
from trimtab_service.times import iso_time, micros_of

_EARLIEST, _LATEST = micros_of(datetime(1900, 1, 1, tzinfo=UTC)), micros_of(datetime(2200, 1, 1, tzinfo=UTC))


class Span(NamedTuple):
    """Both ends are included. Each is an ISO time or a row number, or None for no bound."""

    start: str | int | None = None
    end: str | int | None = None


def places(span: Span, model: Model) -> tuple[int, int] | None:
    if span.start is None and span.end is None:
        return None
    low = _EARLIEST if span.start is None else _place(str(span.start), model)
    high = _LATEST if span.end is None else _place(str(span.end), model)
    if low > high:
        raise InputError(f"`start` ({span.start}) is after `end` ({span.end}).")
    return low, high


def _place(text: str, model: Model) -> int:
    if model.stats.timestamped is not True and re.fullmatch("[0-9]{1,15}", text):
        return int(text)
    if model.stats.timestamped is False:
        raise InputError(f"This model's rows have no times, so `start` and `end` are row numbers, not {text[:40]!r}.")
    try:
        # In a URL, an offset's + arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=\d:\d\d)(:\d\d(?:\.\d+)?)? (?=\d\d:?\d\d$)", r"\1+", text))
    except ValueError:
        raise InputError(f"{text[:40]!r} is not an ISO time such as 2025-03-04T06:00:00Z.") from None
    zone = ZoneInfo(model.settings.input.timezone or "UTC")
    return min(max(micros_of(moment if moment.tzinfo else moment.replace(tzinfo=zone)), _EARLIEST), _LATEST)


def shown(place: int | None, timestamped: bool | None) -> str | int | None:
    return iso_time(place) if timestamped and place is not None else place


def runs(spans: Iterable[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    """Join spans that lie within `gap` of each other, so that one query serves them."""
    joined: list[tuple[int, int]] = []
    for low, high in sorted(spans):
        if joined and low - joined[-1][1] <= gap:
            joined[-1] = (joined[-1][0], max(high, joined[-1][1]))
        else:
            joined.append((low, high))
    return joined
