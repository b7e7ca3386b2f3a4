"""A Parquet file, to a sheet."""

import io
import re

import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.sheets import Sheet

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_parquet(data: bytes, context: Context) -> Sheet:
    try:
        file = pl.scan_parquet(io.BytesIO(data))
        schema, rows = file.collect_schema(), file.select(pl.len()).collect().item()
        limits.check(len(schema), limits.MAX_COLUMNS, "columns", "Send only the tags that the model needs.")
        limits.check(rows * len(schema), limits.MAX_FILE_CELLS, "cells")
        context.check_cells(rows * len(schema))
        # Row numbers are no tag, and lists hold no reading.
        wanted = [
            place
            for place, (name, kind) in enumerate(schema.items())
            if not kind.is_nested() and not (kind.is_integer() and _PANDAS_INDEX.fullmatch(name))
        ]
        if not wanted or not rows:
            raise InputError("The Parquet file holds no readings. Check that the export succeeded.")
        columns = list(map(_as_text, file.select(pl.nth(wanted)).collect().get_columns()))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("The Parquet file is damaged or cut short. Export it again.") from None
    size = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in columns)
    limits.check(size, limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
    for name in (name for name, kind in schema.items() if kind.is_nested()):
        context.warn("text_column", f"The column {name[:60]!r} holds lists or records, so it was left out.")
    headed = {str(at): pl.concat([pl.Series([column.name]), column]) for at, column in enumerate(columns)}
    return Sheet(pl.DataFrame(headed), has_keys=True)


def _as_text(column: pl.Series) -> pl.Series:
    """As a file would spell it. A fraction gets an exponent, so that 1.234 is never a thousand."""
    kind = column.dtype
    if isinstance(kind, pl.Datetime):
        if kind.time_zone:
            return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if isinstance(kind, pl.Duration):
        return _as_text(column.dt.total_seconds(fractional=True))
    if kind.is_float() or kind.is_decimal():
        text = (column.fill_nan(None) if kind.is_float() else column).cast(pl.String)
        return text.str.replace(r"\.0+$", "").str.replace(r"\.\d+$", "${0}e0")
    return column.cast(pl.String, strict=False)
