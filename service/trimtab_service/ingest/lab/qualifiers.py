"""A column that marks a result as a bound: `<`, `ND`, or yes and no under a name such as `Detected`."""

import re

import numpy as np
import polars as pl

from trimtab.base.arrays import Bools
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.columns import distinct
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.results import QUALIFIERS

_BELOW = re.compile(
    r"(<|≤)=? ?[a-zäö. ]{0,20}|n[./]?d\.?|n\.[nb]\.|b[dq]l|bl[dq]|blo[dq]|lt|less( than)?|"
    r"no(t|n)[ -]?detect(ed|ion)?|undetected|"
    r"(present )?below [a-z ]*(limit|detection|quanti[a-z]+|lo[dq]|[mr]?dl)|nicht nachweisbar"
)
_ABOVE = re.compile(r"(>|≥)=? ?[a-zäö. ]{0,20}|gt|greater( than)?|tntc|(present )?above [a-z ]*(limit|range)")
_ABOUT_BOUNDS = re.compile(r"qual|flag|remark|sign|prefix|operator|letter|code|censor|detect|^nd$|less|below|^lo[dq]$")
_MARKS_BOUND = re.compile(r"no[nt]detect|undetect|censor|^(is)?(nd|bdl)(flag)?$|less|below|^<")
_MARKS_MEASURED = re.compile(r"detect(?!ion(limit|level))|quantified|nachweis")
_YES, _NO = {"y", "yes", "true", "t", "1", "x", "*", "j", "ja"}, {"n", "no", "false", "f", "0", "nein"}
# The letters of the US EPA's data validation, in which U is for undetected.
_LETTERS = {"u", "uj", "j", "b", "e", "d", "=", ""}
_ABOUT_PEOPLE_OR_PLACES = re.compile(r"analyst|operator|user|by$|initials|shift|crew|tank|line|rep|run|spec")
_MOST_MARKS = 200


def qualifiers(body: Body, column: int, value: int | None, *, is_declared: bool = False) -> pl.Series | None:
    """Each row's qualifier as Trimtab spells it, or None if this column holds no bounds."""
    kinds, codes = distinct(body.columns[column])
    if len(kinds) > _MOST_MARKS and not is_declared:
        return None
    marks = [names.folded(kind) for kind in kinds]
    word = "<" if body.names[column].startswith("<") else body.keywords[column]
    is_named = is_declared or bool(_ABOUT_BOUNDS.search(word))
    answers = set(marks) - {""}
    if answers and answers <= _YES | _NO and (is_declared or _MARKS_BOUND.search(word) or _MARKS_MEASURED.search(word)):
        bound = _NO if _MARKS_MEASURED.search(word) and not _MARKS_BOUND.search(word) else _YES
        if is_declared and not _MARKS_BOUND.search(word) and not _MARKS_MEASURED.search(word) and value is not None:
            bound = _NO if _are_lowest(body, value, np.isin(np.array(marks)[codes], list(_NO))) else _YES
        return pl.Series(["<" * (mark in bound) for mark in marks]).gather(codes)
    has_letters = is_named or (set(marks) <= _LETTERS and "" in marks)
    meanings = [_meaning(mark, has_letters) for mark in marks]
    if is_declared and len(answers) == 1 and "" in marks and not any(meanings) and not answers <= _LETTERS:
        meanings = ["<" * bool(mark) for mark in marks]
    is_bound = [meaning in ("<", ">") for meaning in meanings]
    # A specification's own `<` stands on every row, and not before the result.
    is_limit = (
        all(is_bound) and not is_declared and (re.search("spec|limit", word) or not (is_named or column + 1 == value))
    )
    # Among people's initials, ND and LT are initials too.
    is_initials = (
        not is_declared
        and "" not in marks
        and all(map(str.isalpha, marks))
        and sum(is_bound) < len(marks)
        and not re.search("qual|flag|detect|censor|result", word)
    )
    if is_declared or (any(is_bound) and not is_limit and not is_initials):
        return pl.Series(meanings, dtype=pl.String).gather(codes)
    return None


def _meaning(mark: str, has_letters: bool) -> str:
    if _BELOW.fullmatch(mark) or (has_letters and mark in ("u", "uj")):
        return "<"
    return ">" if _ABOVE.fullmatch(mark) else QUALIFIERS.get(mark.upper(), "")


def _are_lowest(body: Body, value: int, marked: Bools) -> bool:
    """Whether the marked rows hold one number that is below all others, as a detection limit is."""
    amounts = body.amounts(value)
    ours, others = amounts[marked & np.isfinite(amounts)], amounts[~marked & np.isfinite(amounts)]
    return len(ours) > 0 and len(others) > 0 and bool(ours.min() == ours.max() < others.min())


def refuse_unknown_marks(body: Body, column: int, value: int) -> None:
    """A mark that stands beside one lowest number, again and again, says that the number is a detection limit."""
    kinds, codes = distinct(body.columns[column])
    if len(kinds) > 3 or _ABOUT_PEOPLE_OR_PLACES.search(body.keywords[column]):
        return
    for code, mark in enumerate(map(names.folded, kinds)):
        is_mark = mark in _YES | _NO or (0 < len(mark) <= 2 and mark not in ("l", "ll", "j"))
        marked = codes == code
        if (
            is_mark
            and marked.sum() >= 2
            and _are_lowest(body, value, marked)
            and np.nanstd(body.amounts(value)[~marked]) > 0
        ):
            raise InputError(
                f"{names.shown(kinds[code])} in the column {names.shown(body.names[column])} stands only beside "
                "the lowest result, which looks like a detection limit. If it is, set `labels.columns.qualifier` to "
                "that column. If not, remove the column.",
                setting="labels.columns.qualifier",
            )
