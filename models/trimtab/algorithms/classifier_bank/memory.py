"""The labelled rows that the classifier bank keeps: the most recent, and the last few of every class."""

from collections.abc import Iterator

import numpy as np

from trimtab.base.arrays import Ints, Singles
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.base.window import Window

_ROWS = 4000
_CELLS = 3_000_000
_PER_CLASS = 100
_REMINDERS = 10


@record("classifier_bank.memory")
class Memory:
    features: Window
    labels: Window
    seen: int
    """The number of labels so far."""
    reserve: Singles
    """The last rows of each class, oldest first, so that a fault is still known when it returns months later."""
    reserve_labels: Ints
    reserve_numbers: Ints
    """Which label each of those was, counted from 0."""
    row_numbers: Window
    """Of the rows in the window."""

    @classmethod
    def empty(cls, features: int) -> "Memory":
        window, nothing = Window(min(_ROWS, _CELLS // features)), np.empty(0, np.int64)
        return cls(window, window, 0, np.empty((0, features), np.float32), nothing, nothing, window)

    def extended(self, features: Singles, y: Ints, rows: Ints) -> "Memory":
        return replace(
            self,
            features=self.features.extended(features),
            labels=self.labels.extended(y),
            seen=self.seen + len(y),
            row_numbers=self.row_numbers.extended(rows),
        )

    def revised(self, rows: Ints, values: Singles) -> "Memory":
        """With new values for the first features of those of the rows that are in the window."""
        features = self.features.newest()
        _, ours, theirs = np.intersect1d(self.row_numbers.newest(), rows, return_indices=True)
        features[ours, : values.shape[1]] = values[theirs]
        return replace(self, features=Window(self.features.capacity).extended(features))

    def __len__(self) -> int:
        recent = min(self.seen, self.labels.capacity)
        return recent + int(self.reserve_numbers.searchsorted(self.seen - recent))

    def rows(self, count: int | None = None) -> tuple[Singles, Ints]:
        """The reserved rows that have left the window, then the window; or only the newest `count` of the window."""
        features, y = self.features.newest(count), self.labels.newest(count)
        old = len(self) - len(y)
        if count is not None or not old:
            return features, y
        return np.concatenate([self.reserve[:old], features]), np.concatenate([self.reserve_labels[:old], y])

    def dormant(self, labels: int) -> Iterator[tuple[int, Singles]]:
        """Each class that is not among the newest `labels`, with its last few rows. Valid just after `restocked`."""
        for label in np.unique(self.reserve_labels).tolist():
            own = np.flatnonzero(self.reserve_labels == label)
            if self.reserve_numbers[own[-1]] < self.seen - labels:
                yield label, self.reserve[own[-_REMINDERS:]]

    def restocked(self) -> "Memory":
        """Renew the reserve. Rows that come and go between two calls are lost to it."""
        features, y = self.rows()
        recent = min(self.seen, self.labels.capacity)
        numbers = np.concatenate([self.reserve_numbers[: len(y) - recent], np.arange(self.seen - recent, self.seen)])
        classes = np.flatnonzero(np.bincount(y))
        each = max(min(_PER_CLASS, self.labels.capacity // (4 * len(classes))), 1)
        kept = np.sort(np.concatenate([np.flatnonzero(y == label)[-each:] for label in classes]))
        return replace(self, reserve=features[kept], reserve_labels=y[kept], reserve_numbers=numbers[kept])
