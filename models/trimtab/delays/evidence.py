"""How well the readings over a response explain the labels: the marginal likelihood of a ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.arrays import Floats, Ints, Singles
from trimtab.delays.response import Response, band_weights, runs

PERSISTENCES = (0.0, 0.6, 0.95)
"""The share of the previous labelled row that is subtracted from each, which removes drift."""
_PENALTIES = np.array([0.003, 0.05, 0.7, 10])
_FARTHEST = 5.0
_TAIL = 0.025


@dataclass(frozen=True)
class LabelledBands:
    """Labelled rows in time order, centred and scaled."""

    bands: Singles
    """(labels, bands, tags)."""
    edges: Ints
    targets: Singles
    """(labels, columns)."""

    @classmethod
    def of(cls, bands: Singles, ranges: Floats, edges: Ints, y: Floats, classes: bool) -> "LabelledBands":
        """`ranges` holds each tag's usual readings. Wild readings and labels are clipped, or one would decide."""
        widths = ranges[1] - ranges[0]
        scales = np.divide(4, widths, out=np.zeros(len(widths)), where=widths > 1e-30).astype(np.float32)
        bands = (bands - ranges.mean(axis=0).astype(np.float32)).clip(
            -1e8 * widths - 1, 1e8 * widths + 1, dtype=np.float32
        )
        bands *= scales
        bands[np.abs(bands) > 3 * _FARTHEST] = 0
        if classes:
            present, counts = np.unique(y, return_counts=True)
            # One class is implied by the others.
            targets = (y[:, None] == present[np.argsort(-counts, kind="stable")[1:9]]).astype(np.float64)
        else:
            ordered, tail = np.sort(y), int(_TAIL * len(y)) + 1
            targets = y.clip(ordered[tail], ordered[-1 - tail])[:, None]
        targets = targets - targets[0]
        spreads = targets.std(axis=0)
        targets = (targets - targets.mean(axis=0))[:, spreads > 0] / spreads[spreads > 0]
        return cls(bands.clip(-_FARTHEST, _FARTHEST, out=bands), edges, targets.astype(np.float32))

    def means(self, responses: Sequence[Response]) -> Singles:
        """(responses, labels, tags)."""
        count, bands, tags = self.bands.shape
        parts = runs(self.edges)
        weights = band_weights(responses, self.edges[[part.start for part in parts]]).astype(np.float32)
        # Tiny weights would only make the arithmetic slow.
        weights[weights < 1e-6] = 0
        flat = self.bands.transpose(1, 0, 2).reshape(bands, -1)
        means = np.empty((len(responses), count * tags), np.float32)
        for part, ours in zip(parts, weights, strict=True):
            cells = slice(part.start * tags, part.stop * tags)
            np.matmul(ours, flat[:, cells], out=means[:, cells])
        return means.reshape(len(responses), count, tags)

    def correlations(self, responses: Sequence[Response]) -> Floats:
        """(responses, persistences, tags + targets, the same): of the readings over each response, and the labels."""
        means = self.means(responses)
        table = np.concatenate([means, np.broadcast_to(self.targets, (len(means), *self.targets.shape))], axis=2)
        table -= (np.full(table.shape[1], 1 / table.shape[1], np.float32) @ table)[:, None]
        later, earlier = table[:, 1:], table[:, :-1]
        same, across = (later.mT @ later).astype(np.float64), (later.mT @ earlier).astype(np.float64)
        first, last = table[:, 0].astype(np.float64), table[:, -1].astype(np.float64)
        before = same + first[:, :, None] * first[:, None] - last[:, :, None] * last[:, None]
        kept = np.array(PERSISTENCES)[:, None, None]
        scatter: Floats = same[:, None] - kept * (across + across.mT)[:, None] + kept**2 * before[:, None]
        return scatter

    def costs(self, responses: Sequence[Response], prices: Floats) -> Floats:
        """Each response's negative log marginal likelihood, at its best penalty, persistence and number of tags.

        `prices` is added for using the first tag, the first two, and so on.
        """
        costs: Floats = (self._costs(self.correlations(responses))[..., 1:] + prices).min(axis=(1, 2, 3))
        return costs

    def cost_without_readings(self) -> float:
        return float(self._costs(self.correlations([Response()]))[..., 0].min())

    def fit(self, response: Response) -> tuple[Floats, float]:
        """The gains, as (tags, targets), and the persistence, of the likeliest regression on one response."""
        scatter, tags = self.correlations([response]), self.bands.shape[2]
        persistence, penalty = np.unravel_index(
            self._costs(scatter)[..., -1].argmin(), (len(PERSISTENCES), len(_PENALTIES))
        )
        system = self._penalised(scatter)[0, persistence, penalty]
        scales = self._scales(scatter)[0, persistence, :tags, None]
        return scales * np.linalg.solve(system[:tags, :tags], system[:tags, tags:]), PERSISTENCES[persistence]

    def _scales(self, scatter: Floats) -> Floats:
        scales = 1 / np.sqrt(np.maximum(scatter.diagonal(axis1=-2, axis2=-1), 1e-6))
        scales[..., self.bands.shape[2] :] = 1
        return scales

    def _penalised(self, scatter: Floats) -> Floats:
        scales, size, tags = self._scales(scatter), scatter.shape[-1], self.bands.shape[2]
        systems = (scatter * scales[..., None] * scales[..., None, :])[:, :, None].repeat(len(_PENALTIES), axis=2)
        diagonals = systems.reshape(*systems.shape[:3], -1)[..., :: size + 1]
        diagonals[..., :tags] += _PENALTIES[:, None]
        # Rounding in single precision must not pass for a perfect fit.
        diagonals[..., tags:] += 1e-4 * len(self.targets)
        return systems

    def _costs(self, scatter: Floats) -> Floats:
        """(responses, persistences, penalties, tags in use from 0).

        One factorisation gives both the fit and the price of its freedom, for any number of leading tags.
        """
        tags, columns, systems = self.bands.shape[2], self.targets.shape[1], self._penalised(scatter)
        factors, totals = np.linalg.cholesky(systems), systems.diagonal(axis1=-2, axis2=-1)[..., tags:, None]
        left = np.concatenate([totals, totals - np.square(factors[..., tags:, :tags]).cumsum(axis=-1)], axis=-1)
        costs: Floats = (len(self.targets) - 2) / 2 * np.log(left).sum(axis=-2)
        pivots = factors.diagonal(axis1=-2, axis2=-1)[..., :tags] / np.sqrt(_PENALTIES)[:, None]
        costs[..., 1:] += columns * np.log(pivots).cumsum(axis=-1)
        return costs


def news(values: Singles, persistence: float) -> Singles:
    """Each row less a share of the one before, centred."""
    changes: Singles = values[1:] - np.float32(persistence) * values[:-1]
    changes -= changes.mean(axis=0)
    return changes
