"""What an ensemble asks of its base learner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from trimtab.algorithm import Batch
from trimtab.arrays import Floats, Ints

Experts = TypeVar("Experts")


class Learner(ABC, Generic[Experts]):
    """Trains and consults several classifiers of one kind at once, so that they can share arrays.

    `Experts` is an immutable, storable value. No expert's result depends on the others beside it.
    """

    @abstractmethod
    def blank(self, count: int, batch: Batch) -> Experts:
        """Experts that have learned nothing, for rows like the batch's."""

    @abstractmethod
    def learn(self, experts: Experts, batch: Batch, weights: Floats | None = None) -> Experts:
        """Train every expert. `weights` is (experts, rows) of whole numbers: how often each is shown each row."""

    @abstractmethod
    def predict(self, experts: Experts, x: Floats, classes: int) -> Floats:
        """(experts, rows, classes) probabilities. They are even for an expert that has learned nothing."""

    @abstractmethod
    def take(self, experts: Experts, which: Ints) -> Experts: ...

    @abstractmethod
    def join(self, first: Experts, second: Experts) -> Experts: ...

    def fit(self, batch: Batch) -> Experts:
        """One expert that knows only this batch."""
        return self.learn(self.blank(1, batch), batch)

    def vote(self, experts: Experts, x: Floats, classes: int) -> Ints:
        """(experts, rows) classes."""
        return self.predict(experts, x, classes).argmax(axis=2)

    def held_out_votes(self, experts: Experts, batch: Batch, blocks: Sequence[slice]) -> Ints:
        """(experts, rows): the votes on each block, after learning the rest of the batch."""
        rows = np.arange(len(batch))
        taught = (self.learn(experts, batch.take(np.delete(rows, block))) for block in blocks)
        return np.hstack(
            [self.vote(fold, batch.x[block], batch.classes) for fold, block in zip(taught, blocks, strict=True)]
        )


def block_of_rows(blocks: Sequence[slice]) -> Ints:
    """The number of each row's block. The blocks are contiguous and in order."""
    return np.repeat(np.arange(len(blocks)), [block.stop - block.start for block in blocks])
