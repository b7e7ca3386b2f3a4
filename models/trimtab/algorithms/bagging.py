"""Batch Leveraged Bagging: experts learn resampled rows, and change detectors say which one to replace."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from river.drift import ADWIN

from trimtab.algorithms.ensemble import Ensemble, describe_experts
from trimtab.base import algorithm
from trimtab.base.algorithm import Batch, Step
from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import Foreign, record
from trimtab.learners.foreign import thawed
from trimtab.learners.river import LIBRARY


class BaggingParams(algorithm.Params):
    experts: Annotated[int, Field(ge=2, le=100)] = 10
    resampling: Annotated[float, Field(gt=0, le=20)] = 6.0
    """How often an expert is shown a row, on average."""
    delta: Annotated[float, Field(gt=0, lt=1)] = 0.002
    """The detectors' significance level. A smaller one raises fewer alarms."""


@record("bagging")
class Bag:
    experts: object
    detectors: Foreign
    """An ADWIN for each expert, fed with its errors."""
    rows: Ints
    """How many rows have come since each expert began."""
    classes: int
    draws: int = 0
    """How often weights have been drawn. With the seed, this fixes the next draw."""
    alarmed: bool = False
    """Whether a detector saw its expert's errors rise in the last batch."""


class Bagging(Ensemble[Bag]):
    """bLB, with mechanisms LAM0 to LAM3. LAM4 is its custom rule, and is not among the choices."""

    Params: ClassVar[type[algorithm.Params]] = BaggingParams

    def start(self, batch: Batch) -> Bag:
        count = self.params.experts
        detectors = Foreign([ADWIN(self.params.delta) for _ in range(count)], LIBRARY)
        return self.learn(Bag(self.learner.blank(count, batch), detectors, np.zeros(count, np.int64), 0), batch)

    def predict(self, state: Bag, x: Floats) -> Floats:
        return np.asarray(self.learner.predict(state.experts, x, state.classes).sum(axis=0) / len(state.rows))

    @cached_property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Bag]]]:
        return {
            "LAM0": (),
            "LAM1": (self.learn,),
            "LAM2": (self.watch, self.replace_worst),
            "LAM3": (self.learn, self.replace_worst),
            "LAM4": (self.learn, self.replace_if_alarmed),
        }

    @property
    def choices(self) -> Sequence[str]:
        return "LAM3", "LAM1", "LAM2", "LAM0"

    def learn(self, state: Bag, batch: Batch) -> Bag:
        """Train every expert on its own resample of the batch, noting its errors."""
        votes, experts = self.learner.vote_and_learn(state.experts, batch, self._draw(state, len(state.rows), batch))
        detectors, alarmed = _fed(state.detectors, votes, batch)
        classes = max(state.classes, batch.classes)
        return Bag(experts, detectors, state.rows + len(batch), classes, state.draws + 1, alarmed)

    def watch(self, state: Bag, batch: Batch) -> Bag:
        """Note each expert's errors on the batch."""
        detectors, alarmed = _fed(state.detectors, self.learner.vote(state.experts, batch.x, state.classes), batch)
        return replace(state, detectors=detectors, alarmed=alarmed)

    def replace_worst(self, state: Bag, batch: Batch) -> Bag:
        """Replace the expert with the most recent errors by one trained on this batch alone."""
        detectors, learner = list(state.detectors.value), self.learner
        errors = [detector.estimation for detector in detectors]
        if max(errors) == 0:
            return state
        worst = errors.index(max(errors))
        newcomer = learner.learn(learner.blank(1, batch), batch, self._draw(state, 1, batch))
        seats, rows = np.arange(len(detectors)), state.rows.copy()
        seats[worst], rows[worst], detectors[worst] = len(seats), len(batch), ADWIN(self.params.delta)
        experts = learner.take(learner.join(state.experts, newcomer), seats)
        return Bag(experts, Foreign(detectors, LIBRARY), rows, max(state.classes, batch.classes), state.draws + 1)

    def replace_if_alarmed(self, state: Bag, batch: Batch) -> Bag:
        """If any expert's errors have clearly risen, replace the worst by one trained on this batch alone."""
        return self.replace_worst(state, batch) if state.alarmed else state

    def custom(self, state: Bag, batch: Batch, memory: None) -> tuple[str, None]:
        return "LAM4", None

    def members(self, state: Bag) -> Sequence[tuple[str, float]]:
        return describe_experts(state.rows, np.ones(len(state.rows)))

    def _draw(self, state: Bag, experts: int, batch: Batch) -> Floats:
        random = np.random.default_rng([self.seed, state.draws])
        return random.poisson(self.params.resampling, (experts, len(batch))).astype(np.float64)


def _fed(held: Foreign, votes: Ints, batch: Batch) -> tuple[Foreign, bool]:
    """The detectors after the batch, and whether any of them saw a change for the worse."""
    detectors, alarmed = thawed(held), False
    for detector, errors in zip(detectors, (votes != batch.y).astype(np.float64).tolist(), strict=True):
        # The window's mean is kept here because asking the detector for it at every row would triple the cost.
        total, width = detector.total, detector.width
        if detector.drift_detected:
            total = width = 0
        for error in errors:
            detector.update(error)
            total, width = total + error, width + 1
            if detector.drift_detected:
                alarmed = alarmed or detector.estimation > total / width
                # After a change, River's detector starts afresh.
                total = width = 0
    return Foreign(detectors, LIBRARY), alarmed
