"""A column of cells before they are understood: JSON values in a list, or a file's text in a series."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints

Column = list[Any] | pl.Series
Place = Callable[[int], str]
"""Says where a column's nth cell is in the body, such as `line 7`."""


def nth_row(index: int) -> str:
    return f"row {index + 1}"


def distinct(column: Column) -> tuple[list[Any], Ints]:
    """The different cells in order of appearance, and which of them each cell is. Each is then decoded once."""
    if isinstance(column, pl.Series):
        texts, places = distinct_text(column)
        return texts.to_list(), places
    # The type is part of the key because True == 1.
    seen: dict[tuple[type, Any], int] = {}
    cells = ("(nested)" if isinstance(cell, list | dict) else cell for cell in column)
    codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in cells]
    return [cell for _, cell in seen], np.array(codes, np.int64)


def distinct_text(column: pl.Series) -> tuple[pl.Series, Ints]:
    text = column.fill_null("")
    kinds = text.unique(maintain_order=True)
    if len(kinds) == len(text):
        return kinds, np.arange(len(text))
    return kinds, text.cast(pl.Enum(kinds)).to_physical().to_numpy().astype(np.int64)


def as_text(column: Column) -> pl.Series:
    """JSON values as a file would spell them. A fraction gets an exponent, so that 1.234 is never a thousand."""
    if isinstance(column, pl.Series):
        return column
    return pl.Series(list(map(_spelled, column)), dtype=pl.String)


def _spelled(cell: Any) -> str | None:
    if isinstance(cell, float):
        text = repr(cell)
        return (
            None
            if cell != cell
            else text
            if "e" in text
            else text.removesuffix(".0")
            if cell.is_integer()
            else f"{text}e0"
        )
    if isinstance(cell, list | dict):
        return "(nested)"
    return (cell or None) if cell is None or isinstance(cell, str) else str(cell).lower()


def take(column: Column, rows: Ints) -> Column:
    return column.gather(rows) if isinstance(column, pl.Series) else [column[row] for row in rows.tolist()]


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def grouped(codes: Ints, count: int) -> list[Ints]:
    """The positions of each code from 0 to `count`, in order."""
    # Numpy sorts short integers in linear time.
    order = np.argsort(codes.astype(np.uint16) if count < 2**16 else codes, kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=count))[:-1]) if count else []
