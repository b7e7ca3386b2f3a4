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
        for row in range(rows):
            squares[row] = 0
        # Four features at a time, because storing `squares` is what limits the speed.
        for first in range(0, len(known) - 3, 4):
            p, q = queries[query, first], queries[query, first + 1]
            r, s = queries[query, first + 2], queries[query, first + 3]
            for row in range(rows):
                a, b = known[first, row] - p, known[first + 1, row] - q
                c, d = known[first + 2, row] - r, known[first + 3, row] - s
                squares[row] = squares[row] + a * a + b * b + c * c + d * d
        for feature in range(len(known) - len(known) % 4, len(known)):
            value = queries[query, feature]
            for row in range(rows):
                squares[row] += (known[feature, row] - value) * (known[feature, row] - value)
        # The last query's neighbours are mostly near this one too, and no row that is farther than them all can count.
        bound = np.float32(0 if query and min(rows, windows[0]) >= NEIGHBOURS else np.inf)
        for place in range(NEIGHBOURS if bound == 0 else 0):
            bound = max(bound, np.float32(1.001) * squares[places[0, query - 1, place]] + np.float32(1e-30))
        for place in range(NEIGHBOURS):
            best[place], found[place] = np.inf, 0
        start, worst = rows - 1, bound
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
                    worst = min(best[-1], bound)
            for place in range(NEIGHBOURS):
                places[window, query, place], distances[window, query, place] = found[place], best[place]
            start = end
