"""Whether `ok` can be trusted, and whether a healthy plant stays quiet.

Usage: python -m benchmarks.trust [healthy] [faults] [wide] [bias] [classes] [risk] [speed]; all parts by default.
Add any of [own] [held] [noisy] for only those row rates.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import as_table, cpu_seconds, data_set, print_table
from benchmarks.trust_plants import RATES, SETS, Life, Plant, public, simulated
from trimtab.base.arrays import Floats
from trimtab.base.rows import Predictions, Rows
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine
from trimtab.evaluation.backtest import backtest
from trimtab.inputs.model import SPREAD

ROWS = 4000
"""Of each set, at its own rate."""
FAULT_GAPS, AFTER_GAPS, BIAS_LABS = 20, 4, 8
_FORK_SHARES = (0.4, 0.5, 0.6, 0.7, 0.8)

FAULTS: dict[str, Callable[[Floats, float], Floats]] = {
    "zero": lambda readings, spread: 0 * readings,
    "code -9999": lambda readings, spread: 0 * readings - 9999,
    "step of 3 sd": lambda readings, spread: readings + 3 * spread,
    "stuck": lambda readings, spread: 0 * readings + readings[0],
    "missing": lambda readings, spread: np.nan * readings,
    "ramp to 4 sd": lambda readings, spread: readings + np.linspace(0, 4 * spread, len(readings)),
}
_PAIRS = {"two: step and stuck": ("step of 3 sd", "stuck"), "two: zero and step": ("zero", "step of 3 sd")}


class Healthy(NamedTuple):
    life: Life
    forks: list[Life]


def rates() -> Sequence[str]:
    return [rate for rate in RATES if rate.split()[-1] in sys.argv] or RATES


def start(plant: Plant, judged: bool = True) -> Life:
    engine = Engine(resolve({"task": "regression"}), plant.tags, judged=judged)
    return Life(plant, engine, engine.start())


def lived(plant: Plant) -> Healthy:
    life, forks = start(plant), []
    for share in _FORK_SHARES:
        forks.append(life.run(int(share * len(plant.x)) // plant.gap * plant.gap + plant.delay).fork(plant))
    return Healthy(life.run(len(plant.x)), forks)


@cache
def healthy_set(name: str, rate: str) -> Healthy:
    return lived(public(name, rate, ROWS))


@cache
def healthy_column(tags: int) -> Healthy:
    return lived(simulated(90, tags) if tags == 40 else simulated(14, tags, gap=100))


def values(block: Predictions) -> Floats:
    return block.value


def marked(block: Predictions) -> Floats:
    return np.asarray((block.status != 0) & np.isfinite(block.value), np.float64)


def half_widths(block: Predictions) -> Floats:
    return (block.bounds[1] - block.bounds[0]) / 2


def named(block: Predictions) -> Floats:
    return np.full(len(block), -1.0) if block.faults is None else block.faults.astype(np.float64)


def quiet_figures(life: Life) -> tuple[float, float, int, int]:
    """% of the rows after the first fifth that were doubtful and warned of; the warnings; the labels."""
    count = len(life.plant.x)
    standing = np.zeros(count)
    for change in life.changes:
        standing[change.row :] += 1 if change.opened else -1
    doubtful, warned = life.column(marked)[count // 5 :], standing[count // 5 :] > 0
    opened = sum(change.opened for change in life.changes)
    return 100 * doubtful.mean(), 100 * warned.mean(), opened, count // life.plant.gap


def error_ratio(life: Life) -> float:
    """MAE over that of the same model without verdicts."""
    plant, plain = life.plant, start(life.plant, judged=False).run(len(life.plant.x))
    ours, theirs = (np.nanmean(np.abs(one.column(values) - plant.y)[len(plant.y) // 5 :]) for one in (life, plain))
    return float(ours / theirs)


def healthy() -> None:
    for rate in rates():
        lives = [healthy_set(name, rate).life for name in SETS]
        figures = np.array([(*quiet_figures(life), error_ratio(life)) for life in lives])
        lines: list[tuple[Any, ...]] = [(life.plant.name, *row) for life, row in zip(lives, figures, strict=True)]
        ratio = np.exp(np.log(figures[:, 4]).mean())
        lines.append(("**All**", *figures[:, :2].mean(axis=0), *figures[:, 2:4].sum(axis=0), ratio))
        if rate == "own":
            lines.append(("Simulated column", *quiet_figures(life := healthy_column(40).life), error_ratio(life)))
        print_table(
            f"Healthy data, rate: {rate}",
            ("Data", "Doubtful %", "Warned %", "Warnings for 100 labels", "MAE over no verdicts"),
            ((name, f"{a:.1f}", f"{b:.1f}", f"{100 * c / d:.2f}", f"{e:.3f}") for name, a, b, c, d, e in lines),
        )


def injected(fork: Life, labelled: bool, strongest: int) -> Iterator[tuple[str, Counter[str]]]:
    """Each fault in one of the two strongest tags, and the harmless ones in the weakest, beside a run without."""
    plant, first, known = fork.plant, fork.state.last_row + 1, fork.state.predictor.inputs
    span = slice(first, first + FAULT_GAPS * plant.gap)
    stop = span.stop + AFTER_GAPS * plant.gap
    if known is None or known.sensitivity is None or stop > len(plant.x):
        return
    moving = np.flatnonzero(known.model.table[SPREAD])
    order = moving[np.argsort(-(known.sensitivity.gains * known.model.table[SPREAD])[moving])].tolist()
    tag, other = order[strongest], order[1 - strongest]
    cases = {name: {tag: name} for name in FAULTS}
    cases |= {name: dict(zip((tag, other), pair, strict=True)) for name, pair in _PAIRS.items()}
    cases |= {f"weakest: {name}": {order[-1]: name} for name in ("zero", "stuck")}
    clean = fork.fork(plant).run(stop, labelled)
    for case, faults in cases.items():
        x = plant.x[:stop].copy()
        for column, name in faults.items():
            x[span, column] = FAULTS[name](x[span, column], float(np.nanstd(x[:first, column])))
        faulty = fork.fork(replace(plant, x=x)).run(stop, labelled)
        move = np.abs(faulty.column(values) - clean.column(values)) / clean.column(half_widths)
        flagged, during = faulty.column(marked) > 0, np.arange(len(move)) < FAULT_GAPS * plant.gap
        new = flagged & (clean.column(marked) == 0)
        kinds = {
            "moved": during & (move > 2),
            "caught": during & (move > 2) & flagged,
            "moved after": ~during & (move > 2),
            "caught after": ~during & (move > 2) & flagged,
            "marked": new,
            "named": new & np.isin(faulty.column(named), list(faults)),
            "unmoved": move < 1,
            "needless": new & (move < 1),
        }
        yield case, Counter({kind: int(rows.sum()) for kind, rows in kinds.items()})


def fault_table(title: str, lives: Sequence[Healthy]) -> None:
    totals: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for one in lives:
        for strongest, fork in enumerate(one.forks[1::2]):
            for labelled in (True, False):
                for case, counts in injected(fork, labelled, strongest):
                    for name in ("weakest",) if case.startswith("weakest") else (case, "**All**"):
                        totals[name, labelled].update(counts)

    def share(name: str, part: str, whole: str) -> list[str]:
        both = (totals[name, labelled] for labelled in (True, False))
        return [f"{100 * one[part] / one[whole]:.1f} ({one[whole]:,})" if one[whole] else "none" for one in both]

    lines = [
        (name, *share(name, "caught", "moved"), *share(name, "named", "marked"))
        for name in (*FAULTS, *_PAIRS, "**All**")
    ]
    lines.append(("Moved after the sensor's return", *share("**All**", "caught after", "moved after"), "", ""))
    lines.append(("Unmoved by the weakest tag, yet marked", *share("weakest", "needless", "unmoved"), "", ""))
    header = ("Fault", "Moved rows marked, labels go on", "Labels stop", "Rightly named, labels go on", "Labels stop")
    print_table(f"{title}: % (of so many rows)", header, lines)


def faults() -> None:
    for rate in rates():
        fault_table(f"Sensor faults, rate: {rate}", [healthy_set(name, rate) for name in SETS])


def wide() -> None:
    fault_table("Sensor faults in the simulated column with 200 tags", [healthy_column(200)])
    print(
        "\nWith no fault: {:.1f}% doubtful, {:.1f}% warned, {} warnings for {} labels.".format(
            *quiet_figures(healthy_column(200).life)
        )
    )


def bias() -> None:
    lines = []
    for rate in rates():
        warned: dict[bool, list[bool]] = {True: [], False: []}
        lasting = []
        for fork in (fork for name in SETS for fork in healthy_set(name, rate).forks):
            plant, first, known = fork.plant, fork.state.last_row + 1, fork.state.predictor.inputs
            has_interval = bool(fork.watch.labs.half_widths)
            if not (known and has_interval) or fork.watch.standing or first + BIAS_LABS * plant.gap > len(plant.x):
                continue
            for sign in (1, -1):
                biased = replace(plant, y=plant.y + sign * 3 * known.yardstick * (np.arange(len(plant.y)) >= first))
                for frozen in warned:
                    life = fork.fork(biased, frozen).run(first + BIAS_LABS * plant.gap)
                    warned[frozen].append(any(change.finding.kind == "lab_disagrees" for change in life.changes))
                left = (biased.y[first:][: BIAS_LABS * plant.gap] - life.column(values))[-plant.gap :]
                if not warned[False][-1]:
                    lasting.append(abs(left.mean()) > known.yardstick)
        shares = (f"{100 * np.mean(warned[frozen]):.0f}" for frozen in warned)
        lines.append((rate, len(warned[True]), *shares, f"{100 * sum(lasting) / len(warned[False]):.0f}"))
    header = ("Rate", "Cases", "Frozen model", "Adapting model", "Adapting: unwarned, and still off by a half-width")
    print_table(f"A bias of three half-widths, warned of within {BIAS_LABS} labs: %", header, lines)


def classes() -> None:
    lines = []
    for name in ("elec2", "power_italy", "occupancy", "gas_sensor_drift"):
        table = as_table(*data_set(f"classification/{name}", ROWS))
        new = backtest({"task": "classification"}, table, label_every=10)
        shares = (f"{100 * new.summary()[share]:.1f}" for share in ("doubtful_share", "warned_share", "accuracy"))
        lines.append((name, *shares, new.labels_refused))
    header = ("Data", "Doubtful %", "Warned %", "Accuracy %", "Labels refused")
    print_table("Classifiers on healthy data, a label in 10", header, lines)


def risk() -> None:
    lines, bands = [], defaultdict(list)
    for name in SETS:
        x, y = data_set(f"regression/{name}", ROWS)
        config = {"task": "regression", "spec": {"high": float(np.quantile(y, 0.85))}}
        report = backtest(config, as_table(x, y), label_every=10, label_delay=5).summary()["off_spec"]
        lines.append((name, f"{report['brier']:.3f}", f"{report['brier_last_label']:.3f}"))
        for band in report["calibration"]:
            bands[band["from"], band["to"]].append((band["labels"], band["predicted"], band["observed"]))
    print_table("Off-spec risk, with the limit at the 85th percentile", ("Data", "Brier", "Last lab result"), lines)
    calibration = []
    for (low, high), found in sorted(bands.items()):
        rows, *shares = np.array(found).T
        calibration.append(
            (
                f"{low:.0%} to {high:.0%}",
                f"{rows.sum():,.0f}",
                *(f"{np.average(one, weights=rows):.1%}" for one in shares),
            )
        )
    print_table("Calibration", ("Risk", "Rows", "Predicted", "Came true"), calibration)


def speed() -> None:
    def row_by_row(life: Life, judged: bool) -> None:
        """As the service: once in the request, and once more in the worker, which also keeps the warnings."""
        engine, state, watch = Engine(life.engine.config, life.plant.tags, judged=judged), life.state, life.watch
        for row in range(state.last_row + 1, state.last_row + 101):
            rows = Rows(row, engine.tags, life.plant.x[row : row + 1], None, np.zeros(1, np.uint8))
            engine.predict(state.predictor, state.histories, rows)
            step, issued, _ = engine.observe(state, rows)
            state = step.state
            if judged:
                watch = watch.after_rows(issued)[0].after_findings(engine.findings(state))[0]

    def whole(plant: Plant, judged: bool) -> None:
        start(plant, judged).run(len(plant.x))

    column = simulated(12, 50)
    jobs = {
        "One row of 50 tags a call": (partial(row_by_row, start(column).run(len(column.x) - 100)), 15),
        "Column of 50 tags, a label in 480": (partial(whole, column), 3),
        "Sulfur, a label in 10": (partial(whole, public("sulfur", "own", 2500)), 3),
        "Tennessee Eastman, a label in 10": (partial(whole, public("tennessee_eastman", "own", 2500)), 3),
    }
    lines = []
    for name, (job, repeats) in jobs.items():
        seconds = np.array([[cpu_seconds(partial(job, judged))[0] for judged in (True, False)] for _ in range(repeats)])
        lines.append((name, f"{np.median(seconds[:, 0] / seconds[:, 1]) - 1:+.0%}"))
    print_table("CPU with verdicts and warnings, over the same engine without", ("Work", "More"), lines)


PARTS = (healthy, faults, wide, bias, classes, risk, speed)

if __name__ == "__main__":
    for part in [part for part in PARTS if part.__name__ in sys.argv] or PARTS:
        part()
