"""Lab results as JSON `rows`."""

from typing import Any

from trimtab.base.errors import InputError
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.columns import Column, nth_row
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats.native import require_list
from trimtab_service.ingest.formats.records import as_body
from trimtab_service.ingest.lab.columns import lab_table
from trimtab_service.ingest.lab.controls import controls
from trimtab_service.ingest.lab.lines import Scope, row_number
from trimtab_service.ingest.lab.table import USUAL, LabTable

_MOST_OTHER_KEYS = 100
_ROW = '{"timestamp": "2025-03-04T05:02:00Z", "value": 0.82}'


def json_table(body: Any, context: Context, scope: Scope) -> LabTable | None:
    """None for JSON that is laid out as readings."""
    rows = body if isinstance(body, list) else body.get("rows")
    if isinstance(body, dict) and (rows is None or "columns" in body):
        if not body.keys() - {"batch_id", "rows", "from_lab"}:
            raise InputError(f"Send labels as `batch_id` and `values`, or as `rows` such as [{_ROW}].")
        return None
    rows = require_list(rows, "rows", dict, _ROW)
    limits.check(len(rows), limits.MAX_LAB_RESULTS, "lab results")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_tags(len(keys))
    context.check_cells(len(rows) * len(keys))
    words = [names.keyword(key) for key in keys]
    declared = context.config.labels.columns.model_dump(exclude_none=True)
    usual = USUAL | {"sampled_at": (*USUAL["sampled_at"], *names.TIME)}
    if scope != "every":
        usual["value"] += (names.keyword(context.config.labels.analysis or context.target),)
    found = {}
    for role, choices in usual.items():
        position = names.find(words, [names.keyword(declared[role]), *choices] if role in declared else choices)
        if position is not None:
            found[role] = keys[position]
    if {"fields", "items", "tag", "tagname"} & set(words):
        return None
    results = {found.get(role) for role in ("value", "analysis", "component", "sampled_at", "result_at", "row")}
    is_control = controls(
        {key: [row.get(key) for row in rows] for key in keys if key not in results}, len(rows), context
    )
    rows = [row for row, left_out in zip(rows, is_control.tolist(), strict=True) if not left_out]
    roles: dict[str, Column] = {role: [row.get(key) for row in rows] for role, key in found.items()}
    others = [key for key in keys if key not in found.values()]
    if scope != "own" and "value" not in found and others and found.keys() & {"sampled_at", "row"}:
        # A feed's rows may have a key for each analysis.
        limits.check_table(len(rows), len(others))
        return LabTable(
            roles, nth_row, {names.checked(key, "analysis"): [row.get(key) for row in rows] for key in others}
        )
    for index, row in enumerate(rows):
        _check_row(row, found, f"Row {index + 1}")
    has_more = 0 < len(others) + ("qualifier" in found) <= _MOST_OTHER_KEYS
    if not has_more or not found.keys() & {"sampled_at", "row"}:
        return LabTable(roles, nth_row)
    # Other keys may name the analysis, mark a bound or time the result, as a file's other columns may.
    fuller = lab_table(
        as_body({key: [row.get(key) for row in rows] for key in keys}), context.without("time_column", "columns")
    )
    if fuller is None or "value" not in fuller.roles:
        return LabTable(roles, nth_row)
    added = {role: cells for role, cells in fuller.roles.items() if role not in roles or role == "qualifier"}
    spare_times: dict[str, Column] = {key: [row.get(key) for row in rows] for key in fuller.spare_times if key in keys}
    return LabTable(roles | added, nth_row, spare_times=spare_times)


def is_own_json(body: Any) -> bool:
    """Whether a program speaks for itself in Trimtab's words. Anything else is a copy of a lab's records."""
    match body:
        case {"from_lab": True}:
            return False
        case {"rows": [dict() as first, *_]} | [dict() as first, *_]:
            return "value" in first
    return isinstance(body, dict) and "columns" in body


def _check_row(row: dict[str, Any], keys: dict[str, str], name: str) -> None:
    given = {role: row[key] for role, key in keys.items() if key in row}
    if "value" not in given:
        raise InputError(f"{name} has no `value`. Send one as in {_ROW}, or null to withdraw a label.")
    if given.get("row") is not None and row_number(given["row"]) is None:
        raise InputError(f"{name} has {names.shown(given['row'])} for `row`, which must be a whole number from 0 up.")
    is_withdrawal = given["value"] is None and given.get("sample_id") is not None
    if given.get("row") is None and given.get("sampled_at") is None and not is_withdrawal:
        raise InputError(f"{name} does not say what it belongs to. Give it a `timestamp` or a `row`.")
