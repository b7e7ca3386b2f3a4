"""What the benchmarks share: the public data, a CPU clock and Markdown tables."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from trimtab.base.arrays import Floats
from trimtab.base.readings import Table

Result = TypeVar("Result")


def data_file(name: str) -> Path:
    path = Path(os.environ.get("TRIMTAB_DATA", ""), f"{name}.csv.gz")
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set TRIMTAB_DATA to the folder of public data sets.")
    return path


def data_set(name: str, rows: int | None = None) -> tuple[Floats, NDArray[Any]]:
    """A set such as `regression/debutanizer` as (x, y), with NaN for missing cells."""
    frame = pl.read_csv(data_file(name), infer_schema_length=None).drop("timestamp", strict=False)[:rows]
    return frame.drop("target").cast(pl.Float64).to_numpy(order="c", writable=True), frame["target"].to_numpy()


def as_table(x: Floats, y: NDArray[Any]) -> Table:
    return Table(tuple(f"x{tag}" for tag in range(x.shape[1])), x, targets=y.tolist())


def cpu_seconds(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The least CPU time of some runs on one core, and the last result."""
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(repeats):
            started = time.process_time()
            result = work()
            best = min(best, time.process_time() - started)
    return best, result


@contextmanager
def model_seconds(adapter: type[Any]) -> Iterator[list[float]]:
    """The CPU time of each call to an adapter, which does what River's model does, and no monitoring or label joins."""
    spent: list[float] = []

    def timed(method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            result = method(*arguments)
            spent.append(time.process_time() - started)
            return result

        return call

    with patch.multiple(adapter, learn=timed(adapter.learn), predict=timed(adapter.predict)):
        yield spent


def river_run(model: Any, x: Floats, y: NDArray[Any], size: int) -> tuple[float, list[Any]]:
    """A River model predicts each batch but the first, and then learns it. Making its dicts is not timed."""
    rows, labels = [dict(enumerate(row)) for row in x.tolist()], y.tolist()

    def work() -> list[Any]:
        predicted = []
        for start in range(0, len(rows), size):
            if start:
                predicted += [model.predict_one(row) for row in rows[start : start + size]]
            for row, label in zip(rows[start : start + size], labels[start : start + size], strict=True):
                model.learn_one(row, label)
        return predicted

    return cpu_seconds(work)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
