"""Exact nearest neighbours among recent rows, for both banks."""

import numpy as np

from trimtab.base.arrays import Ints, Singles, compiled

NEIGHBOURS = 16


def nearest(known: Singles, queries: Singles, windows: Ints) -> tuple[Ints, Singles]:
    """Each query's nearest rows among the newest of `known`, and their squared distances, nearest first.

    `known` is (features, rows). Both results are (windows, queries, NEIGHBOURS).
    Places for which there are too few rows are infinitely far away.
    """
    shape = (len(windows), len(queries), NEIGHBOURS)
    places, distances = np.empty(shape, np.int64), np.empty(shape, np.float32)
    _scan(known, queries, windows, places, distances)
    return places, distances


@compiled
def _scan(known: Singles, queries: Singles, windows: Ints, places: Ints, distances: Singles) -> None:
    """One scan from the newest row to the oldest serves every window, and lets the newer row win a tie."""
    rows = known.shape[1]
    squares, best, found = np.empty(rows, np.float32), np.empty(NEIGHBOURS, np.float32), np.empty(NEIGHBOURS, np.int64)
    for query in range(len(queries)):
        squares[:] = 0
        for feature in range(len(known)):
            value = queries[query, feature]
            for row in range(rows):
                squares[row] += (known[feature, row] - value) * (known[feature, row] - value)
        best[:], found[:] = np.inf, 0
        start, worst = rows - 1, best[-1]
        for window in range(len(windows)):
            end = max(rows - windows[window], 0) - 1
            for row in range(start, end, -1):
                # Unsigned indices spare the check for negative ones.
                square = squares[np.uint32(row)]
                if square < worst:
                    place = NEIGHBOURS - 1
                    while place and best[np.uint32(place - 1)] > square:
                        best[np.uint32(place)] = best[np.uint32(place - 1)]
                        found[np.uint32(place)] = found[np.uint32(place - 1)]
                        place -= 1
                    best[place], found[place] = square, row
                    worst = best[-1]
            for place in range(NEIGHBOURS):
                places[window, query, place], distances[window, query, place] = found[place], best[place]
            start = end
