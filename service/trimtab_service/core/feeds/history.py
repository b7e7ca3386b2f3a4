"""A new model works through its feed's history as if it had been there: rows, then the lab results that followed them.

It goes in steps, between which the worker learns. So its scores are those of a model that did not know the future.
"""

from dataclasses import replace
from itertools import groupby

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Label, LabResult, Table
from trimtab.base.rows import with_tags
from trimtab.base.tag_names import as_stored
from trimtab.feed.target_column import inline_labels, rows_loaded_together
from trimtab.labels.matching import Matcher
from trimtab_service.core.feeds.amending import take_missed_amendments
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.feeds.predict import column_labels, take_rows
from trimtab_service.core.labels.accept import file_labels
from trimtab_service.core.log.locking import LockedModel, announce, lock_model, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving.answering import can_answer
from trimtab_service.storage import feeds
from trimtab_service.storage.records import Feed, FeedResult
from trimtab_service.storage.rows import readings
from trimtab_service.storage.states import Memory

# Each step holds the feed's lock and makes a version, so they are neither long nor countless.
_CELLS_A_STEP, _RESULTS_A_STEP, _MOST_STEPS = 250_000, 5000, 500


def take_history(service: Service, model_id: int, feed_id: int) -> None:
    """One step."""
    with service.db.write(long=True) as connection:
        feed, _ = lock_feed(connection, feed_id)
        locked = lock_model(connection, model_id, service.now())
        if locked.model.stats.adopted_results is not None:
            if can_answer(service, locked):
                take_missed_amendments(service, locked, feed)
                _Step(service, locked, feed).run()
            locked.log.revise(NUDGE)
            save([locked])
    announce(service, [locked])


class _Step:
    def __init__(self, service: Service, locked: LockedModel, feed: Feed) -> None:
        self._service, self._locked, self._feed, self._stats = service, locked, feed, locked.model.stats
        self._memory: Memory | None = None
        self._labels_before = self._stats.last_label_seq
        start = self._stats.rows
        self._far_enough = start + (feed.stats.rows - feed.stats.first_row) // _MOST_STEPS
        self._end = min(start + _CELLS_A_STEP // (len(feed.stats.tags) + 1), feed.stats.rows)

    @property
    def _is_time_to_learn(self) -> bool:
        return self._stats.last_label_seq > self._labels_before and self._stats.rows >= self._far_enough

    def run(self) -> None:
        stats, locked = self._stats, self._locked
        found = feeds.results_after(
            locked.connection, self._feed.id, stats.adopted_results or 0, self._end, _RESULTS_A_STEP
        )
        for (rows_before, _), group in groupby(found, lambda item: (self._due(item), item.arrived_at)):
            together = list(group)
            if own := self._own(together):
                if not self._take_rows(rows_before):
                    return
                self._file(own, together[0].author)
            stats.adopted_results = together[-1].number
            if self._is_time_to_learn:
                return
        if len(found) < _RESULTS_A_STEP and self._take_rows(self._end) and stats.rows == self._feed.stats.rows:
            self._take_last_labels()
            stats.adopted_results = None

    def _due(self, item: FeedResult) -> int:
        """After how many rows a result counts as known."""
        if not (delay := self._stats.history_delay):
            return item.rows_before
        row = item.result.row
        if row is None and item.result.sampled_at is not None:
            end = Matcher.of(self._locked.config).span(item.result.sampled_at)[1]
            row = readings.row_at(self._locked.connection, self._feed, end)
        return max(item.rows_before, 0 if row is None else min(row + 1 + delay, self._feed.stats.rows))

    def _own(self, together: list[FeedResult]) -> list[LabResult]:
        try:
            return own_results([item.result for item in together], self._locked.config, Warnings())
        except InputError as error:
            self._note_refusal(error)
            return []

    def _file(self, results: list[LabResult], author: str | None) -> None:
        self._locked.author = author
        try:
            file_labels(self._locked, results, Warnings())
        except InputError as error:
            self._note_refusal(error)
        self._locked.author = None

    def _note_refusal(self, error: InputError) -> None:
        note = {"kind": "history", "message": f"Some of the feed's lab results were not taken. {error}"}
        self._locked.journal.record("adaptations", note)

    def _take_rows(self, end: int) -> bool:
        """Whether it got to `end`. Labels in a column of the rows may make it time to learn before that."""
        locked, stats, delay = self._locked, self._stats, self._stats.history_delay
        while stats.rows < end:
            if self._is_time_to_learn:
                return False
            first, start = stats.rows, self._known_through(stats.rows)
            table = readings.between(locked.connection, self._feed, first, end)
            column = self._between(start, self._known_through(end)) if delay else table
            count = _in_time_order(table)
            if len(changes := _changes(column, self._before(start), locked.config)):
                size = rows_loaded_together(len(changes), len(column), locked.config.batch_size)
                count = min(
                    count, -(-(max(start + changes.item(0) + 1 + delay, self._far_enough) - first) // size) * size
                )
            inline = self._labels_in(column.take(slice(self._known_through(first + count) - start)), start)
            self._log(table.take(slice(count)), [] if delay else inline)
            if delay and inline:
                self._log(table.take(slice(0)), inline)
        return True

    def _take_last_labels(self) -> None:
        """Those of the newest rows, which the delay would hold back for good."""
        if (start := self._known_through(self._stats.rows)) < self._stats.rows:
            column = self._between(start, self._stats.rows)
            self._log(column.take(slice(0)), self._labels_in(column, start))

    def _log(self, table: Table, inline: list[LabResult]) -> None:
        _, self._memory = take_rows(self._service, self._locked, self._feed, table, inline, Warnings(), self._memory)
        save([self._locked])

    def _known_through(self, rows: int) -> int:
        """The first row whose label in the target column is still to come, once there are so many."""
        return max(rows - self._stats.history_delay, min(self._feed.stats.first_row, rows))

    def _labels_in(self, table: Table, first: int) -> list[LabResult]:
        config = self._locked.config
        if _target_column(table, config) is None:
            return []
        # On a grid too, so that the model knows what kind of column it is when the next rows come.
        labels = column_labels(self._locked, with_targets(table, None, config, every_value=True), first)
        if config.input.interval is None:
            return labels
        return inline_labels(with_targets(table, self._before(first), config), first)

    def _between(self, first: int, end: int) -> Table:
        return readings.between(self._locked.connection, self._feed, first, end)

    def _before(self, row: int) -> Table | None:
        return self._between(row - 1, row) if row > self._feed.stats.first_row else None


def _in_time_order(table: Table) -> int:
    """How many of the first rows are."""
    if table.times is None or not len(back := np.flatnonzero(np.diff(table.times) <= 0)):
        return len(table)
    return int(back[0]) + 1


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
