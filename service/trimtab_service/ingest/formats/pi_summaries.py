"""PI stamps a summary at its period's start, where it would tell a model the future. It belongs at the end."""

from typing import Any

import numpy as np

from trimtab.base.config import micros
from trimtab.base.errors import InputError
from trimtab_service.ingest.columns import nth_row
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.times.dates import NONE
from trimtab_service.ingest.times.reading import read_clocks

_Summaries = dict[str | None, list[dict[str, Any]]]
_AT_THEIR_OWN_TIME = ("Minimum", "Maximum")
_FIX = 'If PI was asked with `timeType=MostRecentTime`, set `input.summary_time` to "end".'


def is_summary(item: dict[str, Any]) -> bool:
    return "Timestamp" not in item and isinstance(item.get("Value"), dict)


def at_period_ends(summaries: _Summaries, context: Context) -> _Summaries:
    """One tag's summaries by type, each with the time at which it was first known."""
    if not summaries or context.input.summary_time == "end":
        return summaries
    times = {
        kind: read_clocks([value.get("Timestamp") for value in values], context, nth_row).utc(context, None)
        for kind, values in summaries.items()
    }
    regular = [stamps for kind, stamps in times.items() if kind not in _AT_THEIR_OWN_TIME]
    starts = np.setdiff1d(np.concatenate(regular or list(times.values())), [NONE])
    steps = np.diff(starts)
    # On its own, an extreme at an irregular time is a true reading of that moment.
    if not len(starts) or (not regular and (len(steps) == 0 or steps.min() != steps.max())):
        return summaries
    period = int(np.median(steps)) if len(steps) else micros(context.input.interval)
    if not period:
        message = "This PI summary has one period, so its end is not known, and PI stamps it at its start."
        raise InputError(f"{message} {_FIX}", setting="input.summary_time")
    if context.input.summary_time is None:
        context.warn("summary_time", f"PI's summaries were moved from their period's start to its end. {_FIX}")
    ends = np.append(starts[1:], starts[-1] + period)

    def moved(value: dict[str, Any], time: int) -> dict[str, Any]:
        end = ends[max(int(np.searchsorted(starts, time, side="right")) - 1, 0)]
        return value if time == NONE else value | {"Timestamp": f"{np.datetime64(int(end), 'us')}Z"}

    return {kind: list(map(moved, values, times[kind].tolist())) for kind, values in summaries.items()}
