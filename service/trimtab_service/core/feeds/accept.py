"""Take a batch of readings, have each of the feed's models predict its rows, and store it all before answering."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from trimtab.base.errors import Notice, Warnings
from trimtab.base.limits import MAX_NAME_LENGTH
from trimtab.base.readings import Events, LabResult, Readings, Table
from trimtab.base.rows import Predictions
from trimtab.base.tag_names import as_stored
from trimtab.feed.allowance import REQUEST_ALLOWANCE, check_request
from trimtab.feed.clocks import times_of, within
from trimtab.feed.feed import absent_features, close_rows, on_time
from trimtab.feed.target_column import inline_labels
from trimtab.labels.register import as_in_column
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.feeds.amending import amend
from trimtab_service.core.feeds.lab import keep_results, tell_of
from trimtab_service.core.feeds.latest import with_readings
from trimtab_service.core.feeds.locking import FAILED, LockedFeed, Sender, feeding
from trimtab_service.core.feeds.memory import Recalled
from trimtab_service.core.feeds.predict import column_labels, take_rows
from trimtab_service.core.feeds.setup import FeedSetup
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.writer import NUDGE, RECONFIGURED
from trimtab_service.core.service import Service
from trimtab_service.core.serving.answering import can_answer
from trimtab_service.core.serving.memory import forget_newest_time
from trimtab_service.storage import feeds
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Batch, Feed, Model
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.rows import readings as stored_rows
from trimtab_service.storage.states import FeedState
from trimtab_service.storage.stats import FeedStats
from trimtab_service.times import iso_time

_MOST_CATEGORY_NAMES, _MOST_NEW_TAGS = 200, 20
_REBUILDING = "It is being rebuilt, and predicts these rows when that is done."
_CATCHING_UP = "It is still working through the feed's history, and predicts these rows later."


@dataclass(frozen=True)
class NewBatch:
    batch_id: str | None
    readings: Readings
    warnings: Warnings
    long: bool
    """Whether storing it may take many seconds."""
    sender: Sender
    labelled: Mapping[str, Readings]
    """On a shared feed, the same body as read by each model whose target is in it."""
    category_names: Mapping[float, str]
    recalled: Recalled


@dataclass(frozen=True)
class Answer:
    version: int
    regression: bool
    predictions: list[Predictions]


@dataclass(frozen=True)
class Accepted:
    batch_id: str
    warnings: list[Notice]
    answers: dict[str, Answer]
    sent_order: list[int] | None
    """The times as they were sent, if predictions are to be given in that order and it is not their own."""


class Waiting(NamedTuple):
    """A label from a target column, which the feed must keep for its model."""

    result: LabResult
    proved_at: int | None


class BatchAheadError(Exception):
    """A large batch has been stored, and the feed must take it first."""


def accept_batch(service: Service, setup: FeedSetup, new: NewBatch) -> Accepted:
    digest = digest_of(new.readings) if new.batch_id else ""

    def accept(locked: LockedFeed) -> Accepted:
        if locked.feed.stats.is_taking_a_batch:
            raise BatchAheadError
        if batch := begin_batch(service, setup, locked, new, digest):
            answers = {}
            for each in locked.models:
                with locked.apart(each):
                    answers[each.model.name] = _as_issued(locked.connection, each.model, batch, setup.shared)
            return _accepted(setup, batch, answers | _unanswered(locked))
        return _accept(service, setup, locked, replace(new, warnings=new.warnings.copy()), digest)

    return feeding(service, setup, new.long, accept)


def as_accepted(service: Service, setup: FeedSetup, batch_id: str) -> Accepted:
    """The reply for a batch that has been taken in parts."""
    with service.db.read() as connection:
        if (batch := feeds.batch(connection, setup.feed.id, batch_id)) is None:
            raise NotFoundError("The feed has just been deleted.")
        answers = {model.name: _as_issued(connection, model, batch, setup.shared) for model in setup.models}
    return _accepted(setup, batch, answers)


def begin_batch(
    service: Service, setup: FeedSetup, locked: LockedFeed, new: NewBatch, digest: str, only_asking: bool = False
) -> Batch | None:
    """Note what the request says of its sender and layout. Returns the batch if the feed has had it."""
    batch = feeds.batch(locked.connection, locked.feed.id, new.batch_id) if new.batch_id else None
    if batch or not only_asking:
        locked.sent_by(new.sender)
    if batch is not None and batch.digest != digest:
        raise ConflictError(f"The batch_id {batch.batch_id!r} was used for other content. Give each batch its own.")
    if batch is None and not setup.shared:
        locked.models[0].refuse_if_behind(service)
    if batch is None and not only_asking:
        new.recalled.keep_in(locked.feed.stats)
        names = locked.feed.stats.category_names
        for code, text in new.category_names.items():
            if len(names) < _MOST_CATEGORY_NAMES:
                names.setdefault(f"{code:.0f}", text[:MAX_NAME_LENGTH])
    return batch


def _accepted(setup: FeedSetup, batch: Batch, answers: dict[str, Answer]) -> Accepted:
    in_sent_order = setup.decoding.input.interval is None
    return Accepted(batch.batch_id, batch.warnings, answers, batch.sent_times if in_sent_order else None)


def _accept(service: Service, setup: FeedSetup, locked: LockedFeed, new: NewBatch, digest: str) -> Accepted:
    first_row = locked.feed.stats.rows
    readings, table = close_readings(service, setup, locked, new.readings, new.warnings)
    answers, waiting = hand_out(service, locked, readings, table, new.labelled, new.warnings)
    keep_results(locked, [each.result for each in waiting])
    batch = Batch(
        feed_id=locked.feed.id,
        batch_id=new.batch_id or uuid.uuid4().hex,
        first_row=first_row,
        row_count=len(table),
        version=0 if setup.shared else locked.models[0].model.version,
        arrived_at=locked.now,
        digest=digest,
        warnings=new.warnings.as_list(),
        sent_times=sent_times(setup, readings, len(table)),
    )
    feeds.add_batch(locked.connection, batch)
    return _accepted(setup, batch, answers | _unanswered(locked))


def hand_out(
    service: Service,
    locked: LockedFeed,
    readings: Readings,
    table: Table,
    labelled: Mapping[str, Readings],
    told: Warnings,
) -> tuple[dict[str, Answer], list[Waiting]]:
    """Give each model the rows that the feed has just stored, with its labels among the readings."""
    shared, first_row = locked.feed.name is not None, locked.feed.stats.rows - len(table)
    answers, waiting = {}, list[Waiting]()
    for each in locked.models:
        warnings = Warnings() if shared else told
        predictions: list[Predictions] = []
        with locked.apart(each):
            is_live = _is_live(service, each, locked.feed)
            inline = _inline(locked, each, labelled.get(each.model.name), readings, first_row, waiting)
            if shared:
                absent_features(readings, each.config, warnings)
            if is_live:
                predictions = take_rows(service, each, locked.feed, table, inline, warnings)
            else:
                warnings.add("catching_up", _REBUILDING if each.model.stats.rebuild else _CATCHING_UP)
        if shared:
            tell_of(each.model, warnings, told)
        answers[each.model.name] = Answer(each.model.version, each.config.task == "regression", predictions)
    for each in locked.failed:
        _inline(locked, each, labelled.get(each.model.name), readings, first_row, waiting)
        told.add("model_failed", f"{each.model.name}: {FAILED}")
    return answers, waiting


def _unanswered(locked: LockedFeed) -> dict[str, Answer]:
    return {each.model.name: Answer(each.model.version, each.model.regression, []) for each in locked.failed}


def _inline(
    locked: LockedFeed,
    each: LockedModel,
    own: Readings | None,
    readings: Readings,
    first_row: int,
    waiting: list[Waiting],
) -> list[LabResult]:
    """A model's labels among the readings. Those that it could not find in the feed's rows are added to `waiting`."""
    labelled, is_live = readings if own is None else _like(own, readings), each.model.stats.adopted_results is None
    tags, shared = locked.state.feed.tags, locked.feed.name is not None
    if labelled.targets is None and each.model.stats.target_column.place is None:
        return []
    if is_live or not shared:
        found = column_labels(each, labelled, first_row)
    else:
        found = [(label, None) for label in inline_labels(labelled, first_row)]
    check_request(labels=len(found), models=len(locked.models))
    if not (is_live or shared):
        waiting += [Waiting(as_in_column(label), proved) for label, proved in found]
    if own is not None and as_stored((each.config.target,), tags)[0] not in tags:
        waiting += [Waiting(replace(label, analysis=each.config.target, from_file=True), None) for label, _ in found]
    return [label for label, _ in found]


def _is_live(service: Service, locked: LockedModel, feed: Feed) -> bool:
    """Whether it predicts new rows at once. While it is rebuilt, they wait as a feed's history does for a new model."""
    stats = locked.model.stats
    if stats.adopted_results is None and not can_answer(service, locked):
        stats.adopted_results = feed.stats.lab_results
        locked.log.revise(NUDGE)
    return stats.adopted_results is None


def close_readings(
    service: Service, setup: FeedSetup, locked: LockedFeed, sent: Readings, warnings: Warnings
) -> tuple[Readings, Table]:
    """Store the rows that some readings complete. Returns the readings that count, and those rows."""
    stats, before = locked.feed.stats, locked.state.feed
    feed, readings = on_time(before, not_forgotten(sent, stats, warnings), locked.now, warnings)
    table = Table(feed.tags, np.empty((0, len(feed.tags))))
    if not (readings.tags or readings.targets):
        return readings, table
    if before.newest_time is not None and feed.newest_time is None:
        _turn_back(service, locked, int(times_of(readings).min(initial=locked.now)))
    stored = partial(stored_rows.in_spans, locked.connection, locked.feed)
    rules, newest_before = setup.decoding.input, feed.pace.newest
    feed, table, amended = close_rows(
        feed, readings, rules, setup.owner, stored, warnings, allowance=REQUEST_ALLOWANCE, wait_for=setup.wait_for
    )
    check_request(
        rows=len(table) + len(amended), cells=table.values.size + amended.values.size, models=len(locked.models)
    )
    locked.state = FeedState(feed=feed, latest=with_readings(locked.state.latest, feed.tags, readings, stats.rows))
    stats.tags, stats.timestamped, stats.spacing = list(feed.tags), feed.timestamped, feed.spacing
    # Old rows that are sent again say nothing of whether the plant's readings still come.
    if feed.pace.newest != newest_before or not feed.timestamped:
        _note_arrival(stats, locked.now)
    amend(service, locked, amended)
    if len(table):
        stored_rows.append(locked.connection, locked.feed, table, locked.now)
    if before.tags and table.tags != before.tags:
        _note_new_tags(locked, table.tags[len(before.tags) :])
    return readings, table


def _note_new_tags(locked: LockedFeed, tags: tuple[str, ...]) -> None:
    for each in (*locked.models, *locked.failed):
        if each.config.features is None:
            each.log.revise(RECONFIGURED, 0)
        else:
            each.model.stats.new_tags |= dict.fromkeys(tags[:_MOST_NEW_TAGS], locked.now)


def _turn_back(service: Service, locked: LockedFeed, time: int) -> None:
    """The sender's clock has been put right, so the rows that it sent before are no longer the latest."""
    locked.state = replace(locked.state, latest=None)
    for each in locked.models:
        with locked.apart(each):
            forget_newest_time(service, each, locked.feed)
    for stats in (locked.feed.stats, *(each.model.stats for each in locked.models)):
        if stats.first_place is not None:
            stats.first_place, stats.last_place = min(stats.first_place, time), time


def not_forgotten(readings: Readings, stats: FeedStats, warnings: Warnings) -> Readings:
    if stats.forgotten_through is None or not stats.timestamped:
        return readings
    if not (count := int((times_of(readings) <= stats.forgotten_through).sum())):
        return readings
    message = f"Readings up to {iso_time(stats.forgotten_through)} are past retention, so they change nothing."
    warnings.add("past_retention", f"{message} They may have been sent before.", count)
    return within(readings, stats.forgotten_through + 1, np.inf)


def _like(own: Readings, counted: Readings) -> Readings:
    """Without the times that were dropped from the feed's reading of the same body, but for labels that lie apart."""
    if isinstance(own, Events) or own.times is None or not isinstance(counted, Table) or len(own) == len(counted):
        return own
    return own.take(np.flatnonzero(np.isin(own.times, times_of(counted))))


def _note_arrival(stats: FeedStats, now: int) -> None:
    if stats.rows_at is not None:
        gap = now - stats.rows_at
        # Follows a slower feed at once, because requests often come in bursts.
        stats.feed_gap = max(0.9 * stats.feed_gap + 0.1 * gap, min(gap, 4 * stats.feed_gap or gap) / 2)
    stats.rows_at = now


def sent_times(setup: FeedSetup, readings: Readings, rows: int) -> list[int] | None:
    if isinstance(readings, Events) or readings.times is None:
        return None
    times: list[int] = readings.times.tolist()
    plain = setup.decoding.input.interval is None and rows == len(times) and times == sorted(times)
    return None if plain else times


def _as_issued(connection: Connection, model: Model, batch: Batch, shared: bool) -> Answer:
    last = batch.first_row + batch.row_count - 1
    issued = blocks.issued(connection, model.id, batch.first_row, last) if batch.row_count else []
    version = issued[0][1] if issued else model.version if shared else batch.version
    return Answer(version, model.regression, [predictions for predictions, _ in issued])


def digest_of(readings: Readings) -> str:
    """Of what the batch says, not of how it is spelled."""
    order = sorted(range(len(readings.tags)), key=readings.tags.__getitem__)
    found = hashlib.sha256(repr((sorted(readings.tags), list(readings.targets or ()))).encode())
    if isinstance(readings, Table):
        # In pieces, because a copy of a long table would be the request's peak of memory.
        pieces = (readings.values[start : start + 4096, order] for start in range(0, len(readings), 4096))
        arrays = chain(pieces, () if readings.times is None else (readings.times,))
    else:
        arrays = chain.from_iterable((readings.times[tag], readings.values[tag]) for tag in order)
    for array in arrays:
        found.update(array.tobytes())
    return found.hexdigest()
