"""Whether the lab bears the predictions out, and whether its results are learned."""

import math
from dataclasses import field
from statistics import median
from typing import NamedTuple

from trimtab.base.evolving import replace
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import Predictions
from trimtab.base.snapshot import record
from trimtab.labels.outcomes import DISCARDED, NOT_FINAL, WITHDRAWN
from trimtab.labels.pace import LabPace
from trimtab.labels.stuck import STUCK_ANALYSER

LEARNED = "learned"
_TAKEN = {LEARNED, "matched", "queued"}
_BY_CHOICE = {WITHDRAWN, DISCARDED, NOT_FINAL, "excluded", "rolled_back", "settling"}
_LIMIT = 4.0
_CLIP, _SLACK = 2.0, 0.5
"""In half-widths."""
_MISS_SLACK = 0.25
_AGREEING = 3
_UNLEARNED = 5
_HALF_WIDTHS_KEPT = 20
_ERRORS_KEPT, _LEAST_ERRORS, _MEDIAN_ERRORS = 30, 15, 2.0
"""A half-width counts as at most so many median errors, since one upset widens the intervals for weeks."""
_NARROWEST = 0.4
"""Of the usual half-width. Coarsely rounded results can have a median error of nearly 0."""
_MISS_MEMORY = 50
_STEP, _CONFIRMING, _CONFIRMING_A_HELD_ONE = 2.0, 1.5, 2.5
"""In usual half-widths."""
_STEP_RESULTS = 4


class LabCheck(NamedTuple):
    """A lab result beside the prediction that was issued for its row."""

    outcome: str
    value: Label | None = None
    row: int | None = None
    predicted: Label | None = None
    lower: float | None = None
    upper: float | None = None
    doubtful: bool = False
    """Then the warning about its tag says it all."""

    @classmethod
    def of(cls, outcome: str, value: Label | None, row: int, issued: Predictions) -> "LabCheck":
        """`issued` holds the row, which for a sample over a window is its last."""
        at = row - issued.first
        if math.isnan(predicted := issued.value.item(at)):
            return cls(outcome, value, row)
        doubtful = bool(issued.status.item(at))
        if issued.classes:
            return cls(outcome, value, row, issued.classes[int(predicted)], doubtful=doubtful)
        lower, upper = issued.bounds
        return cls(outcome, value, row, predicted, lower.item(at), upper.item(at), doubtful)


@record("lab-step")
class Step:
    """One result far to one side.

    An adapting model follows it at once, so the errors never add up. But after a stray result the next ones pull the
    model back, and after a real step they push it further.
    """

    sign: float
    unconfirmed: float
    """What the next errors must still come to."""
    results_left: int = _STEP_RESULTS

    @property
    def confirmed_side(self) -> str | None:
        return None if self.unconfirmed > 0 else "high" if self.sign > 0 else "low"


def _step_after(step: Step | None, error: float, held: bool) -> Step | None:
    if step is not None:
        unconfirmed = step.unconfirmed - min(max(step.sign * error, -_CLIP), _CLIP)
        step = replace(step, unconfirmed=unconfirmed, results_left=step.results_left - 1)
        if step.confirmed_side or (step.results_left and step.sign * error >= -_STEP):
            return step
    if abs(error) <= _STEP:
        return None
    return Step(sign=math.copysign(1, error), unconfirmed=_CONFIRMING_A_HELD_ONE if held else _CONFIRMING)


@record("lab-watch")
class LabWatch:
    """Three cumulative sums, of errors to either side and of misses beyond their usual share, and a test for a step."""

    pace: LabPace = field(default_factory=LabPace)
    high: float = 0.0
    low: float = 0.0
    misses: float = 0.0
    miss_rate: float = 0.0
    compared: int = 0
    half_widths: tuple[float, ...] = ()
    errors: tuple[float, ...] = ()
    """The sizes of the last few."""
    agreeing: int = 0
    disagrees: str | None = None
    """Which way."""
    unlearned: int = 0
    step: Step | None = None

    @property
    def none_learned(self) -> bool:
        return self.unlearned >= _UNLEARNED

    def after(self, check: LabCheck, regression: bool, level: float) -> "LabWatch":
        if check.outcome in _BY_CHOICE or (check.row is not None and not self.pace.counts(check.row)):
            return self
        # Samples taken in a shutdown are expected to go unused, unless the plant has never counted as running.
        if check.outcome == "not_running" and self.pace.counted:
            return self
        pace = self.pace if check.row is None or check.outcome == "not_running" else self.pace.after(check.row)
        explained = check.doubtful or check.outcome == STUCK_ANALYSER
        unlearned = 0 if check.outcome in _TAKEN else self.unlearned + (not explained)
        if check.value is None or check.predicted is None or check.doubtful or check.outcome not in (*_TAKEN, "held"):
            return replace(self, pace=pace, unlearned=unlearned)

        high, low, half_widths, errors, step = self.high, self.low, self.half_widths, self.errors, None
        if not regression:
            missed, usual = class_key(check.value) != class_key(check.predicted), self.miss_rate
            is_far = missed
        elif check.lower is None or check.upper is None or not check.upper >= check.lower:
            return replace(self, pace=pace, unlearned=unlearned)
        else:
            value, usual = float(check.value), 1 - level
            missed = not check.lower <= value <= check.upper
            half_widths = (*half_widths[1 - _HALF_WIDTHS_KEPT :], (check.upper - check.lower) / 2)
            off, least = value - float(check.predicted), max(1e-9 * abs(value), 1e-300)
            usual_width = max(median(half_widths), least)
            step = None if self.disagrees else _step_after(self.step, off / usual_width, check.outcome == "held")
            # An interval that is widening to take in the errors must not hide them.
            scatter = _MEDIAN_ERRORS * median(errors) if len(errors) >= _LEAST_ERRORS else math.inf
            width = max(min(half_widths[-1], usual_width, max(scatter, _NARROWEST * usual_width)), least)
            error, errors = min(max(off / width, -_CLIP), _CLIP), (*errors[1 - _ERRORS_KEPT :], abs(off))
            is_far = missed or abs(error) > 1
            high, low = _summed(high, error - _SLACK), _summed(low, -error - _SLACK)
        misses = _summed(self.misses, missed - usual - _MISS_SLACK)
        agreeing, disagrees = 0 if is_far else self.agreeing + 1, self.disagrees
        if disagrees and agreeing >= _AGREEING:
            high, low, misses, disagrees = 0.0, 0.0, 0.0, None
        elif step and step.confirmed_side:
            agreeing, disagrees, step = 0, step.confirmed_side, None
        elif not disagrees and is_far:
            sums = {"high": high, "low": low, "misses": misses}
            disagrees = next((name for name, total in sums.items() if total >= _LIMIT), None)
        return LabWatch(
            pace=pace,
            high=high,
            low=low,
            misses=misses,
            miss_rate=self.miss_rate + (missed - self.miss_rate) / min(self.compared + 1, _MISS_MEMORY),
            compared=self.compared + 1,
            half_widths=half_widths,
            errors=errors,
            agreeing=agreeing,
            disagrees=disagrees,
            unlearned=unlearned,
            step=step,
        )


def _summed(total: float, more: float) -> float:
    return min(max(total + more, 0.0), _LIMIT)
