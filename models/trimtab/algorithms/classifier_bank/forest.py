"""A forest of randomised trees on a sliding window. New rows update its counts, and the oldest tree is regrown."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.snapshot import record

_MAX_NODES = 1023
_MAX_COUNTS = 65_536
_KEPT = 0.993
"""What a label leaves of the earlier ones in the fast counts."""
_SMALLEST_SPLIT = 4
_FEATURE, _LEFT, _PARENT = range(3)

Links = NDArray[np.int16]


class Growth(NamedTuple):
    trees: int
    candidates: int
    """The random splits that are tried at a node."""
    sample: int
    """The most rows that they are tried on."""


@record("classifier_bank.forest")
class Forest:
    links: Links
    """(trees, nodes, 3): a node's feature, left child and parent. The right child follows the left."""
    thresholds: Singles
    """(trees, nodes). A leaf is its own left child, with an infinite threshold."""
    counts: Singles
    """(trees, nodes, 2, classes): the rows that reached a node, counted plainly and with fading weights."""
    grown: int
    """How many trees have been grown, which gives the next one its place and its seed."""

    @classmethod
    def bare(cls, trees: int, nodes: int, classes: int, grown: int) -> "Forest":
        links, thresholds = np.zeros((trees, nodes, 3), np.int16), np.full((trees, nodes), np.inf, np.float32)
        return cls(links, thresholds, np.zeros((trees, nodes, 2, classes), np.float32), grown)

    def counted(self, features: Singles, y: Ints) -> "Forest":
        counts = self.counts.copy()
        _count(self.links, self.thresholds, counts, features, y)
        return Forest(self.links, self.thresholds, counts, self.grown)

    def regrown(self, trees: int, features: Singles, y: Ints, columns: Ints, seed: int, growth: Growth) -> "Forest":
        links, thresholds, counts = self.links.copy(), self.thresholds.copy(), self.counts.copy()
        order, weights = y.astype(np.uint8).argsort(kind="stable"), _fading(len(y))
        for number in range(self.grown, self.grown + trees):
            tree, state = number % growth.trees, (seed * 1_000_003 + number) * 2_654_435_761 % 2**63
            arrays = links[tree], thresholds[tree], counts[tree]
            _grow(*arrays, features, y, weights, order.copy(), columns, state, growth.candidates, growth.sample)
        return Forest(links, thresholds, counts, self.grown + trees)

    def vote(self, features: Singles, out: Singles) -> None:
        """Write the class probabilities by plain and by fading counts to `out`, which is (2, rows, classes)."""
        _vote(self.links, self.thresholds, self.counts, features, out)


def nodes_for(rows: int, classes: int) -> int:
    return min(_MAX_NODES, _MAX_COUNTS // classes, 1 << (rows // 2 + 8).bit_length())


@compiled
def _fading(rows: int) -> Floats:
    weights = np.ones(rows)
    for row in range(rows - 1, 0, -1):
        weights[row - 1] = _KEPT * weights[row]
    return weights


@compiled
def _descend(links: Links, thresholds: Singles, features: Singles, leaves: NDArray[np.uint32]) -> None:
    """All rows go down together, a level at a time, so that the processor need not wait for each comparison."""
    for row in range(len(leaves)):
        leaves[row] = 0
    moved = True
    while moved:
        moved = False
        for row in range(len(leaves)):
            node = leaves[row]
            child = links[node, _LEFT] + (features[row, np.uint16(links[node, _FEATURE])] > thresholds[node])
            moved |= child != node
            leaves[row] = child


@compiled
def _count(links: Links, thresholds: Singles, counts: Singles, features: Singles, y: Ints) -> None:
    leaves, weights = np.empty(len(y), np.uint32), _fading(len(y))
    # Fading many nodes in one plain loop lets the processor take several counts at once.
    fading = np.ones((64, 2, counts.shape[3]), np.float32)
    fading[:, 1] = _KEPT * weights[0]
    factors = fading.reshape(-1)
    for tree in range(len(links)):
        cells = counts[tree].reshape(-1)
        for start in range(0, len(cells), len(factors)):
            part = cells[start : start + len(factors)]
            for cell in range(len(part)):
                part[cell] *= factors[cell]
        _descend(links[tree], thresholds[tree], features, leaves)
        for row in range(len(y)):
            node = int(leaves[row])
            while node >= 0:
                counts[tree, node, 0, y[row]] += 1
                counts[tree, node, 1, y[row]] += weights[row]
                node = links[tree, node, _PARENT]


@compiled
def _vote(links: Links, thresholds: Singles, counts: Singles, features: Singles, out: Singles) -> None:
    """A node's estimate is its counts plus one row's worth of its parent's estimate."""
    leaves, classes = np.empty(len(features), np.uint32), counts.shape[3]
    for tree in range(len(links)):
        _descend(links[tree], thresholds[tree], features, leaves)
        for kind in range(2):
            for row in range(len(features)):
                node, share = int(leaves[row]), 1.0
                while node >= 0 and share > 0.002:
                    total = 1.0
                    for k in range(classes):
                        total += counts[tree, node, kind, k]
                    share /= total
                    for k in range(classes):
                        out[kind, row, k] += share * counts[tree, node, kind, k]
                    node = links[tree, node, _PARENT]


@compiled
def _grow(
    links: Links,
    thresholds: Singles,
    counts: Singles,
    features: Singles,
    y: Ints,
    weights: Floats,
    order: Ints,
    columns: Ints,
    state: int,
    candidates: int,
    sampled: int,
) -> None:
    """Grow breadth first. A node owns a stretch of `order`, which stays sorted by class."""
    starts, ends, spare = np.empty(len(links), np.int64), np.empty(len(links), np.int64), np.empty(len(y), np.int64)
    sample, runs = np.empty(sampled, np.int64), np.empty(sampled + 1, np.int64)
    starts[0], ends[0], links[0, _PARENT] = 0, len(y), -1
    size = 1
    for node in range(len(links)):
        links[node, _FEATURE], links[node, _LEFT], thresholds[node] = 0, node, np.inf
        for k in range(counts.shape[2]):
            counts[node, 0, k] = counts[node, 1, k] = 0
        if node >= size:
            continue
        rows = order[starts[node] : ends[node]]
        if len(rows) >= _SMALLEST_SPLIT and size + 2 <= len(links) and y[rows[0]] != y[rows[-1]]:
            feature, thresholds[node], state = _best_split(features, y, rows, columns, state, candidates, sample, runs)
            links[node, _FEATURE] = feature
        if thresholds[node] == np.inf:
            for row in rows:
                counts[node, 0, y[row]] += 1
                counts[node, 1, y[row]] += weights[row]
            continue
        middle = starts[node] + _partition(features, links[node, _FEATURE], thresholds[node], rows, spare)
        starts[size], ends[size], starts[size + 1], ends[size + 1] = starts[node], middle, middle, ends[node]
        links[node, _LEFT], links[size, _PARENT], links[size + 1, _PARENT] = size, node, node
        size += 2
    for node in range(size - 1, 0, -1):
        for kind in range(2):
            for k in range(counts.shape[2]):
                counts[links[node, _PARENT], kind, k] += counts[node, kind, k]


@compiled
def _best_split(
    features: Singles, y: Ints, rows: Ints, columns: Ints, state: int, candidates: int, sample: Ints, runs: Ints
) -> tuple[int, np.float32, int]:
    """The random split with the least Gini impurity on a sample of the rows, and the generator's next state."""
    size, classes = min(len(rows), len(sample)), 0
    stride = (len(rows) - 1) / (size - 1)
    for i in range(size):
        sample[i] = rows[int(i * stride + 0.5)]
        if i == 0 or y[sample[i]] != y[sample[i - 1]]:
            runs[classes] = i
            classes += 1
    runs[classes] = size
    best, best_feature, best_threshold = 0.0, 0, np.float32(np.inf)
    for _ in range(candidates):
        state = state * 6364136223846793005 + 1442695040888963407
        feature = columns[((state >> 48) & 0xFFFF) * len(columns) >> 16]
        one, other = sample[((state >> 36) & 0xFFF) * size >> 12], sample[((state >> 24) & 0xFFF) * size >> 12]
        threshold = np.float32(0.5 * features[one, feature] + 0.5 * features[other, feature])
        left = left_squares = right_squares = 0
        for k in range(classes):
            below = 0
            for i in range(runs[k], runs[k + 1]):
                below += features[np.uint32(sample[np.uint32(i)]), np.uint32(feature)] <= threshold
            left += below
            left_squares += below**2
            right_squares += (runs[k + 1] - runs[k] - below) ** 2
        if 0 < left < size:
            purity = left_squares / left + right_squares / (size - left)
            if purity > best:
                best, best_feature, best_threshold = purity, feature, threshold
    return best_feature, best_threshold, state


@compiled
def _partition(features: Singles, feature: int, threshold: float, rows: Ints, spare: Ints) -> int:
    """Move the rows at or below the threshold to the front, keeping their order, and count them."""
    left = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint32(left)] = spare[np.uint32(i - left)] = row
        left += features[np.uint32(row), np.uint32(feature)] <= threshold
    for i in range(len(rows) - left):
        rows[left + i] = spare[i]
    return left
