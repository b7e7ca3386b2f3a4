"""Batch BLAST: five different learners, of which the one with the best recent score predicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from trimtab.base import algorithm
from trimtab.base.algorithm import Algorithm, Batch, Step, Task
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.snapshot import record
from trimtab.learners.learner import Learner
from trimtab.learners.linear import LinearSvm, Perceptron
from trimtab.learners.naive_bayes import NaiveBayes
from trimtab.learners.neighbours import NearestNeighbours
from trimtab.learners.registry import HOEFFDING_TREE, make_learner

# Far past any useful distance, and small enough to square.
_FARTHEST = 1e30


class BlastParams(algorithm.Params):
    window: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """A learner's score is how many of this many latest rows it got right."""
    standardise: bool = True
    """Scale each input by its spread in the first batch in which it moves. The published method does not."""


@record("blast")
class Contest:
    experts: tuple[object, ...]
    """One for each learner."""
    hits: Bools
    """(learners, latest rows): who was right."""
    classes: int
    centre: Floats
    spread: Floats
    """Fixed once it is known, because the learners cannot follow a changing scale. Infinite until then."""


class Blast(Algorithm[Contest]):
    """bBLAST, with mechanisms BAM0 to BAM3."""

    task: ClassVar[Task] = "classification"
    Params: ClassVar[type[algorithm.Params]] = BlastParams

    @cached_property
    def learners(self) -> Mapping[str, Learner[Any]]:
        """In the order that breaks ties."""
        learners: dict[str, Learner[Any]] = {
            "Naive Bayes": NaiveBayes(),
            "Perceptron": Perceptron(self.seed),
            "Linear SVM": LinearSvm(),
            "Nearest neighbours": NearestNeighbours(),
            "Hoeffding tree": make_learner(HOEFFDING_TREE),
        }
        return {name: learner.within_reach() for name, learner in learners.items()}

    def start(self, batch: Batch) -> Contest:
        experts = tuple(learner.blank(1, batch) for learner in self.learners.values())
        tags = batch.x.shape[1]
        scale = (
            (batch.x[0].copy(), np.full(tags, np.inf)) if self.params.standardise else (np.zeros(tags), np.ones(tags))
        )
        return self.score_and_learn(Contest(experts, np.empty((len(experts), 0), bool), 0, *scale), batch)

    def predict(self, state: Contest, x: Floats) -> Floats:
        best = _leader(state)
        learner = list(self.learners.values())[best]
        return np.asarray(learner.predict(state.experts[best], _scaled(state, x), state.classes)[0])

    @cached_property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Contest]]]:
        return {"BAM0": (), "BAM1": (self.learn,), "BAM2": (self.score,), "BAM3": (self.score_and_learn,)}

    @property
    def choices(self) -> Sequence[str]:
        return "BAM3", "BAM1", "BAM2", "BAM0"

    def learn(self, state: Contest, batch: Batch) -> Contest:
        """Train all five learners on the batch."""
        state, batch = _prepared(state, batch)
        return replace(state, experts=tuple(learner.learn(expert, batch) for learner, expert in self._pairs(state)))

    def score(self, state: Contest, batch: Batch) -> Contest:
        """Score the five learners on the batch, and let the best predict."""
        x = _scaled(state, batch.x)
        votes = [learner.vote(expert, x, state.classes) for learner, expert in self._pairs(state)]
        return replace(state, hits=self._hits(state, votes, batch))

    def score_and_learn(self, state: Contest, batch: Batch) -> Contest:
        """Score and then train the five learners on each row, and let the best predict."""
        state, batch = _prepared(state, batch)
        results = [learner.vote_and_learn(expert, batch) for learner, expert in self._pairs(state)]
        hits = self._hits(state, [votes for votes, _ in results], batch)
        return replace(state, experts=tuple(expert for _, expert in results), hits=hits)

    def custom(self, state: Contest, batch: Batch, memory: None) -> tuple[str, None]:
        return "BAM3", None

    def members(self, state: Contest) -> Sequence[tuple[str, float]]:
        best, rows = _leader(state), state.hits.shape[1]
        return [
            (f"{name}, right on {state.hits[at].sum():,} of the last {rows:,} scored rows", float(at == best))
            for at, name in enumerate(self.learners)
        ]

    def _pairs(self, state: Contest) -> list[tuple[Learner[Any], Any]]:
        return list(zip(self.learners.values(), state.experts, strict=True))

    def _hits(self, state: Contest, votes: Sequence[Ints], batch: Batch) -> Bools:
        hits: Bools = np.concatenate([state.hits, np.concatenate(votes) == batch.y], axis=1)
        return hits[:, -self.params.window :]


def _leader(state: Contest) -> int:
    return int(state.hits.sum(axis=1).argmax())


def _scaled(state: Contest, x: Floats) -> Floats:
    return np.clip((x - state.centre) / state.spread, -_FARTHEST, _FARTHEST)


def _prepared(state: Contest, batch: Batch) -> tuple[Contest, Batch]:
    """The state with the batch's classes and newly moving inputs, and the batch on its scale."""
    if np.isinf(state.spread).any():
        moved = np.sqrt(np.square(batch.x - state.centre).mean(axis=0))
        state = replace(state, spread=np.where(np.isinf(state.spread) & (moved > 0), moved, state.spread))
    classes = max(state.classes, batch.classes)
    return replace(state, classes=classes), Batch(_scaled(state, batch.x), batch.y, classes)
