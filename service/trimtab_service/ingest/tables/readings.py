"""A table to readings, by the layout that was inferred for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools, Ints
from trimtab.base.errors import InputError
from trimtab.base.readings import Events, Label, Readings, Table
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.headers import find_body
from trimtab_service.ingest.layout.inference import LongLayout, infer_layout
from trimtab_service.ingest.layout.long import is_long_header
from trimtab_service.ingest.layout.sheets import Body, Sheet
from trimtab_service.ingest.layout.times.columns import TimeColumn, spells_dates
from trimtab_service.ingest.layout.wide import Channel
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables.aliases import merge_columns, merge_targets
from trimtab_service.ingest.tables.events import Log, read_events, report_comments
from trimtab_service.ingest.times.dates import NONE
from trimtab_service.ingest.times.reading import FIX, read_clocks
from trimtab_service.ingest.values.categories import coded_text
from trimtab_service.ingest.values.cells import Cells, text_cells
from trimtab_service.ingest.values.numbers import is_fault
from trimtab_service.ingest.values.quality import Flags, unusable
from trimtab_service.ingest.values.units import bare_text, is_quantity


def read_sheet(sheet: Sheet, context: Context) -> Readings:
    return read_body(find_body(sheet, context, lambda keywords: is_long_header(keywords, context)), context)


def read_body(body: Body, context: Context) -> Readings:
    layout = infer_layout(body, context)
    context = context.in_zone(layout.zone)
    if isinstance(layout, LongLayout):
        return _read_long(body, layout, context)
    found = layout.channels
    if layout.source is not None or len({channel.time.position for channel in found if channel.time}) > 1:
        return _read_stacked(body, found, layout.source, context)
    return _read_wide(body, found, found[0].time, context)


def _read_long(body: Body, layout: LongLayout, context: Context) -> Events:
    keys, tags = layout.columns.keys, layout.columns.tags_in(body)
    if len(keys) > 1 and not context.input.columns.source and not any(map(context.knows, tags.drop_nulls().head(100))):
        key_names = names.listed(body.names[c] for c in keys)
        message = f"It takes {key_names} to tell the readings apart, so tags are named like {names.shown(tags[0])}."
        context.warn("shared_field", f"{message} List those in `features`, or set `input.columns.source`.")
    values, flags = layout.columns.values_in(body), list(layout.flags.values())
    return read_events(Log(tags, layout.time.cells, values, flags, body.place), context)


def make_table(
    tags: Sequence[str],
    cells: Cells,
    rows: int,
    times: Ints | None,
    targets: list[Label | None] | None,
    context: Context,
) -> Table:
    """A table without its comment columns, its bad cells reported."""
    values, silent = cells.values.reshape(rows, len(tags)), cells.blank.reshape(rows, len(tags))

    def owner(positions: Ints) -> Ints:
        return positions % len(tags)

    kept: Sequence[str | None] = tags
    if cells.texts and not all(map(is_fault, cells.texts)):
        wordy = cells.comments(owner, len(tags)).tolist()
        kept = [None if is_text and not context.knows(tag) else tag for tag, is_text in zip(tags, wordy, strict=True)]
    cells.screen(context, kept, owner)
    found = tuple(tags)
    if kept is not tags and None in kept:
        report_comments(context, [tag for tag, name in zip(tags, kept, strict=True) if name is None])
        columns = [column for column, name in enumerate(kept) if name is not None]
        if not columns and targets is None:
            raise InputError(f"No column holds numbers: {names.listed(tags)}. Check the separator and the values.")
        values, silent = values.take(columns, axis=1), silent.take(columns, axis=1)
        found = tuple(filter(None, kept))
    if context.input.aliases:
        found, values, silent = merge_columns(found, values, silent, context)
    return Table(found, values, times, silent if np.count_nonzero(silent) else None, targets)


def _read_wide(body: Body, found: list[Channel], time: TimeColumn | None, context: Context) -> Table:
    times = None if time is None else _row_times(body, time, context)
    rows = None
    if times is not None and (times == NONE).any():
        rows = np.flatnonzero(times != NONE)
        times, body = times[rows], replace(body, lines=body.lines[rows])

    def kept(cells: pl.Series) -> pl.Series:
        return cells if rows is None else cells.gather(rows)

    verdicts: dict[int, Bools] = {}

    def flagged(channel: Channel) -> Bools:
        for cells, scheme in channel.flags.values():
            if id(cells) not in verdicts:
                verdicts[id(cells)] = unusable(Flags(kept(pl.Series(cells)), scheme), context, body.place)
        return reduce(np.logical_or, (verdicts[id(cells)] for cells, _ in channel.flags.values()))

    inputs = [channel for channel in found if channel.tag != context.target]
    cells = text_cells([kept(_as_numbers(body, each, context)) for each in inputs], context, body.place)
    for column, channel in enumerate(inputs):
        if channel.flags:
            positions = np.flatnonzero(flagged(channel)) * len(inputs) + column
            cells.values[positions], cells.blank[positions] = np.nan, False
    labels = []
    for channel in found:
        if channel.tag == context.target:
            text = kept(body.columns[channel.position])
            text = text.set(pl.Series(flagged(channel)), None) if channel.flags else text
            labels.append(read_targets(text, context, body.place, mark=cells.mark))
    targets = merge_targets(labels, context)
    return make_table([channel.tag for channel in inputs], cells, len(body.lines), times, targets, context)


def _as_numbers(body: Body, channel: Channel, context: Context) -> pl.Series:
    cells = body.columns[channel.position]
    if channel.tag in context.categories:
        return coded_text(cells, context)
    return bare_text(cells) if any(map(is_quantity, body.sample(channel.position))) else cells


def _row_times(body: Body, time: TimeColumn, context: Context) -> Ints | None:
    clocks = read_clocks(time.cells, context, body.place, repeats=False)
    settings = context.input
    if settings.time_column or settings.time_format or settings.interval or spells_dates(body, time.position):
        clocks.require_some(" To take the rows in order, set `input.time_column` to false." * (not settings.interval))
    clocks.require_spelling()
    if not clocks.readable.any():
        message = f"{clocks.complaint(0)}, so the rows were taken in order, without times. {FIX}"
        context.warn("no_times", message)
        return None
    clocks.require_most()
    clocks.report(context)
    return clocks.utc(context, np.zeros(len(body.lines), np.int64))


def _read_stacked(body: Body, found: list[Channel], source: int | None, context: Context) -> Events:
    """Tags with times or sources of their own are stacked into one long table, to share one reading of the dates."""
    tags, times, values, flags, rows = [], [], [], [], []
    for channel in found:
        assert channel.time is not None
        cells = body.columns[channel.position]
        # The columns differ in length, and a blank value is no event.
        filled = cells.str.contains(r"\S").fill_null(False).arg_true()
        name = pl.repeat(channel.name, len(filled), dtype=pl.String, eager=True)
        tags.append(name if source is None else body.columns[source].gather(filled).str.strip_chars() + "." + name)
        times.append(channel.time.cells.gather(filled))
        values.append(cells.gather(filled))
        own = next(iter(channel.flags.values()), None)
        flags.append(pl.Series(own.cells).gather(filled) if own else tags[-1].clear(len(filled)))
        rows.append(filled.to_numpy())
    row_of = np.concatenate(rows)
    schemes = {each.scheme for channel in found for each in channel.flags.values()}
    quality = [Flags(pl.concat(flags), schemes.pop() if len(schemes) == 1 else None)] if schemes else []

    def place(index: int) -> str:
        return body.place(int(row_of[index]))

    log = Log(pl.concat(tags), pl.concat(times), pl.concat(values), quality, place)
    return read_events(log, context)
