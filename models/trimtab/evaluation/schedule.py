"""When a backtest predicts which rows, and when it reveals which labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Ints
from trimtab.config import ModelConfig, micros
from trimtab.engine.feed import Admitted
from trimtab.engine.lab_results import MATCHED, TOO_OLD, WAITING, Matcher, Timeline, label_key, supersedes, unfit
from trimtab.engine.rows import STATUS_NAMES
from trimtab.errors import InputError, Warnings
from trimtab.readings import Label, LabResult

_HISTORY_SHARE = 0.2
_SPACING_ROWS = 101


@dataclass(slots=True)
class Sample:
    """A label with its rows."""

    value: Label | None
    rows: Sequence[int]


@dataclass(frozen=True, slots=True)
class Arrival:
    after: int
    """How many rows have been predicted by then."""
    sample: int
    value: Label | None
    rows: Sequence[int]
    """Empty if the result takes back an earlier one."""


@dataclass(frozen=True)
class Schedule:
    stops: list[int]
    """Where each block of rows ends."""
    arrivals: list[Arrival]
    truth: list[Sample]
    """Every sample as it finally stood, revealed or not."""
    scored_from: int

    def by_block(self) -> list[list[Arrival]]:
        """The labels that come after each block of rows."""
        ends = np.searchsorted([arrival.after for arrival in self.arrivals], self.stops, "right").tolist()
        return [self.arrivals[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def plan(
    admitted: Admitted,
    lab: Sequence[LabResult],
    config: ModelConfig,
    warnings: Warnings,
    label_first: int | None = None,
    label_every: int | None = None,
    label_delay: int = 0,
) -> Schedule:
    count, size = len(admitted.rows), config.batch_size
    if (label_first or 0) < 0 or label_delay < 0 or (label_every is not None and label_every < 1):
        raise InputError("label_every must be at least 1, and label_first and label_delay at least 0.")
    if admitted.rows.times is not None and not label_delay and lab and all(result.result_at is None for result in lab):
        instant = "The lab results have no result times, so they count as known at once. That flatters every model."
        warnings.add("no_result_times", f"{instant} Give the lab's usual delay, in rows, as the label delay.")
    results = [*admitted.labels, *as_reported(lab)]
    joiner = _Joiner(admitted, config, warnings)

    numbers: dict[object, int] = {}
    standing: list[LabResult] = []
    truth: list[Sample] = []
    revealed: dict[int, int] = {}
    arrivals, cuts = [], {count, min(label_first or count, count)}
    for place, result in enumerate(results):
        sample = numbers.setdefault(label_key(result), len(truth))
        window = joiner.rows_of(result, revision=sample < len(truth))
        value = result.value if window else None
        if sample == len(truth):
            standing.append(result)
            truth.append(Sample(value, window))
        elif not supersedes(result, standing[sample]) or truth[sample] == Sample(value, window):
            continue
        else:
            standing[sample], truth[sample] = result, Sample(value, window)
        row = window[-1] if window else -1
        after = row + 1
        if window and (label_first is None or row >= label_first):
            hidden = (row + 1) % label_every if label_every else label_first is not None
            if hidden and sample not in revealed:
                continue
            after += label_delay
        elif not window and sample not in revealed:
            continue
        if (reported := result.result_at or result.sampled_at) is not None and admitted.rows.times is not None:
            after = max(after, int(admitted.rows.times.searchsorted(reported, "right")))
        # A revision with no time of its own cannot come before the result that it revises.
        after = revealed[sample] = max(after, revealed.get(sample, 0))
        if label_every or result.result_at is not None or (label_delay and place >= len(admitted.labels)):
            cuts.add(min(after, count))
        arrivals.append(Arrival(after, sample, value, window))

    scored_from = size
    if label_first is not None:
        scored_from = label_first
    elif label_every or lab:
        scored_from = int(_HISTORY_SHARE * count)
    arrivals.sort(key=lambda arrival: arrival.after)
    return Schedule(_stops(np.array(sorted(cuts - {0})), size), arrivals, truth, scored_from)


def _stops(cuts: Ints, size: int) -> list[int]:
    """The cuts, with more between them so that no block is longer than `size`."""
    starts = [0, *cuts[:-1].tolist()]
    return [
        stop
        for start, end in zip(starts, cuts.tolist(), strict=True)
        for stop in (*range(start + size, end, size), end)
    ]


def as_reported(lab: Sequence[LabResult]) -> list[LabResult]:
    """By result time. A line without one stays after the earlier lines of its sample."""
    latest: dict[str, int] = {}
    times = []
    for result in lab:
        key = label_key(result)
        times.append(latest.get(key, -(2**63)) if result.result_at is None else result.result_at)
        latest[key] = max(times[-1], latest.get(key, times[-1]))
    return [lab[line] for line in np.argsort(times, kind="stable").tolist()]


class _Joiner:
    def __init__(self, admitted: Admitted, config: ModelConfig, warnings: Warnings) -> None:
        self.config, self.warnings, self.newest = config, warnings, admitted.feed.newest_time
        self.timeline = Timeline(admitted.rows.places, admitted.rows.status)
        self.matcher, self.max_age = Matcher.of(config, 0), micros(config.labels.max_age)

    def rows_of(self, result: LabResult, revision: bool) -> Sequence[int]:
        """The rows that a result describes; none if it cannot be used."""
        outcome, rows = unfit(result, self.config), []
        if outcome is None and result.row is not None:
            status = self.timeline.status
            if not 0 <= result.row < len(status):
                raise InputError(f"A label names row {result.row}, but the rows are 0 to {len(status) - 1}.")
            unusable = status.item(result.row)
            outcome, rows = STATUS_NAMES[unusable] if unusable else MATCHED, [result.row]
        elif outcome is None:
            outcome, rows = self._by_time(result, revision)
        if outcome == MATCHED:
            return rows
        reason = "no rows at the sample time" if outcome == WAITING else outcome.replace("_", " ")
        self.warnings.add("label_unused", f"Labels not used: {reason}.")
        return []

    def _by_time(self, result: LabResult, revision: bool) -> tuple[str, list[int]]:
        if result.sampled_at is None:
            raise InputError("A lab result must name its row or its sample time.")
        if self.newest is None:
            raise InputError("The lab results have sample times, but the readings have no times to match them to.")
        if self.max_age and not revision and (result.result_at or 0) - result.sampled_at > self.max_age:
            return TOO_OLD, []
        outcome, rows = self.matcher.match(result.sampled_at, self.timeline, self.newest)
        if outcome == WAITING and not self.matcher.gridded:
            # The sample lies between rows. How far a row reaches is judged by the spacing then, not by later rows.
            stop = self.timeline.times.searchsorted(result.sampled_at, "right")
            gaps = np.sort(np.diff(self.timeline.times[max(stop - _SPACING_ROWS, 0) : max(stop, 2)]))
            matcher = Matcher.of(self.config, int(gaps[len(gaps) // 2]) if len(gaps) else 0)
            outcome, rows = matcher.match(result.sampled_at, self.timeline, self.newest)
        return outcome, rows.tolist()
