"""Bytes to lab results, in the order they were sent. Retests and resends are for the caller to resolve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Events, Label, LabResult, Readings, class_key
from trimtab_service.ingest import limits, names
from trimtab_service.ingest.batches import read_document
from trimtab_service.ingest.columns import nth_row
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.formats.containers import Document, unwrap
from trimtab_service.ingest.lab.choice import at_point, choose_analysis, choose_lines
from trimtab_service.ingest.lab.columns import lab_body, lab_table
from trimtab_service.ingest.lab.json_rows import is_own_json, json_table
from trimtab_service.ingest.lab.lines import Scope, read_lines
from trimtab_service.ingest.lab.table import USUAL
from trimtab_service.ingest.layout.sheet_choice import choose_sheet
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.ingest.results import read_targets
from trimtab_service.ingest.tables.readings import read_body

_MOST_TEXT_TAGS = 10


@dataclass(frozen=True)
class LabelUpload:
    results: list[LabResult]
    batch_id: str | None = None
    values: list[Label | None] | None = None
    """A label for each row of the batch, where None withdraws one."""
    skipped: frozenset[int] = frozenset()
    """The places in `values` whose None stands for something unreadable, and so withdraws nothing."""


def read_labels(
    data: Data,
    config: ModelConfig,
    warnings: Warnings,
    *,
    strict: bool = False,
    known_analyses: Sequence[str] = (),
    memory: LayoutMemory | None = None,
) -> LabelUpload:
    """The results of this model's analysis. With `strict`, a file's only analysis must still be named like it."""
    context = Context(config, warnings, (), len(data), memory, "lab")
    context.known_analyses = known_analyses
    return _read(data, context, "named" if strict else "own")


def read_every_label(
    data: Data, config: ModelConfig, warnings: Warnings, memory: LayoutMemory | None = None
) -> list[LabResult]:
    """The results of every analysis and sample point: a number is a measurement, and other text a class.

    Labels that are sent as the `values` of a batch belong to one model, and are not among them.
    """
    # To a classifier no column is a mere comment.
    return _read(
        data,
        Context(config.model_copy(update={"task": "classification"}), warnings, (), len(data), memory, "lab"),
        "every",
    ).results


def results_for(results: list[LabResult], config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """This model's results among those that `read_every_label` found in one body, as its task needs them."""
    context = Context(config, warnings)
    analyses, points = [each.analysis or "" for each in results], [each.sample_point or "" for each in results]
    chosen = choose_lines(analyses, points, context, strict=True)
    own = (_for_task(replace(results[line], analysis=name or None), context) for line, name in chosen.items())
    return [result for result in own if result is not None]


def _for_task(result: LabResult, context: Context) -> LabResult | None:
    value, qualifier = result.value, result.qualifier
    if context.task == "classification" and isinstance(value, float):
        # What looked like a bound or a flag is part of the class's name, as in <5 or 316L.
        name = qualifier + class_key(value) if qualifier in "<>" else class_key(value) + qualifier
        return replace(result, value=int(value) if value.is_integer() and not qualifier else name, qualifier="")
    if context.task == "classification" or value is None:
        return result
    if isinstance(value, str | bool):
        context.warn("bad_label", f"{names.shown(value)} is not usable as a number, so it gives no label.")
        return None
    return replace(result, value=float(value))


def read_all_labels(data: Data, config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """Every analysis, for a person to look at: with several sample points, its name says which."""
    context = Context(config, warnings, (), len(data), sender="lab")
    upload = _read(data, context, "every")
    if upload.values:
        return [LabResult(value, row) for row, value in enumerate(upload.values) if row not in upload.skipped]
    results, points = upload.results, [result.sample_point or "" for result in upload.results]
    if config.labels.sample_point:
        results = [results[line] for line in at_point(list(range(len(results))), points, context, strict=False)]
    if len(set(map(str.casefold, points)) - {""}) < 2:
        return results
    return [
        replace(each, analysis=" at ".join(filter(None, (each.analysis, each.sample_point))) or None)
        for each in results
    ]


def holds_labels(document: dict[str, Any]) -> bool:
    """Whether parsed JSON is lab results, as against readings."""
    match document:
        case {"values": list()}:
            return _is_by_batch(document)
        case {"rows": [dict() as first, *_]}:
            words = [names.keyword(key) for key in first]
            roles = {role for role, usual in USUAL.items() if names.find(words, usual) is not None}
            is_plain = all(word in names.TIME or any(word in usual for usual in USUAL.values()) for word in words)
            names_sample = bool(roles & {"sample_id", "analysis", "sampled_at", "result_at"})
            return "value" in roles and names.find(words, names.TAG) is None and (is_plain or names_sample)
    return False


def _is_by_batch(body: dict[str, Any]) -> bool:
    """A gateway sends readings as `values` too, each one an object."""
    match body:
        case {"values": [dict(), *_]}:
            return "batch_id" in body
    return "values" in body


def _read(data: Data, context: Context, scope: Scope) -> LabelUpload:
    content, from_file = unwrap(bytes(data), context), True
    if isinstance(content, Document):
        if isinstance(content.body, dict) and _is_by_batch(content.body):
            return _by_batch(content.body, context)
        from_file = not is_own_json(content.body)
        table, read = json_table(content.body, context, scope), partial(read_document, content.body)
    else:
        body, context = lab_body(choose_sheet(content, context), context)
        table, read = lab_table(body, context), partial(read_body, body)
    results = _of_export(read, context, scope) if table is None else read_lines(table, context, scope)
    if unplaced := {time for hour in context.found.repeats for time in hour.open_times.tolist()}:
        results = [replace(result, hour_repeats=result.sampled_at in unplaced) for result in results]
    return LabelUpload([replace(result, from_file=True) for result in results] if from_file else results)


def _of_export(read: Callable[[Context], Readings], context: Context, scope: Scope) -> list[LabResult]:
    """The labels are one tag of a historian's export."""
    name = context.config.labels.analysis or context.target
    aimed = context.aimed_at(name)
    readings = read(aimed)
    if scope == "every":
        results = [*_of_target(readings, name), *_of_tags(readings)]
        for text in aimed.found.text_columns[:_MOST_TEXT_TAGS] if context.task == "classification" else ():
            results += _of_target(read(context.muted().aimed_at(text)), text)
        return results
    # A model's inputs are never its labels, even if a reply holds nothing else.
    others = [tag for tag in readings.tags if not context.knows(tag)]
    if not readings.targets and others and (chosen := choose_analysis(others, context, strict=scope == "named")):
        tag, name = next(iter(chosen.items()))
        readings = read(context.aimed_at(tag))
    return _of_target(readings, name)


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
