"""Which tags the members look at, and on what scale. Both are settled now and then from the recent labelled rows."""

import numpy as np

from trimtab.algorithms.regression_bank.selection import select_tags
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record

GIVEN_BLOCKS = 3
"""A row brings three features for each tag: its reading and two means of earlier ones."""
BLOCKS = GIVEN_BLOCKS + 1
"""The view adds a fourth, a smooth V of the reading, with which a linear fit can bend."""
_UNPROVEN_TRUST = 0.2
_MARGIN = 5
_RANKING_ROWS = 2000
_RANGE_ROWS = 500
_FARTHEST = 1e6


@record("regression_bank.view")
class View:
    columns: Ints
    """The features in use, among [readings, context]."""
    centres: Floats
    scales: Floats
    """Of the readings in use. A constant one has scale 0."""
    trust: Floats
    """Below 1 for a tag that has not proved its worth, which shrinks its slopes and its say in distances."""

    @classmethod
    def of(cls, table: Floats) -> "View":
        """Settle the view on rows of [features, label]."""
        width = table.shape[1] // GIVEN_BLOCKS
        tags, proven = select_tags(table[-_RANKING_ROWS:], width)
        readings, trust = table[:, tags], np.where(proven, 1.0, _UNPROVEN_TRUST)
        spreads = (readings - readings[0]).std(axis=0)
        scales = np.divide(np.sqrt(trust), spreads, out=np.zeros(len(tags)), where=spreads > 1e-30)
        return cls((tags + width * np.arange(GIVEN_BLOCKS)[:, None]).ravel(), readings.mean(axis=0), scales, trust)

    def expand(self, features: Floats) -> tuple[Floats, Floats]:
        """From the columns in use: what the fits see, and the standardised readings."""
        tags = len(self.scales)
        expanded, standard = np.empty((len(features), BLOCKS * tags)), np.empty((len(features), tags))
        _expand(features, self.centres, self.scales, expanded, standard)
        return expanded, standard


@compiled
def _expand(features: Floats, centres: Floats, scales: Floats, expanded: Floats, standard: Floats) -> None:
    given = features.shape[1]
    for row in range(len(features)):
        for column in range(given):
            expanded[row, column] = features[row, column]
        for tag in range(len(scales)):
            standard[row, tag] = min(max((features[row, tag] - centres[tag]) * scales[tag], -_FARTHEST), _FARTHEST)
            expanded[row, given + tag] = np.sqrt(1 + standard[row, tag] * standard[row, tag])


def usual_ranges(readings: Floats) -> Floats:
    """(2, tags): each tag's lowest and highest reading, leaving out the most extreme 2% at either end."""
    ordered = np.sort(readings[:: -1 - len(readings) // _RANGE_ROWS], axis=0)
    extreme = (len(ordered) + 45) // 50
    return ordered[[extreme, -1 - extreme]]


@compiled
def tame(features: Floats, ranges: Floats, limits: Floats) -> None:
    """Clip features that lie far outside their tag's range, widen the ranges, and write the limits that follow.

    One wild reading would otherwise inflate its tag's spread, and so silence the tag for thousands of labels.
    Readings that stay out there are believed within a few calls, since each widens the range sixfold.
    """
    tags = ranges.shape[1]
    for tag in range(tags):
        low, high = _limits(ranges[0, tag], ranges[1, tag])
        for row in range(len(features)):
            for column in range(tag, limits.shape[1], tags):
                features[row, column] = min(max(features[row, column], low), high)
            ranges[0, tag] = min(ranges[0, tag], features[row, tag])
            ranges[1, tag] = max(ranges[1, tag], features[row, tag])
        for column in range(tag, limits.shape[1], tags):
            limits[0, column], limits[1, column] = _limits(ranges[0, tag], ranges[1, tag])


@compiled
def _limits(low: float, high: float) -> tuple[float, float]:
    margin = _MARGIN * (high - low)
    return (low - margin, high + margin) if margin > 0 else (-np.inf, np.inf)
