"""One lane's share of an advance: rewind if the past has changed, then feed the engine what is new.

A rebuild is nothing more than that. The served version stays until the lane is back where it was.
"""

import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np

from trimtab import snapshot
from trimtab.engine.engine import Step
from trimtab.engine.predictor import Predictor
from trimtab.engine.rows import Status
from trimtab.engine.trace import SERVED, Trace, gather
from trimtab.errors import SnapshotError
from trimtab.readings import class_key
from trimtab_service.core import serving
from trimtab_service.core.advance import checkpoints
from trimtab_service.core.advance.events import Event, read_events
from trimtab_service.core.advance.outcome import LaneOutcome
from trimtab_service.core.blocks import rows_of
from trimtab_service.core.lanes import left_out, with_settings
from trimtab_service.core.model import DAMAGE, ROLLBACK, Plan, parse_config
from trimtab_service.core.service import Service
from trimtab_service.storage import lanes, log, schema, snapshots, sql
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.sql import Record

logger = logging.getLogger(__name__)
ATTEMPTS = 3
_SHADOW_LABELS = 200


class _TraceMissingError(Exception):
    """A label is for rows whose trace retention has dropped, so they must be predicted again."""

    def __init__(self, block_seq: int) -> None:
        self.block_seq = block_seq


def run_lane(service: Service, found: Record, lane: Record, seconds: float) -> LaneOutcome:
    redo_from = found.head + 1
    while True:
        try:
            return _LaneRun(service, found, lane, redo_from).run(seconds)
        except _TraceMissingError as missing:
            redo_from = missing.block_seq


class _LaneRun:
    def __init__(self, service: Service, found: Record, lane: Record, redo_from: int) -> None:
        self.service, self.found, self.lane = service, found, lane
        self.engine = serving.engine_for(with_settings(parse_config(found.config), lane.settings), found.pulse["tags"])
        self.plan = Plan(**found.plan)
        self.outcome = LaneOutcome(lane.id)
        self.quarantined: list[int] = list(lane.quarantined)
        self.unpublished: str | None = lane.unpublished
        self.replay_until: int = lane.replay_until
        self.damaged = False
        self.traces: dict[int, Trace | None] = {}

        redo_from = min(redo_from, self._take_revisions())
        self.saved, self.state = checkpoints.restore(service, self.engine, lane, min(lane.position, redo_from - 1))
        self.position: int = 0 if self.saved is None else self.saved.position
        if self.position < lane.position:
            self.outcome.rewound_to = self.position
            self.replay_until = max(self.replay_until, lane.position)
        self.shadow = [pair for pair in lane.shadow if pair[0] <= self.position]

    def _take_revisions(self) -> int:
        """The first place in the log whose learning no longer stands."""
        redo_from = self.found.head + 1
        with self.service.db.read() as connection:
            revisions = log.entries(
                connection, schema.revisions, self.found.id, self.lane.revised_through, self.found.head
            )
        for revision in revisions:
            applies = revision.redo_from is not None and revision.lane_id in (None, self.lane.id)
            if applies:
                redo_from = min(redo_from, revision.redo_from)
            if revision.reason == ROLLBACK:
                # The old version is already served. It stays until something new is learned.
                self.unpublished, self.replay_until = None, revision.seq
            elif revision.reason == DAMAGE:
                self.unpublished, self.damaged = "rebuild", True
            elif applies and revision.redo_from <= max(self.lane.position, self.replay_until):
                self.unpublished = "rebuild"
        return int(redo_from)

    def run(self, seconds: float) -> LaneOutcome:
        failure = self.found.failure or {}
        deadline = time.monotonic() + seconds
        for event in read_events(self.service, self.found.id, self.position, self.found.head):
            acts = bool(event.block or event.labels or event.rollback)
            if acts and not self._attempt(event, failure):
                break
            self.position = event.seq
            # After a crash that named no event, go one at a time to find it.
            if acts and (time.monotonic() > deadline or event.seq <= failure.get("careful_until", 0)):
                break
        return self._finish()

    def _attempt(self, event: Event, failure: dict[str, Any]) -> bool:
        """Whether the lane can go on."""
        if event.seq in self.quarantined:
            self._skip(event)
            return True
        attempts = failure.get("attempts", 0) if failure.get("seq") == event.seq else 0
        try:
            if failure.get("crashes", 0) > ATTEMPTS and self.position == self.lane.position:
                attempts = ATTEMPTS
                raise RuntimeError("it crashed the worker again and again")
            self._apply(event)
        except (StorageError, _TraceMissingError):
            raise
        except Exception as error:
            logger.exception("A batch could not be learned", extra={"model": self.found.name, "seq": event.seq})
            rows = (
                [event.block.first_row, event.block.last_row]
                if event.block
                else [label.rows[-1] for label in event.labels]
            )
            what = f"{'labels for ' if event.labels else ''}rows {min(rows, default=0)} to {max(rows, default=0)}"
            whose = f" in the challenger {self.lane.name!r}" if self.lane.name else ""
            message = f"Adapting to {what} failed{whose}: {type(error).__name__}: {str(error)[:300]}."
            if attempts + 1 < ATTEMPTS:
                self.outcome.failure = {"seq": event.seq, "attempts": attempts + 1, "message": message}
                return False
            message += " That batch is quarantined; learning goes on without it."
            self.outcome.failure = {"message": message}
            self.outcome.notes.append({"kind": "quarantine", "message": message, "row": max(rows, default=0)})
            self.quarantined.append(event.seq)
            self._skip(event)
        return True

    def _skip(self, event: Event) -> None:
        if event.block:
            self.traces[event.block.first_row] = None
        elif event.labels:
            # The fault may lie in labels that came earlier and still wait in the same learning batch.
            self.state = replace(self.state, waiting=None)

    def _apply(self, event: Event) -> None:
        started = time.perf_counter()
        if event.block:
            step = self._observe(event.block)
        else:
            step = Step(self.engine.restart(self.state)) if event.rollback else self._learn(event)
        outcome = self.outcome
        if event.seq > self.replay_until:
            if step.state.predictor is not self.state.predictor:
                self.unpublished = self.unpublished or _cause(self.state.predictor, step.state.predictor)
            if self.lane.name is None:
                outcome.notes += [{"time": step.state.newest_time, **note} for note in step.notes]
            if step.state.learner is not self.state.learner:
                outcome.adaptation_seconds.append(time.perf_counter() - started)
        self.state = step.state
        outcome.held += step.held
        outcome.released |= dict.fromkeys(step.released, event.seq)

    def _observe(self, block: Record) -> Step:
        rows = rows_of(block, self.found.pulse["tags"])
        for span in self.plan.exclusions:
            inside = (rows.places >= span["low"]) & (rows.places <= span["high"]) & (rows.status == Status.OK)
            rows = replace(rows, status=np.where(inside, Status.EXCLUDED, rows.status).astype(np.uint8))
        step, _, self.traces[block.first_row] = self.engine.observe(self.state, rows)
        self.outcome.traces[block.first_row] = None
        return step

    def _learn(self, event: Event) -> Step:
        labels = [label for label in event.labels if not left_out(label, self.plan, ())]
        self._load_traces({first for label in labels for first in label.blocks})
        labels = [label for label in labels if all(self.traces[first] for first in label.blocks)]
        if not labels:
            return Step(self.state)
        traces = [self.traces[first] for first in sorted({first for label in labels for first in label.blocks})]
        trace = gather([trace for trace in traces if trace], [label.rows for label in labels], self.engine.regression)
        ids, values = np.array([label.seq for label in labels]), [label.value for label in labels]
        step = self.engine.learn(self.state, trace, values, ids, [label.trusted for label in labels])
        for label, said in zip(labels, trace.said[:, SERVED].tolist(), strict=True):
            if said == said:
                wrong = self.engine.regression or class_key(step.state.classes[int(said)]) != class_key(label.value)
                self.shadow.append([label.seq, abs(said - label.value) if self.engine.regression else float(wrong)])
        return step

    def _load_traces(self, firsts: set[int]) -> None:
        wanted = sorted(firsts - self.traces.keys())
        if not wanted:
            return
        with self.service.db.read() as connection:
            for row in sql.find_among(connection, schema.traces, "first_row", wanted, lane_id=self.lane.id):
                try:
                    self.traces[row.first_row] = row.data and snapshot.loads(row.data)
                except SnapshotError:
                    logger.warning("A trace is damaged, and is made again", extra={"model": self.found.name})
            absent = [first for first in wanted if first not in self.traces]
            blocks = sql.find_among(connection, schema.blocks, "first_row", absent, model_id=self.found.id)
        if blocks := [block for block in blocks if block.seq not in self.quarantined]:
            raise _TraceMissingError(min(block.seq for block in blocks))
        self.traces |= dict.fromkeys(absent)

    def _finish(self) -> LaneOutcome:
        outcome, state, engine = self.outcome, self.state, self.engine
        outcome.traces = {
            first: snapshot.dumps(trace) if (trace := self.traces[first]) else None for first in outcome.traces
        }
        stored: set[str] = set()
        # Only the newest checkpoint is safe from retention while this runs.
        if self.saved is not None and outcome.rewound_to is None and not self.damaged:
            stored = snapshots.names_in(self.saved.snapshot)
        checkpoints.save(self.service, engine, self.lane, state, self.saved, stored, outcome)
        held = self.lane.summary.get("held", 0)
        if outcome.rewound_to is not None:
            with self.service.db.read() as connection:
                held = lanes.held_count(connection, self.lane.id, outcome.rewound_to)
        if self.lane.name is None and self.unpublished and self.position >= self.replay_until:
            self._offer(stored | outcome.parts.keys())
        outcome.values = {
            "position": self.position,
            "replay_until": self.replay_until,
            "revised_through": self.found.head,
            "saves": self.lane.saves + 1,
            "unpublished": self.unpublished,
            "quarantined": self.quarantined,
            "shadow": self.shadow[-_SHADOW_LABELS:],
            "summary": {
                "learned": state.learned,
                "learned_through": state.learned_through,
                "partial_batch": 0 if state.waiting is None else len(state.waiting),
                "held": held + len(outcome.held) - len(outcome.released),
                "inputs": engine.monitor.describe(state.monitor),
                "label_free": engine.label_free.describe(state.label_free) if engine.label_free else None,
            },
        }
        return outcome

    def _offer(self, stored: set[str]) -> None:
        if self.state.predictor.model is None and not self.found.version:
            self.unpublished = None
        elif self.damaged or not self.found.frozen:
            manifest, parts = snapshots.prepare(self.state.predictor, stored)
            # Even for a frozen model, writing the parts again may mend the version that it serves.
            self.outcome.parts |= parts
            if not self.found.frozen:
                self.service.cache.put(self.found.id, parts)
                self.outcome.offer, self.outcome.cause, self.unpublished = manifest, self.unpublished or "", None


def _cause(old: Predictor, new: Predictor) -> str:
    if old.model is None:
        return "first_fit"
    if old.adapted is not new.adapted and new.adapted is not None:
        return "label_free"
    return "repair" if old.repair is not new.repair else "adaptation"
