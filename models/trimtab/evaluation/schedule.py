"""When a backtest predicts which rows, and when it reveals which labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Ints
from trimtab.config import ModelConfig, micros
from trimtab.engine.feed import Admitted
from trimtab.engine.lab_results import MATCHED, TOO_OLD, Matcher, Timeline, label_key, supersedes, unfit
from trimtab.engine.rows import STATUS_NAMES, Status
from trimtab.errors import InputError, Warnings
from trimtab.readings import Label, LabResult

_HISTORY_SHARE = 0.2


@dataclass(slots=True)
class Sample:
    """A label with its rows. A retest changes it in place, as it does in the service's log."""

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
    results = [*admitted.labels, *sorted(lab, key=lambda result: result.result_at or 0)]
    windows = _windows(results, admitted, config, warnings)

    numbers: dict[object, int] = {}
    standing: list[LabResult] = []
    truth: list[Sample] = []
    arrivals, cuts = [], {count, min(label_first or count, count)}
    for result, window in zip(results, windows, strict=True):
        sample = numbers.setdefault(result.row if result.row is not None else label_key(result), len(truth))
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
        if label_first is None or row >= label_first:
            if label_every is None and label_first is not None:
                continue
            if label_every and window and (row + 1) % label_every:
                continue
            after += label_delay
        if (reported := result.result_at or result.sampled_at) is not None and admitted.rows.times is not None:
            after = max(after, int(admitted.rows.times.searchsorted(reported, "right")))
        if label_every or result.result_at is not None:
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


def _windows(
    results: Sequence[LabResult], admitted: Admitted, config: ModelConfig, warnings: Warnings
) -> list[Sequence[int]]:
    """Each result's rows; none if it cannot be used."""
    rows, feed = admitted.rows, admitted.feed
    matcher, max_age = Matcher.of(config, feed.spacing), micros(config.labels.max_age)
    timeline = Timeline(rows.places, rows.numbers, rows.status)
    status = rows.status.tolist()
    windows: list[Sequence[int]] = []
    for result in results:
        outcome, window = unfit(result, config), []
        if outcome is None and result.row is not None:
            if not 0 <= result.row < len(status):
                raise InputError(f"A label names row {result.row}, but the rows are 0 to {len(status) - 1}.")
            outcome = MATCHED if status[result.row] == Status.OK else STATUS_NAMES[status[result.row]]
            window = [result.row]
        elif outcome is None:
            if result.sampled_at is None or feed.newest_time is None:
                raise InputError("The lab results have sample times, but the readings have no times to match them to.")
            outcome, found = matcher.match(result.sampled_at, timeline, feed.newest_time)
            window = found.tolist()
            if max_age and (result.result_at or 0) - result.sampled_at > max_age:
                outcome = TOO_OLD
        if outcome != MATCHED:
            reason = "no rows at the sample time" if outcome == "waiting" else outcome.replace("_", " ")
            warnings.add("label_unused", f"Labels not used: {reason}.")
        windows.append(window if outcome == MATCHED else [])
    return windows
