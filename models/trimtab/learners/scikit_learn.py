"""Any scikit-learn classifier with `partial_fit` as a base learner.

Such an estimator must be told all its classes at the start. So that a class can still arrive late, with nothing
forgotten, each late class gets an estimator of its own that tells it from all the classes before it.
"""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import ConfigError
from trimtab.base.snapshot import Foreign, record
from trimtab.learners.foreign import template, thawed
from trimtab.learners.learner import OneByOne

_LIBRARY = "scikit-learn"


@record("scikit-learn")
class Cascade:
    early: Foreign
    """Decides among the classes that were known at the start."""
    late: tuple[Foreign | None, ...]
    """One for each further class; None until that class is seen."""


class ScikitLearner(OneByOne[Cascade]):
    def __init__(self, estimator: Any, seed: int = 0) -> None:
        if not is_classifier(estimator):
            raise ConfigError(f"learner: {type(estimator).__name__} is not a classifier.")
        estimator = clone(estimator)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=seed)
        self.template = template(estimator, _LIBRARY)

    def train(self, model: Cascade | None, batch: Batch, repeats: Ints) -> Cascade | None:
        x, y = batch.x.repeat(repeats, axis=0), batch.y.repeat(repeats)
        if not len(y):
            return model
        first = max(batch.classes, 2) if model is None else len(model.early.value.classes_)
        early = self._fitted(self.template if model is None else model.early, x[y < first], y[y < first], first)
        late = list(model.late if model else ())
        late += [None] * (batch.classes - first - len(late))
        for label, held in enumerate(late, first):
            if held is not None or label in y:
                rows = y <= label
                late[label - first] = self._fitted(held or self.template, x[rows], (y[rows] == label).astype(int), 2)
        return Cascade(early, tuple(late))

    def probabilities(self, model: Cascade, x: Floats, classes: int) -> Floats:
        early = _shares(model.early, x)
        first = early.shape[1]
        shares = np.zeros((len(x), max(classes, first + len(model.late))))
        shares[:, :first] = early
        for label, held in enumerate(model.late, first):
            if held is not None:
                share = _shares(held, x)[:, 1:]
                shares *= 1 - share
                shares[:, label : label + 1] = share
        return shares[:, :classes]

    def _fitted(self, held: Foreign, x: Floats, y: Ints, classes: int) -> Foreign:
        if not len(y):
            return held
        return Foreign(thawed(held).partial_fit(x, y, classes=np.arange(classes)), _LIBRARY)


def _shares(held: Foreign, x: Floats) -> Floats:
    estimator = held.value
    # A class that was declared but never seen makes some estimators take the logarithm of 0.
    with np.errstate(all="ignore"):
        if hasattr(estimator, "predict_proba"):
            return np.asarray(np.nan_to_num(estimator.predict_proba(x)), np.float64)
        return np.asarray(np.eye(len(estimator.classes_))[estimator.predict(x)])
