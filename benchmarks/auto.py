"""`auto` with its defaults, against the paper, plant practice and River.

Usage: python -m benchmarks.auto [paper] [lab] [gaps] [classes] [grouping] [speed] [size]; all parts by default.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import ensemble, forest, tree
from threadpoolctl import threadpool_limits

from benchmarks.common import as_table, cpu_seconds, data_set, print_table
from trimtab import snapshot
from trimtab.arrays import Floats
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.history import with_context
from trimtab.engine.rows import Rows
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.backtest_result import Backtest

BATCH = 50
# The best published MAE for batches of 50, 100 and 200: Bakirov, Fay and Gabrys (2021).
PAPER = {"catalyst": (0.021, 0.029, 0.0492), "debutanizer": (0.117, 0.112, 0.104), "sulfur": (0.030, 0.031, 0.033)}
PLANTS = (*PAPER, "gas_turbine_nox", "gas_turbine_co", "tennessee_eastman")
STREAMS = ("elec2", "power_italy", "gas_sensor_drift", "occupancy")
RIVER: dict[str, Callable[[], Any]] = {
    "ARF": lambda: forest.ARFClassifier(seed=0),
    "SRP": lambda: ensemble.SRPClassifier(seed=0),
    "LeveragingBagging": lambda: ensemble.LeveragingBaggingClassifier(tree.HoeffdingTreeClassifier(), seed=0),
}


def run(task: str, x: Floats, y: NDArray[Any], batch_size: int = BATCH, **labels: Any) -> Backtest:
    return backtest({"task": task, "batch_size": batch_size}, as_table(x, y), **labels)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def river_run(make: Callable[[], Any], x: Floats, y: NDArray[Any], size: int = BATCH) -> tuple[float, NDArray[Any]]:
    """Rows per CPU second, and the predictions after the first batch. Making River's dicts is not timed."""
    rows, labels = [dict(enumerate(row)) for row in x.tolist()], y.tolist()

    def work() -> list[Any]:
        model, predicted = make(), []
        for start in range(0, len(rows), size):
            if start:
                predicted += [model.predict_one(row) for row in rows[start : start + size]]
            for row, label in zip(rows[start : start + size], labels[start : start + size], strict=True):
                model.learn_one(row, label)
        return predicted

    seconds, predicted = cpu_seconds(work)
    return len(rows) / seconds, np.array(predicted)


class Learnt(NamedTuple):
    engine: Engine
    state: EngineState
    seconds: float


def label_by_label(task: str, x: Floats, y: NDArray[Any], count: int) -> Iterator[Learnt]:
    """Learn the earlier rows in batches, then each of the last `count` rows on its own."""
    result = run(task, x[:-count], y[:-count])
    state, labels = result._state, y.tolist()
    engine = Engine(result.config, state.predictor.tags)
    for row in range(len(x) - count, len(x)):
        step, _, trace = engine.observe(state, Rows(row, engine.tags, x[[row]], None, np.zeros(1, np.uint8)))
        started = time.process_time()
        state = engine.learn(step.state, trace, [labels[row]], np.array([row])).state
        yield Learnt(engine, state, time.process_time() - started)


def paper() -> None:
    lines, ratios = [], []
    for name, published in PAPER.items():
        for size, best in zip((50, 100, 200), published, strict=True):
            result = run("regression", *data_set(f"regression/{name}"), size)
            ratios.append(result.loss / best)
            last = result.errors("last_label").mean()
            lines.append((name, size, best, f"{last:.4f}", f"{result.loss:.4f}", f"{ratios[-1]:.2f}"))
    lines.append(("Geometric mean", 0, 0.0, "", "", f"**{geometric_mean(ratios):.3f}**"))
    header = ("Data", "Batch", "Paper's best", "Last label", "auto", "auto / paper")
    print_table("Dense labels: MAE", header, ([cell or "" for cell in line] for line in lines))


def lab() -> None:
    for every, delay in ((10, 5), (50, 25)):
        lines, figures = [], []
        for name in PLANTS:
            x, y = data_set(f"regression/{name}", 6000)
            regress = partial(run, "regression", x, label_every=every, label_delay=delay)
            clean = regress(y)
            summary = clean.summary()
            baseline, best = min(summary["baselines"].items(), key=lambda item: item[1])
            rises = []
            for seed in range(3):
                slipped = regress(np.where(np.random.default_rng(seed).random(len(y)) < 0.02, 10 * y, y))
                rises.append(np.abs(slipped.predicted - y)[clean.scored].mean() / clean.loss)
            figures.append((clean.loss / best, summary["coverage"], float(np.mean(rises))))
            lines.append([name, f"{best:.4f} ({baseline})", f"{clean.loss:.4f}", str(summary["labels_held"])])
        lines.append(["Geometric mean", "", "", ""])
        figures.append(tuple(map(geometric_mean, zip(*figures, strict=True))))
        print_table(
            f"A label every {every} rows, {delay} rows late: MAE",
            ("Data", "Best plant baseline", "auto", "Held", "auto / baseline", "Coverage", "With 2% of labels ×10"),
            ([*line, f"{a:.3f}", f"{b:.1%}", f"{c - 1:+.1%}"] for line, (a, b, c) in zip(lines, figures, strict=True)),
        )


def gaps() -> None:
    sets = {name: data_set(f"regression/{name}", 4000) for name in PLANTS}
    random, lines = np.random.default_rng(0), []
    for name, (x, y) in sets.items():
        regress = partial(run, "regression", y=y, label_every=10, label_delay=5)
        whole, dead, outage = regress(x=x), x.copy(), slice(1500, 2000)
        dead[outage, np.abs(np.corrcoef(x.T, y)[-1, :-1]).argmax()] = np.nan
        # Other plants' tags, shifted in time: they drift like real tags but say nothing about this target.
        others = np.hstack(
            [np.resize(other, (len(x), other.shape[1])) for key, (other, _) in sets.items() if key[:3] != name[:3]]
        )
        padding = np.hstack([np.roll(others, 311 * shift, axis=0) for shift in range(1, 15)])[:, : 500 - x.shape[1]]
        rises = (
            regress(x=np.where(random.random(x.shape) < 0.05, np.nan, x)).loss / whole.loss,
            regress(x=np.where(random.random(x.shape) < 0.001, -1e6, x)).loss / whole.loss,
            np.abs(regress(x=dead).predicted - y)[outage].mean() / np.abs(whole.predicted - y)[outage].mean(),
            regress(x=np.hstack([padding, x])).loss / whole.loss,
        )
        lines.append([name, *(f"{rise - 1:+.1%}" for rise in rises)])
    header = (
        "Data",
        "5% of cells missing",
        "0.1% of cells are -1e6",
        "During a 500-row outage of the best tag",
        "Padded to 500 tags",
    )
    print_table("Missing and irrelevant inputs: change in MAE, with a label every 10 rows", header, lines)


def classes() -> None:
    lines, speeds = [], []
    for name in STREAMS:
        x, y = data_set(f"classification/{name}")
        run("classification", x[:200], y[:200])
        seconds, result = cpu_seconds(partial(run, "classification", x, y), 2)
        peers = [river_run(make, x, y) for make in RIVER.values()]
        widened = np.hstack([x, with_context(None, x, regression=False)[0]])
        informed = [river_run(make, widened, y) for make in RIVER.values()]
        plain, helped = ([f"{np.mean(said == y[BATCH:]):.3f}" for _, said in runs] for runs in (peers, informed))
        last = 1 - result.errors("last_label").mean()
        lines.append((name, f"{last:.3f}", *plain, " / ".join(helped), f"**{1 - result.loss:.3f}**"))
        rates = [*(rate for rate, _ in peers), len(y) / seconds]
        speeds.append((name, *(f"{rate:,.0f}" for rate in rates), f"{rates[-1] / rates[0]:.1f}"))
    print_table("Classification: accuracy", ("Data", "Last label", *RIVER, "The three with context", "auto"), lines)
    print_table("Classification: rows per CPU second", ("Data", *RIVER, "auto", "auto / ARF"), speeds)


def grouping() -> None:
    lines = []
    for name in STREAMS:
        x, y = data_set(f"classification/{name}", 5000)
        results = [run("classification", x, y, size) for size in (1, 500)]
        results.append(run("classification", x, y, label_every=20, label_delay=10))
        cells = [f"{1 - result.loss:.3f} ({1 - result.errors('last_label').mean():.3f})" for result in results]
        arf = np.mean(river_run(RIVER["ARF"], x, y, 1)[1] == y[1:])
        lines.append((name, f"{arf:.3f}", *cells))
    header = (
        "First 5000 rows of",
        "ARF, batches of 1",
        "Batches of 1",
        "Batches of 500",
        "A label every 20 rows, 10 late",
    )
    print_table("Other label schedules: accuracy (and that of the last label)", header, lines)

    lines = []
    for name in (*STREAMS, "secom_70pct"):
        summary = run("classification", *data_set(f"classification/{name}")).summary()
        counts = {label: sum(said.values()) for label, said in summary["confusion"].items()}
        rare = min(counts, key=counts.__getitem__)
        figures = (counts[rare] / summary["rows_scored"], summary["recall"][rare], summary["accuracy"])
        lines.append((name, *(f"{figure:.3f}" for figure in (*figures, summary["baselines"]["majority"]))))
    header = ("Data", "Share of the rarest class", "Its recall", "Accuracy", "Accuracy of the majority class")
    print_table("Rare classes", header, lines)


def speed() -> None:
    x, y = data_set("regression/debutanizer")
    run("regression", x[:200], y[:200])
    seconds, result = cpu_seconds(partial(run, "regression", x, y), 5)
    rate, said = river_run(lambda: forest.ARFRegressor(seed=0), x, y)
    lines = [
        ("River's ARFRegressor", f"{np.abs(said - y[BATCH:]).mean():.4f}", f"{rate:,.0f}", "1"),
        ("auto", f"{result.loss:.4f}", f"{len(y) / seconds:,.0f}", f"{len(y) / seconds / rate:.0f}"),
    ]
    print_table("Regression on debutanizer", ("Model", "MAE", "Rows per CPU second", "Ratio"), lines)

    costs = {}
    for tags in (8, 20, 32, 500):
        x = np.random.default_rng(0).normal(size=(4000, tags))
        costs[tags] = [*_milliseconds("regression", x, x[:, :5].sum(axis=1))]
        costs[tags] += _milliseconds("classification", x, x[:, :5].sum(axis=1) > 0)
    print_table(
        "CPU milliseconds, after 3000 labels",
        (
            "Tags",
            "Regression: learn a label",
            "Against 32 tags",
            "Predict 100 rows",
            "Classification: learn a label",
            "Predict 100 rows",
        ),
        ([tags, *(f"{cost:.2f}" for cost in (own[0], own[0] / costs[32][0], *own[1:]))] for tags, own in costs.items()),
    )


def _milliseconds(task: str, x: Floats, y: NDArray[Any]) -> tuple[float, float]:
    learning = 0.0
    for step in label_by_label(task, x, y, 1000):
        learning += step.seconds
    engine, state = step.engine, step.state
    rows = Rows(len(x), engine.tags, x[:100] + 0.1, None, np.zeros(100, np.uint8))
    return learning, 1000 * cpu_seconds(partial(engine.predict, state.predictor, state.histories, rows), 50)[0]


def size() -> None:
    regression = [f"regression/{name}" for name in (*PLANTS, "kamyr_digester")]
    lines = []
    for name in (*regression, *(f"classification/{name}" for name in (*STREAMS, "elec2_full", "secom_70pct"))):
        x, y = data_set(name, 8000)
        stored, written, largest = set[str](), [], 0
        for step in label_by_label(name.split("/")[0], x, y, min(500, len(y) // 2)):
            # As the service stores them: the working state and the published predictor, with their parts shared.
            packed = [snapshot.pack(step.engine.detach(step.state)[0]), snapshot.pack(step.state.predictor)]
            new = {key: part for item in packed for key, part in item.parts.items() if key not in stored}
            written.append(sum(len(item.root) for item in packed) + sum(len(part()) for part in new.values()))
            largest = max(largest, packed[0].size)
            stored.update(new)
        sizes = (largest, packed[1].size, np.mean(written[1:]))
        lines.append((name.split("/")[1], x.shape[1], *(f"{value / 1e6:.2f}" for value in sizes)))
    print_table("Size in MB", ("Data", "Tags", "State", "Of which to predict", "Written for each single label"), lines)


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (paper, lab, gaps, classes, grouping, speed, size)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
