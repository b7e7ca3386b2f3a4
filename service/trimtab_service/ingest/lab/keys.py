"""The result, and the column that tells one sample's results apart, when they have none of the usual names."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.table import Roles
from trimtab_service.ingest.layout import behaviour
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.values.units import is_usual_unit

_ABOUT_ANALYSES = re.compile(
    r"analy(s[ie]|te)|chemical|compound|substance|characteristic|constituent|param|determinand|component|propert|measurand|element|merkmal|stoff"
)
_ABOUT_RESULTS = re.compile(r"result|value|conc|gehalt|wert|measure|amount")
_ABOUT_LIMITS = re.compile(r"limit|spec|min$|max$|^(m?[dr]l|lo[dqr]|[lu]sl)$|uncert|dilut|target|grenz")
_ABOUT_PRODUCTS = re.compile(r"grade|product|material|recipe|sorte|type|batch|lot$|campaign")
# These differ between a result and its retest too.
_ABOUT_TESTING = re.compile(
    r"analyst|operator|user|by$|initials|instrument|repl?(icate)?$|^run|retest|status|comment|remark|note|flag|qual|^lab$"
)
_ABOUT_UNITS = re.compile(r"unit|uom|einheit")


def with_value_and_key(
    body: Body, at: Roles, spare: list[int], own: list[int], samples: list[pl.Series], context: Context
) -> Roles:
    """A file with a line for each result must not pass for a wide one, whatever its columns are called."""
    is_named = bool(at.keys() & {"analysis", "component"})
    numbers = [c for c in spare if holds_results(body, c)]
    value = at.get("value")
    if value is None and not own:
        likely = [c for c in numbers if not _ABOUT_LIMITS.search(body.keywords[c])]
        if len(likely) > 1:
            sample = behaviour.codes_of(samples[0])
            likely = [c for c in likely if behaviour.is_measured(body.amounts(c), sample)] or likely
        called = [c for c in likely if _ABOUT_RESULTS.search(body.keywords[c])]
        value = called[0] if len(called) == 1 else likely[0] if len(likely) == 1 else None
    key = _result_key(body, [c for c in spare if c != value], samples, at, value, context)
    if value is not None and (key is not None or is_named or "value" in at):
        role = next((role for role in ("analysis", "component", "sample_point") if role not in at), None)
        is_single = is_named and "value" not in at and len(numbers) > 1 and key is None and not _varies(body, at)
        return at if is_single else at | {"value": value} | ({role: key} if key is not None and role else {})
    if is_named and not own and _varies(body, at) and behaviour.repeats(behaviour.codes_of(samples[0])):
        candidates = [body.names[c] for c in numbers] or filter(None, body.names)
        message = f"It is not clear which column holds the results: {names.listed(candidates)}."
        raise InputError(f"{message} Set `labels.columns.value`.", setting="labels.columns.value")
    return at if key is None or "sample_point" in at else at | {"sample_point": key}


def _varies(body: Body, at: Roles) -> bool:
    return any(behaviour.count(body.codes(at[role])) > 1 for role in at.keys() & {"analysis", "component"})


def holds_results(body: Body, column: int) -> bool:
    """Numbers, however many of them are bounds."""
    if body.holds(column) == "text":
        return 2 * sum(
            bool(re.fullmatch(r"[<>≤≥]?=? ?-?[\d.,]+( ?[HL])?", cell)) for cell in body.sample(column)
        ) > len(body.sample(column))
    return body.holds(column) == "number"


def _result_key(
    body: Body,
    spare: list[int],
    samples: list[pl.Series],
    roles: Mapping[str, int],
    value: int | None,
    context: Context,
) -> int | None:
    """`samples` are the columns that say which sample a line is of. Left unused, such a key would merge analyses."""
    named = [body.codes(roles[role]) for role in ("analysis", "component", "sample_point") if role in roles]
    is_first = not roles.keys() & {"analysis", "component"}
    wanted = names.folded(context.config.labels.analysis or context.target)
    columns = [c for c in spare if not _ABOUT_TESTING.search(body.keywords[c]) and _holds_names(body, c)]
    if not columns or not samples:
        return None
    lines = behaviour.together(*map(behaviour.codes_of, samples), *named)
    amounts = np.full(len(lines), np.nan) if value is None else body.amounts(value)

    def holds_wanted(column: int) -> bool:
        return is_first and any(
            names.folded(context.unaliased(cell)) == wanted
            for cell in body.columns[column].drop_nulls().unique().head(500)
        )

    def is_called_so(column: int) -> bool:
        return (
            is_first
            and value is not None
            and bool(_ABOUT_ANALYSES.search(body.keywords[column]))
            and not re.search("meth|type|group|unit", body.keywords[column])
        )

    def is_key(column: int) -> bool:
        own = body.codes(column)
        if holds_wanted(column) or is_called_so(column):
            return True
        if behaviour.repeats(lines) and behaviour.tells_apart(own, lines):
            return body.holds(column) == "text" or behaviour.separates(own, amounts)
        # What is left is weak evidence, which naming the result's column overrules.
        is_ruled_out = context.config.labels.columns.value or _ABOUT_PRODUCTS.search(body.keywords[column])
        if not is_first or body.holds(column) != "text" or is_ruled_out:
            return False
        return _follows_units(body, own, roles) or (behaviour.takes_turns(own, 2) and behaviour.separates(own, amounts))

    def rank(column: int) -> tuple[int, ...]:
        cells = body.sample(column)
        is_unit = bool(_ABOUT_UNITS.search(body.keywords[column])) or all(map(is_usual_unit, cells))
        has_letters = any(re.search(r"[^\W\d]", cell) for cell in cells)
        return (
            holds_wanted(column),
            behaviour.count(lines, body.codes(column)),
            not is_unit,
            has_letters,
            is_called_so(column),
            -column,
        )

    return max(filter(is_key, columns), key=rank, default=None)


def _holds_names(body: Body, column: int) -> bool:
    is_code = body.holds(column) == "number" and all(map(str.isdecimal, body.sample(column)))
    return (body.holds(column) in ("text", "fault") or is_code) and bool(body.blanks(column).mean() < 0.1)


def _follows_units(body: Body, own: Ints, roles: Mapping[str, int]) -> bool:
    """Whether the unit changes, and does so with this column."""
    if "units" not in roles:
        return False
    units = body.codes(roles["units"])
    return behaviour.count(units) > 1 and 2 * behaviour.count(own) <= len(own) and behaviour.determines(own, units)
