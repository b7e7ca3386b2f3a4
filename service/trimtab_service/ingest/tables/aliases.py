"""One tag that comes under two names in a body, as it does around a renaming. A usable reading always wins."""

from collections.abc import Sequence

import numpy as np

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.readings import Label
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import shown


def merge_columns(
    tags: Sequence[str], values: Floats, silent: Bools, context: Context
) -> tuple[tuple[str, ...], Floats, Bools]:
    first: dict[str, int] = {}
    for column, tag in enumerate(tags):
        if (into := first.setdefault(tag, column)) != column:
            ours, theirs = values[:, into], values[:, column]
            differ = np.abs(ours - theirs) > 0
            _report_conflicts(tag, int(differ.sum()), context)
            values[:, into] = np.where(differ, np.nan, np.fmax(ours, theirs))
            silent[:, into] &= silent[:, column]
    columns = list(first.values())
    return tuple(first), values.take(columns, axis=1), silent.take(columns, axis=1)


def merge_targets(columns: list[list[Label | None]], context: Context) -> list[Label | None] | None:
    if len(columns) < 2:
        return columns[0] if columns else None
    rows = [[label for label in row if label is not None] for row in zip(*columns, strict=True)]
    _report_conflicts(context.target, sum(len(set(row)) > 1 for row in rows), context)
    return [row[0] if len(set(row)) == 1 else None for row in rows]


def merge_events(rows: Ints, times: Ints, values: Floats) -> Ints:
    """One tag's `rows` in time order, without the bad readings of a time that also has a good one."""
    is_good = ~np.isnan(values[rows])
    rows = rows[is_good | ~np.isin(times[rows], times[rows[is_good]])]
    return rows[np.argsort(times[rows], kind="stable")]


def _report_conflicts(tag: str, count: int, context: Context) -> None:
    message = f"Two columns stand for {shown(tag)} and differ, so neither was taken. Check `input.aliases`."
    context.warn("alias_conflict", message, count)
