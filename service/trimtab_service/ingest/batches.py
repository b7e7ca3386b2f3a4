"""Bytes to readings."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import orjson
import polars as pl

from trimtab.config import ModelConfig
from trimtab.errors import Warnings
from trimtab.readings import Readings, Table


@dataclass(frozen=True)
class Upload:
    batch_id: str | None
    readings: Readings


def to_micros(text: str) -> int:
    time = datetime.fromisoformat(text)
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1e6)


def read_batch(data: bytes, config: ModelConfig, warnings: Warnings, known_tags: Sequence[str] = ()) -> Upload:
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    batch_id = None
    if data.lstrip().startswith(b"{"):
        body = orjson.loads(data)
        batch_id = body.get("batch_id")
        rows = body.get("rows") or [dict(zip(body["columns"], row, strict=True)) for row in body["data"]]
        frame = pl.DataFrame(rows, infer_schema_length=None)
    else:
        frame = pl.read_csv(data, infer_schema_length=None)
    times = np.array([to_micros(time) for time in frame["timestamp"]]) if "timestamp" in frame else None
    targets = frame[config.target].to_list() if config.target in frame else None
    frame = frame.drop("timestamp", config.target, strict=False).cast(pl.Float64, strict=False)
    values = frame.to_numpy(order="c", writable=True)
    return Upload(batch_id, Table(tuple(frame.columns), values, times, None, targets))
