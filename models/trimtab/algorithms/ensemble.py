"""What the classifiers that are built from a base learner share."""

from functools import cached_property
from typing import Any, ClassVar

from trimtab.base.algorithm import Algorithm, State, Task
from trimtab.base.arrays import Floats, Ints
from trimtab.learners.learner import Learner
from trimtab.learners.registry import NAIVE_BAYES, make_learner


class Ensemble(Algorithm[State]):
    task: ClassVar[Task] = "classification"
    default_learner: ClassVar[str | None] = NAIVE_BAYES

    def __init__(self, params: Any = None, learner: Any = None, seed: int = 0) -> None:
        super().__init__(params, learner, seed)
        self._learner = make_learner(self.default_learner if learner is None else learner, seed)

    @cached_property
    def learner(self) -> Learner[Any]:
        return self._learner.within_reach()


def describe_experts(rows: Ints, weights: Floats) -> list[tuple[str, float]]:
    shares = (weights / weights.sum()).tolist()
    return [(f"Expert {at + 1}, trained on {rows[at]:,} rows", share) for at, share in enumerate(shares)]
