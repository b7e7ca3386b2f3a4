"""What the default regressor is compared with: LightGBM on lagged inputs, and River's forest."""

from itertools import pairwise

import lightgbm
import numpy as np
from river import forest

from benchmarks.common import river_run
from trimtab.base.arrays import Floats, Ints

_LAGS = (0, 1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 544)
_FIRST_LABELS = 10
_GROWTH = 1.1
_TREES = 120
# Small trees on few features each, as suits a few hundred labels.
_SETTINGS = {"learning_rate": 0.08, "num_leaves": 8, "min_data_in_leaf": 4, "feature_fraction": 0.3, "max_bin": 31}


def _lagged(x: Floats, rows: Ints) -> Floats:
    known = np.nan_to_num(x - np.nanmean(x, axis=0))
    sums = np.concatenate([np.repeat(known[:1], _LAGS[-1], axis=0), known]).cumsum(axis=0)
    ends = rows + _LAGS[-1]
    return np.hstack([(sums[ends - near] - sums[ends - far]) / (far - near) for near, far in pairwise(_LAGS)])


def boosted_error(x: Floats, labelled: Ints, labels: Floats, late: int, scored: Ints, truth: Floats) -> float:
    """LightGBM's MAE, refitted whenever the labels have grown by a tenth.

    It sees each tag over 14 bands of lags, and the last label. It fits either the label or its change since the last,
    and gets the better of the two in hindsight.
    """

    def inputs(rows: Ints) -> tuple[Floats, Floats, Ints]:
        arrived = np.searchsorted(labelled + late, rows)
        last = labels[np.maximum(arrived - 1, 0)]
        return np.column_stack([_lagged(x, rows), last]), last, arrived

    (known, known_last, _), (asked, asked_last, arrived) = inputs(labelled), inputs(scored)
    counts = np.unique(np.round(_FIRST_LABELS * _GROWTH ** np.arange(100)).astype(int))
    fits = counts[np.maximum(np.searchsorted(counts, arrived, "right") - 1, 0)]
    errors = []
    for share in (0, 1):
        said = share * asked_last
        for count in np.unique(fits):
            table = lightgbm.Dataset(known[:count], (labels - share * known_last)[:count])
            model = lightgbm.train({**_SETTINGS, "min_data_in_bin": 1, "verbose": -1, "num_threads": 1}, table, _TREES)
            said[fits == count] += np.asarray(model.predict(asked[fits == count], num_threads=1))
        errors.append(float(np.abs(said - truth).mean()))
    return min(errors)


def river_forest(x: Floats, y: Floats, size: int) -> tuple[float, float]:
    """ARFRegressor's rows per CPU second, and its MAE after the first batch."""
    seconds, predicted = river_run(forest.ARFRegressor(seed=0), x, y, size)
    return len(y) / seconds, float(np.abs(predicted - y[size:]).mean())
