"""An algorithm as a strategy sees it: named chains of steps, and a loss."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from trimtab.base.algorithm import Algorithm, Batch, Step
from trimtab.base.arrays import Floats
from trimtab.base.errors import ConfigError

Chain = tuple[Step[Any], ...]

# Equal models can differ in the last digits when their losses are summed in another order. A wider margin
# would overrule real, if tiny, differences, which the published runs follow.
_TIE = 1e-13


class Mechanisms:
    def __init__(self, algorithm: Algorithm[Any]) -> None:
        self.algorithm = algorithm
        self.named: dict[str, Chain] = {name: tuple(steps) for name, steps in algorithm.mechanisms.items()}
        self.choices = tuple(algorithm.choices)
        if not self.choices or not self.named.keys() >= set(self.choices):
            raise ConfigError(
                f"algorithm: the choices of {type(algorithm).__name__} must be one or more of its mechanisms "
                f"{list(self.named)}, not {list(self.choices)}."
            )
        self.chains = tuple(self.named[name] for name in self.choices)

    def chain(self, name: str) -> Chain:
        """The steps of a mechanism, or of a sequence such as DAM2+DAM1."""
        if name in self.named:
            return self.named[name]
        return tuple(step for link in name.split("+") for step in self.named[link])

    def describe(self, name: str) -> str:
        """What a mechanism does, from the first line of each step's docstring."""
        docs = [inspect.getdoc(getattr(step, "func", step)) for step in self.chain(name)]
        return " ".join(doc.splitlines()[0] for doc in docs if doc) if docs else "Leave the model as it is."

    def predict(self, state: Any, x: Floats) -> Floats:
        """The algorithm's answer, checked: a wrong shape from a plugin would broadcast into wrong losses."""
        predicted = np.asarray(self.algorithm.predict(state, x), np.float64)
        regression = self.algorithm.task == "regression"
        if predicted.ndim != (1 if regression else 2) or len(predicted) != len(x):
            raise ConfigError(
                f"algorithm: {type(self.algorithm).__name__}.predict gave the shape {predicted.shape}. "
                f"It must be ({len(x)},{'' if regression else ' classes'})."
            )
        return predicted

    def errors(self, state: Any, batch: Batch) -> Floats:
        """Each row's absolute error, or 1 where its class is wrong and 0 where it is right."""
        predicted = self.predict(state, batch.x)
        if self.algorithm.task == "regression":
            return np.asarray(np.abs(predicted - batch.y))
        return np.where(np.isfinite(predicted).all(axis=1), predicted.argmax(axis=1) != batch.y, np.inf)

    def losses(self, states: Sequence[Any], batch: Batch) -> Floats:
        """Each state's mean error. A state that appears twice predicts once."""
        distinct = {id(state): state for state in states}
        totals = {key: self.errors(state, batch).sum() for key, state in distinct.items()}
        return np.array([totals[id(state)] / len(batch) for state in states])


def apply(chains: Sequence[Chain], state: Any, batch: Batch) -> tuple[Any, ...]:
    """The state after each chain. A beginning that chains share is computed once."""
    reached: dict[Chain, Any] = {(): state}
    for chain in chains:
        for end, step in enumerate(chain, 1):
            if chain[:end] not in reached:
                reached[chain[:end]] = step(reached[chain[: end - 1]], batch)
    return tuple(reached[chain] for chain in chains)


def lowest(losses: Floats) -> int:
    """Where the lowest loss is. The first wins a tie, and a loss that is not finite never beats one that is."""
    losses = np.where(np.isfinite(losses), losses, np.inf)
    return int(np.argmax(losses <= losses.min() * (1 + _TIE)))
