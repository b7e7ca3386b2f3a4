"""The point-wise drift adapter: Algorithm 1 of Das et al., on Gaussian naive Bayes.

Das et al., "Model adaptation and unsupervised learning with non-stationary batch data under smooth concept drift".
It bends the old model's probabilities on a batch towards those of a model refitted to the bent probabilities' own
labels, until the two agree.
"""

from typing import ClassVar, Literal, Self

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.ranges import without_wild
from trimtab.base.snapshot import record
from trimtab.label_free.adapted import Adapted, Follower
from trimtab.label_free.drift import LEAST_PROBABILITY, posterior

_ITERATIONS = 10
_TOLERANCE = 1e-10
_FIRST_STEP = 50.0
_LARGEST_BEND = 30.0
_VARIANCE_FLOOR = 1e-6
_SETTLING_PASSES = 20


@record("label-free-gaussians")
class ClassGaussians(Adapted):
    """Gaussian naive Bayes, fitted to one batch."""

    source: ClassVar[str] = "pointwise"

    means: Floats
    variances: Floats
    """(K, M); 0 for a tag that was constant in the batch, and so is ignored."""
    priors: Floats
    """0 for a class never met."""

    @classmethod
    def fit(cls, x: Floats, y: Ints, classes: int) -> "ClassGaussians":
        nothing = np.zeros((classes, x.shape[1]))
        return cls(nothing, nothing, np.zeros(classes)).refit(x, y)

    def refit(self, x: Floats, y: Ints) -> "ClassGaussians":
        """Fit afresh. Only a class with fewer than two rows keeps what was known of it."""
        return ClassGaussians(*_fit(x, y, self.means, self.variances, self.priors))

    def log_joint(self, x: Floats) -> Floats:
        return _log_joint(x, self.means, self.variances, self.priors)

    def widened(self, classes: int) -> Self:
        extra = classes - len(self.priors)
        if extra <= 0:
            return self
        below = ((0, extra), (0, 0))
        return type(self)(np.pad(self.means, below), np.pad(self.variances, below), np.pad(self.priors, (0, extra)))


def adapt(model: ClassGaussians, x: Floats, step: Literal["capped", "literal"] = "capped") -> Floats:
    """The adapted (n, K) probabilities of a whole batch.

    The literal step is the paper's. The capped one differentiates through the normalisation of each row, and never
    steps past the refitted model.
    """
    old = _probabilities(model, x)
    log_old = log_bent = np.log(old)
    bent, labels = old, np.full(len(x), -1)
    for iteration in range(_ITERATIONS):
        if (labels != (likeliest := bent.argmax(axis=1))).any():
            labels = likeliest
            log_refitted = np.log(_probabilities(model.refit(x, labels), x))
        gap = log_bent - log_refitted
        row_kl = (bent * gap).sum(axis=1, keepdims=True)
        if row_kl.mean() <= _TOLERANCE:
            break
        rate = _FIRST_STEP / np.sqrt(iteration + 1) / len(x) * bent / old**2
        if step == "capped":
            log_bent = log_bent - np.minimum(1.0, rate) * (gap - row_kl)
        else:
            log_bent = log_old + np.clip(log_bent - log_old - rate * (gap + 1), -_LARGEST_BEND, _LARGEST_BEND)
        bent, log_total = posterior(log_bent, 0.0)
        log_bent = log_bent - log_total[:, None]
    return bent


@record("label-free-pointwise")
class Pointwise(Follower):
    first: ClassGaussians
    current: ClassGaussians

    @classmethod
    def start(cls, x: Floats, y: Ints, classes: int) -> Self:
        fitted = ClassGaussians.fit(x, y, classes)
        return cls(fitted, fitted)

    def model(self) -> Adapted:
        return self.current

    def unadapted(self) -> Adapted:
        return self.first

    def step(self, x: Floats) -> Self:
        x = without_wild(x)
        return type(self)(self.first, self.current.refit(x, adapt(self.current, x).argmax(axis=1)))

    def unsupervised_classes(self, x: Floats) -> list[Ints]:
        model = self.first
        for _ in range(_SETTLING_PASSES):
            labels = model.log_joint(x).argmax(axis=1)
            model = model.refit(x, labels)
        return [labels]


def _probabilities(model: ClassGaussians, x: Floats) -> Floats:
    return posterior(model.log_joint(x), LEAST_PROBABILITY)[0]


@compiled
def _fit(x: Floats, y: Ints, old_means: Floats, old_variances: Floats, old_priors: Floats) -> tuple[Floats, ...]:
    (rows, tags), classes = x.shape, len(old_priors)
    counts, priors = np.zeros(classes), np.zeros(classes)
    means, variances = np.zeros((classes, tags)), np.zeros((classes, tags))
    # Offsets from the first row make a constant tag's variance exactly 0.
    for i in range(rows):
        counts[y[i]] += 1
        for j in range(tags):
            means[y[i], j] += x[i, j] - x[0, j]
    known = 0
    for c in range(classes):
        if counts[c] > 0 or old_priors[c] > 0:
            priors[c] = counts[c] + 1
            known += 1
        for j in range(tags):
            means[c, j] /= max(counts[c], 1.0)
    for i in range(rows):
        for j in range(tags):
            variances[y[i], j] += (x[i, j] - x[0, j] - means[y[i], j]) ** 2
    for j in range(tags):
        centre = spread = 0.0
        for c in range(classes):
            centre += counts[c] * means[c, j] / rows
        for c in range(classes):
            spread += (variances[c, j] + counts[c] * (means[c, j] - centre) ** 2) / rows
        for c in range(classes):
            means[c, j] = x[0, j] + (means[c, j] if counts[c] > 0 else centre)
            if spread < 1e-100:
                variances[c, j] = 0.0
            elif counts[c] >= 2:
                variances[c, j] = variances[c, j] / counts[c] + _VARIANCE_FLOOR * spread
            elif old_priors[c] > 0 and old_variances[c, j] > 0:
                means[c, j], variances[c, j] = old_means[c, j], old_variances[c, j]
            else:
                variances[c, j] = spread
    for c in range(classes):
        priors[c] /= rows + known
    return means, variances, priors


@compiled
def _log_joint(x: Floats, means: Floats, variances: Floats, priors: Floats) -> Floats:
    rows, tags = x.shape
    log_joint, precision = np.empty((rows, len(priors))), np.empty(tags)
    for c in range(len(priors)):
        constant = np.log(priors[c])
        for j in range(tags):
            precision[j] = 0.0
            if variances[c, j] > 0:
                precision[j] = 1 / variances[c, j]
                constant -= 0.5 * np.log(variances[c, j])
        for i in range(rows):
            distance = 0.0
            for j in range(tags):
                distance += (x[i, j] - means[c, j]) ** 2 * precision[j]
            log_joint[i, c] = constant - 0.5 * distance
    return log_joint
