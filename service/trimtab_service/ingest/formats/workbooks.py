"""Excel workbooks, to sheets."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Sheet

FIX = "Save the data as CSV."
_FILLED_CELL = r"""\sr\s*=\s*["'][^"'<>]*["'](?:[^<>]*[^/<>])?>"""


def read_workbook(data: bytes, context: Context) -> list[Sheet]:
    """The visible sheets that hold anything."""
    try:
        workbook = fastexcel.read_excel(_vetted(data, context))
        limits.check(len(workbook.sheet_names), limits.MAX_SHEETS, "sheets", FIX)
        sheets = [_sheet(workbook, name) for name in workbook.sheet_names]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, fastexcel.FastExcelError):
        raise InputError("The workbook is damaged or cut short. Save it again, as xlsx or CSV.") from None
    return filled(sheets)


def filled(sheets: list[Sheet | None]) -> list[Sheet]:
    if not any(sheets):
        raise InputError("The workbook is empty. Check that the export succeeded.")
    return list(filter(None, sheets))


def _vetted(data: bytes, context: Context) -> bytes:
    """A copy of the workbook whose parts have been measured, because the reader trusts the sizes that it is told."""
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        members = source.infolist()
        limits.check(len(members), limits.MAX_WORKBOOK_PARTS, "parts in its workbook", FIX)
        limits.check(sum(part.file_size for part in members), limits.MAX_WORKBOOK_BYTES, "bytes once unpacked", FIX)
        if "xl/workbook.xml" not in source.namelist():
            raise InputError("The data is a zip archive, but no xlsx workbook. Send the file inside it, or gzip that.")
        if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in members):
            raise zipfile.BadZipFile
        parts = {part.filename: source.open(part).read(part.file_size) for part in members}
    sheets = [content for content in parts.values() if b"sheetData" in content]
    area = sum(map(_area, sheets))
    limits.check(area, limits.MAX_WORKBOOK_CELLS, "cells in its workbook", FIX)
    context.check_cells(area)
    shared = b"".join(content for name, content in parts.items() if name.lower().endswith("sharedstrings.xml"))
    limits.check(_text_size(sheets, shared), limits.MAX_UNPACKED_BYTES, "bytes once unpacked", FIX)
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as target:
        for name, content in parts.items():
            # The reader would give an error cell such as #DIV/0! as an empty one, and set aside room by uniqueCount.
            target.writestr(name, content.replace(b' t="e"', b' t="str"').replace(b"uniqueCount", b"unusedCount"))
    return copy.getvalue()


def _area(sheet: bytes) -> int:
    """The cells in the rectangle from A1 to the farthest filled one, all of which the reader would hold."""
    xml = pl.Series([sheet.decode(errors="replace")])
    places = xml.str.extract_all(_FILLED_CELL).explode().str.extract_groups(r"""["']([A-Za-z]*)(\d*)""")
    letters, digits = places.struct.unnest().get_columns()
    numbered = digits.cast(pl.Float64, strict=False).clip(0, 2**40).fill_null(0).to_numpy().max(initial=0)
    columns = [
        sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(name[:9].upper()[::-1]))
        for name in letters.drop_nulls().unique()
    ]
    # Rows and cells need not say where they are, and then follow the one before.
    loose = r"""<(?:\w+:)?{}(?:\s+(?:[^r\s<>=]|[^\s<>=]{{2,}})\s*=\s*["'][^"'<>]*["'])*\s*/?>"""
    rows = xml.str.replace_all(r"<\w+:row\b", "<row").str.split("<row").explode()
    width = max(columns, default=0) + int(rows.str.count_matches(loose.format("c")).to_numpy().max())
    limits.check(width, limits.MAX_COLUMNS, "columns", FIX)
    return (int(numbered) + int(xml.str.count_matches(loose.format("row")).item())) * width


def _text_size(sheets: list[bytes], shared: bytes) -> int:
    """The size of the text cells, once each has its own copy of its shared string."""
    sizes = [len(item) for item in re.split(rb"<(?:\w{1,20}:)?si\b", shared)[1:]]
    uses = rb"""t=["']s["'][^<>]{0,200}>\s*<(?:\w{1,20}:)?v>\s*(\d{1,9})"""
    used = (int(match[1]) for sheet in sheets for match in re.finditer(uses, sheet))
    return sum(sizes[index] for index in used if index < len(sizes))


def _sheet(workbook: fastexcel.ExcelReader, name: str) -> Sheet | None:
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width or not sheet.height:
        return None
    # As text, the reader rounds numbers to nine decimals.
    numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = map(_exact, sheet.to_polars().get_columns(), numbers.get_columns())
    return Sheet(pl.DataFrame(list(columns)), name=name)


def to_the_second(text: pl.Series) -> pl.Series:
    """Date cells are fractions of a day, and drift by milliseconds. Data that is faster than a second keeps them."""
    if not text.str.contains(r":\d\d\.\d+$").any():
        return text
    times = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    rounded = times.dt.round("1s")
    return text if rounded.n_unique() < times.n_unique() else rounded.dt.strftime("%Y-%m-%d %H:%M:%S").fill_null(text)


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Fractions get an exponent, so that 1.234 cannot be taken for a number with a thousands separator."""
    # Numbers that were typed as text stay as they were typed.
    spelled = numbers.cast(pl.String).str.replace(r"^([^e]*)$", "${1}e0")
    is_fraction = (numbers != numbers.floor()).fill_null(False)
    # A time of day on its own is counted from the workbook's first day.
    return (
        spelled.zip_with(is_fraction, to_the_second(text))
        .str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")
        .alias(text.name)
    )
