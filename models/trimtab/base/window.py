"""A sliding window of rows that is cheap to store again and again."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.snapshot import record

_SEALED_BYTES = 8192
_MERGED_CHUNKS = 16


@record("window")
class Window:
    """The newest rows of a table, oldest first.

    Rows join the last chunk until it is large enough to be a snapshot's part, and small chunks are later merged into
    one. A store therefore writes a row about twice, however often the window is saved.
    """

    capacity: int
    chunks: tuple[NDArray[Any], ...] = ()
    size: int = 0
    """The rows in the chunks, which may pass the capacity by part of a chunk."""

    def extended(self, rows: NDArray[Any]) -> "Window":
        chunks, size = self.chunks, self.size + len(rows)
        if chunks and chunks[-1].nbytes < _SEALED_BYTES:
            chunks = (*chunks[:-1], np.concatenate([chunks[-1], rows]))
        elif len(chunks) >= _MERGED_CHUNKS and all(map(_is_small, chunks[-_MERGED_CHUNKS:])):
            chunks = (*chunks[:-_MERGED_CHUNKS], np.concatenate(chunks[-_MERGED_CHUNKS:]), rows)
        else:
            chunks = (*chunks, rows)
        while size - len(chunks[0]) >= self.capacity:
            chunks, size = chunks[1:], size - len(chunks[0])
        return Window(self.capacity, chunks, size)

    def newest(self, count: int | None = None) -> NDArray[Any]:
        parts, missing = [], self.capacity if count is None else min(count, self.capacity)
        for chunk in reversed(self.chunks):
            parts.append(chunk[-missing:])
            if (missing := missing - len(chunk)) <= 0:
                break
        return np.concatenate(parts[::-1])

    @cached_property
    def columns(self) -> NDArray[Any]:
        """The rows transposed, and kept for the next prediction."""
        return np.ascontiguousarray(self.newest().T)


def _is_small(chunk: NDArray[Any]) -> bool:
    return chunk.nbytes < _MERGED_CHUNKS * _SEALED_BYTES
