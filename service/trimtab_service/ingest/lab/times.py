"""When each sample was taken, and when its result came."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab.base.readings import LabResult
from trimtab.labels.register import as_reported
from trimtab_service.ingest.columns import is_blank, take
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.lab.table import LabTable
from trimtab_service.ingest.names import keyword, shown
from trimtab_service.ingest.times.dates import DAY, NONE
from trimtab_service.ingest.times.reading import Clocks, read_clocks

_BEFORE_THE_TEST = re.compile(r"receiv|login|loggedin|eingang|ontvang|due|schedul")
_FEWEST_MIDNIGHTS = 3


class LabTimes(NamedTuple):
    sampled: list[int | None]
    reported: list[int | None]
    is_date: list[bool]
    """Which samples have a date but no time of day."""


def result_times(table: LabTable, rows: Ints, context: Context) -> LabTimes:
    """Sample and result times. They are read together, so that either can show whether the day comes first."""
    size = len(next(iter(table.roles.values())))
    columns = [table.roles[role] for role in ("sampled_at", "result_at") if role in table.roles]
    none: list[int | None] = [None] * len(rows)
    if not columns:
        return LabTimes(none, none, [False] * len(rows))
    both = (
        [*columns[0], *(columns[1:] or [[]])[0]] if isinstance(columns[0], list) else pl.concat(map(pl.Series, columns))
    )
    clocks = read_clocks(both, context, lambda index: table.place(index % size))
    own = np.concatenate([rows + part * size for part in range(len(columns))])
    # Only a plain series of results is in the order of its sample times.
    is_series = not table.roles.keys() & {"sample_id", "result_at"}
    zones = [
        table.zones.get(role) or table.zones.get("sampled_at")
        for role in ("sampled_at", "result_at")
        if role in table.roles
    ]
    times = np.concatenate(
        [
            clocks.take(part).utc(context.in_zone(zone), np.zeros(len(rows), np.int64) if is_series else None)
            for part, zone in zip(own.reshape(-1, len(rows)), zones, strict=True)
        ]
    )
    parts = [[None if time == NONE else time for time in part] for part in times.reshape(-1, len(rows)).tolist()]
    if "sampled_at" in table.roles and "row" not in table.roles and not all(map(is_blank, take(both, rows))):
        clocks.take(rows).require_some()
        clocks.take(rows).require_spelling()
    if "result_at" in table.roles:
        for index in own[-len(rows) :][times[-len(rows) :] == NONE].tolist():
            if not is_blank(both[index]):
                context.warn("bad_time", f"{clocks.complaint(index)}, so the result counts from when it arrived.")
    return LabTimes(
        sampled=parts[0] if "sampled_at" in table.roles else none,
        reported=parts[-1] if "result_at" in table.roles else none,
        is_date=_are_dates(clocks.take(rows)),
    )


def _are_dates(clocks: Clocks) -> list[bool]:
    """A spreadsheet or a database gives every date the time 00:00. Among other times of day, that one is meant."""
    at_midnight = (clocks.offsets == NONE) & (clocks.micros % DAY == 0)
    if at_midnight[clocks.readable].all() and at_midnight.sum() >= _FEWEST_MIDNIGHTS:
        return list(at_midnight.tolist())
    return [is_so and ":" not in str(cell) for is_so, cell in zip(at_midnight.tolist(), clocks.cells, strict=True)]


def check_retests(table: LabTable, lines: list[tuple[int, LabResult]], context: Context) -> None:
    """Without a result time, a sample's last line stands. Refuse if a spare time column says that another should."""
    for name, cells in table.spare_times.items() if lines else ():
        if len({_sample(result) for _, result in lines}) < len(lines):
            rows = np.array([row for row, _ in lines])
            timed = replace(table, roles=table.roles | {"result_at": cells})
            times = result_times(timed, rows, context.muted()).reported
            by_analysis: dict[tuple[str, str], list[LabResult]] = {}
            for (_, result), time in zip(lines, times, strict=True):
                key = (result.analysis or "").casefold(), (result.sample_point or "").casefold()
                by_analysis.setdefault(key, []).append(replace(result, result_at=time))
            for results in by_analysis.values():
                _refuse_other_winner(results, name)
        if not _BEFORE_THE_TEST.search(keyword(name)):
            message = f"The times in {shown(name)} were not used. If they say when each result came"
            context.warn("spare_time", f"{message}, set `labels.columns.result_at` to that column.")


def _sample(result: LabResult) -> tuple[object, ...]:
    return result.sample_id, result.sampled_at, result.row


def _refuse_other_winner(results: list[LabResult], name: str) -> None:
    last = {_sample(result): result for result in results}
    for key, result in {_sample(result): result for result in as_reported(results)}.items():
        if (result.value, result.qualifier) != (last[key].value, last[key].qualifier):
            sample = f"The sample {shown(result.sample_id)}" if result.sample_id else "A sample"
            raise InputError(
                f"{sample} has several results, and the last in the file is not the latest by {shown(name)}. "
                "If that says when each result came, set `labels.columns.result_at` to it. If not, remove the column.",
                setting="labels.columns.result_at",
            )
