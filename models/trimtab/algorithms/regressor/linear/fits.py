"""The linear bank's variants, and how they predict."""

from collections.abc import Sequence

import numpy as np

from trimtab.algorithms.banks import Candidate
from trimtab.algorithms.nearest import nearest
from trimtab.algorithms.regressor.linear.ridge import FITS, Fit
from trimtab.algorithms.regressor.linear.view import BLOCKS, GIVEN_BLOCKS, View
from trimtab.algorithms.regressor.member import Opinion
from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.ranges import clip_to_range
from trimtab.base.snapshot import record
from trimtab.base.window import Window

SIMILAR_ROWS = 1000
_WINDOWS = np.array([SIMILAR_ROWS])
_CORRECTED = FITS.index(Fit(3, 1e-2, 1))
"""The fit that is corrected by its errors on similar rows."""
_FADING = 0.9
# A row's doubt is the disagreement among the variants plus these shares of the usual error: one always, and one for
# each standard deviation to the nearest labelled row.
_LEAST_DOUBT, _BY_NOVELTY = 0.08, 0.3
_MOST_NOVEL = 50.0

_MEMORIES = (
    ("short memory", "the last few labels"),
    ("short memory", "about the last 10 labels"),
    ("medium memory", "about the last 100 labels"),
    ("long memory", "the last few thousand labels"),
)
_SHAPES = {
    1: "linear fit to {}, on current readings",
    GIVEN_BLOCKS: "linear fit to {}, on current and earlier readings",
    BLOCKS: "curved fit to {}, on current and earlier readings",
}
_MODELS = (
    *(Candidate(_MEMORIES[fit.memory][0], _SHAPES[fit.blocks].format(_MEMORIES[fit.memory][1])) for fit in FITS),
    Candidate("neighbours", "linear fit corrected by the most similar labelled rows"),
)
_BIASES = ("", ", with a fading bias update", ", with a bias update")
LAST, SMOOTHED, MEDIAN = range(3)
_NAIVE = ("the last label", "the smoothed last labels", "the median of recent labels")

VARIANTS = (
    *(Candidate(family, description + bias) for bias in _BIASES for family, description in _MODELS),
    *(Candidate("labels only", description) for description in _NAIVE),
)
PRIOR_LOSSES = np.array([*(1.0 if fit.penalty >= 1 else 1.2 for fit in FITS), 1.2] * len(_BIASES) + [1.0] * len(_NAIVE))
"""Until labels say otherwise, cautious members are trusted more."""


@record("regressor.linear.model")
class LinearModel:
    view: View
    ranges: Floats
    """(2, tags in use): what their readings are judged by."""
    origin: Floats
    """The columns in use of the newest labelled row."""
    row: int
    """That row's number."""
    slopes: Floats
    levels: Floats
    """Each fit's value at the origin."""
    known: Window
    """The standardised readings of recent labelled rows."""
    labels: Window
    naive: Floats
    """The members that ignore the readings. The first is the origin's label."""
    bounds: Floats
    """No member answers below the first of these or above the second."""
    weights: Floats
    usual_error: float

    def shares(self) -> Sequence[tuple[Candidate, float]]:
        return list(zip(VARIANTS, self.weights.tolist(), strict=True))

    def opinion(self, features: Floats, rows: Ints) -> Opinion:
        features = clip_to_range(features.take(self.view.columns, axis=1), self.ranges, self.origin)[0]
        expanded, standard = self.view.expand(np.concatenate([features, self.origin[None]]))
        known, scales = self.known.columns, self.view.scales
        places, distances = nearest(known, standard.astype(np.float32), _WINDOWS)
        gradient = self.slopes[: len(scales), _CORRECTED] / np.where(scales > 0, scales, np.inf)
        similar = _by_similar_rows(
            known, self.labels.columns, standard, gradient, places[0], distances[0], self.naive[LAST]
        )
        values, members = np.empty(len(rows)), np.empty((len(rows), len(VARIANTS)), np.float32)
        fading = _FADING ** np.abs(rows - self.row)
        doubt = _blend(
            expanded, similar, fading, self.slopes, self.levels, self.naive, self.bounds, self.weights, values, members
        )
        novelty = np.minimum(np.sqrt(distances[0, :-1, 0] / self.view.trust.sum()), _MOST_NOVEL)
        doubt += self.usual_error * (_LEAST_DOUBT + _BY_NOVELTY * novelty)
        return Opinion(value=values, doubt=doubt, variants=members)


@compiled
def _by_similar_rows(
    known: Singles, y: Floats, queries: Floats, gradient: Floats, places: Ints, distances: Singles, last: float
) -> Floats:
    """The neighbours' labels, each carried along the gradient to the query, and weighed by closeness."""
    values = np.empty(len(queries))
    for query in range(len(queries)):
        change = total = 0.0
        # The last query is the origin, which must not be explained by its own label.
        for place in range(query == len(queries) - 1, places.shape[1]):
            row, weight = places[query, place], 1 / (distances[query, place] + 1e-6)
            estimate = y[row] - last
            for tag in range(len(gradient)):
                estimate += gradient[tag] * (queries[query, tag] - known[tag, row])
            change, total = change + weight * estimate, total + weight
        values[query] = last + (change / total if total > 0 else 0.0)
    return values


@compiled
def _blend(
    features: Floats,
    similar: Floats,
    fading: Floats,
    slopes: Floats,
    levels: Floats,
    naive: Floats,
    bounds: Floats,
    weights: Floats,
    values: Floats,
    members: Singles,
) -> Floats:
    """Gives each row's disagreement. `features` and `similar` have one more row than `values`, for the origin."""
    disagreement = np.zeros(len(values))
    fits, models, last = len(levels), len(levels) + 1, naive[LAST]
    changes, member, origin = np.empty(models), np.empty(len(weights)), features[-1]
    for row in range(len(values)):
        for i in range(models):
            changes[i] = 0.0
        # Four features at a time, because storing `changes` is what limits the speed. There are four for each tag.
        for i in range(0, len(slopes), BLOCKS):
            a, b = features[row, i] - origin[i], features[row, i + 1] - origin[i + 1]
            c, d = features[row, i + 2] - origin[i + 2], features[row, i + 3] - origin[i + 3]
            for j in range(fits):
                changes[j] += a * slopes[i, j] + b * slopes[i + 1, j] + c * slopes[i + 2, j] + d * slopes[i + 3, j]
        changes[fits] = similar[row] - similar[-1]
        for i in range(models):
            level = levels[i] if i < fits else similar[-1]
            member[i] = level + changes[i]
            member[models + i] = member[i] + fading[row] * (last - level)
            member[2 * models + i] = last + changes[i]
        for i in range(len(naive)):
            member[3 * models + i] = naive[i]
        change = 0.0
        for i in range(len(member)):
            member[i] = min(max(member[i], bounds[0]), bounds[1])
            change += weights[i] * (member[i] - last)
        values[row] = last + change
        for i in range(len(member)):
            members[row, i] = member[i] - values[row]
            disagreement[row] += weights[i] * abs(member[i] - values[row])
    return disagreement
