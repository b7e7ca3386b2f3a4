"""Arrays and labels from a caller, brought to the form that files are decoded to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, LimitError, Warnings
from trimtab.base.limits import MAX_CLASSES, MAX_MAGNITUDE, NO_MEASUREMENT, without_huge
from trimtab.base.readings import Label, LabResult, Table, class_key


def checked_table(table: Table, config: ModelConfig, warnings: Warnings) -> Table:
    try:
        values = np.ascontiguousarray(table.values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values must be numbers, with NaN where one is missing: {error}.") from None
    tags = tuple(table.tags)
    if values.shape[1:] != (len(tags),):
        raise InputError(f"The values must have one column for each of the {len(tags)} tags, not shape {values.shape}.")
    if len(set(tags)) < len(tags):
        raise InputError("The table names a tag twice.")
    if config.target in tags:
        raise InputError(f"The target {config.target!r} is among the tags. Give that column as `targets` instead.")
    for name, column in (("times", table.times), ("targets", table.targets)):
        if column is not None and len(column) != len(values):
            raise InputError(f"There are {len(values):,} rows but {len(column):,} {name}.")
    values = without_huge(values, warnings)
    targets = None if table.targets is None else [_label(label, config, warnings) for label in table.targets]
    return replace(table, tags=tags, values=values, times=_times(table.times), targets=targets)


def checked_results(lab: Sequence[LabResult], config: ModelConfig, warnings: Warnings) -> list[LabResult]:
    """Only None withdraws a sample: a result that is no measurement is left out, and an earlier one stands."""
    labels = [_label(result.value, config, warnings) for result in lab]
    return [
        replace(result, value=label)
        for result, label in zip(lab, labels, strict=True)
        if label is not None or result.value is None
    ]


def check_classes(results: Sequence[LabResult]) -> None:
    classes = {class_key(label) for label in {result.value for result in results} if label is not None}
    if len(classes) > MAX_CLASSES:
        raise LimitError(
            f"The labels have {len(classes):,} different values, and a model can have {MAX_CLASSES} classes. "
            "If they are measurements, set `task` to regression."
        )


def _times(given: Any) -> Any:
    if given is None:
        return None
    times = np.asarray(given)
    if times.dtype.kind not in "iuM" or (times != times).any():
        raise InputError("Every row's time must be a datetime64, or whole microseconds since 1970 UTC.")
    return (times.astype("datetime64[us]") if times.dtype.kind == "M" else times).astype(np.int64)


def _label(given: Any, config: ModelConfig, warnings: Warnings) -> Label | None:
    label: Label | None = given.item() if isinstance(given, np.generic) else given
    if label is not None and config.task == "regression":
        try:
            label = float(label)
        except (TypeError, ValueError):
            hint = "If the labels are classes, set `task` to classification."
            raise InputError(f"A label must be a number, not {str(label)[:40]!r}. {hint}") from None
    if isinstance(label, float) and not abs(label) <= MAX_MAGNITUDE:
        warnings.add("bad_value", NO_MEASUREMENT, int(label == label))
        return None
    return label
