"""Readings to numbered rows. It needs no labels and no model, so it runs in the request that brings them."""

from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.arrays import Floats
from trimtab.config import InputConfig, ModelConfig, did_you_mean, micros
from trimtab.engine.grid import CHANGED, REPEATED, Grid, OpenRows, StoredRows, as_events, in_time_order
from trimtab.engine.rows import Rows, Statuses, columns_by_name
from trimtab.engine.screening import Screening, screen
from trimtab.errors import InputError, LimitError, Warnings
from trimtab.limits import MAX_TAGS
from trimtab.readings import Events, LabResult, Readings, Table
from trimtab.snapshot import record


@record("feed")
class Feed:
    tags: tuple[str, ...] = ()
    """The stored columns. Tags are only ever added, at the end."""
    timestamped: bool | None = None
    rows: int = 0
    newest_time: int | None = None
    spacing: int = 0
    """The usual time between rows."""
    open_rows: OpenRows | None = None
    screening: Screening = field(default_factory=Screening)
    offsets: Floats | None = None
    """As in `Rows`, and NaN for a tag that has had no reading yet."""


@dataclass(frozen=True)
class Admitted:
    feed: Feed
    rows: Rows
    labels: list[LabResult]
    """From the target column, in row order."""


def admit(
    feed: Feed, readings: Readings, config: ModelConfig, stored: StoredRows, warnings: Warnings, flush: bool = False
) -> Admitted:
    timestamped = isinstance(readings, Events) or readings.times is not None
    if feed.timestamped is not None and timestamped != feed.timestamped:
        have, fix = ("have times", "Add a `timestamp`") if feed.timestamped else ("have no times", "Leave the time out")
        raise InputError(f"This model's rows {have}, and that cannot change. {fix}, or use another model.")
    tags = _stored_tags(feed, readings, config, warnings)
    features, rules = config.features or tags, _respelled(config.input, tags)
    awaited = tuple(dict.fromkeys([*features, *(condition.tag for condition in rules.conditions)]))
    # Former features stay on record, so that a rollback or a challenger can use them.
    needed = tuple(dict.fromkeys([*awaited, *tags]))

    open_rows = None
    if config.input.interval is not None:
        events, known = as_events(readings), None if config.features is None else len(awaited)
        open_rows, table = Grid.of(config.input).close(
            feed.open_rows, events, needed, stored, warnings, awaited=known, flush=flush
        )
    else:
        table = _without_resends(in_time_order(_relevant(readings, needed), warnings), feed, stored, warnings)
        table = replace(table, tags=needed, values=columns_by_name(table.values, table.tags, needed))

    feed = replace(feed, tags=tags, timestamped=timestamped, open_rows=open_rows)
    rows = Rows(feed.rows, tags, np.empty((0, len(tags))), table.times, np.empty(0, np.uint8))
    if len(table):
        screening, values, status = _screened(feed, table, features, rules, warnings)
        values = columns_by_name(values, needed, tags)
        offsets = _offsets(feed, values)
        shifts = np.nan_to_num(offsets) if offsets.any() else None
        rows = Rows(feed.rows, tags, values, table.times, status, shifts)
        feed = replace(_timed(feed, table, config), rows=feed.rows + len(rows), screening=screening, offsets=offsets)
    return Admitted(feed, rows, _inline_labels(readings, rows))


def _stored_tags(feed: Feed, readings: Readings, config: ModelConfig, warnings: Warnings) -> tuple[str, ...]:
    if config.features is not None and config.features != readings.tags:
        wanted = {*config.features, *(condition.tag for condition in config.input.conditions)}
        extra = [tag for tag in readings.tags if tag not in wanted]
        # A collector may send each tag in a request of its own, and retries every error for ever.
        if isinstance(readings, Table) and config.input.interval is None:
            sent = set(readings.tags)
            absent = [tag for tag in config.features if tag not in sent]
            if len(absent) == len(config.features) and readings.targets is None:
                raise InputError(f"None of the model's features came. It uses {_some(config.features)}.")
            if absent:
                warnings.add("missing_tag", f"Features that did not come are filled in: {_some(absent)}.", len(absent))
        if extra:
            hint = did_you_mean(extra[0], config.features)
            warnings.add(
                "unknown_tag", f"Not among the model's features, so ignored: {_some(extra)}.{hint}", len(extra)
            )
    tags = tuple(dict.fromkeys([*feed.tags, *(config.features or readings.tags)]))
    if not tags and isinstance(readings, Table):
        raise InputError(f"There are no tags to predict from: only the target {config.target!r} or times came.")
    if len(tags) > MAX_TAGS:
        raise LimitError(f"This would make {len(tags):,} tags; a model can have {MAX_TAGS:,}. Name them in `features`.")
    return tags


def _respelled(rules: InputConfig, tags: tuple[str, ...]) -> InputConfig:
    """The settings with their tags in the stored letter case, so that no rule is silently without effect."""
    if not (rules.running or rules.ranges or rules.frozen_exempt):
        return rules
    spellings = {tag.casefold(): tag for tag in tags}

    def stored(tag: str) -> str:
        return spellings.get(tag.casefold(), tag)

    changes = {
        "running": tuple(condition.model_copy(update={"tag": stored(condition.tag)}) for condition in rules.conditions),
        "ranges": {stored(tag): bounds for tag, bounds in rules.ranges.items()},
        "frozen_exempt": tuple(map(stored, rules.frozen_exempt)),
    }
    return rules.model_copy(update=changes)


def _some(tags: list[str] | tuple[str, ...]) -> str:
    return ", ".join(repr(tag) for tag in tags[:5]) + (f" and {len(tags) - 5} more" if len(tags) > 5 else "")


def _relevant(readings: Readings, needed: tuple[str, ...]) -> Readings:
    """Other tags and labels make no rows: an empty row would take the place of the readings for its time."""
    if isinstance(readings, Table):
        if readings.times is None or not set(needed).isdisjoint(readings.tags):
            return readings
        return readings.take(slice(0))
    wanted = set(needed)
    kept = [column for column, tag in enumerate(readings.tags) if tag in wanted]
    return Events(
        tuple(readings.tags[column] for column in kept),
        tuple(readings.times[column] for column in kept),
        tuple(readings.values[column] for column in kept),
    )


def _screened(
    feed: Feed, table: Table, features: tuple[str, ...], rules: InputConfig, warnings: Warnings
) -> tuple[Screening, Floats, Statuses]:
    """Backfilled rows are judged on their own, and say nothing about how the plant is running now."""
    if table.times is None or feed.newest_time is None or table.times[0] > feed.newest_time:
        return screen(feed.screening, table, features, rules, warnings)
    old = int(table.times.searchsorted(feed.newest_time, "right"))
    _, values, status = screen(Screening(), table.take(slice(old)), features, rules, warnings)
    if old == len(table):
        return feed.screening, values, status
    state, new_values, new_status = screen(feed.screening, table.take(slice(old, None)), features, rules, warnings)
    return state, np.concatenate([values, new_values]), np.concatenate([status, new_status])


def _without_resends(table: Table, feed: Feed, stored: StoredRows, warnings: Warnings) -> Table:
    if table.times is None or feed.newest_time is None or not len(table) or table.times[0] > feed.newest_time:
        return table
    existing = stored(int(table.times[0]), int(table.times[-1]))
    assert existing.times is not None
    _, again, before = np.intersect1d(table.times, existing.times, assume_unique=True, return_indices=True)
    old = columns_by_name(existing.values[before], existing.tags, table.tags)
    new = table.values[again]
    warnings.add("repeated_row", REPEATED, len(again))
    warnings.add("changed_reading", CHANGED, int((np.isfinite(new) & np.isfinite(old) & (new != old)).sum()))
    kept = [column for column, tag in enumerate(table.tags) if tag in existing.tags]
    late = (
        "Readings came for a row that was already predicted. If rows are split across requests, set `input.interval`."
    )
    warnings.add("late_reading", late, int((np.isfinite(new) & np.isnan(old))[:, kept].sum()))
    return table.take(np.delete(np.arange(len(table)), again))


def _timed(feed: Feed, table: Table, config: ModelConfig) -> Feed:
    if table.times is None:
        return feed
    times, newest = table.times[-101:], int(table.times[-1])
    if feed.newest_time is not None:
        if len(times) == 1 and newest > feed.newest_time:
            times = np.array([feed.newest_time, newest])
        newest = max(newest, feed.newest_time)
    spacing = micros(config.input.interval) or feed.spacing
    if config.input.interval is None and len(times) > 1:
        gaps = np.sort(np.diff(times))
        # One long gap is an outage, not a slower feed.
        spacing = (
            min(int(gaps[len(gaps) // 2]), 2 * spacing) if spacing and len(gaps) < 3 else int(gaps[len(gaps) // 2])
        )
    return replace(feed, newest_time=newest, spacing=spacing)


def _offsets(feed: Feed, values: Floats) -> Floats:
    offsets = np.full(values.shape[1], np.nan)
    if feed.offsets is None:
        offsets[np.isfinite(values[0])] = 0.0
    else:
        offsets[: len(feed.offsets)] = feed.offsets
    unseen = np.flatnonzero(np.isnan(offsets))
    offsets[unseen] = values[np.isfinite(values[:, unseen]).argmax(axis=0), unseen]
    return offsets


def _inline_labels(readings: Readings, rows: Rows) -> list[LabResult]:
    if isinstance(readings, Events):
        timed = list(readings.targets)
    elif readings.targets is None:
        return []
    elif readings.times is None:
        return [LabResult(value, rows.first + row) for row, value in enumerate(readings.targets) if value is not None]
    else:
        pairs = zip(readings.times.tolist(), readings.targets, strict=True)
        timed = [(time, value) for time, value in pairs if value is not None]
    return [LabResult(value, sampled_at=time) for time, value in sorted(timed, key=lambda pair: pair[0])]
