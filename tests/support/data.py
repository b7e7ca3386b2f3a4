"""The public data sets, which are not part of the project."""

import os
from pathlib import Path

import polars as pl
import pytest


def data_file(name):
    """The path of a set such as `regression/debutanizer`. Skips the test without it."""
    path = Path(os.environ.get("TRIMTAB_DATA", ""), f"{name}.csv.gz").resolve()
    if not path.exists():
        pytest.skip(f"needs {name}.csv.gz in the folder that TRIMTAB_DATA names")
    return path


def data_frame(name, rows=None):
    frame = pl.read_csv(data_file(name), infer_schema_length=None).drop("timestamp", strict=False)
    return frame if rows is None else frame.head(rows)


def data_set(name, rows=None):
    """A set as (x, y), with NaN for missing cells."""
    frame = data_frame(name, rows)
    return frame.drop("target").cast(pl.Float64).to_numpy(order="c", writable=True), frame["target"].to_numpy()
