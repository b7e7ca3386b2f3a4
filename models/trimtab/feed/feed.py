"""Readings to numbered rows. It needs no labels and no model, so it runs in the request that brings them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig, ReadingConfig, did_you_mean, micros
from trimtab.base.errors import InputError, LimitError, Warnings
from trimtab.base.limits import MAX_TAGS
from trimtab.base.readings import Events, LabResult, Readings, Table
from trimtab.base.rows import Rows, columns_by_name, with_tags
from trimtab.base.snapshot import record
from trimtab.base.tag_names import as_stored
from trimtab.feed.allowance import FILE_ALLOWANCE, Allowance
from trimtab.feed.clocks import Jump, Pace, was_ahead_throughout, without_wrong_clocks
from trimtab.feed.grid import Closed, Columns, Grid
from trimtab.feed.intake import Intake, amount_tags, needed_tags, take_in, used_tags
from trimtab.feed.late import StoredRows
from trimtab.feed.series import OpenRows, as_events
from trimtab.feed.target_column import TargetColumn, inline_labels
from trimtab.feed.ungridded import rows_as_sent


@record("feed")
class Feed:
    tags: tuple[str, ...] = ()
    """The stored columns. Tags are only ever added, at the end."""
    timestamped: bool | None = None
    rows: int = 0
    newest_time: int | None = None
    spacing: int = 0
    """The usual time between rows, lately."""
    open_rows: OpenRows | None = None
    first_time: int | None = None
    jump: Jump | None = None

    @property
    def pace(self) -> Pace:
        first, newest = self.first_time, self.newest_time
        if self.open_rows is not None and len(self.open_rows.times):
            newest = int(self.open_rows.times.max())
        return Pace(first=newest if first is None else first, newest=newest, spacing=self.spacing, jump=self.jump)


def columns_for(owner: ModelConfig | None, tags: tuple[str, ...], wait_for: tuple[str, ...] = ()) -> Columns:
    """Which tags make rows, and which a row waits for. On a shared feed no model has a say in that."""
    if owner is None:
        awaited_first = tuple(dict.fromkeys([*(named := as_stored(wait_for, tags)), *tags]))
        return Columns(awaited_first, len(awaited_first), awaited=len(set(named)) or None, retiring=not wait_for)
    # Other tags make no rows: an empty row would take the place of the readings for its time.
    needed = needed_tags(owner, tags)
    awaited = None if owner.features is None else len(needed)
    return Columns(tags=tuple(dict.fromkeys([*needed, *tags])), leading=len(needed), awaited=awaited)


def close_rows(
    feed: Feed,
    readings: Readings,
    rules: ReadingConfig,
    owner: ModelConfig | None,
    stored: StoredRows,
    warnings: Warnings,
    *,
    allowance: Allowance = FILE_ALLOWANCE,
    flush: bool = False,
    wait_for: tuple[str, ...] = (),
) -> tuple[Feed, Table, Table]:
    """The rows that these readings complete, and the older rows that they amend, with a column for every tag.

    `owner` is the model whose own feed it is, or None for a shared feed, whose rows may `wait_for` some tags only.
    """
    timestamped = isinstance(readings, Events) or readings.times is not None
    if feed.timestamped is not None and timestamped != feed.timestamped:
        have, fix = ("have times", "Add a `timestamp`") if feed.timestamped else ("have no times", "Leave the time out")
        whose = "feed" if owner is None else "model"
        raise InputError(f"This {whose}'s rows {have}, and that cannot change. {fix}, or use another {whose}.")
    if owner is not None:
        _check_features_came(readings, feed.tags, owner, warnings)
    tags = feed.tags if readings.tags == feed.tags else _stored_tags(feed.tags, readings, owner, warnings)

    closed: Closed | None = None
    if rules.interval is None:
        closed = rows_as_sent(readings, columns_for(owner, tags), feed.newest_time, stored, warnings, allowance)
    elif isinstance(readings, Table) and not flush and feed.open_rows and {*readings.tags} == {*feed.open_rows.tags}:
        values = columns_by_name(readings.values, readings.tags, feed.open_rows.tags)
        scans = Table(feed.open_rows.tags, values, readings.times, readings.silent)
        closed = Grid.of(rules).close_scans(feed.open_rows, scans, warnings, allowance)
    if closed is None:
        events, columns = as_events(readings), columns_for(owner, tags, wait_for)
        closed = Grid.of(rules).close(
            feed.open_rows, events, columns, stored, warnings, allowance=allowance, flush=flush
        )
    table = with_tags(closed.rows, tags)
    return _after(feed, table, timestamped, closed.open_rows, rules), table, with_tags(closed.amended, tags)


def closing_places(
    readings: Readings,
    rules: ReadingConfig,
    owner: ModelConfig | None,
    tags: tuple[str, ...],
    places: Ints,
    wait_for: tuple[str, ...] = (),
) -> Ints:
    """For the row at each place, how far the readings must have been sent, in order, for it to close."""
    if rules.interval is None:
        return places
    return Grid.of(rules).closing_times(as_events(readings), columns_for(owner, tags, wait_for), places)


def on_time(feed: Feed, readings: Readings, now: int | None, warnings: Warnings) -> tuple[Feed, Readings]:
    """The readings without those from a wrong clock."""
    if now is not None and was_ahead_throughout(readings, feed.pace, now):
        warnings.add("clock_put_right", "All earlier readings lie in the future. The feed goes on from these instead.")
        feed = replace(feed, first_time=None, newest_time=None, open_rows=None)
    readings, jump = without_wrong_clocks(readings, feed.pace, now, warnings)
    return (feed if jump is feed.jump else replace(feed, jump=jump)), readings


def _stored_tags(
    known: tuple[str, ...], readings: Readings, owner: ModelConfig | None, warnings: Warnings
) -> tuple[str, ...]:
    tags = tuple(dict.fromkeys([*known, *readings.tags]))
    if len(tags) <= MAX_TAGS:
        return tags
    if owner is None or owner.features is None:
        cure = "Send some to another feed" if owner is None else "Name them in `features`"
        raise LimitError(f"This would make {len(tags):,} tags; a feed can have {MAX_TAGS:,}. {cure}.")
    needed = set(needed_tags(owner, tags))
    warnings.add("too_many_tags", f"A feed keeps {MAX_TAGS:,} tags. Further ones that no model uses are left out.")
    return tuple(tag for index, tag in enumerate(tags) if index < max(MAX_TAGS, len(known)) or tag in needed)


def _check_features_came(readings: Readings, known: tuple[str, ...], config: ModelConfig, warnings: Warnings) -> None:
    if config.features is None and not known and not readings.tags and isinstance(readings, Table):
        raise InputError(f"There are no tags to predict from: only the target {config.target!r} or times came.")
    if config.features is None or config.features == readings.tags:
        return
    wanted = {*known, *used_tags(config, readings.tags)}
    if extra := [tag for tag in readings.tags if tag not in wanted]:
        hint = did_you_mean(extra[0], config.features)
        warnings.add(
            "unknown_tag", f"Not among the model's features, so only stored: {_some(extra)}.{hint}", len(extra)
        )
    absent = absent_features(readings, config, warnings)
    if len(absent) == len(amount_tags(config, readings.tags)) and readings.targets is None:
        raise InputError(f"None of the model's features came. It uses {_some(config.features)}.")


def absent_features(readings: Readings, config: ModelConfig, warnings: Warnings) -> list[str]:
    """Those that a table of whole rows lacks. On a grid, a collector may send each tag in a request of its own."""
    if config.features in (None, readings.tags) or not isinstance(readings, Table) or config.input.interval is not None:
        return []
    sent = set(readings.tags)
    if absent := [tag for tag in amount_tags(config, readings.tags) if tag not in sent]:
        warnings.add("missing_tag", f"Features that did not come are filled in: {_some(absent)}.", len(absent))
    return absent


def _some(tags: Sequence[str]) -> str:
    return ", ".join(repr(tag) for tag in tags[:5]) + (f" and {len(tags) - 5} more" if len(tags) > 5 else "")


def _after(feed: Feed, table: Table, timestamped: bool, open_rows: OpenRows | None, rules: ReadingConfig) -> Feed:
    first, newest, spacing = feed.first_time, feed.newest_time, micros(rules.interval) or feed.spacing
    if table.times is not None and len(table):
        times = table.times[-101:].tolist()
        if newest is not None and len(times) == 1 and times[0] > newest:
            times = [newest, *times]
        first = table.times.item(0) if first is None else min(first, table.times.item(0))
        newest = times[-1] if newest is None else max(newest, times[-1])
        if rules.interval is None and len(times) > 1:
            usual = sorted(later - time for time, later in pairwise(times))[(len(times) - 1) // 2]
            # One gap says little: it may be an outage, or a stray row.
            spacing = min(max(usual, spacing // 2), 2 * spacing) if spacing and len(times) < 4 else usual
    return Feed(
        tags=table.tags,
        timestamped=timestamped,
        rows=feed.rows + len(table),
        newest_time=newest,
        spacing=spacing,
        open_rows=open_rows,
        first_time=first,
        jump=feed.jump,
    )


@dataclass(frozen=True)
class Admitted:
    feed: Feed
    intake: Intake
    rows: Rows
    table: Table
    """The same rows as a feed stores them."""
    amended: Table
    """Older rows that the readings have changed."""
    labels: list[LabResult]
    """From the target column."""
    column: list[LabResult]
    """Every value in that column, also those that a historian only held."""
    proved_at: dict[int, int]
    """For the first repeats in that column, by their time or row: that at which they proved to be labels."""
    closing_places: Callable[[], Ints]
    """For each row, how far the readings must have been sent, in order, for it to close."""


def admit(
    feed: Feed,
    readings: Readings,
    config: ModelConfig,
    stored: StoredRows,
    warnings: Warnings,
    flush: bool = False,
    intake: Intake | None = None,
) -> Admitted:
    """Every step from readings to screened rows, for a model with a feed of its own and no wall clock."""
    first, intake = feed.rows, intake or Intake()
    feed, readings = on_time(feed, readings, None, warnings)
    feed, table, amended = close_rows(feed, readings, config.input, config, stored, warnings, flush=flush)
    intake, rows = take_in(intake, table, first, config, warnings)

    closing = partial(closing_places, readings, config.input, config, feed.tags, rows.places)
    column = inline_labels(readings, first)
    found = TargetColumn().take(readings, first) if column and config.task == "regression" else []
    labels = [label for label, _ in found] or column
    late = {own: at for label, at in found if (own := label.sampled_at or label.row or 0) < at}
    return Admitted(feed, intake, rows, table, amended, labels, column, late, closing)
