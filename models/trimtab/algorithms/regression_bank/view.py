"""Which tags the members look at, and on what scale. Both are settled now and then from the recent labelled rows."""

import numpy as np

from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

MAX_TAGS = 32
GIVEN_BLOCKS = 3
"""A row brings three features for each tag: its reading and two means of earlier ones."""
BLOCKS = GIVEN_BLOCKS + 1
"""The view adds a fourth, a smooth V of the reading, with which a linear fit can bend."""
_MARGIN = 5
_RANKING_ROWS = 2000


@record("regression_bank.view")
class View:
    columns: Ints
    """The features in use, among [readings, context]."""
    centres: Floats
    scales: Floats
    """Of the readings in use. A constant one has scale 0."""

    @classmethod
    def of(cls, table: Floats, offsets: Floats) -> "View":
        """Settle the view on rows of [features, label], from which `offsets` have been subtracted."""
        width = table.shape[1] // GIVEN_BLOCKS
        tags = np.arange(width) if width <= MAX_TAGS else _best_tags(table[-_RANKING_ROWS:].astype(np.float64))
        readings = table[:, tags].astype(np.float64)
        spreads = readings.std(axis=0)
        scales = np.divide(1, spreads, out=np.zeros(len(tags)), where=spreads > 1e-30)
        columns = (tags + width * np.arange(GIVEN_BLOCKS)[:, None]).ravel()
        return cls(columns, readings.mean(axis=0) + offsets[tags], scales)

    def expand(self, features: Floats) -> tuple[Floats, Floats]:
        """From the columns in use: what the fits see, and the standardised readings."""
        standard = (features[:, : len(self.scales)] - self.centres) * self.scales
        return np.concatenate([features, np.sqrt(1 + standard * standard)], axis=1), standard


def _best_tags(table: Floats) -> Ints:
    # Changes between labels count too, because two slow drifts correlate whether or not they are related.
    merit = _correlations(table) + _correlations(np.diff(table, axis=0))
    return np.sort(np.argsort(-merit, kind="stable")[:MAX_TAGS])


def _correlations(table: Floats) -> Floats:
    """Each tag's largest absolute correlation with the last column."""
    centred = table - table.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    correlations = np.abs(centred[:, -1] @ centred) / (lengths * lengths[-1] + 1e-300)
    return np.asarray(correlations[:-1].reshape(GIVEN_BLOCKS, -1).max(axis=0))


@compiled
def tame(features: Floats, ranges: Floats, limits: Floats) -> None:
    """Clip features that lie far outside their tag's range, widen the ranges, and write the limits that follow.

    One wild reading would otherwise inflate its tag's spread, and so silence the tag for thousands of labels.
    """
    tags = ranges.shape[1]
    for tag in range(tags):
        low, high = _limits(ranges[0, tag], ranges[1, tag])
        for row in range(len(features)):
            for column in range(tag, features.shape[1], tags):
                features[row, column] = min(max(features[row, column], low), high)
            ranges[0, tag] = min(ranges[0, tag], features[row, tag])
            ranges[1, tag] = max(ranges[1, tag], features[row, tag])
        for column in range(tag, features.shape[1], tags):
            limits[0, column], limits[1, column] = _limits(ranges[0, tag], ranges[1, tag])


@compiled
def _limits(low: float, high: float) -> tuple[float, float]:
    margin = _MARGIN * (high - low)
    return (low - margin, high + margin) if margin > 0 else (-np.inf, np.inf)
