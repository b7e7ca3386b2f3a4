"""Adapting without labels, and naming a drifting sensor.

`python -m benchmarks.label_free` prints every table; `--only PART...` prints some.
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.common import as_table, cpu_seconds, data_set, print_table
from benchmarks.label_free_paper import one_step, table_2
from benchmarks.label_free_sensors import overhead, sensors
from benchmarks.label_free_streams import FIXED, MOVING, UNDECIDABLE
from trimtab.base import snapshot
from trimtab.base.arrays import Floats
from trimtab.base.config import LabelFreeConfig
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.backtest_result import Backtest
from trimtab.label_free.supervisor import LabelFree, LabelFreeState

STREAMS = ("1CDT", "2CDT", "4CR", "5CVT", "FG_2C_2D", "MG_2C_2D", "UG_2C_2D")
REAL = ("elec2", "elec2_full", "gas_sensor_drift", "occupancy", "power_italy", "secom_70pct")
BATCH = 50


def run(
    data: tuple[Floats, NDArray[Any]], first: int, settings: dict[str, Any], every: int | None = None, **config: Any
) -> Backtest:
    config = {"task": "classification", "label_free": settings, **config}
    batch = None if every else config.get("batch_size", BATCH)
    return backtest(config, as_table(*data), label_first=first, label_every=every, label_batch=batch)


def accuracy(result: Backtest) -> float:
    return 100 * (1 - result.loss)


def last_reason(result: Backtest) -> str:
    return str([note["reason"] for note in result.notes if note["kind"] == "source"][-1])


def streams() -> None:
    modes = {"off": {"mode": "off"}, "default": {}, "always": {"mode": "always"}}
    scores = np.empty((len(modes), len(STREAMS)))
    for column, name in enumerate(STREAMS):
        data = data_set(f"unlabelled/{name}")
        scores[:, column] = [accuracy(run(data, 200, settings)) for settings in modes.values()]
    print_table(
        "Moving classes, first 200 rows labelled: accuracy %",
        ["Mode", *STREAMS, "Mean"],
        ([mode, *(f"{score:.2f}" for score in (*row, row.mean()))] for mode, row in zip(modes, scores, strict=True)),
    )


def real() -> None:
    def row(name: str) -> list[str]:
        data = data_set(f"classification/{name}")
        variants: list[dict[str, Any]] = [{"mode": "off"}, {}, {"boundary": "moving"}, {"mode": "always"}]
        results = [run(data, 500, settings) for settings in variants]
        return [name, *(f"{accuracy(result):.2f}" for result in results), last_reason(results[1])]

    header = ["Stream", "off", "default", "declared moving", "always", "The default's last reason"]
    print_table("Real streams, first 500 rows labelled: accuracy %", header, map(row, REAL))


def guard() -> None:
    """A frozen model, the default, and a model that is told that its boundary moves."""
    for kind, made in (("Fixed limits", FIXED), ("Moving classes", MOVING), ("Undecidable", UNDECIDABLE)):
        lines = []
        for name, stream in made.items():
            data = stream(np.random.default_rng(7))
            frozen, default, moving = (run(data, 500, one) for one in ({"mode": "off"}, {}, {"boundary": "moving"}))
            gains = (f"{accuracy(result) - accuracy(frozen):+.1f}" for result in (default, moving))
            lines.append([name, f"{accuracy(frozen):.1f}", *gains, last_reason(default)])
        header = ["Stream", "off", "default", "moving", "The default's last reason"]
        print_table(f"{kind}, first 500 rows labelled: accuracy %, and points gained", header, lines)


def ok_rows() -> None:
    """On every stream above: how right the default's `ok` rows are, beside the better of holding and following."""
    made = FIXED | MOVING | UNDECIDABLE
    cases = [
        *((name, data_set(f"unlabelled/{name}"), 200) for name in STREAMS),
        *((name, data_set(f"classification/{name}"), 500) for name in REAL),
        *((name, stream(np.random.default_rng(7)), 500) for name, stream in made.items()),
    ]
    lines = []
    for name, data, first in cases:
        default, *others = (run(data, first, one) for one in ({}, {"mode": "off"}, {"mode": "always"}))
        ok = default.scored & (default.statuses == "ok")
        right, best = 100 * np.mean(default.predicted[ok] == default.truth[ok]), max(map(accuracy, others))
        lines.append((right - best, name, f"{100 * ok[default.scored].mean():.0f}", f"{right:.1f}", f"{best:.1f}"))
    title = f"The ten worst of {len(lines)} streams, of which {sum(line[0] < -3 for line in lines)} are 3 points short"
    print_table(title, ["Stream", "ok, %", "Right of those", "The better"], [line[1:] for line in sorted(lines)[:10]])


def pointwise() -> None:
    data = data_set("unlabelled/2CDT")
    variants: list[dict[str, Any]] = [{"mode": "off"}, {"mode": "always", "method": "pointwise", "patience": 0}]
    scores = [accuracy(run(data, 300, settings, algorithm="dwm", batch_size=300)) for settings in variants]
    print_table(
        "2CDT, dwm, batches of 300, first 300 rows labelled: accuracy %",
        ["off", "always, pointwise"],
        [[f"{score:.2f}" for score in scores]],
    )


def track(x: Floats, y: NDArray[Any]) -> LabelFreeState:
    """Answer each batch with the tracker, then adapt to it, with the guard and the drift records running."""
    supervisor = LabelFree(LabelFreeConfig(mode="always", patience=0), BATCH)
    rows, unanswered = np.arange(len(x)), np.full(200, np.nan)
    classes, numbers = np.unique(y[:200], return_inverse=True)
    state, _ = supervisor.labelled(
        supervisor.start(), x[:200], numbers, rows[:200], len(classes), unanswered, unanswered
    )
    for first in range(200, len(x), BATCH):
        if model := supervisor.shadow(state):
            model.predict(x[first : first + BATCH])
        state, _ = supervisor.observe(state, x[first : first + BATCH], rows[first : first + BATCH])
    return state


def speed() -> None:
    from river.naive_bayes import GaussianNB

    x, y = data_set("unlabelled/UG_2C_2D")
    examples = [(dict(enumerate(row)), label) for row, label in zip(x.tolist(), y.tolist(), strict=True)]

    def river() -> None:
        model: Any = GaussianNB()  # type: ignore[no-untyped-call]
        for row, label in examples:
            model.predict_one(row)
            model.learn_one(row, label)

    peer = cpu_seconds(river)[0]
    seconds = {
        "River GaussianNB, predicting and learning": peer,
        "Tracker, predicting and adapting": cpu_seconds(lambda: track(x, y), 3)[0],
        "Whole backtest in always mode": cpu_seconds(lambda: run((x, y), 200, {"mode": "always"}))[0],
    }
    print_table(
        "Speed on UG_2C_2D",
        ["", "Rows per CPU second", "Times River"],
        ([name, f"{len(x) / spent:,.0f}", f"{peer / spent:.1f}"] for name, spent in seconds.items()),
    )
    sizes = {rows: len(snapshot.dumps(track(x[:rows], y))) for rows in (1_000, 10_000, 100_000)}
    print_table("The tracker's state", ["Rows", "Bytes"], ([f"{rows:,}", f"{size:,}"] for rows, size in sizes.items()))


PARTS = {
    part.__name__: part
    for part in (streams, real, guard, ok_rows, pointwise, one_step, table_2, speed, sensors, overhead)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for chosen in parser.parse_args().only:
        PARTS[chosen]()
