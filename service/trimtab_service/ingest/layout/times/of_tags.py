"""Which time each column of a wide table goes by."""

import re

import numpy as np
import polars as pl

from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.column_names import tag_in, without_value
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import TimeColumn, main_time
from trimtab_service.ingest.times.reading import read_clocks


def own_times(body: Body, values: list[int], times: list[TimeColumn], context: Context) -> dict[int, TimeColumn | None]:
    """Each value column's time: the table's own, or with a time for each tag, the one beside it."""
    if len(times) < 2 or not values:
        return dict.fromkeys(values, times[0] if times else None)
    time_is_last = values[0] < times[0].position and values[-1] < times[-1].position
    at = {time.position: time for time in times}
    groups: list[tuple[list[TimeColumn], list[int]]] = [([], [])]
    for column in sorted([*values, *at], reverse=time_is_last):
        if column in at and groups[-1][1]:
            groups.append(([], []))
        if column in at:
            groups[-1][0].append(at[column])
        else:
            groups[-1][1].append(column)
    led = [(main_time(body, run), columns) for run, columns in groups if run and columns]
    main = main_time(body, times)
    own: dict[int, TimeColumn | None] = dict.fromkeys(values, main)
    if not main.is_main and any(_has_own_tags(body, time, columns, led[0][0], context) for time, columns in led[1:]):
        return own | {column: time for time, columns in led for column in columns}
    others = [body.names[time.position] for time in times if time is not main]
    message = (
        f"The rows' times were taken from {names.shown(body.names[main.position])}, not {names.listed(others, 3)}."
    )
    context.warn("other_times", message)
    return own


def _has_own_tags(body: Body, time: TimeColumn, columns: list[int], first: TimeColumn, context: Context) -> bool:
    """Whether a further time column times the tags beside it. The time of a maximum or of a batch's start does not."""
    name, beside = body.names[time.position], body.names[columns[0]]
    if not name or body.keywords[columns[0]] in ("", *names.VALUE) or tag_in(name) == without_value(beside):
        return True
    if _unnumbered(name) == _unnumbered(body.names[first.position]):
        return True
    gaps, first_gaps = body.blanks(time.position), body.blanks(first.position)
    if (gaps != first_gaps).any():
        return bool((gaps == body.blanks(columns[0])).all())
    both = read_clocks(
        pl.concat([time.cells, first.cells]), context.muted(), lambda row: body.place(row % len(body.lines))
    )
    ours, theirs = both.micros.reshape(2, -1)
    if len(ours) < 3 or not both.readable.all() or not ((np.diff(ours) > 0) & (np.diff(theirs) > 0)).all():
        return False
    # Tags that were logged at another pace drift away from the first column's times.
    step, pace = np.median(np.diff(ours)), np.median(np.diff(theirs))
    return bool(
        max(step, pace) >= 1.9 * min(step, pace)
        or _words(name) & _words(beside) - _words(body.names[columns[0] - len(time.positions) - 1])
    )


def _unnumbered(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]{2,}", name.casefold()))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]{2,}", name.casefold()))
