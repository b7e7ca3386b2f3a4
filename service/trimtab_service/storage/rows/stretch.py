"""Blocks of a model's log: some of its feed's rows, how it screened them, and what it predicted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.readings import Table
from trimtab.base.rows import Predictions, Rows, Statuses
from trimtab_service.storage.rows.codec import Item

_END, _SEQ, _ARRIVED = range(3)


@dataclass(frozen=True, slots=True)
class Stretch:
    """One block, or several that follow each other in time and were screened and predicted alike."""

    predictions: Predictions
    row_status: Statuses
    width: int
    """How many tags the feed had."""
    offsets: Floats | None
    blanked: Bools | None
    """The readings that screening took for impossible."""
    version: int
    known_through: int
    """The last label that had come when the rows did."""
    blocks: Ints
    """A line for each block: the number after its last row, its seq, and when it arrived."""

    @classmethod
    def of(
        cls, readings: Floats, rows: Rows, predictions: Predictions, *, version: int, known_through: int, now: int
    ) -> "Stretch":
        """One block that is not in the log yet."""
        blanked = np.isnan(rows.values) != np.isnan(readings)
        return cls(
            predictions=predictions,
            row_status=rows.status,
            width=len(rows.tags),
            offsets=rows.offsets,
            blanked=blanked if blanked.any() else None,
            version=version,
            known_through=known_through,
            blocks=np.array([[rows.first + len(rows), 0, now]]),
        )

    def __len__(self) -> int:
        return len(self.row_status)

    @property
    def first(self) -> int:
        return self.predictions.first

    @property
    def end(self) -> int:
        return self.first + len(self)

    @property
    def ends(self) -> Ints:
        return self.blocks[:, _END]

    @property
    def seqs(self) -> Ints:
        return self.blocks[:, _SEQ]

    @property
    def seq(self) -> int:
        """Of the last block; 0 until it is in the log."""
        return self.blocks.item(-1, _SEQ)

    @property
    def arrived_at(self) -> int:
        return self.blocks.item(-1, _ARRIVED)

    def logged_as(self, seq: int) -> "Stretch":
        return replace(self, blocks=np.array([[self.end, seq, self.arrived_at]]))

    def block_of(self, row: int) -> int:
        return int(self.ends.searchsorted(row, "right"))

    def of_blocks(self, start: int, stop: int) -> "Stretch":
        if start == 0 and stop == len(self.blocks):
            return self
        low, high = self.ends.item(start - 1) - self.first if start else 0, self.ends.item(stop - 1) - self.first
        return self._cut(low, high, self.blocks[start:stop])

    def as_block(self, low: int, high: int) -> "Stretch":
        """Some rows of one block, as a block of their own."""
        if low == 0 and high >= len(self):
            return self
        return self._cut(low, high, np.array([[self.first + min(high, len(self)), self.seq, self.arrived_at]]))

    def _cut(self, low: int, high: int, blocks: Ints) -> "Stretch":
        return replace(
            self,
            predictions=self.predictions.between(low, high),
            row_status=self.row_status[low:high],
            blanked=None if self.blanked is None else self.blanked[low:high],
            blocks=blocks,
        )

    def rows(self, readings: Table) -> Rows:
        """The rows as the model took them, from the feed's readings for them."""
        values = readings.values[:, : self.width]
        values = np.ascontiguousarray(values) if self.blanked is None else np.where(self.blanked, np.nan, values)
        tags = readings.tags[: self.width]
        return Rows(self.first, tags, values, self.predictions.times, self.row_status, self.offsets)

    def as_item(self) -> Item:
        own = {name: getattr(self, name) for name in _OWN}
        return {name: value for name, value in (vars(self.predictions) | own).items() if value is not None}

    @classmethod
    def from_item(cls, item: Item) -> "Stretch":
        own = {name: item.pop(name, None) for name in _OWN}
        item.setdefault("times", None)
        return cls(predictions=Predictions(**item), **own)


_OWN = tuple(name for name in Stretch.__slots__ if name != "predictions")


def joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The same blocks in as few stretches as can hold them."""
    runs: list[list[Stretch]] = []
    kind_before = None
    for stretch in stretches:
        kind = _kind(stretch)
        if runs and kind == kind_before and _follows(runs[-1][-1], stretch):
            runs[-1].append(stretch)
        else:
            runs.append([stretch])
        kind_before = kind
    return [_join(run) for run in runs]


def _kind(stretch: Stretch) -> object:
    """What stretches must share to be joined. A `repr` makes NaN equal to itself, and tells 1 from True."""
    shapes = [
        value.shape[1:] if isinstance(value, np.ndarray) else repr(value)
        for name, value in vars(stretch.predictions).items()
        if name != "first"
    ]
    offsets = None if stretch.offsets is None else stretch.offsets.tobytes()
    return shapes, stretch.width, offsets, stretch.blanked is None, stretch.version, stretch.known_through


def _follows(earlier: Stretch, later: Stretch) -> bool:
    before, after = earlier.predictions.times, later.predictions.times
    return earlier.end == later.first and (before is None or after is None or before.item(-1) < after.item(0))


def _join(run: Sequence[Stretch]) -> Stretch:
    first = run[0]
    if len(run) == 1:
        return first
    arrays: Item = {
        name: np.concatenate([getattr(stretch.predictions, name) for stretch in run])
        for name, value in vars(first.predictions).items()
        if isinstance(value, np.ndarray)
    }
    blanked = [stretch.blanked for stretch in run if stretch.blanked is not None]
    return replace(
        first,
        predictions=Predictions(**(vars(first.predictions) | arrays)),
        row_status=np.concatenate([stretch.row_status for stretch in run]),
        blanked=np.concatenate(blanked) if blanked else None,
        blocks=np.concatenate([stretch.blocks for stretch in run]),
    )
