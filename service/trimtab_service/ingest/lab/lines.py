"""A lab's lines to results: which are this model's, and what each says."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Ints
from trimtab.base.readings import LabResult
from trimtab_service.ingest import limits
from trimtab_service.ingest.columns import Column, distinct, is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.choice import at_point, choose_analysis, choose_lines
from trimtab_service.ingest.lab.table import LabTable
from trimtab_service.ingest.lab.times import check_retests, result_times
from trimtab_service.ingest.names import identifier, keyword, listed, shown, tidy
from trimtab_service.ingest.results import QUALIFIERS, Result, read_results
from trimtab_service.ingest.tables.behaviour import codes_of
from trimtab_service.ingest.values.numbers import parse_number
from trimtab_service.ingest.values.units import bare_numbers

Scope = Literal["own", "named", "every"]
"""Whose results to read: this model's; this model's if they are named so or not at all; or those of all analyses."""

_WITHDRAWN = re.compile(r"(cancel|reject|void|invalid|delet|withdraw|discard|annul|storn|ungültig|afgekeurd).*|x|bad")
_STANDS = re.compile(
    r"(final|raw|approv|authori|releas|complet|valid|verif|review|enter|report|prelim|provision|pending|retest|"
    r"correct|amend|revis|modif|accept|pass|fail|good|freigegeben|definitief).*|ok|done|a|(in|off|outof)spec|"
)
_LAST_ROW = 2**53


def read_lines(table: LabTable, context: Context, scope: Scope) -> list[LabResult]:
    """The results in file order."""
    size = len(next(iter(table.roles.values())))
    limits.check(size, limits.MAX_LAB_RESULTS, "lab results")
    everything, strict = scope == "every", scope == "named"
    task = None if everything else context.task
    points = _texts(table.roles.get("sample_point"), size, "sample point")

    def read(table: LabTable, rows: Iterable[int], analyses: list[str]) -> list[tuple[int, LabResult]]:
        lines = _results(table, np.fromiter(rows, np.int64), analyses, points, task, context)
        check_retests(table, lines, context)
        return lines

    if not table.analyses:
        analyses = _analyses(table, size)
        chosen = range(size) if everything else choose_lines(analyses, points, context, strict=strict)
        return [result for _, result in read(table, chosen, analyses)]
    names = list(table.analyses) if everything else choose_analysis(table.analyses, context, strict=strict)
    limits.check(size * len(names), limits.MAX_LAB_RESULTS, "lab results")
    withdrawn = _withdrawn(table, np.arange(size), None)
    lines = []
    for name in names:
        # Here a blank cell only means that this analysis was not asked for.
        rows = [row for row, cell in enumerate(table.analyses[name]) if withdrawn[row] or not is_blank(cell)]
        rows = rows if everything else at_point(rows, points, context, strict=strict)
        own = {"value": table.analyses[name]} | (
            {"qualifier": table.qualifiers[name]} if name in table.qualifiers else {}
        )
        lines += read(replace(table, roles=table.roles | own), rows, [name] * size)
    return [result for _, result in sorted(lines, key=lambda line: line[0])]


def _texts(column: Column | None, size: int, what: str) -> list[str]:
    if column is None:
        return [""] * size
    kinds, codes = distinct(column)
    texts = [identifier(tidy(kind) if isinstance(kind, str) else kind, what) or "" for kind in kinds]
    return [texts[code] for code in codes.tolist()]


def _analyses(table: LabTable, size: int) -> list[str]:
    """Some systems name both a method and what it reports, such as `GC / C4`. Either part selects it."""
    parts = zip(*(_texts(table.roles.get(role), size, role) for role in ("analysis", "component")), strict=True)
    return [" / ".join(dict.fromkeys(filter(None, pair))) for pair in parts]


def _withdrawn(table: LabTable, rows: Ints, context: Context | None) -> list[bool]:
    """Which rows have a status that takes their result back. With a context, unknown statuses are reported."""
    if "status" not in table.roles:
        return [False] * len(rows)
    kinds, codes = distinct(take(table.roles["status"], rows))
    words = [keyword(str(kind or "")) for kind in kinds]
    verdicts = [bool(_WITHDRAWN.fullmatch(word)) for word in words]
    for kind, word, gone, count in zip(kinds, words, verdicts, np.bincount(codes).tolist(), strict=True):
        if context and not gone and not _STANDS.fullmatch(word):
            context.warn("lab_status", f"The status {shown(kind)} is not known, so its results were kept.", count)
    return [verdicts[code] for code in codes.tolist()]


def _results(
    table: LabTable,
    rows: Ints,
    analyses: Sequence[str],
    points: Sequence[str],
    task: Task | None,
    context: Context,
) -> list[tuple[int, LabResult]]:
    if not len(rows):
        return []
    cells = {role: take(column, rows) for role, column in table.roles.items()}

    def place(index: int) -> str:
        return table.place(int(rows[index % len(rows)]))

    gone = _withdrawn(table, rows, context)
    standing = np.flatnonzero(np.logical_not(gone))
    values = take(cells["value"], standing)
    if task != "classification" and len(standing):
        values = bare_numbers(values, codes_of(pl.Series([analyses[row] for row in rows[standing].tolist()])))
    read = read_results(values, context, task, lambda index: place(standing[index]), semicolons=table.semicolons)
    outcomes: dict[int, Result | None] = dict(zip(standing.tolist(), read, strict=True))
    ids, flags, units = (_texts(cells.get(role), len(rows), role) for role in ("sample_id", "qualifier", "units"))
    if task == "regression" and len(found := {unit.casefold(): unit for unit in units if unit}) > 1:
        context.warn("mixed_units", f"The results come in {listed(found.values())}, and were not converted.")
    sampled, reported = result_times(table, rows, context)
    numbers = [row_number(cell) for cell in cells.get("row", [None] * len(rows))]
    lines = []
    for index, row in enumerate(rows.tolist()):
        outcome = outcomes.get(index, Result(None))
        # A row number is exact, so it wins over a time.
        number = numbers[index]
        time = sampled[index] if number is None else None
        if outcome is None:
            continue
        if number is None and time is None and not (ids[index] and outcome.value is None):
            context.warn("no_sample", f"The result in {place(index)} has no readable time or row, so it was left out.")
            continue
        qualifier = "" if outcome.value is None else outcome.qualifier or QUALIFIERS.get(flags[index].upper(), "")
        result = LabResult(
            value=outcome.value,
            row=number,
            sampled_at=time,
            result_at=reported[index],
            sample_id=ids[index] or None,
            analysis=analyses[row] or None,
            qualifier=qualifier,
            sample_point=points[row] or None,
        )
        lines.append((row, result))
    return lines


def row_number(cell: Any) -> int | None:
    number = parse_number(cell) if isinstance(cell, str) and not cell.strip().isalpha() else cell
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return int(number) if 0 <= number < _LAST_ROW and number == int(number) else None
