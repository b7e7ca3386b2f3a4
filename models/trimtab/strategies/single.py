"""Always the same mechanism."""

from typing import Any

from trimtab.base.algorithm import Batch
from trimtab.strategies.strategy import Choice, Strategy


class Single(Strategy):
    def __init__(self, mechanism: str) -> None:
        self.name = mechanism

    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        return Choice(self.name, "as configured")
