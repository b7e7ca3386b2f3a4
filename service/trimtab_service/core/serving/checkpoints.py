"""A lane's working state: in this process, else in SQL, with its correction candidates in the snapshot cache."""

import logging
from collections.abc import Collection
from dataclasses import dataclass

from trimtab.base import snapshot
from trimtab.base.errors import SnapshotError
from trimtab.engine.engine import Engine, EngineState
from trimtab_service.core.log.lanes import INTERIM
from trimtab_service.core.service import Service
from trimtab_service.core.serving.engines import OBJECT_OVERHEAD
from trimtab_service.storage import lanes, snapshots
from trimtab_service.storage.records import Checkpoint, Lane
from trimtab_service.storage.stats import Manifest

logger = logging.getLogger(__name__)
# About how many rows cost as much to replay as one label.
_ROWS_A_LABEL = 8


@dataclass(frozen=True)
class Saved:
    manifest: Manifest
    candidates: str | None
    parts: dict[str, bytes]
    """Those that SQL may not have yet."""
    effort: int


def key_of(lane: Lane, what: str) -> tuple[str, int, int | None]:
    """Where a process keeps something of a lane's. An interim lane inherits things before it has an id."""
    return what, lane.model_id, None if lane.name == INTERIM else lane.id


def restore(service: Service, engine: Engine, lane: Lane, position: int) -> tuple[Checkpoint | None, EngineState]:
    """The newest checkpoint up to `position` that loads, or else the very start."""
    while True:
        with service.db.read() as connection:
            saved = lanes.checkpoint_at(connection, lane.id, position)
            if saved is None:
                return None, engine.start()
            working: tuple[str, EngineState] | None = service.loaded.get(key_of(lane, "working"))
            if working and working[0] == saved.snapshot["root"]:
                return saved, working[1]
            try:
                state = snapshots.load(connection, service.cache, lane.model_id, saved.snapshot)
                break
            except SnapshotError as error:
                logger.warning("Skipping a checkpoint: %s", error, extra={"model_id": lane.model_id})
                position = saved.position - 1
    cached = service.cache.get(lane.model_id, [saved.candidates]) if saved.candidates else {}
    return saved, engine.attach(state, snapshot.loads(*cached.values(), foreign=True) if cached else None)


def save(
    service: Service,
    engine: Engine,
    lane: Lane,
    state: EngineState,
    previous: Checkpoint | None,
    stored: Collection[str],
) -> Saved:
    """`stored` names parts that SQL is sure to have."""
    durable, candidates = engine.detach(state)
    manifest, parts = snapshots.prepare(durable, stored)
    size, name = manifest["size"] + OBJECT_OVERHEAD, None
    if candidates is not None:
        data = snapshot.dumps(candidates)
        name = snapshot.digest(data)
        superseded = [previous.candidates] if previous is not None and previous.candidates else []
        service.cache.put(lane.model_id, {name: data}, superseded)
        size += len(data)
    service.loaded.put(key_of(lane, "working"), (manifest["root"], state), size)
    return Saved(
        manifest=manifest, candidates=name, parts=parts, effort=state.last_row + 1 + _ROWS_A_LABEL * state.learned
    )
