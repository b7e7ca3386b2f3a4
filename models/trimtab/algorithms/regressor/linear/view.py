"""Which tags the members look at, and on what scale. Both are settled now and then from the recent labelled rows."""

import numpy as np

from trimtab.algorithms.regressor.linear.selection import select_tags
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record

GIVEN_BLOCKS = 3
"""A row brings three features for each tag: its reading and two means of earlier ones."""
BLOCKS = GIVEN_BLOCKS + 1
"""The view adds a fourth, a smooth V of the reading, with which a linear fit can bend."""
_UNPROVEN_TRUST = 0.2
_FARTHEST = 1e6


@record("regressor.linear.view")
class View:
    columns: Ints
    """The features in use, among [readings, context]."""
    centres: Floats
    scales: Floats
    """Of the readings in use. A constant one has scale 0."""
    trust: Floats
    """Below 1 for a tag that has not proved its worth, which shrinks its slopes and its say in distances."""

    @classmethod
    def of(cls, features: Floats, y: Floats) -> "View":
        width = features.shape[1] // GIVEN_BLOCKS
        tags, proven = select_tags(np.column_stack([features, y]), width)
        readings, trust = features[:, tags], np.where(proven, 1.0, _UNPROVEN_TRUST)
        spreads = (readings - readings[0]).std(axis=0)
        scales = np.divide(np.sqrt(trust), spreads, out=np.zeros(len(tags)), where=spreads > 1e-30)
        return cls((tags + width * np.arange(GIVEN_BLOCKS)[:, None]).ravel(), readings.mean(axis=0), scales, trust)

    @property
    def tags(self) -> Ints:
        return self.columns[: len(self.scales)]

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
