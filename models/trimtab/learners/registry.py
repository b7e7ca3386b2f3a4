"""The base learners that a configuration may name."""

from typing import Any

from trimtab.config import did_you_mean
from trimtab.errors import ConfigError
from trimtab.learners.learner import Learner
from trimtab.learners.naive_bayes import NaiveBayes

NAIVE_BAYES = "naive-bayes"


def make_learner(learner: Any, seed: int = 0) -> Learner[Any]:
    if learner in (None, NAIVE_BAYES):
        return NaiveBayes()
    raise ConfigError(f"learner: unknown name {learner!r}.{did_you_mean(learner, [NAIVE_BAYES])}")
