"""A lab's lines to results: which are this model's, and what each says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Ints
from trimtab.base.readings import LabResult
from trimtab.labels.statuses import is_withdrawn
from trimtab_service.ingest import limits
from trimtab_service.ingest.columns import Column, as_text, distinct, is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.choice import at_point, choose_analysis, choose_lines
from trimtab_service.ingest.lab.table import LabTable, units_of
from trimtab_service.ingest.lab.times import check_retests, result_times
from trimtab_service.ingest.layout.behaviour import codes_of
from trimtab_service.ingest.names import identifier, tidy
from trimtab_service.ingest.results import QUALIFIERS, Result, read_results
from trimtab_service.ingest.values.numbers import parse_number
from trimtab_service.ingest.values.units import bare_numbers

Scope = Literal["own", "named", "every"]
"""Whose results to read: this model's; this model's if they are named so or not at all; or those of all analyses."""

_LAST_ROW = 2**53


def read_lines(table: LabTable, context: Context, scope: Scope) -> list[LabResult]:
    """The results in file order."""
    size = len(next(iter(table.roles.values())))
    limits.check(size, limits.MAX_LAB_RESULTS, "lab results")
    everything, strict = scope == "every", scope == "named"
    task = None if everything else context.task
    points = _texts(table.roles.get("sample_point"), size, "sample point")

    def read(table: LabTable, chosen: Mapping[int, str], analyses: list[str]) -> list[tuple[int, LabResult]]:
        lines = _results(table, np.fromiter(chosen, np.int64), analyses, points, task, context)
        lines = [(row, replace(result, analysis=chosen[row] or None)) for row, result in lines]
        check_retests(table, lines, context)
        return lines

    if not table.analyses:
        analyses = _analyses(table, size)
        chosen = dict(enumerate(analyses)) if everything else choose_lines(analyses, points, context, strict=strict)
        return [result for _, result in read(table, chosen, analyses)]
    every = {name: name for name in table.analyses}
    names = every if everything else choose_analysis(every, context, strict=strict)
    limits.check(size * len(names), limits.MAX_LAB_RESULTS, "lab results")
    statuses = _statuses(table.roles.get("status"), size)
    lines = []
    for name, known_as in names.items():
        # Here a blank cell only means that this analysis was not asked for.
        cells = table.analyses[name]
        rows = [row for row, cell in enumerate(cells) if not is_blank(cell) or _takes_back(statuses[row], context)]
        rows = rows if everything else at_point(rows, points, context, strict=strict)
        own = {"value": cells} | ({"qualifier": table.qualifiers[name]} if name in table.qualifiers else {})
        lines += read(replace(table, roles=table.roles | own), dict.fromkeys(rows, known_as), [name] * size)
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


def _statuses(column: Column | None, size: int) -> list[str]:
    return _texts(None if column is None else as_text(column), size, "status")


def _takes_back(status: str, context: Context) -> bool:
    return is_withdrawn(status, context.config.labels)


def _units_in(cell: Any, bare: Any) -> str:
    """What a cell such as `4.5 mg/L` has after its number."""
    return cell.strip().removeprefix(bare).strip() if isinstance(cell, str) and isinstance(bare, str) else ""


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

    statuses = _statuses(cells.get("status"), len(rows))
    standing = np.flatnonzero([not _takes_back(status, context) for status in statuses])
    ids, flags, units = (_texts(cells.get(role), len(rows), role) for role in ("sample_id", "qualifier", "units"))
    values = written = take(cells["value"], standing)
    owner = codes_of(pl.Series([analyses[row] for row in rows[standing].tolist()], dtype=pl.String))
    if task != "classification" and len(standing):
        values = bare_numbers(written, owner)
        for index, cell, bare in zip(standing.tolist(), written, values, strict=True):
            units[index] = units[index] or (_units_in(cell, bare) if cell != bare else "")
    read = read_results(values, context, task, lambda index: place(standing[index]), owner=owner)
    outcomes: dict[int, Result | None] = dict(zip(standing.tolist(), read, strict=True))
    sampled, reported, dated = result_times(table, rows, context)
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
            qualifier=qualifier,
            sample_point=points[row] or None,
            status="cancelled" if outcome.is_cancelled else statuses[index] or None,
            units=units[index] or units_of(analyses[row]) or table.units or None,
            day=time if dated[index] else None,
        )
        lines.append((row, result))
    return lines


def row_number(cell: Any) -> int | None:
    number = parse_number(cell) if isinstance(cell, str) and not cell.strip().isalpha() else cell
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return int(number) if 0 <= number < _LAST_ROW and number == int(number) else None
