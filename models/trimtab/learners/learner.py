"""What an ensemble asks of its base learner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from trimtab.algorithm import Batch
from trimtab.arrays import Floats, Ints

Experts = TypeVar("Experts")
Model = TypeVar("Model")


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
    def vote_and_learn(self, experts: Experts, batch: Batch, weights: Floats | None = None) -> tuple[Ints, Experts]:
        """Learn row by row. Also gives (experts, rows) votes, each cast just before its row was learned."""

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
        return likeliest(self.predict(experts, x, classes))

    def held_out_votes(self, experts: Experts, batch: Batch, blocks: Sequence[slice]) -> Ints:
        """(experts, rows): the votes on each block, after learning the rest of the batch."""
        rows = np.arange(len(batch))
        taught = (self.learn(experts, batch.take(np.delete(rows, block))) for block in blocks)
        return np.hstack(
            [self.vote(fold, batch.x[block], batch.classes) for fold, block in zip(taught, blocks, strict=True)]
        )


class OneByOne(Learner[tuple[Model | None, ...]]):
    """A learner whose experts are separate models. One that has learned nothing is None."""

    @abstractmethod
    def train(self, model: Model | None, batch: Batch, repeats: Ints) -> Model | None:
        """The model after it has been shown each row so many times."""

    @abstractmethod
    def probabilities(self, model: Model, x: Floats, classes: int) -> Floats: ...

    def vote_and_train(self, model: Model | None, batch: Batch, repeats: Ints) -> tuple[Ints, Model | None]:
        votes = np.zeros(len(batch), np.int64)
        for at in range(len(batch)):
            row = batch.take(slice(at, at + 1))
            votes[at] = self.vote((model,), row.x, batch.classes)[0, 0]
            model = self.train(model, row, repeats[at : at + 1])
        return votes, model

    def blank(self, count: int, batch: Batch) -> tuple[Model | None, ...]:
        return (None,) * count

    def learn(
        self, experts: tuple[Model | None, ...], batch: Batch, weights: Floats | None = None
    ) -> tuple[Model | None, ...]:
        repeats = _repeats(weights, len(experts), len(batch))
        return tuple(self.train(model, batch, repeats[at]) for at, model in enumerate(experts))

    def vote_and_learn(
        self, experts: tuple[Model | None, ...], batch: Batch, weights: Floats | None = None
    ) -> tuple[Ints, tuple[Model | None, ...]]:
        repeats = _repeats(weights, len(experts), len(batch))
        results = [self.vote_and_train(model, batch, repeats[at]) for at, model in enumerate(experts)]
        return np.array([votes for votes, _ in results]), tuple(model for _, model in results)

    def predict(self, experts: tuple[Model | None, ...], x: Floats, classes: int) -> Floats:
        shares = np.zeros((len(experts), len(x), classes))
        for at, model in enumerate(experts):
            if model is not None and len(x):
                shares[at] = self.probabilities(model, x, classes)
        # Other libraries' models can answer with NaN, or with nothing: that counts as no opinion.
        totals = shares.sum(axis=2, keepdims=True)
        usable = np.isfinite(totals) & (totals > 0)
        result = np.full(shares.shape, 1 / classes)
        np.divide(shares, totals, out=result, where=usable)
        return result

    def take(self, experts: tuple[Model | None, ...], which: Ints) -> tuple[Model | None, ...]:
        return tuple(experts[at] for at in which.tolist())

    def join(self, first: tuple[Model | None, ...], second: tuple[Model | None, ...]) -> tuple[Model | None, ...]:
        return first + second


def _repeats(weights: Floats | None, experts: int, rows: int) -> Ints:
    return np.ones((experts, rows), np.int64) if weights is None else weights.astype(np.int64)


def plain_rows(x: Floats) -> Floats:
    """Rows in the layout that compiled loops expect."""
    return np.ascontiguousarray(x, np.float64)


def plain_labels(batch: Batch) -> Ints:
    return np.ascontiguousarray(batch.y, np.int64)


def likeliest(scores: Floats) -> Ints:
    """The best class along the last axis. The first wins a tie."""
    classes: Ints = scores.argmax(axis=-1)
    return classes


def softmax(scores: Floats) -> Floats:
    odds: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def block_of_rows(blocks: Sequence[slice]) -> Ints:
    """The number of each row's block. The blocks are contiguous and in order."""
    return np.repeat(np.arange(len(blocks)), [block.stop - block.start for block in blocks])
