"""What every strategy provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trimtab.base.algorithm import Batch


@dataclass(frozen=True)
class Choice:
    mechanism: str
    reason: str
    """Completes "Applied SAM2, ..."."""
    losses: Mapping[str, float] = field(default_factory=dict)
    """The cross-validated losses, if the choice rests on them."""
    memory: object = None
    """Handed back at the next choice. Correction does not roll it back."""


class Strategy(ABC):
    name: str

    @abstractmethod
    def choose(self, state: Any, batch: Batch, memory: Any) -> Choice:
        """Name the mechanism to apply to `state` with `batch`."""
