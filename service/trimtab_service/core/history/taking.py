"""Putting a stored upload into its feed, a part at a time. Whoever comes next goes on where the last one stopped."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import itemgetter

import numpy as np

from trimtab.base.config import SECOND
from trimtab.base.errors import InputError, Notice, SnapshotError, Warnings
from trimtab.base.readings import LabResult, Table
from trimtab.feed.target_column import rows_known_by
from trimtab_service.core.errors import NotFoundError, OutdatedError
from trimtab_service.core.feeds.accept import Waiting, close_readings, hand_out
from trimtab_service.core.feeds.lab import keep_results, take_own
from trimtab_service.core.feeds.locking import LockedFeed, feeding
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.history.queueing import from_row
from trimtab_service.core.labels.accept import file_labels
from trimtab_service.core.log.locking import LockedModel, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.storage import feeds, models, uploads
from trimtab_service.storage.stats import QueuedUpload
from trimtab_service.storage.uploads import Part
from trimtab_service.times import HOUR

logger = logging.getLogger(__name__)
_LEFT_BY_ITS_SENDER = 5 * SECOND


def take_waiting(service: Service) -> bool:
    """The worker's share: a part for each feed that has one. Returns whether any had."""
    with service.db.read() as connection:
        feed_ids = {feed_id for feed_id, _ in uploads.waiting(connection)}
    return sum(take_part(service, feed_id, by_worker=True) for feed_id in sorted(feed_ids)) > 0


def take_batches(service: Service, feed_id: int) -> None:
    """The sender's share: all that other readings have to wait for."""
    while take_part(service, feed_id, by_worker=False):
        pass


def remove_abandoned(service: Service) -> None:
    """The parts of uploads that a crash cut off before they were whole."""
    with service.db.read() as connection:
        old = uploads.waiting(connection, stored_before=service.now() - HOUR)
    for feed_id, upload in old:
        with service.db.write() as connection:
            if (feed := feeds.by_id(connection, feed_id)) and all(each["id"] != upload for each in feed.stats.uploads):
                uploads.remove(connection, feed_id, upload)


def take_part(service: Service, feed_id: int, by_worker: bool) -> bool:
    """False if there is none for this caller."""
    with service.db.read() as connection:
        feed = feeds.by_id(connection, feed_id)
        if feed is None or (upload := _next(feed.stats.uploads, by_worker, service.now())) is None:
            return False
        setup = FeedSetup(feed, models.on_feed(connection, feed_id))
        data = uploads.find(connection, feed_id, upload["id"], upload["taken"])
    if not (setup.shared or setup.models):
        return False
    try:
        with suppress(OutdatedError):
            try:
                part = uploads.decoded(data or b"")
                feeding(service, setup, True, lambda locked: _take(service, setup, locked, upload, part, by_worker))
            except (InputError, SnapshotError) as error:
                refusal = f"A part of an upload could not be taken, and is left out. {error}"
                logger.error("%s", refusal, extra={"feed_id": feed_id})
                feeding(service, setup, True, lambda locked: _pass_over(locked, upload, refusal))
    except NotFoundError:
        return False
    return True


def _next(queued: list[QueuedUpload], by_worker: bool, now: int) -> QueuedUpload | None:
    """A batch goes before any history. Its sender takes it, unless that request has been cut off."""
    if batch := next((each for each in queued if not each["is_history"]), None):
        return None if by_worker and abs(now - batch["sender_at"]) < _LEFT_BY_ITS_SENDER else batch
    return queued[0] if queued and by_worker else None


def _as_listed(locked: LockedFeed, seen: QueuedUpload) -> QueuedUpload:
    queued = locked.feed.stats.uploads
    if seen not in queued or (seen["is_history"] and locked.feed.stats.is_taking_a_batch):
        raise OutdatedError("Another process has taken this part.")
    return queued[queued.index(seen)]


def _take(
    service: Service, setup: FeedSetup, locked: LockedFeed, seen: QueuedUpload, part: Part, by_worker: bool
) -> None:
    upload, warnings = _as_listed(locked, seen), Warnings()
    upload["sender_at"] = upload["sender_at"] if by_worker else locked.now
    first_row, newest = locked.feed.stats.rows, locked.state.feed.newest_time
    locked.written_by(upload["author"])
    start = upload["first_row"] = first_row if upload["first_row"] is None else upload["first_row"]
    # What there is to say of the readings was said when the whole was checked.
    readings, table = close_readings(service, setup, locked, part.readings, Warnings())
    upload["rows_taken"] += len(table)
    is_backfill = table.times is not None and newest is not None and table.times.min(initial=newest + 1) <= newest
    for each in locked.models if upload["is_history"] and len(table) else ():
        # A model that is in use must go on answering while older rows are filled in.
        if not (is_backfill and each.model.version):
            _catch_up(each, upload, locked.feed.stats.lab_results)
    _, waiting = hand_out(service, locked, readings, table, part.labelled, warnings)
    if upload["is_history"]:
        results = [from_row(result, start) if upload["batch_id"] else result for result in part.results]
        _take_results(locked, table, start, waiting, list(zip(results, part.known_after, strict=True)))
    else:
        keep_results(locked, [each.result for each in waiting])
    _count(locked, upload, warnings)


def _catch_up(each: LockedModel, upload: QueuedUpload, lab_results: int) -> None:
    stats = each.model.stats
    stats.history_delay, stats.history_batch = upload["label_delay"] or stats.history_delay, upload["label_batch"]
    if stats.adopted_results is None:
        stats.adopted_results = lab_results
        each.log.revise(NUDGE)


def _take_results(
    locked: LockedFeed,
    table: Table,
    start: int,
    waiting: Sequence[Waiting],
    lab: Sequence[tuple[LabResult, int | None]],
) -> None:
    """`start` is the upload's first row. Each result is kept with the number of rows that came before it."""
    end, kept = locked.feed.stats.rows, []
    first = end - len(table)
    places = np.arange(first, end) if table.times is None else table.times
    for result, proved_at in waiting:
        # The row of a label that lies beyond these has yet to close.
        is_beyond = result.sampled_at is not None and (not len(table) or result.sampled_at > places.item(-1))
        kept.append((rows := first + rows_known_by(places, result, proved_at), 0 if is_beyond else rows, result))
    for result, place in lab:
        rows = 0 if place is None else first + int(places.searchsorted(place + start * (table.times is None), "right"))
        kept.append((rows, rows, result))
    kept.sort(key=itemgetter(0))
    live, results = [each for each in locked.models if each.model.stats.adopted_results is None], [x for x, _ in lab]
    if locked.feed.name is not None or not live:
        keep_results(locked, [result for _, _, result in kept], [rows for _, rows, _ in kept])
    for each in live if results else ():
        with locked.apart(each):
            # Results are matched to stored rows, and theirs may have come in this very part.
            save([each])
            if locked.feed.name is None:
                file_labels(each, results, Warnings())
            else:
                take_own(each, results, Warnings())


def _pass_over(locked: LockedFeed, seen: QueuedUpload, refusal: str) -> None:
    (warnings := Warnings()).add("part_refused", refusal)
    for each in locked.models:
        each.journal.record("adaptations", {"kind": "history", "message": refusal})
    _count(locked, _as_listed(locked, seen), warnings)


def _count(locked: LockedFeed, upload: QueuedUpload, warnings: Warnings) -> None:
    connection, feed = locked.connection, locked.feed
    uploads.remove(connection, feed.id, upload["id"], number=upload["taken"])
    upload["taken"] += 1
    upload["warnings"] = [] if upload["is_history"] else _joined(upload["warnings"], warnings.as_list())
    if upload["taken"] < upload["parts"]:
        return
    feed.stats.uploads.remove(upload)
    if upload["batch_id"] and (batch := feeds.batch(connection, feed.id, upload["batch_id"])):
        batch.first_row, batch.row_count = upload["first_row"] or 0, upload["rows_taken"]
        feeds.change_batch(connection, replace(batch, warnings=_joined(batch.warnings, upload["warnings"])))
    for each in locked.models:
        each.log.revise(NUDGE)


def _joined(*lists: Sequence[Notice]) -> list[Notice]:
    warnings = Warnings()
    for notice in chain(*lists):
        warnings.add(**notice)
    return warnings.as_list()
