"""One lane's share of an advance: go back to a checkpoint if the past has changed, replay for a while, and save."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from trimtab.base.rows import Predictions
from trimtab.engine.engine import EngineState
from trimtab.engine.inheritance import continued
from trimtab_service.core.advance import quarantine
from trimtab_service.core.advance.outcome import LaneOutcome, Learning
from trimtab_service.core.advance.publishing import offer_of, summary_of
from trimtab_service.core.advance.replay import NotAlikeError, Replay, TraceMissingError
from trimtab_service.core.advance.rewinding import Start
from trimtab_service.core.advance.traces import Piece, Traces
from trimtab_service.core.log.events import Event, read_events
from trimtab_service.core.log.lanes import INTERIM, SERVED, with_settings
from trimtab_service.core.log.moves import COMPARED_ROWS
from trimtab_service.core.service import Service
from trimtab_service.core.serving import checkpoints, engines
from trimtab_service.core.serving.inheritance import Inheritance, first_state, inheritance_of, learners_ahead, of_lane
from trimtab_service.storage import lanes, snapshots
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.records import Lane, ModelView
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.stats import Failure

logger = logging.getLogger(__name__)
_SCORED_LABELS = 200


def run_lane(service: Service, view: ModelView, start: Start, seconds: float) -> LaneOutcome:
    return run_lane_to_state(service, view, start, seconds)[0]


def run_lane_to_state(
    service: Service, view: ModelView, start: Start, seconds: float
) -> tuple[LaneOutcome, EngineState]:
    lost_rows: set[int] = set()
    while True:
        run = _LaneRun(service, view, start, lost_rows)
        try:
            return run.run(seconds), run.state
        except TraceMissingError as missing:
            row = missing.row
            with service.db.read() as connection:
                holders = blocks.by_row(connection, view.model.id, row, row)
            seq = min((holder.seqs.item(holder.block_of(row)) for holder in holders), default=None)
            if seq is None or seq > run.began_at:
                lost_rows.add(row)
            else:
                start = replace(start, redo_from=seq)


def run_ahead(
    service: Service, view: ModelView, start: Start, events: Sequence[Event], seconds: float
) -> tuple[LaneOutcome, EngineState, list[Predictions]]:
    """Through some of the events that are about to be logged, predicting their blocks."""
    run = _LaneRun(service, view, start, set())
    issued = run.ahead(events, seconds)
    return run.finish(), run.state, issued


def recent_traces(service: Service, lane: Lane) -> list[Piece]:
    """Those in memory, if it was this process that saved the lane's last checkpoint."""
    known: tuple[str, list[Piece]] | None = service.loaded.get(checkpoints.key_of(lane, "traces"))
    if known is None:
        return []
    with service.db.read() as connection:
        newest = lanes.checkpoint_at(connection, lane.id, lane.position)
    return known[1] if newest is not None and newest.snapshot["root"] == known[0] else []


class _LaneRun:
    def __init__(self, service: Service, view: ModelView, start: Start, lost_rows: set[int]) -> None:
        self._service, self._view, self._start = service, view, start
        model, lane = view.model, replace(start.lane, quarantined=list(start.lane.quarantined))
        engine = engines.engine_for(with_settings(model.settings, lane.settings), view.feed.stats.tags)
        self._saved, state = checkpoints.restore(service, engine, lane, min(lane.position, start.redo_from - 1))
        self.began_at = 0 if self._saved is None else self._saved.position
        self._rewound_to = self.began_at if self.began_at < lane.position else None
        traces = Traces(service, model, lane, recent_traces(service, lane), self.began_at)
        lane.replay_until = lane.replay_until if self._rewound_to is None else max(lane.replay_until, lane.position)
        lane.position = self.began_at
        with service.db.read() as connection:
            losses = {seq: loss for seq, loss in lanes.losses(connection, lane.id).items() if seq <= self.began_at}
            needs_inheritance = self.began_at <= (model.stats.inherits_through or 0)
            inheritance = inheritance_of(connection, model) if needs_inheritance else Inheritance(learners=())
            inheritance = of_lane(inheritance, lane)
            self._inherited = learners_ahead(connection, inheritance, engine, lane, self._saved is None)
        if self._saved is None:
            state = first_state(engine, inheritance, start.most_inherited)
        self._replay = Replay(engine, state, lane, model.plan, traces, Learning(losses))
        if model.stats.rebuild is not None:
            self._replay.compare()
        self._replay.lost_rows = lost_rows
        self._failure: Failure | None = None

    @property
    def state(self) -> EngineState:
        return self._replay.state

    def run(self, seconds: float) -> LaneOutcome:
        deadline, lane, earlier = time.monotonic() + seconds, self._replay.lane, self._view.work.failure
        for event in self._events():
            self._inherit(event.seq - 1)
            if event.acts and not self._attempt(event):
                break
            lane.position = event.seq
            if event.acts and (time.monotonic() > deadline or quarantine.is_careful(earlier, event.seq)):
                break
        self._inherit(lane.position)
        return self.finish()

    def ahead(self, events: Sequence[Event], seconds: float) -> list[Predictions]:
        """It stops at whatever goes wrong. Once that is in the log, an ordinary run deals with it."""
        replay, deadline, count = self._replay, time.monotonic() + seconds, 0
        if self._rewound_to is not None or self._inherited:
            return []
        replay.issued, replay.traces.unstored = {}, [label for event in events for label in event.labels]
        for event in events:
            # Version 0 has no values, so the first fit is published before any row gets one.
            is_first_fit = self.state.learner is not None and not self._view.model.version
            if event.rows is not None and count and (is_first_fit or time.monotonic() > deadline):
                break
            try:
                replay.apply(event)
            except StorageError:
                raise
            except Exception:
                logger.debug("A step of history is cut short", exc_info=True)
                break
            replay.lane.position, count = event.seq, count + (event.rows is not None)
        return list(replay.issued.values())[:count]

    def _inherit(self, position: int) -> None:
        while self._inherited and self._inherited[0]["position"] <= position:
            self._replay.state = continued(self._replay.engine, self._replay.state, self._inherited.pop(0)["state"])

    def _events(self) -> Iterator[Event]:
        """Small blocks are taken together, because a call of the engine costs as much as dozens of rows."""
        lane, earlier = self._replay.lane, self._view.work.failure
        most = self._replay.engine.rows_at_a_time
        for event in read_events(self._service, self._view, lane.position):
            if event.stretch is None or len(event.stretch.blocks) == 1:
                yield event
                continue
            seqs, starts = event.stretch.seqs, np.append(0, event.stretch.ends[:-1] - event.stretch.first)
            alone = np.isin(seqs, lane.quarantined) | quarantine.is_careful(earlier, seqs.item(0))
            # What was learned before a rewind is not reported again, so no event may lie on both sides of that.
            part = starts // most + (seqs > lane.replay_until)
            yield from event.split((np.flatnonzero(alone[1:] | alone[:-1] | (part[1:] != part[:-1])) + 1).tolist())

    def _attempt(self, event: Event) -> bool:
        """Whether the lane can go on."""
        replay, lane, earlier = self._replay, self._replay.lane, self._view.work.failure
        if event.seq in lane.quarantined:
            replay.skip(event)
            return True
        try:
            if quarantine.keeps_crashing(earlier) and lane.position == self._start.lane.position:
                raise RuntimeError("it crashed the worker again and again")
            replay.apply(event)
            return True
        except (StorageError, TraceMissingError):
            raise
        except Exception as error:
            if event.stretch is not None and len(event.stretch.blocks) > 1:
                return self._attempt_in_halves(event, len(event.stretch.blocks) // 2)
            assert not isinstance(error, NotAlikeError)
            logger.exception("A batch could not be learned", extra={"model": self._view.model.name, "seq": event.seq})
            challenger = None if lane.name in (INTERIM, SERVED) else lane.name
            self._failure = quarantine.after_failing(event, error, challenger, earlier)
        if "seq" in self._failure:
            return False
        note = {"kind": "quarantine", "message": self._failure["message"], "row": max(quarantine.rows_of(event))}
        replay.learning.notes.append(note)
        lane.quarantined.append(event.seq)
        replay.skip(event)
        return True

    def _attempt_in_halves(self, event: Event, half: int) -> bool:
        for part in event.split([half]):
            if not self._attempt(part):
                return False
            self._replay.lane.position = part.seq
        return True

    def finish(self) -> LaneOutcome:
        service, replay, lane, learning = self._service, self._replay, self._replay.lane, self._replay.learning
        stored: set[str] = set()
        # Only the newest checkpoint is safe from retention while this runs.
        if self._saved is not None and self._rewound_to is None and not self._start.damaged:
            stored = snapshots.names_in(self._saved.snapshot)
        checkpoint = checkpoints.save(service, replay.engine, lane, replay.state, self._saved, stored)
        traces = replay.traces.finish(lane.position)
        recent = checkpoint.manifest["root"], replay.traces.recent
        service.loaded.put(checkpoints.key_of(lane, "traces"), recent, replay.traces.size)
        held = lane.summary.get("held", 0)
        if self._rewound_to is not None:
            with service.db.read() as connection:
                held = lanes.held_count(connection, lane.id, self._rewound_to)
        held += sum(hold.refusal is None for hold in learning.holds) - len(learning.released)
        moves = lane.summary.get("moves", [])
        lane.saves, lane.summary = lane.saves + 1, summary_of(replay.engine, replay.state, held)
        if self._view.model.stats.rebuild is not None:
            lane.summary["moves"] = [*moves, *replay.moves()][-COMPARED_ROWS:]
        learning.losses = dict(list(learning.losses.items())[-_SCORED_LABELS:])
        offer = offer_of(service, self._view.model, replay, checkpoint, stored)
        return LaneOutcome(
            lane=lane,
            rewound_to=self._rewound_to,
            learning=learning,
            traces=traces,
            checkpoint=checkpoint,
            offer=offer,
            failure=self._failure,
        )
