"""The form of chart data, for a live model and a backtest alike: one list for each figure, beside a list of times.

Times are milliseconds since 1970, or row numbers. A point stands for the `width` that starts at its time, and keeps
the extremes within it, so that spikes survive. With a width of 0 it is a single row or label.
"""

from dataclasses import dataclass
from typing import Any

from trimtab_service.core.advance.sums import Buckets

MOST_ROWS, MOST_LABELS = 1500, 600
"""Up to this many are given one by one."""
LINE_POINTS, BAR_POINTS, ERROR_POINTS = 1000, 200, 80
_FINEST_TIME = 125_000
_LABELS_A_SHARE, _FEWEST_POINTS = 5, 10

Columns = dict[str, Any]
"""`width`, and a list for `time` and for each figure."""


@dataclass(frozen=True)
class Axis:
    """A span of places: microseconds, or row numbers."""

    low: int
    high: int
    timestamped: bool

    @property
    def unit(self) -> int:
        return 1000 if self.timestamped else 1

    def width(self, points: int, least: int = 0) -> int:
        """The narrowest doubling of `least` that gives no more points. So buckets stand still as a live span moves."""
        least = least or (_FINEST_TIME if self.timestamped else 1)
        return least << ((self.high - self.low) // (points * least)).bit_length()

    def error_width(self, scored: int, regression: bool, least: int = 0) -> int:
        """A share of wrong answers says little until each point has several labels."""
        points = ERROR_POINTS if regression else min(max(scored // _LABELS_A_SHARE, _FEWEST_POINTS), ERROR_POINTS)
        return self.width(points, least)

    def columns(self, buckets: Buckets, width: int, *keys: str) -> Columns:
        kept = {start: buckets[start] for start in sorted(buckets) if any(key in buckets[start] for key in keys)}
        columns = {key.removeprefix("max_"): [sums.get(key) for sums in kept.values()] for key in keys}
        return {"width": width // self.unit, "time": [start // self.unit for start in kept], **columns}
