"""Which lab result counts, and which rows it describes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Ints
from trimtab.config import ModelConfig, micros
from trimtab.engine.rows import STATUS_NAMES, Status, Statuses
from trimtab.readings import LabResult

# What became of a label. It can also be the status of its rows, such as `not_running`.
MATCHED = "matched"
WAITING = "waiting"
WITHDRAWN = "withdrawn"
DISCARDED = "discarded"
BOUND = "bound"
IMPOSSIBLE = "impossible"
TOO_OLD = "too_old"


def label_key(result: LabResult) -> str:
    if result.sample_id is not None:
        return f"s:{result.sample_id}"
    return f"r:{result.row}" if result.sampled_at is None else f"t:{result.sampled_at}"


def supersedes(new: LabResult, old: LabResult) -> bool:
    """The latest result time wins, else the latest arrival."""
    return new.result_at is None or old.result_at is None or new.result_at >= old.result_at


def latest(results: Iterable[LabResult]) -> dict[str, LabResult]:
    """The result that stands for each sample."""
    standing: dict[str, LabResult] = {}
    for result in results:
        key = label_key(result)
        if key not in standing or supersedes(result, standing[key]):
            standing[key] = result
    return standing


def unfit(result: LabResult, config: ModelConfig) -> str | None:
    """Why a result is nothing to learn from, whatever its rows."""
    if result.value is None:
        return WITHDRAWN
    if result.qualifier in ("<", ">"):
        return BOUND
    if config.task == "regression" and config.target in config.input.ranges:
        low, high = config.input.ranges[config.target]
        if (low is not None and float(result.value) < low) or (high is not None and float(result.value) > high):
            return IMPOSSIBLE
    return None


@dataclass(frozen=True)
class Timeline:
    """Some of a model's rows, in time order."""

    times: Ints
    status: Statuses


@dataclass(frozen=True)
class Matcher:
    """Finds a sample's rows: the window that ends one dead time before it was taken."""

    dead_time: int
    window: int
    reach: int
    """How long after a row a sample still belongs to it."""
    gridded: bool

    @classmethod
    def of(cls, config: ModelConfig, spacing: int) -> "Matcher":
        interval = micros(config.input.interval)
        reach = interval or max(2 * spacing, 1)
        return cls(micros(config.labels.dead_time), micros(config.labels.window), reach, interval > 0)

    def span(self, sampled_at: int) -> tuple[int, int]:
        """The first and last time that the sample's rows can have."""
        end = sampled_at - self.dead_time
        return end - max(self.window, self.reach) + 1, end

    def match(self, sampled_at: int, timeline: Timeline, newest: int) -> tuple[str, Ints]:
        """The outcome, and the sample's rows as places in the timeline."""
        end = sampled_at - self.dead_time
        stop = int(timeline.times.searchsorted(end, "right"))
        complete = newest > end - self.reach if self.gridded else newest >= end
        if not complete or not stop or end - timeline.times[stop - 1] >= max(self.window, self.reach):
            return WAITING, np.empty(0, np.int64)
        start = min(stop - 1, int(timeline.times.searchsorted(end - self.window, "right")))
        return usable_rows(timeline.status, np.arange(start, stop))


def usable_rows(status: Statuses, window: Ints) -> tuple[str, Ints]:
    """A window is learned from if most of its rows are fit; otherwise the outcome is what was wrong with them."""
    fit = status[window] == Status.OK
    if 2 * fit.sum() > len(window):
        return MATCHED, window[fit]
    return STATUS_NAMES[status[window[~fit][-1]]], window
