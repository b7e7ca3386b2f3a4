"""Which sample a result is of, and which of a sample's results stands."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.base.errors import Warnings
from trimtab.base.readings import Label, LabResult, class_key


def label_key(result: LabResult) -> str:
    if result.sample_id is not None:
        return f"s:{result.sample_id}"
    return f"r:{result.row}" if result.sampled_at is None else f"t:{result.sampled_at}"


def supersedes(new: LabResult, old: LabResult) -> bool:
    """The latest result time wins, else the latest arrival."""
    return new.result_at is None or old.result_at is None or new.result_at >= old.result_at


def latest(results: Iterable[LabResult]) -> dict[str, LabResult]:
    """The result that stands for each sample."""
    standing: dict[str, LabResult] = {}
    for result in results:
        key = label_key(result)
        if key not in standing or supersedes(result, standing[key]):
            standing[key] = result
    return standing


def as_reported(lab: Sequence[LabResult]) -> list[LabResult]:
    """By result time. A line without one stays after the earlier lines of its sample."""
    newest: dict[str, int] = {}
    times = []
    for result in lab:
        key = label_key(result)
        times.append(newest.get(key, -(2**63)) if result.result_at is None else result.result_at)
        newest[key] = max(times[-1], newest.get(key, times[-1]))
    return [lab[line] for line in np.argsort(times, kind="stable").tolist()]


def standing_result(result: LabResult, on_file: LabResult | None, warnings: Warnings) -> LabResult | None:
    """A sample's result once this one has come, or None if it does not count."""
    if result.row is None and result.sampled_at is None:
        if on_file is None:
            warnings.add("label_without_time", "A result for an unknown sample has no sample time or row.")
            return None
        result = replace(result, row=on_file.row, sampled_at=on_file.sampled_at)
    if on_file is None:
        # A withdrawal with a time is kept, so that the result it takes back cannot overtake it.
        return None if result.value is None and result.result_at is None else result
    if not supersedes(result, on_file):
        warnings.add("stale_label", "A result is older than the one on file for its sample, which stands.")
        return None
    return result


def is_revision(result: LabResult, on_file: LabResult) -> bool:
    """Whether a result says something new about its sample, unlike a resend."""

    def key(value: Label | None) -> str | None:
        return None if value is None else class_key(value)

    moved = result.row != on_file.row if result.sampled_at is None else result.sampled_at != on_file.sampled_at
    return moved or key(result.value) != key(on_file.value) or result.qualifier != on_file.qualifier
