"""Watches a model's inputs, and its errors where there are labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.adapter import Note
from trimtab.arrays import Floats, Ints
from trimtab.monitoring.recent import Recent
from trimtab.monitoring.reference import SPE, T2, TAGS, Reference, Repair
from trimtab.snapshot import record


@record("monitor-state")
class MonitorState:
    waiting: Recent
    reference: Reference | None = None
    level: Floats | None = None


class InputMonitor:
    def __init__(self, tags: tuple[str, ...], repair: bool) -> None:
        self.tags = tags

    def start(self) -> MonitorState:
        return MonitorState(Recent())

    def observe(self, state: MonitorState, x: Floats, rows: Ints) -> tuple[MonitorState, list[Note]]:
        if state.reference is None:
            waiting = state.waiting.add(x, keep=200)
            if waiting.size < 200:
                return MonitorState(waiting), []
            return MonitorState(Recent(), Reference.fit(waiting.newest(200)[0], 1.0), np.zeros(TAGS + x.shape[1])), []
        return replace(state, level=state.reference.smooth(state.reference.departures(x), state.level)[-1]), []

    def labelled(self, state: MonitorState, x: Floats, rows: Ints, errors: Floats) -> tuple[MonitorState, list[Note]]:
        return state, []

    def repair(self, state: MonitorState) -> Repair | None:
        return None

    def unusual(self, state: MonitorState, x: Floats) -> Floats:
        if state.reference is None:
            return np.zeros(len(x))
        return (state.reference.departures(x)[:, :TAGS] / state.reference.row_limits).max(axis=1)

    def describe(self, state: MonitorState) -> dict[str, Any]:
        scores = state.level / state.reference.limits if state.reference else np.zeros(TAGS)
        return {
            "ready": state.reference is not None,
            "t2": float(scores[T2]),
            "spe": float(scores[SPE]),
            "tags": [],
            "alarms": [],
        }
