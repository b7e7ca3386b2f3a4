"""SABLE's state, how its experts' predictions are weighed, and which experts are alike."""

import math
from functools import cache

import numpy as np
from scipy.special import stdtrit

from trimtab.algorithms.sable.descriptor import Descriptor
from trimtab.algorithms.sable.scale import Scale
from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record
from trimtab.learners.pls import Pls

_SIGNIFICANCE = 0.05


@record("sable.expert")
class Expert:
    model: Pls
    descriptor: Descriptor


@record("sable")
class Ensemble:
    experts: tuple[Expert, ...]
    """Oldest first."""
    scale: Scale
    latest: Floats
    """(1, M) the last row learned, where the experts' shares are reported."""


@compiled
def weigh(competence: Floats, predictions: Floats) -> tuple[Floats, Floats]:
    """The ensemble's predictions, and the (experts, n) shares behind them.

    A share is in proportion to the product of the expert's L competences in `competence`, (experts, L, n). Where no
    expert is competent, the newest takes all.
    """
    experts, latent, rows = competence.shape
    mixed, shares = np.zeros(rows), np.zeros((experts, rows))
    for i in range(rows):
        most, total = -math.inf, 0.0
        for e in range(experts):
            for a in range(latent):
                shares[e, i] += np.log(competence[e, a, i])
            most = max(most, shares[e, i])
        for e in range(experts):
            shares[e, i] = math.exp(shares[e, i] - most) if math.isfinite(most) else e == experts - 1
            total += shares[e, i]
        for e in range(experts):
            shares[e, i] /= total
            mixed[i] += shares[e, i] * predictions[e, i]
    return mixed, shares


def weigh_as_published(competence: Floats, predictions: Floats) -> tuple[Floats, Floats]:
    """As `weigh`, but with plain products. With narrow kernels they all underflow, and the newest expert takes all."""
    with np.errstate(invalid="ignore", under="ignore"):
        shares = (competence / competence.mean(axis=(0, 1))).prod(axis=1)
    shares[:, ~(shares.sum(axis=0) > 0)] = np.eye(len(shares))[:, -1:]
    shares /= shares.sum(axis=0)
    return (shares * predictions).sum(axis=0), shares


def most_alike(predictions: Floats) -> tuple[int, int, bool]:
    """The two experts that a paired t-test can least tell apart, and whether it can."""
    first, second, statistic = _least_t(predictions)
    return first, second, statistic >= _critical_t(predictions.shape[1] - 1)


@cache
def _critical_t(freedom: int) -> float:
    return float(stdtrit(freedom, 1 - _SIGNIFICANCE / 2))


@compiled
def _least_t(predictions: Floats) -> tuple[int, int, float]:
    experts, rows = predictions.shape
    least = (0, 1, math.inf)
    for first in range(experts):
        for second in range(first + 1, experts):
            mean = squares = 0.0
            for i in range(rows):
                mean += (predictions[first, i] - predictions[second, i]) / rows
            for i in range(rows):
                squares += (predictions[first, i] - predictions[second, i] - mean) ** 2
            statistic = abs(mean) / math.sqrt(squares / (rows - 1) / rows) if mean else 0.0
            if statistic < least[2]:
                least = (first, second, statistic)
    return least
