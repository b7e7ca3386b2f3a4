"""Which tags the members look at, and on what scale. Both are settled now and then from the recent labelled rows."""

from functools import cached_property

import numpy as np

from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.snapshot import record

MAX_TAGS = 128
_SAMPLE = 400
_CLIP = np.float32(20)


@record("classifier_bank.view")
class View:
    tags: Ints
    """The tags in use, those that best tell the classes apart first."""
    centres: Singles
    scales: Singles
    """For every feature, in use or not. A constant one has scale 0."""
    blocks: int = 4
    """The features of each tag."""

    @classmethod
    def of(cls, features: Singles, y: Ints, blocks: int) -> "View":
        # With the extremes pulled in, one wild reading cannot flatten a tag.
        sample = np.sort(features[:: -(-len(features) // _SAMPLE)], axis=0).astype(np.float64)
        extreme = (len(sample) + 80) // 100
        sample = sample.clip(sample[extreme], sample[-1 - extreme])
        spreads = sample.std(axis=0)
        still = spreads == 0
        spreads[still] = features[:, still].std(axis=0, dtype=np.float64)
        scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-30)
        whole = cls(np.arange(len(scales) // blocks), sample.mean(axis=0).astype(np.float32), scales.astype(np.float32))
        merit = _separation(whole.standardised(features, np.arange(len(scales))), y).reshape(blocks, -1).max(axis=0)
        return cls(np.argsort(-merit, kind="stable")[:MAX_TAGS], whole.centres, whole.scales, blocks)

    @cached_property
    def _columns(self) -> Ints:
        return self.tags + len(self.scales) // self.blocks * np.arange(self.blocks)[:, None]

    def columns(self, blocks: int, tags: int = MAX_TAGS) -> Ints:
        """The first `blocks` features of the best `tags` tags."""
        return self._columns[:blocks, :tags].ravel()

    def standardised(self, features: Singles, columns: Ints) -> Singles:
        return _standardised(features, columns, self.centres, self.scales)


@compiled
def _standardised(features: Singles, columns: Ints, centres: Singles, scales: Singles) -> Singles:
    values = np.empty((len(features), len(columns)), np.float32)
    for row in range(len(features)):
        for i, column in enumerate(columns):
            values[row, i] = min(max((features[row, column] - centres[column]) * scales[column], -_CLIP), _CLIP)
    return values


def _separation(values: Singles, y: Ints) -> Floats:
    """The share of each column's variance that lies between the classes."""
    values = values - values.mean(axis=0)
    membership = (y == np.unique(y)[:, None]).astype(np.float32)
    between = ((membership @ values) ** 2 / membership.sum(axis=1)[:, None]).sum(axis=0, dtype=np.float64)
    return np.asarray(between / (np.einsum("ij,ij->j", values, values) + 1e-9))
