"""A live model's chart data for any span, at a bounded cost: the log where that is short, else its rollups."""

from collections import defaultdict
from collections.abc import Sequence

from trimtab.base.adapter import Note
from trimtab.evaluation.baselines import LAST_LABEL, usual_name
from trimtab.labels.outcomes import MATCHED
from trimtab.labels.scores import Tally, figures, merged
from trimtab_service.core.advance.sums import LABELS, ROWS, Buckets, coarser, label_sums, prediction_sums, widths
from trimtab_service.core.charts.columns import (
    BAR_POINTS,
    ERROR_POINTS,
    LINE_POINTS,
    MOST_LABELS,
    MOST_ROWS,
    Axis,
    Columns,
    Frame,
    note_buckets,
)
from trimtab_service.core.charts.wording import BASELINE_NAMES, compare
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.queries.histories import describe_entry
from trimtab_service.core.queries.labels import describe_labels
from trimtab_service.core.service import Service
from trimtab_service.core.warnings.ledger import warned_spans
from trimtab_service.storage import histories, labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Entry, Model, StoredLabel
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.sql import FAR

_MOST_EVENTS, _MOST_STEPS = 100, 20
# A fast feed fills a short span with few rollups. The log is then read instead, as long as it takes no more than this.
_READ_ROWS, _READ_SEGMENTS, _READ_LABELS, _READ_NOTES = 60_000, 4_000, 10_000, 1_200


class Series(Frame):
    predictions: Columns
    labels: Columns
    errors: Columns
    scores: Tally
    verdict: str
    baseline_names: dict[str, str]
    drift: Columns
    mechanisms: Columns
    alarms: list[list[int]]
    warned: list[list[int]]
    events: list[Note]
    steps: list[Note]


def series(service: Service, name: str, span: Span) -> Series:
    with service.db.read() as connection:
        view = find_model(connection, name)
        service.nudge(view)
        return _Chart(connection, view.model, span).data()


class _Chart:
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

    def data(self) -> Series:
        rows, labelled = self._rollups(ROWS), self._rollups(LABELS)
        count, width, singles = _total(labelled, "labels"), self.width, None
        if count <= (_READ_LABELS if self.short else MOST_LABELS):
            found = labels.by_place(self.connection, self.model.id, MATCHED, *self.bounds)
            width, singles = self.axis.width(BAR_POINTS), found if len(found) <= MOST_LABELS else None
            groups = defaultdict(list)
            for label in found:
                groups[label.place // width * width].append(label)
            labelled = {start: label_sums(group, self.regression) for start, group in groups.items()}
        scores = figures(merged(labelled.values()), self.regression)
        return {
            **self.axis.frame(),
            "predictions": self.axis.predictions(*self._predictions(rows), self.regression),
            "labels": self.axis.labels(labelled, width, self.regression) if singles is None else self._singly(singles),
            "errors": self._errors(labelled, width),
            "scores": scores,
            "verdict": compare(scores).sentence,
            "baseline_names": BASELINE_NAMES,
            "drift": self.axis.drift(*self._notes(rows, "inputs", "drift")),
            "mechanisms": self.axis.mechanisms(*self._notes(rows, "adaptation")),
            "alarms": self._alarms(),
            "warned": self.axis.spans(warned_spans(self.connection, self.model, *self.bounds)),
            "events": self._newest(_MOST_EVENTS, "alarm", "source", "audit"),
            "steps": self._newest(_MOST_STEPS, "first_fit", "adaptation", "quarantine"),
        }

    def _rollups(self, series: str) -> Buckets:
        low, high = self.bounds
        found = histories.buckets(
            self.connection, self.model.id, series, self.width, low // self.width * self.width, high
        )
        return {start: sums for start, sums in found.items() if sums}

    def _entries(self, kinds: Sequence[str], most: int) -> list[Entry]:
        return [
            entry
            for kind in kinds
            for entry in histories.newest_of_kind(self.connection, self.model.id, kind, *self.bounds, most)
        ]

    def _predictions(self, rollups: Buckets) -> tuple[Buckets, int]:
        if _total(rollups, "rows") > (_READ_ROWS if self.short else MOST_ROWS):
            return rollups, self.width
        low, high = self.bounds
        # Counted again, because the rollups lack what the worker has not reached.
        extents = blocks.SEGMENTS.extents(self.connection, self.model.id, low, high, _READ_SEGMENTS)
        if len(extents) == _READ_SEGMENTS or sum(each.last_row - each.first_row + 1 for each in extents) > _READ_ROWS:
            return rollups, self.width
        issued = [stretch.predictions for stretch in blocks.by_place(self.connection, self.model.id, low, high)]
        inside = [part.between(*part.places.searchsorted([low, high + 1]).tolist()) for part in issued]
        width = self.axis.width(LINE_POINTS) if sum(map(len, inside)) > MOST_ROWS else 0
        points: Buckets = {}
        for part in filter(len, inside):
            for start, sums in prediction_sums(part, width or 1):
                points[start] = merged([points.get(start, {}), sums])
        return points, width

    def _notes(self, rollups: Buckets, *kinds: str) -> tuple[Buckets, int]:
        if self.short and len(found := self._entries(kinds, _READ_NOTES)) < _READ_NOTES:
            width = self.axis.width(BAR_POINTS)
            return note_buckets(((entry.place, entry.data) for entry in found), width), width
        return rollups, self.width

    def _singly(self, found: Sequence[StoredLabel]) -> Columns:
        """Each stands at the row that it was scored on, which a dead time puts before its sample."""
        described, unit = describe_labels(self.connection, self.model, found), self.axis.unit
        return {
            "width": 0,
            "time": [label.place // unit for label in found],
            "sampled": [(label.place if label.sampled_at is None else label.sampled_at) // unit for label in found],
            "value": [item["value"] for item in described],
            "predicted": [item["predicted"] for item in described],
            "outcome": [item["outcome"] for item in described],
        }

    def _errors(self, buckets: Buckets, width: int) -> Columns:
        """Mean absolute error, or the share of wrong classes."""
        width = self.axis.error_width(_total(buckets, "scored"), self.regression, width)
        usual = usual_name(self.regression)
        rates = {
            start: {
                "labels": sums["scored"],
                "model": sums["error"] / sums["scored"],
                LAST_LABEL: sums["last_error"] / sums["compared"] if sums.get("compared") else None,
                usual: sums["usual_error"] / sums["compared"] if sums.get("compared") else None,
            }
            for start, sums in coarser(buckets, width).items()
            if sums.get("scored")
        }
        return self.axis.columns(rates, width, "labels", "model", LAST_LABEL, usual)

    def _alarms(self) -> list[list[int]]:
        def in_order(entries: Sequence[Entry]) -> list[Entry]:
            return sorted(entries, key=lambda entry: (entry.place, entry.seq))

        within = self._entries(("alarm",), _READ_NOTES)
        # With more alarms than are read, what was on before the span says nothing about the first of those.
        most_before = _MOST_EVENTS if len(within) < _READ_NOTES else 0
        before = histories.newest_of_kind(self.connection, self.model.id, "alarm", -FAR, self.axis.low - 1, most_before)
        states = {entry.data["alarm"]: entry.data["state"] for entry in in_order(before)}
        on_before = [alarm for alarm, state in states.items() if state == "start"]
        return self.axis.alarms(((entry.place, entry.data) for entry in in_order(within)), on_before)

    def _newest(self, most: int, *kinds: str) -> list[Note]:
        return [
            {**describe_entry(entry, self.axis.timestamped), "time": entry.place // self.axis.unit}
            for entry in sorted(self._entries(kinds, most), key=lambda entry: entry.seq)
        ]


def _total(buckets: Buckets, key: str) -> int:
    return sum(sums.get(key, 0) for sums in buckets.values())
