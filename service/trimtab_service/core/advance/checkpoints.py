"""A lane's working state: in this process, else in SQL, with its correction candidates in the snapshot cache."""

import logging
from collections.abc import Collection

from trimtab import snapshot
from trimtab.engine.engine import Engine, EngineState
from trimtab.errors import SnapshotError
from trimtab_service.core.advance.outcome import LaneOutcome
from trimtab_service.core.service import Service
from trimtab_service.core.serving import OBJECT_OVERHEAD
from trimtab_service.storage import lanes, snapshots
from trimtab_service.storage.sql import Record

logger = logging.getLogger(__name__)


def restore(service: Service, engine: Engine, lane: Record, position: int) -> tuple[Record | None, EngineState]:
    """The newest checkpoint up to `position` that loads, or else the very start."""
    while True:
        with service.db.read() as connection:
            saved = lanes.checkpoint_at(connection, lane.id, position)
            if saved is None:
                return None, engine.start()
            working = service.loaded.get(("working", lane.id))
            if working and working[0] == saved.snapshot["root"]:
                return saved, working[1]
            try:
                state = snapshots.load(connection, service.cache, lane.model_id, saved.snapshot)
                break
            except SnapshotError as error:
                logger.warning("Skipping a checkpoint: %s", error, extra={"model_id": lane.model_id})
                position = saved.position - 1
    cached = service.cache.get(lane.model_id, [saved.candidates]) if saved.candidates else {}
    return saved, engine.attach(state, snapshot.loads(cached[saved.candidates]) if cached else None)


def save(
    service: Service,
    engine: Engine,
    lane: Record,
    state: EngineState,
    previous: Record | None,
    stored: Collection[str],
    outcome: LaneOutcome,
) -> None:
    """Add a checkpoint to the outcome. `stored` names parts that SQL is sure to have."""
    durable, candidates = engine.detach(state)
    outcome.checkpoint, parts = snapshots.prepare(durable, stored)
    outcome.parts |= parts
    size = outcome.checkpoint["size"] + OBJECT_OVERHEAD
    if candidates is not None:
        data = snapshot.dumps(candidates)
        outcome.candidates = snapshot.digest(data)
        superseded = [previous.candidates] if previous is not None and previous.candidates else []
        service.cache.put(lane.model_id, {outcome.candidates: data}, superseded)
        size += len(data)
    service.loaded.put(("working", lane.id), (outcome.checkpoint["root"], state), size)
