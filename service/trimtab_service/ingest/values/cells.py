"""Cells to readings. Whatever is no usable number becomes NaN, and is counted by reason."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.limits import MAX_MAGNITUDE
from trimtab_service.ingest.columns import Place, distinct, grouped
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import listed, shown
from trimtab_service.ingest.values.numbers import (
    GROUPS,
    OTHER_MARK,
    decimal_mark,
    grouped_pattern,
    is_fault,
    lost_their_mark,
    parse_number,
    shown_mark,
)

# Small enough to stay in the processor's cache between the steps.
_CHUNK_CELLS = 400_000
_SAMPLE_CELLS = 200
_FEW_CELLS = 1_000
_MOST_REASONS = 50
_NUMBERS = frozenset({float, int, bool})
LEFT_OUT = float("nan")
"""In a list of JSON cells, a key that a row does not have. JSON itself has no NaN."""


@dataclass
class Cells:
    """Cells in row order, flat."""

    values: Floats
    blank: Bools
    texts: dict[str, list[Ints]] = field(default_factory=dict)
    """Where each text that is no number stands."""
    mark: str | None = None
    """The decimal mark, if it is known."""
    grouped: list[Ints] = field(default_factory=list)
    """Where numbers such as 1.024.518 stand."""

    def put(self, positions: Ints, texts: list[str], codes: Ints) -> None:
        """Decode the cells that needed a closer look: `texts[codes[i]]` stands at `positions[i]`."""
        numbers = [parse_number(text, self.mark) for text in texts]
        self.values[positions] = np.array(numbers, float)[codes]
        self.blank[positions] = np.array([not text.strip() for text in texts], bool)[codes]
        reasons: dict[str, int] = {}
        kinds = [
            reasons.setdefault(self._reason(text.strip(), reasons), len(reasons) + 1)
            if number is None and text.strip()
            else 0
            for text, number in zip(texts, numbers, strict=True)
        ]
        for reason, found in zip(reasons, grouped(np.array(kinds, np.int64)[codes], len(reasons) + 1)[1:], strict=True):
            self.texts.setdefault(reason, []).append(positions[found])

    def _reason(self, text: str, met: dict[str, int]) -> str:
        has_room = text in met or text in self.texts or len(met) + len(self.texts) < _MOST_REASONS
        return text if has_room or is_fault(text) else "other text"

    def comments(self, owner: Callable[[Ints], Ints], count: int) -> Bools:
        """Which of `count` tags hold nothing but free text. `owner` gives the tag of each position."""
        wordy = np.zeros(count, bool)
        spoken = np.zeros(count, bool)
        for text, parts in self.texts.items():
            (spoken if is_fault(text) else wordy)[owner(np.concatenate(parts))] = True
        # Nearly always, the first few numbers settle it.
        for end in (100 * count, len(self.values)):
            if (wordy & ~spoken).any():
                spoken[owner(np.flatnonzero(~np.isnan(self.values[:end])))] = True
        return wordy & ~spoken

    def screen(self, context: Context, tags: Sequence[str | None], owner: Callable[[Ints], Ints]) -> None:
        """Void sentinels and impossible numbers, and report every bad cell, except those of tags given as None."""

        def report(code: str, what: str, positions: Ints) -> None:
            counts = np.bincount(owner(positions)).tolist()
            hit = {tag: count for tag, count in zip(tags, counts, strict=False) if count and tag is not None}
            context.warn(code, f"{what}, so it counts as missing in {listed(hit, 3)}.", sum(hit.values()))

        for text, parts in self.texts.items():
            report("bad_value", f"{shown(text)} is not a number", np.concatenate(parts))
        values = self.values
        if self.grouped and len(garbled := self._garbled(owner)):
            report("bad_value", "A number such as 1.024.518 among small fractions has lost its decimal mark", garbled)
            values[garbled] = np.nan
        if len(values) and _largest(values) > MAX_MAGNITUDE:
            huge = np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)
            report("bad_value", f"A number beyond ±{MAX_MAGNITUDE:g} is no measurement", huge)
            values[huge] = np.nan
        for sentinel in context.input.missing:
            if len(found := np.flatnonzero(values == sentinel)):
                report("sentinel", f"{sentinel:g} is listed in `input.missing`", found)
                values[found] = np.nan

    def _garbled(self, owner: Callable[[Ints], Ints]) -> Ints:
        is_grouped = np.zeros(len(self.values), bool)
        is_grouped[np.concatenate(self.grouped)] = True
        return lost_their_mark(self.values, is_grouped, owner(np.arange(len(self.values))))


def _largest(values: Floats) -> float:
    if len(values) <= _FEW_CELLS:
        return float(np.fmax.reduce(np.abs(values)))
    return float(max(np.fmax.reduce(values), -np.fmin.reduce(values)))  # This makes no copy.


def _packed(numbers: list[Any]) -> Cells:
    """Faster than np.array, which would also take text such as "1_0" for a number."""
    values = np.empty(len(numbers))
    struct.pack_into(f"{len(numbers)}d", values.data, 0, *numbers)
    return Cells(values, np.isnan(values))


def json_cells(cells: list[Any], context: Context, place: Place) -> Cells:
    try:
        return _packed(cells)
    except struct.error:
        odd = [index for index, cell in enumerate(cells) if type(cell) not in _NUMBERS]
    numbers = cells.copy()
    for index in odd:
        numbers[index] = 0.0
    result = _packed(numbers)
    if all(cells[index] is None for index in odd):
        # A sensor that has failed is null on every row until it is mended, so this must be cheap too.
        result.texts["null"] = [np.array(odd, np.int64)]
        result.values[result.texts["null"][0]] = np.nan
        return result
    kinds, codes = distinct([cells[index] for index in odd])
    texts = ["null" if kind is None else kind for kind in kinds]
    result.mark = decimal_mark(texts, lambda text: place(cells.index(text)), context)
    result.put(np.array(odd, np.int64), texts, codes)
    return result


def text_cells(columns: Sequence[pl.Series], context: Context, place: Place) -> Cells:
    """Decode columns of equal length. `place` names a row."""
    rows, width = len(columns[0]) if columns else 0, len(columns)
    result = Cells(np.empty(rows * width), np.zeros(rows * width, bool))
    if not rows:
        return result
    result.mark = context.input.decimal or _shown_mark(columns, place, context)
    mark = result.mark or "."
    step = max(_CHUNK_CELLS // width, 2_000)
    for start in range(0, rows, step):
        text = pl.concat([column.slice(start, step) for column in columns])
        height = len(text) // width
        span = slice(start * width, (start + height) * width)
        numbers = _cast(text, mark)
        result.values[span].reshape(height, width)[:] = numbers.reshape(width, height).T
        odd = np.flatnonzero(~np.isfinite(numbers))
        if len(odd):
            _look_closer(result, text.gather(odd), span.start + odd % height * width + odd // height, mark)
    return result


def _cast(text: pl.Series, mark: str) -> Floats:
    if mark == ".":
        return text.cast(pl.Float64, strict=False).to_numpy()
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    return np.where(text.cast(pl.Binary).bin.contains(b".").fill_null(False).to_numpy(), np.nan, numbers)


def _look_closer(result: Cells, text: pl.Series, positions: Ints, mark: str) -> None:
    if len(found := text.str.contains(GROUPS).arg_true()):
        result.grouped.append(positions[found.to_numpy()])
    if len(text) > _FEW_CELLS and text.n_unique() > _FEW_CELLS:
        # Padding and thousands separators can be in every cell of a file, which is too many to take one by one.
        bare = text.str.strip_chars()
        joined = bare.str.replace_many([OTHER_MARK[mark], " ", "'"], [""])
        numbers = _cast(joined.zip_with(bare.str.contains(grouped_pattern(mark)), bare), mark)
        result.values[positions] = numbers
        rest = np.flatnonzero(~np.isfinite(numbers))
        text, positions = text.gather(rest), positions[rest]
    result.put(positions, *distinct(text))


def _shown_mark(columns: Sequence[pl.Series], place: Place, context: Context) -> str | None:
    every = pl.concat(columns)
    spread = np.linspace(0, len(every) - 1, min(len(every), _SAMPLE_CELLS)).astype(np.int64)
    if mark := shown_mark(every.gather(spread).drop_nulls().to_list(), context):
        return mark
    marked = every.filter(every.str.contains(r"^[^A-Za-z]*\d[.,]\d[^A-Za-z]*$")).unique(maintain_order=True)
    return decimal_mark(marked.to_list(), lambda text: place((every.index_of(text) or 0) % len(columns[0])), context)
