"""What a rebuild from the log would lose: a `steady` equation to its last digit, and all that an old import knew."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from trimtab.base import snapshot
from trimtab.base.errors import ConfigError, SnapshotError
from trimtab.base.snapshot import Plain
from trimtab.engine.inheritance import continued, learner_in, predictor_of
from trimtab_service.core.log.lanes import Lanes, learning_settings, with_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.serving.engines import engine_for
from trimtab_service.core.serving.inheritance import Inheritance, Learner, inheritance_of
from trimtab_service.core.upgrade.labelled_rows import labelled_rows_in
from trimtab_service.storage import feeds, labels, lanes, models, snapshots, versions
from trimtab_service.storage.records import Checkpoint, Lane, Version, parse_config
from trimtab_service.storage.stats import Manifest

logger = logging.getLogger(__name__)
IMPORTED_CHECKPOINT = 0
"""The number of the checkpoint that a file without a log left. A lane numbers its own from 1."""


def converted(locked: LockedModel, version: Version) -> Manifest | None:
    """A version's snapshot in today's format, or None if it is to be rebuilt when it is needed."""
    connection, model, config = locked.connection, locked.model, parse_config(version.config)
    is_imported = version.cause == "import" and model.stats.inherits_through is not None
    if version.snapshot and (config.algorithm == "steady" or (is_imported and config.algorithm != "auto")):
        with _or_rebuilt(locked):
            if (old := snapshots.read(connection, model.id, version.snapshot))["model"] is not None:
                predictor = predictor_of(engine_for(config, ()), old)
                return {**snapshots.store(connection, model.id, predictor), "partial": True}
    return None


def inheritance_in(locked: LockedModel) -> Inheritance:
    """From the model's checkpoints, beside what an earlier upgrade left."""
    connection, model = locked.connection, locked.model
    own, inheritance = Lanes.of(connection, model.id), inheritance_of(connection, model)
    for lane in own.all:
        if (imported := lanes.checkpoint_numbered(connection, lane.id, IMPORTED_CHECKPOINT)) is not None:
            with _or_rebuilt(locked):
                _add_import(locked, lane, imported, inheritance)
    lane = own.leading
    newest = lanes.checkpoint_at(connection, lane.id, lane.position)
    later = labels.revisions_in_log(connection, model.id, lane.revised_through)
    reconfigured = any(each.redo_from == 0 for each in later) or lane.position < lane.replay_until
    if locked.config.algorithm == "steady" and newest is not None and not reconfigured:
        with _or_rebuilt(locked):
            old = snapshots.read(connection, model.id, newest.snapshot)
            _add_learner(inheritance, model.config, old, newest.position, lane.revised_through)
    return inheritance


def _add_import(locked: LockedModel, lane: Lane, imported: Checkpoint, inheritance: Inheritance) -> None:
    connection, model = locked.connection, locked.model
    first = versions.find(connection, model.id, 1)
    settings = learning_settings(parse_config(first.config)) if first else lane.settings
    config, old = with_settings(locked.config, settings), snapshots.read(connection, model.id, imported.snapshot)
    feed, memory = feeds.by_id(connection, model.feed_id), models.memory(connection, model.id)
    assert feed is not None and memory is not None
    offsets = snapshot.read(memory)["intake"]["offsets"]
    if (examples := labelled_rows_in(old, config, feed.stats, offsets)) is not None:
        inheritance["examples"] = examples
    # The papers' algorithms keep few rows or none, but neither do their methods change.
    if config.algorithm != "auto":
        _add_learner(inheritance, config.model_dump_json(), old, imported.position, imported.position)


def _add_learner(inheritance: Inheritance, config: str, old: Plain, position: int, as_of: int) -> None:
    if old["learner"] is not None:
        learner = Learner(position=position, as_of=as_of, config=config, state=learner_in(old))
        engine = engine_for(parse_config(config), ())
        # So that one that does not fit is left out now, and no replay fails on it.
        continued(engine, engine.start(), learner["state"])
        inheritance["learners"] = (*inheritance["learners"], learner)


@contextmanager
def _or_rebuilt(locked: LockedModel) -> Iterator[None]:
    try:
        yield
    except (SnapshotError, ConfigError) as error:
        logger.error("A stored state is rebuilt instead of converted: %s", error, extra={"model": locked.model.name})
