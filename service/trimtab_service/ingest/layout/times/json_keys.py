"""Which key of a JSON object holds its time."""

import re
from typing import Any

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.times.dates import looks_like_time
from trimtab_service.ingest.values.numbers import parse_number

_TIME_KEYS = ("timestamp", "time", "datetime", "t_stamp", "ts")
_OTHER_TIME_KEY = re.compile(r"^t$|time|stamp|zeit|^date$|^utc$|edat$")


class TimeKeys:
    """The keys of Trimtab's own rows that may hold the time, the likeliest first."""

    def __init__(self, keys: tuple[str, ...], context: Context) -> None:
        self._lowered = lowered = [key.lower() for key in keys]
        declared = context.input.time_column
        self._certain = names.find(lowered, [(declared or "timestamp").lower(), "timestamp"])
        if declared and self._certain is None:
            message = f"The rows have no {declared!r}, which `input.time_column` names, and no `timestamp`."
            raise InputError(message, setting="input.time_column")
        found = [lowered.index(key) for key in _TIME_KEYS if key in lowered][:1]
        found += [at for at, key in enumerate(keys) if _OTHER_TIME_KEY.search(names.keyword(key))]
        self._likely = [at for at in found if not context.knows(keys[at])]

    def position(self, first_row: list[Any], *, may_guess: bool) -> int | None:
        if self._certain is not None:
            return self._certain
        return next((at for at in self._likely if self._holds_time(at, first_row[at], may_guess)), None)

    def _holds_time(self, position: int, cell: Any, may_guess: bool) -> bool:
        is_usual = self._lowered[position] in _TIME_KEYS
        if isinstance(cell, str):
            return is_usual or (may_guess and ":" in cell and looks_like_time(cell))
        # A small number is a reading, such as a residence time.
        return (is_usual or may_guess) and isinstance(cell, int | float) and cell > 1e9


def is_time(key: str, value: Any) -> bool:
    """Of a field in a gateway's own JSON."""
    number = parse_number(value) if isinstance(value, str) else value
    if not isinstance(number, int | float):
        return isinstance(value, str) and looks_like_time(value)
    return number > 1e12 or (number > 1e9 and names.keyword(key) in (*names.TIME, "t"))
