"""Any River classifier as a base learner. Its features are column numbers, and its labels class numbers."""

import inspect
from functools import lru_cache
from typing import Any

import numpy as np
from river import base

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import ConfigError
from trimtab.base.snapshot import Foreign
from trimtab.learners.foreign import template, thawed
from trimtab.learners.learner import OneByOne, plain_rows

LIBRARY = "river"

Experts = tuple[Foreign | None, ...]
_Row = dict[int, float]


class RiverLearner(OneByOne[Foreign]):
    def __init__(self, estimator: Any, seed: int = 0) -> None:
        last = list(estimator.steps.values())[-1] if hasattr(estimator, "steps") else estimator
        if not isinstance(last, base.Classifier):
            raise ConfigError(f"learner: {type(last).__name__} is not a classifier.")
        estimator = estimator.clone({"seed": seed} if getattr(estimator, "seed", 0) is None else None)
        if not last._multiclass:
            from river.multiclass import OneVsRestClassifier

            estimator = OneVsRestClassifier(estimator)
        self.template = template(estimator, LIBRARY)
        self.takes_weight = "w" in inspect.signature(estimator.learn_one).parameters

    def train(self, model: Foreign | None, batch: Batch, repeats: Ints) -> Foreign | None:
        return self._run(model, _dicts(batch.x), batch.y.tolist(), repeats.tolist(), None)

    def vote_and_train(self, model: Foreign | None, batch: Batch, repeats: Ints) -> tuple[Ints, Foreign | None]:
        votes: list[int] = []
        model = self._run(model, _dicts(batch.x), batch.y.tolist(), repeats.tolist(), votes)
        return np.array(votes, np.int64), model

    def probabilities(self, model: Foreign, x: Floats, classes: int) -> Floats:
        try:
            answers = list(map(model.value.predict_proba_one, _dicts(x)))
        except NotImplementedError:
            answers = [{model.value.predict_one(row): 1.0} for row in _dicts(x)]
        return np.array([[answer.get(label, 0.0) for answer in answers] for label in range(classes)]).T

    def vote(self, experts: Experts, x: Floats, classes: int) -> Ints:
        rows = _dicts(x)
        votes = np.zeros((len(experts), len(x)), np.int64)
        for at, model in enumerate(experts):
            if model is not None:
                votes[at] = [label or 0 for label in map(model.value.predict_one, rows)]
        return votes

    def _run(
        self, model: Foreign | None, rows: list[_Row], labels: list[int], repeats: list[int], votes: list[int] | None
    ) -> Foreign:
        estimator = thawed(model or self.template)
        for row, label, times in zip(rows, labels, repeats, strict=True):
            if votes is not None:
                votes.append(estimator.predict_one(row) or 0)
            # River's trees raise on a weight of 0.
            if self.takes_weight and times > 1:
                estimator.learn_one(row, label, w=times)
            else:
                for _ in range(times):
                    estimator.learn_one(row, label)
        return Foreign(estimator, LIBRARY)


def _dicts(x: Floats) -> list[_Row]:
    return _dicts_of(plain_rows(x).tobytes(), x.shape[1])


# Expert after expert is shown the same rows, and making the dicts costs as much as a tree's work on them.
@lru_cache(maxsize=2)
def _dicts_of(cells: bytes, columns: int) -> list[_Row]:
    return [dict(enumerate(row)) for row in np.frombuffer(cells).reshape(-1, columns).tolist()]
