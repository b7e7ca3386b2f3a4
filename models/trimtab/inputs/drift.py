"""Watches a model's inputs, and its errors where there are labels.

The reference follows what the model has learned: it takes in rows only up to the newest labelled one. It is refitted
rarely, and not at all while a tag is named, so a drifting sensor cannot teach the monitor that its drift is usual.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints
from trimtab.base.recent import Recent
from trimtab.base.snapshot import record
from trimtab.inputs.alarms import Alarm, switches
from trimtab.inputs.error_watch import ErrorWatch
from trimtab.inputs.reference import BLOCK, SPE, T2, TAGS, Reference, Repair

_FIRST_ROWS = 200
_REFIT_ROWS = 4_000
_LATEST_REFIT_ROWS = 8_000
_SAMPLE_ROWS = 4_000
_SAMPLE_CELLS = 200_000
_RANGE_LEARNED_ROWS = 500
_TAG_LEARNED_ROWS = 3_000


@record("monitor-sample")
class Sample:
    """The rows that stand for the training data, and the reference fitted to them."""

    x: Floats
    reference: Reference
    fitted_at: int
    """How many rows the monitor had seen."""
    newest_labelled: int
    """As it was when the reference last tried to take in rows."""


@record("monitor-state")
class MonitorState:
    waiting: Recent
    """(x, rows) not yet in the sample."""
    level: Floats
    """The last row of the trace."""
    errors: ErrorWatch
    seen: int = 0
    newest_labelled: int = -1
    sample: Sample | None = None
    alarms: tuple[Alarm | None, ...] = (None, None, None)
    """For T², SPE and the tags."""
    calm: tuple[int, ...] = (0, 0, 0)
    """For how many rows each of them has been well below its limit."""
    error_alarm: Alarm | None = None
    repair: Repair | None = None


class InputMonitor:
    def __init__(self, tags: tuple[str, ...], repair: bool) -> None:
        self.tags = tags
        self._repairs = repair
        self._capacity = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(tags), 1)) // BLOCK * BLOCK, _FIRST_ROWS)

    def start(self) -> MonitorState:
        return MonitorState(Recent(), np.zeros(TAGS + len(self.tags)), ErrorWatch.start())

    def observe(self, state: MonitorState, x: Floats, rows: Ints) -> tuple[MonitorState, list[Note]]:
        notes: list[Note] = []
        done = 0
        while done < len(x):
            first, done = done, done + BLOCK - state.seen % BLOCK
            state = self._watch(state, x[first:done], rows[first:done], notes)
            if state.seen % BLOCK == 0:
                row = int(rows[done - 1])
                if state.sample:
                    notes.append({"kind": "inputs", "row": row, **self._scores(state, 3)})
                if self._refit_is_due(state):
                    state = self._refit(state, row, notes)
        return state, notes

    def labelled(self, state: MonitorState, x: Floats, rows: Ints, errors: Floats) -> tuple[MonitorState, list[Note]]:
        """Take in the absolute errors of rows that the model has been given labels for; NaN where it had no answer."""
        if not len(rows):
            return state, []
        watch, alarm, newest = state.errors.after(rows, errors), state.error_alarm, int(rows.max())
        notes = []
        if watch.usual is not None and alarm is None:
            alarm = Alarm("error", newest)
            notes.append(alarm.started(self.tags))
        elif watch.usual is None and alarm is not None:
            notes.append(alarm.ended(self.tags, max(newest, alarm.since_row), "learned" if watch.settled else "passed"))
            alarm = None
        newest = max(newest, state.newest_labelled)
        return MonitorState(
            state.waiting,
            state.level,
            watch,
            state.seen,
            newest,
            state.sample,
            state.alarms,
            state.calm,
            alarm,
            state.repair,
        ), notes

    def repair(self, state: MonitorState) -> Repair | None:
        """The same object for as long as the tag is named."""
        return state.repair if self._repairs else None

    def unusual(self, state: MonitorState, x: Floats) -> Floats:
        """Each row's T² or SPE, whichever is larger, as a multiple of its limit."""
        if state.sample is None:
            return np.zeros(len(x))
        reference = state.sample.reference
        multiples: Floats = (reference.departures(x)[:, :TAGS] / reference.limits[:TAGS]).max(axis=1)
        return multiples

    def describe(self, state: MonitorState) -> dict[str, Any]:
        alarms = [alarm.describe(self.tags) for alarm in (*state.alarms, state.error_alarm) if alarm]
        return {"ready": state.sample is not None, **self._scores(state, 10), "alarms": alarms}

    def _scores(self, state: MonitorState, count: int) -> dict[str, Any]:
        if state.sample is None:
            return {"t2": 0.0, "spe": 0.0, "tags": []}
        scores = np.abs(state.level / state.sample.reference.limits).tolist()
        worst = sorted(range(TAGS, len(scores)), key=scores.__getitem__, reverse=True)[:count]
        tags = [{"tag": self.tags[column - TAGS], "score": scores[column]} for column in worst]
        return {"t2": scores[T2], "spe": scores[SPE], "tags": tags}

    def _watch(self, state: MonitorState, x: Floats, rows: Ints, notes: list[Note]) -> MonitorState:
        level, alarms, calm, repair = state.level, state.alarms, state.calm, state.repair
        if state.sample:
            reference = state.sample.reference
            trace = reference.smooth(reference.departures(x), level)
            level = trace[-1]
            changes, calm = switches(trace, reference, alarms, calm)
            for at, column, new in changes:
                old, row = alarms[column], int(rows[at])
                if old:
                    notes.append(old.ended(self.tags, row, "renamed" if new >= 0 else "passed"))
                alarm = None
                if new >= TAGS:
                    alarm = Alarm("tag", row, new - TAGS, bool(trace[at, new] > 0))
                elif new >= 0:
                    alarm = Alarm("t2" if new == T2 else "spe", row)
                if alarm:
                    notes.append(alarm.started(self.tags))
                if column == TAGS:
                    repair = reference.repair(alarm.tag) if alarm else None
                alarms = (*alarms[:column], alarm, *alarms[column + 1 :])
        return MonitorState(
            waiting=state.waiting.add(x, rows, keep=self._capacity),
            level=level,
            errors=state.errors,
            seen=state.seen + len(x),
            newest_labelled=state.newest_labelled,
            sample=state.sample,
            alarms=alarms,
            calm=calm,
            error_alarm=state.error_alarm,
            repair=repair,
        )

    def _refit_is_due(self, state: MonitorState) -> bool:
        sample, named = state.sample, state.alarms[TAGS]
        if sample is None:
            return state.seen >= _FIRST_ROWS
        if named:
            return state.newest_labelled >= named.since_row + _TAG_LEARNED_ROWS / float(
                sample.reference.caution[named.column]
            )
        age = state.seen - sample.fitted_at
        if state.newest_labelled < 0:
            due = age >= sample.fitted_at // 2 and sample.fitted_at < _REFIT_ROWS
        elif age >= min(sample.fitted_at // 2, _REFIT_ROWS):
            due = state.newest_labelled > sample.newest_labelled
        else:
            due = age >= _RANGE_LEARNED_ROWS and any(
                alarm and state.newest_labelled >= alarm.since_row + _RANGE_LEARNED_ROWS for alarm in state.alarms
            )
        return due and (age >= _LATEST_REFIT_ROWS or not sample.reference.suspects_a_tag(state.level))

    def _refit(self, state: MonitorState, row: int, notes: list[Note]) -> MonitorState:
        x, rows = state.waiting.newest(self._capacity)
        taken = len(x)
        if state.sample and state.newest_labelled >= 0:
            taken = int(np.count_nonzero(rows <= state.newest_labelled)) // BLOCK * BLOCK
            if not taken:
                return replace(state, sample=replace(state.sample, newest_labelled=state.newest_labelled))
        kept = _thinned(np.concatenate([state.sample.x, x[:taken]]) if state.sample else x, self._capacity)
        reference = Reference.fit(kept, state.seen - len(x) + taken)
        newest = x[-2 * BLOCK :]
        level = reference.smooth(reference.departures(newest), np.zeros_like(state.level))[-1]
        alarms = list(state.alarms)
        for column, alarm in enumerate(state.alarms):
            if alarm and abs(level[alarm.column]) < reference.limits[alarm.column]:
                notes.append(alarm.ended(self.tags, row, "learned"))
                alarms[column] = None
        return replace(
            state,
            waiting=Recent().add(x[taken:], rows[taken:], keep=self._capacity),
            level=level,
            sample=Sample(kept, reference, state.seen, state.newest_labelled),
            alarms=tuple(alarms),
            repair=state.repair if alarms[TAGS] else None,
        )


def _thinned(x: Floats, capacity: int) -> Floats:
    """Drop evenly spaced blocks, so that old conditions fade slowly instead of falling out of a window."""
    blocks = x.reshape(-1, BLOCK, x.shape[1])
    kept = np.linspace(len(blocks) - 1, 0, min(len(blocks), capacity // BLOCK)).round().astype(np.int64)[::-1]
    return blocks[kept].reshape(-1, x.shape[1])
