"""What an ensemble asks of its base learner."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record
from trimtab.learners.reach import hold_far_rows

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

    def within_reach(self) -> "Learner[Any]":
        """This learner, with each expert holding far readings at the edge of what it has learned."""
        return self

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

    def within_reach(self) -> Learner[Any]:
        return _WithinReach(self)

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


@record("ranged")
class Ranged:
    """A model, with the lowest and highest reading of each input that it has learned."""

    model: object
    low: Floats
    high: Floats


class _WithinReach(OneByOne[Ranged]):
    def __init__(self, inner: OneByOne[Any]) -> None:
        self.inner = inner

    def within_reach(self) -> Learner[Any]:
        return self

    def train(self, model: Ranged | None, batch: Batch, repeats: Ints) -> Ranged | None:
        return _ranged(self.inner.train(model and model.model, batch, repeats), model, batch)

    def vote_and_train(self, model: Ranged | None, batch: Batch, repeats: Ints) -> tuple[Ints, Ranged | None]:
        votes, trained = self.inner.vote_and_train(model and model.model, batch, repeats)
        return votes, _ranged(trained, model, batch)

    def probabilities(self, model: Ranged, x: Floats, classes: int) -> Floats:
        return self.inner.probabilities(model.model, hold_far_rows(plain_rows(x), model.low, model.high), classes)

    def vote(self, experts: tuple[Ranged | None, ...], x: Floats, classes: int) -> Ints:
        votes, x = np.zeros((len(experts), len(x)), np.int64), plain_rows(x)
        for at, model in enumerate(experts):
            if model is not None:
                votes[at] = self.inner.vote((model.model,), hold_far_rows(x, model.low, model.high), classes)[0]
        return votes


def _ranged(trained: Any, before: Ranged | None, batch: Batch) -> Ranged | None:
    if trained is None:
        return None
    seen = batch.x if before is None else np.vstack([batch.x, before.low, before.high])
    return Ranged(model=trained, low=seen.min(axis=0), high=seen.max(axis=0))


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
