"""Which of a workbook's sheets hold its table. One that is too long for a sheet goes on in the next."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.flags import ABOUT_QUALITY
from trimtab_service.ingest.layout.headers import find_body
from trimtab_service.ingest.layout.long import is_long_header
from trimtab_service.ingest.layout.sheets import VALUED, Body, Sheet, kind
from trimtab_service.ingest.layout.times.columns import main_time, time_columns
from trimtab_service.ingest.times.reading import read_clocks


def choose_sheet(sheets: list[Sheet], context: Context) -> Sheet:
    """The sheet that names the most known tags, or else the first table, joined with those that have its columns."""
    if len(sheets) == 1:
        return sheets[0]
    valued = [sum(kind(cell) in VALUED for row in sheet.head for cell in row) for sheet in sheets]
    tables = [sheet for sheet, count in zip(sheets, valued, strict=True) if 4 * count >= max(valued)]
    chosen = max(tables, key=lambda sheet: len({cell for row in sheet.head for cell in row if context.knows(cell)}))
    bodies = [_body(sheet, context) if count else None for sheet, count in zip(sheets, valued, strict=True)]
    own = next(body for sheet, body in zip(sheets, bodies, strict=True) if sheet is chosen)
    parts = [body for body in bodies if own and body and sorted(_headings(body)) == sorted(_headings(own))]
    read = [body.sheet.name for body in parts] or [chosen.name]
    others = [sheet.name for sheet, count in zip(sheets, valued, strict=True) if count and sheet.name not in read]
    message = f"Only {names.listed(read, 3)} was read. The columns of {names.listed(others)} differ."
    context.warn("other_sheets", message, len(others))
    return _joined(parts, context) if len(parts) > 1 else chosen


def _body(sheet: Sheet, context: Context) -> Body | None:
    with suppress(InputError):
        return find_body(sheet, context.muted(), lambda keywords: is_long_header(keywords, context))
    return None


def _headings(body: Body) -> list[tuple[str, ...]]:
    """Each column's name with what stands below it, such as its unit."""
    below = [row for row in body.sheet.head[body.header + 1 : int(body.lines[0])] if any(row)]
    return [tuple(map(names.folded, (body.names[c], *(row[c] for row in below)))) for c in _used(body)]


def _used(body: Body) -> list[int]:
    return [c for c, name in enumerate(body.names) if name or body.holds(c) != "blank"]


def _joined(parts: list[Body], context: Context) -> Sheet:
    first = parts[0]
    keys, frames = first.sheet.cells.columns, []
    for part in parts:
        # Sorting is stable, so columns of one name stay in their order.
        ours, theirs = ([c for _, c in sorted(zip(_headings(b), _used(b), strict=True))] for b in (first, part))
        frames.append(pl.DataFrame({keys[c]: part.columns[own] for c, own in sorted(zip(ours, theirs, strict=True))}))
    top = first.sheet.cells.head(int(first.lines[0]))
    cells = pl.concat([top, *frames], how="diagonal")
    sheet = replace(first.sheet, cells=cells, widths=None, sequels=tuple((part.sheet, part.lines) for part in parts))
    lines = np.arange(top.height, cells.height)
    _refuse_rivals(Body(sheet, first.header, first.names, cells.slice(top.height).get_columns(), lines), context)
    return sheet


def _refuse_rivals(body: Body, context: Context) -> None:
    """Sheets that cover the same period are of different things, such as two pumps, unless their rows say of which."""
    context = context.muted().without("time_column")
    if not (times := time_columns(body, context)):
        return
    clocks = read_clocks(main_time(body, times).cells, context, body.place)
    sheets = [sheet.name for sheet, _ in body.sheet.sequels]
    owner = np.repeat(np.arange(len(sheets)), [len(rows) for _, rows in body.sheet.sequels])
    table = pl.DataFrame(body.columns)
    # An export may begin with the rows that ended the one before.
    is_own = table.is_unique().to_numpy() & clocks.readable
    rows = [np.flatnonzero(is_own & (owner == number)) for number in range(len(sheets))]
    spans = {at: (clocks.micros[own].min(), clocks.micros[own].max()) for at, own in enumerate(rows) if len(own)}
    texts = [c for c in _used(body) if body.holds(c) == "text" and not ABOUT_QUALITY.search(body.keywords[c])]
    for one, other in combinations(spans, 2):
        overlap = min(spans[one][1], spans[other][1]) - max(spans[one][0], spans[other][0])
        if overlap < 0 or (overlap == 0 and spans[one] != spans[other]):
            continue
        kinds = ((set(body.codes(c)[rows[one]].tolist()), set(body.codes(c)[rows[other]].tolist())) for c in texts)
        if not any(a.isdisjoint(b) and len(a | b) < len(rows[one]) + len(rows[other]) for a, b in kinds):
            raise InputError(
                f"The sheets {names.shown(sheets[one])} and {names.shown(sheets[other])} have the same columns, and "
                "different values for the same period. Send only the one that is meant, or rename their columns."
            )
