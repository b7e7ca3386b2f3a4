"""Rare layouts that are not read. Each would be misread, so it is refused with its true cause."""

import re

import numpy as np

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.layout.sheets import VALUED, Body, kind

_MOST_LOOKS = 200
_DAY_HEADING = re.compile(
    r"(?i)\b(date|datum|day|fecha|jour)\b\D*\d|(?<![\d.])\d{1,4}([-/.])\d\d?\2\d{2,4}\b|\d[ -][a-z]{3,9}[ -]\d\d"
)


def refuse_second_table(body: Body) -> None:
    """Other names halfway down mean that the numbers below them belong to other tags."""
    if body.sheet.has_keys:
        return
    first = next((c for c in range(len(body.columns)) if body.holds(c) in VALUED), 0)
    is_wordy = ~body.columns[first].str.contains(r"\d").fill_null(False).to_numpy()
    after_gap = np.diff(body.lines, prepend=body.lines[0]) > 1
    heading = {names.folded(cell) for row in body.sheet.head[: int(body.lines[0])] for cell in row}
    for row in np.flatnonzero((is_wordy | after_gap)[:-1])[:_MOST_LOOKS].tolist():
        cells, below = (list(map(names.tidy, body.sheet.row(int(line)))) for line in body.lines[row : row + 2])
        filled = [cell for cell in cells if cell]
        if heading.issuperset(map(names.folded, filled)) or any(kind(cell) != "text" for cell in filled):
            continue
        above_times = [names.keyword(cell) for cell, under in zip(cells, below, strict=True) if kind(under) == "time"]
        is_full = len(filled) >= max(sum(map(bool, below)) - 1, 1)
        if is_full and any(word in names.TIME or (not word and cells[0] == "") for word in above_times):
            number = int(body.lines[row]) + 1
            raise InputError(
                f"A second table starts in {body.place(row)}. Send each table on its own, or set `input.header_row` to "
                f"{number} if only that one holds readings.",
                setting="input.header_row",
            )


def refuse_sideways(body: Body) -> None:
    filled = sum(map(bool, body.sheet.row(int(body.lines[0]))))
    for index, row in enumerate(body.sheet.head[: int(body.lines[0]) + 1]):
        if sum(kind(cell) == "time" for cell in row) >= max(filled - 2, 2):
            raise InputError(
                f"The times run across {body.sheet.line(index)}. Transpose the table to a row for each time."
            )


def refuse_day_headings(body: Body) -> None:
    if body.sheet.has_keys or any(body.holds(column) == "time" for column in range(len(body.columns))):
        return
    start = body.header + 1
    first = body.sheet.cells.to_series().slice(start, int(body.lines[-1]) - start)
    for line in (~first.str.contains(r"^\s*[+-]?\d+([.,]?\d*|[:\d]*)\s*$")).arg_true().head(_MOST_LOOKS).to_list():
        cells, below = body.sheet.row(start + line), body.sheet.row(start + line + 1)
        text = " ".join(filter(None, cells))[:200]
        numbers, full = (sum(kind(cell) in ("number", "clock") for cell in row) for row in (cells, below))
        is_heading = numbers <= (kind(cells[0]) == "text") and (full > numbers or not any(below) or not numbers)
        if is_heading and _DAY_HEADING.search(text):
            raise InputError(
                f"The date stands in a heading, {names.shown(text)} in {body.sheet.line(start + line)}, and not in "
                "the rows below it. Give each row its date, or set `input.time_column` to false to take them in order.",
                setting="input.time_column",
            )
