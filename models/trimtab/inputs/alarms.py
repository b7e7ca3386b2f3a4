"""Alarms as events with a start and an end."""

from typing import Any, Literal

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.inputs.reference import SPE, T2, TAGS, Reference, distances

Ending = Literal["passed", "learned", "renamed"]

_CLEAR = 0.7
_CALM_ROWS = 100
_RENAME = 1.2

_STARTS = {
    "t2": "Inputs unlike the training data: the process is running outside its usual range.",
    "spe": "Inputs unlike the training data: the tags no longer move together as they did.",
    "tag": "Inputs unlike the training data: {tag} reads {side} than the other tags imply.",
    "error": "Errors against the labels have grown.",
}
_ENDS = {
    "t2": "The process is back within its usual range.",
    "spe": "The tags move together as usual again.",
    "tag": "{tag} agrees with the other tags again.",
    "error": "Errors against the labels are back near their earlier level.",
}
_LEARNED = {
    "t2": "Labels have come from the new operating range, so it now counts as usual.",
    "spe": "Labels have come since the tags changed how they move together, so that now counts as usual.",
    "tag": "{tag} has stayed off for so long, with labels coming, that its readings now count as usual.",
    "error": "Errors have stayed higher for so long that their new level now counts as usual.",
}
_RENAMED = "Another tag now explains the unusual inputs better than {tag} does."


@record("monitor-alarm")
class Alarm:
    alarm: Literal["t2", "spe", "tag", "error"]
    since_row: int
    tag: int = -1
    high: bool = True

    @property
    def column(self) -> int:
        """The column of a trace that an input alarm is about."""
        return TAGS + self.tag if self.alarm == "tag" else T2 if self.alarm == "t2" else SPE

    def describe(self, tags: tuple[str, ...]) -> dict[str, Any]:
        tag = tags[self.tag] if self.alarm == "tag" else None
        message = _STARTS[self.alarm].format(tag=tag, side="higher" if self.high else "lower")
        return {"alarm": self.alarm, "tag": tag, "since_row": self.since_row, "message": message}

    def started(self, tags: tuple[str, ...]) -> Note:
        return {"kind": "alarm", "row": self.since_row, "state": "start", **self.describe(tags)}

    def ended(self, tags: tuple[str, ...], row: int, why: Ending) -> Note:
        note = {**self.started(tags), "row": row, "state": "end", "reason": why}
        wording = {"passed": _ENDS[self.alarm], "learned": _LEARNED[self.alarm], "renamed": _RENAMED}[why]
        return {**note, "message": wording.format(tag=note["tag"])}


def switches(
    trace: Floats, reference: Reference, alarms: tuple[Alarm | None, ...], calm: tuple[int, ...]
) -> tuple[list[list[int]], tuple[int, ...]]:
    """Where the T², SPE and tag alarms switch, as (row of the trace, which of the three, its new column or -1).

    An alarm starts at its limit, and ends after many rows well below it; `calm` counts those rows.
    """
    raised = np.array([alarm.column if alarm else -1 for alarm in alarms] + list(calm))
    changes = _switches(
        trace,
        raised,
        reference.limits,
        reference.axes,
        reference.variances,
        reference.residual_scale,
        reference.usual_distance,
    )
    return changes.tolist(), tuple(raised[3:].tolist())


@compiled
def _switches(
    trace: Floats, status: Ints, limits: Floats, axes: Floats, variances: Floats, residual_scale: Floats, usual: float
) -> Ints:
    raised, calm = status[:3], status[3:]
    changes, count = np.empty((3 * len(trace), 3), np.int64), 0
    for i in range(len(trace)):
        for alarm in range(3):
            old = new = raised[alarm]
            if old >= 0:
                calm[alarm] = calm[alarm] + 1 if abs(trace[i, old]) < _CLEAR * limits[old] else 0
                if calm[alarm] >= _CALM_ROWS:
                    new = -1
            if alarm < TAGS:
                if trace[i, alarm] > limits[alarm]:
                    new = alarm
            else:
                worst, residual = TAGS, 0.0
                for column in range(TAGS, len(limits)):
                    if abs(trace[i, column]) > residual:
                        worst, residual = column, abs(trace[i, column])
                if residual > limits[worst] and (old < 0 or residual > _RENAME * abs(trace[i, old])):
                    # Far from their usual range the other tags imply little, so the limit widens with their distance.
                    others = distances(trace[i : i + 1], axes, variances, residual_scale)[0] - residual**2
                    if residual**2 > limits[worst] ** 2 * others / usual:
                        new = worst
            if new != old:
                changes[count, 0], changes[count, 1], changes[count, 2] = i, alarm, new
                raised[alarm], calm[alarm] = new, 0
                count += 1
    return changes[:count]
