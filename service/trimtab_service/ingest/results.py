"""One cell to one label."""

import re
from typing import Any, NamedTuple

import numpy as np

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Ints
from trimtab.base.limits import MAX_MAGNITUDE, MAX_NAME_LENGTH
from trimtab.base.readings import ClassSpellings, Label
from trimtab_service.ingest.columns import Column, Place, distinct, is_blank
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import is_printable, keyword, shown, tidy
from trimtab_service.ingest.values.numbers import (
    GROUPS,
    decimal_mark,
    is_fault,
    lost_their_mark,
    parse_number,
    shown_mark,
)
from trimtab_service.ingest.values.units import bare_numbers

_QUALIFIED = re.compile(r"(?:([<>≤≥])=? ?)?(.*?)(?: ?(?<=[\d ])\(?(HH?|LL?|BDL|ND)\)?)?", re.DOTALL)
_CANCELLED = re.compile(r"\s*(cancell?ed|withdrawn|voided)\s*", re.IGNORECASE)
_SPELLINGS = {"<": "< <= ≤ BDL ND", ">": "> >= ≥", "H": "H HH", "L": "L LL"}
QUALIFIERS = {spelling: meaning for meaning, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Historians use these for faults, but they are also natural names of classes.
_CLASS_NAMES = frozenset({"bad", "fail", "failed", "failure", "none", "error", "invalid", "shutdown", "missing", ""})


class Result(NamedTuple):
    """A value of None is a blank or cancelled cell. A cell that cannot be read has no Result."""

    value: Label | None
    qualifier: str = ""
    is_cancelled: bool = False

    @property
    def is_bound(self) -> bool:
        return self.qualifier in ("<", ">")


def read_results(
    cells: Column,
    context: Context,
    task: Task | None,
    place: Place,
    *,
    mark: str | None = None,
    owner: Ints | None = None,
) -> list[Result | None]:
    """Without a task, a number is a measurement and other text is a class. Unreadable cells are reported.

    `mark` is the decimal mark of the rest of the file, and `owner` numbers each cell's analysis if there are several.
    """
    kinds, codes = distinct(cells)
    order = codes.tolist()
    bare = [_parts(kind)[0] if isinstance(kind, str) else "" for kind in kinds]
    mark = shown_mark(bare[:1_000], context) or mark
    if mark is None and task != "classification":
        mark = decimal_mark(bare, lambda text: place(order.index(bare.index(text))), context)
    is_text = not isinstance(cells, list)
    decoded = [_result(kind, context, task, mark, is_text) for kind in kinds]
    spelled = ClassSpellings((), context.warnings)
    results = [decoded[code] for code in order]
    results = [Result(spelled(each.value)) if each and isinstance(each.value, str) else each for each in results]
    if task != "classification" and (in_groups := np.array([bool(re.match(GROUPS, text)) for text in bare])).any():
        values = np.array([each.value if each and type(each.value) is float else np.nan for each in decoded], float)
        for row in lost_their_mark(values[codes], in_groups[codes], 0 * codes if owner is None else owner).tolist():
            message = f"{shown(kinds[order[row]])} among small fractions has lost its decimal mark"
            context.warn("bad_label", f"{message}, so it gives no label.")
            results[row] = None
    wanted = "a number" if task == "regression" else "a class" if task else "a result"
    for code in order if None in decoded else ():
        if decoded[code] is None:
            context.warn("bad_label", f"{shown(kinds[code])} is not usable as {wanted}, so it gives no label.")
    return results


def read_targets(cells: Column, context: Context, place: Place, *, mark: str | None = None) -> list[Label | None]:
    """A target column among readings, where only a measurement or a class counts."""
    if isinstance(cells, list) and not context.input.missing:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds <= {int, float} and max(map(abs, filter(None, cells)), default=0) <= MAX_MAGNITUDE:
            as_sent = context.task == "classification" or int not in kinds
            return list(cells) if as_sent else [None if cell is None else float(cell) for cell in cells]
    cells = bare_numbers(cells) if context.task == "regression" else cells
    results = read_results(cells, context, context.task, place, mark=mark)
    bounds = sum(result.is_bound for result in results if result)
    context.warn("bound", "A bound such as <0.01 is no measurement, so it gives no label.", bounds)
    return [result.value if result and not result.is_bound else None for result in results]


def _parts(text: str) -> tuple[str, str]:
    """The text of a result without its qualifier, and the qualifier."""
    match = _QUALIFIED.fullmatch(tidy(text[: 2 * MAX_NAME_LENGTH]))
    assert match is not None
    return match[2], QUALIFIERS.get(match[1] or match[3], "")


def _result(cell: Any, context: Context, task: Task | None, mark: str | None, is_text: bool) -> Result | None:
    if is_blank(cell) or (isinstance(cell, str) and _CANCELLED.fullmatch(cell)):
        return Result(None, is_cancelled=not is_blank(cell))
    if not isinstance(cell, str):
        if not _is_usable(cell, context) or (task == "regression" and isinstance(cell, bool)):
            return None
        return Result(float(cell) if task == "regression" else cell)
    text = tidy(cell)
    bare, qualifier = (text, "") if task == "classification" else _parts(text)
    number = None if bare.isalpha() else parse_number(bare, mark)
    if number is not None and not _is_usable(number, context):
        return None
    if number is not None and task != "classification":
        return Result(number, qualifier)
    if number is not None and is_text and number.is_integer():
        return Result(int(number))
    is_absent = number is None and (text.startswith(("#", "(nested)")) or _is_fault_only(text))
    if task == "regression" or is_absent or len(text) > MAX_NAME_LENGTH or not is_printable(text) or not text:
        return None
    return Result(text)


def _is_fault_only(text: str) -> bool:
    word = keyword(text)
    return is_fault(text) and word not in _CLASS_NAMES and (word == "calcfailed" or not re.search("^bad|fail", word))


def _is_usable(number: float, context: Context) -> bool:
    return abs(number) <= MAX_MAGNITUDE and number not in context.input.missing
