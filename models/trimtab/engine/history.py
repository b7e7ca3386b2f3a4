"""What the rows before tell about a row: how each tag has been doing, and its earlier readings."""

from typing import Protocol

import numpy as np

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record
from trimtab.delays.bands import Past, banded
from trimtab.inputs.mending.memory import TagMemory


@record("history")
class History:
    tags: tuple[str, ...]
    place: int
    """The time or number of the last row."""
    memory: TagMemory
    past: Past | None = None
    """None before the first row, and for a model that wants no earlier readings."""


class Remembered(Protocol):
    """A `History`, or anything else that goes on from the row at a place."""

    @property
    def place(self) -> int: ...


Histories = tuple[Remembered, ...]


def continued(histories: Histories, tags: tuple[str, ...], place: int) -> tuple[History, Histories]:
    """The history that a row at `place` continues, and the other to keep.

    Two are kept, so that a backfill running beside the live feed disturbs neither's lags.
    """
    ours = [history for history in histories if isinstance(history, History) and history.tags == tags]
    before = [history for history in ours if history.place < place]
    if not before:
        return History(tags=tags, place=place, memory=TagMemory.start(len(tags))), tuple(ours[:1])
    chosen = max(before, key=lambda history: history.place)
    return chosen, tuple(history for history in ours if history is not chosen)


def with_lags(
    edges: Ints | None, past: Past | None, x: Floats, rows: Ints, places: Ints, *, wanted: bool = True
) -> tuple[Inputs, Past | None]:
    """The rows with their earlier readings in a model's bands, if they are `wanted`; and the next past."""
    if edges is None:
        return Inputs(x=x, context=np.empty((len(x), 0)), rows=rows), None
    context, past = banded(past or Past.of(x[:1]), x, places, edges if wanted else None)
    return Inputs(x=x, context=context, rows=rows, edges=edges.astype(np.int16)[None].repeat(len(x), axis=0)), past
