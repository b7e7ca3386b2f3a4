"""`steady`, and what process knowledge is worth.

python -m benchmarks.steady [made-up | public]
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks import column
from benchmarks.common import as_table, data_set, print_table
from trimtab import Backtest, Table, backtest
from trimtab.base.arrays import Floats

SETS = ("catalyst", "debutanizer", "sulfur", "gas_turbine_nox", "gas_turbine_co", "tennessee_eastman")
SEEDS = range(3)
STEADY = {"algorithm": "steady"}


def slow(random: np.random.Generator, rows: int, tags: int, kept: float = 0.98) -> Floats:
    """Signals of unit variance that wander."""
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=(rows, tags)), axis=0)


def run(settings: Mapping[str, Any], tags: str, x: Floats, y: Floats, every: int, delay: int = 0) -> Backtest:
    table = Table(tuple(tags.split()), x, column.times_of(np.arange(len(x))), targets=y.tolist())
    return backtest({"task": "regression", **settings}, table, label_every=every, label_delay=delay)


def known_gains(seed: int) -> float:
    """The largest relative error of a gain, with correlated tags, a drifting level and 120 noisy labels."""
    random, gains = np.random.default_rng(seed), np.array([3.0, -0.2, 40.0])
    z = slow(random, 6000, 5)
    x = (z + 0.7 * z[:, :1]) * [1, 10, 0.03, 1, 1] + [80, 400, 1, 0, 0]
    y = x[:, :3] @ gains + np.linspace(0, 4, 6000) + random.normal(0, 0.3, 6000)
    bounds = {"A": [0, None], "B": [-1, 0]}
    found = run(STEADY | {"params": {"gains": bounds}}, "A B C D E", x, y, 50, 25).equation().gains
    return float(np.abs(np.array([found[tag] for tag in "ABC"]) / gains - 1).max())


def largest_step(seed: int) -> float:
    """Over `bias_step` / `ramp`, once the inputs stand still while the lab jumps about."""
    random = np.random.default_rng(seed)
    x = slow(random, 3000, 2)
    x[1000:] = x[1000]
    y = x @ [3, -2] + random.normal(0, 0.1, 3000) + np.repeat(random.normal(0, 3, 30), 100) * (np.arange(3000) > 1000)
    result = run(STEADY | {"params": {"bias_step": 0.5, "ramp": 20}}, "A B", x, y, 10)
    return float(np.abs(np.diff(result.predicted[1000:])).max() / (0.5 / 20))


def designed_over_plain(seed: int, settings: Mapping[str, Any]) -> tuple[float, float]:
    """The target is the exponential of a ratio plus a grade's offset. Also gives the error over that of its noise."""
    random = np.random.default_rng(seed)
    flows = np.exp(0.25 * slow(random, 6000, 2)) * [200, 100]
    grade = np.repeat(random.integers(0, 3, 30), 200)
    y = np.exp(-1.2 * flows[:, 0] / flows[:, 1] + np.array([2, 3, 2.4])[grade] + random.normal(0, 0.02, 6000))
    design = {"derived": {"RATIO": "REFLUX / FEED"}, "transform": "log", "input": {"categories": ["GRADE"]}}
    designed, plain = (
        run(given, "REFLUX FEED GRADE", np.column_stack([flows, grade]), y, 10, 5).loss
        for given in ({**settings, **design}, settings)
    )
    return designed / plain, designed / (0.02 * np.sqrt(2 / np.pi) * y[1200:].mean())


def with_analyser(seed: int, settings: Mapping[str, Any]) -> list[float]:
    """MAE of both together, of the lab alone, and of the analyser alone: as it reads, and as a model's target."""
    random, rows = np.random.default_rng(seed), np.arange(12_000)
    x = slow(random, len(rows), 2, 0.99)
    y = 10 + x @ [2, -1] + slow(random, len(rows), 1, 0.997)[:, 0]
    sampled = y + np.linspace(0, 1.5, len(rows)) + random.normal(0, 0.1, len(rows))
    reading = sampled[np.maximum(rows // 10 * 10 - 15, 0)]
    analyser = {"analyser": {"tag": "AI", "dead_time": "15m"}}
    both = run({**settings, **analyser}, "A B AI", np.column_stack([x, reading]), y, 160, 40)
    answers = [
        both.predicted,
        run(settings, "A B", x, y, 160, 40).predicted,
        reading,
        run(settings, "A B", x, sampled, 10, 15).predicted,
    ]
    return [float(np.abs(answer - y)[both.scored].mean()) for answer in answers]


def made_up() -> None:
    lines = [
        ["Largest error of a known gain", f"{max(map(known_gains, SEEDS)):.1%}"],
        ["Largest step over `bias_step` / `ramp`", f"{max(map(largest_step, SEEDS)):.3f}"],
    ]
    for name, settings in (("steady", STEADY), ("auto", {})):
        plain, noise = np.max([designed_over_plain(seed, settings) for seed in SEEDS], axis=0)
        lines.append([f"`{name}`: MAE with the design, over that without", f"{plain:.2f}"])
        lines.append([f"`{name}`: the same, over the noise's own", f"{noise:.2f}"])
    print_table("Made-up plants, the worst of three", ["Measure", "Result"], lines)
    print_table(
        "MAE with a drifting analyser",
        ["Algorithm", "Both", "Lab alone", "The analyser's reading", "Analyser as target"],
        (
            [name, *(f"{mae:.2f}" for mae in np.mean([with_analyser(seed, settings) for seed in SEEDS], axis=0))]
            for name, settings in (("`steady`", STEADY), ("`auto`", {}))
        ),
    )


def public() -> None:
    lines = []
    for name in SETS:
        table, ratios = as_table(*data_set(f"regression/{name}", 6000)), []
        for every in (10, 50):
            for settings in (STEADY, {}):
                result = backtest({"task": "regression", **settings}, table, label_every=every, label_delay=every // 2)
                ratios.append(result.loss / result.summary()["baselines"]["static_bias"])
        lines.append((name, ratios))
    lines.append(("Geometric mean", list(np.exp(np.log([ratios for _, ratios in lines]).mean(axis=0)))))
    print_table(
        "MAE over that of a fixed regression with a bias update",
        ["Set", "`steady`, 1 in 10", "`auto`", "`steady`, 1 in 50", "`auto`"],
        ([name, *(f"{ratio:.2f}" for ratio in ratios)] for name, ratios in lines),
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["made-up", "public"]:
        {"made-up": made_up, "public": public}[part]()
