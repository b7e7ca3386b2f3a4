"""What each column of a lab file is."""

import re

import numpy as np
import polars as pl

from trimtab_service.ingest import names
from trimtab_service.ingest.columns import Column
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.controls import controls
from trimtab_service.ingest.lab.keys import with_value_and_key
from trimtab_service.ingest.lab.qualifiers import qualifiers, refuse_unknown_marks
from trimtab_service.ingest.lab.table import USUAL, LabTable, Roles, units_of
from trimtab_service.ingest.lab.wide import with_analysis_columns
from trimtab_service.ingest.layout.headers import find_body
from trimtab_service.ingest.layout.long import is_long_header, long_columns
from trimtab_service.ingest.layout.sheets import Body, Sheet
from trimtab_service.ingest.layout.times.columns import TimeColumn, taken_by, time_at, time_columns, zone_of
from trimtab_service.ingest.layout.times.of_samples import sample_time, with_spare_clock
from trimtab_service.ingest.layout.wide import channels

_ONLY_IN_LABS = {"sample_id", "analysis", "component", "sampled_at", "result_at", "row"}
_SAMPLE_ID = re.compile(r"(sample|proben|monster)(id|identifier|code|no|nr|num|number|ref)$")


def lab_body(sheet: Sheet, context: Context) -> tuple[Body, Context]:
    """A model's `input` describes its readings. What of it does not fit the lab's file is set aside."""
    declared = context.config.labels.columns.model_dump(exclude_none=True)
    usual = USUAL | {role: (names.keyword(name),) for role, name in declared.items()}

    def is_header(keywords: list[str]) -> bool:
        found = {role for role, words in usual.items() if names.find(keywords, words) is not None}
        return ("value" in found and len(found) > 1) or len(found) > 2 or is_long_header(keywords, context)

    if context.input.header_row and not sheet.with_head_from(context.input.header_row).has_names_in(
        context.input.header_row - 1
    ):
        context = context.without("header_row")
    body = find_body(sheet, context, is_header)
    present = set(map(names.folded, body.names))
    given = {"time_column": [context.input.time_column], "columns": context.input.columns.model_dump().values()}
    absent = [key for key, each in given.items() if any(name and names.folded(name) not in present for name in each)]
    return _without_controls(body, context), context.without(*absent)


def _without_controls(body: Body, context: Context) -> Body:
    at, own = _named_roles(body, context)
    results = {*own, *(at[role] for role in ("value", "analysis", "component") if role in at)}
    others = {
        name: body.columns[c] for c, name in enumerate(body.names) if c not in results and body.holds(c) != "time"
    }
    if not (found := controls(others, len(body.lines), context)).any():
        return body
    kept = np.flatnonzero(~found)
    return Body(body.sheet, body.header, body.names, [cells.gather(kept) for cells in body.columns], body.lines[kept])


def lab_table(body: Body, context: Context) -> LabTable | None:
    """None if the table is laid out as a historian's export, where the labels are one tag among others."""
    at, own = _named_roles(body, context)
    times = time_columns(body, context.without("time_column"))
    # A column's place among the times is that of its date, so `Sample Time` leads to `Sample Date`.
    timed = {role: time_at(body, at[role], times, context) for role in ("sampled_at", "result_at") if role in at}
    spare = [
        c
        for c, name in enumerate(body.names)
        if name and c not in {*at.values(), *own, *taken_by([*times, *timed.values()])}
    ]
    marks = {
        c: found
        for c in (*spare, *(at[role] for role in ("qualifier", "status") if role in at))
        if (found := _marks(body, c, at, context)) is not None
    }
    if not at.keys() & _ONLY_IN_LABS and not marks and _is_historian_export(body, at, times, context):
        return None
    times = [time for time in times if time.position not in taken_by(list(timed.values())) | set(at.values())]
    if "sampled_at" not in at and "row" not in at:
        timed["sampled_at"] = sample_time(body, times, context)
    if "sampled_at" in timed:
        timed["sampled_at"] = with_spare_clock(body, timed["sampled_at"], spare, context)
    body.check_width()
    spare = [c for c in spare if c not in marks and c not in taken_by(list(timed.values()))]
    samples = [body.columns[at[role]] for role in ("sample_id", "row") if role in at][:1] or [timed["sampled_at"].cells]
    at = with_value_and_key(body, at, spare, own, samples, context)
    spare = [c for c in spare if c not in at.values()]
    roles: dict[str, Column] = {role: body.columns[column] for role, column in at.items()}
    table = LabTable(
        roles=roles | {role: time.cells for role, time in timed.items()},
        place=body.place,
        units=units_of(body.names[at["value"]]) if "value" in at else "",
        zones={role: zone_of(body, time, context) for role, time in timed.items()},
        spare_times={}
        if "result_at" in at
        else {body.names[time.position]: time.cells for time in times if time is not timed.get("sampled_at")},
    )
    if "value" not in at:
        return with_analysis_columns(table, body, sorted({*spare, *own}), own, marks, context)
    if marks:
        table.roles["qualifier"] = _any_of(list(marks.values()))
    elif body.holds(at["value"]) == "number" and (
        context.task == "regression" or (body.amounts(at["value"]) % 1 > 0).any()
    ):
        for column in (*spare, *([at["qualifier"]] if "qualifier" in at else [])):
            refuse_unknown_marks(body, column, at["value"])
    return table


def _named_roles(body: Body, context: Context) -> tuple[Roles, list[int]]:
    """The columns that have a role by their name, and those that are named like the model's analysis."""
    declared = context.config.labels.columns.model_dump(exclude_none=True)
    at = {role: body.position(name, f"labels.columns.{role}") for role, name in declared.items()}
    usual = USUAL | {"sampled_at": (*USUAL["sampled_at"], *(names.TIME if body.sheet.is_json else ()))}
    for role, words in usual.items():
        free = ["" if column in at.values() else word for column, word in enumerate(body.keywords)]
        is_wanted = role not in at and not (role == "component" and "analysis" in declared)
        if is_wanted and (column := names.find(free, words)) is not None:
            at[role] = column
    ids = [c for c, word in enumerate(body.keywords) if _SAMPLE_ID.search(word) and "parent" not in word]
    if ids and "sample_id" not in at and ids[0] not in at.values():
        at["sample_id"] = ids[0]
    wanted = names.folded(context.config.labels.analysis or context.target)
    own = [
        c
        for c, name in enumerate(map(names.folded, body.names))
        if wanted in (name, names.without_units(name), names.folded(context.unaliased(name)))
    ]
    if own and "value" not in declared and not at.keys() & {"analysis", "component"} and at.get("value") != own[0]:
        # A column named like the model's analysis is that analysis, even if it is called `Status`.
        at = {role: column for role, column in at.items() if column != own[0] and role != "value"}
    return at, own


def _marks(body: Body, column: int, at: Roles, context: Context) -> pl.Series | None:
    declared = context.config.labels.columns.qualifier
    if declared is not None:
        return qualifiers(body, column, at.get("value"), is_declared=True) if column == at["qualifier"] else None
    # Without a result column, numbers with an ND among them are an analysis.
    is_analysis = "value" not in at and body.columns[column].str.contains(r"^\s*[<>]?\s*-?(\d\d|[2-9]|\d[.,]\d)").any()
    return None if is_analysis else qualifiers(body, column, at.get("value"))


def _any_of(marks: list[pl.Series]) -> pl.Series:
    found = marks[0]
    for other in marks[1:]:
        found = found.zip_with(found.is_in(["<", ">"]) | (other == ""), other)
    return found


def _is_historian_export(body: Body, at: Roles, times: list[TimeColumn], context: Context) -> bool:
    if not times:
        return False
    has_points = "sample_point" in at and (
        context.config.labels.sample_point or times[0].cells.n_unique() == len(body.lines)
    )
    if has_points and body.keywords[at["sample_point"]] != "point":
        return False
    if (long := long_columns(body, times, context)) and long.values:
        return True
    # A lab's own status column can look like a quality.
    has_quality = any("quality" in word for word in body.keywords)
    found = channels(body, times, context.muted()) if has_quality or len(times) > 1 else []
    is_paired = (
        len({channel.time.position for channel in found if channel.time}) > 1 and body.keywords.count("result") != 1
    )
    return is_paired or (has_quality and any(channel.flags for channel in found))
