"""What a model that is behind its feed meets next: some rows, and the lab results that became known among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Label, LabResult, Table
from trimtab.base.rows import with_tags
from trimtab.base.tag_names import as_stored
from trimtab.feed.target_column import TargetColumn, inline_labels, proved_labels, rows_known_by
from trimtab.labels.matching import Matcher, placed
from trimtab.labels.register import as_in_column
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.storage import feeds
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Feed, FeedResult, Model
from trimtab_service.storage.rows import readings
from trimtab_service.storage.sql import FAR

_MOST_LINES = 1000


@dataclass(frozen=True, slots=True)
class Line:
    result: LabResult
    after: int
    """The model meets it once it has so many rows."""
    number: int | None = None
    """Among the feed's results. None for a label in a column of the rows."""
    author: str | None = None


class Upcoming:
    """The rows from `first` up to `end`, which are in time order, and the `lines` that are due by then."""

    def __init__(self, connection: Connection, model: Model, feed: Feed, most_rows: int) -> None:
        self._model, self._feed, self._config, stats = model, feed, model.settings, model.stats
        self._delay, self.first = stats.history_delay, stats.rows
        # A label may be for a row as far back as the delay, and a held column is judged by the row before.
        self._start = max(self._known_through(self.first) - 1, min(feed.stats.first_row, self.first))
        table = readings.between(connection, feed, self._start, min(self.first + most_rows, feed.stats.rows))
        self._table = table.take(slice(self.first - self._start + _in_time_order(table, self.first - self._start)))
        self.end = self._start + len(self._table)
        self.is_cut_short = self.end == self.first + most_rows or bool(
            feed.stats.uploads and self.end == feed.stats.rows
        )
        """Whether rows follow that would belong to the same block."""
        self.refusals: list[str] = []
        found = feeds.results_after(connection, feed.id, stats.adopted_results or 0, _MOST_LINES)
        self._scanned = found[-1].number if len(found) == _MOST_LINES else feed.stats.lab_results
        self._kept = self._own(found)
        if len(found) == _MOST_LINES:
            self._stop_at(self._kept[-1].after if self._kept else self.first)
        self.lines = sorted([*self._in_column(self.end)[0], *self._kept], key=lambda line: line.after)
        if len(self.lines) > _MOST_LINES:
            self._stop_at(max(self.lines[_MOST_LINES].after, self.first + 1))

    def table(self, end: int) -> Table:
        return self._table.take(slice(self.first - self._start, end - self._start))

    def lines_by(self, end: int) -> list[Line]:
        return [line for line in self.lines if self.is_last(end) or line.after <= end]

    def place_before(self, row: int) -> int | None:
        times = self._table.times
        return None if times is None or row <= self._start else times.item(min(row - self._start, len(times)) - 1)

    def adopted(self, taken: Sequence[Line]) -> int:
        """How many of the feed's results the model has had with these lines."""
        last = max((line.number or 0 for line in taken), default=0)
        return next((line.number - 1 for line in self._kept if line.number and line.number > last), self._scanned)

    def column_after(self, end: int) -> TargetColumn:
        return self._in_column(end)[1]

    def is_last(self, end: int) -> bool:
        return end == self._feed.stats.rows and not self._feed.stats.uploads

    def _known_through(self, rows: int) -> int:
        """The first row whose label in the target column is still to come, once there are so many."""
        return rows - rows % self._model.stats.history_batch - self._delay

    def _stop_at(self, row: int) -> None:
        if row < self.end:
            self.end, self.is_cut_short = max(row, self.first), False

    def _own(self, found: Sequence[FeedResult]) -> list[Line]:
        own = [(item, result) for item in found for result in self._own_results(item)]
        # Results are taken in the order of their numbers, so that one number says how far the model is.
        dues = accumulate((self._due(result, item.rows_before) for item, result in own), max)
        return [Line(result, due, item.number, item.author) for (item, result), due in zip(own, dues, strict=True)]

    def _own_results(self, item: FeedResult) -> list[LabResult]:
        try:
            return own_results([item.result], self._config, Warnings()) if self._feed.name else [item.result]
        except InputError as error:
            self.refusals.append(str(error))
            return []

    def _due(self, result: LabResult, rows_before: int) -> int:
        """When it came, but for the delay. One that came before any row, or in a history, goes by its own times."""
        due, batch = rows_before, self._model.stats.history_batch
        if self._delay or not rows_before:
            due = max(due, self._after_its_rows(result, by_result_time=not rows_before))
        return max(-(-due // batch) * batch, self.first)

    def _after_its_rows(self, result: LabResult, by_result_time: bool) -> int:
        if result.row is not None:
            return result.row + 1 + self._delay
        times, newest = self._table.times, self._feed.stats.last_place
        if (sampled := placed(result, self._config).sampled_at) is None or times is None or newest is None:
            return 0
        if sampled > newest and not self._feed.stats.uploads:
            return self._feed.stats.rows if by_result_time else 0
        known, matcher = (
            max(sampled, (result.result_at or sampled) if by_result_time else sampled),
            Matcher.of(self._config),
        )
        if known > times.item(-1) and self._start + len(times) < self._feed.stats.rows + bool(self._feed.stats.uploads):
            return FAR
        start = self._start + _last_run(times)
        times = times[start - self._start :]
        own, by_then = (
            start + count for count in times.searchsorted([matcher.span(sampled)[1], known], "right").tolist()
        )
        complete = start + int(times.searchsorted(matcher.complete_at(sampled))) + 1
        return max(int(own + self._delay) if own > start else 0, int(by_then), complete if complete > start + 1 else 0)

    def _in_column(self, end: int) -> tuple[list[Line], TargetColumn]:
        """A shared feed may have the target as a tag: its labels that are known by `end`, and the column's state."""
        config, column = self._config, replace(self._model.stats.target_column)
        if self._feed.name is None or _target_column(self._table, config) is None:
            return [], column
        first = max(self._known_through(self.first), self._start)
        stop = end if self.is_last(end) else max(self._known_through(end), first)
        table = self._table.take(slice(first - self._start, stop - self._start))
        column.undecided = list(column.undecided)
        # On a grid too, so that the model knows what kind of column it is when the next rows come.
        found = proved_labels(
            column, with_targets(table, None, config, every_value=True), first, self._model.regression
        )
        if config.input.interval is not None:
            before = (
                self._table.take(slice(first - self._start - 1, first - self._start)) if first > self._start else None
            )
            found = [(label, None) for label in inline_labels(with_targets(table, before, config), first)]
        places = np.arange(first, stop) if table.times is None else table.times
        known = ((label, first + rows_known_by(places, label, proved)) for label, proved in found)
        return [Line(as_in_column(label), self._due(label, max(rows, 1))) for label, rows in known], column


def _in_time_order(table: Table, start: int) -> int:
    """How many of the rows from `start` on are."""
    if table.times is None or not len(back := np.flatnonzero(np.diff(table.times[start:]) <= 0)):
        return len(table) - start
    return int(back[0]) + 1


def _last_run(times: Ints) -> int:
    """Where the last rows that are in time order begin."""
    return int(np.flatnonzero(np.diff(times) <= 0).max(initial=-1)) + 1


def _target_column(table: Table, config: ModelConfig) -> int | None:
    (target,) = as_stored((config.target,), table.tags)
    return table.tags.index(target) if target in table.tags else None


def _changes(table: Table, before: Table | None, config: ModelConfig) -> Ints:
    """The rows at which the target column has a new value. Without a grid, every class counts as new."""
    if (column := _target_column(table, config)) is None:
        return np.empty(0, np.int64)
    values = table.values[:, column]
    is_new = np.isfinite(values)
    if config.input.interval is not None or config.task == "regression":
        is_new &= values != np.append(np.nan if before is None else before.values[0, column], values[:-1])
    return np.flatnonzero(is_new)


def with_targets(table: Table, before: Table | None, config: ModelConfig, every_value: bool = False) -> Table:
    """A feed's rows with the model's target apart, as a file of them would be read.

    A grid holds a reading from row to row, so there only a new value was sent.
    """
    if (column := _target_column(table, config)) is None:
        return table
    values, on_grid = table.values[:, column], config.input.interval is not None and not every_value
    rows = _changes(table, before, config) if on_grid else np.flatnonzero(np.isfinite(values))
    targets: list[Label | None] = [None] * len(table)
    for row, number in zip(rows.tolist(), values[rows].tolist(), strict=True):
        targets[row] = int(number) if config.task == "classification" and number.is_integer() else number
    tags = tuple(tag for index, tag in enumerate(table.tags) if index != column)
    return replace(with_tags(table, tags), targets=targets)
