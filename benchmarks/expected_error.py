"""How well the error is foreseen once lab results stop, beside the last known error and NannyML's loss estimation.

Usage: python -m benchmarks.expected_error
NannyML needs older versions of some packages, so install it in an environment of its own. Without it, it is left out.
"""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.trust import start
from benchmarks.trust_plants import Plant, public
from trimtab.base.arrays import Floats, Ints
from trimtab.output.off_spec import t_quantile

SETS = ("catalyst", "debutanizer", "sulfur", "gas_turbine_nox", "gas_turbine_co", "tennessee_eastman")
ROWS, CHUNK, KNOWN_LABELS, LEVEL = 3000, 200, 50, 0.9


def by_nannyml(plant: Plant, predicted: Floats, labelled: Ints, later: Ints) -> Floats:
    frame = pd.DataFrame(plant.x, columns=list(plant.tags)).assign(predicted=predicted, target=plant.y)
    estimator = import_module("nannyml").DLE(
        feature_column_names=list(plant.tags),
        y_pred="predicted",
        y_true="target",
        metrics=["mae"],
        chunk_size=CHUNK,
        hyperparameters={"verbose": -1},
    )
    estimator.fit(frame.iloc[labelled].reset_index(drop=True))
    found = estimator.estimate(frame.iloc[later].drop(columns="target").reset_index(drop=True))
    return np.asarray(found.filter(period="analysis").to_df()["mae", "value"], float)


def measured(plant: Plant) -> list[float]:
    """Coverage; then for each estimate, the mean factor by which it is off."""
    stop = len(plant.x) // 3
    life = start(plant).run(stop).run(len(plant.x), labelled=False)
    predicted = life.column(lambda block: block.value)
    lower, upper = life.column(lambda block: block.bounds[0]), life.column(lambda block: block.bounds[1])
    errors, later = np.abs(plant.y - predicted), np.arange(stop, len(plant.x) - (len(plant.x) - stop) % CHUNK)
    labelled = np.arange(plant.gap - 1, stop - plant.delay, plant.gap)
    labelled = labelled[np.isfinite(errors[labelled])]
    true, ours = (each[later].reshape(-1, CHUNK).mean(axis=1) for each in (errors, (upper - lower) / 2))
    estimates = [ours / t_quantile(LEVEL), errors[labelled[-KNOWN_LABELS:]].mean()]
    if find_spec("nannyml"):
        estimates.append(by_nannyml(plant, predicted, labelled, later))
    coverage = ((plant.y >= lower) & (plant.y <= upper))[later].mean()
    return [100 * coverage, *(np.exp(np.abs(np.log(each / true)).mean()) for each in estimates)]


def main() -> None:
    figures = np.array([measured(public(name, "own", ROWS)) for name in SETS])
    lines = zip((*SETS, "Mean"), (*figures, figures.mean(axis=0)), strict=True)
    print_table(
        "Labels stop after a third: the intervals' coverage, and the factor by which each estimate of the MAE is off",
        ("Set", "Coverage, %", "Trimtab", "Last known error", "NannyML")[: 1 + figures.shape[1]],
        [(name, f"{line[0]:.0f}", *(f"{factor:.2f}" for factor in line[1:])) for name, line in lines],
    )


if __name__ == "__main__":
    main()
