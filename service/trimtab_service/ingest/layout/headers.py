"""Where a sheet's header and its data are."""

import re
from collections.abc import Callable, Sequence
from operator import methodcaller

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.column_names import ROLES, SUMMARY, column_names, is_unit
from trimtab_service.ingest.layout.sheets import VALUED, Body, Kind, Sheet, kind
from trimtab_service.ingest.times.patterns import by_pattern
from trimtab_service.ingest.times.spellings import resembles_time

_FIX = "set `input.header_row` to the number of its line"


def find_body(sheet: Sheet, context: Context, is_header: Callable[[list[str]], bool]) -> Body:
    """The table in a sheet. `is_header` knows a header by its keywords; failing that, it is found by its shape."""
    declared = 1 if sheet.has_keys else context.input.header_row
    if declared:
        sheet = sheet.with_head_from(declared)
    head = sheet.head
    kinds = [[_kind(cell, context) for cell in row] for row in head]
    if declared and (declared > len(head) or not any(head[declared - 1]) or "time" in kinds[declared - 1]):
        message = f"There are no column names in {sheet.line(declared - 1)}, where `input.header_row` says they are."
        raise InputError(f"{message} Change the setting.", setting="input.header_row")
    wordy = [index for index, row in enumerate(kinds) if "text" in row and not any(each in VALUED for each in row)]
    named = (index for index in wordy if is_header([names.keyword(cell) for cell in head[index]]))
    header = declared - 1 if declared else next(named, None)
    if header is None:
        header = _header_by_shape(sheet, kinds, context)
    start = next((row for row in range(header + 1, len(head)) if _is_data(head[row], kinds[row])), None)
    if start is None:
        message = f"There are no rows of data below the column names in {sheet.line(header)}."
        raise InputError(f"{message} If the header is elsewhere, {_FIX}.", setting="input.header_row")
    # Rows of limits or addresses can stand between the names and the first time.
    timed = [row for row in range(start, len(head)) if "time" in kinds[row] or "clock" in kinds[row]]
    if timed and all(
        kinds[row][0] == "text" and kinds[timed[0]][0] == "time" and not resembles_time(head[row][0])
        for row in range(start, timed[0])
    ):
        start = timed[0]
    lines = _data_lines(sheet, header, start, context)
    is_run = len(lines) == 0 or lines[-1] - start + 1 == len(lines)
    cells = sheet.cells.slice(start, len(lines)) if is_run else sheet.cells[lines]
    return Body(sheet, header, column_names(head, header, start), cells.get_columns(), lines)


def _kind(cell: str, context: Context) -> Kind:
    pattern = context.input.time_format
    return "time" if pattern and kind(cell) == "text" and by_pattern(cell, pattern) else kind(cell)


def _is_data(row: list[str], kinds: list[Kind]) -> bool:
    filled = [(cell, each) for cell, each in zip(row, kinds, strict=True) if cell]
    if not filled or filled[0][0].endswith(":"):
        return False
    return any(each in VALUED for each in kinds) or all(
        each == "fault" and names.keyword(cell) for cell, each in filled
    )


def _header_by_shape(sheet: Sheet, kinds: list[list[Kind]], context: Context) -> int:
    """Of the rows above the data, the one that names the most columns in the most tag-like way."""
    head = sheet.head
    valued = [sum(each in VALUED for each in row) for row in kinds]
    full = [row for row, count in enumerate(valued) if 2 * count > max(valued) and _is_data(head[row], kinds[row])]
    # A line of export details can look like data, so the search goes a little past the first full row.
    end = full[:3][-1] if full else len(head)
    has_times = any("time" in kinds[row] for row in full)
    timed = {column for row in full[2:3] or full[-1:] for column, each in enumerate(kinds[row]) if each == "time"}

    width = max((column + 1 for row in full for column, cell in enumerate(head[row]) if cell), default=0)

    def names_the_time(row: int) -> bool:
        return any(names.keyword(head[row][column]) in names.TIME for column in timed)

    def is_about_the_file(row: int) -> bool:
        """A logger's own line has its make where the header says `Time`, and does not line up with the data."""
        is_captioned = any(head[row][column] for column in timed) and not names_the_time(row)
        is_ragged = any(head[row][width:]) or valued[row] > 0
        return is_captioned and is_ragged and any(map(names_the_time, range(row + 1, end)))

    def score(row: int) -> tuple[int, ...]:
        cells = [cell for cell, each in zip(head[row], kinds[row], strict=True) if each in ("text", "fault")]
        words = {cell for cell in cells if kind(cell) == "text" and not is_unit(cell)}
        words |= {cell for cell in cells if cell.lower() == "mm" and "dd" in map(str.lower, cells)}
        words -= {cell for cell in words if names.keyword(cell) in ROLES or SUMMARY.fullmatch(names.keyword(cell))}
        # Rows are often captioned in the time column: Tag, Description, Unit.
        captions = {head[row][column] for column in timed} if len(timed) == 1 else set()
        below = head[row + 1 : full[0] if full and full[0] > row else end]
        return (
            sum(map(context.knows, cells)),
            not is_about_the_file(row),
            # Two columns may share a name, but a row of units or descriptions does not name the time.
            sum(map((words - captions).__contains__, cells)) if names_the_time(row) else len(words - captions),
            any(names.keyword(cell) in names.TIME for cell in cells),
            sum(bool(re.fullmatch(r"\S*\d\S*", word)) for word in words),
            all(map(any, below)),
            -row,
        )

    def may_name(row: int) -> bool:
        if not any(head[row]) or "time" in kinds[row] or "clock" in kinds[row]:
            return False
        # Tags can be bare numbers, but without times such a header cannot be told from data.
        return has_times or 2 * valued[row] <= sum(map(bool, head[row]))

    candidates = [row for row in range(end) if may_name(row)]
    if not candidates:
        raise InputError(
            f"The table has no header. Put a line with the column names above the data, or {_FIX}.",
            setting="input.header_row",
        )
    return head.index(head[max(candidates, key=score)])


def _data_lines(sheet: Sheet, header: int, start: int, context: Context) -> Ints:
    """The rows from `start` on, without blank ones, repeats of the heading, and footers."""
    cells = sheet.cells.slice(start)
    keep = np.ones(cells.height, bool)
    keep[_rows_where(cells, [_is_blank] * cells.width)] = False
    for heading in filter(any, sheet.head[header:start]):
        raw = sheet.cells.row(sheet.head.index(heading))
        keep[_rows_where(cells, [methodcaller("eq_missing", cell) for cell in raw])] = False
    lines = np.flatnonzero(keep) + start
    footer = 0
    while footer < min(len(lines) - 1, 20) and _is_footer(sheet.row(int(lines[-1 - footer])), sheet.head[start]):
        footer += 1
    if footer:
        message = f"The rows from {sheet.line(int(lines[-footer]))} on were left out, as a footer."
        context.warn("footer", message, footer)
    return lines[: len(lines) - footer]


def _rows_where(cells: pl.DataFrame, tests: Sequence[Callable[[pl.Series], pl.Series]]) -> Ints:
    """The rows whose cells all pass their column's test. Narrowing down spares a pass over every cell."""
    rows = np.arange(cells.height)
    for column, passes in zip(cells.iter_columns(), tests, strict=True):
        rows = rows[passes(column if len(rows) == len(column) else column.gather(rows)).to_numpy()]
        if not len(rows):
            break
    return rows


def _is_blank(text: pl.Series) -> pl.Series:
    return text.str.strip_chars_start(" \t\r\n\xa0\0\x1a").eq("").fill_null(True)


def _is_footer(row: list[str], first_data_row: list[str]) -> bool:
    column, cell = next(((column, cell) for column, cell in enumerate(row) if cell), (0, ""))
    if any(kind(cell) == "time" for cell in row) and not cell.endswith(":"):
        return False
    if SUMMARY.fullmatch(names.keyword(cell)):
        return kind(first_data_row[column]) != "text" or any(kind(cell) == "time" for cell in first_data_row)
    is_alone = sum(map(bool, row)) == 1 < sum(map(bool, first_data_row))
    return cell.endswith(":") or (is_alone and (kind(cell) == "text" or not names.keyword(cell)))
