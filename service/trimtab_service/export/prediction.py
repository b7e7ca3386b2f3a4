"""A prediction as it is issued. Replies, the WebSocket, CSV, line protocol and PI all start from this one shape."""

from collections.abc import Iterable
from typing import NotRequired

from typing_extensions import TypedDict

from trimtab.base.readings import Label, class_key
from trimtab.base.rows import STATUS_NAMES, Predictions
from trimtab_service.times import iso_times


class Prediction(TypedDict):
    row: int
    timestamp: str | None
    value: Label | None
    """Null where there is no prediction; `status` says why."""
    status: str
    """Act only on a value whose status is ok. The manual lists the others; more may come."""
    source: str
    """supervised, or the label-free method that answered."""
    version: int
    lower: NotRequired[float | None]
    upper: NotRequired[float | None]
    probabilities: NotRequired[dict[str, float] | None]
    repaired: NotRequired[str | None]
    """Only in what an earlier release issued. See `without`."""
    tag: NotRequired[str]
    """The tag that makes the value doubtful."""
    without: NotRequired[list[str]]
    """The tags whose readings the value did not use as they came. It is left out when there are none."""
    off_spec: NotRequired[float | None]
    """The probability that the quality is outside `spec`."""


def as_one_text(tags: Iterable[str]) -> str:
    """`without`, for a place that holds no list."""
    return "; ".join(tags)


def as_issued(predictions: Predictions, version: int, regression: bool) -> list[Prediction]:
    times = [None] * len(predictions) if predictions.times is None else iso_times(predictions.times)
    items: list[Prediction] = [
        {
            "row": row,
            "timestamp": time,
            "value": value,
            "status": STATUS_NAMES[status],
            "source": predictions.source,
            "version": version,
        }
        for row, (time, value, status) in enumerate(
            zip(times, predictions.answers(), predictions.status.tolist(), strict=True), predictions.first
        )
    ]
    if regression:
        bounds = (side.tolist() for side in predictions.bounds)
        for item, lower, upper in zip(items, *bounds, strict=True):
            item["lower"], item["upper"] = (lower, upper) if lower == lower else (None, None)
    else:
        names = [class_key(label) for label in predictions.classes]
        shares = [()] * len(items) if predictions.probabilities is None else predictions.probabilities.tolist()
        for item, row in zip(items, shares, strict=True):
            item["probabilities"] = None if item["value"] is None else dict(zip(names, row, strict=True))
    if predictions.repaired:
        for item in items:
            item["repaired"] = None if item["value"] is None else predictions.repaired
    if predictions.faults is not None:
        for item, tag in zip(items, predictions.tags_at_fault(), strict=True):
            if tag is not None:
                item["tag"] = tag
    if predictions.used is not None:
        for item, tags in zip(items, predictions.without(), strict=True):
            if tags:
                item["without"] = list(tags)
    if predictions.off_spec is not None:
        for item, risk in zip(items, predictions.off_spec.tolist(), strict=True):
            item["off_spec"] = risk if risk == risk else None
    return items
