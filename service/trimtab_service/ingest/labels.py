"""Bytes to lab results."""

from dataclasses import dataclass

import orjson

from trimtab.config import ModelConfig
from trimtab.errors import Warnings
from trimtab.readings import Label, LabResult
from trimtab_service.ingest.batches import to_micros


@dataclass(frozen=True)
class LabelUpload:
    results: list[LabResult]
    batch_id: str | None = None
    values: list[Label | None] | None = None


def read_labels(data: bytes, config: ModelConfig, warnings: Warnings) -> LabelUpload:
    body = orjson.loads(data)
    if "values" in body:
        return LabelUpload([], body["batch_id"], body["values"])
    results = []
    for row in body["rows"]:
        times = [to_micros(row[key]) if key in row else None for key in ("timestamp", "result_at")]
        results.append(LabResult(row["value"], row.get("row"), times[0], times[1], row.get("sample_id")))
    return LabelUpload(results)
