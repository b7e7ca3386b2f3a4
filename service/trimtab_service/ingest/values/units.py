"""Numbers that carry their unit, as in `52.5 °C`."""

import re

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab_service.ingest.columns import Column, distinct
from trimtab_service.ingest.values.quality import is_quality_word

UNIT = (
    r".{0,4}[%°℃℉‰].{0,4}|[a-zµ]{1,5}[23²³]?/[a-z]{1,4}[23²³]?|deg ?[cfkt]|m?bar ?[ag]?|psi[ag]?|[hkm]?pa[ag]?|"
    r"pp[mb][vw]?|[km]wh?|kg|rpm|[cm]m|hz|gpm|bpd"
)
_USUAL = re.compile(UNIT, re.IGNORECASE)
_QUANTITY = (
    r"^\s*([<>≤≥]?=? ?[+−-]?[0-9](?:[0-9.,' ]*[0-9])?(?:[eE][+-]?[0-9]+)?)"
    r"(\s*)([^0-9\s.,:/+(-]\S{0,11}(?: [A-Za-z]{1,3})?)\s*$"
)
_ONE_QUANTITY = re.compile(_QUANTITY)
# An exponent, a lab's flag, or a time of day.
_NO_UNIT = re.compile(r"[eE][+-]?\d+|HH?|LL|BDL|ND|[AP]M|#.*")
_FEWEST_OF_UNKNOWN_UNIT = 3


def is_usual_unit(text: str) -> bool:
    return bool(_USUAL.fullmatch(text))


def is_quantity(cell: str) -> bool:
    match = _ONE_QUANTITY.match(cell[:100])
    return (
        match is not None
        and _may_be_unit(match[3])
        and bool(match[2] or _USUAL.fullmatch(match[3]) or not match[1].isdecimal())
    )


def _may_be_unit(text: str) -> bool:
    return bool(_USUAL.fullmatch(text)) or not (_NO_UNIT.fullmatch(text) or (len(text) > 1 and is_quality_word(text)))


def bare_numbers(cells: Column, owner: Ints | None = None) -> Column:
    """Cells without the unit that most of their tag's have. One in another unit stays as it is, and so is no number.

    `owner` numbers each cell's tag, if there are several.
    """
    if isinstance(cells, pl.Series):
        return bare_text(cells, owner)
    bare = bare_text(
        pl.Series(
            [cell if isinstance(cell, str) else "0" * (cell is not None and cell == cell) for cell in cells],
            dtype=pl.String,
        ),
        owner,
    )
    return [text if isinstance(cell, str) else cell for cell, text in zip(cells, bare, strict=True)]


def bare_text(cells: pl.Series, owner: Ints | None = None) -> pl.Series:
    numbers, gaps, units = cells.str.extract_groups(_QUANTITY).struct.unnest().get_columns()
    if numbers.null_count() == len(cells):
        return cells
    # Without a gap or a decimal, this may as well be a name such as 316L.
    is_apart = ((gaps != "") | numbers.str.contains("[.,]")).fill_null(False).to_numpy()
    kinds, unit_of = distinct(units)
    owner = np.zeros(len(cells), np.int64) if owner is None else owner
    sizes = np.bincount(owner, cells.str.contains(r"^\s*[<>≤≥]?=? ?[+−-]?\.?\d").fill_null(False).to_numpy())
    pairs, pair_of, counts = np.unique(owner * len(kinds) + unit_of, return_inverse=True, return_counts=True)
    apart = np.bincount(pair_of, is_apart)
    is_own = np.zeros(len(pairs), bool)
    for index in np.flatnonzero(2 * counts > sizes[pairs // len(kinds)]).tolist():
        unit = kinds[pairs[index] % len(kinds)]
        is_clear = _USUAL.fullmatch(unit) or apart[index] >= _FEWEST_OF_UNKNOWN_UNIT
        is_own[index] = bool(unit and is_clear and _may_be_unit(unit))
    return numbers.zip_with(pl.Series(is_own[pair_of]), cells)
