"""Limits on what is decoded. Those on tags, rows, cells and names are in trimtab.base.limits."""

from trimtab.base.errors import LimitError
from trimtab.base.limits import MAX_CELLS, MAX_ROWS, MAX_TAGS

MAX_BODY_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
# Plant data shrinks by far less, so a small body need not be unpacked to the full limit before it is refused.
MAX_GZIP_RATIO, FREELY_UNPACKED_BYTES = 200, 16 * 2**20
# Cells that a body leaves out take room too, so a small body must not stand for a huge table.
MAX_CELLS_PER_BYTE, FREE_CELLS = 5, 2_000_000
# These formats become Python objects, which take many times the room of their text.
MAX_JSON_BYTES = MAX_LINE_PROTOCOL_BYTES = 128 * 2**20
MAX_JSON_CONTAINERS = 6_000_000
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_WORKBOOK_CELLS = 20_000_000
MAX_WORKBOOK_PARTS = 2_000
MAX_OLD_WORKBOOK_BYTES = 32 * 2**20
MAX_SHEETS = 400
MAX_NESTING = 1_024  # orjson's own
MAX_COLUMNS = 3 * MAX_TAGS + 10  # a time, a value and a quality for each tag
MAX_FILE_CELLS = 2 * MAX_CELLS
MAX_LINE_BYTES = 2**20
MAX_LAB_RESULTS = 1_000_000
FIRST_YEAR, LAST_YEAR = 1900, 2199


def check(count: int, limit: int, what: str, fix: str = "Send it in parts.") -> None:
    if count > limit:
        raise LimitError(f"The data has more than {limit:,} {what}. {fix}")


def check_expansion(cells: int, sent_bytes: int) -> None:
    limit = max(MAX_CELLS_PER_BYTE * sent_bytes, FREE_CELLS)
    fix = "Send it in parts, without gzip, or as a row of tag, time and value for each reading."
    check(cells, limit, f"cells, empty ones included, from only {sent_bytes:,} bytes", fix)


def check_tags(count: int) -> None:
    check(count, MAX_TAGS, "tags", "Send only the tags that the model needs.")


def check_table(rows: int, tags: int) -> None:
    if tags > MAX_TAGS or rows > MAX_ROWS or rows * tags > MAX_CELLS:
        check_tags(tags)
        check(rows, MAX_ROWS, "rows")
        check(rows * tags, MAX_CELLS, "cells")
