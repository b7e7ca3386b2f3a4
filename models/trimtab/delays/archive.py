"""Recent labelled rows with all their bands, so that any response can be tried on them later."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.window import Window
from trimtab.delays.bands import BANDS, REACH
from trimtab.delays.response import LagWindows

MOST_LABELS = 300
_LEAST_LABELS = 100
_MOST_CELLS = 3_000_000
_WIDEST_SPACING = 8
_LABELS_PER_SPACING = 25


@record("delays.archive")
class Archive:
    """Dense labels are thinned, so that the archive spans several times the longest dead time."""

    offsets: Floats
    """Subtracted from each tag's readings, so that single precision is enough."""
    bands: Window
    facts: Window
    """Rows of [row number, label, the edges of the row's bands]."""
    kept: int = 0
    """How many labels it has ever taken in."""
    last_row: int = -1

    @classmethod
    def start(cls, x: Floats) -> "Archive":
        capacity = int(np.clip(_MOST_CELLS // (BANDS * x.shape[1]), _LEAST_LABELS, MOST_LABELS))
        return cls(np.median(x, axis=0), Window(capacity), Window(capacity))

    def extended(self, inputs: Inputs, y: NDArray[Any]) -> "Archive":
        assert inputs.edges is not None
        chosen, last = list[int](), self.last_row
        for index, row in enumerate(inputs.rows.tolist()):
            if abs(row - last) >= min(1 + (self.kept + len(chosen)) // _LABELS_PER_SPACING, _WIDEST_SPACING):
                chosen.append(index)
                last = row
        if not chosen:
            return self
        which = np.array(chosen)
        bands = np.concatenate([inputs.x[which], inputs.context[which]], axis=1).reshape(len(which), BANDS, -1)
        facts = np.concatenate([inputs.rows[which, None], y[which, None], inputs.edges[which]], axis=1, dtype=float)
        relative = (bands - self.offsets).astype(np.float32)
        return Archive(
            self.offsets, self.bands.extended(relative), self.facts.extended(facts), self.kept + len(which), last
        )

    def __len__(self) -> int:
        return min(self.kept, self.facts.capacity)

    @property
    def dense(self) -> bool:
        """Whether labels have lately come at least as often as they are kept."""
        rows = self.facts.newest(_LABELS_PER_SPACING)[:, 0]
        return bool(rows[-1] - rows[0] <= _WIDEST_SPACING * (len(rows) - 1))

    def labels(self, count: int | None = None) -> tuple[Ints, Floats, Ints]:
        """The newest labels' row numbers, values and edges, in the order that they came."""
        facts = self.facts.newest(count)
        return facts[:, 0].astype(np.int64), facts[:, 1].copy(), facts[:, 2:].astype(np.int64)

    def readings(self) -> Floats:
        readings: Floats = self.bands.newest()[:, 0] + self.offsets
        return readings

    def seen_through(self, windows: LagWindows, count: int | None = None) -> Floats:
        """(labels, responses · tags) for the newest labels."""
        bands = self.bands.newest(count)
        x, context = bands[:, 0] + self.offsets, bands[:, 1:] + self.offsets
        return windows.means(x, context.reshape(len(x), -1), self.labels(count)[2])

    def shifted(self, lags: int, before_row: int) -> "Archive":
        """As though the dead time had been longer by `lags` before a row, so that the older labels stay of use."""
        facts = self.facts.newest()
        older = facts[:, 0] < before_row
        facts[older, 3:-1] = np.clip(facts[older, 3:-1] + lags, 0, REACH)
        return replace(self, facts=Window(self.facts.capacity).extended(facts))
