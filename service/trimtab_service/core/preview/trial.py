"""How a model would have done on recorded data, with lab results that come as late as they really do."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.base.config import ModelConfig, micros, validated
from trimtab.base.config.base import Duration, Section
from trimtab.base.errors import Notice, Warnings
from trimtab.base.readings import LabResult, Readings
from trimtab.evaluation.backtest import Progress, backtest
from trimtab.evaluation.backtest_result import Backtest
from trimtab.feed.grid import as_rows

_KNOWN_AT_ONCE = Notice(
    code="no_result_times",
    message="Each result counts as known the moment that its sample is taken. That flatters every model: "
    "say how late results come.",
    count=1,
)


@dataclass(frozen=True)
class Recording:
    """The readings and the lab results of one model."""

    readings: Readings
    lab: Sequence[LabResult]
    category_names: Mapping[float, str] = field(default_factory=dict)


class _Lateness(Section):
    late: Duration


def label_delay(late: str | int | None, readings: Readings, config: ModelConfig) -> int:
    """`late` in rows, if it is a duration, at the rows' usual spacing."""
    if not isinstance(late, str):
        return late or 0
    duration = micros(validated(_Lateness, {"late": late}).late)
    times = as_rows(readings, config, Warnings()).times
    if times is None or len(times) < 2:
        return 0
    return math.ceil(duration / float(np.median(np.diff(times))))


def try_model(
    config: ModelConfig, recording: Recording, late: str | int | None, read_with: list[Notice], progress: Progress
) -> Backtest:
    """`late` is how long after its sample a result is known, as a duration or in rows; None if nobody has said."""
    delay = label_delay(late, recording.readings, config)
    result = backtest(config, recording.readings, lab=recording.lab, label_delay=delay, progress=progress)
    # One names an argument where the page has a field, and the other the tags that the user has just unticked.
    notices = [notice for notice in result.warnings if notice["code"] not in ("no_result_times", "unknown_tag")]
    if late is None and all(each.result_at is None for each in recording.lab):
        notices.append(_KNOWN_AT_ONCE)
    return replace(result, warnings=[*read_with, *notices])
