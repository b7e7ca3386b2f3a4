"""Numbers as people and locales write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import grouped
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import keyword, shown

OTHER_MARK = {".": ",", ",": "."}
SEMICOLONS = "text split by ';'"
GROUPS = r"^\s*[+-]?[1-9][0-9]{0,2}(?:[.,][0-9]{3})+\s*$"
_ONLY_GROUPS = re.compile(r"^\s*[+-]?[1-9][0-9]{0,2}(?:(?:\.[0-9]{3}){2,}|(?:,[0-9]{3}){2,})\s*$")
"""Either a million or more, or a fraction that a spreadsheet took for that."""
_LONGEST = 400
_PLAIN = {mark: re.compile(rf"[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII) for mark in ".,"}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TRUTH = {"true": 1.0, "false": 0.0}
_FAULT = re.compile(
    r"bad.*|.*timeout|no(good)?data.*|nosample|nolabdata|noresult|.*fail(ed|ure)?|scanoff|configure|shutdown|"
    r"intfshut|unitdown|samplebad|ptcreated|notconnect.*|outofserv.*|(over|under)range|tagnotfound|resizetoshow.*|"
    r"\d+nogooddata.*|null|none|nan|na|nv|inf(inity)?|1(qnan|ind|inf)0*|err(or)?|invalid|missing|"
)


def grouped_pattern(mark: str) -> str:
    """Matches a number with thousands separators, in the Indian grouping too."""
    group = f"[{OTHER_MARK[mark]} ']"
    return rf"^[+-]?[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}})(?:[{mark}][0-9]*)?$"


_GROUPED = {mark: re.compile(grouped_pattern(mark)) for mark in ".,"}


def _normal(text: str) -> str:
    if not text.isascii() and not re.search("[²³¹⁰-₉]", text):
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    # Spreadsheets keep a cell as text with a leading apostrophe.
    return text.strip().removeprefix("'")


def _with_mark(text: str, mark: str) -> float | None:
    if not _PLAIN[mark].fullmatch(text):
        if not _GROUPED[mark].fullmatch(text):
            return None
        text = re.sub(f"[{OTHER_MARK[mark]} ']", "", text)
    return float(text.replace(",", ".")) if text.count(mark) < 2 else None


def parse_number(text: str, mark: str | None = None) -> float | None:
    """The number that some text spells, if any. `mark`, if known, decides what could be read both ways.

    A decimal mark that stands twice, as in 1.024.518, is what a spreadsheet in another language makes of 1.024518.
    """
    if len(text) > _LONGEST or (mark and text.count(mark) > 1 and OTHER_MARK[mark] not in text):
        return None
    text = _normal(text)
    number = _with_mark(text, mark or ".")
    if number is None:
        number = _with_mark(text, OTHER_MARK[mark or "."])
    return _TRUTH.get(text.lower()) if number is None else number


def lost_their_mark(values: Floats, in_groups: Bools, owner: Ints) -> Ints:
    """Where a number such as 1.024.518 stands among small fractions of the same tag. `in_groups` match GROUPS."""
    found = [np.empty(0, np.int64)]
    for rows in grouped(owner, int(owner.max()) + 1):
        sizes = np.abs(values[rows])
        suspect = in_groups[rows] & (sizes >= 1_000)
        plain = sizes[~suspect & (sizes > 0)] if suspect.any() else sizes[:0]
        if len(plain) and (plain % 1 > 0).mean() >= 0.5:
            found.append(rows[suspect & (sizes > 500 * np.quantile(plain, 0.9, method="lower"))])
    return np.concatenate(found)


def is_fault(text: str) -> bool:
    """Whether this is what historians and spreadsheets write in place of a reading, as against a comment."""
    return text == "null" or text.startswith("#") or bool(_FAULT.fullmatch(keyword(text)))


def shown_mark(cells: Iterable[str], context: Context) -> str | None:
    """The declared decimal mark, or else the one that nine in ten of the telling cells have."""
    if context.input.decimal:
        return context.input.decimal
    mark = _winner(_votes(cell for cell in cells if not _ONLY_GROUPS.match(cell)))
    if mark:
        context.prove(_question(context), mark)
    return mark


def decimal_mark(cells: list[str], place: Callable[[str], str], context: Context) -> str | None:
    """The decimal mark of these cells, or None if it makes no difference. Where it does, it is never guessed.

    1.234 is taken at face value unless there is reason to doubt it: semicolons between cells, or decimal commas.
    """
    if mark := shown_mark(cells, context):
        return mark
    if not _votes(cell for cell in cells if not _ONLY_GROUPS.match(cell)) and (
        mark := context.recall(_question(context)) or _winner(_votes(cells))
    ):
        return mark
    doubt = context.found.format == SEMICOLONS or "," in context.answers(_question(context))
    doubt = doubt or any("," in cell and parse_number(cell) is not None for cell in cells)
    for cell in cells if doubt else ():
        if _EITHER.fullmatch(_normal(cell)):
            raise InputError(
                f"In {place(cell)}, {shown(cell)} could be {parse_number(cell, '.'):g} or {parse_number(cell, ','):g}. "
                'Set `input.decimal` to "." or ",", whichever is the decimal mark.',
                setting="input.decimal",
            )
    return None


def _question(context: Context) -> str:
    return f"decimal mark in {context.found.format}"


def _votes(cells: Iterable[str]) -> Counter[str]:
    votes: Counter[str] = Counter()
    for cell in cells:
        text = _normal(cell[:_LONGEST])
        # A workbook's own numbers end in e0. They say nothing of how its text cells were typed.
        if ("." in text or "," in text) and not text.endswith("e0"):
            fits = [mark for mark in ".," if _with_mark(text, mark) is not None]
            votes.update(fits if len(fits) == 1 else ())
    return votes


def _winner(votes: Counter[str]) -> str | None:
    return next((mark for mark in ".," if votes[mark] > 9 * votes[OTHER_MARK[mark]]), None)
