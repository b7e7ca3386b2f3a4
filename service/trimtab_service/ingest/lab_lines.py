"""A lab's lines to results: which are this model's, and what each says."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from trimtab.algorithm import Task
from trimtab.arrays import Ints
from trimtab.errors import InputError
from trimtab.readings import LabResult
from trimtab_service.ingest import limits
from trimtab_service.ingest.columns import Column, distinct, is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.dates import NONE
from trimtab_service.ingest.lab_columns import LabTable
from trimtab_service.ingest.names import folded, identifier, keyword, listed, shown, tidy, without_units
from trimtab_service.ingest.numbers import parse_number
from trimtab_service.ingest.results import QUALIFIERS, Result, read_results
from trimtab_service.ingest.times import read_clocks

_WITHDRAWN = re.compile(r"(cancel|reject|void|invalid|delet|withdraw|discard|annul|storn|ungültig|afgekeurd).*|x|bad")
_STANDS = re.compile(
    r"(final|raw|approv|authori|releas|complet|valid|verif|review|enter|report|prelim|provision|pending|retest|"
    r"correct|amend|revis|modif|accept|pass|fail|good|freigegeben|definitief).*|ok|done|a|(in|off|outof)spec|"
)
_LAST_ROW = 2**53


def choose_analysis(found: Iterable[str], context: Context) -> list[str]:
    """This model's analysis among those in a file, in each of its spellings."""
    found = list(dict.fromkeys(found))
    declared = context.config.labels.analysis
    wanted = folded(declared or context.target)
    named = [name for name in found if folded(name) == wanted]
    named = named or [name for name in found if wanted in without_units(folded(name)).split(" / ")]
    if not named and declared:
        context.warn("no_analysis", f"There is no result for {declared!r} (`labels.analysis`), only {listed(found)}.")
        return []
    if len({folded(name) for name in named or found}) > 1:
        raise InputError(f"There are results for {listed(named or found)}. Set `labels.analysis` to this model's.")
    if found and not named and context.target != "target":
        message = f"{shown(found[0])} is the only analysis, so it was taken as {context.target!r}."
        context.warn("only_analysis", f"{message} Set `labels.analysis` to confirm that.")
    return named or found


def read_lines(table: LabTable, context: Context, *, everything: bool) -> list[LabResult]:
    """The results in file order: this model's, or with `everything` those of all analyses, whatever their kind."""
    size = len(next(iter(table.roles.values())))
    limits.check(size, limits.MAX_LAB_RESULTS, "lab results")
    task = None if everything else context.task
    points = _texts(table.roles.get("sample_point"), size, "sample point")
    if table.analyses:
        chosen = list(table.analyses) if everything else choose_analysis(table.analyses, context)
        limits.check(size * len(chosen), limits.MAX_LAB_RESULTS, "lab results")
        lines = []
        for name in chosen:
            cells = pl.Series(table.analyses[name])
            # Here a blank cell only means that this analysis was not asked for.
            filled = cells.str.contains(r"\S").fill_null(False).to_numpy() | _withdrawn(table, np.arange(size), None)
            rows = _at_point(np.flatnonzero(filled), points, context, everything)
            lines += _results(table, cells, rows, _titles([name] * size, points, everything), task, context)
        return [result for _, result in sorted(lines, key=lambda line: line[0])]
    analyses = _analyses(table, size)
    rows = np.arange(size)
    if context.config.labels.sample_point:
        rows = _at_point(rows, points, context, everything)
    if not everything and any(analyses):
        chosen = choose_analysis(filter(None, (analyses[row] for row in rows.tolist())), context)
        unnamed = sum(not analyses[row] for row in rows.tolist())
        context.warn("no_analysis", "Results that name no analysis were left out.", unnamed)
        rows = rows[[analyses[row] in chosen for row in rows.tolist()]] if len(rows) else rows
    rows = _at_point(rows, points, context, everything)
    titles = _titles(analyses, points, everything)
    return [result for _, result in _results(table, table.roles["value"], rows, titles, task, context)]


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


def _titles(analyses: list[str], points: list[str], everything: bool) -> list[str]:
    if not everything or len(set(map(str.casefold, points)) - {""}) < 2:
        return analyses
    return [" at ".join(filter(None, pair)) for pair in zip(analyses, points, strict=True)]


def _at_point(rows: Ints, points: list[str], context: Context, everything: bool) -> Ints:
    found = {name.casefold(): name for name in dict.fromkeys(points[row] for row in rows.tolist()) if name}
    declared = context.config.labels.sample_point
    if declared is None and len(found) > 1 and not everything:
        raise InputError(f"There are samples from {listed(found.values())}. Set `labels.sample_point` to this model's.")
    if declared is None or not found:
        return rows
    wanted = folded(declared)
    if wanted not in found:
        message = f"There is no sample from {declared!r} (`labels.sample_point`), only {listed(found.values())}."
        context.warn("no_sample_point", message)
    return rows[[points[row].casefold() == wanted for row in rows.tolist()]]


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
    table: LabTable, values: Column, rows: Ints, titles: Sequence[str], task: Task | None, context: Context
) -> list[tuple[int, LabResult]]:
    if not len(rows):
        return []
    cells = {role: take(column, rows) for role, column in table.roles.items()}

    def place(index: int) -> str:
        return table.place(int(rows[index % len(rows)]))

    gone = _withdrawn(table, rows, context)
    standing = np.flatnonzero(np.logical_not(gone))
    read = read_results(
        take(values, rows[standing]), context, task, lambda index: place(standing[index]), semicolons=table.semicolons
    )
    outcomes: dict[int, Result | None] = dict(zip(standing.tolist(), read, strict=True))
    ids, flags, units = (_texts(cells.get(role), len(rows), role) for role in ("sample_id", "qualifier", "units"))
    if task == "regression" and len(found := {unit.casefold(): unit for unit in units if unit}) > 1:
        context.warn("mixed_units", f"The results come in {listed(found.values())}, and were not converted.")
    sampled, reported = _times(table, rows, context)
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
        title = titles[row] or None
        lines.append(
            (row, LabResult(outcome.value, number, time, reported[index], ids[index] or None, title, qualifier))
        )
    return lines


def _times(table: LabTable, rows: Ints, context: Context) -> tuple[list[int | None], list[int | None]]:
    """Sample and result times. They are read together, so that either can show whether the day comes first."""
    size = len(next(iter(table.roles.values())))
    columns = [table.roles[role] for role in ("sampled_at", "result_at") if role in table.roles]
    none: list[int | None] = [None] * len(rows)
    if not columns:
        return none, none
    both = (
        [*columns[0], *(columns[1:] or [[]])[0]] if isinstance(columns[0], list) else pl.concat(map(pl.Series, columns))
    )
    clocks = read_clocks(both, context, lambda index: table.place(index % size))
    own = np.concatenate([rows + part * size for part in range(len(columns))])
    # Only a plain series of results is in the order of its sample times.
    is_series = not table.roles.keys() & {"sample_id", "result_at"}
    times = clocks.take(own).utc(
        context.in_utc() if table.in_utc else context, np.zeros(len(own), np.int64) if is_series else None
    )
    parts = [[None if time == NONE else time for time in part] for part in times.reshape(-1, len(rows)).tolist()]
    if "sampled_at" in table.roles and "row" not in table.roles and not all(map(is_blank, take(both, rows))):
        clocks.take(rows).require_some()
    if "result_at" in table.roles:
        for index in own[-len(rows) :][times[-len(rows) :] == NONE].tolist():
            if not is_blank(both[index]):
                context.warn("bad_time", f"{clocks.complaint(index)}, so the result counts from when it arrived.")
    return parts[0] if "sampled_at" in table.roles else none, parts[-1] if "result_at" in table.roles else none


def row_number(cell: Any) -> int | None:
    number = parse_number(cell) if isinstance(cell, str) and not cell.strip().isalpha() else cell
    if isinstance(number, bool) or not isinstance(number, int | float):
        return None
    return int(number) if 0 <= number < _LAST_ROW and number == int(number) else None
