"""How far a model moved over one batch: the point-wise drift and the three KL divergences of Das et al.

With P and Q the class probabilities before and after, the point-wise drift of a row and class is P ln(P/Q). Rows are
weighted by their input density, p before and q after. The values say how far the model moved, not whether it was right.
"""

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record

LEAST_PROBABILITY = 1e-6


@record("label-free-drift")
class Drift:
    mean: float
    """Of the absolute point-wise drift, over rows and classes."""
    largest: float
    feature: float
    conditional: float

    @property
    def kl(self) -> dict[str, float]:
        return {"feature": self.feature, "conditional": self.conditional, "joint": self.feature + self.conditional}

    def note(self, source: str, row: int, rows: int) -> Note:
        return {
            "kind": "drift",
            "row": row,
            "message": (
                f"Over {rows} rows the inputs moved by {self.feature:.3g} and the class boundaries by "
                f"{self.conditional:.3g} (KL divergence; 0 is no change)."
            ),
            "source": source,
            "rows": rows,
            "pointwise_drift": {"mean": self.mean, "max": self.largest},
            "kl_feature": self.feature,
            "kl_conditional": self.conditional,
            "kl_joint": self.feature + self.conditional,
        }


def between(before: Floats, after: Floats) -> Drift:
    """Compare two models by their (n, K) log joint densities on the same rows."""
    return Drift(*_between(before, after))


@compiled
def posterior(log_joint: Floats, least: float) -> tuple[Floats, Floats]:
    """Class probabilities, kept above about `least` so that they have logarithms, and each row's log density."""
    rows, classes = log_joint.shape
    probabilities, log_density = np.empty((rows, classes)), np.empty(rows)
    for i in range(rows):
        top, total, raised = -np.inf, 0.0, 0.0
        for c in range(classes):
            top = max(top, log_joint[i, c])
        for c in range(classes):
            probabilities[i, c] = np.exp(log_joint[i, c] - top)
            total += probabilities[i, c]
        for c in range(classes):
            probabilities[i, c] = max(probabilities[i, c], least * total)
            raised += probabilities[i, c]
        for c in range(classes):
            probabilities[i, c] /= raised
        log_density[i] = top + np.log(total)
    return probabilities, log_density


@compiled
def _normalise(logs: Floats) -> None:
    top, total = -np.inf, 0.0
    for value in logs:
        top = max(top, value)
    for value in logs:
        total += np.exp(value - top)
    log_total = np.log(total)
    for i in range(len(logs)):
        logs[i] = logs[i] - top - log_total


@compiled
def _between(before: Floats, after: Floats) -> tuple[float, float, float, float]:
    old, log_p = posterior(before, LEAST_PROBABILITY)
    new, log_q = posterior(after, LEAST_PROBABILITY)
    _normalise(log_p)
    _normalise(log_q)
    total = largest = feature = conditional = 0.0
    for i in range(len(old)):
        weight = np.exp(log_p[i])
        feature += weight * (log_p[i] - log_q[i])
        for c in range(old.shape[1]):
            drift = old[i, c] * np.log(old[i, c] / new[i, c])
            conditional += weight * drift
            total += abs(drift)
            largest = max(largest, abs(drift))
    return total / old.size, largest, max(feature, 0.0), max(conditional, 0.0)
