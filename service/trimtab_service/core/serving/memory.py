"""What a model remembers of its last rows: lags, held readings, the running condition.

Storing it with every row would cost more than the row. So it is stored now and then, and a process that does not have
it runs the few rows since through the model again.
"""

import logging
from contextlib import suppress
from dataclasses import replace

from trimtab.base import snapshot
from trimtab.base.errors import SnapshotError, TrimtabError, Warnings
from trimtab.engine.history import History
from trimtab.feed.intake import Intake, take_in
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.answering import answer
from trimtab_service.core.serving.engines import OBJECT_OVERHEAD, Served
from trimtab_service.core.serving.inheritance import inheritance_of, inherited_rows
from trimtab_service.storage import feeds, models
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.storage.states import Memory

logger = logging.getLogger(__name__)
_MOST_UNSAVED_ROWS = 128
REMEMBERED_ROWS = 600
"""No model looks further back than this."""
LOST = "lost"
"""In place of a memory's inputs, so that its lags are made again."""


def recall(service: Service, locked: LockedModel, feed: Feed) -> Memory:
    model, stats = locked.model, locked.model.stats
    kept: tuple[int, Memory] | None = service.loaded.get(("memory", model.id))
    is_current = kept is not None and kept[0] == stats.amendments and kept[1].rows >= stats.remembered
    memory = kept[1] if kept is not None and is_current else _stored(locked)
    if memory.rows == stats.rows:
        return memory
    assert memory.intake.offsets is not None
    tags = tuple(feed.stats.tags[: len(memory.intake.offsets)])
    pieces = readings.by_row(locked.connection, feed.id, memory.rows, stats.rows - 1)
    table = readings.table_of(pieces, tags, memory.rows, stats.rows - memory.rows)
    intake, rows = take_in(memory.intake, table, memory.rows, locked.config, Warnings())
    _, histories = answer(_as_then(service, locked, memory.version, tags), model.name, memory.histories, rows)
    return replace(memory, rows=stats.rows, intake=intake, histories=histories)


def _stored(locked: LockedModel) -> Memory:
    model = locked.model
    stored = models.memory(locked.connection, model.id)
    try:
        return Memory(rows=model.stats.remembered) if stored is None else snapshot.loads(stored)
    except SnapshotError as error:
        logger.error("The memory of the last rows is made again: %s", error, extra={"model": model.name})
    newest = blocks.by_row(locked.connection, model.id, model.stats.rows - 1, model.stats.rows - 1)
    intake = Intake(
        offsets=newest[0].offsets if newest else None,
        newest_time=model.stats.last_place if model.stats.timestamped else None,
    )
    return Memory(rows=model.stats.rows, inputs=LOST, intake=intake)


def _as_then(service: Service, locked: LockedModel, version: int, tags: tuple[str, ...]) -> Served | None:
    """Without that version, the lags can still be made."""
    try:
        if version:
            return engines.served(service, locked.connection, locked.model, version)
    except StorageError:
        raise
    except TrimtabError:
        pass
    with suppress(TrimtabError):
        return engines.unfitted(locked.model.config, tags)
    return None


def fitted_to(memory: Memory, served: Served, locked: LockedModel, feed: Feed) -> Memory:
    """For a version with other inputs than the last, the lags are made from stored rows, so that it starts warm."""
    if memory.inputs == served.inputs:
        return memory
    if memory.inputs is None:
        return replace(memory, inputs=served.inputs)
    first = max(memory.rows - REMEMBERED_ROWS, 0)
    stretches = blocks.by_row(locked.connection, locked.model.id, first, memory.rows - 1)
    fresh = Memory().histories
    logged = blocks.rows_of(locked.connection, feed, stretches)
    earlier = (
        [] if logged and logged[0].first <= first else inherited_rows(inheritance_of(locked.connection, locked.model))
    )
    for rows in (*earlier, *logged):
        _, fresh = answer(served, locked.model.name, fresh, rows.between(max(first - rows.first, 0), len(rows)))
    lags = (item for item in fresh if isinstance(item, History))
    others = (item for item in memory.histories if not isinstance(item, History))
    return replace(memory, inputs=served.inputs, histories=(*lags, *others))


def remember(service: Service, locked: LockedModel, memory: Memory, can_be_made_again: bool) -> None:
    """`can_be_made_again` says that the rows since the stored memory are in time order, and all were taken alike."""
    model = locked.model
    if not can_be_made_again or memory.rows - model.stats.remembered >= _MOST_UNSAVED_ROWS:
        models.save_memory(locked.connection, model.id, snapshot.dumps(memory))
        model.stats.remembered = memory.rows
    width = 0 if memory.intake.offsets is None else len(memory.intake.offsets)
    size = 8 * REMEMBERED_ROWS * width + OBJECT_OVERHEAD
    kept = model.stats.amendments, memory
    locked.after_commit.append(lambda: service.loaded.put(("memory", model.id), kept, size))


def forget_newest_time(service: Service, locked: LockedModel, feed: Feed) -> None:
    """So that the next rows are not taken for backfill."""
    memory = recall(service, locked, feed)
    memory = replace(memory, intake=replace(memory.intake, newest_time=None))
    remember(service, locked, memory, can_be_made_again=False)


def store_memory(service: Service, locked: LockedModel) -> None:
    """Before a change of settings, after which the last rows could not be taken again as they were."""
    stats = locked.model.stats
    if stats.remembered < stats.rows and (feed := feeds.by_id(locked.connection, locked.model.feed_id)):
        remember(service, locked, recall(service, locked, feed), can_be_made_again=False)
