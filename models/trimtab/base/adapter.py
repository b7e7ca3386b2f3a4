"""What the engine drives: an algorithm under a strategy, or a bank that weighs its own members."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.snapshot import record

State = TypeVar("State")
Model = TypeVar("Model")

Note = dict[str, Any]
"""An entry for a model's history: plain JSON values, finite numbers only, with a `kind` and a `message`."""


@record("inputs")
class Inputs:
    """Rows as a model sees them: finite, C-ordered, and made only from what was known when each row came."""

    x: Floats
    """(n, M) readings, with gaps filled."""
    context: Floats
    """(n, k·M): each tag's mean over each band of lags but the first, which is `x`. No columns without `edges`."""
    rows: Ints
    """(n,) row numbers."""
    edges: NDArray[Any] | None = None
    """(n, k + 2): the lags at which each row's bands start, and where the last ends. None without bands."""
    categories: Floats | None = None
    """(n, C) the codes of the tags in `input.categories`, which are not in `x`; NaN where unknown."""


@dataclass(frozen=True)
class Forecast:
    value: Floats
    """(n,) values, or (n, K) probabilities over the classes that the model has met."""
    members: NDArray[Any] | None = None
    """(n, members) or (n, members, K): kept with the row, and handed back with its label."""
    half_width: Floats | None = None
    """(n,) each row's interval, NaN while unknown. None leaves it to the engine, which gives all rows the same."""


@record("examples")
class Examples:
    """Labels joined to their rows."""

    inputs: Inputs
    y: NDArray[Any]
    """Values, or class numbers below `classes`."""
    classes: int
    ids: Ints
    """Each label's place in the log."""
    predicted: Floats
    """The model's value or class number when the row came; NaN if there was no model yet."""
    members: NDArray[Any] | None
    """`Forecast.members` from when the row came, zero-padded to `classes`. Meaningless where `predicted` is NaN,
    and None if it is NaN throughout or the adapter gives none."""
    trusted: Bools
    """Released by a person, so never to be held."""
    origins: Floats | None = None
    """What has been taken off each tag that came late. Only derived inputs need it."""
    slack: Floats | None = None
    """How much further than usual each label may be from `predicted`, because a tag was faulty."""

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True)
class Learned(Generic[State]):
    state: State
    note: Note
    """Why the model changed as it did."""
    held: Sequence[int] = ()
    """Ids of the labels that were held back as suspect: of this call, or learned earlier and now taken back."""
    released: Sequence[int] = ()
    """Ids of labels, held in earlier calls, that have now been learned."""


class Adapter(ABC, Generic[State, Model]):
    """Settings and behaviour. States and models are immutable records."""

    min_rows: int = 1
    """The fewest examples in the first call of `learn`, and in a batch that is closed early."""
    every_label: bool = False
    """Once started, learn labels as they arrive instead of waiting for a full batch."""

    @abstractmethod
    def learn(self, state: State | None, examples: Examples) -> Learned[State]:
        """Adapt to one learning batch. The state is None the first time."""

    @abstractmethod
    def model(self, state: State) -> Model:
        """The part of the state that prediction needs. It is stored with each version."""

    @abstractmethod
    def predict(self, model: Model, inputs: Inputs) -> Forecast:
        """A row's forecast must not depend on the other rows in the call."""

    @abstractmethod
    def members(self, model: Model) -> Sequence[tuple[str, float]]:
        """Who carries the weight now, as (plain description, share)."""

    def band_edges(self, model: Model | None) -> Ints | None:
        """The bands of lags that the model wants as its context; None for no earlier readings."""
        return None

    def dead_time_rows(self, model: Model) -> int:
        """The delay between the inputs and the target that the model has found; 0 for none."""
        return 0

    def detach(self, state: State) -> tuple[State, Any]:
        """Split off the correction candidates (None if there are none), which can be recomputed from the rest."""
        return state, None

    def attach(self, state: State, candidates: Any) -> State:
        """Undo `detach`. Given None, recompute the candidates."""
        return state

    def restart(self, state: State) -> State:
        """Forget the candidates, as after a rollback, and go on from the deployed model."""
        return state
