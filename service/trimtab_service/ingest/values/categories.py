"""Cells of the tags in `input.categories`, as the numbers that stand for them."""

import re
from typing import Any

import polars as pl

from trimtab.base.limits import MAX_NAME_LENGTH
from trimtab.base.readings import category_code
from trimtab_service.ingest.columns import distinct
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import is_printable, keyword, tidy
from trimtab_service.ingest.values.numbers import is_fault

# Historians use these for faults, but they are also natural names of a plant's states.
_STATES = frozenset({"none", "shutdown", "fail", "failed", "failure", "error"})
# With a decimal comma, or as a workbook's reader spells a fraction.
_OTHER_NUMBER = re.compile(r"([+-]?\d+)(?:,(\d+)|\.(\d+)e0)")
_LARGEST_OWN_CODE = 1e15
_MOST_NAMES = 1_000


def coded(cell: Any, context: Context) -> Any:
    """A category's number. Blanks and faults stay as they are, and so count as they do in any tag."""
    if type(cell) is int:
        return category_code(str(cell))
    if not isinstance(cell, str):
        return cell
    text = tidy(cell)
    if is_fault(text) and keyword(text) not in _STATES:
        return cell
    number = _OTHER_NUMBER.fullmatch(text)
    code = category_code(f"{number[1]}.{number[2] or number[3]}" if number else text)
    named = context.found.category_names
    if code > _LARGEST_OWN_CODE and len(named) < _MOST_NAMES and is_printable(text):
        named.setdefault(code, text[:MAX_NAME_LENGTH])
    return code


def coded_text(cells: pl.Series, context: Context) -> pl.Series:
    """The exponent keeps a code from saying anything about the file's decimal mark."""
    kinds, codes = distinct(cells)
    texts = [f"{code:.9f}e0" if isinstance(code, float) else code for code in (coded(kind, context) for kind in kinds)]
    return pl.Series(texts, dtype=pl.String).gather(codes)
