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


def compare(scores: Mapping[str, Any]) -> Comparison:
    ours = scores["mae"] if "mae" in scores else scores["accuracy"]
    theirs = {name: value for name, value in scores["baselines"].items() if value is not None}
    if ours is None or not theirs:
        return Comparison("unknown", "There are too few labels to compare with a baseline.")
    if "mae" not in scores:
        ours, theirs = 1 - ours, {name: 1 - value for name, value in theirs.items()}
    best = min(theirs, key=theirs.__getitem__)
    rival = f"the best baseline ({BASELINE_NAMES[best].lower()})"
    if abs(ours - theirs[best]) <= _NO_DIFFERENCE * theirs[best]:
        return Comparison("level", f"Trimtab does about as well as {rival}.")
    if ours > theirs[best]:
        return Comparison("worse", f"On this data {rival} does better than Trimtab.")
    gain = min(1 - ours / theirs[best], 0.99 if ours else 1.0)  # Only no error at all may read as 100%.
    return Comparison("better", f"Trimtab's error is {gain:.0%} below that of {rival}.")


def verdict(scores: Mapping[str, Any]) -> str:
    return compare(scores).sentence
