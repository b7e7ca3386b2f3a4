"""How often validation fails a sound model, and how often it fails one with a bias of one error deviation.

Usage: python -m benchmarks.validation
"""

import numpy as np

from benchmarks import column
from benchmarks.common import as_table, data_set, print_table
from benchmarks.trust_plants import SETS
from trimtab.base.config import ModelConfig
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.backtest_result import Backtest
from trimtab.evaluation.validity import validate
from trimtab.labels.scores import Scored

CONFIG = ModelConfig(task="regression")
LABS, SETTLED, SEEDS, DAYS = 30, 30, 4, 100


def pairs_of(result: Backtest, rows: slice) -> list[Scored]:
    """The sampled rows, once the model has had its first results."""
    lab, predicted, upper = (each[rows] for each in (result.truth, result.predicted, result.upper))
    pairs = zip(lab[1:], predicted[1:], upper[1:], lab, strict=False)
    return [Scored(y, guess, top - guess, last, last) for y, guess, top, last in pairs if np.isfinite(y + top)][
        SETTLED:
    ]


def failed(periods: list[list[Scored]]) -> str:
    return f"{np.mean([validate(period, CONFIG).verdict == 'fail' for period in periods]):.1%}"


def line(name: str, lives: list[list[Scored]]) -> tuple[str, ...]:
    periods, biased = [], []
    for pairs in lives:
        deviation = float(np.std([float(pair.value) - float(pair.predicted or 0) for pair in pairs], ddof=1))
        for at in range(0, len(pairs) - LABS + 1, LABS // 3):
            periods.append(period := pairs[at : at + LABS])
            for bias in (deviation, -deviation):
                biased.append([pair._replace(predicted=float(pair.predicted or 0) + bias) for pair in period])
    return name, f"{len(periods):,}", failed(periods), failed(biased), failed(lives)


def on_the_column(seed: int) -> list[Scored]:
    record = column.simulate(DAYS, seed)
    return pairs_of(
        backtest(CONFIG, record.readings, lab=record.lab), slice(column.LAB_EVERY - 1, None, column.LAB_EVERY)
    )


def on_public_data(name: str) -> list[Scored]:
    table = as_table(*data_set(f"regression/{name}", 3000))
    return pairs_of(backtest(CONFIG, table, label_every=10, label_delay=5), slice(9, None, 10))


if __name__ == "__main__":
    lines = [line("Simulated column", [on_the_column(seed) for seed in range(SEEDS)])]
    public = {name: pairs for name in SETS if len(pairs := on_public_data(name)) >= LABS}
    lines += [*(line(name, [pairs]) for name, pairs in public.items()), line("All public sets", list(public.values()))]
    print_table(f"Periods of {LABS} lab results that fail", ("Data", "Periods", "Sound", "Biased", "Whole run"), lines)
