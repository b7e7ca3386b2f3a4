"""Table 3 of Bakirov et al., recomputed: how six strategies rank for each classifier, base learner and batch size."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.common import data_set, print_table
from trimtab.algorithms.bagging import Bagging
from trimtab.algorithms.blast import Blast
from trimtab.algorithms.dwm import Dwm
from trimtab.algorithms.paired import Paired
from trimtab.base.algorithm import Algorithm, Batch
from trimtab.base.arrays import Floats
from trimtab.evaluation.ranks import Ranking, rank
from trimtab.evaluation.streams import RECIPES, Stream, synthetic_stream
from trimtab.strategies.adapter import StrategyAdapter
from trimtab.strategies.mechanisms import Mechanisms, apply

STRATEGIES = ("BestAM", "BestAM+RC", "Custom", "Custom+RC", "XVSelect", "XVSelect+RC")
BATCH_SIZES = (10, 20, 50)
# In how many of the 21 settings the first strategy was significantly better, better, worse and significantly worse.
PUBLISHED = {
    ("XVSelect", "Custom"): (11, 6, 1, 3),
    ("XVSelect+RC", "Custom"): (10, 6, 3, 2),
    ("XVSelect", "BestAM"): (2, 5, 9, 5),
    ("XVSelect+RC", "BestAM"): (4, 2, 3, 12),
    ("XVSelect+RC", "XVSelect"): (1, 8, 11, 1),
    ("Custom+RC", "Custom"): (3, 9, 8, 1),
    ("BestAM+RC", "BestAM"): (4, 5.5, 8.5, 3),
}


@dataclass(frozen=True)
class Size:
    rows: int | None
    """Streams are cut after this many rows."""
    test_rows: int
    bagging_runs: int


REDUCED = Size(rows=1000, test_rows=3, bagging_runs=1)
FULL = Size(rows=None, test_rows=100, bagging_runs=100)


def real_stream(name: str) -> Stream:
    """A real stream is scored on its own rows, before they are learned."""
    x, labels = data_set(f"classification/{name}")
    y = np.unique(labels, return_inverse=True)[1]
    return Stream(x, y, x[:, None], y[:, None])


def authors_stream(test_rows: int) -> Stream:
    """Synthetic stream 1, the only one that the authors published. Its classes are 1 and 2."""
    x, y = data_set("classification/synthetic/01_hyperplane")
    test_x, test_y = data_set("classification/synthetic/01_hyperplane_test")
    return Stream(x, y - 1, test_x.reshape(len(x), -1, 2)[:, :test_rows], test_y.reshape(len(x), -1)[:, :test_rows] - 1)


def batches_of(stream: Stream, size: int, rows: int | None = None) -> list[Batch]:
    whole = Batch(stream.x[:rows], stream.y[:rows], int(stream.y.max()) + 1)
    return [whole.take(slice(start, start + size)) for start in range(0, len(whole) - size + 1, size)]


def models(algorithm: Algorithm[Any], batches: list[Batch]) -> Iterator[dict[str, Any]]:
    """After each batch, the model of every strategy, and of every single mechanism with and without correction.

    Correction goes on from the best candidate whichever was deployed, so one corrected run holds all the others.
    """
    mechanisms = Mechanisms(algorithm)
    adapters = {name: StrategyAdapter(algorithm, name, 0) for name in ("custom", "xvselect")}
    adapters["xvselect+RC"] = StrategyAdapter(algorithm, "xvselect", 1)
    runs = {name: adapter.learn_batch(None, batches[0]).state for name, adapter in adapters.items()}
    first = runs["custom"].deployed
    singles, memory = dict.fromkeys(mechanisms.choices, first), None
    yield dict.fromkeys([*runs, *singles, *(f"{name}+RC" for name in ("custom", *singles))], first)
    for batch in batches[1:]:
        runs = {name: adapters[name].learn_batch(state, batch).state for name, state in runs.items()}
        singles = {name: apply([mechanisms.chain(name)], state, batch)[0] for name, state in singles.items()}
        tree = runs["xvselect+RC"].tree
        assert tree is not None
        corrected = dict(zip(mechanisms.choices, tree.leaves, strict=True))
        choice, memory = algorithm.custom(tree.root, batch, memory)
        corrected["custom"] = corrected.get(choice) or apply([mechanisms.chain(choice)], tree.root, batch)[0]
        deployed = {name: state.deployed for name, state in runs.items()}
        yield deployed | singles | {f"{name}+RC": state for name, state in corrected.items()}


def error_rates(runs: list[Algorithm[Any]], stream: Stream, size: int, rows: int | None = None) -> Floats:
    """The error rate of each of STRATEGIES, averaged over the runs."""
    batches = batches_of(stream, size, rows)
    losses: dict[str, list[float]] = defaultdict(list)
    for algorithm in runs:
        mechanisms = Mechanisms(algorithm)
        for learned, named in enumerate(models(algorithm, batches[:-1]), 1):
            ahead = slice(learned * size, (learned + 1) * size)
            test = Batch(stream.test_x[ahead].reshape(-1, stream.x.shape[1]), stream.test_y[ahead].ravel())
            for name, loss in zip(named, mechanisms.losses(list(named.values()), test), strict=True):
                losses[name].append(loss)
    mean = {name: np.mean(values) for name, values in losses.items()}
    best = [min(mean[name + suffix] for name in runs[0].choices) for suffix in ("", "+RC")]
    return np.array([*best, *(mean[name + suffix] for name in ("custom", "xvselect") for suffix in ("", "+RC"))])


def settings(size: Size) -> dict[str, list[Algorithm[Any]]]:
    runs: dict[str, list[Algorithm[Any]]] = {}
    for short, learner in (("NB", "naive-bayes"), ("HT", "hoeffding-tree")):
        runs[f"bDWM {short}"] = [Dwm(learner=learner)]
        runs[f"bPL {short}"] = [Paired(learner=learner)]
        runs[f"bLB {short}"] = [Bagging(learner=learner, seed=seed) for seed in range(size.bagging_runs)]
    runs["bBLAST"] = [Blast({"standardise": False})]
    return runs


def tally(rankings: list[Ranking], first: int, second: int) -> Floats:
    """Counts in the order of PUBLISHED. A draw counts half on each side."""
    counts = np.zeros(4)
    for ranking in rankings:
        lead = ranking.mean_ranks[second] - ranking.mean_ranks[first]
        if ranking.differ(first, second):
            counts[0 if lead > 0 else 3] += 1
        else:
            counts[1:3] += (0.5, 0.5) if lead == 0 else (lead > 0, lead < 0)
    return counts


def main(size: Size) -> None:
    started = time.process_time()
    streams = [authors_stream(size.test_rows)]
    streams += [synthetic_stream(number, test_rows=size.test_rows) for number in RECIPES if number > 1]
    streams += [real_stream(name) for name in ("elec2", "power_italy")]
    rankings, rows = [], []
    for name, runs in settings(size).items():
        for batch_size in BATCH_SIZES:
            errors = np.array([error_rates(runs, stream, batch_size, size.rows) for stream in streams])
            rankings.append(rank(errors))
            pairs = zip(rankings[-1].mean_ranks, 1 - errors.mean(axis=0), strict=True)
            rows.append([name, batch_size, *(f"{place:.2f} ({accuracy:.1%})" for place, accuracy in pairs)])
            print(f"{len(rows)} of 21 after {time.process_time() - started:.0f} s:", *rows[-1], file=sys.stderr)
    title = f"Mean rank (and mean accuracy) over {len(streams)} streams"
    print_table(f"{title}; critical difference {rankings[0].critical_difference:.2f}", ["", "n", *STRATEGIES], rows)

    rows = []
    for (first, second), published in PUBLISHED.items():
        ours = tally(rankings, STRATEGIES.index(first), STRATEGIES.index(second))
        agree = (sum(ours[:2]) > sum(ours[2:])) == (sum(published[:2]) > sum(published[2:]))
        cells = (f"{count:g} ({theirs:g})" for count, theirs in zip(ours, published, strict=True))
        rows.append([f"{first} against {second}", *cells, "yes" if agree else "no"])
    header = ["Comparison", "Significantly better", "Better", "Worse", "Significantly worse", "Same majority"]
    print_table("Table 3: settings out of 21 (published)", header, rows)
    print(f"\n{size}; {(time.process_time() - started) / 60:.0f} CPU minutes.")
