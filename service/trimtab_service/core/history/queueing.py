"""Storing a large upload. It is checked whole, written in parts that count for nothing, and then listed in its feed.

So it is stored wholly or not at all, and no transaction lasts long. `taking.py` then puts the parts into the feed.
"""

import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
from typing_extensions import TypedDict

from trimtab.base import snapshot
from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.readings import LabResult, Readings, Table
from trimtab.evaluation.delivery import check_clocks, rows_before
from trimtab.evaluation.validation import check_classes
from trimtab.feed.allowance import FILE_ALLOWANCE, REQUEST_ALLOWANCE, check_request
from trimtab.feed.feed import close_rows, closing_places, on_time
from trimtab.feed.target_column import inline_labels, labelled_places
from trimtab.labels.identity import label_key
from trimtab.labels.matching import Matcher, Timeline, placed
from trimtab.labels.register import as_reported
from trimtab_service.core.feeds.accept import NewBatch, begin_batch, digest_of, not_forgotten, sent_times
from trimtab_service.core.feeds.locking import LockedFeed, feeding
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.history.parts import Timed, between, parts_of
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import NoticeList, documented
from trimtab_service.storage import feeds, models, uploads
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.records import Batch
from trimtab_service.storage.rows import readings as stored_rows
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.stats import QueuedUpload


@documented
class HistoryReply(TypedDict):
    rows: int
    """How many of the rows are new to the feed."""
    results: int
    warnings: NoticeList


@dataclass(frozen=True)
class History:
    """What makes an upload a history: its rows are predicted as a backtest would, and nobody waits for them."""

    config: ModelConfig
    """Of the model that it is sent to."""
    results: Sequence[LabResult]
    label_delay: int = 0
    label_batch: int = 1


@dataclass(frozen=True)
class _Rehearsal:
    """What the feed would make of the whole upload now."""

    readings: Readings
    places: Ints
    timestamped: bool
    first_row: int


def queue_history(service: Service, setup: FeedSetup, new: NewBatch, history: History) -> HistoryReply:
    """Sending the same files again changes nothing."""
    digest = digest_of(new.readings)
    batch_id = f"history-{digest[:32]}"
    with service.db.read() as connection:
        earlier = feeds.batch(connection, setup.feed.id, batch_id)
    if earlier is not None:
        new = replace(new, readings=between(new.readings, -FAR, -FAR), labelled={})
    rehearsal = _rehearse(service, setup, new, is_history=True)
    count, results = len(rehearsal.places), history.results
    if history.config.task == "classification" and not setup.shared:
        check_classes(results)
    if earlier is not None:
        results = [from_row(result, earlier.first_row) for result in results]
    lab = Timed(results, [None] * len(results), [-FAR] * len(results))
    if count:
        lab = _timed(setup, rehearsal, results, history.config)
    _store(service, setup, replace(new, batch_id=batch_id), digest, rehearsal, lab, history, is_new=earlier is None)
    return {"rows": count, "results": len(results), "warnings": new.warnings.as_list()}


def queue_batch(service: Service, setup: FeedSetup, new: NewBatch) -> str:
    """Returns its id. Until it has been taken, the feed takes no other readings, and its models do not change."""
    new, digest = replace(new, batch_id=new.batch_id or uuid.uuid4().hex), digest_of(new.readings)
    if feeding(service, setup, False, lambda locked: begin_batch(service, setup, locked, new, digest, True)) is None:
        _store(service, setup, new, digest, _rehearse(service, setup, new, is_history=False), Timed(), None, True)
    assert new.batch_id is not None
    return new.batch_id


def from_row(result: LabResult, first_row: int) -> LabResult:
    """A lab file counts the rows of its own export."""
    return result if result.row is None else replace(result, row=first_row + result.row)


def _rehearse(service: Service, setup: FeedSetup, new: NewBatch, is_history: bool) -> _Rehearsal:
    """Whatever could refuse a part must refuse the whole, here."""
    warnings, count = new.warnings, len(setup.models)
    with service.db.read() as connection:
        feed = feeds.by_id(connection, setup.feed.id) or setup.feed
        state = snapshot.loads(feeds.state_of(connection, feed.id)).feed
        state, readings = on_time(state, not_forgotten(new.readings, feed.stats, warnings), service.now(), warnings)
        stored, allowance = partial(stored_rows.in_spans, connection, feed), REQUEST_ALLOWANCE
        table = amended = Table((), np.empty((0, 0)))
        if readings.tags or readings.targets:
            allowance = replace(allowance, rows_a_reading=FILE_ALLOWANCE.rows_a_reading) if is_history else allowance
            rules, wait_for = setup.decoding.input, setup.wait_for
            _, table, amended = close_rows(
                state, readings, rules, setup.owner, stored, warnings, allowance=allowance, wait_for=wait_for
            )
    if not is_history:
        check_request(rows=len(table) + len(amended), cells=table.values.size + amended.values.size, models=count)
        for own in (readings, *new.labelled.values()):
            check_request(labels=len(labelled_places(own)), models=count)
    if setup.owner is not None and not setup.models[0].regression:
        known = [LabResult(name) for name, _ in setup.models[0].stats.baselines.classes.values()]
        check_classes([*known, *inline_labels(readings, 0)])
    places = np.arange(len(table)) if table.times is None else table.times
    return _Rehearsal(readings, places, table.times is not None, feed.stats.rows)


def _timed(setup: FeedSetup, rehearsal: _Rehearsal, results: Sequence[LabResult], config: ModelConfig) -> Timed:
    """Each result comes when a backtest of the same files reveals it."""
    places, count = rehearsal.places, len(rehearsal.places)
    newest = places.item(-1) if rehearsal.timestamped else None
    timeline = Timeline(places, np.arange(count), np.zeros(count, np.uint8), rehearsal.timestamped, count, newest)
    results, matcher = as_reported(results), Matcher.of(config)
    lines = [timeline.identified(placed(result, config)) for result in results]
    if not setup.shared:
        check_clocks(Counter(matcher.match(line, timeline).outcome for line in lines if line.sampled_at is not None))
    tags = tuple(dict.fromkeys([*setup.feed.stats.tags, *rehearsal.readings.tags]))
    closing = closing_places(rehearsal.readings, setup.decoding.input, setup.owner, tags, places, setup.wait_for)
    samples = [(line.analysis, line.sample_point, label_key(line)) for line in lines]
    known = sorted(zip(rows_before(lines, samples, timeline, closing, config), results, strict=True), key=itemgetter(0))
    return Timed(
        results=[result for _, result in known],
        known_after=[places.item(after - 1) if after else None for after, _ in known],
        sent_through=[min(closing.item(after - 1), FAR - 1) if after else -FAR for after, _ in known],
    )


def _store(
    service: Service,
    setup: FeedSetup,
    new: NewBatch,
    digest: str,
    rehearsal: _Rehearsal,
    lab: Timed,
    history: History | None,
    is_new: bool,
) -> None:
    assert new.batch_id is not None
    feed_id, rows = setup.feed.id, len(rehearsal.places)
    upload = QueuedUpload(
        id=uuid.uuid4().hex,
        batch_id=new.batch_id if is_new else None,
        parts=0,
        taken=0,
        rows=rows,
        rows_taken=0,
        first_row=None,
        sender_at=0,
        is_history=history is not None,
        label_delay=history.label_delay if history else 0,
        label_batch=history.label_batch if history and not history.results else 1,
        author=new.sender.who,
        warnings=[],
    )
    batch = Batch(
        feed_id=feed_id,
        batch_id=new.batch_id,
        first_row=rehearsal.first_row,
        row_count=0,
        version=0 if setup.shared else setup.models[0].version,
        arrived_at=service.now(),
        digest=digest,
        warnings=new.warnings.as_list(),
        sent_times=None if history else sent_times(setup, rehearsal.readings, rows),
    )

    def list_it(locked: LockedFeed) -> bool:
        if begin_batch(service, setup, locked, new, digest) is None:
            feeds.add_batch(locked.connection, batch)
        elif is_new:
            return False
        locked.feed.stats.uploads.append({**upload, "sender_at": locked.now})
        for each in locked.models:
            each.log.revise(NUDGE)
        return True

    is_listed = False
    try:
        for part in parts_of(rehearsal.readings, new.labelled, lab, len(setup.models)):
            data = uploads.encoded(part)
            with service.db.write() as connection:
                uploads.add(connection, feed_id, upload["id"], upload["parts"], data, service.now())
            upload["parts"] += 1
        with service.db.write() as connection:
            for model in setup.models if history is None else ():
                models.interrupt(connection, model.id)
        is_listed = feeding(service, setup, False, list_it)
    except StorageError:
        # It may have been listed all the same. If not, the worker removes the parts.
        is_listed = True
        raise
    finally:
        if not is_listed:
            with suppress(StorageError), service.db.write() as connection:
                uploads.remove(connection, feed_id, upload["id"])
