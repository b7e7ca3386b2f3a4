"""The form of chart data, for a live model and a backtest alike: one list for each figure, beside a list of times.

Times are milliseconds since 1970, or row numbers. A point stands for the `width` that starts at its time, and keeps
the extremes within it, so that spikes survive. With a width of 0 it is a single row or label.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from trimtab.base.adapter import Note
from trimtab.labels.scores import Tally, merged
from trimtab_service.core.advance.sums import Buckets, coarser, note_sums
from trimtab_service.core.log.spans import runs

MOST_ROWS, MOST_LABELS = 1500, 600
"""Up to this many are given one by one."""
LINE_POINTS, BAR_POINTS, ERROR_POINTS = 1000, 200, 80
_FINEST_TIME = 125_000
_LABELS_A_SHARE, _FEWEST_POINTS = 5, 10

Cell = float | str | Tally | None
Columns = dict[str, int | Sequence[Cell]]
"""`width`, and a list for `time` and for each figure."""


class Frame(TypedDict):
    timestamped: bool
    start: int
    end: int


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

    def frame(self) -> Frame:
        return {"timestamped": self.timestamped, "start": self.low // self.unit, "end": self.high // self.unit}

    def columns(self, buckets: Buckets, width: int, *keys: str) -> Columns:
        kept = {start: buckets[start] for start in sorted(buckets) if any(key in buckets[start] for key in keys)}
        columns = {key.removeprefix("max_"): [sums.get(key) for sums in kept.values()] for key in keys}
        return {"width": width // self.unit, "time": [start // self.unit for start in kept], **columns}

    def predictions(self, buckets: Buckets, width: int, regression: bool) -> Columns:
        if not regression:
            width = self.width(BAR_POINTS, width)
            return self.columns(coarser(buckets, width), width, "rows", "stopped", "doubtful", "classes", "label_free")
        points = {start: sums | _line_point(sums) for start, sums in buckets.items()}
        line = "mean", "min", "max", "lower", "upper"
        return self.columns(points, width, "rows", "stopped", "doubtful", *line, "max_off_spec")

    def labels(self, buckets: Buckets, width: int, regression: bool) -> Columns:
        width = self.width(BAR_POINTS, width)
        return self.columns(coarser(buckets, width), width, "labels", *(("min", "max") if regression else ("classes",)))

    def drift(self, buckets: Buckets, width: int) -> Columns:
        return self.columns(buckets, width, "max_t2", "max_spe", "max_tag", "max_kl")

    def mechanisms(self, buckets: Buckets, width: int) -> Columns:
        width = self.width(BAR_POINTS, width)
        return self.columns(coarser(buckets, width), width, "mechanisms", "corrections")

    def alarms(self, placed: Iterable[tuple[int, Note]], on_before: Iterable[str] = ()) -> list[list[int]]:
        """The spans in which any alarm was on, from their starts and ends in order. Each kind has one at a time."""
        since, spans = dict.fromkeys(on_before, self.low), []
        for place, note in placed:
            if note["state"] == "start":
                since.setdefault(note["alarm"], place)
            elif note["alarm"] in since:
                spans.append((since.pop(note["alarm"]), place))
        return self.spans([*spans, *((start, self.high) for start in since.values())])

    def spans(self, spans: Iterable[tuple[int, int]]) -> list[list[int]]:
        """Those that a chart could not tell apart are joined."""
        return [[start // self.unit, end // self.unit] for start, end in runs(list(spans), self.width(LINE_POINTS))]


def _line_point(sums: Tally) -> Tally:
    if not sums.get("answered"):
        return {}
    return {"mean": sums["total"] / sums["answered"], "lower": sums.get("min_lower"), "upper": sums.get("max_upper")}


def note_buckets(placed: Iterable[tuple[int, Note]], width: int) -> Buckets:
    buckets: Buckets = {}
    for place, note in placed:
        start = place // width * width
        buckets[start] = merged([buckets.get(start, {}), note_sums(note)])
    return buckets
