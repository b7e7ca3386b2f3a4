"""CSV and its relatives, to a sheet."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import HEAD_ROWS, VALUED, Sheet, kind

# In a tie the earlier wins: a comma may be a decimal mark, and a space part of a name.
_SEPARATORS = "\t;|, "
# A gap between columns, but not the one inside `2025-03-04 06:00 AM`.
_GAP = re.compile(rb"(?<=\S)(?: {2,}| (?!\d\d?:\d\d|[AP]M\b))(?=\S)")

_ONE_CELL = re.compile(r'"(?=.*[,;\t])(?=[^"])(?:[^"]|"")++"\s*')


def read_delimited(text: bytes, context: Context) -> Sheet:
    lines = _head(text)
    if "\0" in "".join(lines[:1]).rstrip("\0\r\n")[:4]:
        raise InputError(
            "The data is not text, or is UTF-16 without a byte-order mark. Set `input.encoding`.",
            setting="input.encoding",
        )
    if len(lines) > 1 and _ONE_CELL.fullmatch(lines[0]) and all(map(_ONE_CELL.fullmatch, filter(str.strip, lines))):
        # A spreadsheet that opened the file with the wrong separator saves each line as one cell.
        text = re.sub(rb'(?m)^"|"(?=\r?$)', b"", text).replace(b'""', b'"')
        lines = _head(text)
    declared = re.fullmatch(r'"?sep=([\t;|,:^~])"?\s*', lines[0], re.IGNORECASE)
    separator = declared[1] if declared else _separator(_from_header(text, context) or lines)
    if separator == " ":
        text, separator = _GAP.sub(b"\t", text), "\t"
    if b'"' in text and not _is_well_quoted(text, separator):
        text = _requoted(text, separator)
    try:
        widths = [
            len(row)
            for row in islice(
                csv.reader(map(bytes.decode, _lines(text)), delimiter=separator),
                HEAD_ROWS + (context.input.header_row or 0),
            )
        ]
    except csv.Error as error:
        raise InputError(f"The table cannot be read: {error}. Check its quotes.") from None
    limits.check(max(widths), limits.MAX_COLUMNS, "columns", "Send only the tags that the model needs.")
    # One spare column shows up the lines that are too long.
    width = max(widths) + 1
    height = _count_lines(text)
    limits.check(height * max(width - 1, 4), limits.MAX_FILE_CELLS, "cells")
    context.check_cells(height * (width - 1))
    schema = {str(column): pl.String for column in range(width)}
    cells = pl.read_csv(
        text,
        has_header=False,
        separator=separator,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        raise_if_empty=False,
    )
    last_line = text[text.rfind(b"\n") + 1 :]
    is_cut = 0 < last_line.count(separator.encode()) + 1 < min(widths[-4:-1], default=0)
    if is_cut and height > 2 and re.search(rb"\d$", last_line):
        context.warn("cut_short", f"Line {height} ends early, so it was left out. Check that the export is complete.")
        cells = cells.head(-1)
    context.found.format = f"text split by {separator!r}"
    return Sheet(cells, widths)


def _head(text: bytes) -> list[str]:
    return [line.decode() for line in islice(_lines(text), HEAD_ROWS)]


def _from_header(text: bytes, context: Context) -> list[str]:
    first = (context.input.header_row or 1) - 1
    return [line.decode() for line in islice(_lines(text), first, first + HEAD_ROWS)] if first else []


def _lines(text: bytes) -> Iterator[bytes]:
    stream = io.BytesIO(text)
    while line := stream.readline(limits.MAX_LINE_BYTES + 1):
        limits.check(len(line), limits.MAX_LINE_BYTES, "bytes in one line", "Check that it is a table.")
        yield line


def _count_lines(text: bytes) -> int:
    data, step = np.frombuffer(text, np.uint8), 2**18
    ends = sum(int(np.count_nonzero(data[start : start + step] == ord("\n"))) for start in range(0, len(data), step))
    return ends + (not text.endswith(b"\n"))


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most cells as numbers and times."""
    filled = [line[:2_000].strip("\r\n") for line in lines if line.strip()]
    sample = filled[:10] + filled[10:][-10:]

    def score(separator: str) -> tuple[int, int]:
        if separator == " ":
            rows = [_GAP.sub(b"\t", line.encode()).decode().split("\t") for line in sample]
        else:
            rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in sample]
        split = [row for row in rows if len(row) > 1]
        return sum(kind(cell.strip()) in VALUED for row in split for cell in row[:12]), len(split) * (separator != " ")

    present = [separator for separator in _SEPARATORS[:-1] if any(separator in line for line in sample)]
    if len(present) == 1 and sum(present[0] in line for line in sample) > len(sample) / 2:
        return present[0]
    scores = {separator: score(separator) for separator in present}
    # Splitting at gaps also splits at tabs, so it is tried only where nothing but commas can compete.
    if not any(scores[separator][0] for separator in present if separator != ","):
        scores[" "] = score(" ")
    best = max(scores, key=lambda separator: scores[separator])
    return best if any(scores[best]) else ","


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Polars takes a quote inside a cell, as in `6" line`, for the start of a quoted one."""
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data[: text.rfind(b'"') + 1] == ord('"'))
    # Clipped at either end of the text, a quote is its own neighbour, and passes.
    outside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    return len(quotes) % 2 == 0 and bool(
        np.isin(data.take(outside, mode="clip"), list(f'{separator}"\r\n'.encode())).all()
    )


def _requoted(text: bytes, separator: str) -> bytes:
    reader = csv.reader(map(bytes.decode, _lines(text)), delimiter=separator, skipinitialspace=True, strict=True)
    result = io.StringIO()
    writer = csv.writer(result, delimiter=separator, lineterminator="\n")
    done = 0
    try:
        for row in reader:
            writer.writerow(row)
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"A quote in line {done + 1} is not closed at the end of its cell. Fix or remove it."
        ) from None
    return result.getvalue().encode()
