"""When not to learn: the plant is stopped or settling, a reading is impossible, or a tag has frozen."""

from dataclasses import field

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import Condition, InputConfig, micros
from trimtab.base.errors import Warnings
from trimtab.base.limits import without_huge
from trimtab.base.readings import Table
from trimtab.base.rows import Status, Statuses
from trimtab.base.snapshot import record


@record("screening")
class Screening:
    conditions: dict[str, float] = field(default_factory=dict)
    """The last good reading of each tag in the running condition."""
    repeats: dict[str, tuple[float, int]] = field(default_factory=dict)
    """Each watched tag's last reading, and for how many rows it has stood."""
    frozen: tuple[str, ...] = ()
    running: bool = True
    started_at: int | None = None
    """The time of the first row after the last shutdown."""


def screen(
    state: Screening, table: Table, features: tuple[str, ...], config: InputConfig, warnings: Warnings
) -> tuple[Screening, Floats, Statuses]:
    """Each row's status, and the table's values without the impossible ones."""
    values = without_huge(table.values, warnings)
    columns = {tag: column for column, tag in enumerate(table.tags)}
    status = np.zeros(len(table), np.uint8)
    missing = np.isnan(values)
    if missing.any():
        status[missing[:, [columns[tag] for tag in features]].all(axis=1)] = Status.NO_DATA

    conditions = {}
    running = np.ones(len(table), bool)
    for condition in config.conditions:
        readings = _carried(values[:, columns[condition.tag]], state.conditions.get(condition.tag, np.nan))
        unknown = f"The running condition's tag {condition.tag!r} has not been seen, so the plant counts as running."
        warnings.add("condition_unknown", unknown, int(np.isnan(readings).sum()))
        running &= np.isnan(readings) | _holds(condition, readings)
        conditions[condition.tag] = float(readings[-1])

    repeats, frozen = {}, []
    if config.frozen_after and running.any():
        rows = np.flatnonzero(running)
        for tag in (tag for tag in features if tag not in config.frozen_exempt):
            readings = values[rows, columns[tag]]
            stood = _rows_unchanged(readings, *state.repeats.get(tag, (np.nan, 0)))
            stuck = rows[stood >= config.frozen_after]
            status[stuck] = Status.FROZEN_INPUT
            warnings.add("frozen_input", f"{tag!r} has not moved for {config.frozen_after} rows.", len(stuck))
            repeats[tag] = (float(readings[-1]), int(stood[-1]))
            if stood[-1] >= config.frozen_after and running[-1]:
                frozen.append(tag)
    elif config.frozen_after:
        repeats = state.repeats

    for tag, (low, high) in config.ranges.items():
        if tag in features:
            readings = values[:, columns[tag]]
            outside = (readings < (-np.inf if low is None else low)) | (readings > (np.inf if high is None else high))
            if outside.any():
                values = values.copy() if values is table.values else values
                values[outside, columns[tag]] = np.nan
                status[outside] = Status.OUT_OF_RANGE
                warnings.add("out_of_range", f"{tag!r} is outside its valid range.", int((outside & running).sum()))

    started_at = state.started_at
    if config.settle and (table.times is None or not config.conditions):
        warnings.add("settle_unused", "`input.settle` does nothing without `input.running` and rows that have times.")
    elif config.settle and table.times is not None:
        settling, started_at = _settling(state, running, table.times, micros(config.settle))
        status[settling & (status != Status.NO_DATA)] = Status.SETTLING

    status[~running] = Status.NOT_RUNNING
    return Screening(conditions, repeats, tuple(frozen), bool(running[-1]), started_at), values, status


def _settling(state: Screening, running: Bools, times: Ints, settle: int) -> tuple[Bools, int | None]:
    """Which rows lie within `settle` of a start-up, and the time of the last start-up."""
    never = np.iinfo(np.int64).min
    starts = running & ~np.concatenate([[state.running], running[:-1]])
    started = np.maximum.accumulate(np.where(starts, times, never if state.started_at is None else state.started_at))
    return times - settle < started, None if started[-1] == never else started.item(-1)


def _holds(condition: Condition, readings: Floats) -> Bools:
    holds = np.ones(len(readings), bool)
    if condition.above is not None:
        holds &= readings > condition.above
    if condition.below is not None:
        holds &= readings < condition.below
    if condition.equals is not None:
        holds &= readings == condition.equals
    return holds


def _carried(readings: Floats, before: float) -> Floats:
    """Each missing reading replaced by the last good one."""
    padded = np.concatenate([[before], readings])
    return padded[np.maximum.accumulate(np.where(np.isnan(padded), 0, np.arange(len(padded))))][1:]


def _rows_unchanged(readings: Floats, before: float, count: int) -> Floats:
    index = np.arange(len(readings))
    moved = readings != np.concatenate([[before], readings[:-1]])
    return np.asarray(index + 1 - np.maximum.accumulate(np.where(moved, index, -count)))
