"""What a member of the regressor is taught, and what it must answer. `ensemble.MEMBERS` lists the members."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

from trimtab.algorithms.banks import Candidate
from trimtab.base.arrays import Floats, Ints, Singles
from trimtab.delays.archive import Archive
from trimtab.delays.response import LagWindows


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """Labels that have just been accepted, and all that is known with them."""

    archive: Archive
    """The recent labels, these among them, with their rows at all lags."""
    windows: LagWindows
    moved_windows: int | None
    """The first of the windows that is not what it was. None if all are."""
    dense: bool
    """Whether nearly every row has a label."""
    features: Floats
    """(n, windows · tags): the new rows, seen through the windows."""
    y: Floats
    rows: Ints
    archived: int
    """How many of the new labels the archive has kept."""
    tags: Ints
    """Those that tell something about the label. The first member chooses them."""


class Opinion(NamedTuple):
    value: Floats
    doubt: Floats
    """The member's part in each row's spread, to which the interval is proportional."""
    variants: Singles
    """(n, VARIANTS): how far each of the member's own candidates is from `value`. It is scored on them later."""


class MemberModel(Protocol):
    """The part of a member that prediction needs."""

    def opinion(self, features: Floats, rows: Ints) -> Opinion:
        """A row's answer must not depend on the other rows in the call."""

    def shares(self) -> Sequence[tuple[Candidate, float]]:
        """Who carries the weight within the member."""


class Member(Protocol):
    """A `@record` of what has been learned."""

    VARIANTS: ClassVar[int]

    @classmethod
    def start(cls, lesson: Lesson, usual_error: float) -> Self: ...

    def taught(self, lesson: Lesson, errors: Floats) -> Self:
        """`errors` are (n, VARIANTS): how far each variant was off, before it had seen the label."""

    @property
    def model(self) -> MemberModel | None:
        """None while the member rests."""
