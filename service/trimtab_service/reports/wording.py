"""Scores in a plant engineer's words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

BASELINE_NAMES = {
    "last_label": "Hold the last result",
    "running_mean": "Running mean",
    "majority": "Most common class",
    "static_bias": "Static model with bias update",
}
_NO_DIFFERENCE = 0.03


Standing = Literal["better", "level", "worse", "unknown"]


@dataclass(frozen=True)
class Comparison:
    """How the model did against the best of what a plant would do without it."""

    standing: Standing
    sentence: str


def compare(scores: Mapping[str, Any], units: str = "") -> Comparison:
    """With `gain` among the scores, a difference counts only if its interval leaves out zero."""
    regression = "mae" in scores
    ours = scores["mae" if regression else "accuracy"]
    theirs = {name: value for name, value in scores["baselines"].items() if value is not None}
    gain = scores.get("gain")
    if ours is None or not theirs or (gain and gain["low"] is None):
        return Comparison("unknown", "There are too few labels to compare with a baseline.")
    if not regression:
        ours, theirs = 1 - ours, {name: 1 - value for name, value in theirs.items()}
    best = min(theirs, key=theirs.__getitem__)
    rival = f"the best baseline ({BASELINE_NAMES[best].lower()})"
    detail = f" {_gain_in_words(gain, regression, units)}" if gain else ""
    if gain and gain["low"] <= 0 <= gain["high"]:
        return Comparison("level", f"The difference between Trimtab and {rival} is within chance.{detail}")
    if abs(ours - theirs[best]) <= _NO_DIFFERENCE * theirs[best]:
        return Comparison("level", f"Trimtab does about as well as {rival}.{detail}")
    if ours > theirs[best]:
        return Comparison("worse", f"On this data {rival} does better than Trimtab.{detail}")
    share = min(1 - ours / theirs[best], 0.99 if ours else 1.0)  # Only no error at all may read as 100%.
    return Comparison("better", f"Trimtab's error is {share:.0%} below that of {rival}.{detail}")


def _gain_in_words(gain: Mapping[str, Any], regression: bool, units: str) -> str:
    value, low, high = (f"{gain[key]:{'.3g' if regression else '.1%'}}" for key in ("value", "low", "high"))
    amount = f"{value} {units}".strip() if regression else f"{value} of the labels"
    return f"The error saved is {amount}, with a 95% interval from {low} to {high}."
