"""What a plant would do without an adaptive model."""

import math
from collections.abc import Sequence
from dataclasses import field

from trimtab.base.evolving import replace
from trimtab.base.readings import Label, class_key
from trimtab.base.snapshot import record

LAST_LABEL, RUNNING_MEAN, MAJORITY, STATIC_BIAS = "last_label", "running_mean", "majority", "static_bias"

Placed = tuple[Label | None, int]
"""A label, and the time or row that it describes."""


def usual_name(regression: bool) -> str:
    return RUNNING_MEAN if regression else MAJORITY


def baseline_names(regression: bool) -> tuple[str, ...]:
    return (LAST_LABEL, RUNNING_MEAN, STATIC_BIAS) if regression else (LAST_LABEL, MAJORITY)


@record("baselines")
class Baselines:
    """The last result, and the running mean or the commonest class, of the labels that have come so far."""

    last: Label | None = None
    last_place: int | None = None
    total: float = 0.0
    count: int = 0
    classes: dict[str, tuple[Label, int]] = field(default_factory=dict)
    rounding: float = 0.0
    """What `total` has rounded away, so that taking back a huge label leaves the others as they were."""

    @property
    def usual(self) -> Label | None:
        if not self.count:
            return None
        if not self.classes:
            return self.total / self.count
        # A tie goes by name, so that it does not depend on the order in which labels were counted and taken back.
        return self.classes[min(self.classes, key=lambda key: (-self.classes[key][1], key))][0]

    def counted(self, labels: Sequence[Placed], regression: bool) -> "Baselines":
        if not labels:
            return self
        value, place = max(reversed(labels), key=lambda label: label[1])
        is_newest = self.last_place is None or place >= self.last_place
        return (replace(self, last=value, last_place=place) if is_newest else self)._summed(labels, regression, 1)

    def without(self, labels: Sequence[Placed], regression: bool, last: Placed | None) -> "Baselines":
        """With labels taken back. `last` is the latest of those that remain."""
        value, place = last or (None, None)
        return replace(self, last=value, last_place=place)._summed(labels, regression, -1)

    def _summed(self, labels: Sequence[Placed], regression: bool, sign: int) -> "Baselines":
        values = [value for value, _ in labels if value is not None]
        count = self.count + sign * len(values)
        if regression:
            terms = [self.total, self.rounding, *(sign * float(value) for value in values)]
            total = math.fsum(terms)
            return replace(self, total=total, rounding=math.fsum([*terms, -total]), count=count)
        classes = dict(self.classes)
        for value in values:
            spelling, times = classes.get(key := class_key(value), (value, 0))
            classes[key] = (spelling, times + sign)
        return replace(self, count=count, classes={key: pair for key, pair in classes.items() if pair[1] > 0})
