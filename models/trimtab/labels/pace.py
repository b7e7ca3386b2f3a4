"""The lab's pace, which is the clock that verdicts and warnings keep."""

from functools import cached_property
from statistics import median_low

from trimtab.base.snapshot import record

LEAST_GAP = 10
"""In rows. Labels that lie closer say much the same thing, so only one of them is counted."""
_GAPS_KEPT = 9


@record("lab-pace")
class LabPace:
    row: int = -LEAST_GAP
    """Of the last label that was counted."""
    counted: int = 0
    gaps: tuple[int, ...] = ()

    @cached_property
    def gap(self) -> int:
        """The usual number of rows from one counted label to the next."""
        return median_low(self.gaps) if self.gaps else LEAST_GAP

    def counts(self, row: int) -> bool:
        return abs(row - self.row) >= LEAST_GAP

    def after(self, row: int) -> "LabPace":
        """Count the label of this row."""
        gaps = (*self.gaps[1 - _GAPS_KEPT :], abs(row - self.row)) if self.counted else ()
        return LabPace(row=row, counted=self.counted + 1, gaps=gaps)
