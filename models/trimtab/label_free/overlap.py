"""Whether the labels show classes that are clusters, or classes that a limit cuts apart.

Clusters that touch overlap: a few rows of each lie among the other's, as often as their shapes imply. A limit, such as
a specification, cuts cleanly. Clusters that do not touch show neither.
"""

from typing import Literal

import numpy as np
import scipy  # Its parts then load on first use.

from trimtab.base.arrays import Floats, Ints
from trimtab.label_free.mixture import SIZES, Mixture, Space

Cut = Literal["overlapping", "clean", "unclear"]

_LEAST_LOG = -30.0
_CLEAN_LOSS = 2.0
_TELLING_STRAYS = 3.0
# Log loss for each stray row that the clusters imply. Gaussian clusters have about 2.5.
_LEAST_LOSS, _MOST_LOSS = 1.5, 6.0


def cut_between_classes(x: Floats, y: Ints, classes: int) -> Cut:
    space = Space.of(x)
    logs = _cluster_logs(space, x, y, classes)
    strays = float((1 - np.exp(logs.max(axis=1))).sum())
    if -logs[np.arange(len(y)), y].sum() > _MOST_LOSS * max(strays, _TELLING_STRAYS):
        return "clean"  # Something other than the clusters decides the class.
    sharpest = _sharpest_loss(space.points(x).T, logs, y)
    if sharpest < max(_CLEAN_LOSS, strays):
        return "clean" if strays >= _TELLING_STRAYS else "unclear"
    return "overlapping" if _LEAST_LOSS * strays <= sharpest <= _MOST_LOSS * strays else "unclear"


def _cluster_logs(space: Space, x: Floats, y: Ints, classes: int) -> Floats:
    """Each row's log probability of each class, by the mixture that best describes the inputs with labels hidden."""
    dimensions = space.axes.shape[1]
    price = (dimensions + 1) * (dimensions + 2) / 4 * np.log(len(y))  # Of a component, by Schwarz's criterion.
    mixtures = [Mixture.fit(space, x, y, classes, size).settled(x) for size in SIZES]
    best = max(
        mixtures, key=lambda one: scipy.special.logsumexp(one.log_joint(x), axis=1).sum() - price * len(one.labels)
    )
    return np.asarray(np.maximum(scipy.special.log_softmax(best.log_joint(x), axis=1), _LEAST_LOG))


def _sharpest_loss(points: Floats, logs: Floats, y: Ints) -> float:
    """The log loss that is left when the clusters' boundary may be moved, bent and sharpened at will."""
    terms, truth = np.column_stack([points, points**2, np.ones(len(y))]), np.eye(logs.shape[1])[y]

    def loss(weights: Floats) -> tuple[float, Floats]:
        fitted = scipy.special.log_softmax(weights[0] * logs + terms @ weights[1:].reshape(terms.shape[1], -1), axis=1)
        errors = np.exp(fitted) - truth
        return -float((fitted * truth).sum()), np.append((errors * logs).sum(), terms.T @ errors)

    start = np.append(1.0, np.zeros(terms.shape[1] * logs.shape[1]))
    return float(scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).fun)
