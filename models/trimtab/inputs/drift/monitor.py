"""Watches a model's inputs as they were measured, and its errors where there are labels.

The input model gives three statistics. Hotelling's T² is the distance along its main axes, the squared prediction
error (SPE) is what they leave, and each tag has its residual. That model is fitted only when labels are learned, and
never to a shifted tag's readings, so a drifting sensor cannot teach the monitor that its drift is usual.
"""

from dataclasses import field
from typing import Any

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.inputs.drift.alarms import Alarm, Ending
from trimtab.inputs.drift.error_watch import ErrorWatch
from trimtab.inputs.drift.scores import NONE, SPE, T2, TAGS, follow, limits_of, row_scores, smoothed_scores
from trimtab.inputs.model import MEAN, SCATTER, InputModel

_FIRST_ROWS = 200
_NOTE_ROWS = 50
_CLOSELY_TOLD = 0.15
_SUSPECT = 0.5
"""Of a tag's limit."""


@record("drift.state")
class DriftState:
    seen: int = 0
    revision: int = -1
    """Of the input model that the rest goes by."""
    means: Floats | None = None
    """The moving means of T², SPE and the readings."""
    scores: Floats | None = None
    """T², SPE and each tag's residual, as signed multiples of their limits."""
    alarms: tuple[Alarm | None, ...] = (None, None, None)
    """For T², SPE and the tags."""
    calm: tuple[int, ...] = (0, 0, 0)
    """For how many rows each of them has been well below its limit."""
    latest: Floats | None = None
    """The last row."""
    errors: ErrorWatch = field(default_factory=ErrorWatch.start)
    error_alarm: Alarm | None = None

    @property
    def names_a_tag(self) -> bool:
        return self.alarms[TAGS] is not None

    def suspects_a_tag(self, model: InputModel) -> bool:
        """Only of those that the others tell closely. The rest wander with the seasons."""
        scores = 0 if self.scores is None else np.abs(self.scores[TAGS:])
        return bool(((scores > _SUSPECT) & (model.table[SCATTER] < _CLOSELY_TOLD)).any())


class DriftMonitor:
    def __init__(self, tags: tuple[str, ...]) -> None:
        self.tags = tags

    def observe(
        self, state: DriftState, model: InputModel | None, x: Floats, rows: Ints
    ) -> tuple[DriftState, list[Note]]:
        early = len(x) if model is None else min(max(_FIRST_ROWS - state.seen, 0), len(x))
        if early:
            state, x, rows = replace(state, seen=state.seen + early), x[early:], rows[early:]
        if model is None or not len(x):
            return state, []
        notes: list[Note] = []
        if state.revision != model.revision:
            state = self._refitted(state, model, rows.item(0), notes)
        assert state.means is not None and state.scores is not None
        means, scores, alarms = state.means.copy(), state.scores.copy(), list(state.alarms)
        status = np.array([alarm.column if alarm else NONE for alarm in alarms] + list(state.calm))
        events, noted = follow(model, np.ascontiguousarray(x), state.seen, _NOTE_ROWS, means, scores, status)
        records = iter(noted)
        for at, which, column, high in events.tolist():
            row = rows.item(at)
            if which == NONE:
                notes.append({"kind": "inputs", "row": row, **self._described(next(records), 3)})
                continue
            if old := alarms[which]:
                why: Ending = "passed" if column == NONE else "renamed"
                notes.append(old.ended(self.tags, row, why))
            alarms[which] = new = None if column == NONE else Alarm.of(column, row, bool(high))
            notes += [new.started(self.tags)] if new else []
        after = replace(
            state,
            seen=state.seen + len(x),
            means=means,
            scores=scores,
            alarms=tuple(alarms),
            calm=tuple(status[len(alarms) :].tolist()),
            latest=x[-1].copy(),
        )
        return after, notes

    def labelled(self, state: DriftState, rows: Ints, errors: Floats) -> tuple[DriftState, list[Note]]:
        """Take in the absolute errors of rows that the model has been given labels for; NaN where it had no answer."""
        watch, alarm, newest = state.errors.after(rows, errors), state.error_alarm, int(rows.max())
        notes = []
        if watch.usual is not None and alarm is None:
            alarm = Alarm(alarm="error", since_row=newest)
            notes.append(alarm.started(self.tags))
        elif watch.usual is None and alarm is not None:
            notes.append(alarm.ended(self.tags, max(newest, alarm.since_row), "learned" if watch.settled else "passed"))
            alarm = None
        return replace(state, errors=watch, error_alarm=alarm), notes

    def describe(self, state: DriftState) -> dict[str, Any]:
        alarms = [alarm.describe(self.tags) for alarm in (*state.alarms, state.error_alarm) if alarm]
        return {"ready": state.scores is not None, **self._described(state.scores, 10), "alarms": alarms}

    def _described(self, scores: Floats | None, count: int) -> dict[str, Any]:
        if scores is None:
            return {"t2": 0.0, "spe": 0.0, "tags": []}
        sizes = np.abs(scores)
        worst = (-sizes[TAGS:]).argsort(kind="stable")[:count].tolist()
        tags = [{"tag": self.tags[tag], "score": sizes.item(TAGS + tag)} for tag in worst]
        return {"t2": sizes.item(T2), "spe": sizes.item(SPE), "tags": tags}

    def _refitted(self, state: DriftState, model: InputModel, row: int, notes: list[Note]) -> DriftState:
        """Go over to a new input model. What that takes for usual is no longer an alarm."""
        if state.means is None or state.scores is None or state.latest is None:
            means = np.concatenate([np.zeros(TAGS), model.table[MEAN]])
            return replace(state, revision=model.revision, means=means, scores=np.zeros(len(means)))
        means, alarms = state.means.copy(), list(state.alarms)
        means[:TAGS] = np.minimum(*row_scores(model, np.stack([state.latest, means[TAGS:]])))
        scores = smoothed_scores(model, means) / limits_of(model)
        for which, alarm in enumerate(state.alarms):
            if alarm and abs(scores[alarm.column]) < 1 <= abs(state.scores[alarm.column]):
                notes.append(alarm.ended(self.tags, row, "learned"))
                alarms[which] = None
        return replace(state, revision=model.revision, means=means, scores=scores, alarms=tuple(alarms))
