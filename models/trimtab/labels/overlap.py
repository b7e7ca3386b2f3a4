"""Whether recorded lab results and readings are of the same period."""

from collections.abc import Sequence

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab.base.readings import LabResult


def other_period(lab: Sequence[LabResult], times: Ints | None) -> str | None:
    """What to tell a person if every sample was taken before the readings began or after they ended."""
    sampled = [result.sampled_at for result in lab if result.sampled_at is not None]
    if times is None or not len(times) or not sampled or any(result.row is not None for result in lab):
        return None
    first, last = int(times.min()), int(times.max())
    if any(first <= time <= last for time in sampled):
        return None
    samples, readings = _span(min(sampled), max(sampled)), _span(first, last)
    years = [{time[:4] for time in span} for span in (samples, readings)]
    return (
        f"The lab results are from another {'period' if years[0] & years[1] else 'year'} than the readings. "
        f"The samples were taken from {' to '.join(samples)}, and the readings run from {' to '.join(readings)}. "
        "Choose files of the same period, or check how their dates were read."
    )


def check_period(lab: Sequence[LabResult], times: Ints | None) -> None:
    if complaint := other_period(lab, times):
        raise InputError(complaint)


def _span(first: int, last: int) -> list[str]:
    return [f"{np.datetime64(time, 'us').item():%Y-%m-%d %H:%M} UTC" for time in (first, last)]
