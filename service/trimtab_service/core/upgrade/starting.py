"""Setting an earlier release's learned state aside, one model in one transaction. The worker then rebuilds it."""

import logging
from contextlib import suppress
from dataclasses import replace

from trimtab.base import snapshot
from trimtab.base.errors import SnapshotError
from trimtab.base.snapshot import LEARNED_FORMAT
from trimtab.engine.inheritance import carried_over
from trimtab.warnings.catalogue import CATALOGUE
from trimtab_service.core.advance.rewinding import REBUILD
from trimtab_service.core.log.events import read_page
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.locking import LockedModel, changing
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving.inheritance import bequeath
from trimtab_service.core.serving.memory import LOST
from trimtab_service.core.serving.versions import begin_rebuild, end_rebuild
from trimtab_service.core.upgrade.converting import converted, inheritance_in
from trimtab_service.core.warnings.watching import Watcher
from trimtab_service.settings import Settings
from trimtab_service.storage import lanes, models, snapshots, versions
from trimtab_service.storage.records import Lane, Version
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.states import Memory
from trimtab_service.storage.stats import LaneSummary

logger = logging.getLogger(__name__)
_WATCHED_ROWS, _WATCHED_LABELS = 20_000, 2000


def open_upgraded(settings: Settings) -> Service:
    service = Service.open(settings)
    start_upgrades(service)
    return service


def start_upgrades(service: Service) -> None:
    with service.db.read() as connection:
        old = [view.model for view in models.every(connection) if view.model.stats.learned_format != LEARNED_FORMAT]
    for model in old:
        with changing(service, model.id, interrupt=True, long=True) as locked:
            start_upgrade(locked)


def start_upgrade(locked: LockedModel) -> None:
    """Nothing happens if another process came first."""
    model = locked.model
    if model.stats.learned_format == LEARNED_FORMAT:
        return
    logger.info("Rebuilding what an earlier release learned", extra={"model": model.name})
    bequeath(locked.connection, model, inheritance_in(locked))
    for version in versions.with_snapshots(locked.connection, model.id):
        versions.save(locked.connection, replace(version, snapshot=converted(locked, version)))
    _convert_memory(locked)
    _watch_again(locked)
    start_again(locked, "for a new release")
    model.stats.learned_format = LEARNED_FORMAT


def start_again(locked: LockedModel, cause: str) -> None:
    """Send every lane back to the start of the log, and have the served version rebuilt unless it is whole."""
    connection, model = locked.connection, locked.model
    end_rebuild(locked)
    own, served = Lanes.of(connection, model.id), versions.find(connection, model.id, model.version)
    if own.interim is not None:
        lanes.remove(connection, own.interim.id)
    for lane in (own.champion, *own.challengers.values()):
        lanes.rewind(connection, lane.id, -1)
        lanes.save(connection, _at_the_start(lane, own.leading if lane is own.champion else lane, served))
    snapshots.drop_unused(connection, model.id)
    if served is None or (served.snapshot is not None and not served.snapshot.get("partial")):
        locked.log.revise(NUDGE)
    else:
        begin_rebuild(locked, served, cause)


def _at_the_start(lane: Lane, leading: Lane, served: Version | None) -> Lane:
    findings = [one for one in lane.summary.get("findings", ()) if (one["kind"], one["reason"]) in CATALOGUE]
    return replace(
        lane,
        position=0,
        replay_until=max(lane.position, lane.replay_until, leading.position),
        # With today's method, a model that had too few labels for a first fit may have enough.
        unpublished=lane.unpublished or (REBUILD if served is None else None),
        summary=LaneSummary(findings=findings),
    )


def _convert_memory(locked: LockedModel) -> None:
    if (stored := models.memory(locked.connection, locked.model.id)) is None:
        return
    # One that is damaged is made again when it is needed.
    with suppress(SnapshotError):
        old = snapshot.read(stored)
        for output in (item["output"] for item in old["histories"] if "output" in item):
            # Else the ramp and the analyser's bias would be taken for those of another design, and start afresh.
            output["design"] = tuple(part for part in output["design"] if not part.startswith("edition="))
        memory = Memory(
            rows=old["rows"],
            version=old["version"],
            inputs=LOST,
            intake=snapshot.revive(old["intake"]),
            histories=carried_over(old["histories"]),
        )
        models.save_memory(locked.connection, locked.model.id, snapshot.dumps(memory))


def _watch_again(locked: LockedModel) -> None:
    """Work out afresh which warnings stand. The ledger is left alone, so they stay acknowledged or shelved."""
    connection, model = locked.connection, locked.model
    view = models.by_id(connection, model.id)
    assert view is not None
    work, first = view.work, max(model.stats.rows - _WATCHED_ROWS, model.stats.first_row)
    watcher = Watcher(connection, model, {}, Lanes.of(connection, model.id).champion.id, (), locked.now)
    holders = blocks.by_row(connection, model.id, first, first)
    after = holders[0].seqs.item(0) - 1 if holders else work.summarised
    while after < work.summarised:
        page = read_page(connection, view, after, work.summarised, _WATCHED_ROWS, _WATCHED_LABELS)
        watcher.take(page)
        after = page.until
    work.summary.update(watcher.summary())
    models.save_work(connection, model.id, work, locked.now)
