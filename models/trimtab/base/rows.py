"""Closed rows, and the predictions issued for them."""

from enum import IntEnum
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.readings import HELD, Label, Table
from trimtab.base.snapshot import record
from trimtab.base.tag_names import as_stored

Statuses = NDArray[np.uint8]
_Cell = TypeVar("_Cell", bound=np.generic)


class Status(IntEnum):
    """The numbers are stored. Only an OK row is learned from.

    A row comes with one of the first five, SETTLING or STALE. The others are given to its prediction.
    """

    OK = 0
    NOT_RUNNING = 1
    OUT_OF_RANGE = 2
    FROZEN_INPUT = 3
    NO_DATA = 4
    WARMING_UP = 5
    FILLED = 6
    REPAIRED = 7
    FAILED = 8
    EXCLUDED = 9
    SETTLING = 10
    STUCK = 11
    IMPLAUSIBLE = 12
    OUTSIDE = 13
    CONTRADICTS = 14
    RECOVERING = 15
    BEYOND_RANGE = 16
    UNSEEN_CATEGORY = 17
    STALE = 18
    UNACCEPTED = 19
    UNCONFIRMED = 20


class TagState(IntEnum):
    """What was made of one reading. The numbers are stored."""

    GOOD = 0
    GAP = 1
    """It has no reading, but for no longer than is usual."""
    MISSING = 2
    STUCK = 3
    IMPLAUSIBLE = 4
    SHIFTED = 5
    """It is re-zeroed against the other tags."""
    RETURNING = 6
    """It is back, and is being faded in."""
    SUSPECT = 7
    """It is at odds with the other tags, but is used as it came, because the plant may well have moved."""


TAG_STATE_NAMES = tuple(state.name.lower() for state in TagState)
STATUS_NAMES = tuple(status.name.lower() for status in Status)
_WITHOUT_VALUE = {Status.NOT_RUNNING, Status.NO_DATA, Status.WARMING_UP, Status.FAILED}
DOUBTFUL = frozenset(Status) - _WITHOUT_VALUE - {Status.OK, Status.EXCLUDED}
"""With these a prediction has a value, but nobody should act on it."""


@record("rows")
class Rows:
    """Consecutively numbered rows, in time order."""

    first: int
    tags: tuple[str, ...]
    values: Floats
    times: Ints | None
    status: Statuses
    offsets: Floats | None = None
    """The first reading of each tag that the first rows lacked, else 0.

    Models see such a tag relative to it. They have been given 0 so far, so its arrival is no jump.
    """

    def __len__(self) -> int:
        return len(self.status)

    @property
    def numbers(self) -> Ints:
        return np.arange(self.first, self.first + len(self))

    @property
    def places(self) -> Ints:
        """Where the rows lie on the model's axis: their times, or without times their numbers."""
        return self.numbers if self.times is None else self.times

    def between(self, start: int, stop: int) -> "Rows":
        times = None if self.times is None else self.times[start:stop]
        return Rows(
            self.first + start, self.tags, self.values[start:stop], times, self.status[start:stop], self.offsets
        )

    def readings(self, tags: tuple[str, ...]) -> Floats:
        """The named columns as models see them, NaN where missing."""
        values = self.values if self.offsets is None else self.values - self.offsets
        return columns_by_name(values, self.tags, as_stored(tags, self.tags))


def columns_by_name(
    values: NDArray[_Cell], have: tuple[str, ...], want: tuple[str, ...], absent: float = np.nan
) -> NDArray[_Cell]:
    if have == want:
        return np.ascontiguousarray(values)
    index = {tag: column for column, tag in enumerate(have)}
    shared = [column for column, tag in enumerate(want) if tag in index]
    if len(shared) == len(want):
        return values.take([index[tag] for tag in want], axis=1)
    result = np.full((len(values), len(want)), absent, values.dtype)
    result[:, shared] = values[:, [index[want[column]] for column in shared]]
    return result


def with_tags(table: Table, tags: tuple[str, ...]) -> Table:
    """Rows that have closed, with these columns."""
    values = columns_by_name(table.values, table.tags, tags)
    ages = None if table.ages is None else columns_by_name(table.ages, table.tags, tags, HELD)
    return Table(tags, values, table.times, ages=ages, silences=table.silences)


class TagTrouble(NamedTuple):
    tag: str
    state: TagState
    used: float | None
    """None where the reading itself was used."""


@record("predictions")
class Predictions:
    first: int
    times: Ints | None
    value: Floats
    """The value, or the index into `classes`. NaN where there is none."""
    status: Statuses
    source: str = "supervised"
    half_width: float = np.nan
    probabilities: Floats | None = None
    classes: tuple[Label, ...] = ()
    repaired: str | None = None
    """Only in what an earlier release issued."""
    lower: Floats | None = None
    upper: Floats | None = None
    """Each row's own interval. Without these, it is `half_width` to either side."""
    faults: Ints | None = None
    """The tag at fault in each row, as an index into `fault_tags`; -1 for none."""
    fault_tags: tuple[str, ...] = ()
    off_spec: Floats | None = None
    """The probability that the quality is outside its specification."""
    troubled_tags: tuple[str, ...] = ()
    """The tags that are not good in some row. They name the columns of the next two, which are None without any."""
    tag_states: Statuses | None = None
    used: Floats | None = None
    """What the model was given in place of a reading, in the tag's own units; NaN where it was given the reading."""

    def __len__(self) -> int:
        return len(self.status)

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + len(self)) if self.times is None else self.times

    def between(self, start: int, stop: int) -> "Predictions":
        arrays: dict[str, Any] = {
            name: values[start:stop] for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }
        return replace(self, first=self.first + start, **arrays)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """Each row's interval, NaN where it has none."""
        if self.lower is None or self.upper is None:
            return self.value - self.half_width, self.value + self.half_width
        return self.lower, self.upper

    def tags_at_fault(self) -> list[str | None]:
        if self.faults is None:
            return [None] * len(self)
        return [None if index < 0 else self.fault_tags[index] for index in self.faults.tolist()]

    def without(self) -> list[tuple[str, ...]]:
        """For each row, the tags whose readings the value did not use as they came."""
        if self.used is None:
            return [()] * len(self)
        return [tuple(compress(self.troubled_tags, row)) for row in np.isfinite(self.used).tolist()]

    def troubles(self, index: int) -> list["TagTrouble"]:
        """The tags of one row that are not good."""
        if self.tag_states is None or self.used is None:
            return []
        cells = zip(self.troubled_tags, self.tag_states[index].tolist(), self.used[index].tolist(), strict=True)
        return [TagTrouble(tag, TagState(state), used if used == used else None) for tag, state, used in cells if state]

    @property
    def row_status(self) -> Statuses:
        """The status that the rows came with."""
        came = (self.status <= Status.NO_DATA) | (self.status == Status.SETTLING) | (self.status == Status.STALE)
        return np.where(came, self.status, 0).astype(np.uint8)

    def answers(self) -> list[Label | None]:
        """Each row's value or class, None where there is none."""
        values = self.value.tolist()
        if self.classes:
            return [self.classes[int(value)] if value == value else None for value in values]
        return [value if value == value else None for value in values]


def in_time_order(table: Table) -> Table:
    """Rows of the same time keep their order. Usually all are in order, and then nothing is copied."""
    if table.times is None or (table.times[1:] >= table.times[:-1]).all():
        return table
    return table.take(table.times.argsort(kind="stable"))
