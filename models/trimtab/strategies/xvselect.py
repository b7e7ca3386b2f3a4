"""XVSelect: the mechanism with the lowest cross-validated loss on the batch."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats
from trimtab.strategies.mechanisms import Mechanisms, apply, lowest
from trimtab.strategies.strategy import Choice, Strategy


def contiguous_blocks(rows: int, folds: int) -> list[slice]:
    """Up to `folds` blocks in time order, whose sizes differ by one at most."""
    count = min(folds, rows)
    return [slice(start, stop) for start, stop in pairwise(rows * edge // count for edge in range(count + 1))]


def cross_validate(mechanisms: Mechanisms, state: Any, batch: Batch, blocks: Sequence[slice]) -> Floats:
    """Each choice's mean error over all rows, each block predicted after adapting to the other blocks."""
    adapting = np.array([bool(chain) for chain in mechanisms.chains])
    chains = [chain for chain in mechanisms.chains if chain]
    rows = np.arange(len(batch))
    losses = np.zeros(len(adapting))
    for block in blocks:
        held_out = batch.take(block)
        adapted = apply(chains, state, batch.take(np.delete(rows, block)))
        losses[adapting] += mechanisms.losses(adapted, held_out) * len(held_out)
    if not adapting.all():
        losses[~adapting] = mechanisms.errors(state, batch).sum()
    return losses / len(batch)


class XVSelect(Strategy):
    name = "xvselect"

    def __init__(self, mechanisms: Mechanisms, folds: int) -> None:
        self.mechanisms = mechanisms
        self.folds = folds

    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        names = self.mechanisms.choices
        if len(batch) < 2:
            first_to_adapt = next((name for name in names if self.mechanisms.named[name]), names[0])
            return Choice(first_to_adapt, "since one row is too few to compare mechanisms")
        blocks = contiguous_blocks(len(batch), self.folds)
        losses = self.mechanisms.algorithm.fold_losses(state, batch, blocks)
        if losses is None:
            losses = cross_validate(self.mechanisms, state, batch, blocks)
        by_name = dict(zip(names, losses.tolist(), strict=True))
        return Choice(names[lowest(losses)], "which did best on rows held out of this batch", by_name)
