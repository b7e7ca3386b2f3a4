"""A model's settings and state, and its newest labels with the rows that they need."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from trimtab.base import snapshot
from trimtab.base.errors import SnapshotError
from trimtab.base.snapshot import Plain
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.lanes import Lanes, learning_settings
from trimtab_service.core.log.locking import lock_model, save
from trimtab_service.core.log.lookup import find_model, look_up
from trimtab_service.core.service import Service
from trimtab_service.core.serving.memory import REMEMBERED_ROWS, store_memory
from trimtab_service.core.transfer.package import MAX_BYTES, Bytes, Contents, Facts, Header, as_array, packed
from trimtab_service.storage import feeds, labels, lanes, models, snapshots, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ModelView, StoredLabel, Version, parse_config
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.storage.rows.segments import Extent
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.stats import Manifest
from trimtab_service.times import iso_time

_MOST_LABELS = 10_000
# The rest of the file is for the state and the labels.
_BYTES_OF_ROWS = MAX_BYTES * 3 // 4


def export_model(service: Service, name: str, actor: Actor) -> bytes:
    found = look_up(service, name).model
    with service.db.write() as connection:
        lock_feed(connection, found.feed_id)
        locked = lock_model(connection, found.id, service.now())
        store_memory(service, locked)
        save([locked])
    with service.db.read() as connection:
        view = find_model(connection, name)
        contents, count = _contents(connection, view)
    model = view.model
    header = Header(
        model=name,
        version=model.version,
        exported_at=iso_time(service.now()),
        config=model.settings.model_dump(mode="json", exclude={"feed"}),
        frozen=model.frozen,
        head=model.head,
        learned=model.stats.learned,
        category_names=view.feed.stats.category_names,
    )
    file = packed(header, contents)
    with service.db.write() as connection:
        locked = lock_model(connection, model.id, service.now())
        message = f"Exported version {header.version}, with its newest {count:,} labels."
        locked.journal.audit(actor, "export", message, is_change=False)
        save([locked])
    return file


def _served(connection: Connection, view: ModelView, own: Lanes) -> Version:
    model = view.model
    if (served := versions.find(connection, model.id, model.version)) is None or not served.learned:
        raise ConflictError("The model has not been fitted yet, so there are only its settings to copy.")
    revisions = labels.revisions_in_log(connection, model.id, own.champion.revised_through)
    rebuilding = own.rebuilding or model.stats.rebuild or any(each.redo_from is not None for each in revisions)
    if rebuilding or model.stats.adopted_results is not None or view.feed.stats.uploads:
        raise ConflictError("The model is being rebuilt. Export it once that is done.")
    if learning_settings(parse_config(served.config)) != learning_settings(model.settings):
        raise ConflictError("The version that is served has earlier settings. Resume or promote, or roll back.")
    return served


def _contents(connection: Connection, view: ModelView) -> tuple[Contents, int]:
    """And how many labels they hold."""
    model, own = view.model, Lanes.of(connection, view.model.id)
    served, lane = _served(connection, view, own), own.champion
    checkpoint = lanes.checkpoint_at(connection, lane.id, lane.position)
    carried = labels.newest(connection, model.id, _MOST_LABELS)
    every = sorted(blocks.SEGMENTS.extents(connection, model.id, -FAR, FAR))
    taken, rows, segments = _newest_that_fit(connection, view, _needed(every, carried, model.stats.rows))
    carried = [label for label in carried[::-1] if not taken or min(label.rows, default=FAR) >= taken[0].first_row]
    seqs, stats = {label.seq for label in carried}, replace(model.stats)
    if left := [extent.last_place for extent in set(every) - set(taken)]:
        stats.forgotten_through = max(left if stats.forgotten_through is None else [*left, stats.forgotten_through])
    facts = Facts(
        feed=view.feed.stats,
        model=stats,
        plan=model.plan,
        lane=lane,
        checkpoint=1,
        version=served,
        labels=carried,
        revisions=labels.revisions_in_log(connection, model.id, 0)[-_MOST_LABELS:],
        holds=[hold for hold in lanes.holds_of(connection, lane.id) if hold.label_seq in seqs],
    )
    contents = Contents(
        served=_without_pickles(connection, model.id, served.snapshot),
        state=_without_pickles(connection, model.id, checkpoint.snapshot if checkpoint else None),
        memory=snapshot.read(models.memory(connection, model.id) or b""),
        feed=snapshot.read(feeds.state_of(connection, view.feed.id)),
        facts=as_array(TypeAdapter(Facts).dump_json(facts, warnings=False)),
        readings=rows,
        segments=segments,
    )
    if (inheritance := models.inheritance(connection, model.id)) is not None:
        contents["inheritance"] = as_array(inheritance)
    return contents, len(carried)


def _without_pickles(connection: Connection, model_id: int, manifest: Manifest | None) -> Plain | None:
    """What is left out, the import rebuilds."""
    try:
        if manifest is None or snapshots.is_pickled(connection, model_id, manifest):
            return None
        state: Plain = snapshots.read(connection, model_id, manifest)
    except SnapshotError:
        return None
    return state


def _needed(extents: Sequence[Extent], carried: Sequence[StoredLabel], next_row: int) -> list[Extent]:
    """Those with the rows or the lags of a label, or the lags of the next row."""
    rows = sorted({next_row, *(row for label in carried for row in label.rows)})
    return [e for e in extents if bisect_left(rows, e.first_row) < bisect_right(rows, e.last_row + REMEMBERED_ROWS)]


def _newest_that_fit(
    connection: Connection, view: ModelView, extents: Sequence[Extent]
) -> tuple[list[Extent], tuple[Bytes, ...], tuple[Bytes, ...]]:
    """The extents, the feed's segments that they need and their own segments, as stored and in order."""
    taken, rows, segments, size = list[Extent](), dict[bytes, None](), list[bytes](), 0
    for extent in reversed(extents):
        span = extent.first_row, extent.last_row
        own = blocks.SEGMENTS.by_row(connection, view.model.id, *span)
        theirs = [data for data in readings.SEGMENTS.by_row(connection, view.feed.id, *span) if data not in rows]
        if (size := size + sum(map(len, (*own, *theirs)))) > _BYTES_OF_ROWS:
            break
        taken.append(extent)
        rows |= dict.fromkeys(reversed(theirs))
        segments += own
    return taken[::-1], tuple(map(as_array, reversed(rows))), tuple(map(as_array, reversed(segments)))
