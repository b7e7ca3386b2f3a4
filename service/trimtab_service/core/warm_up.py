"""Import and compile what the default models use, so that the first real request does not wait for it."""

import numpy as np

from trimtab.evaluation.backtest import backtest
from trimtab.readings import Table


def warm_up() -> None:
    values = np.random.default_rng(0).normal(size=(400, 3))
    for task, targets in (("regression", values.sum(axis=1)), ("classification", values[:, 0] > 0)):
        backtest({"task": task}, Table(("a", "b", "c"), values, targets=targets.tolist()), label_first=100)
