"""The Gaussian process's kernel, tuned by its marginal likelihood.

A feature's weight is that of its band times that of its tag, so there are few to tune however many features there are.
"""

import numpy as np
import scipy  # `scipy.optimize` then loads on first use, so never in a process that only predicts.
from scipy.linalg import lapack

from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record

KERNEL_TERMS = ("linear", "curved", "bias", "gains", "reach", "memory", "noise")
NOISE_FLOOR = 1e-5
_USUAL_TERMS = np.log([0.3, 0.3, 0.2, 0.03, 0.4, 4.0, 0.05])
"""The memory is in gaps between labels."""
_TERM_DOUBT, _BAND_DOUBT, _TAG_DOUBT = 1.5, 1.7, 1.2
_MOST_DOUBTS = 6
_STEPS, _LATER_STEPS, _MANY_LABELS = 12, 6, 120
"""With many labels a step costs more, and the last tuning is already close."""
_TERMS = len(KERNEL_TERMS)


@record("regressor.tuning")
class Tuning:
    usual_bands: Floats
    """The logarithms of the bands' weights before any label."""
    departures: Floats
    """Of the logarithms of [terms, bands, all tags] from the usual, in standard deviations of their priors."""
    gap: float = 1.0
    """The usual number of rows between labels."""

    @classmethod
    def start(cls, usual_bands: Floats, tags: int) -> "Tuning":
        return cls(np.log(usual_bands), np.zeros(_TERMS + len(usual_bands) + tags))

    @property
    def terms(self) -> Floats:
        terms: Floats = np.exp(_USUAL_TERMS + _TERM_DOUBT * self.departures[:_TERMS])
        terms[KERNEL_TERMS.index("memory")] *= self.gap
        return terms

    def weights(self, tags: Ints) -> Floats:
        first_tag = _TERMS + len(self.usual_bands)
        bands = np.exp(self.usual_bands + _BAND_DOUBT * self.departures[_TERMS:first_tag])
        weights: Floats = np.outer(bands, np.exp(_TAG_DOUBT * self.departures[first_tag + tags])).ravel() / len(tags)
        return weights

    def improved(self, features: Floats, tags: Ints, y: Floats, rows: Ints) -> "Tuning":
        """Take some steps from here. `features` and `y` are standardised."""
        first_tag = _TERMS + len(self.usual_bands)
        free, gap = (
            np.r_[:first_tag, first_tag + tags],
            max(float(np.median(np.diff(np.sort(rows).astype(np.float64)))), 1.0),
        )
        apart = np.abs(rows[:, None] - rows).astype(np.float64)

        def moved(departures: Floats) -> "Tuning":
            every = self.departures.copy()
            every[free] = departures
            return Tuning(self.usual_bands, every, gap)

        def objective(departures: Floats) -> tuple[float, Floats]:
            tuning = moved(departures)
            cost, by_term, by_feature = cost_and_slopes(features, y, apart, tuning.terms, tuning.weights(tags))
            table = by_feature.reshape(-1, len(tags))
            slopes = np.concatenate(
                [_TERM_DOUBT * by_term, _BAND_DOUBT * table.sum(axis=1), _TAG_DOUBT * table.sum(axis=0)]
            )
            # Per label, so that the first step, which is of unit size, is not wasted.
            return (cost + float(departures @ departures) / 2) / len(y), (slopes + departures) / len(y)

        bounds = [(-_MOST_DOUBTS, _MOST_DOUBTS)] * len(free)
        steps = _STEPS if len(y) < _MANY_LABELS else _LATER_STEPS
        best = scipy.optimize.minimize(
            objective,
            self.departures[free],
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": steps, "maxfun": steps + 2, "ftol": 3e-4},
        )
        return moved(best.x)


def cost_and_slopes(
    features: Floats, y: Floats, apart: Floats, terms: Floats, weights: Floats
) -> tuple[float, Floats, Floats]:
    """The negative log marginal likelihood, and its slopes in the logarithms of the terms and of the weights."""
    linear, curved, bias, gains, reach, memory, noise = terms.tolist()
    weighted = features * np.sqrt(weights)
    products = weighted @ weighted.T
    lengths = products.diagonal()
    squares = np.maximum(lengths[:, None] + lengths - 2 * products, 0)
    distances = np.sqrt(3 * reach * squares)
    near, lasting = np.exp(-np.minimum(distances, 50)), np.exp(-np.minimum(apart / memory, 50))
    curve, drift = (1 + distances) * near, (bias + gains * products) * lasting
    covariance = 1 + linear * products + curved * curve + drift
    covariance.flat[:: len(y) + 1] += noise + NOISE_FLOOR
    factor, failed = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
    if failed:
        return 1e3 * len(y), np.zeros(_TERMS), np.zeros(len(weights))
    solved = lapack.dpotrs(factor, y, lower=1)[0]
    cost = y @ solved / 2 + np.log(factor.diagonal()).sum()

    # Twice the cost's slope in each entry of the covariance.
    lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
    slope = lower + lower.T - np.outer(solved, solved)
    slope.flat[:: len(y) + 1] -= lower.diagonal()
    by_lasting, by_square = slope * lasting, slope * near * (-1.5 * curved * reach)
    by_term = [
        linear * np.vdot(slope, products),
        curved * np.vdot(slope, curve),
        bias * by_lasting.sum(),
        gains * np.vdot(by_lasting, products),
        np.vdot(by_square, squares),
        np.vdot(slope * drift, apart) / memory,
        noise * slope.trace(),
    ]
    by_product = linear * slope + gains * by_lasting - 2 * by_square
    by_product.flat[:: len(y) + 1] += 2 * by_square.sum(axis=1)
    return float(cost), np.array(by_term) / 2, ((by_product @ weighted) * weighted).sum(axis=0) / 2
