"""River estimators. A row joins the stream when it is learned; predicting it changes nothing."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from river import base

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Floats
from trimtab.base.errors import InputError
from trimtab.estimators._stream import Settings, Stream

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor"]

Row = Mapping[Hashable, Any]


@dataclass(repr=False, eq=False)
class _Adaptive(Settings, base.Estimator):
    _task: ClassVar[Task]

    def __post_init__(self) -> None:
        self._features: dict[Hashable, None] = {}
        self._stream = Stream(self._task, self, 0)
        # Features are pinned at the first fit. Until then a new one restarts the stream, so the rows are kept.
        self._first_rows: list[tuple[Row, Any]] = []

    def learn_one(self, x: Row, y: Any) -> None:
        y = y.item() if isinstance(y, np.generic) else y
        new = x.keys() - self._features.keys()
        if new and not self._stream.started:
            features = dict.fromkeys(sorted([*self._features, *new], key=repr))
            stream = Stream(self._task, self, len(features))
            rows, labels = zip(*self._first_rows, (x, y), strict=True)
            stream.learn(np.vstack([_as_array(row, features) for row in rows]), labels)
            self._features, self._stream = features, stream
        elif self._features:
            if new:
                warnings.warn("Features that first appear after the first fit are ignored.", stacklevel=2)
            self._stream.learn(_as_array(x, self._features), [y])
        if self._stream.started:
            self._first_rows.clear()
        elif self._features:
            self._first_rows.append((dict(x), y))


class AdaptiveRegressor(_Adaptive, base.Regressor):
    """A soft sensor that adapts as it learns. The parameters are the keys of a model's configuration."""

    _task = "regression"

    def predict_one(self, x: Row) -> float:
        return float(self._stream.values(_as_array(x, self._features))[0]) if self._features else 0.0


class AdaptiveClassifier(_Adaptive, base.Classifier):
    """A classifier that adapts as it learns. The parameters are the keys of a model's configuration.

    `learner` may also be a River classifier, or a scikit-learn one that has `partial_fit`.
    """

    _task = "classification"

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(self, x: Row, **kwargs: Any) -> dict[Any, float]:
        if not self._features:
            return {}
        shares = self._stream.probabilities(_as_array(x, self._features))[0]
        return dict(zip(self._stream.state.classes, shares.tolist(), strict=True))


def _as_array(x: Row, features: Mapping[Hashable, None]) -> Floats:
    """One row, with NaN for what is absent or None."""
    row = np.empty((1, len(features)))
    for column, name in enumerate(features):
        try:
            row[0, column] = x.get(name)
        except (TypeError, ValueError):
            raise InputError(f"The feature {name!r} is {x[name]!r}. Encode it as numbers, or discard it.") from None
    return row
