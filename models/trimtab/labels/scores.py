"""Accuracy figures as sums, so that those of any span are the sums of its parts."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from trimtab.base.readings import Label, class_key

Tally = dict[str, Any]
"""Nested counts and sums. Keys that start with `min` or `max` hold extremes instead."""


class Scored(NamedTuple):
    """A label beside what was issued for its rows, and what the plant's baselines said at that time."""

    value: Label
    predicted: Label | None
    half_width: float | None
    last: Label | None
    usual: Label | None
    static: float | None = None


def merged(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for key, value in tally.items():
            if key not in total:
                total[key] = value
            elif isinstance(value, dict):
                total[key] = _summed(total[key], value)
            else:
                combine = min if key.startswith("min") else max if key.startswith("max") else sum
                total[key] = combine((total[key], value))
    return total


def _summed(first: Tally, second: Tally) -> Tally:
    """Keys down here are class names, which must not be read as `min` or `max`."""
    total = dict(first)
    for key, value in second.items():
        total[key] = _summed(total.get(key, {}), value) if isinstance(value, dict) else total.get(key, 0) + value
    return total


def tally(labels: Iterable[Scored], regression: bool) -> Tally:
    sums: Tally = {}

    def add(key: str, amount: float) -> None:
        sums[key] = sums.get(key, 0) + amount

    def error(value: Label, answer: Label) -> float:
        return abs(float(value) - float(answer)) if regression else float(class_key(value) != class_key(answer))

    for label in labels:
        if label.predicted is None:
            continue
        add("scored", 1)
        add("error", miss := error(label.value, label.predicted))
        if regression:
            add("squared", miss**2)
            if label.half_width is not None:
                add("bounded", 1)
                add("covered", int(miss <= label.half_width))
        else:
            counts = sums.setdefault("confusion", {}).setdefault(class_key(label.value), {})
            counts[class_key(label.predicted)] = counts.get(class_key(label.predicted), 0) + 1
        if label.last is not None and label.usual is not None:
            add("compared", 1)
            add("last_error", error(label.value, label.last))
            add("usual_error", error(label.value, label.usual))
            if label.static is not None:
                add("static_compared", 1)
                add("static_error", error(label.value, label.static))
    return sums


def baseline_sums(sums: Tally, regression: bool) -> dict[str, str | None]:
    """Where each baseline's error is kept. The static one has none unless it answered all that the others did."""
    if not regression:
        return {"last_label": "last_error", "majority": "usual_error"}
    static = "static_error" if sums.get("static_compared") == sums.get("compared") else None
    return {"last_label": "last_error", "running_mean": "usual_error", "static_bias": static}


def figures(sums: Tally, regression: bool) -> dict[str, Any]:
    def mean(key: str, count: str) -> float | None:
        return float(sums[key] / sums[count]) if sums.get(count) else None

    def score(key: str, count: str) -> float | None:
        loss = mean(key, count)
        return loss if regression or loss is None else 1 - loss

    baselines = {name: score(key, "compared") if key else None for name, key in baseline_sums(sums, regression).items()}
    common = {"scored": sums.get("scored", 0), "baselines": baselines}
    if not regression:
        return {"accuracy": score("error", "scored"), **common, **class_report(sums.get("confusion", {}))}
    squared = mean("squared", "scored")
    rmse = None if squared is None else math.sqrt(squared)
    return {"mae": score("error", "scored"), "rmse": rmse, "coverage": mean("covered", "bounded"), **common}


def class_report(confusion: Mapping[str, Mapping[str, int]]) -> dict[str, Any]:
    """`confusion[actual][predicted]`, and the share of each actual class that was caught."""
    ordered = {actual: dict(sorted(confusion[actual].items())) for actual in sorted(confusion)}
    recall = {actual: counts.get(actual, 0) / sum(counts.values()) for actual, counts in ordered.items()}
    return {"recall": recall, "confusion": ordered}
