"""Bytes to readings. The format is found from the bytes, whatever the sender claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trimtab.base.config import InputConfig, LabColumns, LabelsConfig, ModelConfig, ReadingConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Events, Readings, Table
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.formats import native, vendors
from trimtab_service.ingest.formats.containers import Document, unwrap
from trimtab_service.ingest.formats.pi import read_pi
from trimtab_service.ingest.formats.records import flattened, is_nested
from trimtab_service.ingest.formats.telegraf import read_metrics
from trimtab_service.ingest.layout.sheet_choice import choose_sheet
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import time_columns
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.ingest.names import identifier, listed
from trimtab_service.ingest.tables.readings import read_body, read_sheet
from trimtab_service.ingest.times.repeated_hour import in_their_pass


@dataclass(frozen=True)
class Upload:
    batch_id: str | None
    readings: Readings
    text_columns: list[str]
    """Left out of the readings. One of them may hold classes."""
    quality_columns: list[str] = field(default_factory=list)
    """Taken as the quality of whole rows. One of them may hold classes too, such as good and bad."""
    category_names: Mapping[float, str] = field(default_factory=dict)
    """The text that each code of `input.categories` stands for, as it was first sent."""


def shared_decoding(tags: tuple[str, ...], rules: ReadingConfig, columns: LabColumns) -> ModelConfig:
    """The settings by which a shared feed is read. Every column is a tag, since any may be a model's input."""
    return ModelConfig.model_construct(
        task="regression",
        target="(a feed has no target)",
        features=tags or None,
        input=InputConfig().model_copy(update=dict(rules)),
        labels=LabelsConfig(columns=columns),
    )


def read_batch(
    data: Data,
    config: ModelConfig,
    warnings: Warnings,
    known_tags: Sequence[str] = (),
    memory: LayoutMemory | None = None,
) -> Upload:
    """Every tag in a body. Those that the configuration or `known_tags` name come back in that spelling.

    `memory` settles what the body leaves open, and gains what it proves.
    """
    context = Context(config, warnings, known_tags, len(data), memory)
    content = unwrap(bytes(data), context)
    batch_id = None
    if isinstance(content, Document):
        if isinstance(content.body, dict):
            batch_id = identifier(content.body.get("batch_id"), "batch_id")
        readings = read_document(content.body, context)
    else:
        readings = read_sheet(choose_sheet(content, context), context)
    readings, found = in_their_pass(readings, context), context.found
    return Upload(batch_id, readings, found.text_columns, found.quality_columns, found.category_names)


def read_targets(
    data: Data, size: int | None, config: ModelConfig, known_tags: Sequence[str], memory: LayoutMemory
) -> Readings:
    """The target column alone, of the first `size` bytes."""
    readings = read_batch(data[:size], config, Warnings(), known_tags, memory).readings
    if isinstance(readings, Events):
        return Events((), (), (), readings.targets)
    return Table((), readings.values[:, :0].copy(), readings.times, targets=readings.targets)


def read_document(document: Any, context: Context) -> Readings:
    body = document
    if isinstance(body, list):
        first = body[0] if body and isinstance(body[0], dict) else {}
        if (
            "fields" not in first
            and "Items" not in first
            and is_nested(first)
            and (table := _timed_table(body, context))
        ):
            return read_body(table, context)
        body = {"metrics" if "fields" in first else "Items" if "Items" in first else "rows": body}
    if "columns" in body:
        return native.read_columns(body["columns"], body.get("data", body.get("rows")), context)
    if "rows" in body:
        return native.read_rows(body["rows"], context)
    if "fields" in body or _is_telegraf(body.get("metrics")):
        return read_metrics([body] if "fields" in body else body["metrics"], context)
    if body.keys() & {"Items", "Errors", "WebId", "WebException"}:
        return read_pi(body, context)
    data = body.get("data")
    if ("statusCode" in body and not isinstance(data, list)) or (
        isinstance(data, dict) and all(map(_is_canary, data.values()))
    ):
        return vendors.read_canary(body, context)
    if _is_objects(data) and "batch_id" not in body and (not data or data[0].keys() & {"samples", "er", "es"}):
        return vendors.read_ip21(body, context)
    if table := _timed_table({key: value for key, value in body.items() if key != "batch_id"}, context):
        return read_body(table, context)
    found = f" Its keys are {listed(body)}." if body else ""
    raise InputError(
        "The JSON needs `rows`, or `columns` and `data`, or readings that have times. "
        f"If it has them, set `input.time_column` to their key.{found}",
        setting="input.time_column",
    )


def _timed_table(document: Any, context: Context) -> Body | None:
    """Without a time, an object of unknown shape is more likely a mistake than a row."""
    table = flattened(document, context)
    return table if table is not None and time_columns(table, context.muted()) else None


def _is_telegraf(metrics: Any) -> bool:
    """Sparkplug has `metrics` too, each with a value and no fields."""
    match metrics:
        case [dict() as first, *_]:
            return (
                "fields" in first
                or any(isinstance(each, dict) and "fields" in each for each in metrics)
                or "name" not in first
            )
    return isinstance(metrics, list)


def _is_canary(samples: Any) -> bool:
    return _is_objects(samples) and all("t" in sample for sample in samples[:1])


def _is_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value[:1])
