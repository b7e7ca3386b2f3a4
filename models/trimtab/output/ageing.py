"""How far a regressor goes astray while it learns nothing.

Each lab result corrects the model a little. Without results those corrections go unmade, so the error to add after some
rows is what they have come to over as many rows before. A steady pull grows with the rows, and a random one with their
root.
"""

from dataclasses import field
from statistics import NormalDist

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.labels.pace import LEAST_GAP

_POINTS, _LEAST_POINTS, _DELAYS_KEPT = 256, 4, 9
_SPANS = 2 ** np.arange(8)
_LASTING = 0.75
"""The share of the corrections that counts. The rest only followed the lab's noise."""
_FARTHEST = 0.8
"""In standard deviations of the results about the prediction. It rises as an age outgrows what has been seen."""
_GRACE_GAPS = 1.25


@record("ageing")
class Ageing:
    from_row: int
    """By this row the next result is usually learned. The model's own interval allows for that much."""
    ages: Floats
    strays: Floats
    """The standard deviation of the error that so many more rows add."""
    power: float
    """It goes on growing by this power of the age."""
    mean: float
    variance: float
    """Of the recent results."""

    def half_widths(self, rows: Ints, values: Floats, level: float) -> Floats:
        """To be added in quadrature."""
        ages = np.maximum(rows - self.from_row, 0)
        strays = np.interp(ages, self.ages, self.strays) * np.maximum(ages / self.ages[-1], 1) ** self.power
        farthest = _FARTHEST * np.sqrt((self.variance + (values - self.mean) ** 2) * (1 + ages / self.ages[-1] / 4))
        return np.asarray(NormalDist().inv_cdf((1 + level) / 2) * np.fmin(_LASTING * strays, farthest))


@record("corrections")
class Corrections:
    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """[row, the corrections so far, result], for results that lie at least `LEAST_GAP` rows apart."""
    total: float = 0.0
    delays: tuple[int, ...] = ()
    """The rows from each of the last few samples until it was learned."""
    ageing: Ageing | None = None

    def after(self, row: int, now: int, correction: float, result: float) -> "Corrections":
        """Learning the `result` of a `row` has moved the model's answer for it by `correction`."""
        total = self.total + correction
        if len(self.points) and row < self.points[-1, 0] + LEAST_GAP:
            return replace(self, total=total)
        points = np.vstack([self.points[1 - _POINTS :], [row, total, result]])
        delays = (*self.delays[1 - _DELAYS_KEPT :], now - row)
        ageing = _ageing(points, min(delays)) if len(points) >= _LEAST_POINTS else None
        return Corrections(points=points, total=total, delays=delays, ageing=ageing)


def _ageing(points: Floats, delay: int) -> Ageing:
    rows, totals, results = np.ascontiguousarray(points.T)
    gaps, spans = np.sort(np.diff(rows)), _SPANS[len(points) // 2 >= _SPANS]
    changes = [totals[span:] - totals[:-span] for span in spans]
    strays = np.maximum.accumulate(np.sqrt([change @ change / len(change) for change in changes])) + 1e-300
    earlier, gap = max(len(spans) - 3, 0), gaps.item(len(gaps) // 2)
    power = np.log(strays[-1] / strays[earlier]) / np.log(spans[-1] / spans[earlier])
    return Ageing(
        from_row=int(rows[-1] + delay + LEAST_GAP + _GRACE_GAPS * gap),
        ages=np.append(0, gap * spans),
        strays=np.append(0, strays),
        power=min(max(float(power), 0.5), 1.0),
        mean=float(results.mean()),
        variance=float(results.var()),
    )
