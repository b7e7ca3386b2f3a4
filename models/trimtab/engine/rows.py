"""Closed rows, and the predictions issued for them."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints
from trimtab.readings import Label
from trimtab.snapshot import record

Statuses = NDArray[np.uint8]


class Status(IntEnum):
    """The numbers are stored. A row comes with one of the first five, and only an OK row is learned from."""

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


STATUS_NAMES = tuple(status.name.lower() for status in Status)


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
        return columns_by_name(self.values if self.offsets is None else self.values - self.offsets, self.tags, tags)


def columns_by_name(values: Floats, have: tuple[str, ...], want: tuple[str, ...], absent: float = np.nan) -> Floats:
    if have == want:
        return np.ascontiguousarray(values)
    index = {tag: column for column, tag in enumerate(have)}
    shared = [column for column, tag in enumerate(want) if tag in index]
    result = np.full((len(values), len(want)), absent, values.dtype)
    result[:, shared] = values[:, [index[want[column]] for column in shared]]
    return result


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

    def __len__(self) -> int:
        return len(self.status)

    @property
    def places(self) -> Ints:
        return np.arange(self.first, self.first + len(self)) if self.times is None else self.times

    def between(self, start: int, stop: int) -> "Predictions":
        return replace(
            self,
            first=self.first + start,
            times=None if self.times is None else self.times[start:stop],
            value=self.value[start:stop],
            status=self.status[start:stop],
            probabilities=None if self.probabilities is None else self.probabilities[start:stop],
        )

    @property
    def row_status(self) -> Statuses:
        """The status that the rows came with."""
        return np.where(self.status > Status.NO_DATA, 0, self.status).astype(np.uint8)

    def answers(self) -> list[Label | None]:
        """Each row's value or class, None where there is none."""
        values = self.value.tolist()
        if self.classes:
            return [self.classes[int(value)] if value == value else None for value in values]
        return [value if value == value else None for value in values]
