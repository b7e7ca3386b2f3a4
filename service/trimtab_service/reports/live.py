"""A live model's history for the charts, at a bounded cost: the log where that is short, else its rollups."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from trimtab.base.rows import Predictions
from trimtab.evaluation.gain import Gain, gain_over_best
from trimtab.labels.outcomes import MATCHED
from trimtab.labels.scores import Tally, baseline_sums, figures, merged
from trimtab_service.core.advance.sums import LABELS, ROWS, Buckets, label_sums, widths
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.queries.histories import describe_entry
from trimtab_service.core.queries.labels import describe_labels
from trimtab_service.core.service import Service
from trimtab_service.core.warnings.ledger import warned_spans
from trimtab_service.reports.columns import BAR_POINTS, ERROR_POINTS, LINE_POINTS, MOST_LABELS, MOST_ROWS, Axis
from trimtab_service.reports.series import MODEL, ChartLabel, History, Placed, Rollups, Series, chart_series, error_sums
from trimtab_service.storage import histories, labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Entry, Model, StoredLabel
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.sql import FAR

_MOST_EVENTS, _MOST_STEPS = 100, 20
# A fast feed fills a short span with few rollups. The log is then read instead, as long as it takes no more than this.
_READ_ROWS, _READ_SEGMENTS, _READ_LABELS, _READ_NOTES = 60_000, 4_000, 10_000, 1_200


def live_series(service: Service, name: str, span: Span) -> Series:
    with service.db.read() as connection:
        view = find_model(connection, name)
        service.nudge(view)
        return chart_series(_Reader(connection, view.model, span).history())


class _Reader:
    def __init__(self, connection: Connection, model: Model, span: Span) -> None:
        self.connection, self.model, self.regression, stats = connection, model, model.regression, model.stats
        first, last = stats.first_place or 0, stats.last_place or 0
        low, high = places(span, model) or (first, last)
        low = max(low, first)
        self.axis = Axis(low, max(min(high, last), low), bool(stats.timestamped))
        self.bounds = low, min(high, last)
        length, levels = self.axis.high - low, widths(stats.timestamped)
        self.width = next((width for width in levels if length < LINE_POINTS * width), levels[-1])
        self.short = length < ERROR_POINTS * levels[0]

    def history(self) -> History:
        rows, (labelled, label_total) = self._rollups(ROWS), self._labels()
        alarms = _in_order(self._entries(("alarm",), _READ_NOTES))
        scores = figures(label_total, self.regression)
        return History(
            axis=self.axis,
            regression=self.regression,
            predictions=self._predictions(rows),
            labels=labelled,
            scores=scores | {"gain": _gain(labelled, scores)},
            units=self.model.settings.units,
            drift=self._notes(rows, "inputs", "drift"),
            adaptations=self._notes(rows, "adaptation"),
            alarms=[(entry.place, entry.data) for entry in alarms],
            # With more alarms than are read, what was on before the span says nothing about the first of those.
            alarms_on_before=self._alarms_on_before() if len(alarms) < _READ_NOTES else (),
            warned=warned_spans(self.connection, self.model, *self.bounds),
            events=self._newest(_MOST_EVENTS, "alarm", "source", "audit"),
            steps=self._newest(_MOST_STEPS, "first_fit", "adaptation", "quarantine"),
        )

    def _rollups(self, series: str) -> Rollups:
        low, high = self.bounds
        found = histories.buckets(
            self.connection, self.model.id, series, self.width, low // self.width * self.width, high
        )
        return Rollups({start: sums for start, sums in found.items() if sums}, self.width)

    def _entries(self, kinds: Sequence[str], most: int) -> list[Entry]:
        return [
            entry
            for kind in kinds
            for entry in histories.newest_of_kind(self.connection, self.model.id, kind, *self.bounds, most)
        ]

    def _predictions(self, rollups: Rollups) -> list[Predictions] | Rollups:
        if _total(rollups.buckets, "rows") > (_READ_ROWS if self.short else MOST_ROWS):
            return rollups
        low, high = self.bounds
        # Counted again, because the rollups lack what the worker has not reached.
        extents = blocks.SEGMENTS.extents(self.connection, self.model.id, low, high, _READ_SEGMENTS)
        if len(extents) == _READ_SEGMENTS or sum(each.last_row - each.first_row + 1 for each in extents) > _READ_ROWS:
            return rollups
        issued = [stretch.predictions for stretch in blocks.by_place(self.connection, self.model.id, low, high)]
        return [part.between(*part.places.searchsorted([low, high + 1]).tolist()) for part in issued]

    def _labels(self) -> tuple[list[ChartLabel] | Rollups, Tally]:
        """With their sums over the whole span."""
        buckets, width = self._rollups(LABELS)
        if _total(buckets, "labels") <= (_READ_LABELS if self.short else MOST_LABELS):
            found = labels.by_place(self.connection, self.model.id, MATCHED, *self.bounds)
            if len(found) <= MOST_LABELS:
                return self._singly(found), label_sums(found, self.regression)
            width, groups = self.axis.width(BAR_POINTS), defaultdict(list)
            for label in found:
                groups[label.place // width * width].append(label)
            buckets = {start: label_sums(group, self.regression) for start, group in groups.items()}
        with_errors = {start: sums | self._errors(sums) for start, sums in buckets.items()}
        return Rollups(with_errors, width), merged(buckets.values())

    def _singly(self, found: Sequence[StoredLabel]) -> list[ChartLabel]:
        return [
            ChartLabel(
                place=label.place,
                sampled=label.place if label.sampled_at is None else label.sampled_at,
                value=described["value"],
                predicted=described["predicted"],
                outcome=described["outcome"],
                sums=self._errors(label_sums([label], self.regression)),
            )
            for label, described in zip(found, describe_labels(self.connection, self.model, found), strict=True)
        ]

    def _errors(self, sums: Tally) -> Tally:
        theirs = {name: (key, "compared") for name, key in baseline_sums(sums, self.regression).items() if key}
        keys = {MODEL: ("error", "scored"), **theirs}
        return error_sums({name: (sums[total], sums[count]) for name, (total, count) in keys.items() if count in sums})

    def _notes(self, rollups: Rollups, *kinds: str) -> list[Placed] | Rollups:
        if self.short and len(found := self._entries(kinds, _READ_NOTES)) < _READ_NOTES:
            return [(entry.place, entry.data) for entry in found]
        return rollups

    def _alarms_on_before(self) -> list[str]:
        end = self.axis.low - 1
        before = histories.newest_of_kind(self.connection, self.model.id, "alarm", -FAR, end, _MOST_EVENTS)
        states = {entry.data["alarm"]: entry.data["state"] for entry in _in_order(before)}
        return [alarm for alarm, state in states.items() if state == "start"]

    def _newest(self, most: int, *kinds: str) -> list[Placed]:
        entries = sorted(self._entries(kinds, most), key=lambda entry: entry.seq)
        return [(entry.place, describe_entry(entry, self.axis.timestamped)) for entry in entries]


def _in_order(entries: Sequence[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.place, entry.seq))


def _gain(labelled: Sequence[ChartLabel] | Rollups, scores: Tally) -> Gain | None:
    placed = labelled.buckets.items() if isinstance(labelled, Rollups) else ((x.place, x.sums) for x in labelled)
    if not (names := [name for name, score in scores["baselines"].items() if score is not None]):
        return None
    points = [sums for _, sums in sorted(placed, key=itemgetter(0)) if names[0] in sums["counts"]]
    counts = np.array([sums["counts"][names[0]] for sums in points])
    ours = np.array([sums["errors"][MODEL] / sums["counts"][MODEL] for sums in points]) * counts
    return gain_over_best(ours, {name: np.array([sums["errors"][name] for sums in points]) for name in names}, counts)


def _total(buckets: Buckets, key: str) -> int:
    return sum(sums.get(key, 0) for sums in buckets.values())
