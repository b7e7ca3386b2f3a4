"""The paper's algorithms on one core: the price of automation, speed against River, and growth over a long stream."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from river import ensemble, forest, tree

from benchmarks.common import cpu_seconds, print_table
from benchmarks.paper_ranks import batches_of, real_stream
from benchmarks.paper_regression import TABLE_2, sable, table_of
from trimtab import Algorithm, Batch, Table, backtest
from trimtab.algorithms.bagging import Bagging
from trimtab.algorithms.blast import Blast
from trimtab.algorithms.dwm import Dwm, DwmLite, DwmZero
from trimtab.algorithms.paired import Paired
from trimtab.algorithms.sable import Sable
from trimtab.base import snapshot
from trimtab.strategies.adapter import StrategyAdapter, StrategyState

BATCH_SIZE = 50
CLASSIFIERS: dict[str, Algorithm[Any]] = {
    "bPL": Paired(),
    "bBLAST": Blast(),
    "bLB": Bagging(),
    "bDWM": Dwm(),
    "bDWM Lite": DwmLite(),
    "bDWM Zero": DwmZero(),
}
# (strategy, correction, folds) -> the published time relative to Custom, for bPL, bBLAST, bLB and bDWM.
TABLE_4 = {
    ("custom", 0, 10): (1, 1, 1, 1),
    ("xvselect", 0, 2): (2.7, 7.7, 3.6, 112),
    ("xvselect", 0, 5): (4.9, 11.7, 8.9, 233),
    ("xvselect", 0, 10): (8.8, 17.2, 17.6, 456),
    ("custom", 1, 10): (1.0, 6.7, 3.0, 35),
    ("xvselect", 1, 2): (2.7, 13.2, 6.1, 111),
    ("xvselect", 1, 5): (5.1, 14.9, 11.3, 224),
    ("xvselect", 1, 10): (9.0, 18.0, 20.2, 432),
}
AUTOMATED, CUSTOM = ("xvselect", 1, 10), ("custom", 0, 10)
# A first pass of the stream fills the caps. The second is measured against the twentieth: ten times that stream.
EARLY_PASS, LATE_PASS = 2, 20


def feed(adapter: StrategyAdapter, batches: Sequence[Batch], state: StrategyState | None = None) -> StrategyState:
    """Predict each batch, then adapt to it."""
    for batch in batches:
        if state is not None:
            adapter.algorithm.predict(state.deployed, batch.x)
        state = adapter.learn_batch(state, batch).state
    assert state is not None
    return state


def in_turns(works: Sequence[Callable[[], Any]], rounds: int = 3) -> tuple[list[float], list[Any]]:
    """Each work's least CPU time, and its result. Taking turns lets a busy spell of the machine hit all alike."""
    timed = [[cpu_seconds(work) for work in works] for _ in range(rounds)]
    return np.min([[seconds for seconds, _ in turn] for turn in timed], axis=0).tolist(), [done for _, done in timed[0]]


def price_of_automation() -> float:
    """Print Table 4, and give bDWM's ratio for XVSelect with correction and 10 folds."""
    batches = batches_of(real_stream("power_italy"), BATCH_SIZE)
    seconds = {}
    for name, algorithm in CLASSIFIERS.items():
        works = [partial(feed, StrategyAdapter(algorithm, *setting), batches) for setting in TABLE_4]
        # Short runs are noisier, and cheaper to repeat.
        rounds = 3 if name in ("bBLAST", "bLB") else 10
        seconds[name] = dict(zip(TABLE_4, in_turns(works, rounds)[0], strict=True))
    rows = []
    for setting, published in TABLE_4.items():
        strategy, correction, folds = setting
        title = (
            f"XVSelect{'+RC' * correction}, {folds} folds" if strategy == "xvselect" else "Custom" + "+RC" * correction
        )
        cells = [f"{times[setting] / times[CUSTOM]:.1f}" for times in seconds.values()]
        rows.append(
            [title, *(f"{ours} ({theirs})" for ours, theirs in zip(cells, published, strict=False)), *cells[4:]]
        )
    rows.append(["Custom, ms per batch", *(f"{1e3 * times[CUSTOM] / len(batches):.2f}" for times in seconds.values())])
    print_table("Table 4: time relative to Custom on Power Italy (published)", ["Strategy", *CLASSIFIERS], rows)
    return seconds["bDWM"][AUTOMATED] / seconds["bDWM"][CUSTOM]


def river_loss(make: Callable[[], Any], table: Table) -> float:
    """A River model's mean error under the same protocol: predict a batch, then learn it."""
    assert table.targets is not None
    model, errors = make(), []
    rows = [(dict(enumerate(x)), y) for x, y in zip(table.values.tolist(), table.targets, strict=True)]
    for start in range(0, len(rows), BATCH_SIZE):
        batch = rows[start : start + BATCH_SIZE]
        errors += [abs(model.predict_one(x) - y) for x, y in batch if start]
        for x, y in batch:
            model.learn_one(x, y)
    return float(np.mean(errors))


def race(title: str, metric: str, rows: int, works: Mapping[str, Callable[[], float]]) -> list[float]:
    """Print each work's speed and loss, and give the others' speeds relative to the first."""
    seconds, losses = in_turns(list(works.values()))
    lines = [
        [name, f"{rows / took:,.0f}", f"{seconds[0] / took:.1f}", f"{loss:.3f}"]
        for name, took, loss in zip(works, seconds, losses, strict=True)
    ]
    print_table(title, ["", "Rows per CPU second", "Times River's", metric], lines)
    return [seconds[0] / took for took in seconds[1:]]


def dwm_loss(batches: Sequence[Batch]) -> float:
    """The learning alone, which is all that River does: no monitoring, label joins or baselines."""
    adapter, errors = StrategyAdapter(Dwm(), *AUTOMATED), []
    state = adapter.learn_batch(None, batches[0]).state
    for batch in batches[1:]:
        errors.append(adapter.algorithm.predict(state.deployed, batch.x).argmax(axis=1) != batch.y)
        state = adapter.learn_batch(state, batch).state
    return float(np.mean(errors))


def dwm_against_river() -> list[float]:
    batches = batches_of(real_stream("elec2"), BATCH_SIZE)
    table = table_of("classification/elec2", len(batches) * BATCH_SIZE)
    peer = partial(ensemble.LeveragingBaggingClassifier, tree.HoeffdingTreeClassifier(), n_models=10, seed=0)
    works: dict[str, Callable[[], float]] = {
        "River's LeveragingBagging, 10 trees": partial(river_loss, peer, table),
        "bDWM alone": partial(dwm_loss, batches),
        "bDWM in `backtest`": lambda: (
            backtest({"task": "classification", "algorithm": "dwm"}, table, label_batch=50).loss
        ),
    }
    return race("Elec2, XVSelect with correction", "Error rate", len(table), works)


def sable_against_river() -> float:
    table = table_of("regression/debutanizer")
    table = table.take(slice(len(table) - len(table) % BATCH_SIZE))
    published = next(setting for setting in TABLE_2 if setting.data == "debutanizer").config("xvselect", 1)
    works: dict[str, Callable[[], float]] = {
        "River's ARFRegressor, 10 trees": partial(river_loss, partial(forest.ARFRegressor, seed=0), table),
        "SABLE, defaults": lambda: sable(table).loss,
        "SABLE, `published_rules`": lambda: sable(table, **published).loss,
    }
    return race("Debutanizer in `backtest`, XVSelect with correction", "MAE", len(table), works)[0]


def early_and_late(algorithm: Algorithm[Any], batches: Sequence[Batch]) -> tuple[list[float], list[float]]:
    """Milliseconds per batch and the largest state in kB, in an early and a late pass of a stream."""
    adapter = StrategyAdapter(algorithm, *AUTOMATED)
    state: StrategyState | None = None
    works, sizes = [], []
    for number in range(1, LATE_PASS + 1):
        if number not in (EARLY_PASS, LATE_PASS):
            state = feed(adapter, batches, state)
            continue
        works.append(partial(feed, adapter, batches, state))
        sizes.append(0.0)
        for batch in batches:
            state = feed(adapter, [batch], state)
            sizes[-1] = max(sizes[-1], len(snapshot.dumps(state)) / 1e3)
    return [1e3 * seconds / len(batches) for seconds in in_turns(works)[0]], sizes


def growth() -> float:
    """Print time and size as a stream repeats, and give the worst ratio with the default learners."""
    power = batches_of(real_stream("power_italy"), BATCH_SIZE)
    cases = {name: (algorithm, power) for name, algorithm in CLASSIFIERS.items()}
    for name in ("debutanizer", "catalyst"):
        table = table_of(f"regression/{name}")
        whole = Batch(table.values, np.array(table.targets))
        stops = range(BATCH_SIZE, len(whole) + 1, BATCH_SIZE)
        cases[f"SABLE, {name}"] = Sable(), [whole.take(slice(stop - BATCH_SIZE, stop)) for stop in stops]
    trees = {"bPL, Hoeffding trees": (Paired(learner="hoeffding-tree"), power)}
    rows, worst = [], 0.0
    for name, case in (cases | trees).items():
        (fast, slow), (small, large) = early_and_late(*case)
        worst = worst if name in trees else max(worst, slow / fast, large / small)
        rows.append(
            [name, f"{fast:.1f}, {slow:.1f}", f"{slow / fast:.2f}", f"{small:.0f}, {large:.0f}", f"{large / small:.2f}"]
        )
    title = f"Passes {EARLY_PASS} and {LATE_PASS} of a stream (classifiers: Power Italy), XVSelect with correction"
    print_table(title, ["", "ms per batch", "Ratio", "Largest state, kB", "Ratio"], rows)
    return worst


def main() -> None:
    price, (alone, in_backtest) = price_of_automation(), dwm_against_river()
    regressor, worst = sable_against_river(), growth()
    rows = [
        ("bDWM, XVSelect with correction against Custom: at most 12", price, price <= 12),
        ("bDWM against LeveragingBagging: at least 3", alone, alone >= 3),
        ("The same with all that `backtest` does", in_backtest, in_backtest >= 3),
        ("SABLE against ARFRegressor: at least 1", regressor, regressor >= 1),
        ("Growth on ten times the stream, default learners: at most 1.5", worst, worst <= 1.5),
    ]
    print_table(
        "Targets", ["", "Times", "Met"], [(name, f"{got:.2f}", "yes" if met else "no") for name, got, met in rows]
    )
