"""The dead time, found from the labels and kept up to date."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.ranges import usual_ranges
from trimtab.base.snapshot import record
from trimtab.delays.archive import Archive
from trimtab.delays.bands import REACH
from trimtab.delays.change import change, refined
from trimtab.delays.evidence import LabelledBands
from trimtab.delays.response import Response
from trimtab.delays.search import Finding, likeliest

_FIRST_SEARCH = 20
_LONGEST_WAIT = 150
_REFINING_LABELS = 60
_CHECK_LABELS, _CHECK_ROWS = 5, 400


@record("delays.finder")
class DelayFinder:
    archive: Archive
    ranges: Floats
    """(2, tags): each tag's usual readings at the last search."""
    classes: bool
    """Whether the labels are class numbers."""
    response: Response = Response()
    focus: Response = Response()
    """Where the bands of new rows should be narrow."""
    search_due: int = _FIRST_SEARCH
    checked: tuple[int, int] = (0, 0)
    """The archive's count of labels and its last row, when a change was last looked for."""
    changed_at: int = 0
    """The row at which the dead time last changed."""

    @classmethod
    def start(cls, inputs: Inputs, y: NDArray[Any], *, classes: bool = False) -> "DelayFinder":
        return cls(Archive.start(inputs.x), usual_ranges(inputs.x), classes).extended(inputs, y)

    def extended(self, inputs: Inputs, y: NDArray[Any]) -> "DelayFinder":
        """Take in labels. `response` stays the same object unless it changes."""
        finder = replace(self, archive=self.archive.extended(inputs, y))
        kept, row = finder.archive.kept, finder.archive.last_row
        if kept >= self.search_due:
            return finder._followed()._searched()
        if kept >= self.checked[0] + _CHECK_LABELS and row >= self.checked[1] + _CHECK_ROWS:
            return finder._followed()
        return finder

    def _sample(self) -> tuple[LabelledBands, Ints]:
        rows, y, edges = self.archive.labels()
        order, ranges = rows.argsort(kind="stable"), self.ranges - self.archive.offsets
        # A feed's first rows have no real past. They are left out as soon as they can be spared.
        order = order[
            min(
                np.count_nonzero(rows < min(REACH, rows.max() // 4)), len(rows) // 2, max(len(rows) - _FIRST_SEARCH, 0)
            ) :
        ]
        return LabelledBands.of(self.archive.bands.newest()[order], ranges, edges[order], y[order], self.classes), rows[
            order
        ]

    def _searched(self) -> "DelayFinder":
        finder, kept = replace(self, ranges=usual_ranges(self.archive.readings())), self.archive.kept
        sample, standing = finder._sample()[0], Finding(self.response, self.focus)
        found = likeliest(sample, standing, self.archive.dense, self.classes) if sample.targets.size else standing
        settled = found.response.key == self.response.key
        due = kept + min(
            kept // (4 if found.promising or not settled else 1 if self.archive.dense else 2), _LONGEST_WAIT
        )
        return replace(finder, response=self.response if settled else found.response, focus=found.focus, search_due=due)

    def _followed(self) -> "DelayFinder":
        """Follow a dead time that has changed."""
        finder = replace(self, checked=(self.archive.kept, self.archive.last_row))
        if self.archive.dense:
            # The archive then turns over so fast that the next search will do.
            return finder
        sample, rows = self._sample()
        if not sample.targets.size:
            return finder
        newer = int(np.count_nonzero(rows >= self.changed_at))
        if changed := change(sample, rows, self.response):
            delay, newer = changed
        elif 0 < newer <= min(_REFINING_LABELS, len(rows) // 2):
            delay = refined(sample, self.response, newer)
        else:
            return finder
        if delay == self.response.delay:
            return finder
        response, row = replace(self.response, delay=delay), rows.item(-newer)
        archive = self.archive.shifted(delay - self.response.delay, row)
        return replace(finder, archive=archive, response=response, focus=response, changed_at=row)
