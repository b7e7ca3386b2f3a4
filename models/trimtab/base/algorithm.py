"""What an adaptive algorithm provides. Any strategy can then drive it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Literal, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record

Task = Literal["regression", "classification"]
State = TypeVar("State")


@record("batch")
class Batch:
    """Labelled rows in time order. Every number is finite.

    For classification `y` holds class numbers below `classes`, a count that can grow from one batch to the next.
    """

    x: Floats
    y: NDArray[Any]
    classes: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: slice | Ints) -> "Batch":
        return Batch(self.x[rows], self.y[rows], self.classes)


Step = Callable[[State, Batch], State]
"""One way to adapt. It returns a new state and leaves its input as it was."""


class Params(BaseModel):
    """The base of an algorithm's own settings: a model's `params`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Algorithm(ABC, Generic[State]):
    """Settings and behaviour. Everything that is learned lives in the state."""

    task: ClassVar[Task]
    Params: ClassVar[type[Params]] = Params
    default_learner: ClassVar[str | None] = None
    """The base learner's name, or None if the algorithm takes none."""

    min_rows: int = 1
    """The fewest rows that make a batch worth learning."""

    def __init__(self, params: Any = None, learner: Any = None, seed: int = 0) -> None:
        """`learner` is a name from the allow-list, or a River or scikit-learn incremental estimator."""
        self.params: Any = self.Params.model_validate(params or {})
        self.seed = seed

    @abstractmethod
    def start(self, batch: Batch) -> State:
        """Build the first state."""

    @abstractmethod
    def predict(self, state: State, x: Floats) -> Floats:
        """A value for each row, or a row of probabilities over the classes that the state has met."""

    @property
    @abstractmethod
    def mechanisms(self) -> Mapping[str, Sequence[Step[State]]]:
        """Each mechanism as a chain of steps; the empty chain does nothing. Chains share their common beginnings."""

    @property
    def choices(self) -> Sequence[str]:
        """The mechanisms that XVSelect and correction choose among. The first wins a tie."""
        return tuple(self.mechanisms)

    def custom(self, state: State, batch: Batch, memory: Any) -> tuple[str, Any]:
        """The algorithm's own rule: a mechanism's name, and what to remember (None at first) for the next call."""
        raise NotImplementedError

    def fold_losses(self, state: State, batch: Batch, blocks: Sequence[slice]) -> Floats | None:
        """Optional shortcut to the cross-validated loss of each of `choices`. It must equal the general way."""
        return None

    def members(self, state: State) -> Sequence[tuple[str, float]]:
        """Who carries the weight now, as (plain description, share)."""
        return ()
