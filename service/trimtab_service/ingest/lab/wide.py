"""A lab file with a line for each sample and a column for each analysis."""

import re
from dataclasses import replace

import polars as pl

from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.columns import Column
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.keys import holds_results
from trimtab_service.ingest.lab.table import LabTable
from trimtab_service.ingest.layout.column_names import check_names
from trimtab_service.ingest.layout.sheets import Body


def with_analysis_columns(
    table: LabTable, body: Body, columns: list[int], own: list[int], marks: dict[int, pl.Series], context: Context
) -> LabTable:
    if context.task == "regression":
        # Beside numbers, a column of text is a comment.
        columns = [c for c in columns if c in own or body.holds(c) != "text" or holds_results(body, c)] or columns
    if not columns:
        message = f"No column holds results: {names.listed(filter(None, body.names))}. Set `labels.columns.value`."
        raise InputError(message, setting="labels.columns.value")
    found = {column: names.checked(body.names[column], "analysis") for column in columns}
    check_names(list(found.values()), len(body.lines), context, in_file=True)
    numeric = [c for c in columns if body.holds(c) == "number"]
    empty = [c for c, name in enumerate(body.names) if name and body.holds(c) == "blank"]
    marked: dict[str, Column] = {}
    for column, cells in marks.items():
        marked |= {found[owner]: cells for owner in _marked_by(body, column, numeric, [*marks, *empty])}
    # A mark beside one analysis says nothing of the others.
    roles = {role: cells for role, cells in table.roles.items() if role != "qualifier" or not marks}
    return replace(table, roles=roles, analyses={name: body.columns[c] for c, name in found.items()}, qualifiers=marked)


def _marked_by(body: Body, column: int, analyses: list[int], marks: list[int]) -> list[int]:
    """The analysis that a column of marks is named after, or else the one beside it."""
    words = set(re.findall(r"[^\W_]+", body.names[column].casefold()))
    named = [c for c in analyses if words >= set(re.findall(r"[^\W_]+", names.without_units(body.names[c]).casefold()))]
    beside = [c for c in (column + 1, column - 1) if c in analyses]
    if named or len(analyses) < 2 or len(beside) == 1:
        return named[:1] or beside or analyses
    before, after = (all(mark + step in analyses for mark in marks) for step in (1, -1))
    if before != after:
        return [column + 1 if before else column - 1]
    raise InputError(
        f"It is not clear which analysis the marks in {names.shown(body.names[column])} belong to. "
        "Set `labels.columns.value` and `labels.columns.qualifier`.",
        setting="labels.columns.qualifier",
    )
