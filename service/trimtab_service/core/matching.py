"""Joining lab results to stored rows, and to what was predicted for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trimtab.arrays import Ints
from trimtab.engine.lab_results import MATCHED, WAITING, Matcher, Timeline, usable_rows
from trimtab.errors import InputError
from trimtab.readings import Label, LabResult
from trimtab_service.core.blocks import Block, runs
from trimtab_service.core.model import Model
from trimtab_service.storage import log
from trimtab_service.storage.sql import Record


@dataclass
class Match:
    outcome: str
    first_place: int
    place: int
    rows: list[int] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    issued: list[Label | None] | None = None
    """The prediction, the interval's half width and the two baselines; None if nothing was predicted."""


class RowIndex:
    """The blocks that some results could belong to: stored ones, and those of this request."""

    def __init__(self, model: Model, results: Sequence[LabResult], fresh: Sequence[Block] = ()) -> None:
        self._model, feed = model, model.context.feed
        self._matcher = Matcher.of(model.config, feed.spacing)
        stored_rows = fresh[0].predictions.first if fresh else feed.rows
        numbers = [
            (result.row, result.row) for result in results if result.row is not None and result.row < stored_rows
        ]
        spans = [self._matcher.span(r.sampled_at) for r in results if r.row is None and r.sampled_at is not None]
        found: dict[int, Record] = {}
        for low, high in runs(numbers, 500):
            found |= {row.first_row: row for row in log.blocks_by_row(model.connection, model.id, low, high)}
        for low, high in runs(spans, 100 * feed.spacing):
            rows = log.blocks_by_place(model.connection, model.id, low, high, model.pulse.longest_block)
            found |= {row.first_row: row for row in rows}
        self._blocks = [*(Block.of(found[first]) for first in sorted(found)), *fresh]

        def column(parts: Sequence[Ints]) -> Ints:
            return np.concatenate([np.empty(0, np.int64), *parts])

        predictions = [block.predictions for block in self._blocks]
        self._numbers = column([np.arange(part.first, part.first + len(part)) for part in predictions])
        self._places = column([part.places for part in predictions])
        self._holders = column([np.full(len(part), index) for index, part in enumerate(predictions)])
        self._status = np.concatenate([np.empty(0, np.uint8), *(part.row_status for part in predictions)])
        self._answers = [answer for part in predictions for answer in part.answers()]
        self._by_time = self._places.argsort(kind="stable")
        self._timeline = Timeline(self._places[self._by_time], self._status[self._by_time])

    def time_of(self, row: int) -> int | None:
        return int(self._places[self._index_of(row)]) if self._model.pulse.timestamped else None

    def _index_of(self, row: int) -> int:
        count = self._model.context.feed.rows
        index = int(self._numbers.searchsorted(row)) if 0 <= row < count else len(self._numbers)
        if index < len(self._numbers) and self._numbers[index] == row:
            return index
        if 0 <= row < count:
            raise InputError(f"Row {row} is past retention, so it cannot be labelled.")
        raise InputError(
            f"There is no row {row}: " + (f"the rows are 0 to {count - 1}." if count else "none has come yet.")
        )

    def match(self, result: LabResult) -> Match:
        if result.row is not None:
            outcome, window = usable_rows(self._status, np.array([self._index_of(result.row)]))
        else:
            assert result.sampled_at is not None
            newest = self._model.context.feed.newest_time
            outcome, found = self._matcher.match(result.sampled_at, self._timeline, newest or 0)
            if outcome == WAITING:
                return Match(WAITING, *self._matcher.span(result.sampled_at))
            window = self._by_time[found]
        match = Match(
            outcome, int(self._places[window[0]]), int(self._places[window[-1]]), self._numbers[window].tolist()
        )
        match.blocks = [self._blocks[index] for index in sorted(set(self._holders[window].tolist()))]
        answers = [self._answers[index] for index in window.tolist()]
        if outcome == MATCHED and None not in answers:
            last, predicted = self._blocks[self._holders[window[-1]]], answers[-1]
            if self._model.regression and len(answers) > 1:
                predicted = float(np.mean(np.array(answers)))
            half_width = last.predictions.half_width
            match.issued = [predicted, half_width if half_width == half_width else None, *last.baselines]
        return match
