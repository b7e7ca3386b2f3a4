"""The column that says what each row is a reading of, found by how it behaves."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trimtab.base.arrays import Ints
from trimtab_service.ingest import names
from trimtab_service.ingest.columns import grouped
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout import behaviour
from trimtab_service.ingest.layout.flags import ABOUT_QUALITY, holds_quality_words
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import TimeColumn
from trimtab_service.ingest.times.reading import MIDNIGHT, read_clocks
from trimtab_service.ingest.values.units import is_usual_unit

NARROW = 8
"""A table with more columns of numbers than this has no tag's number or value hidden among them."""


class KeySearch:
    """`known` are the keys found so far, and `value` the column of readings if that is known."""

    def __init__(self, body: Body, time: TimeColumn, known: Sequence[int], value: int | None, context: Context) -> None:
        self._body, self._time, self._known, self._value, self._context = body, time, known, value, context

    def best(self, texts: list[int], numbers: list[int]) -> int | None:
        body, taken = self._body, (*self._known, self._value)
        numbers = [c for c in numbers if c not in taken]
        columns = [c for c in texts if c not in taken and not holds_quality_words(body, c)]
        columns += [c for c in numbers if len(numbers) <= NARROW and all(map(str.isdecimal, body.sample(c)))]
        columns = [c for c in columns if not ABOUT_QUALITY.search(body.keywords[c]) and body.blanks(c).mean() < 0.1]
        values = numbers[:NARROW] if self._value is None else [self._value]
        found = max((c for c in columns if self._is_key(c, values)), key=self._rank, default=None)
        if found is None or self._known or self._value is not None or not self._is_shared:
            return found
        # In a wide table with repeated times, some column of text is bound to tell a few rows apart.
        size = len(body.lines)
        few = [c for c in columns if c in texts or c == found or 4 * behaviour.count(body.codes(c)) <= size]
        return found if behaviour.count(self._rows, *map(body.codes, few)) >= 0.9 * size else None

    @cached_property
    def _tags(self) -> Ints:
        return behaviour.together(np.zeros(len(self._body.lines), np.int64), *map(self._body.codes, self._known))

    @cached_property
    def _moments(self) -> Ints:
        return behaviour.codes_of(self._time.cells)

    @cached_property
    def _rows(self) -> Ints:
        return behaviour.together(self._moments, self._tags) if self._known else self._moments

    @cached_property
    def _is_shared(self) -> bool:
        return behaviour.repeats(self._rows)

    def _is_key(self, column: int, values: list[int]) -> bool:
        is_text = self._body.holds(column) == "text"
        if not self._is_shared and not (is_text and len(values) == 1):
            return False
        own = self._body.codes(column)
        if behaviour.determines(self._tags, own):
            return False
        if not self._is_shared:
            return self._is_logged_in_turn(own, values[0])
        if not behaviour.tells_apart(own, self._rows):
            return False
        # A number is a key only if nearly every time has it in each of its values.
        if not is_text and behaviour.count(self._moments) * behaviour.count(own, self._tags) > 1.25 * len(own):
            return False
        # Rows that share only a date are as likely to be a day's shifts or samples.
        has_clock = self._time.cells.head(50).str.replace(MIDNIGHT, "").str.contains(r":|\d{9}|^\d+[.,]\d+$").any()
        if self._value is not None or (is_text and has_clock):
            return True
        return any(self._has_levels(own, value) for value in values if value != column)

    def _has_levels(self, own: Ints, value: int) -> bool:
        one_tag = self._tags == self._tags[0]
        return behaviour.separates(own[one_tag], self._body.amounts(value)[one_tag])

    def _is_logged_in_turn(self, own: Ints, value: int) -> bool:
        """Tags without a common time come a moment apart, or one after another. Shifts and grades do neither."""
        rows = np.flatnonzero(self._tags == self._tags[0])
        key, takes_turns = own[rows], behaviour.takes_turns(own[rows])
        if takes_turns and self._has_levels(own, value):
            return True
        if not takes_turns and not 0 < np.count_nonzero(np.diff(key)) < behaviour.count(key):
            return False
        clocks = read_clocks(
            self._time.cells.gather(rows), self._context.muted(), lambda row: self._body.place(rows[row])
        )
        key, times = key[clocks.readable], clocks.micros[clocks.readable]
        groups = [group for group in grouped(key, int(own.max()) + 1) if len(group) > 1]
        if len(groups) < 2:
            return False
        if takes_turns:
            waits = np.abs(np.diff(times, append=times[-1]))
            usual = [np.median(waits[group[:-1]]) for group in groups]
            return bool(max(usual) > 5 * min(usual))
        first, second = times[groups[0]], times[groups[1]]
        return bool(first.min() < second.max() and second.min() < first.max())

    def _rank(self, column: int) -> tuple[int, ...]:
        """A tag's number, unit and description tell rows apart as well as its name does."""
        body, cells = self._body, self._body.sample(column)
        return (
            body.holds(column) == "text",
            not all(map(is_usual_unit, cells)),
            behaviour.count(self._rows, body.codes(column)),
            body.keywords[column] in (*names.TAG, *names.WEAK_TAG),
            " " not in "".join(cells),
            -column,
        )
