"""Sheets to readings."""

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
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables.aliases import merge_columns, merge_targets
from trimtab_service.ingest.tables.column_names import check_names
from trimtab_service.ingest.tables.events import Log, read_events, report_comments
from trimtab_service.ingest.tables.headers import find_body
from trimtab_service.ingest.tables.long import as_log, is_long_header, long_layout
from trimtab_service.ingest.tables.sheets import VALUED, Body, Sheet, kind
from trimtab_service.ingest.tables.time_columns import TimeColumn, main_time, spells_dates, time_columns, zone_of
from trimtab_service.ingest.tables.wide import Channel, channels
from trimtab_service.ingest.values.categories import coded_text
from trimtab_service.ingest.values.cells import Cells, text_cells
from trimtab_service.ingest.values.dates import NONE
from trimtab_service.ingest.values.numbers import is_fault
from trimtab_service.ingest.values.quality import Flags, unusable
from trimtab_service.ingest.values.times import FIX, read_clocks
from trimtab_service.ingest.values.units import bare_text, is_quantity


def choose_sheet(sheets: list[Sheet], context: Context) -> Sheet:
    """The sheet that names the most known tags, or else the first with a fair share of the numbers and times."""
    if len(sheets) == 1:
        return sheets[0]
    valued = [sum(kind(cell) in VALUED for row in sheet.head for cell in row) for sheet in sheets]
    tables = [sheet for sheet, count in zip(sheets, valued, strict=True) if 4 * count >= max(valued)]
    chosen = max(tables, key=lambda sheet: len({cell for row in sheet.head for cell in row if context.knows(cell)}))
    others = [sheet.name for sheet, count in zip(sheets, valued, strict=True) if count and sheet is not chosen]
    message = f"Only the sheet {names.shown(chosen.name)} was read, not {names.listed(others)}."
    context.warn("other_sheets", message, len(others))
    return chosen


def read_sheet(sheet: Sheet, context: Context) -> Readings:
    return read_body(find_body(sheet, context, lambda keywords: is_long_header(keywords, context)), context)


def read_body(body: Body, context: Context) -> Readings:
    times = time_columns(body, context)
    if not times and context.input.time_column is None:
        _refuse_sideways(body)
    if times:
        context = context.in_zone(zone_of(body, main_time(body, times), context))
    long = long_layout(body, times, context)
    if long and not (long.is_source and times):
        body.check_width()
        return read_events(as_log(body, long, times, context), context)
    source = long.keys[0] if long else None
    found = channels(body, times, context, source)
    check_names([channel.name for channel in found], len(body.lines), context, in_file=not body.sheet.is_json)
    if long or len({channel.time.position for channel in found if channel.time}) > 1:
        return _read_stacked(body, found, source, context)
    return _read_wide(body, found, found[0].time, context)


def _refuse_sideways(body: Body) -> None:
    filled = sum(map(bool, body.sheet.row(int(body.lines[0]))))
    for index, row in enumerate(body.sheet.head[: int(body.lines[0]) + 1]):
        if sum(kind(cell) == "time" for cell in row) >= max(filled - 2, 2):
            raise InputError(
                f"The times run across {body.sheet.line(index)}. Transpose the table to a row for each time."
            )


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
        for cells, scheme in channel.flags:
            if id(cells) not in verdicts:
                verdicts[id(cells)] = unusable(Flags(kept(pl.Series(cells)), scheme), context, body.place)
        return reduce(np.logical_or, (verdicts[id(cells)] for cells, _ in channel.flags))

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
    _refuse_second_table(body, time, clocks.readable)
    clocks.report(context)
    return clocks.utc(context, np.zeros(len(body.lines), np.int64))


def _refuse_second_table(body: Body, time: TimeColumn, readable: Bools) -> None:
    """Other names halfway down mean that the numbers below them belong to other tags."""
    heading = {names.folded(cell) for row in body.sheet.head[: int(body.lines[0])] for cell in row}
    last = len(readable) - int(readable[::-1].argmax())
    for row in np.flatnonzero(~readable[:last])[:100].tolist():
        cells = [names.tidy(cell) for cell in body.sheet.row(int(body.lines[row]))]
        stamp = cells[time.position]
        words = [(cell, name) for cell, name in zip(cells, body.names, strict=True) if cell and name and cell != stamp]
        is_names = names.keyword(stamp) in ("", *names.TIME) and all(kind(cell) == "text" for cell, _ in words)
        is_full = len(words) >= sum(map(bool, body.names)) - 1
        renames = any(names.folded(cell) != names.folded(name) for cell, name in words)
        if is_names and is_full and renames and (stamp or not heading.issuperset(map(names.folded, cells))):
            raise InputError(f"A second table starts in {body.place(row)}. Send each table on its own.")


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
        flags.append(pl.Series(channel.flags[0].cells).gather(filled) if channel.flags else tags[-1].clear(len(filled)))
        rows.append(filled.to_numpy())
    row_of = np.concatenate(rows)
    schemes = {each.scheme for channel in found for each in channel.flags}
    quality = [Flags(pl.concat(flags), schemes.pop() if len(schemes) == 1 else None)] if schemes else []

    def place(index: int) -> str:
        return body.place(int(row_of[index]))

    log = Log(pl.concat(tags), pl.concat(times), pl.concat(values), quality, place)
    return read_events(log, context)
