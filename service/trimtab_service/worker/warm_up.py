"""Load, and after an install compile, the numerical loops before a request needs them."""

from collections.abc import Callable

import numpy as np

from trimtab.base.readings import Table
from trimtab.evaluation.backtest import backtest

_VALUES = np.random.default_rng(0).normal(size=(400, 3))
_TARGETS = {"regression": _VALUES.sum(axis=1), "classification": _VALUES[:, 0] > 0}
_MODELS = (("regression", "auto"), ("classification", "auto"), ("regression", "sable"), ("classification", "dwm"))


def warm_up(interrupted: Callable[[], bool] = lambda: False) -> None:
    """Compiling one model takes seconds, so `interrupted` is asked before each."""
    for task, algorithm in _MODELS:
        if interrupted():
            return
        table = Table(("a", "b", "c"), _VALUES, targets=_TARGETS[task].tolist())
        backtest({"task": task, "algorithm": algorithm}, table, label_first=100)
        if (task, algorithm) == ("regression", "auto"):
            # Its Gaussian process rests while every row has a label.
            backtest({"task": task}, table, label_every=20)


if __name__ == "__main__":
    warm_up()
