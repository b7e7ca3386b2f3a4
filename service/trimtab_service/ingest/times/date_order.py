"""Which of a date's three numbers is the day, the month and the year."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Literal

from trimtab.base.errors import InputError
from trimtab_service.ingest.context import Context

Order = Literal["dmy", "mdy", "ymd"]
Numbers = tuple[str, str, str]
"""As they stand in a date such as 04/03/25."""

_QUESTION = "date order"
_RECENT_YEARS = 10
_PATTERN_FIX = "set `input.time_format` to a pattern such as %y/%m/%d %H:%M:%S"


def as_date(numbers: Numbers, order: Order) -> date | None:
    day, month, year = (numbers[order.index(part)] for part in "dmy")
    century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def choose_order(dates: dict[str, Numbers], context: Context, quote: Callable[[str], str]) -> Order:
    """`dates` are by their text, and `quote` says where such a text stands."""
    if _is_year_first(dates, context, quote):
        context.prove(_QUESTION, "ymd")
        return "ymd"
    return "dmy" if _is_day_first(dates, context, quote) else "mdy"


def _is_year_first(dates: dict[str, Numbers], context: Context, quote: Callable[[str], str]) -> bool:
    """Read the wrong way round, 25/03/20 and 25/03/21 are a year apart, and plant data does not move by years."""
    if not dates or any(len(number) != 2 for numbers in dates.values() for number in numbers):
        return False
    this_year, declared = datetime.now(UTC).year, context.input.day_first
    known = context.recall(_QUESTION) if declared is None else None
    orders: tuple[Order, ...] = ("ymd", "dmy", "mdy")
    ours, *others = ([day for each in dates.values() if (day := as_date(each, order))] for order in orders)
    if len(ours) < max(0.9 * len(dates), *map(len, others)) or max(ours).year > this_year:
        return False
    if len(ours) < 3 and max(ours).year < this_year - _RECENT_YEARS and known != "ymd":
        return False
    other = min((days for days in others if len(days) == len(ours)), key=_span, default=None)
    example = quote(next(iter(dates)))
    if other is None or 4 * _span(ours) < _span(other):
        if declared:
            message = f"Dates such as {example} seem to have the year first, against `input.day_first`."
            raise InputError(f"{message} To settle it, {_PATTERN_FIX}.", setting="input.time_format")
        return True
    if declared is not None or 4 * _span(other) < _span(ours):
        return False
    if known:
        return known == "ymd"
    message = (
        f"{example} could have the year first or last. If it is first, {_PATTERN_FIX}. If not, set `input.day_first`."
    )
    is_later = max(ours) > max(other) or max(other).year > this_year
    raise InputError(message, setting="input.time_format" if is_later else "input.day_first")


def _span(days: list[date]) -> int:
    return (max(days) - min(days)).days


def _is_day_first(dates: dict[str, Numbers], context: Context, quote: Callable[[str], str]) -> bool:
    pairs = {day: (int(first), int(second)) for day, (first, second, _) in dates.items()}
    day_first = [
        day for day, (first, second) in pairs.items() if second <= 12 < first <= 31 and as_date(dates[day], "dmy")
    ]
    month_first = [
        day for day, (first, second) in pairs.items() if first <= 12 < second <= 31 and as_date(dates[day], "mdy")
    ]
    if (declared := context.input.day_first) is not None:
        agree, differ = (day_first, month_first) if declared else (month_first, day_first)
        if len(differ) > len(agree):
            order = "month" if declared else "day"
            raise InputError(
                f"{quote(differ[0])} has the {order} first, against `input.day_first`. Change the setting.",
                setting="input.day_first",
            )
        return declared
    fix = "Set `input.day_first` to true or false."
    if day_first and month_first:
        raise InputError(
            f"{quote(day_first[0])} has the day first, but {quote(month_first[0])} the month. {fix}",
            setting="input.day_first",
        )
    if day_first or month_first:
        context.prove(_QUESTION, "dmy" if day_first else "mdy")
        return bool(day_first)
    known = context.recall(_QUESTION)
    open_dates = [day for day, (first, second) in pairs.items() if first != second and max(first, second) <= 12]
    if open_dates and known not in ("dmy", "mdy"):
        raise InputError(
            f"{quote(open_dates[0])} could have the day or the month first. {fix}", setting="input.day_first"
        )
    return known == "dmy"
