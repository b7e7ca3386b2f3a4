"""The default regressor against the paper, plant practice, LightGBM and River.

Usage: python -m benchmarks.auto [lab] [delays] [column] [paper] [faults] [speed] [size]; all parts by default.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from benchmarks import column as simulated
from benchmarks.auto_peers import boosted_error, river_forest
from benchmarks.common import as_table, cpu_seconds, data_set, model_seconds, print_table
from trimtab.algorithms.regressor import Regressor
from trimtab.base import snapshot
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.rows import Rows
from trimtab.engine.engine import Engine
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.backtest_result import Backtest

# The best published MAE for batches of 50, 100 and 200: Bakirov, Fay and Gabrys (2021).
PAPER = {"catalyst": (0.021, 0.029, 0.0492), "debutanizer": (0.117, 0.112, 0.104), "sulfur": (0.030, 0.031, 0.033)}
TUNED_ON = ("debutanizer", "sulfur", "gas_turbine_nox", "tennessee_eastman")
HELD_BACK = ("catalyst", "gas_turbine_co")
PLANTS = (*TUNED_ON, *HELD_BACK)


@cache
def plant(name: str, rows: int | None = None) -> tuple[Floats, Floats]:
    return data_set(f"regression/{name}", rows)


def run(x: Floats, y: Floats, every: int | None = None, **config: Any) -> Backtest:
    """With `every`, one row in so many has a label, which comes half that many rows late; else they come in batches."""
    table = replace(as_table(x, y), targets=[None if np.isnan(value) else value for value in y.tolist()])
    settings = {"task": "regression", **config}
    batch = None if every else config.get("batch_size", 50)
    return backtest(settings, table, label_every=every, label_delay=(every or 0) // 2, label_batch=batch)


def boosted(x: Floats, y: Floats, every: int, scored: Bools) -> float:
    labelled = np.arange(every - 1, len(y), every)
    return boosted_error(x, labelled, y[labelled], every // 2, np.flatnonzero(scored), y[scored])


def print_ratios(title: str, header: Sequence[str], ratios: Mapping[str, Sequence[float]]) -> None:
    groups = {"Tuned on": TUNED_ON, "Held back": HELD_BACK, "All": PLANTS}
    means = {
        f"**{key}**": np.exp(np.log([ratios[name] for name in names]).mean(axis=0)) for key, names in groups.items()
    }
    lines = ([name, *(f"{ratio:.3f}" for ratio in line)] for name, line in {**ratios, **means}.items())
    print_table(title, ("Data", *header), lines)


def interval_score(result: Backtest) -> float:
    """The width of the 90% interval, plus 20 times any distance by which the truth lies outside it."""
    outside = np.maximum(np.maximum(result.lower - result.truth, result.truth - result.upper), 0)
    return float(np.nanmean((result.upper - result.lower + 20 * outside)[result.scored]))


def coverage(result: Backtest, rows: Ints) -> float:
    rows = rows[np.isfinite(result.upper[rows])]
    return float(((result.lower <= result.truth) & (result.truth <= result.upper))[rows].mean())


def most_unusual(x: Floats, rows: Ints, every: int) -> Ints:
    """The 5% of the rows that lie farthest from any row whose label had come. No model has a say in it."""
    standard, labelled = x / x.std(axis=0), np.arange(every - 1, len(x), every)
    distances = cdist(standard[rows], standard[labelled])
    distances[labelled + every // 2 >= rows[:, None]] = np.inf
    return rows[np.argsort(distances.min(axis=1))[-len(rows) // 20 :]]


def lab() -> None:
    for every in (10, 50):
        ratios = {}
        for name in PLANTS:
            x, y = plant(name, 6000)
            new = run(x, y, every)
            rows = np.flatnonzero(new.scored)
            unusual = most_unusual(x, rows, every)
            baseline = min(new.summary()["baselines"].values())
            errors = new.loss, boosted(x, y, every, new.scored), interval_score(new)
            ratios[name] = (*(error / baseline for error in errors), coverage(new, rows), coverage(new, unusual))
        header = ("auto", "LightGBM", "Interval score", "Coverage", "On unusual rows")
        print_ratios(f"A label in {every}: over the plant baseline's MAE", header, ratios)


def stretched(name: str, delay: int, noise: float) -> tuple[Floats, Floats]:
    """Each row ten times, with its target on the last, and the readings `delay` rows early."""
    x, y = plant(name, 3000)
    readings, targets = np.repeat(x, 10, axis=0), np.full(10 * len(y), np.nan)
    targets[9::10] = y
    readings += noise * x.std(axis=0) * np.random.default_rng(0).normal(size=readings.shape)
    return np.concatenate([readings[delay:], np.repeat(readings[-1:], delay, axis=0)]), targets


def delays(cases: Sequence[tuple[int, float]] = ((0, 0), (60, 0), (15, 0.1), (150, 0.1), (400, 0.1))) -> None:
    plain = {name: run(*plant(name, 3000), 10).loss for name in PLANTS}
    for delay, noise in cases:
        ratios, found = {}, []
        for name in PLANTS:
            x, y = stretched(name, delay, noise)
            new = run(x, y, 100, batch_size=100)
            peers = [boosted(x, y, 100, new.scored)] if delay == 60 else []
            ratios[name] = [loss / plain[name] for loss in (new.loss, *peers)]
            found.append(new.dead_time_rows)
        title = f"Each row ten times, {delay} rows of dead time, noise {noise}: over auto on the plain rows"
        print_ratios(title, ("auto", "LightGBM")[: 1 + len(peers)], ratios)
        print(f"\nDead times found: {found}")


def column() -> None:
    lines = []
    for seed in (1, 2):
        record = simulated.simulate(seed=seed)
        config = {"task": "regression", "batch_size": 500}
        new = backtest(config, record.readings, lab=record.lab)
        rows = np.arange(len(record.truth) // 5, len(record.truth), 7)
        labelled = np.arange(simulated.LAB_EVERY - 1, len(record.truth), simulated.LAB_EVERY)
        labels, truth = np.array([result.value for result in record.lab]), record.truth[rows]
        errors = [np.abs(new.predicted[rows] - truth).mean()]
        errors.append(boosted_error(record.readings.values, labelled, labels, simulated.LAB_DELAY, rows, truth))
        lines.append((seed, new.dead_time_rows, *(f"{error:.3f}" for error in errors)))
    print_table("The simulated column: MAE", ("Seed", "Dead time found", "auto", "LightGBM"), lines)


def paper() -> None:
    lines, ratios = [], []
    for name, published in PAPER.items():
        results = [run(*plant(name), batch_size=size) for size in (50, 100, 200)]
        ratios += [result.loss / best for result, best in zip(results, published, strict=True)]
        last = [result.errors("last_label").mean() for result in results]
        cells = (published, last, [result.loss for result in results])
        lines.append((name, *(" / ".join(f"{error:.4f}" for error in cell) for cell in cells)))
    print_table("Dense labels: MAE in batches of 50 / 100 / 200", ("Data", "Paper's best", "Last label", "auto"), lines)
    print(f"\nGeometric mean of auto over the paper's best: {np.exp(np.log(ratios).mean()):.3f}")


def faults() -> None:
    random, lines, count = np.random.default_rng(0), [], 2000
    for name in ("debutanizer", "sulfur", "gas_turbine_co"):
        x, y = plant(name, count)
        whole, placeholders = run(x, y, 10), y.copy()
        placeholders[[809, 819]] = 99999
        # Other plants' tags, shifted in time: they drift like real tags but say nothing about this target.
        others = np.hstack([plant(other, count)[0] for other in PLANTS if other[:3] != name[:3]])
        padding = np.hstack([np.roll(others, 131 * shift, axis=0) for shift in range(1, 15)])[:, : 500 - x.shape[1]]
        spoilt = (
            (x, placeholders),
            (x, np.where(random.random(count) < 0.02, 10 * y, y)),
            (np.where(random.random(x.shape) < 0.05, np.nan, x), y),
            (np.where(random.random(x.shape) < 0.001, -1e6, x), y),
            (np.hstack([padding, x]), y),
        )
        errors = (np.abs(run(*case, 10).predicted - y)[whole.scored].mean() for case in spoilt)
        lines.append([name, *(f"{error / whole.loss - 1:+.0%}" for error in errors)])
    header = ("Two labels of 99999", "2% of labels ×10", "5% of cells missing", "0.1% are -1e6", "Padded to 500 tags")
    print_table("Bad labels and readings: change in MAE", ("Data", *header), lines)


def _next_rows(engine: Engine, first: int, x: Floats) -> Rows:
    return Rows(first, engine.tags, x, None, np.zeros(len(x), np.uint8))


def speed() -> None:
    x, y = plant("debutanizer")
    run(x[:400], y[:400], 10)
    rate, error = river_forest(x, y, 50)
    lines: list[tuple[str, ...]] = [("River's ARFRegressor", f"{error:.4f}", "1", "")]
    seconds, result = cpu_seconds(partial(run, x, y), 5)
    with model_seconds(Regressor) as spent:
        run(x, y)
    lines.append(("auto", f"{result.loss:.4f}", *(f"{len(y) / part / rate:.0f}" for part in (sum(spent), seconds))))
    print_table("Dense labels on the debutanizer", ("Model", "MAE", "The model's speed", "The backtest's"), lines)

    x, y = simulated.Column().run(np.zeros(6200))
    result = run(x[:6000], y[:6000], 20)
    state = result._state
    engine = Engine(result.config, state.predictor.tags)
    predict = partial(engine.predict, state.predictor, state.histories)
    one, many = (partial(predict, _next_rows(engine, 6000, x[6000:stop])) for stop in (6001, 6200))
    costs = f"{1e6 * cpu_seconds(one, 200)[0]:.0f}", f"{1e6 * cpu_seconds(many, 10)[0] / 200:.0f}"
    print_table("CPU microseconds to predict a row of 40 tags", ("Alone", "Among 200"), [costs])


def size() -> None:
    lines = []
    for tags, every, count in ((40, 20, 8000), (40, 1, 6000), (500, 1, 3000)):
        x = np.random.default_rng(0).normal(size=(count + 20 * every, tags))
        y = x[:, :5].sum(axis=1)
        result = run(x[:count], y[:count], every if every > 1 else None)
        state, stored, written = result._state, set[str](), []
        engine = Engine(result.config, state.predictor.tags)
        for first in range(count, len(x), every):
            step, _, trace = engine.observe(state, _next_rows(engine, first, x[first : first + every]))
            assert trace is not None
            state = engine.learn(step.state, trace.take(np.array([0])), [y[first]], np.array([first])).state
            # As the service stores them: the working state and the published predictor, with their parts shared.
            packed = [snapshot.pack(engine.detach(state)[0]), snapshot.pack(state.predictor)]
            new = {key: part for item in packed for key, part in item.parts.items() if key not in stored}
            written.append(sum(len(item.root) for item in packed) + sum(len(part()) for part in new.values()))
            stored.update(new)
        sizes = (packed[0].size, packed[1].size, np.mean(written[1:]))
        lines.append((tags, every, *(f"{value / 1e6:.2f}" for value in sizes)))
    print_table("Size in MB", ("Tags", "Rows a label", "State", "Of which to predict", "Written for a label"), lines)


if __name__ == "__main__":
    threadpool_limits(1)
    parts = {part.__name__: part for part in (lab, delays, column, paper, faults, speed, size)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
