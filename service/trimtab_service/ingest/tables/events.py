"""Per-tag readings, from whatever format, to Events."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools, Ints
from trimtab.base.readings import Events, Label
from trimtab_service.ingest import limits
from trimtab_service.ingest.columns import Column, Place, distinct, grouped, is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import is_printable, listed, tidy
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables.aliases import merge_events
from trimtab_service.ingest.times.dates import NONE
from trimtab_service.ingest.times.reading import read_clocks
from trimtab_service.ingest.values.categories import coded, coded_text
from trimtab_service.ingest.values.cells import Cells, json_cells, text_cells
from trimtab_service.ingest.values.quality import Flags, unusable
from trimtab_service.ingest.values.units import bare_numbers, is_quantity

# Loggers note their own starts and stops among the readings, under names such as $RT_OFF$.
_MARKER = re.compile(r"([$#*@!=~%]|--|__).+\1|<[^<>]+>")


@dataclass(frozen=True)
class Log:
    """A tag, a time and a value for each reading, as they were sent."""

    tags: Column
    times: Column
    values: Column
    flags: Sequence[Flags]
    place: Place


def report_comments(context: Context, names: list[str]) -> None:
    context.found.text_columns += names
    context.warn("text_column", f"Left out for holding text and no numbers: {listed(names)}.", len(names))


def read_events(log: Log, context: Context, *, must_have_times: bool = True) -> Events:
    tags, owner = _tags(log.tags, context)
    if markers := [number for number, tag in enumerate(tags) if _MARKER.fullmatch(tag) and not context.knows(tag)]:
        rows = np.flatnonzero(~np.isin(owner, markers))
        message = f"Left out as a logger's own markers: {listed(tags[number] for number in markers)}."
        context.warn("marker", message, len(owner) - len(rows))
        log, owner = replace(_only(log, rows), times=take(log.times, rows)), owner[rows]
    named = owner < len(tags)
    clocks = read_clocks(log.times, context, log.place)
    if must_have_times:
        clocks.require_some()
        clocks.require_spelling()
    clocks.report(context)
    context.warn("no_tag", "Readings without a readable tag name were left out.", int((~named & clocks.readable).sum()))
    times = clocks.utc(context, owner)
    kept = named & (times != NONE)
    if not kept.all():
        rows = np.flatnonzero(kept)
        log, times, owner = _only(log, rows), times[rows], owner[rows]

    bad = np.zeros(len(times), bool)
    for flags in log.flags:
        bad |= unusable(flags, context, log.place)
    values = _with_codes(log.values, owner, tags, context)
    cells = _cells(log, values, context)
    if any(map(is_quantity, cells.texts)):
        cells = _cells(log, bare_numbers(values, owner), context)
    # A reading with a bad flag has been counted, whatever its value.
    cells.values[bad] = np.nan
    cells.texts.setdefault("", []).append(np.flatnonzero(cells.blank))
    cells.texts = {text: [part[~bad[part]] for part in parts] for text, parts in cells.texts.items()}

    wordy = cells.comments(owner.__getitem__, len(tags))
    comments = [tag for tag, is_text in zip(tags, wordy, strict=True) if is_text and not context.knows(tag)]
    report_comments(context, comments)
    members = dict(zip(tags, grouped(owner, len(tags)), strict=True))
    wanted = {tag: rows for tag, rows in members.items() if len(rows) and tag != context.target and tag not in comments}
    cells.screen(context, [tag if tag in wanted else None for tag in tags], owner.__getitem__)
    for tag in wanted.keys() & set(map(context.spelled, context.input.aliases.values())):
        wanted[tag] = merge_events(wanted[tag], times, cells.values)
    targets = (
        _targets(log, members[context.target], times, bad, cells.mark, context) if context.target in members else []
    )
    if not wanted and not targets:
        context.warn("no_readings", "The data holds no readings.")
    return Events(
        tuple(wanted),
        tuple(times[rows] for rows in wanted.values()),
        tuple(cells.values[rows] for rows in wanted.values()),
        targets,
    )


def _cells(log: Log, values: Column, context: Context) -> Cells:
    if isinstance(values, pl.Series):
        return text_cells([values], context, log.place)
    return json_cells(values, context, log.place)


def _tags(column: Column, context: Context) -> tuple[list[str], Ints]:
    """The tags, and which of them each reading has. A reading without one gets the number after the last."""
    kinds, codes = distinct(column)
    limits.check_tags(len(kinds) // 4)
    # One garbled name must not cost the other readings, least of all those of a collector that retries for ever.
    names = ["" if is_blank(kind) or not is_printable(tidy(str(kind))) else context.tag(str(kind)) for kind in kinds]
    numbers = {tag: number for number, tag in enumerate(dict.fromkeys(filter(None, names)))}
    limits.check_tags(len(numbers) - (context.target in numbers))
    return list(numbers), np.array([numbers.get(name, len(numbers)) for name in names], np.int64)[codes]


def _with_codes(values: Column, owner: Ints, tags: list[str], context: Context) -> Column:
    numbers = [number for number, tag in enumerate(tags) if tag in context.categories]
    if not numbers:
        return values
    is_category = np.isin(owner, numbers)
    if isinstance(values, list):
        return [
            coded(cell, context) if wanted else cell for cell, wanted in zip(values, is_category.tolist(), strict=True)
        ]
    rows = np.flatnonzero(is_category)
    return values.clone().scatter(rows, coded_text(values.gather(rows), context))


def _only(log: Log, rows: Ints) -> Log:
    flags = [Flags(take(cells, rows), scheme) for cells, scheme in log.flags]
    return Log([], [], take(log.values, rows), flags, lambda index: log.place(int(rows[index])))


def _targets(
    log: Log, rows: Ints, times: Ints, bad: Bools, mark: str | None, context: Context
) -> list[tuple[int, Label]]:
    rows = rows[~bad[rows]]
    own = _only(log, rows)
    labels = read_targets(own.values, context, own.place, mark=mark)
    return [(time, label) for time, label in zip(times[rows].tolist(), labels, strict=True) if label is not None]
