"""The rule that the algorithm's authors gave it."""

from typing import Any

from trimtab.base.algorithm import Algorithm, Batch
from trimtab.strategies.strategy import Choice, Strategy


def has_custom_rule(algorithm: Algorithm[Any]) -> bool:
    return type(algorithm).custom is not Algorithm.custom


class Custom(Strategy):
    name = "custom"

    def __init__(self, algorithm: Algorithm[Any]) -> None:
        self.algorithm = algorithm

    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        mechanism, memory = self.algorithm.custom(state, batch, memory)
        return Choice(mechanism, "by the algorithm's own rule", memory=memory)
