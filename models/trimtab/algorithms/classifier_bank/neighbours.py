"""Votes of the most similar recent labelled rows."""

from trimtab.algorithms.nearest import NEIGHBOURS, nearest
from trimtab.base.arrays import Ints, Singles, compiled

COUNTS = (1, 4, NEIGHBOURS)


def vote(known: Singles, y: Ints, queries: Singles, windows: Ints, out: Singles) -> None:
    """Count the classes of each query's neighbours into `out`, which is (windows × counts, queries, classes)."""
    _count(nearest(known, queries, windows)[0], y, out)


@compiled
def _count(places: Ints, y: Ints, out: Singles) -> None:
    member = 0
    for window in range(len(places)):
        for count in COUNTS:
            for query in range(places.shape[1]):
                for place in range(min(count, len(y))):
                    out[member, query, y[places[window, query, place]]] += 1
            member += 1
