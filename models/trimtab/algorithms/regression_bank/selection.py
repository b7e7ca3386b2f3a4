"""Which tags the models use when there are too many to use all."""

import numpy as np

from trimtab.algorithms.banks import Window
from trimtab.arrays import Floats, Ints
from trimtab.snapshot import record

MAX_TAGS = 32
BLOCKS = 3
"""Each tag gives three features: its reading and two means of earlier ones."""
_ROWS = 2000
_CELLS = 4_000_000
_LONGEST_WAIT = 500


def columns_of(tags: Ints, width: int) -> Ints:
    return (tags + width * np.arange(BLOCKS)[:, None]).ravel()


@record("regression_bank.archive")
class Archive:
    """Recent labelled rows with all their tags, from which to choose again and refit."""

    offsets: Floats
    """Subtracted from [features, label], so that single precision is enough."""
    window: Window
    seen: int = 0
    due: int = 0
    """The number of labels seen at which tags are chosen next."""

    @classmethod
    def start(cls, features: Floats, y: Floats) -> "Archive":
        offsets = np.median(np.column_stack([features, y]), axis=0)
        return cls(offsets, Window(min(_ROWS, _CELLS // len(offsets))))

    def extended(self, features: Floats, y: Floats) -> "Archive":
        rows = (np.column_stack([features, y]) - self.offsets).astype(np.float32)
        return Archive(self.offsets, self.window.extended(rows), self.seen + len(y), self.due)

    def choose(self) -> tuple["Archive", Ints, Floats, Floats]:
        """The archive with its next date set, the chosen columns, and those columns and the labels of the kept rows."""
        table = self.window.newest().astype(np.float64)
        merit = _correlations(table) + _correlations(np.diff(table, axis=0))
        columns = columns_of(np.sort(np.argsort(-merit, kind="stable")[:MAX_TAGS]), len(merit))
        archive = Archive(self.offsets, self.window, self.seen, self.seen + min(self.seen // 2, _LONGEST_WAIT))
        return archive, columns, table.take(columns, axis=1) + self.offsets[columns], table[:, -1] + self.offsets[-1]


def _correlations(table: Floats) -> Floats:
    """Each tag's largest absolute correlation with the last column."""
    centred = table - table.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    correlations: Floats = np.abs(centred[:, -1] @ centred) / (lengths * lengths[-1] + 1e-300)
    return correlations[:-1].reshape(BLOCKS, -1).max(axis=0)  # type: ignore[no-any-return]
