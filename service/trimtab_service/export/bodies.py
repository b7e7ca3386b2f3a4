"""Readings and lab results as the JSON bodies that carry them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import orjson

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND, ModelConfig
from trimtab.base.readings import Events, Label, LabResult, Readings, Table, class_key
from trimtab.base.rows import in_time_order
from trimtab.feed.allowance import PART_CELLS, PART_ROWS
from trimtab_service.times import iso_time, iso_times


def in_slices(
    readings: Readings, lab: Sequence[LabResult], config: ModelConfig, zoned: bool
) -> Iterator[tuple[bytes, bytes]]:
    """A history that is too large for one request, as several: each has readings, and the results known among them.

    Times that were not `zoned` are sent without a zone too, so that the feed takes its live data on the same clock.
    """
    recording, size = recording_of(readings, config), min(max(PART_CELLS // (len(readings.tags) + 1), 1), PART_ROWS)
    starts, due = range(0, len(recording.places), size), defaultdict(list)
    for result in lab:
        known = (result.result_at or result.sampled_at or 0) if result.row is None else result.row
        start = starts[max(int(recording.places[::size].searchsorted(known, "right")) - 1, 0)]
        due[start].append(result if result.row is None else replace(result, row=result.row - start))
    for start in starts:
        body = recording.between(start, min(start + size, len(recording.places)))
        if not zoned and body["columns"][0] == "timestamp":
            body["data"] = [(time.removesuffix("Z"), *cells) for time, *cells in body["data"]]
        lines = [lab_line(result, config, False, zoned) for result in due[start]]
        yield orjson.dumps(body), orjson.dumps({"rows": lines, "from_lab": True}) if lines else b""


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
        self._table = in_time_order(table)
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
