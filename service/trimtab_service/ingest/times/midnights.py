"""Some loggers give 00:00 the date of the day that it ends. Taken as it stands, it would show a model the future."""

import numpy as np

from trimtab.base.arrays import Bools, Ints
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.times.dates import DAY, HOUR, NONE
from trimtab_service.ingest.times.zones import clock_at

_SLACK = 1.5


def day_ends(clocks: Ints, series: Ints, context: Context, *, is_local: bool) -> Bools:
    """Which of these clock times are midnights that end their date. The times of each of `series` are in order."""
    is_midnight: Bools = clocks % DAY == 0
    if not is_midnight.any() or (is_midnight.all() and clocks.min() < clocks.max()):
        return np.zeros(len(clocks), bool)
    ends, starts = _by_neighbours(clocks, series)
    if len(ends) and len(starts):
        return np.isin(clocks, np.setdiff1d(ends, starts))
    if not is_local:
        return is_midnight & bool(len(ends))
    question = _question(context)
    shown = "ends" if len(ends) else "starts" if len(starts) else _by_feed(int(clocks[is_midnight][0]), context)
    if shown:
        context.prove(question, shown)
    return is_midnight & ((shown or context.recall(question)) == "ends")


def _question(context: Context) -> str:
    return f"midnight in {context.found.format}"


def _by_neighbours(clocks: Ints, series: Ints) -> tuple[Ints, Ints]:
    """The midnights that their neighbours show to end a day, and those that they show to start one."""
    order = np.argsort(series, kind="stable")
    clocks, series = clocks[order], series[order]
    is_new = np.append(True, (np.diff(clocks) != 0) | (np.diff(series) != 0))
    clocks, series = clocks[is_new], series[is_new]
    by_day = clocks % DAY != 0
    steps = np.diff(clocks[by_day])[np.diff(series[by_day]) == 0]
    if np.sign(steps).sum() < 0:
        clocks, series, by_day, steps = clocks[::-1], series[::-1], by_day[::-1], -steps
    step = np.median(steps) if len(steps) else HOUR
    is_joined, midnights = np.diff(series) == 0, clocks[~by_day]
    before = np.append(NONE, np.where(is_joined, clocks[:-1], NONE))[~by_day] - midnights
    after = np.append(np.where(is_joined, clocks[1:], -NONE), -NONE)[~by_day] - midnights
    ends = (before > max(DAY - _SLACK * step, 0)) & (before < DAY) & (after > DAY)
    starts = ~ends & (((before > -DAY) & (before < 0)) | ((after > 0) & (after < DAY)))
    if not starts.any() and step <= HOUR:
        ends |= (before < NONE // 2) & (after == DAY + step)
    is_in_order = 10 * np.count_nonzero(steps < 0) <= len(steps)
    return midnights[ends & is_in_order], midnights[starts]


def _by_feed(midnight: int, context: Context) -> str | None:
    """A request may hold one row, whose neighbour is the feed's newest."""
    newest, spacing, _ = context.memory.position
    if newest is None or context.sender == "lab":
        return None
    before = clock_at(newest, context.zone) - midnight
    if max(DAY - _SLACK * (spacing or HOUR), 0) < before < DAY and "starts" not in context.answers(_question(context)):
        return "ends"
    return "starts" if -DAY < before < 0 else None
