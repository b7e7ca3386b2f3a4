"""`steady` under a strategy."""

from dataclasses import replace

from trimtab.algorithms.steady.algorithm import Line, Steady
from trimtab.base.adapter import Examples, Learned
from trimtab.strategies.adapter import StrategyAdapter, StrategyState
from trimtab.strategies.oracle import Oracle
from trimtab.strategies.xvselect import XVSelect


class SteadyAdapter(StrategyAdapter):
    def __init__(self, algorithm: Steady, strategy: str, correction: int, folds: int) -> None:
        super().__init__(algorithm, strategy, correction, folds)
        self._steady = algorithm
        # Only a strategy that compares mechanisms on a batch has to wait for one.
        self.every_label = not isinstance(self.strategy, XVSelect | Oracle)

    def learn(self, state: StrategyState[Line] | None, examples: Examples) -> Learned[StrategyState[Line]]:
        """The note has the bias, and the gains that are not zero, so that they can be followed over time."""
        learned = super().learn(state, examples)
        line = learned.state.deployed
        gains = {name: gain for name, gain in zip(self._steady.inputs, line.gains.tolist(), strict=False) if gain}
        return replace(learned, note={**learned.note, "gains": gains, "bias": line.bias})

    def model(self, state: StrategyState[Line]) -> Line:
        return self._steady.published(state.deployed)
