"""Quality flags. Only a good reading is used: an uncertain one counts as missing, like a bad one."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import Column, Place, distinct, is_blank
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import folded, keyword, shown
from trimtab_service.ingest.values.numbers import is_fault, parse_number

_IS_GOOD: dict[str, Callable[[int], bool]] = {
    "opc-da": lambda code: code >= 0 and code & 0xC0 == 0xC0,
    "opc-ua": lambda code: 0 <= code < 0x4000_0000,
    # 133 marks a query's first row, which repeats the value that stood at the start.
    "aveva": lambda code: code in (0, 133),
    "ip21": lambda code: code in (0, 4),
    "ignition": lambda code: code == 0 or 192 <= code < 256,
    # Ignition's SQL tables keep the codes of version 7, in which 0 is bad.
    "ignition-sql": lambda code: 192 <= code < 256,
    # PI's Questionable flag, which is set when all is not well.
    "doubt": lambda code: code == 0,
    "flag": lambda code: code == 1,
}
# Column names that belong to one product, and so declare their scheme.
SCHEME_OF_COLUMN = {
    "opcquality": "opc-da",
    "iptrendqlevel": "ip21",
    "dataintegrity": "ignition-sql",
    "questionable": "doubt",
    "good": "flag",
    "isgood": "flag",
}
_GOOD = re.compile(r"(status|\d+)?good.*|g|ok|valid|normal|substituted|gut|goed|true")
_NOT_GOOD = re.compile(r"(status)?(bad|uncertain|error).*|questionable|suspect|doubtful|stale|schlecht|slecht|false")
_UA_CODE = re.compile(r"\(0x([0-9a-f]{1,8})\)\s*$", re.IGNORECASE)


Scheme = str | tuple[str | float, ...] | None
"""The name of a product's codes, or the values that mean good."""


class Flags(NamedTuple):
    """A quality for each reading, and the scheme of its codes where the format fixes that."""

    cells: Column
    scheme: Scheme = None

    @classmethod
    def of(cls, cells: pl.Series, scheme: Scheme = None) -> "Flags":
        """SQL tools spell out a status that was left empty."""
        return cls(cells.replace("NULL", None), scheme)


def is_quality_word(text: str) -> bool:
    word = keyword(text)
    return bool(_UA_CODE.search(text) or _GOOD.fullmatch(word) or _NOT_GOOD.fullmatch(word) or is_fault(text))


def unusable(flags: Flags, context: Context, place: Place) -> Bools:
    """Which readings the flags rule out. Each reason is reported."""
    kinds, codes = distinct(flags.cells)
    verdicts = [_is_good(kind, flags.scheme, context.input.quality) for kind in kinds]
    if None in verdicts:
        kind = verdicts.index(None)
        raise InputError(
            f"The quality {shown(kinds[kind])} in {place(int((codes == kind).argmax()))} is a code whose meaning "
            "depends on the product. Set `input.quality` to opc-da, opc-ua, aveva, ip21, ignition or ignition-sql, "
            "or to a list of the values that mean good, such as [1].",
            setting="input.quality",
        )
    for cell, good, count in zip(kinds, verdicts, np.bincount(codes).tolist(), strict=True):
        if not good:
            context.warn("bad_quality", _why_missing(cell, flags.scheme or context.input.quality), count)
    return ~np.array(verdicts, bool)[codes]


def _why_missing(cell: Any, scheme: Scheme) -> str:
    if scheme == "doubt":
        return "Readings marked questionable count as missing."
    is_understood = scheme is not None or is_quality_word(str(cell))
    cure = "" if is_understood else " If that means good, list it in `input.quality`."
    return f"Readings of quality {shown(cell)} count as missing.{cure}"


def is_listed(text: str, good: tuple[str | float, ...]) -> bool:
    return _comparable(text) in {_comparable(str(each)) for each in good}


def _comparable(text: str) -> float | str:
    number = parse_number(text)
    return folded(text) if number is None else number


def _is_good(cell: Any, fixed: Scheme, declared: Scheme) -> bool | None:
    """None for a code of no known scheme."""
    if is_blank(cell):
        return True
    text, scheme = str(cell).strip(), fixed or declared
    if match := _UA_CODE.search(text):
        return _IS_GOOD["opc-ua"](int(match[1], 16))
    if isinstance(scheme, tuple):
        return is_listed(text, scheme) or keyword(text) == "good"
    code = int(text, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}", text) else parse_number(text)
    if code is None or (text.isalpha() and fixed != "doubt"):
        return bool(_GOOD.fullmatch(keyword(text)))
    return None if scheme is None else float(code).is_integer() and _IS_GOOD[scheme](int(code))
