"""Feeding a lane's engine the events of the log. Learning what is new and rebuilding the past are the same thing."""

import time
from collections import deque
from dataclasses import replace

import numpy as np

from trimtab.base.readings import class_key
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.base.trace import SERVED, Trace, gather
from trimtab.engine.engine import Engine, EngineState, Step
from trimtab.engine.predictor import Predictor
from trimtab.engine.tracing import Unpredicted
from trimtab_service.core.advance.outcome import Learning
from trimtab_service.core.advance.traces import Traces
from trimtab_service.core.log.events import Event
from trimtab_service.core.log.lanes import INTERIM
from trimtab_service.core.log.moves import COMPARED_ROWS, moves_between
from trimtab_service.core.log.plan import left_out
from trimtab_service.storage.records import Hold, Lane, StoredLabel
from trimtab_service.storage.stats import Plan


class TraceMissingError(Exception):
    """A label is for rows whose trace was not kept, so they must be predicted again."""

    def __init__(self, row: int) -> None:
        self.row = row


class NotAlikeError(Exception):
    """The model changed within some blocks that were taken together, so they must be taken apart."""


class Replay:
    def __init__(
        self, engine: Engine, state: EngineState, lane: Lane, plan: Plan, traces: Traces, learning: Learning
    ) -> None:
        self.engine, self.state, self.lane, self.traces, self.learning = engine, state, lane, traces, learning
        self._plan = plan
        self.lost_rows: set[int] = set()
        """Those whose traces cannot be made again, so that their labels are passed over."""
        self.issued: dict[int, Predictions] | None = None
        """For a caller who wants them: each block's predictions, by its place in the log."""
        self._compared: deque[tuple[EngineState, Rows, Predictions]] | None = None

    def apply(self, event: Event) -> None:
        """Nothing has changed if it raises."""
        started, before = time.perf_counter(), self.state
        if event.rows is not None:
            step = self._observe(event, event.rows)
        elif event.rollback:
            step = Step(replace(self.engine.restart(before), waiting=before.waiting))
        else:
            step = self._learn(event)
        self.state, learning, lane = step.state, self.learning, self.lane
        if event.seq > lane.replay_until:
            if step.state.predictor is not before.predictor:
                lane.unpublished = lane.unpublished or _cause(before.predictor, step.state.predictor)
            learning.notes += [{"time": step.state.newest_time, **note} for note in step.notes]
            if step.state.learner is not before.learner:
                learning.adaptation_seconds.append(time.perf_counter() - started)
        learning.holds += [
            Hold(lane_id=lane.id, label_seq=seq, held_seq=event.seq, released_seq=None, refusal=refusal)
            for seq, refusal in (dict.fromkeys(step.held) | step.refused).items()
        ]
        for seq in step.held:
            learning.released.pop(seq, None)
        learning.released |= dict.fromkeys(step.released, event.seq)

    def skip(self, event: Event) -> None:
        if event.rows is not None:
            self.traces.add(event.rows, event.seq, None)
        elif event.labels:
            # The fault may lie in labels that came earlier and still wait in the same learning batch.
            self.state = replace(self.state, waiting=None)

    def _observe(self, event: Event, rows: Rows) -> Step:
        if (after := self.lane.learns_after) is not None and rows.places.item(0) <= after:
            # The file that the lane came from has taught it these.
            known = rows.between(0, int(rows.places.searchsorted(after, "right")))
            self.traces.add(known, event.seq, None)
            if not len(rows := rows.between(len(known), len(rows))):
                return Step(self.state)
        for span in self._plan.exclusions:
            inside = (rows.places >= span["low"]) & (rows.places <= span["high"]) & (rows.status == Status.OK)
            rows = replace(rows, status=np.where(inside, Status.EXCLUDED, rows.status).astype(np.uint8))
        source: Trace | Unpredicted | None
        if self.issued is None:
            step, source = self.engine.skim(self.state, rows)
        else:
            step, self.issued[event.seq], source = self.engine.observe(self.state, rows)
        assert event.stretch is not None
        if len(event.stretch.blocks) > 1 and not self._answers_alike(step.state):
            raise NotAlikeError
        self.traces.add(rows, event.seq, source)
        if self._compared is not None and self.state.learner is not None and len(rows) == len(event.stretch):
            self._compared.append((self.state, rows, event.stretch.predictions))
            while self._compared[0][1].first + len(self._compared[0][1]) + COMPARED_ROWS <= rows.first + len(rows):
                self._compared.popleft()
        return step

    def compare(self) -> None:
        self._compared = deque()

    def moves(self) -> list[float]:
        """Since `compare`: how far its latest answers lie from those that were issued."""
        return [
            move
            for state, rows, issued in self._compared or ()
            for move in moves_between(issued, self.engine.predict(state.predictor, state.histories, rows).predictions)
        ]

    def _answers_alike(self, state: EngineState) -> bool:
        shadow = self.engine.shadow
        return state.predictor is self.state.predictor and shadow(state) is shadow(self.state)

    def _learn(self, event: Event) -> Step:
        wanted = [label for label in event.labels if not left_out(label, self._plan)]
        traces, missing = self.traces.of_rows((row for label in wanted for row in label.rows), event.seq)
        # An interim lane has no past to go back to. The champion will come to those labels.
        if self.lane.name != INTERIM and (lost := [row for row in missing if row not in self.lost_rows]):
            raise TraceMissingError(min(lost))
        traced = {row for trace in traces for row in trace.inputs.rows.tolist()}
        if not (labels := [label for label in wanted if traced.issuperset(label.rows)]):
            return Step(self.state)
        trace = gather(traces, [label.rows for label in labels], self.engine.regression)
        ids, values = np.array([label.seq for label in labels]), [x.value for x in labels if x.value is not None]
        step = self.engine.learn(self.state, trace, values, ids, [label.trusted for label in labels])
        self._score(labels, trace, step.state)
        return step

    def _score(self, labels: list[StoredLabel], trace: Trace, state: EngineState) -> None:
        for label, issued in zip(labels, trace.answers[:, SERVED].tolist(), strict=True):
            if issued == issued and label.value is not None:
                self.learning.losses[label.seq] = (
                    abs(issued - float(label.value))
                    if self.engine.regression
                    else float(class_key(state.classes[int(issued)]) != class_key(label.value))
                )


def _cause(old: Predictor, new: Predictor) -> str:
    if old.model is None:
        return "first_fit"
    if old.adapted is not new.adapted and new.adapted is not None:
        return "label_free"
    return "adaptation"
