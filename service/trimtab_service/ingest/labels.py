"""Bytes to lab results, in the order they were sent. Retests and resends are for the caller to resolve."""

from dataclasses import dataclass
from typing import Any

from trimtab.config import ModelConfig
from trimtab.errors import InputError, Warnings
from trimtab.readings import Events, Label, LabResult, Readings
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.batches import read_document
from trimtab_service.ingest.columns import Column, nth_row
from trimtab_service.ingest.containers import Document, unwrap
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab_columns import USUAL, LabTable, lab_table
from trimtab_service.ingest.lab_lines import choose_analysis, read_lines, row_number
from trimtab_service.ingest.native import require_list
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables import choose_sheet, read_sheet

_ROW = '{"timestamp": "2025-03-04T05:02:00Z", "value": 0.82}'


@dataclass(frozen=True)
class LabelUpload:
    results: list[LabResult]
    batch_id: str | None = None
    values: list[Label | None] | None = None
    """A label for each row of the batch, where None withdraws one."""
    skipped: frozenset[int] = frozenset()
    """The places in `values` whose None stands for something unreadable, and so withdraws nothing."""


def read_labels(data: bytes, config: ModelConfig, warnings: Warnings) -> LabelUpload:
    """The results of this model's analysis."""
    return _read(data, Context(config, warnings), everything=False)


def read_all_labels(data: bytes, config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """The results of every analysis, whatever the task: a number is a measurement, and other text a class."""
    upload = _read(data, Context(config, warnings), everything=True)
    by_place = enumerate(upload.values or ())
    return upload.results or [LabResult(value, row) for row, value in by_place if row not in upload.skipped]


def _read(data: bytes, context: Context, *, everything: bool) -> LabelUpload:
    content = unwrap(data, context)
    source: Any = content.body if isinstance(content, Document) else choose_sheet(content, context)
    if isinstance(source, dict) and "values" in source:
        return _by_batch(source, context)
    table = _json_table(source, context) if isinstance(content, Document) else lab_table(source, context)
    if table is not None:
        return LabelUpload(read_lines(table, context, everything=everything))

    def read(context: Context) -> Readings:
        return (read_document if isinstance(content, Document) else read_sheet)(source, context)

    # The labels are one tag of a historian's export.
    name = context.config.labels.analysis or context.target
    readings = read(context.aimed_at(name))
    if everything:
        return LabelUpload([*_of_target(readings, name), *_of_tags(readings)])
    # A model's inputs are never its labels, even if a reply holds nothing else.
    others = [tag for tag in readings.tags if not context.knows(tag)]
    if not readings.targets and others and (chosen := choose_analysis(others, context)):
        name = chosen[0]
        readings = read(context.aimed_at(name))
    return LabelUpload(_of_target(readings, name))


def _by_batch(body: dict[str, Any], context: Context) -> LabelUpload:
    batch_id, cells = names.identifier(body.get("batch_id"), "batch_id"), body["values"]
    if batch_id is None:
        raise InputError("`values` needs the `batch_id` of the batch that they belong to.")
    if not isinstance(cells, list) or not cells:
        raise InputError("`values` must be a list with a label, or null, for each row of the batch.")
    limits.check(len(cells), limits.MAX_LAB_RESULTS, "lab results")
    values = read_targets(cells, context, nth_row)
    skipped = frozenset(index for index, value in enumerate(values) if value is None and cells[index] is not None)
    return LabelUpload([], batch_id, values, skipped)


def _json_table(body: Any, context: Context) -> LabTable | None:
    """None for JSON that is laid out as readings."""
    rows = body if isinstance(body, list) else body.get("rows")
    if isinstance(body, dict) and (rows is None or "columns" in body):
        if not body.keys() - {"batch_id", "rows"}:
            raise InputError(f"Send labels as `batch_id` and `values`, or as `rows` such as [{_ROW}].")
        return None
    rows = require_list(rows, "rows", dict, _ROW)
    limits.check(len(rows), limits.MAX_LAB_RESULTS, "lab results")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_tags(len(keys))
    words = [names.keyword(key) for key in keys]
    declared = context.config.labels.columns.model_dump(exclude_none=True)
    usual = USUAL | {"sampled_at": (*USUAL["sampled_at"], *names.TIME)}
    usual["value"] += (names.keyword(context.config.labels.analysis or context.target),)
    found = {}
    for role, choices in usual.items():
        position = names.find(words, [names.keyword(declared[role]), *choices] if role in declared else choices)
        if position is not None:
            found[role] = keys[position]
    if {"fields", "items", "tag", "tagname"} & set(words):
        return None
    for index, row in enumerate(rows):
        _check_row(row, found, f"Row {index + 1}")
    roles: dict[str, Column] = {role: [row.get(key) for row in rows] for role, key in found.items()}
    return LabTable(roles, nth_row)


def _check_row(row: dict[str, Any], keys: dict[str, str], name: str) -> None:
    given = {role: row[key] for role, key in keys.items() if key in row}
    if "value" not in given:
        raise InputError(f"{name} has no `value`. Send one as in {_ROW}, or null to withdraw a label.")
    if given.get("row") is not None and row_number(given["row"]) is None:
        raise InputError(f"{name} has {names.shown(given['row'])} for `row`, which must be a whole number from 0 up.")
    is_withdrawal = given["value"] is None and given.get("sample_id") is not None
    if given.get("row") is None and given.get("sampled_at") is None and not is_withdrawal:
        raise InputError(f"{name} does not say what it belongs to. Give it a `timestamp` or a `row`.")


def _events(readings: Readings) -> Events:
    if isinstance(readings, Events):
        return readings
    if readings.times is None:
        raise InputError("The labels do not say what they belong to. Give each a `timestamp` or a `row`.")
    return Events.of(readings)


def _of_target(readings: Readings, name: str) -> list[LabResult]:
    targets = _events(readings).targets
    limits.check(len(targets), limits.MAX_LAB_RESULTS, "lab results")
    return [LabResult(value, sampled_at=time, analysis=name) for time, value in targets]


def _of_tags(readings: Readings) -> list[LabResult]:
    events = _events(readings)
    limits.check(sum(map(len, events.times)), limits.MAX_LAB_RESULTS, "lab results")
    return [
        LabResult(value, sampled_at=time, analysis=tag)
        for tag, times, values in zip(events.tags, events.times, events.values, strict=True)
        for time, value in zip(times.tolist(), values.tolist(), strict=True)
        if value == value
    ]
