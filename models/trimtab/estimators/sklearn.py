"""scikit-learn estimators. Rows are in time order, and those given to `predict` follow the last one learned."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Floats
from trimtab.estimators._stream import Settings, Stream

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor"]

_NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Adaptive(Settings, BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]
    stream_: Stream

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stream_")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh and go through the rows a batch at a time, including a last batch that is not full."""
        if hasattr(self, "stream_"):
            del self.stream_
        return self._learn(X, y, finish=True)

    def _learn(self, X: ArrayLike, y: ArrayLike, finish: bool) -> Self:
        first, regression = not hasattr(self, "stream_"), self._task == "regression"
        x, labels = validate_data(self, X, y, reset=first, y_numeric=regression, **_NUMBERS)
        stream = Stream(self._task, self, x.shape[1]) if first else self.stream_
        self._teach(stream, x, labels, finish)
        self.stream_ = stream
        return self

    def _teach(self, stream: Stream, x: Floats, labels: NDArray[Any], finish: bool) -> None:
        stream.learn(x, labels.tolist(), finish)

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, **_NUMBERS))


class AdaptiveRegressor(RegressorMixin, _Adaptive):  # type: ignore[misc]
    """A soft sensor that adapts as it learns. The parameters are the keys of a model's configuration."""

    _task = "regression"

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Go on with the next rows. Learning batches fill across calls."""
        return self._learn(X, y, finish=False)

    def predict(self, X: ArrayLike) -> Floats:
        x = self._rows(X)
        return self.stream_.values(x)


class AdaptiveClassifier(ClassifierMixin, _Adaptive):  # type: ignore[misc]
    """A classifier that adapts as it learns. The parameters are the keys of a model's configuration.

    `learner` may also be a River classifier, or a scikit-learn one that has `partial_fit`.
    """

    _task = "classification"
    classes_: NDArray[Any]

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on with the next rows. A class may first appear at any time; `classes` only reserves its column."""
        self._learn(X, y, finish=False)
        if classes is not None:
            self.classes_ = unique_labels(self.classes_, np.asarray(classes))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        x = self._rows(X)
        shares = np.zeros((len(x), len(self.classes_)))
        shares[:, self.classes_.searchsorted(np.array(self.stream_.state.classes))] = self.stream_.probabilities(x)
        return shares

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _teach(self, stream: Stream, x: Floats, labels: NDArray[Any], finish: bool) -> None:
        check_classification_targets(labels)
        classes = unique_labels(self.classes_, labels) if hasattr(self, "stream_") else np.unique(labels)
        super()._teach(stream, x, labels, finish)
        self.classes_ = classes
