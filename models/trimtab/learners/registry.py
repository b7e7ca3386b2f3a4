"""The base learners that a configuration may name. River and scikit-learn are imported only when one is used."""

from collections.abc import Callable, Mapping
from typing import Any

from trimtab.base.config import did_you_mean
from trimtab.base.errors import ConfigError
from trimtab.learners.learner import Learner
from trimtab.learners.naive_bayes import NaiveBayes

NAIVE_BAYES = "naive-bayes"
HOEFFDING_TREE = "hoeffding-tree"
# Depth is what bounds a tree: River's memory settings would switch off its compiled core.
_MAX_DEPTH = 10


def _hoeffding_tree() -> Any:
    from river import tree

    return tree.HoeffdingTreeClassifier(max_depth=_MAX_DEPTH)


def _adaptive_tree() -> Any:
    from river import tree

    return tree.HoeffdingAdaptiveTreeClassifier(max_depth=_MAX_DEPTH)


def _logistic_regression() -> Any:
    from river import compose, linear_model, preprocessing

    return compose.Pipeline(preprocessing.StandardScaler(), linear_model.SoftmaxRegression())


LEARNERS: Mapping[str, Callable[[], Any]] = {
    NAIVE_BAYES: NaiveBayes,
    HOEFFDING_TREE: _hoeffding_tree,
    "adaptive-tree": _adaptive_tree,
    "logistic-regression": _logistic_regression,
}


def make_learner(learner: Any, seed: int = 0) -> Learner[Any]:
    """`learner` is one of the names above, a River classifier, or a scikit-learn classifier with `partial_fit`."""
    if isinstance(learner, str):
        if learner not in LEARNERS:
            hint = f"{did_you_mean(learner, LEARNERS)} Use one of {', '.join(LEARNERS)}."
            raise ConfigError(f"learner: {learner!r} is not a known learner.{hint}")
        learner = LEARNERS[learner]()
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, type):
        raise ConfigError(f"learner: give an estimator, such as {learner.__name__}(), rather than its class.")
    if hasattr(learner, "learn_one"):
        from trimtab.learners.river import RiverLearner

        return RiverLearner(learner, seed)
    if hasattr(learner, "partial_fit"):
        from trimtab.learners.scikit_learn import ScikitLearner

        return ScikitLearner(learner, seed)
    raise ConfigError(
        f"learner: {type(learner).__name__} cannot learn a batch at a time. "
        "Use a River classifier, or a scikit-learn one that has `partial_fit`."
    )
