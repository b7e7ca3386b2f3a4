"""A feed with its rows kept in memory, as the service keeps them in SQL."""

import numpy as np

from trimtab.base import snapshot
from trimtab.base.config import SECOND, ModelConfig
from trimtab.base.errors import Warnings
from trimtab.base.readings import Events, Table
from trimtab.base.rows import STATUS_NAMES, with_tags
from trimtab.feed.feed import Feed, admit
from trimtab.feed.late import no_rows

START = 1_741_064_400 * SECOND


def micros(seconds):
    return START + np.rint(np.array(seconds, float) * SECOND).astype(np.int64)


def events(readings, targets=()):
    """From (tag, second, value), where None is a bad reading."""
    tags = tuple(dict.fromkeys(tag for tag, _, _ in readings))
    own = [[(time, value) for name, time, value in readings if name == tag] for tag in tags]
    return Events(
        tags,
        tuple(micros([time for time, _ in pairs]) for pairs in own),
        tuple(np.array([value for _, value in pairs], float) for pairs in own),
        [(int(micros(time)), value) for time, value in targets],
    )


def table(seconds=None, target=None, **columns):
    values = np.array(list(columns.values()), float).T if columns else np.empty((len(target), 0))
    return Table(tuple(columns), values, None if seconds is None else micros(seconds), targets=target)


class Feeder:
    def __init__(self, features=None, **settings):
        self.config = ModelConfig.model_validate({"task": "regression", "features": features, "input": settings})
        self.feed, self.intake = Feed(), None
        self.rows = []
        """Each as (second, {tag: value}, status), without the missing tags."""
        self._history = {}

    def send(self, readings, flush=False):
        """The features of the new rows as {second: values}, or by row number where there are no times."""
        warnings = Warnings()
        readings = events(readings) if isinstance(readings, list) else readings
        self.admitted = admit(self.feed, readings, self.config, self._stored, warnings, flush, self.intake)
        self.feed, self.intake, rows = self.admitted.feed, self.admitted.intake, self.admitted.rows
        self.warnings = {}
        for stored in (self.admitted.table, self.admitted.amended):
            for row, time in enumerate([] if stored.times is None else stored.times.tolist()):
                self._history[time] = stored.take(slice(row, row + 1))
        for notice in warnings.as_list():
            self.warnings[notice["code"]] = self.warnings.get(notice["code"], 0) + notice["count"]
        assert rows.first == len(self.rows)
        places = (rows.numbers if rows.times is None else (rows.times - START) / SECOND).tolist()
        values = [[None if value != value else value for value in row] for row in rows.values.tolist()]
        self.statuses = [STATUS_NAMES[status] for status in rows.status]
        for place, row, status in zip(places, values, self.statuses, strict=True):
            named = {tag: value for tag, value in zip(rows.tags, row, strict=True) if value is not None}
            self.rows.append((place, named, status))
        features = self.config.features or rows.tags
        return {place: [named.get(tag) for tag in features] for place, named, _ in self.rows[rows.first :]}

    def restart(self):
        self.feed, self.intake = snapshot.loads(snapshot.dumps((self.feed, self.intake)))

    def history(self):
        """The rows as they are stored by now, as {second: {tag: value}}."""
        rows = self._stored(np.array([0]), np.array([2**62]))
        return {
            (time - START) / SECOND: {tag: value for tag, value in zip(rows.tags, row, strict=True) if value == value}
            for time, row in zip(rows.times.tolist(), rows.values.tolist(), strict=True)
        }

    def _stored(self, starts, ends):
        times = sorted(time for time in self._history if ((starts <= time) & (time <= ends)).any())
        if not (rows := [with_tags(self._history[time], self.feed.tags) for time in times]):
            return no_rows(self.feed.tags)
        parts = [(row.values, row.cell_ages, row.row_silences) for row in rows]
        values, ages, silences = map(np.concatenate, zip(*parts, strict=True))
        return Table(self.feed.tags, values, np.array(times), ages=ages, silences=silences)
