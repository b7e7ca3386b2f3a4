"""A backup may come from anywhere, so what it holds as a pickle is dropped unread, and rebuilt."""

from dataclasses import replace

from trimtab_service.core.log.locking import lock_model, save
from trimtab_service.core.upgrade.starting import start_again, start_upgrade
from trimtab_service.storage import deletions, lanes, models, snapshots, versions
from trimtab_service.storage.database import Connection


def make_safe(connection: Connection, now: int) -> None:
    """For the migrated copy of a backup. It also starts the upgrade of an earlier release's models."""
    for view in models.every(connection):
        locked = lock_model(connection, view.model.id, now)
        start_upgrade(locked)
        if _dropped_pickles(connection, view.model.id):
            start_again(locked, "after a restore")
        save([locked])
    for deleted in deletions.deleted_models(connection):
        # If it is ever brought back, it is rebuilt like one whose state is damaged.
        _dropped_pickles(connection, deleted.model.id)


def _dropped_pickles(connection: Connection, model_id: int) -> bool:
    if not snapshots.holds_pickle(connection, model_id):
        return False
    for version in versions.with_snapshots(connection, model_id):
        if version.snapshot is not None and snapshots.is_pickled(connection, model_id, version.snapshot):
            versions.save(connection, replace(version, snapshot=None))
    for lane in lanes.of_model(connection, model_id):
        lanes.drop_checkpoints(
            connection, lane.id, [each.number for each in lanes.checkpoint_ages(connection, lane.id)]
        )
    snapshots.drop_unused(connection, model_id)
    return True
