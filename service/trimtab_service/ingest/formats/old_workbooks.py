"""Workbooks in the xls format of Excel 2003 and before, to sheets."""

import io
from datetime import timedelta
from typing import Any

import polars as pl
import xlrd

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits
from trimtab_service.ingest.columns import as_text
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats.workbooks import FIX, filled, to_the_second
from trimtab_service.ingest.layout.sheets import Sheet

STARTS = (b"\xd0\xcf\x11\xe0", b"\x09\x00\x04\x00", b"\x09\x02\x06\x00", b"\x09\x04\x06\x00", b"\x09\x08")
"""Loggers still write the bare records of the earliest versions."""
_LAST_DAY = 2_900_000


def read_old_workbook(data: bytes, context: Context) -> list[Sheet]:
    """The visible sheets that hold anything."""
    limits.check(len(data), limits.MAX_OLD_WORKBOOK_BYTES, "bytes in its workbook", FIX)
    sheets, area, size = [], 0, 0
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            ragged_rows=True,
            on_demand=True,
            encoding_override=context.input.encoding,
        )
        limits.check(book.nsheets, limits.MAX_SHEETS, "sheets", FIX)
        for sheet in book:
            area += sheet.nrows * sheet.ncols
            limits.check(area, limits.MAX_WORKBOOK_CELLS, "cells in its workbook", FIX)
            context.check_cells(area)
            rows = [[_value(cell, book.datemode) for cell in row] for row in sheet.get_rows()]
            size += sum(len(cell) for row in rows for cell in row if isinstance(cell, str))
            limits.check(size, limits.MAX_UNPACKED_BYTES, "bytes once unpacked", FIX)
            sheets.append(None if sheet.visibility or not sheet.ncols else _sheet(rows, sheet.ncols, sheet.name))
    except InputError:
        raise
    except Exception:  # The reader has no one error for a damaged file.
        raise InputError("The workbook is damaged or password-protected. Save it again, as xlsx or CSV.") from None
    return filled(sheets)


def _value(cell: Any, date_mode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype != xlrd.XL_CELL_DATE or not 0 <= cell.value < _LAST_DAY:
        return cell.value
    if cell.value < 1:
        return str(timedelta(seconds=round(cell.value * 86_400))).replace("1 day, 0", "24").zfill(8)
    return str(xlrd.xldate_as_datetime(cell.value, date_mode))


def _sheet(rows: list[list[Any]], width: int, name: str) -> Sheet:
    columns = ([row[column] if column < len(row) else None for row in rows] for column in range(width))
    return Sheet(pl.DataFrame({str(at): to_the_second(as_text(cells)) for at, cells in enumerate(columns)}), name=name)
