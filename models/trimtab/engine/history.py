"""What the rows before tell about a row: the last readings, lagged means and moving averages.

Each kind of context can go on from the other's memory, so predictions do not stop when the algorithm changes.
"""

from typing import Any, Protocol

import numpy as np

from trimtab.base.adapter import Adapter, Inputs
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.delays.bands import Past, banded
from trimtab.inputs.verdicts.pulse import Pulse

_NEAR_LAGS, _ALL_LAGS = 6, 24
_GAINS = (1 / 2, 1 / 8, 1 / 32)

Memory = Floats | Past | None
"""What bands need; for a fixed context, the last rows or the exponential means; None before the first row."""


@record("history")
class History:
    tags: tuple[str, ...]
    place: int
    """The time or number of the last row."""
    last: Floats
    silent_for: Ints
    memory: Memory
    pulse: Pulse | None = None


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
        return History(tags, place, np.zeros(len(tags)), np.zeros(len(tags), np.int64), None), tuple(ours[:1])
    chosen = max(before, key=lambda history: history.place)
    return chosen, tuple(history for history in ours if history is not chosen)


def inputs_for(
    adapter: Adapter[Any, Any], model: Any, memory: Memory, x: Floats, rows: Ints, places: Ints, regression: bool
) -> tuple[Inputs, Memory]:
    """The rows with the context that a model wants, and the next memory. `model` is None before the first fit."""
    edges = adapter.band_edges(model)
    if edges is None:
        context, memory = with_context(memory, x, regression)
        return Inputs(x, context if adapter.uses_context else np.empty((len(x), 0)), rows), memory
    if not isinstance(memory, Past):
        memory = Past.of(x[:1] if memory is None else memory if regression else memory[:1])
    context, memory = banded(memory, x, places, edges)
    return Inputs(x, context, rows, edges.astype(np.int16)[None].repeat(len(x), axis=0)), memory


def with_context(memory: Memory, x: Floats, regression: bool) -> tuple[Floats, Floats]:
    """The task's fixed context of the rows, as `Inputs` describes it, and the next memory."""
    if isinstance(memory, Past):
        memory = memory.newest(_ALL_LAGS) if regression else np.repeat(memory.newest(1), len(_GAINS), axis=0)
    if memory is None:
        memory = np.repeat(x[:1], _ALL_LAGS if regression else len(_GAINS), axis=0)
    if regression:
        rows = np.concatenate([memory, x])
        return _lagged_means(rows), rows[-_ALL_LAGS:].copy()
    return _departures(x, memory)


@compiled
def _lagged_means(rows: Floats) -> Floats:
    count, tags = rows.shape[0] - _ALL_LAGS, rows.shape[1]
    context = np.zeros((count, 2 * tags))
    # Summed afresh for each row: a running sum would make rounding depend on how the feed was cut into requests.
    for row in range(count):
        for lag in range(1, _ALL_LAGS + 1):
            block = 0 if lag <= _NEAR_LAGS else tags
            for tag in range(tags):
                context[row, block + tag] += rows[_ALL_LAGS + row - lag, tag]
        for tag in range(tags):
            context[row, tag] /= _NEAR_LAGS
            context[row, tags + tag] /= _ALL_LAGS - _NEAR_LAGS
    return context


@compiled
def _departures(x: Floats, means: Floats) -> tuple[Floats, Floats]:
    count, tags = x.shape
    means = means.copy()
    context = np.empty((count, len(_GAINS) * tags))
    for row in range(count):
        for block in range(len(_GAINS)):
            for tag in range(tags):
                means[block, tag] += _GAINS[block] * (x[row, tag] - means[block, tag])
                context[row, block * tags + tag] = x[row, tag] - means[block, tag]
    return context, means
