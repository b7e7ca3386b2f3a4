"""What the inputs normally look like, and how far a row departs from that.

One principal-component model gives all three statistics. Hotelling's T² is the distance along the main axes, and the
squared prediction error (SPE) is what they leave. A tag's residual is its departure from what the other tags imply, in
standard deviations of that departure. A *trace* has a row for each input row: the smoothed T², SPE and residuals.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record
from trimtab.base.spikes import without_spikes

T2, SPE, TAGS = 0, 1, 2
"""The columns of a trace: the residuals start at `TAGS`."""

BLOCK = 50

_GAIN = 0.05
_RIDGE = 0.01
_MAIN_VARIANCE = 0.9
_MOST_AXES = 40

_FURTHEST = 10.0
_LEAST_RESIDUAL = 3.0
_LEAST_OFFSET = 1.0
_MATURE_ROWS = 5_000
_SUSPECT = 0.3
_DOMINANT = 0.7
_NOISY = 0.05
_WANDERING = 0.2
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
    caution: Floats
    """How much each limit was widened because the record is short."""
    usual_distance: float = 1.0
    """The squared Mahalanobis distance that the smoothed inputs mostly keep within."""

    @classmethod
    def fit(cls, x: Floats, seen: int) -> Self:
        """Fit to seven blocks in ten and set limits on all, so that the limits allow for rows that were not fitted.

        `x` is whole blocks, and stands for `seen` rows.
        """
        x = without_spikes(x)
        centre = np.einsum("ij->j", x) / len(x)
        centred = x - centre
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x))
        varies = deviation > 1e-12 * np.abs(centre) + 1e-50
        scale, count = varies / np.where(varies, deviation, 1.0), max(int(varies.sum()), 1)
        blocks = centred.reshape(-1, BLOCK, len(centre))
        fitted = blocks[np.arange(len(blocks)) % 10 % 3 != 2].reshape(-1, len(centre))
        variances, axes = _principal_axes(fitted, scale)
        kept = min(_MOST_AXES, count, len(fitted) // 4)
        main = int(np.searchsorted(variances.cumsum(), _MAIN_VARIANCE * variances.sum())) + 1
        left_out = variances[kept:].sum() / max(count - kept, 1)
        variances, axes = np.append(variances[:kept], left_out) + _RIDGE, np.ascontiguousarray(axes[:kept])
        precision = 1 / variances[-1] + (1 / variances[:-1] - 1 / variances[-1]) @ np.square(axes)
        unset = np.empty(0)
        draft = cls(
            centre, scale, axes, variances, min(main, count - 1, kept) or 1, precision**-0.5, unset, unset, unset
        )
        return draft._calibrated(x, seen)

    def _calibrated(self, x: Floats, seen: int) -> Self:
        single = self.departures(x)
        row_limits = np.maximum(_percentile(single[::2, :TAGS], 0.99), _RIDGE)
        scatter = single[::10].var(axis=0)
        trace = _smooth(single, single[:BLOCK].mean(axis=0), row_limits)[::10].copy()
        # A statistic that wanders slowly has shown little of its range in a short record; noise shows it all at once.
        wander = np.clip((trace.var(axis=0) / (scatter + 1e-12) - _NOISY) / (_WANDERING - _NOISY), 0.0, 1.0)
        caution = 1 + wander * max((_MATURE_ROWS / seen) ** 0.5 - 1, 0.0)
        limits = _MARGIN * _percentile(np.abs(trace), 0.99)
        limits[:TAGS] = np.sqrt(caution[:TAGS]) * np.maximum(limits[:TAGS], row_limits)
        limits[TAGS:] = caution[TAGS:] * np.maximum(limits[TAGS:], _LEAST_RESIDUAL)
        limits[TAGS:] = np.maximum(limits[TAGS:], _LEAST_OFFSET / self.residual_scale)
        distance = float(_percentile(distances(trace, self.axes, self.variances, self.residual_scale), 0.9))
        return replace(self, limits=limits, row_limits=row_limits, caution=caution, usual_distance=max(distance, 1.0))

    def departures(self, x: Floats) -> Floats:
        """The columns of a trace, for each row by itself."""
        return _departures(x, self.centre, self.scale, self.axes, self.variances, self.main, self.residual_scale)

    def smooth(self, departures: Floats, last: Floats) -> Floats:
        """Turn departures, in place, into the trace that goes on from `last`."""
        return _smooth(departures, last, self.row_limits)

    def suspects_a_tag(self, level: Floats) -> bool:
        """Whether one tag, though perhaps still under its limit, accounts for most of an unusual departure."""
        worst = TAGS + int(np.abs(level[TAGS:]).argmax())
        distance = distances(level[None], self.axes, self.variances, self.residual_scale)[0]
        residual = abs(level[worst])
        return bool(
            residual > _SUSPECT * self.limits[worst] and residual**2 > max(_DOMINANT * distance, self.usual_distance)
        )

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


def _principal_axes(centred: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The variances and axes of the scaled rows, largest first, from the smaller of the two Gram matrices."""
    rows, tags = centred.shape
    if tags <= rows:
        variances, vectors = np.linalg.eigh(centred.T @ centred * np.outer(scale, scale) / rows)
        return np.maximum(variances[::-1], 0.0), vectors.T[::-1]
    standard = centred * scale / np.sqrt(rows)
    variances, vectors = np.linalg.eigh(standard @ standard.T)
    variances, vectors = np.maximum(variances[::-1], 0.0), vectors.T[::-1][:_MOST_AXES]
    lengths = np.sqrt(variances[:_MOST_AXES, None])
    return variances, vectors @ standard / np.where(lengths > 1e-5, lengths, np.inf)


def _percentile(values: Floats, share: float) -> Floats:
    rank = int(share * len(values))
    percentile: Floats = np.partition(values, rank, axis=0)[rank]
    return percentile


@compiled
def distances(trace: Floats, axes: Floats, variances: Floats, residual_scale: Floats) -> Floats:
    """The squared Mahalanobis distance of the smoothed inputs, recovered from their residuals."""
    out, pull = np.zeros(len(trace)), np.empty(len(residual_scale))
    for i in range(len(trace)):
        for j in range(len(pull)):
            pull[j] = trace[i, TAGS + j] / residual_scale[j]
            out[i] += pull[j] * pull[j] * variances[-1]
        for a in range(len(axes)):
            along = 0.0
            for j in range(len(pull)):
                along += axes[a, j] * pull[j]
            out[i] += along * along * (variances[a] - variances[-1])
    return out


@compiled
def _departures(
    x: Floats, centre: Floats, scale: Floats, axes: Floats, variances: Floats, main: int, residual_scale: Floats
) -> Floats:
    # Rows run innermost: the loops vectorise, yet a row is rounded alike however many rows come with it.
    tags, precisions = len(centre), 1 / variances
    out, standard, pull = np.empty((len(x), TAGS + tags)), np.empty((tags, BLOCK)), np.empty((tags, BLOCK))
    along, t2, spe = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    rest = precisions[-1]
    for first in range(0, len(x), BLOCK):
        block, results = x[first : first + BLOCK], out[first : first + BLOCK]
        rows = len(block)
        for i in range(rows):
            t2[i] = spe[i] = 0.0
            for j in range(tags):
                standard[j, i] = min(max((block[i, j] - centre[j]) * scale[j], -_FURTHEST), _FURTHEST)
        for j in range(tags):
            for i in range(rows):
                pull[j, i] = standard[j, i] * rest
                spe[i] += standard[j, i] * standard[j, i]
        for a in range(len(axes)):
            precision = precisions[a]
            for i in range(rows):
                along[i] = 0.0
            for j in range(tags):
                loading = axes[a, j]
                for i in range(rows):
                    along[i] += loading * standard[j, i]
            for i in range(rows if a < main else 0):
                t2[i] += along[i] * along[i] * precision
                spe[i] -= along[i] * along[i]
            for j in range(tags):
                loading = axes[a, j] * (precision - rest)
                for i in range(rows):
                    pull[j, i] += loading * along[i]
        for i in range(rows):
            results[i, T2], results[i, SPE] = t2[i], max(spe[i], 0.0)
            for j in range(tags):
                results[i, TAGS + j] = pull[j, i] * residual_scale[j]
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
