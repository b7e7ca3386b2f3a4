"""How each tag usually reads, and how much it matters to the model."""

from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record
from trimtab.base.spikes import without_spikes

MEAN, SPREAD, LOW, HIGH, MARGIN, TOLERANCE, LONGEST_RUN, GAIN = range(8)

_TOLERATED = 2.5
"""Times the residual that nine rows in ten stay within: four standard deviations, if residuals are normal."""
_RUNS_TOLERATED, _SHORTEST_STUCK = 3, 5
_YOUTH = 15
_HEADROOM = 1.6


@record("verdicts.norms")
class Norms:
    table: Floats
    """A column for each tag, in its own units. A tag that never moved has a SPREAD of 0, and is not judged.

    A reading may lie MARGIN beyond LOW or HIGH, differ by TOLERANCE from what the other tags imply, and repeat for
    LONGEST_RUN rows. GAIN is how far one unit of the tag moves the prediction, as a multiple of `yardstick`.
    """
    precision: Floats
    """The inverse of the tags' correlation matrix."""
    yardstick: float
    """The move of a prediction that matters: the usual half-width of its interval, or a change of probability."""
    lags: Floats
    tails: Floats
    """(tags, lags): the share of a tag's gain that comes from readings at least that many rows old."""
    widenings: int = 0
    """How often the lab has borne out a doubtful row."""

    def residuals(self, x: Floats) -> Floats:
        """How far each reading is above what the other tags imply."""
        spread = self.table[SPREAD]
        standard = (x - self.table[MEAN]) / np.where(spread > 0, spread, np.inf)
        return np.asarray(standard @ self.precision * (spread / self.precision.diagonal()))

    def widened(self, x: Floats, runs: Floats) -> "Norms":
        """With room for rows that the lab has shown to be real."""
        table = self.table.copy()
        # A plant that is on the move goes further.
        table[LOW] -= _HEADROOM * np.maximum(table[LOW] - x.min(axis=0), 0)
        table[HIGH] += _HEADROOM * np.maximum(x.max(axis=0) - table[HIGH], 0)
        table[TOLERANCE] = np.maximum(table[TOLERANCE], _HEADROOM * np.abs(self.residuals(x)).max(axis=0))
        table[LONGEST_RUN] = np.maximum(table[LONGEST_RUN], _RUNS_TOLERATED * runs.max(axis=0))
        return replace(self, table=table)


def fit_norms(x: Floats, runs: Floats, label_gaps: int, earlier: Norms | None, unseen: int) -> Norms:
    """From a sample of good rows that spans so many gaps between labels, still without gains.

    A fit flatters its own rows, so tolerances also go by how `earlier` did on the last `unseen` ones.
    """
    x = without_spikes(x)
    mean, low, high = x.mean(axis=0), x.min(axis=0), x.max(axis=0)
    centred = x - mean
    covariance = centred.T @ centred / len(x)
    spread = np.where(high > low, np.sqrt(covariance.diagonal()), 0.0)
    norms = _from_covariance(mean, spread, covariance, 0.01 + 1 / min(len(x), 5 * label_gaps + 5))
    table = norms.table
    # A young sample has seen little of what the plant does.
    table[LOW], table[HIGH], table[MARGIN] = low, high, spread * (1 + _YOUTH / (label_gaps + 1))
    table[TOLERANCE] = _TOLERATED * _quantile(np.abs(norms.residuals(x)), 0.9) * (1 + _YOUTH / 5 / (label_gaps + 1))
    if earlier is not None and unseen:
        lately = _TOLERATED * _quantile(np.abs(earlier.residuals(x[-unseen:])), 0.9)
        before = np.where(np.isfinite(earlier.table[TOLERANCE]), earlier.table[TOLERANCE], 0.0)
        share = min(2 * unseen / len(x), 1.0)
        table[TOLERANCE] = np.maximum(table[TOLERANCE], share * lately + (1 - share) * before)
    # A switch has no in-between for the other tags to imply, and may stand for as long as it likes.
    switches = ((x == low) | (x == high)).all(axis=0)
    table[LONGEST_RUN] = np.maximum(_RUNS_TOLERATED * _quantile(runs, 0.98), _SHORTEST_STUCK)
    table[TOLERANCE, switches] = table[LONGEST_RUN, switches] = np.inf
    return norms


def assumed_norms(mean: Floats, covariance: Floats) -> Norms:
    """For a version that was stored without norms, from the moments that it has. A NaN run means unknown."""
    variance = covariance.diagonal()
    spread = np.sqrt(np.where(variance > 1e-24 * mean**2, variance, 0.0))
    norms = _from_covariance(mean, spread, covariance, 0.02)
    table = norms.table
    table[LOW], table[HIGH], table[MARGIN] = mean - 3.5 * spread, mean + 3.5 * spread, 1.5 * spread
    table[TOLERANCE], table[LONGEST_RUN] = 6 * spread / np.sqrt(norms.precision.diagonal()), np.nan
    return norms


def _from_covariance(mean: Floats, spread: Floats, covariance: Floats, ridge: float) -> Norms:
    scale = np.where(spread > 0, spread, np.inf)
    correlation = covariance / scale / scale[:, None]
    np.fill_diagonal(correlation, 1 + ridge)
    table = np.zeros((GAIN + 1, len(mean)))
    table[MEAN], table[SPREAD] = mean, spread
    precision = np.ascontiguousarray(np.linalg.inv(correlation), np.float64)
    return Norms(table=table, precision=precision, yardstick=np.nan, lags=np.zeros(1), tails=np.zeros((len(mean), 1)))


def _quantile(values: Floats, share: float) -> Floats:
    return np.asarray(np.sort(values.T, axis=1)[:, int(share * len(values))])
