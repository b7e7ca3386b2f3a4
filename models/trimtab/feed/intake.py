"""A feed's rows as one model takes them: screened by its own rules."""

from dataclasses import field

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.config import InputConfig, ModelConfig
from trimtab.base.errors import Warnings
from trimtab.base.evolving import replace
from trimtab.base.layout import Layout, shut_out
from trimtab.base.readings import HELD, Table
from trimtab.base.rows import Rows, Status, Statuses, columns_by_name, with_tags
from trimtab.base.snapshot import record
from trimtab.base.tag_names import as_stored
from trimtab.feed.screening import Screening, screen
from trimtab.feed.silence import Silences, find_outages


@record("intake")
class Intake:
    screening: Screening = field(default_factory=Screening)
    offsets: Floats | None = None
    """As in `Rows`, and NaN for a tag that has had no reading yet."""
    newest_time: int | None = None
    silences: Silences = field(default_factory=Silences)


def features_of(config: ModelConfig, tags: tuple[str, ...]) -> tuple[str, ...]:
    """The model's inputs: those that are named, or else every tag of the feed but the target."""
    if config.features is not None:
        return config.features
    # Only a shared feed keeps a target among its tags, perhaps with its units.
    target = as_stored((config.target,), tags)[0] if config.feed else config.target
    return tuple(tag for tag in tags if tag.casefold() != target.casefold())


def needed_tags(config: ModelConfig, tags: tuple[str, ...]) -> tuple[str, ...]:
    """The tags that a row should wait for."""
    conditions = (condition.tag for condition in _respelled(config.input, tags).conditions)
    return tuple(dict.fromkeys([*amount_tags(config, tags), *conditions]))


def used_tags(config: ModelConfig, tags: tuple[str, ...]) -> tuple[str, ...]:
    """Every real tag that the model reads. No row waits for a category, the analyser or a tag that is shut out."""
    if not _is_designed(config):
        return needed_tags(config, tags)
    layout = Layout(config, features_of(config, tags))
    others = as_stored((*layout.categories, *layout.shut_out, *filter(None, [layout.analyser])), tags)
    return tuple(dict.fromkeys([*needed_tags(config, tags), *others]))


def _is_designed(config: ModelConfig) -> bool:
    return bool(config.derived or config.analyser or config.input.categories or shut_out(config))


def amount_tags(config: ModelConfig, tags: tuple[str, ...]) -> tuple[str, ...]:
    """The tags that the model's inputs are, or are derived from."""
    features = features_of(config, tags)
    return as_stored(Layout(config, features).tags if _is_designed(config) else features, tags)


def take_in(intake: Intake, table: Table, first: int, config: ModelConfig, warnings: Warnings) -> tuple[Intake, Rows]:
    """Screen rows that have closed. They keep every tag, so that a challenger or an added feature finds its history."""
    if not len(table):
        return intake, Rows(first, table.tags, table.values, table.times, np.empty(0, np.uint8))
    tags = table.tags
    features, rules = amount_tags(config, tags), _respelled(config.input, tags)
    if features != tags or rules.running:
        table = with_tags(table, tuple(dict.fromkeys([*tags, *needed_tags(config, tags)])))
    intake, values, status = _screened(intake, table, features, rules, warnings)
    values = np.ascontiguousarray(values[:, : len(tags)])
    offsets = _offsets(intake.offsets, values)
    shifts = np.where(offsets == offsets, offsets, 0.0) if offsets.any() else None
    newest = None if table.times is None else max(table.times.item(-1), intake.newest_time or table.times.item(-1))
    after = replace(intake, offsets=offsets, newest_time=newest)
    return after, Rows(first, tags, values, table.times, status, shifts)


def _respelled(rules: InputConfig, tags: tuple[str, ...]) -> InputConfig:
    """The settings with their tags as the feed spells them, so that no rule is silently without effect."""
    if not (rules.running or rules.ranges or rules.frozen_exempt):
        return rules
    names = (*(condition.tag for condition in rules.conditions), *rules.ranges, *rules.frozen_exempt)
    stored = dict(zip(names, as_stored(names, tags), strict=True))
    changes = {
        "running": tuple(condition.model_copy(update={"tag": stored[condition.tag]}) for condition in rules.conditions),
        "ranges": {stored[tag]: bounds for tag, bounds in rules.ranges.items()},
        "frozen_exempt": tuple(stored[tag] for tag in rules.frozen_exempt),
    }
    return rules.model_copy(update=changes)


def _screened(
    intake: Intake, table: Table, features: tuple[str, ...], rules: InputConfig, warnings: Warnings
) -> tuple[Intake, Floats, Statuses]:
    """Backfilled rows are judged on their own, and say nothing about how the plant is running now."""
    if table.times is None or intake.newest_time is None or table.times[0] > intake.newest_time:
        return _judged(intake, table, features, rules, warnings)
    old = int(table.times.searchsorted(intake.newest_time, "right"))
    _, values, status = _judged(afresh(intake), table.take(slice(old)), features, rules, warnings)
    if old == len(table):
        return intake, values, status
    intake, new_values, new_status = _judged(intake, table.take(slice(old, None)), features, rules, warnings)
    return intake, np.concatenate([values, new_values]), np.concatenate([status, new_status])


def afresh(intake: Intake) -> Intake:
    """For rows that do not follow the last: it knows only what the feed is usually like."""
    return Intake(offsets=intake.offsets, silences=replace(intake.silences, running=0))


def _judged(
    intake: Intake, table: Table, features: tuple[str, ...], rules: InputConfig, warnings: Warnings
) -> tuple[Intake, Floats, Statuses]:
    screening, values, status = screen(intake.screening, table, features, rules, warnings)
    silences = intake.silences
    if rules.interval is not None and features:
        held = columns_by_name(table.cell_ages, table.tags, features, HELD) == HELD
        silences, stale = find_outages(silences, held, table.row_silences)
        if stale.any():
            status[stale & ((status == Status.OK) | (status == Status.FROZEN_INPUT))] = Status.STALE
    return replace(intake, screening=screening, silences=silences), values, status


def _offsets(known: Floats | None, values: Floats) -> Floats:
    if known is not None and len(known) == values.shape[1] and not np.isnan(known).any():
        return known
    offsets = np.full(values.shape[1], np.nan)
    if known is None:
        offsets[np.isfinite(values[0])] = 0.0
    else:
        offsets[: len(known)] = known
    unseen = np.flatnonzero(np.isnan(offsets))
    offsets[unseen] = values[np.isfinite(values[:, unseen]).argmax(axis=0), unseen]
    return offsets
