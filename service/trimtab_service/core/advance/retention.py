"""What a model and a feed may forget, and what they must keep so that a rebuild or a rollback still works.

Lab results with the predictions that they met, versions that a person chose and the audit log are never dropped.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from trimtab_service.core.advance.sums import LABELS, ROWS, widths
from trimtab_service.core.feeds.config import parse_feed_config
from trimtab_service.core.log.locking import LockedModel, lock_model, save
from trimtab_service.core.log.writer import ROLLBACK
from trimtab_service.core.service import Service
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.storage import calendar, deletions, feeds, lanes, models, pruning, snapshots, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.lanes import CheckpointAge
from trimtab_service.storage.records import Feed, Model, ModelView
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.rows.segments import Extent
from trimtab_service.storage.stats import RowStats
from trimtab_service.times import DAY, HOUR, MINUTE

_TIDY_EVERY = HOUR
# However old, these keep their rows and lags: a changed algorithm or library has nothing else to learn from.
_LABELS_IN_USE = 1000
# An analyser gives a value on at least every third row and every quarter of an hour, or else every minute.
_DENSE_ROWS, _DENSE_GAP, _GAP_OF_NO_LAB = 3, 15 * MINUTE, MINUTE
_RECENT_CHECKPOINTS = 3
# A checkpoint takes the room of days of rows, and replaying this many takes a second or two.
_LEAST_EFFORT_BETWEEN = 2**14
_SEGMENTS_A_PASS = 100


def spared(number: int, newest: int, recent: int) -> bool:
    """Keep the `recent` newest, then two to four for each doubling of age. What this drops once, it drops for good."""
    age = newest - number
    return age < recent or number % (1 << max(age.bit_length() - 2, 0)) == 0


def thin(service: Service, model_id: int) -> None:
    """Drop most of the older checkpoints and versions, and the parts that only they used."""
    with service.db.write() as connection:
        if view := _hold(connection, model_id):
            _thin(connection, view.model, service.now())


def tidy_due(service: Service) -> None:
    """Call it every few seconds: it also keeps the calendar by which everything ages."""
    with service.db.write() as connection:
        calendar.note(connection, service.now())
        due = models.untidy(connection, service.now(), _TIDY_EVERY)
    for model_id in due:
        tidy(service, model_id)


def tidy_unread_feeds(service: Service) -> None:
    """Other feeds are tidied with their models."""
    with service.db.read() as connection:
        unread = [feed.id for feed in feeds.shared(connection) if not feeds.model_names(connection, feed.id)]
    for feed_id in unread:
        tidy_feed(service, feed_id)


def tidy(service: Service, model_id: int) -> None:
    """Drop what arrived more than `retention.days` ago, as far as checkpoints stand in for it."""
    now = service.now()
    with service.db.write() as connection:
        calendar.note(connection, now)
    with service.db.write(long=True) as connection:
        if (view := _hold(connection, model_id)) is None:
            return
        horizon = calendar.horizon(connection, view.model.settings.retention.days)
        own_lanes = lanes.of_model(connection, model_id)
        bases = [_base(lanes.checkpoint_ages(connection, lane.id), horizon, now) for lane in own_lanes]
        through = min(view.work.examined, *(0 if base is None else base.position for base in bases))
        locked = lock_model(connection, model_id, now)
        finished = not through or _drop_log(locked, through)
        model = locked.model
        model.stats.first_record = max(model.stats.first_record, pruning.drop_records(connection, model_id, horizon))
        formerly_served = (lane.served_version for lane in own_lanes if lane.served_version)
        versions.drop_older(connection, model_id, horizon, [model.version, model.last_version, *formerly_served])
        save([locked])
        _thin(connection, model, now)
        if finished:
            models.mark_tidied(connection, model_id, now)
    tidy_feed(service, view.feed.id)


def tidy_feed(service: Service, feed_id: int) -> None:
    with service.db.write(long=True) as connection:
        if (found := feeds.locked(connection, feed_id)) is None:
            return
        (feed, state), readers = found, models.on_feed(connection, feed_id)
        readers += [each.model for each in deletions.deleted_models(connection, feed_id=feed_id)]
        own = readers[0].settings if feed.name is None and readers else parse_feed_config(feed.config)
        horizon = calendar.horizon(connection, own.retention.days)
        # A model that has yet to catch up needs all from its own last row on.
        behind = [model.stats for model in readers if model.stats.adopted_results is not None]
        before_row = min([feed.stats.open_from, *(stats.rows - 1 for stats in behind)])
        if dropped := pruning.drop_readings(connection, feed_id, horizon, before_row):
            _forget(feed.stats, dropped)
            taken = min([feed.stats.lab_results, *(stats.adopted_results or 0 for stats in behind)])
            _drop_analysers_results(connection, feed, dropped, horizon, taken)
        pruning.drop_batches(connection, feed_id, feed.stats.first_row, horizon)
        feeds.save(connection, feed, state)


def _drop_log(locked: LockedModel, through: int) -> bool:
    """Returns whether all that can go has gone."""
    connection, model, stats = locked.connection, locked.model, locked.model.stats
    archivable = min(through, pruning.last_archivable(connection, model.id, _LABELS_IN_USE))
    stats.archived_through = max(stats.archived_through, archivable)
    # A process without the model's memory needs the rows since that was stored.
    sealed_rows = min(stats.open_from, stats.remembered, stats.rows - REMEMBERED_ROWS)
    old = pruning.unneeded_blocks(connection, model.id, through, sealed_rows, stats.archived_through, REMEMBERED_ROWS)
    analysed: list[int] = []
    if dropped := old[:_SEGMENTS_A_PASS]:
        blocks.SEGMENTS.drop(connection, model.id, dropped)
        _forget(stats, dropped)
        low, high = min(extent.first_place for extent in dropped), max(extent.last_place for extent in dropped)
        found = pruning.anonymous_labels(connection, model.id, stats.archived_through, low, high)
        analysed = _from_an_analyser(found, dropped, stats)
        pruning.drop_labels(connection, model.id, analysed)
    # A rollback must know what has been revised since its version was made.
    made = [version.as_of for version in versions.chosen(connection, model.id)]
    # And a rebuild must know which labels a rollback has left out.
    pruning.drop_revisions(connection, model.id, min([through, *made]), but=ROLLBACK)
    if (place := pruning.place_of_row(connection, model.id, stats.first_row)) is not None:
        spans = widths(stats.timestamped)
        for series in (ROWS, LABELS) if analysed else (ROWS,):
            pruning.drop_rollups(connection, model.id, series, spans[:2], place // spans[2] * spans[2])
    return len(old) <= _SEGMENTS_A_PASS


def _drop_analysers_results(
    connection: Connection, feed: Feed, dropped: Sequence[Extent], horizon: int, through: int
) -> None:
    streams: dict[tuple[str | None, str | None], list[tuple[int, int]]] = defaultdict(list)
    for item in pruning.results_since(connection, feed.id, min(dropped).first_row, horizon, through):
        result = item.result
        place = result.sampled_at if feed.stats.timestamped else result.row
        if result.sample_id is None and place is not None:
            streams[result.analysis, result.sample_point].append((place, item.number))
    for placed in streams.values():
        pruning.drop_results(connection, feed.id, _from_an_analyser(placed, dropped, feed.stats))


def _from_an_analyser(placed: Sequence[tuple[int, int]], segments: Sequence[Extent], stats: RowStats) -> list[int]:
    """Of some values, each a place and an id, the ids of those that lie closer in their segment than a lab's can."""
    placed, ids = sorted(placed), list[int]()
    for segment in segments:
        inside = placed[bisect_left(placed, (segment.first_place,)) : bisect_left(placed, (segment.last_place + 1,))]
        rows = segment.last_row - segment.first_row + 1
        # A segment holds at most a day's arrivals.
        span = segment.last_place - segment.first_place if stats.timestamped else DAY
        on_most_rows = len(inside) * _DENSE_ROWS >= rows
        if len(inside) > 2 and span <= (len(inside) - 1) * (_DENSE_GAP if on_most_rows else _GAP_OF_NO_LAB):
            ids += [number for _, number in inside]
    return ids


def _forget(stats: RowStats, segments: Sequence[Extent]) -> None:
    stats.first_row = max(stats.first_row, *(extent.last_row + 1 for extent in segments))
    last = max(extent.last_place for extent in segments)
    stats.forgotten_through = last if stats.forgotten_through is None else max(last, stats.forgotten_through)


def _hold(connection: Connection, model_id: int) -> ModelView | None:
    models.hold(connection, model_id)
    return models.by_id(connection, model_id)


def _base(checkpoints: list[CheckpointAge], horizon: int, now: int) -> CheckpointAge | None:
    """The newest checkpoint from before the horizon: where a rebuild starts once the log before it has gone.

    One that seems old but follows a young one was stamped by a wrong clock.
    """
    early = takewhile(lambda saved: not horizon <= saved.created_at <= now, checkpoints)
    return max((saved for saved in early if saved.created_at < horizon), default=None)


def _spread_out(saved: list[CheckpointAge]) -> Iterable[int]:
    """The first of each stretch, where a stretch is a quarter to a half of its age. The stretches only ever merge."""

    def stretch(item: CheckpointAge) -> tuple[int, int]:
        width = max(1 << max((saved[-1].effort - item.effort).bit_length() - 2, 0), _LEAST_EFFORT_BETWEEN)
        return width, item.effort // width

    return {stretch(item): item.number for item in reversed(saved)}.values()


def _thin(connection: Connection, model: Model, now: int) -> None:
    config = model.settings.retention
    period, horizon = config.days * DAY // 8, calendar.horizon(connection, config.days)
    chosen = versions.chosen(connection, model.id)
    for lane in lanes.of_model(connection, model.id):
        saved = lanes.checkpoint_ages(connection, lane.id)
        base = _base(saved, horizon, now)
        # One from each eighth of the retention period will be the base in its turn.
        milestones = {item.created_at // period: item.number for item in reversed(saved)}.values()
        keep = {*milestones, *_spread_out(saved), *(item.number for item in saved[-_RECENT_CHECKPOINTS:])}
        if base is not None:
            keep = {base.number, *(number for number in keep if number > base.number)}
        # After a rollback, learning goes on from the last checkpoint that the version had seen.
        positions = [item.position for item in saved]
        seen = (bisect_right(positions, version.stands_through) for version in chosen)
        keep |= {saved[count - 1].number for count in seen if count}
        lanes.drop_checkpoints(connection, lane.id, [item.number for item in saved if item.number not in keep])
    dropped = [
        version
        for version in versions.not_chosen(connection, model.id)
        if version != model.version and not spared(version, model.last_version, config.versions)
    ]
    versions.make_unrestorable(connection, model.id, dropped)
    snapshots.drop_unused(connection, model.id)
