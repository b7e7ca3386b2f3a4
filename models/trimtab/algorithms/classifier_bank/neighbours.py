"""Nearest neighbours among the most recent labelled rows."""

import numpy as np

from trimtab.algorithms.banks import Singles
from trimtab.arrays import Ints, compiled

WINDOWS = (50, 200, 800, 3200)
COUNTS = (1, 4, 16)


def vote(known: Singles, y: Ints, queries: Singles, out: Singles) -> None:
    """Count the classes of each query's neighbours into `out`, which is (windows × counts, queries, classes)."""
    _vote(np.ascontiguousarray(known[::-1].T), y[::-1].copy(), queries, out)


@compiled
def _vote(known: Singles, y: Ints, queries: Singles, out: Singles) -> None:
    """One scan from the newest row to the oldest serves every window, and lets the newer row win a tie."""
    most = COUNTS[-1]
    distances, nearest, classes = np.empty(len(y), np.float32), np.empty(most, np.float32), np.empty(most, np.int64)
    for query in range(len(queries)):
        distances[:] = 0
        for feature in range(len(known)):
            value = queries[query, feature]
            for row in range(len(y)):
                distances[row] += (known[feature, row] - value) * (known[feature, row] - value)
        nearest[:] = np.inf
        start, member, worst = 0, 0, nearest[-1]
        for window in WINDOWS:
            end = min(window, len(y))
            for row in range(start, end):
                distance = distances[np.uint32(row)]
                if distance < worst:
                    place = most - 1
                    while place and nearest[np.uint32(place - 1)] > distance:
                        nearest[np.uint32(place)] = nearest[np.uint32(place - 1)]
                        classes[np.uint32(place)] = classes[np.uint32(place - 1)]
                        place -= 1
                    nearest[place], classes[place] = distance, y[row]
                    worst = nearest[-1]
            for count in COUNTS:
                for place in range(min(count, end)):
                    out[member, query, classes[place]] += 1
                member += 1
            start = end
