"""For benchmarks: the choice is made once the next batch's labels are known."""

from typing import Any

from trimtab.base.algorithm import Batch
from trimtab.strategies.mechanisms import Mechanisms
from trimtab.strategies.strategy import Choice, Strategy


class Oracle(Strategy):
    """Deploys a stand-in. `StrategyAdapter.best_in_hindsight` gives the model that is scored."""

    name = "oracle"

    def __init__(self, mechanisms: Mechanisms) -> None:
        self.stand_in = mechanisms.choices[0]

    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        return Choice(self.stand_in, "until the next batch shows which mechanism was best")
