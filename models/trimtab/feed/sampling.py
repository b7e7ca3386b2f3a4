"""Which reading a row on a grid takes.

A row takes each tag's last reading up to its time. A tag's first reading just after that time counts instead, because
collectors' clocks jitter. Both are known when the row closes, so how a feed is cut into requests changes no row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab.base.readings import HELD, Ages, Table
from trimtab.feed.series import Series

NEVER = 2**62


@dataclass(frozen=True)
class Sampling:
    interval: int
    jitter: int
    max_hold: int

    def row_of(self, times: Ints) -> Ints:
        """The first row that each reading can count for, in intervals since 1970."""
        return -((self.jitter - times) // self.interval)

    def due(self, times: Ints) -> Ints:
        """The time of that row."""
        return self.row_of(times) * self.interval

    def chosen(self, times: Ints, at: Ints) -> tuple[Ints, Bools]:
        """Which reading each row takes, and whether that still holds."""
        following = times.searchsorted(at)
        on_time = (following < len(times)) & (times.take(following, mode="clip") <= at + self.jitter)
        chosen = np.where(on_time, following, following - 1)
        return chosen, (chosen >= 0) & (at - times[chosen] <= self.max_hold)

    def ages(self, times: Ints, at: Ints) -> Ages:
        """Of readings in the rows that took them."""
        distance = np.where(times >= at, times - at, at - times + self.jitter)
        return (np.minimum(distance / self.interval, 1) * HELD).astype(np.uint16)

    def sample(self, tags: tuple[str, ...], series: Sequence[Series], at: Ints, moments: Ints) -> Table:
        """`moments` are the times of the readings that make rows."""
        values, ages = np.full((len(at), len(tags)), np.nan), np.full((len(at), len(tags)), HELD, np.uint16)
        for column, (times, readings) in enumerate(series):
            if len(times) and len(at):
                chosen, holds = self.chosen(times, at)
                values[:, column] = np.where(holds, readings[chosen], np.nan)
                ages[:, column] = np.where(holds, self.ages(times[chosen], at), HELD)
        return Table(tags, values, at, ages=ages, silences=self.silences(moments, at))

    def silences(self, moments: Ints, at: Ints) -> Ints:
        """As in `Table`, if there are readings at `moments` and no others."""
        spoken, rows = np.sort(self.row_of(moments), kind="stable"), at // self.interval
        bounds, following = np.concatenate([[-NEVER // 2], spoken, [NEVER // 2]]), spoken.searchsorted(rows) + 1
        return np.where(bounds[following] == rows, 0, bounds[following] - bounds[following - 1] - 1)


def as_sent(rows: Table) -> Table:
    """Rows of a grid, in time order, as readings that give the same rows again: what was only held is silent."""
    if rows.ages is None:
        return rows
    silent = rows.ages == HELD
    silent[1:] &= (rows.values[1:] == rows.values[:-1]) | (np.isnan(rows.values[1:]) & np.isnan(rows.values[:-1]))
    silent[:1] = False
    return Table(rows.tags, rows.values, rows.times, silent, rows.targets)
