"""River's ensembles as peers: given what the default classifier is given, at the best of several settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from joblib import Memory
from numpy.typing import NDArray
from river import ensemble, forest, tree

from benchmarks.common import river_run
from trimtab.base.arrays import Floats

ENSEMBLES = ("ARF", "SRP", "LeveragingBagging")
_KEPT = Memory(".benchmark_cache", verbose=0)


class Setting(NamedTuple):
    ensemble: str
    inputs: str = "readings"
    last_label: bool = False
    eager: bool = False
    """Trees that split on less evidence; for ARF, which has those already, more features at each split."""
    members: int = 10

    def __str__(self) -> str:
        extras = [text for text, used in (("last label", self.last_label), ("eager", self.eager)) if used]
        return ", ".join([f"{self.ensemble} of {self.members}", self.inputs, *extras])


def make(name: str, eager: bool = False, members: int = 10) -> Any:
    if name == "ARF":
        return forest.ARFClassifier(members, max_features=0.6 if eager else "sqrt", seed=0)
    if name == "SRP":
        model = tree.HoeffdingTreeClassifier(grace_period=25, delta=0.1) if eager else None
        return ensemble.SRPClassifier(model, members, seed=0)
    model = tree.HoeffdingTreeClassifier(grace_period=50, delta=0.01) if eager else tree.HoeffdingTreeClassifier()
    return ensemble.LeveragingBaggingClassifier(model, members, seed=0)


def run(name: str, eager: bool, members: int, x: Floats, y: NDArray[Any], size: int) -> tuple[float, float]:
    """Accuracy after the first batch, and CPU seconds."""
    seconds, predicted = river_run(make(name, eager, members), x, y, size)
    return float(np.mean(np.array(predicted) == y[size:])), seconds


def accuracy(setting: Setting, x: Floats, y: NDArray[Any], size: int) -> float:
    """Kept on disk, because River takes minutes. The last label is the newest that is known when a row comes."""
    if setting.last_label:
        x = np.hstack([x, y[np.maximum(np.arange(len(y)) // size * size - 1, 0), None] == np.unique(y)])
    return float(_KEPT.cache(run)(setting.ensemble, setting.eager, setting.members, x, y, size)[0])


def search(inputs: Mapping[str, Floats], y: NDArray[Any], size: int) -> dict[Setting, float]:
    """Each ensemble on the first two kinds of input, then one change at a time to the best so far, in hindsight."""
    found: dict[Setting, float] = {}

    def attempt(setting: Setting) -> None:
        found[setting] = accuracy(setting, inputs[setting.inputs], y, size)

    kinds = list(inputs)
    for name in ENSEMBLES:
        for kind in kinds[:2]:
            attempt(Setting(name, kind))
    changes: list[dict[str, Any]] = [{"last_label": True}, {"eager": True}, *({"inputs": kind} for kind in kinds[2:])]
    for change in (*changes, {"members": 30}):
        attempt(max(found, key=found.__getitem__)._replace(**change))
    return found
