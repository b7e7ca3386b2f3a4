"""Fetching the rows that lab results could belong to, for the library's matcher, and what was predicted for them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.readings import Label, LabResult
from trimtab.labels.matching import SPACING_ROWS, Match, Matcher, Timeline
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.spans import runs
from trimtab_service.storage.records import Issued
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.rows.segments import SEALED_ROWS
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR


@dataclass(frozen=True, slots=True)
class Joined:
    match: Match
    rows_seq: int
    """The place in the log of the last of the rows; beyond all others while they are not in it yet."""
    known_through: int
    issued: Issued | None
    """Still without the baselines. None if nothing was predicted."""


class RowIndex:
    """The blocks that some results could belong to: stored ones, and those of this request."""

    def __init__(self, locked: LockedModel, results: Sequence[LabResult], fresh: Sequence[Stretch] = ()) -> None:
        self._locked, self._fresh, self._matcher = locked, fresh, Matcher.of(locked.config)
        self._regression = locked.config.task == "regression"
        self._stored: list[Stretch] = []
        connection, model, stats = locked.connection, locked.model, locked.model.stats
        numbers = [(each.row, each.row) for each in results if each.row is not None and 0 <= each.row < stats.rows]
        self._load(runs(numbers, SEALED_ROWS))
        spans = [
            (each, self._matcher.span(each.sampled_at))
            for each in results
            if each.row is None and each.sampled_at is not None
        ]
        if stats.timestamped and stats.first_place is not None and stats.last_place is not None:
            near = SEALED_ROWS * (stats.last_place - stats.first_place) // stats.rows
            for low, high in runs((span for _, span in spans if span[0] <= stats.last_place), near):
                extents = blocks.SEGMENTS.extents(connection, model.id, low, high)
                self._load(runs(((extent.first_row, extent.last_row) for extent in extents), 1))
        self.timeline = self._timeline()
        if stats.timestamped and not self._matcher.interval:
            ends = {
                end for each, (low, end) in spans if self._matcher.lacks_clock(each) or self._lacks_spacing(low, end)
            }
            around = [e for end in ends for e in blocks.SEGMENTS.around(connection, model.id, end, SPACING_ROWS)]
            if around:
                self._load(runs(((extent.first_row, extent.last_row) for extent in around), 1))
                self.timeline = self._timeline()

    def _load(self, spans: Iterable[tuple[int, int]]) -> None:
        for low, high in spans:
            self._stored += blocks.by_row(self._locked.connection, self._locked.model.id, low, high)

    def _timeline(self) -> Timeline:
        self._stretches: list[Stretch] = []
        for stretch in (*sorted(self._stored, key=lambda stretch: stretch.first), *self._fresh):
            seen = stretch.block_of(self._stretches[-1].end) if self._stretches else 0
            if seen < len(stretch.blocks):
                self._stretches.append(stretch.of_blocks(seen, len(stretch.blocks)))
        self._firsts = [stretch.first for stretch in self._stretches]
        stats, none = self._locked.model.stats, np.empty(0, np.int64)
        places = np.concatenate([none, *(stretch.predictions.places for stretch in self._stretches)])
        numbers = np.concatenate([none, *(np.arange(stretch.first, stretch.end) for stretch in self._stretches)])
        status = np.concatenate([none.astype(np.uint8), *(stretch.row_status for stretch in self._stretches)])
        order = places.argsort(kind="stable")
        timestamped = self._fresh[0].predictions.times is not None if self._fresh else bool(stats.timestamped)
        newest = [place for place in (stats.last_place, *places[order[-1:]].tolist()) if place is not None]
        return Timeline(
            places=places[order],
            numbers=numbers[order],
            status=status[order],
            timestamped=timestamped,
            row_count=self._fresh[-1].end if self._fresh else stats.rows,
            newest_time=max(newest, default=None) if timestamped else None,
        )

    def _lacks_spacing(self, low: int, end: int) -> bool:
        """Whether a sample falls between rows, and those that tell the spacing there may not be at hand."""
        places, numbers = self.timeline.places, self.timeline.numbers
        stop = int(places.searchsorted(end, "right"))
        if (stop and places.item(stop - 1) >= low) or end > (self.timeline.newest_time or 0):
            return False
        return not SPACING_ROWS <= stop < len(places) or numbers[stop] - numbers[stop - SPACING_ROWS] != SPACING_ROWS

    def join(self, result: LabResult) -> Joined:
        match = self._matcher.match(result, self.timeline)
        if not match.rows:
            return Joined(match, rows_seq=0, known_through=0, issued=None)
        last = self._holder(row := max(match.rows))
        return Joined(
            match,
            rows_seq=last.seqs.item(last.block_of(row)) or FAR,
            known_through=self._holder(match.rows[-1]).known_through,
            issued=self._issued(match.rows, result.value) if match.outcome == MATCHED else None,
        )

    def _holder(self, row: int) -> Stretch:
        return self._stretches[bisect_right(self._firsts, row) - 1]

    def _issued(self, rows: Sequence[int], value: Label | None) -> Issued | None:
        # Classes do not average, so a window's last row speaks for it.
        rows = rows if self._regression else rows[-1:]
        answers = [(holder := self._holder(row)).predictions.value.item(row - holder.first) for row in rows]
        if value is None or any(answer != answer for answer in answers):
            return None
        issued, index = holder.predictions, rows[-1] - holder.first
        if not self._regression:
            return Issued(predicted=issued.classes[int(answers[-1])], half_width=None, last=None, usual=None)
        predicted, half_width = answers[0] if len(rows) == 1 else float(np.mean(answers)), issued.half_width
        if issued.lower is not None and issued.upper is not None:
            # An interval need not be symmetric, so it is the side towards the label that has to reach it.
            half_width = abs((issued.upper if float(value) >= predicted else issued.lower).item(index) - answers[-1])
        return Issued(predicted, half_width=half_width if half_width == half_width else None, last=None, usual=None)
