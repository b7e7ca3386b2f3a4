"""Nearest neighbours among the latest rows."""

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.learners.learner import OneByOne, plain_labels, plain_rows

_NEIGHBOURS = 10
_WINDOW = 1000


class NearestNeighbours(OneByOne[Batch]):
    """Class shares among the 10 nearest of the last 1000 rows, by Euclidean distance. A model is those rows."""

    def train(self, model: Batch | None, batch: Batch, repeats: Ints) -> Batch | None:
        return _latest(_extended(model, batch, repeats))

    def vote_and_train(self, model: Batch | None, batch: Batch, repeats: Ints) -> tuple[Ints, Batch | None]:
        known = _extended(model, batch, repeats)
        ends = len(known) - np.cumsum(repeats[::-1])[::-1]
        counts = _count_nearest(known.x, known.y, plain_rows(batch.x), ends, known.classes)
        return counts.argmax(axis=1), _latest(known)

    def probabilities(self, model: Batch, x: Floats, classes: int) -> Floats:
        ends = np.full(len(x), len(model))
        return _count_nearest(model.x, model.y, plain_rows(x), ends, max(classes, model.classes))


def _extended(model: Batch | None, batch: Batch, repeats: Ints) -> Batch:
    x, y = plain_rows(batch.x).repeat(repeats, axis=0), plain_labels(batch).repeat(repeats)
    if model is None:
        return Batch(x, y, batch.classes)
    return Batch(np.concatenate([model.x, x]), np.concatenate([model.y, y]), max(model.classes, batch.classes))


def _latest(known: Batch) -> Batch:
    return known.take(slice(-_WINDOW, None))


@compiled
def _count_nearest(known: Floats, labels: Ints, x: Floats, ends: Ints, classes: int) -> Floats:
    """Each row's neighbours by class, in the window of `known` that stops at its `ends`. The newer wins a tie."""
    if x.shape[1] != known.shape[1]:
        raise ValueError("The rows do not have as many columns as those that were learned.")
    counts = np.zeros((len(x), classes))
    distances, nearest = np.empty(_NEIGHBOURS), np.empty(_NEIGHBOURS, np.int64)
    for row in range(len(x)):
        found = 0
        for other in range(ends[row] - 1, max(ends[row] - _WINDOW, 0) - 1, -1):
            distance = 0.0
            for tag in range(x.shape[1]):
                distance += (x[row, tag] - known[other, tag]) ** 2
            if found < _NEIGHBOURS or distance < distances[_NEIGHBOURS - 1]:
                found = min(found + 1, _NEIGHBOURS)
                place = found - 1
                while place > 0 and distances[place - 1] > distance:
                    distances[place], nearest[place] = distances[place - 1], nearest[place - 1]
                    place -= 1
                distances[place], nearest[place] = distance, labels[other]
        for place in range(found):
            counts[row, nearest[place]] += 1
    return counts
