"""Cutting an upload into parts, in the order in which a historian and a lab would have sent it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import itemgetter

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.readings import Events, Label, LabResult, Readings, Table
from trimtab.base.rows import in_time_order
from trimtab.feed.clocks import times_of
from trimtab.feed.target_column import labelled_places
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.uploads import Part

# A part holds SQLite's only writer for a few hundredths of a second.
_CELLS, _ROWS, _LABELS = 80_000, 2000, 500
_LEAST_ROWS = 200
_PARTS_AT_ONCE, _LABELS_AT_ONCE = 2.5, 2500
_STRIDE = 16


@dataclass(frozen=True)
class Timed:
    """Lab results in the order in which they became known."""

    results: Sequence[LabResult] = ()
    known_after: Sequence[int | None] = ()
    """As in `Part`."""
    sent_through: Sequence[int] = ()
    """How far the readings had been sent by then."""


def is_large(readings: Readings, labelled: Mapping[str, Readings], models: int) -> bool:
    """Whether taking it in one transaction would keep other models waiting."""
    width = len(readings.tags)
    rows = len(readings) if isinstance(readings, Table) else sum(map(len, readings.times)) / max(width, 1)
    if rows > _PARTS_AT_ONCE * _rows_a_part(width, models):
        return True
    targeted = (each for each in (readings, *labelled.values()) if each.targets)
    return sum(len(labelled_places(each)) for each in targeted) > _LABELS_AT_ONCE


def parts_of(readings: Readings, labelled: Mapping[str, Readings], lab: Timed, models: int) -> Iterator[Part]:
    readings = in_order(readings)
    labelled = {name: in_order(own) for name, own in labelled.items()}
    rows, sent = _rows_a_part(len(readings.tags), models), np.array(lab.sent_through, np.int64)
    if isinstance(readings, Table):
        cuts = [np.unique(_places(readings))[rows::rows]]
    else:
        step = max(rows * len(readings.tags) // _STRIDE, 1)
        cuts = [np.sort(times_of(replace(readings, times=tuple(own[::_STRIDE] for own in readings.times))))[step::step]]
    cuts += [np.unique(labelled_places(each))[_LABELS::_LABELS] for each in (readings, *labelled.values())]
    bounds = np.unique(np.concatenate([*cuts, sent[_LABELS::_LABELS]])).tolist()
    for low, high in pairwise([-FAR, *bounds, FAR]):
        start, stop = (int(sent.searchsorted(bound)) for bound in (low, high))
        own = {name: between(each, low, high) for name, each in labelled.items()}
        for first in range(start, max(stop, start + 1), _LABELS):
            lines = slice(first, min(first + _LABELS, stop))
            yield Part(between(readings, low, high), own, lab.results[lines], lab.known_after[lines])
            own, low = {}, high


def _rows_a_part(tags: int, models: int) -> int:
    return max(min(_CELLS // max(tags, 1), _ROWS) // max(models, 1), _LEAST_ROWS)


def _places(table: Table) -> Ints:
    return np.arange(len(table)) if table.times is None else table.times


def in_order(readings: Readings) -> Readings:
    """By time. Readings of the same time keep their order, since the last of them counts."""
    if isinstance(readings, Table):
        return in_time_order(readings)
    return _chosen(readings, [_order(times) for times in readings.times], sorted(readings.targets, key=itemgetter(0)))


def _chosen(events: Events, which: Sequence[Ints | slice], targets: Sequence[tuple[int, Label]]) -> Events:
    times = tuple(own[index] for own, index in zip(events.times, which, strict=True))
    values = tuple(own[index] for own, index in zip(events.values, which, strict=True))
    return Events(events.tags, times, values, targets)


def _order(times: Ints) -> Ints | slice:
    return slice(None) if (times[1:] >= times[:-1]).all() else times.argsort(kind="stable")


def between(readings: Readings, low: int, high: int) -> Readings:
    """Of readings that are in order: those from one place up to another."""
    if isinstance(readings, Table):
        bounds = np.maximum([low, high], 0) if readings.times is None else readings.times.searchsorted([low, high])
        return readings.take(slice(*bounds.tolist()))
    start, stop = (bisect_left(readings.targets, bound, key=itemgetter(0)) for bound in (low, high))
    spans = [slice(*times.searchsorted([low, high])) for times in readings.times]
    return _chosen(readings, spans, readings.targets[start:stop])
