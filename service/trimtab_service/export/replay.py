"""Recorded data as the requests that a historian and a lab would have sent, in the order they would have come."""

import hashlib
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
import orjson

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND, ModelConfig
from trimtab.base.errors import Warnings
from trimtab.base.readings import Events, Label, LabResult, Readings, Table, class_key
from trimtab.evaluation.schedule import plan
from trimtab.feed.allowance import PART_CELLS, PART_ROWS
from trimtab.feed.feed import Admitted, Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab.feed.target_column import rows_loaded_together
from trimtab_service.times import iso_time, iso_times

_MOST_BATCHES = 1000


@dataclass(frozen=True)
class Post:
    route: Literal["batches", "labels"]
    body: bytes
    done: int
    """The rows sent with this request. It reaches `total` only with the last request."""
    total: int


def posts(
    readings: Readings,
    lab: Sequence[LabResult],
    config: ModelConfig,
    chunk: int | None = None,
    label_delay: int = 0,
    others: Sequence[LabResult] | None = None,
    category_names: Mapping[float, str] | None = None,
    other_columns: Sequence[LabResult] = (),
    zoned: bool = True,
) -> Iterator[Post]:
    """Each label goes out when a backtest with this `label_delay` reveals it.

    `chunk` is the rows in a request: by default a learning batch, or several if the file is long. `others` is for a
    shared feed: the results of its other analyses, after which every line says whose it is. So is
    `other_columns`: the labels in the file's other columns of classes, which follow the batch that holds their row.
    A batch's id comes from its content, so a replay that was cut off can simply be run again.
    Times that were not `zoned` are sent without a zone too, so that the feed takes its live data on the same clock.
    """
    admitted = admit(Feed(), readings, config, no_stored_rows, Warnings(), flush=True)
    if label_delay:
        readings = replace(readings, targets=()) if isinstance(readings, Events) else replace(readings, targets=None)
    feed = recording_of(readings, config)
    total = len(feed.places)
    # How many of the file's rows have been sent once so many of the model's have closed.
    sent: list[int] = [0, *feed.places.searchsorted(admitted.closing_places(), "right").tolist()]

    timetable = _Timetable(admitted, label_delay)
    stops = timetable.add(lab, config, admitted.labels)
    for results in by_analysis(others or ()).values():
        timetable.add(results, _of_any_model(results[0], config))
    due: dict[int, list[LabResult]] = defaultdict(list)
    for after, results in sorted(timetable.due.items()):
        due[sent[after] if after < len(admitted.rows) else total] += results

    every = max(math.ceil(len(stops) / _MOST_BATCHES), 1)
    cuts = {0, total, *due, *(() if chunk else (sent[stop] for stop in stops[every - 1 :: every]))}
    ends = sorted(cuts)
    for result in other_columns:
        rows_before = feed.places.searchsorted((result.row or 0) if result.sampled_at is None else result.sampled_at)
        due[ends[bisect_left(ends, min(rows_before + 1, total))]].append(result)
    chunk = chunk or min(max(PART_CELLS // (len(readings.tags) + 1), 1), PART_ROWS)
    for first, end in pairwise([0, *ends]):
        for start in range(first, end, chunk):
            stop = min(start + chunk, end)
            body = named(feed.between(start, stop), category_names or {})
            if not zoned and body["columns"][0] == "timestamp":
                body["data"] = [(time.removesuffix("Z"), *cells) for time, *cells in body["data"]]
            body["batch_id"] = f"replay-{start}-{hashlib.sha256(orjson.dumps(body)).hexdigest()[:16]}"
            yield Post("batches", orjson.dumps(body), stop - (stop == total and total in due), total)
        if end in due:
            lines = [lab_line(result, config, others is not None, zoned) for result in due[end]]
            yield Post(
                "labels",
                orjson.dumps({"rows": lines, "from_lab": any(each.from_file for each in due[end])}),
                end,
                total,
            )


def by_analysis(results: Iterable[LabResult]) -> dict[tuple[str, str], list[LabResult]]:
    """The results of each analysis and sample point, whatever their letter case."""
    groups = defaultdict(list)
    for result in results:
        groups[(result.analysis or "").casefold(), (result.sample_point or "").casefold()].append(result)
    return groups


def _of_any_model(result: LabResult, config: ModelConfig) -> ModelConfig:
    """Settings that take another analysis's results, which is enough to tell when each is due."""
    own = {"analysis": result.analysis, "sample_point": result.sample_point}
    labels = config.labels.model_copy(update=own | {"sample_time": config.labels.sample_time or "00:00"})
    return config.model_copy(update={"labels": labels, "task": "classification", "transform": None})


class _Timetable:
    """Lab results, by how many rows have closed when they come."""

    def __init__(self, admitted: Admitted, label_delay: int) -> None:
        self._admitted, self._delay = admitted, label_delay
        self.due: dict[int, list[LabResult]] = defaultdict(list)

    def add(self, lab: Sequence[LabResult], config: ModelConfig, inline: Sequence[LabResult] = ()) -> list[int]:
        """Returns where the backtest's blocks of rows end."""
        if not (count := len(self._admitted.rows)):
            self.due[count] += [result for result in lab if result.row is None]
            return []
        admitted = replace(self._admitted, labels=list(inline))
        batch = None if self._delay else rows_loaded_together(len(inline), count, config.batch_size)
        schedule = plan(admitted, lab, config, Warnings(), label_delay=self._delay, label_batch=batch)
        stops = schedule.stops
        # Even a line that says nothing about the file's rows may withdraw or correct what a live model already has.
        for line in schedule.lines:
            if self._delay or not line.inline:
                self.due[stops[min(bisect_left(stops, line.after), len(stops) - 1)]].append(line.entry.result)
        return stops


def lab_line(result: LabResult, config: ModelConfig, to_a_feed: bool, zoned: bool = True) -> dict[str, Label | None]:
    def spelled(time: int | None) -> str | None:
        return None if time is None else iso_time(time).removesuffix("" if zoned else "Z")

    value, sampled = result.value, spelled(result.sampled_at)
    if result.qualifier in ("<", ">") and value is not None:
        value = f"{result.qualifier}{class_key(value)}"
    zone = ZoneInfo(config.input.timezone or "UTC")
    if result.day is not None:
        sampled = datetime.fromtimestamp(result.day // SECOND, zone).date().isoformat()
    elif result.hour_repeats and result.sampled_at is not None and config.input.timezone:
        sampled = f"{datetime.fromtimestamp(result.sampled_at // SECOND, zone):%Y-%m-%d %H:%M:%S}"
    details = {
        "analysis": result.analysis or config.target if to_a_feed else None,
        "sample_point": result.sample_point,
        "status": result.status,
        "units": result.units,
    }
    return {
        "value": value,
        "row": result.row,
        "sample_id": result.sample_id,
        "sampled_at": sampled,
        "result_at": spelled(result.result_at),
        **{key: text for key, text in details.items() if text},
    }


def named(table: dict[str, Any], category_names: Mapping[float, str]) -> dict[str, Any]:
    """With each category's text in place of its code."""
    if not category_names:
        return table
    return table | {"data": [[category_names.get(cell, cell) for cell in row] for row in table["data"]]}


def recording_of(readings: Readings, config: ModelConfig) -> "_TableFeed | _EventFeed":
    """Readings in time order, to be cut into requests."""
    return _EventFeed(readings, config) if isinstance(readings, Events) else _TableFeed(readings, config)


class _TableFeed:
    def __init__(self, table: Table, config: ModelConfig) -> None:
        self._table = table if table.times is None else table.take(table.times.argsort(kind="stable"))
        self._target = config.target
        self.places: Ints = np.arange(len(table)) if self._table.times is None else self._table.times

    def between(self, start: int, stop: int) -> dict[str, Any]:
        part = self._table.take(slice(start, stop))
        cells = part.values.astype(object)
        if part.silent is not None:
            cells[part.silent] = ""
        columns = dict(zip(part.tags, cells.T.tolist(), strict=True))
        if part.times is not None:
            columns = {"timestamp": iso_times(part.times), **columns}
        if part.targets is not None:
            columns[self._target] = part.targets
        return {"columns": list(columns), "data": list(zip(*columns.values(), strict=True))}


class _EventFeed:
    """Here a row is all the events of one time."""

    def __init__(self, events: Events, config: ModelConfig) -> None:
        self._tags = np.array([*events.tags, config.target], object)
        counts = [*map(len, events.times), len(events.targets)]
        times = np.concatenate([*events.times, np.array([time for time, _ in events.targets], np.int64)])
        self._order = times.argsort(kind="stable")
        self._times = times[self._order]
        self._tag_of = np.repeat(np.arange(len(counts)), counts)
        self._values = np.concatenate([*events.values, np.array([label for _, label in events.targets], object)])
        self.places: Ints = np.unique(times)

    def between(self, start: int, stop: int) -> dict[str, Any]:
        span = slice(
            self._times.searchsorted(self.places[start]), self._times.searchsorted(self.places[stop - 1], "right")
        )
        chosen = self._order[span]
        columns = iso_times(self._times[span]), self._tags[self._tag_of[chosen]].tolist(), self._values[chosen].tolist()
        return {"columns": ["timestamp", "tagname", "value"], "data": list(zip(*columns, strict=True))}
