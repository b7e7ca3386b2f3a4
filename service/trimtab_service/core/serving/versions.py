"""Making versions, and choosing the one that is served."""

from dataclasses import replace

from trimtab.base.config import ModelConfig
from trimtab_service.core.log.lanes import SERVED, Lanes, learning_settings, with_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.storage import lanes, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Lane, Model, Version, parse_config
from trimtab_service.storage.stats import Manifest, Rebuild
from trimtab_service.storage.versions import PROPOSED, PUBLISHED


def version_of(locked: LockedModel, lane: Lane, snapshot: Manifest, cause: str) -> Version:
    """What a lane has learned, as the model's next version."""
    return Version(
        model_id=locked.model.id,
        version=locked.model.last_version + 1,
        created_at=locked.now,
        cause=cause,
        status=PROPOSED,
        config=locked.model.config,
        learned=lane.summary["learned"],
        learned_through=lane.summary["learned_through"],
        stands_through=lane.position,
        as_of=lane.revised_through,
        restores=None,
        kept=False,
        restorable=True,
        rolled_back=locked.model.plan.rolled_back,
        snapshot=snapshot,
    )


def settings_of(version: Version, present: ModelConfig) -> ModelConfig:
    """A version answers by the settings that it learned under, but by the model's present limits."""
    return with_settings(present, learning_settings(parse_config(version.config)))


def served_settings(connection: Connection, model: Model) -> ModelConfig:
    served = versions.find(connection, model.id, model.version)
    return model.settings if served is None else settings_of(served, model.settings)


def again(locked: LockedModel, old: Version, cause: str) -> Version:
    """An earlier version as the model's next."""
    return replace(
        old,
        version=locked.model.last_version + 1,
        created_at=locked.now,
        cause=cause,
        config=settings_of(old, locked.config).model_dump_json(),
        restores=old.restores or old.version,
        kept=True,
        rolled_back=locked.model.plan.rolled_back,
    )


def propose(locked: LockedModel, version: Version) -> None:
    _store(locked, replace(version, status=PROPOSED))


def serve(locked: LockedModel, version: Version, dead_time_rows: int) -> None:
    _store(locked, replace(version, status=PUBLISHED))
    model = locked.model
    model.version, model.stats.served_from = version.version, model.stats.rows
    model.stats.learned, model.stats.dead_time_rows, model.stats.outdated = version.learned, dead_time_rows, None
    model.stats.unaccepted = False
    end_rebuild(locked)
    if version.snapshot is None or version.snapshot.get("partial"):
        begin_rebuild(locked, version, "to be served again", chosen=True)


def begin_rebuild(locked: LockedModel, served: Version, cause: str, chosen: bool = False) -> None:
    """Have the worker make the served version again. If it has no snapshot at all, readings wait for that."""
    model = locked.model
    end_rebuild(locked)
    locked.log.revise(NUDGE)
    model.stats.rebuild = Rebuild(cause=cause, chosen=chosen, answers=served.snapshot is not None)
    # The lane runs only if it is needed, which a freeze can still bring about.
    champion = Lanes.of(locked.connection, model.id).champion
    lane = Lane(
        id=0,
        model_id=model.id,
        name=SERVED,
        settings=learning_settings(parse_config(served.config)),
        position=0,
        replay_until=served.stands_through,
        revised_through=model.head,
        arrival=champion.arrival,
        learns_after=champion.learns_after,
    )
    lanes.add(locked.connection, lane)


def end_rebuild(locked: LockedModel) -> None:
    if locked.model.stats.rebuild is not None:
        locked.model.stats.rebuild = None
        if (lane := Lanes.of(locked.connection, locked.model.id).served) is not None:
            lanes.remove(locked.connection, lane.id)


def _store(locked: LockedModel, version: Version) -> None:
    versions.save(locked.connection, version)
    locked.model.last_version = max(locked.model.last_version, version.version)
    note = {"kind": "version", "version": version.version, "cause": version.cause, "status": version.status}
    locked.journal.record("versions", note | {"algorithm": parse_config(version.config).algorithm})
