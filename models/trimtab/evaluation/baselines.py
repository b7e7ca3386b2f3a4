"""What a plant would do without an adaptive model."""

from collections.abc import Sequence
from dataclasses import field, replace

import numpy as np

from trimtab.arrays import Floats
from trimtab.readings import Label, class_key
from trimtab.snapshot import record

LAST_LABEL, RUNNING_MEAN, MAJORITY, STATIC_BIAS = "last_label", "running_mean", "majority", "static_bias"
BIAS_GAIN = 0.3
_PLS_COMPONENTS = 3


def usual_name(regression: bool) -> str:
    return RUNNING_MEAN if regression else MAJORITY


@record("baselines")
class Baselines:
    """The last result, and the running mean or the commonest class, of the labels that have come so far."""

    last: Label | None = None
    last_place: int | None = None
    total: float = 0.0
    count: int = 0
    classes: dict[str, tuple[Label, int]] = field(default_factory=dict)

    @property
    def usual(self) -> Label | None:
        if not self.count:
            return None
        return max(self.classes.values(), key=lambda pair: pair[1])[0] if self.classes else self.total / self.count

    def holding(self, label: Label, place: int) -> "Baselines":
        """With the label before it as the last, after the last was taken back."""
        return replace(self, last=label, last_place=place)

    def counted(self, labels: Sequence[Label], places: Sequence[int], regression: bool, sign: int = 1) -> "Baselines":
        """Add labels, taken at these times or rows; or, with sign -1, take them back."""
        if not labels:
            return self
        total, classes = self.total, dict(self.classes)
        if regression:
            total += sign * sum(map(float, labels))
        else:
            for label in labels:
                spelling, count = classes.get(key := class_key(label), (label, 0))
                classes[key] = (spelling, count + sign)
        last, last_place = self.last, self.last_place
        newest = max(places)
        if sign < 0 and last_place in places:
            last, last_place = None, None
        elif sign > 0 and (last_place is None or newest >= last_place):
            last, last_place = labels[list(places).index(newest)], newest
        classes = {key: pair for key, pair in classes.items() if pair[1] > 0}
        return Baselines(last, last_place, total, self.count + sign * len(labels), classes)


def static_models(x: Floats, y: Floats, rows: Floats) -> list[Floats]:
    """Predictions for `rows` by ridge regression and by PLS, each fitted once to (x, y)."""
    mean, scale = x.mean(axis=0), x.std(axis=0)
    varies = scale > 1e-12 * np.abs(mean)
    z, centred = (x - mean)[:, varies] / scale[varies], y - y.mean()
    standardised = (rows - mean)[:, varies] / scale[varies]
    return [y.mean() + standardised @ fit(z, centred) for fit in (_ridge, _pls)]


def _ridge(z: Floats, y: Floats) -> Floats:
    """With the penalty that has the least leave-one-out error."""
    left, singular, right = np.linalg.svd(z, full_matrices=False)
    projected = left.T @ y

    def left_out_error(penalty: float) -> float:
        kept = singular**2 / (singular**2 + penalty)
        leverage = left**2 @ kept + 1 / len(y)
        return float(np.mean(((y - left @ (kept * projected)) / np.maximum(1 - leverage, 1e-9)) ** 2))

    penalty = min(np.logspace(-3, 4, 15), key=left_out_error)
    return np.asarray(right.T @ (singular / (singular**2 + penalty) * projected))


def _pls(z: Floats, y: Floats) -> Floats:
    """PLS with one target is least squares within the Krylov space of zᵀz and zᵀy."""
    directions = [z.T @ y]
    for _ in range(_PLS_COMPONENTS - 1):
        directions.append(z.T @ (z @ directions[-1]) / len(y))
    basis = np.column_stack(directions)
    return np.asarray(basis @ np.linalg.lstsq(z @ basis, y, rcond=1e-10)[0])
