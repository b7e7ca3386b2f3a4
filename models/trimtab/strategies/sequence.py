"""Always the same mechanisms in turn, each taking the last one's result and the same batch."""

from collections.abc import Sequence
from typing import Any

from trimtab.base.algorithm import Batch
from trimtab.strategies.strategy import Choice, Strategy

MAX_LINKS = 8


class InSequence(Strategy):
    def __init__(self, mechanisms: Sequence[str]) -> None:
        self.name = "+".join(mechanisms)

    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        return Choice(self.name, "one after the other, as configured")
