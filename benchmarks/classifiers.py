"""The default classifier against River's ensembles.

Usage: python -m benchmarks.classifiers [accuracy] [speed] [schedules] [dead_time]; all parts by default.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks import river_classifiers
from benchmarks.common import as_table, cpu_seconds, data_set, model_seconds, print_table
from trimtab import Backtest, backtest
from trimtab.algorithms.classifier_bank import ClassifierBank
from trimtab.base.arrays import Floats

BATCH = 50
STREAMS = ("elec2", "power_italy", "gas_sensor_drift")


def run(x: Floats, y: NDArray[Any], batch_size: int = BATCH, **labels: Any) -> Backtest:
    labels = labels or {"label_batch": batch_size}
    return backtest({"task": "classification", "batch_size": batch_size}, as_table(x, y), **labels)


def percent(result: Backtest, baseline: str | None = None) -> str:
    return f"{100 * (1 - (result.errors(baseline).mean() if baseline else result.loss)):.1f}"


def with_trends(x: Floats) -> Floats:
    """The readings, and how far each is from its moving means over about 2, 8 and 32 rows."""
    change = x - x[0]
    return np.hstack([x, *(change - lfilter([gain], [1, gain - 1], change, axis=0) for gain in (1 / 2, 1 / 8, 1 / 32))])


def accuracy() -> None:
    lines = []
    for name in STREAMS:
        x, y = data_set(f"classification/{name}")
        inputs = {"readings": x, "trends": with_trends(x)}
        found, ours = river_classifiers.search(inputs, y, BATCH), run(x, y)
        plain = max(found[river_classifiers.Setting(kind)] for kind in river_classifiers.ENSEMBLES)
        best = max(found, key=found.__getitem__)
        peers = f"{100 * plain:.1f}", f"{100 * found[best]:.1f} ({best})"
        lines.append((name, percent(ours, "last_label"), *peers, percent(ours), ours.summary()["dead_time_rows"]))
    header = ("Stream", "Last label", "River, readings only", "River's best", "auto", "Dead time found")
    print_table("Accuracy % in batches of 50", header, lines)


def speed() -> None:
    lines, ratios = [], []
    for name in (*STREAMS, "occupancy"):
        x, y = data_set(f"classification/{name}")
        right, peer = river_classifiers.run("ARF", False, 10, x, y, BATCH)
        run(x[:1500], y[:1500])
        with model_seconds(ClassifierBank) as spent:
            seconds, result = cpu_seconds(partial(run, x, y))
        ratios.append([peer / sum(spent), peer / seconds])
        lines.append([name, f"{100 * right:.1f}", percent(result), *(f"{ratio:.1f}" for ratio in ratios[-1])])
    lines.append(["Geometric mean", "", "", *(f"{ratio:.1f}" for ratio in np.exp(np.log(ratios).mean(axis=0)))])
    header = ("Stream", "ARF %", "auto %", "auto: model", "backtest")
    print_table("Accuracy, and speed in times that of River's ARF", header, lines)


def schedules() -> None:
    lines = []
    for name in (*STREAMS, "occupancy"):
        x, y = data_set(f"classification/{name}", 5000)
        results = run(x, y, batch_size=1), run(x, y, label_every=20, label_delay=10)
        lines.append((name, *(f"{percent(result)} ({percent(result, 'last_label')})" for result in results)))
    header = ("First 5000 rows of", "Each label at once", "A label every 20 rows, 10 late")
    print_table("Other label schedules: accuracy % (and that of the last label)", header, lines)
    summary = run(*data_set("classification/secom_70pct")).summary()
    print(f"\nSECOM: accuracy {summary['accuracy']:.3f}, recall {summary['recall']}, {summary['baselines']}")


def dead_time() -> None:
    """Ten tags wander, and the class follows two of them later. A label comes for every 40th row, 20 rows late."""
    lines, rows = [], 16_000
    for delay in (0, 15, 90, 400):
        x = lfilter([1], [1, -0.95], np.random.default_rng(delay).normal(size=(rows + delay, 10)), axis=0)
        y = x[:rows, 0] + x[:rows, 1] > 0
        ours = run(x[delay:].copy(), y, label_every=40, label_delay=20)
        lines.append((delay, ours.summary()["dead_time_rows"], percent(ours)))
    print_table("An undeclared dead time", ("True, in rows", "Found", "auto %"), lines)


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (accuracy, speed, schedules, dead_time)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
