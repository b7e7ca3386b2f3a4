"""What the inputs normally look like, and how far a row departs from that.

One principal-component model gives all three statistics. Hotelling's T² is the distance along the main axes, and the
squared prediction error (SPE) is what they leave. A tag's residual is its departure from what the other tags imply, in
standard deviations of that departure. A *trace* has a row for each input row: the smoothed T², SPE and residuals.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from trimtab.arrays import Floats, compiled
from trimtab.snapshot import record

T2, SPE, TAGS = 0, 1, 2
"""The columns of a trace: the residuals start at `TAGS`."""

BLOCK = 50

_GAIN = 0.05
_RIDGE = 0.01
_MAIN_VARIANCE = 0.9
_MOST_AXES = 40

_FURTHEST = 10.0
_LEAST_TAG_LIMIT = 3.0
_MARGIN = 1.5
_REDUNDANT = 0.8


@record("monitor-repair")
class Repair:
    """Replaces one tag by its expected value, given the others."""

    tag: int
    centre: Floats
    slopes: Floats
    """0 for the tag itself."""

    def apply(self, x: Floats) -> Floats:
        repaired = x.copy()
        repaired[:, self.tag] = self.centre[self.tag] + ((x - self.centre) * self.slopes).sum(axis=1)
        return repaired


@record("monitor-reference")
class Reference:
    centre: Floats
    scale: Floats
    """1 over each tag's standard deviation; 0 for a constant tag, which is ignored."""
    axes: Floats
    """(axes, M), largest variance first."""
    variances: Floats
    """Along each axis, and last along every direction that the axes leave out; with the ridge added."""
    main: int
    """The number of axes in T²."""
    residual_scale: Floats
    """1 over the root of the precision matrix's diagonal."""
    limits: Floats
    """For each column of a trace."""
    row_limits: Floats
    """For the T² and SPE of a single row."""

    @classmethod
    def fit(cls, x: Floats, caution: float) -> Self:
        """Fit to most of the rows and set limits on all, so that they allow for rows that were not fitted.

        `caution` widens the limits of the tags.
        """
        centre, deviation = x.mean(axis=0), x.std(axis=0)
        varies = deviation > 1e-12 * np.abs(centre) + 1e-50
        scale = varies / np.where(varies, deviation, 1.0)
        fitted = (x[np.arange(len(x)) // BLOCK % 10 % 3 != 2] - centre) * scale
        variances, axes = _principal_axes(fitted)
        total, count = variances.sum(), int(varies.sum())
        kept = min(_MOST_AXES, count, max(len(fitted) // 4, 1))
        main = min(int(np.searchsorted(variances.cumsum(), _MAIN_VARIANCE * total)) + 1, max(count - 1, 1), kept)
        left_out = variances[kept:].sum() / max(count - kept, 1)
        variances, axes = np.append(variances[:kept], left_out) + _RIDGE, np.ascontiguousarray(axes[:kept])
        precision = 1 / variances[-1] + (1 / variances[:-1] - 1 / variances[-1]) @ np.square(axes)
        unset = np.full(TAGS + len(centre), np.inf)
        draft = cls(centre, scale, axes, variances, main, precision**-0.5, unset, unset[:TAGS])
        single = draft.departures(x)
        row_limits = np.maximum(_nearly_largest(single[::2, :TAGS]), 1e-3)
        draft = replace(draft, row_limits=row_limits)
        usual = _nearly_largest(np.abs(draft.smooth(single, np.zeros(len(unset)))[::10]))
        limits = np.maximum(_MARGIN * usual, _LEAST_TAG_LIMIT) * caution
        limits[:TAGS] = np.maximum(_MARGIN * usual[:TAGS], row_limits)
        return replace(draft, limits=limits)

    def departures(self, x: Floats) -> Floats:
        """The columns of a trace, for each row by itself."""
        return _departures(x, self.centre, self.scale, self.axes, self.variances, self.main, self.residual_scale)

    def smooth(self, departures: Floats, last: Floats) -> Floats:
        """Turn departures, in place, into the trace that goes on from `last`."""
        return _smooth(departures, last, self.row_limits)

    def repair(self, tag: int) -> Repair | None:
        """None unless the other tags explain most of this one."""
        rest = 1 / self.variances[-1]
        precision = ((1 / self.variances[:-1] - rest) * self.axes[:, tag]) @ self.axes
        unexplained = self.residual_scale[tag] ** 2
        if not self.scale[tag] or unexplained > (1 - _REDUNDANT) * (1 + _RIDGE):
            return None
        slopes = -precision * unexplained * self.scale / self.scale[tag]
        slopes[tag] = 0.0
        return Repair(tag, self.centre, slopes)


def _principal_axes(standard: Floats) -> tuple[Floats, Floats]:
    rows, tags = standard.shape
    if tags > rows:
        _, singular, axes = np.linalg.svd(standard, full_matrices=False)
        return singular**2 / rows, axes
    variances, axes = np.linalg.eigh(standard.T @ standard / rows)
    return np.maximum(variances[::-1], 0.0), axes.T[::-1]


def _nearly_largest(values: Floats) -> Floats:
    """The 99th percentile of each column."""
    rank = int(0.99 * len(values))
    percentile: Floats = np.partition(values, rank, axis=0)[rank]
    return percentile


@compiled
def _departures(
    x: Floats, centre: Floats, scale: Floats, axes: Floats, variances: Floats, main: int, residual_scale: Floats
) -> Floats:
    rows, tags = x.shape
    out, standard, pull = np.empty((rows, TAGS + tags)), np.empty(tags), np.empty(tags)
    precisions = 1 / variances
    for i in range(rows):
        t2 = spe = 0.0
        for j in range(tags):
            standard[j] = min(max((x[i, j] - centre[j]) * scale[j], -_FURTHEST), _FURTHEST)
            pull[j] = standard[j] * precisions[-1]
            spe += standard[j] * standard[j]
        for a in range(len(axes)):
            along = 0.0
            for j in range(tags):
                along += axes[a, j] * standard[j]
            if a < main:
                t2 += along * along * precisions[a]
                spe -= along * along
            along *= precisions[a] - precisions[-1]
            for j in range(tags):
                pull[j] += along * axes[a, j]
        out[i, T2], out[i, SPE] = t2, max(spe, 0.0)
        for j in range(tags):
            out[i, TAGS + j] = pull[j] * residual_scale[j]
    return out


@compiled
def _smooth(departures: Floats, last: Floats, row_limits: Floats) -> Floats:
    level = last.copy()
    for i in range(len(departures)):
        for j in range(TAGS):
            departures[i, j] = min(departures[i, j], _FURTHEST * row_limits[j])
        for j in range(len(level)):
            level[j] += _GAIN * (departures[i, j] - level[j])
            departures[i, j] = level[j]
    return departures
