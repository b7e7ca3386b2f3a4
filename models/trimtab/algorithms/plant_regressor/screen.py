"""The hold rule, proof against placeholders such as 99999, which would otherwise confirm each other as a step."""

import numpy as np

from trimtab.algorithms.regression_bank.hold import RESIDUALS, judged, suspect_beyond
from trimtab.base.adapter import Examples
from trimtab.base.arrays import Bools, Floats
from trimtab.base.snapshot import record
from trimtab.base.trace import join_examples, take_examples

_WILD = 5
"""In widths of the labels' range, beyond it."""
_WILD_VALUES = 3
_REPEATS = 5
_LONGEST_RUN = 20
_FIRST_DEVIATIONS = 20


@record("plant_regressor.screen")
class Screen:
    residuals: Floats
    """The latest absolute errors, those of held labels too unless they were wild."""
    last: float
    """The last accepted label."""
    low: float
    high: float
    """The range of the accepted labels."""
    run: Examples | None = None
    """Suspects in a row that agree with each other, and that later labels may confirm."""

    @classmethod
    def start(cls, y: Floats) -> "Screen":
        # However often a placeholder comes, it counts once.
        values = np.unique(y)
        deviations = np.abs(values - np.median(values))
        usual = y[np.isin(y, values[deviations <= _FIRST_DEVIATIONS * np.median(deviations)])]
        median = float(np.median(usual))
        return cls(np.abs(usual - median), median, float(usual.min()), float(usual.max()))

    def wild(self, y: Floats) -> Bools:
        margin = _WILD * (self.high - self.low) or np.inf
        return (y < self.low - margin) | (y > self.high + margin)

    def admit(self, labels: Examples) -> tuple["Screen", Examples]:
        """The next screen, and the labels to learn: those not suspect, and any run that they confirm."""
        limit, errors = suspect_beyond(self.residuals, self.last), np.abs(labels.y - labels.predicted)
        residuals, waiting = np.concatenate([self.residuals, errors[~self.wild(labels.y)]])[-RESIDUALS:], None
        if self.run is not None or errors.max() > limit:
            count = len(self.run) if self.run else 0
            labels = join_examples(self.run, labels) if self.run else labels
            accepted, run = judged(labels.y, labels.predicted, labels.trusted, count, self.last, limit, self._credible)
            waiting = take_examples(labels, np.array(run[-_LONGEST_RUN:])) if run else None
            labels = take_examples(labels, np.array(accepted, np.int64))
        y = [self.last, *labels.y.tolist()]
        return Screen(residuals, y[-1], min(self.low, *y), max(self.high, *y), waiting), labels

    def _credible(self, run: list[float]) -> bool:
        """Measurements differ from one another, and placeholders do not."""
        if self.wild(np.array(run[-1:])).item():
            return len(set(run)) >= _WILD_VALUES
        return len(set(run)) > 1 or len(run) >= _REPEATS or self.low <= run[-1] <= self.high
