"""Each tag's last good reading."""

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import Events, Readings
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.states import LatestReadings


def with_readings(
    known: LatestReadings | None, tags: tuple[str, ...], sent: Readings, first_row: int
) -> LatestReadings:
    if known is None or len(known.values) < len(tags):
        known = _widened(known, len(tags))
    if not isinstance(sent, Events) and len(sent) == 1 and sent.tags == tags:
        # The usual request, without a loop over the tags.
        place, values = first_row if sent.times is None else sent.times.item(0), sent.values[0]
        newer = (values == values) & (known.places < place)
        return LatestReadings(
            values=np.where(newer, values, known.values),
            places=np.where(newer, place, known.places),
            changed=np.where(newer & (values != known.values), place, known.changed),
        )
    latest = LatestReadings(values=known.values.copy(), places=known.places.copy(), changed=known.changed.copy())
    column_of = {tag: column for column, tag in enumerate(tags)}
    if isinstance(sent, Events):
        for tag, times, own in zip(sent.tags, sent.times, sent.values, strict=True):
            if tag in column_of and len(times):
                _take(latest, np.array([column_of[tag]]), times, own[:, None])
    elif len(sent):
        kept = [index for index, tag in enumerate(sent.tags) if tag in column_of]
        places = np.arange(first_row, first_row + len(sent)) if sent.times is None else sent.times
        columns = np.array([column_of[sent.tags[index]] for index in kept], np.int64)
        _take(latest, columns, places, sent.values if len(kept) == len(sent.tags) else sent.values[:, kept])
    return latest


def _widened(known: LatestReadings | None, width: int) -> LatestReadings:
    wider = LatestReadings(values=np.full(width, np.nan), places=np.full(width, -FAR), changed=np.full(width, -FAR))
    if known is not None:
        count = len(known.values)
        wider.values[:count], wider.places[:count], wider.changed[:count] = known.values, known.places, known.changed
    return wider


def _take(latest: LatestReadings, columns: Ints, places: Ints, values: Floats) -> None:
    """The newest few thousand rows tell enough, and bound the work."""
    order = places.argsort(kind="stable")[-5000:]
    places, values = places[order], values[order]
    good = (values == values) & (places[:, None] > latest.places[columns])
    came = good.any(axis=0)
    last = len(places) - 1 - good[::-1].argmax(axis=0)
    newest = values[last, np.arange(len(columns))]
    other = good & (values != newest)
    after_other = np.where(other.any(axis=0), len(places) - other[::-1].argmax(axis=0), 0)
    moved = came & (other.any(axis=0) | (newest != latest.values[columns]))
    latest.changed[columns[moved]] = places[after_other[moved]]
    latest.values[columns[came]], latest.places[columns[came]] = newest[came], places[last[came]]
