"""A new model works through its feed's history as if it had been there: rows, then the lab results that followed them.

It goes in steps, between which the worker learns. So its scores are those of a model that did not know the future.
"""

from itertools import groupby

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult, Table
from trimtab.base.tag_names import as_stored
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.feeds.predict import take_rows
from trimtab_service.core.labels.accept import file_labels
from trimtab_service.core.log.locking import LockedModel, announce, lock_model, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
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
        for (rows_before, _), group in groupby(found, lambda item: (item.rows_before, item.arrived_at)):
            together = list(group)
            if own := self._own(together):
                if not self._take_rows(rows_before):
                    return
                self._file(own, together[0].author)
            stats.adopted_results = together[-1].number
            if self._is_time_to_learn:
                return
        if len(found) < _RESULTS_A_STEP and self._take_rows(self._end) and stats.rows == self._feed.stats.rows:
            stats.adopted_results = None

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
        locked, stats, size = self._locked, self._stats, self._locked.config.batch_size
        while stats.rows < end:
            if self._is_time_to_learn:
                return False
            first = stats.rows
            table = readings.between(locked.connection, self._feed, first, end)
            labelled = labelled_rows(table, self._before(first), locked.config)
            count = _in_time_order(table)
            if len(labelled):
                count = min(count, -(-max(labelled.item(0) + 1, self._far_enough - first) // size) * size)
            table = table.take(slice(count))
            inline = [label_in(table, row, first, locked.config) for row in labelled[labelled < count].tolist()]
            _, self._memory = take_rows(self._service, locked, self._feed, table, inline, Warnings(), self._memory)
            save([locked])
        return True

    def _before(self, row: int) -> Table | None:
        has_one = row > self._feed.stats.first_row and self._locked.config.input.interval is not None
        return readings.between(self._locked.connection, self._feed, row - 1, row) if has_one else None


def _in_time_order(table: Table) -> int:
    """How many of the first rows are."""
    if table.times is None or not len(back := np.flatnonzero(np.diff(table.times) <= 0)):
        return len(table)
    return int(back[0]) + 1


def _target_column(table: Table, config: ModelConfig) -> int | None:
    (target,) = as_stored((config.target,), table.tags)
    return table.tags.index(target) if target in table.tags else None


def labelled_rows(table: Table, before: Table | None, config: ModelConfig) -> Ints:
    """A grid holds a reading from row to row, so there only a new value is a new label."""
    if (column := _target_column(table, config)) is None:
        return np.empty(0, np.int64)
    values = table.values[:, column]
    is_new = np.isfinite(values)
    if config.input.interval is not None:
        is_new &= values != np.append(np.nan if before is None else before.values[0, column], values[:-1])
    return np.flatnonzero(is_new)


def label_in(table: Table, row: int, first: int, config: ModelConfig) -> LabResult:
    number: float = table.values.item(row, _target_column(table, config) or 0)
    value = int(number) if config.task == "classification" and number.is_integer() else number
    return (
        LabResult(value, row=first + row) if table.times is None else LabResult(value, sampled_at=table.times.item(row))
    )
