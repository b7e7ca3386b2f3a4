"""Batch Dynamic Weighted Majority: experts vote by weight, and are reweighed, trained, added and dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from trimtab.algorithms.ensemble import Ensemble, describe_experts
from trimtab.base import algorithm
from trimtab.base.algorithm import Batch, Step
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.learners.learner import block_of_rows


class DwmParams(algorithm.Params):
    max_experts: Annotated[int, Field(ge=2, le=200)] = 20
    """At this size, a new expert takes the place of the lightest."""
    min_weight: Annotated[float, Field(gt=0, lt=1)] = 0.01
    """An expert is dropped when its weight falls below this share of the heaviest's."""


@record("dwm")
class Council:
    experts: object
    """Oldest first."""
    weights: Floats
    rows: Ints
    """How many rows each expert has learned."""
    classes: int
    first_counts: Ints
    """The class counts of the first batch, where the custom rule's tally starts."""
    founding: bool = False
    """The light variants still lack their second expert."""


# Whether each mechanism reweighs, learns and adds, in the order that breaks ties.
_RECIPES = {
    "DAM4": (True, True, False),
    "DAM1": (False, True, False),
    "DAM2": (True, False, False),
    "DAM0": (False, False, False),
    "DAM7": (True, True, True),
    "DAM5": (False, True, True),
    "DAM6": (True, False, True),
    "DAM3": (False, False, True),
}
_LIGHTEST = np.finfo(np.float64).tiny


class Dwm(Ensemble[Council]):
    """bDWM, with mechanisms DAM0 to DAM7."""

    Params: ClassVar[type[algorithm.Params]] = DwmParams

    @cached_property
    def limits(self) -> tuple[int, float]:
        """The most experts, and the least weight."""
        return self.params.max_experts, self.params.min_weight

    def start(self, batch: Batch) -> Council:
        counts = np.bincount(batch.y, minlength=batch.classes)
        return Council(self.learner.fit(batch), np.ones(1), np.array([len(batch)]), batch.classes, counts)

    def predict(self, state: Council, x: Floats) -> Floats:
        """Each class's share of the weighted vote."""
        votes = self.learner.vote(state.experts, x, state.classes)
        return _shares(votes, state.weights[None], np.zeros(len(x), np.int64), state.classes)

    @cached_property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Council]]]:
        steps = (self.reweigh, self.learn, self.add)
        return {
            name: tuple(step for step, used in zip(steps, recipe, strict=True) if used)
            for name, recipe in sorted(_RECIPES.items())
        }

    @property
    def choices(self) -> Sequence[str]:
        return tuple(name for name in _RECIPES if name in self.mechanisms)

    def learn(self, state: Council, batch: Batch) -> Council:
        """Train every expert on the batch."""
        experts, classes = self.learner.learn(state.experts, batch), max(state.classes, batch.classes)
        return Council(experts, state.weights, state.rows + len(batch), classes, state.first_counts)

    def reweigh(self, state: Council, batch: Batch) -> Council:
        """Give more weight to the experts that did well on the batch, and drop those left with almost none."""
        right = self.learner.vote(state.experts, batch.x, state.classes) == batch.y
        weights = self._rewarded(state.weights, right.sum(axis=1) / len(batch))
        return self._without_weightless(state, weights)

    def add(self, state: Council, batch: Batch) -> Council:
        """Add an expert trained on this batch alone."""
        if len(state.weights) >= self.limits[0]:
            state = self._without_weightless(state, self._with_room(state.weights[None])[0])
        return Council(
            self.learner.join(state.experts, self.learner.fit(batch)),
            np.concatenate([state.weights, [1.0]]),
            np.concatenate([state.rows, [len(batch)]]),
            max(state.classes, batch.classes),
            state.first_counts,
        )

    def custom(self, state: Council, batch: Batch, memory: Ints | None) -> tuple[str, Ints]:
        """Add an expert when the vote did worse than always naming the commonest class so far."""
        seen = state.first_counts if memory is None else memory
        right = np.count_nonzero(self.predict(state, batch.x).argmax(axis=1) == batch.y)
        counts = np.bincount(batch.y, minlength=max(batch.classes, len(seen)))
        name = "DAM7" if right < counts[seen.argmax()] else "DAM4"
        counts[: len(seen)] += seen
        return name, counts

    def fold_losses(self, state: Council, batch: Batch, blocks: Sequence[slice]) -> Floats | None:
        """Each expert votes twice in all, before and after learning; the mechanisms differ only in the weights."""
        if len(blocks) < 2 or state.founding:
            return None
        learner, classes, block = self.learner, max(state.classes, batch.classes), block_of_rows(blocks)
        after = learner.held_out_votes(learner.join(state.experts, learner.blank(1, batch)), batch, blocks)
        before = np.concatenate([learner.vote(state.experts, batch.x, state.classes), after[-1:]])

        shown = (block != np.arange(len(blocks))[:, None]).astype(np.float64)
        accuracy = shown @ (before[:-1] == batch.y).T / shown.sum(axis=1, keepdims=True)
        # Indexed by whether it reweighs, whether it adds, the fold and the expert. The newcomer comes last.
        weights = np.zeros((2, 2, len(blocks), len(after)))
        weights[0, 0, :, :-1] = state.weights
        weights[1, 0, :, :-1] = self._rewarded(state.weights, accuracy)
        weights[:, 1, :, :-1] = self._with_room(weights[:, 0, :, :-1])
        weights[:, 1, :, -1] = 1.0

        reweighs, learns, adds = self._recipes
        votes = np.concatenate([after if learned else before for learned in learns], axis=1)
        weighting = ((2 * reweighs + adds)[:, None] * len(blocks) + block).ravel()
        shares = _shares(votes, weights.reshape(-1, len(after)), weighting, classes)
        losses: Floats = (shares.argmax(axis=1).reshape(len(adds), -1) != batch.y).mean(axis=1)
        return losses

    def members(self, state: Council) -> Sequence[tuple[str, float]]:
        return describe_experts(state.rows, state.weights)

    @cached_property
    def _recipes(self) -> Ints:
        return np.array([_RECIPES[name] for name in self.choices], np.int64).T

    def _rewarded(self, weights: Floats, accuracy: Floats) -> Floats:
        """New weights along the last axis, with 0 for an expert that is dropped."""
        weights = weights * np.exp(accuracy)
        weights = np.maximum(weights / weights.max(axis=-1, keepdims=True), _LIGHTEST)
        return np.where(weights < self.limits[1], 0.0, weights)

    def _with_room(self, weights: Floats) -> Floats:
        """Weights along the last axis, with 0 for the lightest (the oldest on a tie) where the council is full."""
        seated = weights > 0
        lightest = np.where(seated, weights, np.inf).argmin(axis=-1, keepdims=True)
        full = seated.sum(axis=-1, keepdims=True) >= self.limits[0]
        return np.where(full & (np.arange(weights.shape[-1]) == lightest), 0.0, weights)

    def _without_weightless(self, state: Council, weights: Floats) -> Council:
        if weights.all():
            return Council(state.experts, weights, state.rows, state.classes, state.first_counts)
        kept = np.flatnonzero(weights)
        return replace(
            state, experts=self.learner.take(state.experts, kept), weights=weights[kept], rows=state.rows[kept]
        )


class DwmLite(Dwm):
    """bDWM_Lite: only DAM4 and DAM7. Each of the first two batches founds an expert, whichever is chosen."""

    def start(self, batch: Batch) -> Council:
        return replace(super().start(batch), founding=True)

    @cached_property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Council]]]:
        return {"DAM4": (self.update,), "DAM7": (self.update_and_add,)}

    def update(self, state: Council, batch: Batch) -> Council:
        """Reweigh the experts by how they did on the batch, then train them on it."""
        return self.add(state, batch) if state.founding else self.learn(self.reweigh(state, batch), batch)

    def update_and_add(self, state: Council, batch: Batch) -> Council:
        """Reweigh and train the experts, then add one trained on this batch alone."""
        return self.add(state if state.founding else self.update(state, batch), batch)


class DwmZero(DwmLite):
    """bDWM_Zero: always two experts. None is dropped, and a new one takes the place of the lighter."""

    Params: ClassVar[type[algorithm.Params]] = algorithm.Params

    @cached_property
    def limits(self) -> tuple[int, float]:
        return 2, 0.0


@compiled
def _shares(votes: Ints, weights: Floats, weighting: Ints, classes: int) -> Floats:
    """(rows, classes) shares of (experts, rows) votes. A row's `weighting` entry names its row of `weights`.

    Experts are always summed in order, so that ties fall alike in a fold and in a prediction.
    """
    experts, rows = votes.shape
    shares = np.zeros((rows, classes))
    for row in range(rows):
        total = 0.0
        for expert in range(experts):
            if not 0 <= votes[expert, row] < classes:
                raise ValueError("An expert voted for a class that it was never taught.")
            shares[row, votes[expert, row]] += weights[weighting[row], expert]
            total += weights[weighting[row], expert]
        for label in range(classes):
            shares[row, label] /= total
    return shares
