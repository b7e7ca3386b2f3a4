"""A bounded buffer of the newest rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.snapshot import record

Columns = tuple[NDArray[Any], ...]

_CHUNK_BYTES = 8192
"""A snapshot keeps smaller arrays in its root, which is written every time."""


@record("recent-rows")
class Recent:
    """Parallel arrays in chunks that never change once full, so a snapshot store writes each only once."""

    chunks: tuple[Columns, ...] = ()
    size: int = 0

    def add(self, *columns: NDArray[Any], keep: int) -> "Recent":
        """Append copies of some rows, and drop the chunks that the newest `keep` rows do not reach."""
        chunks = self.chunks
        added = min(len(columns[0]), keep)
        if not added:
            return self
        if chunks and chunks[-1][0].nbytes < _CHUNK_BYTES and len(chunks[-1][0]) < keep // 4:
            joined = [np.concatenate((old, new[-keep:])) for old, new in zip(chunks[-1], columns, strict=True)]
            chunks = (*chunks[:-1], tuple(joined))
        else:
            chunks = (*chunks, tuple([column[-keep:].copy() for column in columns]))
        size, first = self.size + added, 0
        while size - len(chunks[first][0]) >= keep:
            size -= len(chunks[first][0])
            first += 1
        return Recent(chunks[first:], size)

    def newest(self, count: int) -> Columns:
        """The last `count` rows, or all if there are fewer. The buffer must not be empty."""
        first, held = len(self.chunks), 0
        while first and held < count:
            first -= 1
            held += len(self.chunks[first][0])
        if first == len(self.chunks) - 1:
            return tuple([column[-count:] for column in self.chunks[first]])
        return tuple([np.concatenate(parts)[-count:] for parts in zip(*self.chunks[first:], strict=True)])
