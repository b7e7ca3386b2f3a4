"""Gaussian naive Bayes for many experts in shared arrays.

Each expert keeps, per class, a row count and each feature's mean and scatter (its summed squared deviation). Batches
are summarised about their own means and then merged, so a reading of 1e9 ± 0.001 is as accurate as one of 0 ± 1.
"""

import math
from collections.abc import Sequence

import numpy as np

from trimtab.base.algorithm import Batch
from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.snapshot import record
from trimtab.learners.learner import Learner, block_of_rows, likeliest, plain_labels, plain_rows, softmax
from trimtab.learners.reach import hold_far_readings

# Added to each variance, as a share of that feature's own variance, so that units never matter.
_VARIANCE_FLOOR = 1e-9
# Keeps an absurd reading's distance finite, and with it the probabilities.
_FARTHEST = 1e300
# In standard deviations: no rows are kept, so this stands for the range of a class.
_EDGE = 2.0


@record("naive-bayes")
class Gaussians:
    counts: Floats
    """(experts, classes)"""
    moments: Floats
    """(experts, classes, 2, features): the means, then the scatters."""


class NaiveBayes(Learner[Gaussians]):
    """Priors are unsmoothed, so an expert never predicts a class that it has not seen."""

    def __init__(self, hold: bool = False) -> None:
        self.hold = hold

    def within_reach(self) -> "NaiveBayes":
        return NaiveBayes(hold=True)

    def blank(self, count: int, batch: Batch) -> Gaussians:
        return Gaussians(np.zeros((count, batch.classes)), np.zeros((count, batch.classes, 2, batch.x.shape[1])))

    def learn(self, experts: Gaussians, batch: Batch, weights: Floats | None = None) -> Gaussians:
        experts = _widened(experts, batch.classes)
        shown = np.ones((1, len(batch))) if weights is None else weights
        summary = _summarise(plain_rows(batch.x), plain_labels(batch), shown, experts.counts.shape[1])
        return Gaussians(*_merge(experts.counts, experts.moments, *summary))

    def vote_and_learn(self, experts: Gaussians, batch: Batch, weights: Floats | None = None) -> tuple[Ints, Gaussians]:
        experts = _widened(experts, batch.classes)
        by_row = np.ones((len(batch), 1)) if weights is None else plain_rows(weights.T)
        scores, *learned = _row_by_row(
            experts.counts, experts.moments, plain_rows(batch.x), plain_labels(batch), by_row, self.hold
        )
        return likeliest(scores), Gaussians(*learned)

    def predict(self, experts: Gaussians, x: Floats, classes: int) -> Floats:
        experts = _widened(experts, classes)
        return softmax(_log_joint(experts.counts, experts.moments, plain_rows(x), self.hold))

    def vote(self, experts: Gaussians, x: Floats, classes: int) -> Ints:
        return likeliest(_log_joint(experts.counts, experts.moments, plain_rows(x), self.hold))

    def held_out_votes(self, experts: Gaussians, batch: Batch, blocks: Sequence[slice]) -> Ints:
        experts, x = _widened(experts, batch.classes), plain_rows(batch.x)
        shown = (block_of_rows(blocks) != np.arange(len(blocks))[:, None]).astype(np.float64)
        counts, moments = _summarise(x, plain_labels(batch), shown, experts.counts.shape[1])
        scores = [
            _log_joint(
                *_merge(experts.counts, experts.moments, counts[at : at + 1], moments[at : at + 1]), x[block], self.hold
            )
            for at, block in enumerate(blocks)
        ]
        return likeliest(np.concatenate(scores, axis=1))

    def take(self, experts: Gaussians, which: Ints) -> Gaussians:
        return Gaussians(experts.counts[which], experts.moments[which])

    def join(self, first: Gaussians, second: Gaussians) -> Gaussians:
        first, second = _widened(first, second.counts.shape[1]), _widened(second, first.counts.shape[1])
        return Gaussians(np.concatenate([first.counts, second.counts]), np.concatenate([first.moments, second.moments]))


def _widened(experts: Gaussians, classes: int) -> Gaussians:
    late = classes - experts.counts.shape[1]
    if late <= 0:
        return experts
    room = [(0, 0), (0, late), (0, 0), (0, 0)]
    return Gaussians(np.pad(experts.counts, room[:2]), np.pad(experts.moments, room))


@compiled
def _summarise(x: Floats, y: Ints, shown: Floats, classes: int) -> tuple[Floats, Floats]:
    """The counts and moments of a batch under each row of weights, by Welford's update."""
    counts = np.zeros((len(shown), classes))
    moments = np.zeros((len(shown), classes, 2, x.shape[1]))
    for view in range(len(shown)):
        for row in range(len(y)):
            weight, label = shown[view, row], y[row]
            if not 0 <= label < classes:
                raise ValueError("A label is not a class number below the batch's `classes`.")
            if weight > 0:
                counts[view, label] += weight
                share = weight / counts[view, label]
                for tag in range(x.shape[1]):
                    gap = x[row, tag] - moments[view, label, 0, tag]
                    moments[view, label, 0, tag] += share * gap
                    moments[view, label, 1, tag] += weight * (1 - share) * gap * gap
    return counts, moments


@compiled
def _merge(counts: Floats, moments: Floats, new_counts: Floats, new_moments: Floats) -> tuple[Floats, Floats]:
    """Add a summary to each expert: its own, or the only one."""
    if new_moments.shape[3] != moments.shape[3]:
        raise ValueError("The rows do not have as many columns as those that were learned.")
    counts, moments = counts.copy(), moments.copy()
    for expert in range(len(counts)):
        view = min(expert, len(new_counts) - 1)
        for label in range(counts.shape[1]):
            old, new = counts[expert, label], new_counts[view, label]
            if new > 0:
                counts[expert, label] = old + new
                share = new / (old + new)
                for tag in range(moments.shape[3]):
                    gap = new_moments[view, label, 0, tag] - moments[expert, label, 0, tag]
                    moments[expert, label, 0, tag] += share * gap
                    moments[expert, label, 1, tag] += new_moments[view, label, 1, tag] + old * share * gap * gap
    return counts, moments


@compiled
def _log_joint(counts: Floats, moments: Floats, x: Floats, hold: bool) -> Floats:
    """(experts, rows, classes) log-probabilities, up to a constant for each expert and row."""
    experts, classes, _, tags = moments.shape
    if x.shape[1] != tags:
        raise ValueError("The rows do not have as many columns as those that were learned.")
    scores = np.zeros((experts, len(x), classes))
    # With the rows in the innermost loop, the processor can take several at once.
    readings, floors, distances = np.ascontiguousarray(x.T), np.empty(tags), np.empty(len(x))
    columns = readings.copy()
    for expert in range(experts):
        for tag in range(tags):
            seen = mean = scatter = 0.0
            low, high = math.inf, -math.inf
            for label in range(classes):
                count = counts[expert, label]
                if count > 0:
                    gap, share = moments[expert, label, 0, tag] - mean, count / (seen + count)
                    scatter += moments[expert, label, 1, tag] + seen * share * gap * gap
                    mean += share * gap
                    seen += count
                    centre, width = moments[expert, label, 0, tag], math.sqrt(moments[expert, label, 1, tag] / count)
                    low, high = min(low, centre - _EDGE * width), max(high, centre + _EDGE * width)
            if hold and seen:
                for row in range(len(x)):
                    columns[tag, row] = readings[tag, row]
                hold_far_readings(columns[tag], low, high)
            floors[tag] = _VARIANCE_FLOOR * scatter / max(seen, 1.0)
        for label in range(classes):
            count = counts[expert, label]
            base = 2 * math.log(count) if count > 0 else -2 * _FARTHEST
            distances[:] = 0.0
            for tag in range(tags):
                # A feature that never moved says nothing; counted, its first move would drown all the others.
                if count > 0 and floors[tag] > 1 / _FARTHEST:
                    mean = moments[expert, label, 0, tag]
                    precision = 1 / (moments[expert, label, 1, tag] / count + floors[tag])
                    base += math.log(precision)
                    for row in range(len(x)):
                        distances[row] += (columns[tag, row] - mean) * (columns[tag, row] - mean) * precision
            for row in range(len(x)):
                scores[expert, row, label] = (base - min(distances[row], _FARTHEST)) / 2
    return scores


@compiled
def _row_by_row(
    counts: Floats, moments: Floats, x: Floats, y: Ints, shown: Floats, hold: bool
) -> tuple[Floats, Floats, Floats]:
    """Score each row, then learn it with its (rows, experts) weights."""
    experts, classes = counts.shape
    scores = np.empty((experts, len(y), classes))
    for row in range(len(y)):
        scored = _log_joint(counts, moments, x[row : row + 1], hold)
        for expert in range(experts):
            for label in range(classes):
                scores[expert, row, label] = scored[expert, 0, label]
        new_counts, new_moments = _summarise(x[row : row + 1], y[row : row + 1], shown[row].reshape(-1, 1), classes)
        counts, moments = _merge(counts, moments, new_counts, new_moments)
    return scores, counts, moments
