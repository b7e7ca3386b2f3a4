"""Which column judges the readings, and what its codes mean."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.columns import distinct
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout import behaviour
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.values.numbers import parse_number
from trimtab_service.ingest.values.quality import SCHEME_OF_COLUMN, Flags, Scheme, is_listed, is_quality_word

ABOUT_QUALITY = re.compile(
    r"qual|valid|confid|status|^sts|state$|flag|^q[ac]|güte|gültig|health|^(is)?(ok|bad)$|err|fault|stale|suspect"
)
_SAYS_BAD = re.compile(r"invalid|ungültig|bad|err|fault|stale|suspect")
_SAYS_GOOD = re.compile(r"valid|gültig|ok$|health")
_YES, _NO = ("1", "y", "yes", "t", "j", "ja", "v", "ok", "valid"), ("0", "n", "no", "f", "nein", "none", "null")
# These say how a good reading came about, or how it travelled.
_HARMLESS = re.compile(r"substituted|annotated|marker|milli.*|ms|msec|retain(ed)?|qos|.*type|seq.*")
_MOST_CODES = 12
_Judged = Callable[[], tuple[Ints, Floats]]
"""Gives each row's tag and value. It is seldom needed, and costs a pass over the table."""


def long_flags(
    body: Body, spare: list[int], judged: _Judged, times: pl.Series, context: Context, known: dict[int, Flags]
) -> dict[int, Flags]:
    """The qualities of a table with a row for each reading. `spare` are the columns that have no other role."""
    if (declared := context.input.columns.quality) is not None:
        columns = [body.position(declared, "input.columns.quality")] if declared else []
        return {c: known.get(c) or meaning(body, c, judged, context) or Flags(body.columns[c]) for c in columns}
    usual = [c for c in spare if body.keywords[c] in names.QUALITY]
    alike = [c for c in spare if c not in usual and ABOUT_QUALITY.search(body.keywords[c])]
    if known:
        also = [] if isinstance(context.input.quality, tuple) else usual
        return known | {c: found for c in also if (found := meaning(body, c, judged, context))}
    if isinstance(good := context.input.quality, tuple):
        ranked = [
            *usual,
            *alike,
            *(c for c in spare if not _HARMLESS.fullmatch(body.keywords[c]) and len(_codes(body, c)) <= _MOST_CODES),
        ]
        listed = [c for c in ranked if any(is_listed(code, good) for code in _codes(body, c))]
        if chosen := [*listed, *usual, *alike][:1]:
            return {chosen[0]: Flags(body.columns[chosen[0]])}
    for columns in (usual, alike):
        if flags := {c: found for c in columns if (found := meaning(body, c, judged, context))}:
            return flags
    others = [] if usual or alike else [c for c in spare if not _HARMLESS.fullmatch(body.keywords[c])]
    return {c: found for c in others if (found := _under_any_name(body, c, judged, times, context))}


def _codes(body: Body, column: int) -> list[str]:
    """A column's different cells, the commonest first. There is one more than `_MOST_CODES` if it has many."""
    counts = body.columns[column].fill_null("").str.strip_chars().alias("cell").value_counts()
    return list(counts.sort("count", "cell", descending=[True, False])["cell"].head(_MOST_CODES + 1))


def is_short(codes: list[str]) -> bool:
    """Whether these are marks and whole numbers, as against words and amounts."""
    return len(codes) <= _MOST_CODES and all(
        re.fullmatch(r"(?i).{0,2}|-?\d+|0x[\da-f]+|true|false|yes|null", code) for code in codes
    )


def holds_quality_words(body: Body, column: int) -> bool:
    sample = body.sample(column)
    return 2 * sum(map(is_quality_word, sample)) > len(sample)


def meaning(body: Body, column: int, judged: _Judged, context: Context, word: str | None = None) -> Flags | None:
    """A column that is named like a quality, with the meaning of its codes. None if it says nothing.

    `word` is the part of its name that says so.
    """
    word, cells = word or body.keywords[column], body.columns[column]
    if isinstance(context.input.quality, tuple):
        return Flags(cells)
    if scheme := _product_scheme(body, word):
        return Flags(cells, scheme)
    is_hex = any(cell.lower().startswith("0x") for cell in body.sample(column))
    holds, is_usual = "number" if is_hex else body.holds(column), word in names.QUALITY
    if is_usual and (holds != "text" or holds_quality_words(body, column)):
        return Flags(cells)
    codes = _codes(body, column)
    if is_short(codes) and (scheme := _scheme_in_name(word, codes)):
        return Flags(cells, scheme)
    is_worded = holds != "number" and (holds_quality_words(body, column) or "good" in map(names.keyword, codes))
    # Loggers leave the status empty while all is well.
    is_marked = (
        holds != "number" and "" in codes and (codes[0] == "" or (is_short(codes) and not _shown_good(cells, judged)))
    )
    if is_worded or is_marked or (holds == "number" and context.input.quality and is_short(codes)):
        return Flags.of(cells)
    if shown := _by_evidence(cells, judged):
        return shown
    is_strict = is_usual and not word.endswith("status")
    if is_strict and (not is_short(codes) or len(cells) < 4 or codes[0].upper() in ("G", "B", "U")):
        return Flags(cells)
    if is_strict or (len(codes) > 1 and is_short(codes)):
        raise _unknown_codes(body, column, codes)
    if holds == "text":
        context.warn("text_column", f"The column {body.names[column]!r} holds no known quality, and was ignored.")
    return None


def _product_scheme(body: Body, word: str) -> Scheme:
    if word == "quality" and "qualitydetail" in body.keywords:
        return "aveva"
    return "flag" if word == "validity" and "varname" in body.keywords else SCHEME_OF_COLUMN.get(word)


def _scheme_in_name(word: str, codes: list[str]) -> Scheme:
    """Under `Valid`, yes is good, and under `Error`, no. A `Validity` of 0 is good in some products."""
    if _SAYS_BAD.search(word):
        return _NO
    if _SAYS_GOOD.search(word) and (is_listed(codes[0], _YES) or (word != "validity" and is_listed(codes[0], _NO))):
        return _YES
    return ("100",) if "confid" in word and "100" in codes else None


def _under_any_name(body: Body, column: int, judged: _Judged, times: pl.Series, context: Context) -> Flags | None:
    codes, cells = _codes(body, column), body.columns[column]
    if not 1 < len(codes) <= _MOST_CODES:
        return None
    own = body.codes(column)
    if behaviour.determines(judged()[0], own):
        # In a single scan, each tag has one of anything.
        return _by_evidence(cells, judged) if sorted(codes) == ["false", "true"] else None
    if body.holds(column) != "number" and holds_quality_words(body, column) and any(map(str.isalpha, codes)):
        return Flags(cells)
    if shown := _by_evidence(cells, judged):
        return shown
    if context.input.quality and "192" in codes:
        return Flags(cells)
    # A shift or a batch holds for all tags at once. A quality is mostly one code, and comes back to it.
    moments, is_common = behaviour.codes_of(times), own == np.bincount(own).argmax()
    is_plant_wide = behaviour.repeats(moments) and behaviour.determines(moments, own)
    comes_back = is_common[int(is_common.argmin()) :].any()
    if is_short(codes) and is_common.mean() >= 0.6 and comes_back and not is_plant_wide:
        raise _unknown_codes(body, column, codes)
    return None


def _shown_good(cells: pl.Series, judged: _Judged) -> str | None:
    """The one code that has real readings, if every other stands beside a stand-in such as 0 or -9999."""
    (kinds, codes), (tags, values) = distinct(cells), judged()
    is_stand_in = (
        np.isnan(values) | (values == 0) | np.isin(np.abs(values), (999, 9_999, 99_999, 32_767, 32_768, 65_535))
    )
    live = np.unique(codes[~is_stand_in])
    if len(live) != 1 or len(kinds) < 2:
        return None
    is_good = codes == live[0]
    has_true_zeros = np.isin(tags[~is_good], tags[is_good & (values == 0)]).any()
    return None if has_true_zeros else str(kinds[live[0]]).strip()


def _by_evidence(cells: pl.Series, judged: _Judged) -> Flags | None:
    good = _shown_good(cells, judged)
    return None if good is None else Flags(cells, (good,))


def _unknown_codes(body: Body, column: int, codes: list[str]) -> InputError:
    example = codes[0] if parse_number(codes[0]) is not None else f'"{codes[0]}"'
    return InputError(
        f"The column {names.shown(body.names[column])} seems to judge the readings, with {names.listed(codes, 5)}. "
        f"Set `input.quality` to the values that mean good, such as [{example}], or set `input.columns.quality` to "
        "false if it does not.",
        setting="input.quality",
    )
