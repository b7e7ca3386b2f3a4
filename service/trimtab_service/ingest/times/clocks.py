"""A time of day that has a column of its own, where it may look like any number: 0630, 6.30 or 0.25."""

import re
from collections.abc import Sequence

from trimtab_service.ingest.values.numbers import parse_number

_MARKED = re.compile(
    r"(?:[a-z_]+#)?(\d\d?)(?:[:.,-]| ?[hu] ?)(\d\d)(?:[:.m-](\d\d(?:[.,:]\d+)?)s?)?(?: ?(?:uhr|uur|hrs?|h))?"
    r"( ?[ap]\.? ?m\.?)?( ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d|[a-z]{2,3}t))?",
    re.IGNORECASE,
)
_HOUR = re.compile(r"(\d\d?)(?: ?(?:h|uhr)|( ?[ap]\.?m\.?))", re.IGNORECASE)
_DIGITS = re.compile(r"(\d{1,6})(?: ?(?:hrs?|h))?", re.IGNORECASE)
_DECIMAL = re.compile(r"(\d\d?)(?:[.,](\d\d?)(?:e0)?)?")


def clock_texts(cells: Sequence[str]) -> dict[str, str] | None:
    """A column's different cells, each as h:mm:ss. None unless most of them are times of day, in one spelling."""
    readings = [read(cells) for read in (_as_day_fractions, _as_digits, _as_decimals, _as_marked)]
    best = max(readings, key=len)
    return best if len(best) >= 0.75 * len(set(cells)) and best else None


def _clock(hour: str, minute: str, second: str = "00") -> str | None:
    is_clock = int(minute) < 60 and int(second[:2]) < 60 and (int(hour), int(minute)) <= (24, 0)
    return f"{int(hour):02}:{minute}:{second}" if is_clock else None


def _as_day_fractions(cells: Sequence[str]) -> dict[str, str]:
    """As a spreadsheet keeps them."""
    numbers = {cell: number for cell in cells if not cell.isalpha() and (number := parse_number(cell)) is not None}
    if not all(0 <= number < 1 and not cell.startswith("00") for cell, number in numbers.items()):
        return {}
    seconds = {cell: round(number * 86_400) for cell, number in numbers.items()}
    return {cell: f"{past // 3_600:02}:{past // 60 % 60:02}:{past % 60:02}" for cell, past in seconds.items()}


def _as_digits(cells: Sequence[str]) -> dict[str, str]:
    """0630 or 063000, whose leading zeros a spreadsheet may have dropped."""
    digits = {cell: match[1] for cell in cells if (match := _DIGITS.fullmatch(cell))}
    longest = max(map(len, digits.values()), default=0)
    padded = {cell: text.zfill(6) if longest > 4 else f"{text.zfill(4)}00" for cell, text in digits.items()}
    clocks = {cell: clock for cell, text in padded.items() if (clock := _clock(text[:2], text[2:4], text[4:]))}
    return clocks if longest > 2 and len(clocks) >= 0.95 * len(digits) else {}


def _as_decimals(cells: Sequence[str]) -> dict[str, str]:
    """6.30, or 6.3 once a spreadsheet has had it. Quarters alone may as well be decimal hours, and are not read."""
    parts = {cell: (match[1], (match[2] or "").ljust(2, "0")) for cell in cells if (match := _DECIMAL.fullmatch(cell))}
    clocks = {cell: clock for cell, (hour, minute) in parts.items() if (clock := _clock(hour, minute))}
    is_padded = any(re.fullmatch(r"0\d[.,]\d\d|\d\d?[.,]00", cell) for cell in cells)
    minutes = {minute for _, minute in parts.values()}
    is_clear = minutes - {"00", "25", "50"} or (is_padded and minutes == {"00"})
    return clocks if is_clear and len(clocks) >= 0.95 * len(parts) else {}


def _as_marked(cells: Sequence[str]) -> dict[str, str]:
    clocks = {}
    for cell in cells:
        if parse_number(cell) is not None:
            continue
        if (match := _MARKED.fullmatch(cell)) and (clock := _clock(match[1], match[2], match[3] or "00")):
            clocks[cell] = clock + (match[4] or "") + (match[5] or "")
        elif (match := _HOUR.fullmatch(cell)) and (clock := _clock(match[1], "00")):
            clocks[cell] = clock + (match[2] or "")
    return clocks
