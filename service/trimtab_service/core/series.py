"""Chart data for any span, at about the same cost: rows while they are few, else rollups that keep their extremes."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from trimtab import snapshot
from trimtab.config import micros
from trimtab.engine.lab_results import MATCHED
from trimtab.monitoring.scores import Tally, figures, merged
from trimtab_service.core.advance.summarise import LABELS, ROWS, coarser, label_sums, prediction_sums, widths
from trimtab_service.core.label import describe_labels
from trimtab_service.core.lanes import champion
from trimtab_service.core.model import find_model, parse_config
from trimtab_service.core.polling import describe_record
from trimtab_service.core.service import Service
from trimtab_service.core.spans import Span, places
from trimtab_service.storage import histories, log
from trimtab_service.storage.sql import Record

_MOST_POINTS, _MOST_ROWS, _MOST_LABELS, _MOST_EVENTS = 1200, 1500, 600, 100
_PANEL_POINTS = 60

Buckets = dict[int, Tally]


def series(service: Service, name: str, span: Span) -> dict[str, Any]:
    """Times are milliseconds since 1970, or row numbers. A point stands for the `width` that starts at its time."""
    with service.db.read() as connection:
        found = find_model(connection, name)
        chart = _Chart(connection, found, span)
        return chart.data()


class _Chart:
    def __init__(self, connection: Connection, found: Record, span: Span) -> None:
        self.connection, self.found, pulse = connection, found, found.pulse
        self.config = parse_config(found.config)
        self.regression = self.config.task == "regression"
        self.unit = 1000 if pulse["timestamped"] else 1
        first, last = pulse["first_place"] or 0, pulse["last_place"] or 0
        low, high = places(span, found) or (first, last)
        self.low, self.high = max(low, first), min(high, last)
        levels = widths(pulse["timestamped"])
        self.width = next((width for width in levels if self.high - self.low < _MOST_POINTS * width), levels[-1])

    def data(self) -> dict[str, Any]:
        rows, labels = self._rollups(ROWS), self._rollups(LABELS)
        points, width, singles = rows, self.width, None
        count = sum(sums.get("rows", 0) for sums in rows.values())
        if count <= _MOST_ROWS:
            points, width = self._from_blocks(1), 0
        elif len(rows) < _PANEL_POINTS and self.width == widths(self.found.pulse["timestamped"])[0]:
            # A fast feed over a short span: even the finest rollups are too coarse.
            width = (self.high - self.low) // _MOST_POINTS * 2 + 1
            points = self._from_blocks(width)
        scores, panel = labels, self.width
        if sum(sums.get("labels", 0) for sums in labels.values()) <= _MOST_LABELS:
            singles = log.labels_by_place(self.connection, self.found.id, MATCHED, self.low, self.high)
            scores = {label.place: label_sums([label], self.regression) for label in singles}
            panel = 1
        panel *= max(1, (self.high - self.low) // panel // _PANEL_POINTS)
        timeline = self.width * max(1, (self.high - self.low) // self.width // (2 * _PANEL_POINTS))
        return {
            "timestamped": bool(self.found.pulse["timestamped"]),
            "start": self.low // self.unit,
            "end": self.high // self.unit,
            "predictions": self._predictions(points, width),
            "labels": self._labels(singles, labels),
            "errors": self._errors(coarser(scores, panel), panel),
            "scores": figures(merged(scores.values()), self.regression),
            "drift": self._columns(rows, self.width, "max_t2", "max_spe", "max_tag", "max_kl"),
            "mechanisms": self._columns(coarser(rows, timeline), timeline, "mechanisms", "corrections"),
            "events": self._events(),
        }

    def _rollups(self, series: str) -> Buckets:
        start = self.low // self.width * self.width
        found = histories.buckets(self.connection, self.found.id, series, self.width, start, self.high)
        return {row.start: row.data for row in found if row.data}

    def _from_blocks(self, width: int) -> Buckets:
        points: Buckets = {}
        for block in log.blocks_by_place(
            self.connection, self.found.id, self.low, self.high, self.found.pulse["longest_block"]
        ):
            issued = snapshot.loads(block.predictions)
            inside = issued.between(*issued.places.searchsorted([self.low, self.high + 1]).tolist())
            for start, sums in prediction_sums(inside, width) if len(inside) else ():
                points[start] = merged([points.get(start, {}), sums])
        return dict(sorted(points.items()))

    def _columns(self, buckets: Buckets, width: int, *keys: str) -> dict[str, Any]:
        kept = {start: sums for start, sums in buckets.items() if any(key in sums for key in keys)}
        columns = {key.removeprefix("max_"): [sums.get(key) for sums in kept.values()] for key in keys}
        return {"width": width / self.unit, "time": [start // self.unit for start in kept], **columns}

    def _predictions(self, points: Buckets, width: int) -> dict[str, Any]:
        if not self.regression:
            return self._columns(points, width, "rows", "stopped", "classes", "label_free")
        for sums in points.values():
            if sums.get("answered"):
                sums.update(
                    mean=sums["total"] / sums["answered"], lower=sums.get("min_lower"), upper=sums.get("max_upper")
                )
        return self._columns(points, width, "rows", "stopped", "mean", "min", "max", "lower", "upper")

    def _labels(self, singles: Sequence[Record] | None, buckets: Buckets) -> dict[str, Any]:
        if singles is None:
            columns = self._columns(
                buckets, self.width, "labels", *(("min", "max") if self.regression else ("classes",))
            )
            delay = micros(self.config.labels.dead_time) // 1000 if self.found.pulse["timestamped"] else 0
            return columns | {"time": [time + delay for time in columns["time"]]}
        described = describe_labels(self.connection, self.found, champion(self.connection, self.found.id), singles)
        times = [(label.place if label.sampled_at is None else label.sampled_at) // self.unit for label in singles]
        return {
            "width": 0,
            "time": times,
            **{key: [item[key] for item in described] for key in ("value", "predicted", "outcome")},
        }

    def _errors(self, buckets: Buckets, width: int) -> dict[str, Any]:
        """Mean absolute error, or the share of wrong classes."""
        rates = {
            start: {
                "model": sums["error"] / sums["scored"],
                "last_label": sums["last_error"] / sums["compared"] if sums.get("compared") else None,
                "usual": sums["usual_error"] / sums["compared"] if sums.get("compared") else None,
                "labels": sums["scored"],
            }
            for start, sums in buckets.items()
            if sums.get("scored")
        }
        return self._columns(rates, width, "model", "last_label", "usual", "labels")

    def _events(self) -> list[dict[str, Any]]:
        found = [
            record
            for kind in ("alarm", "source", "audit", "quarantine")
            for record in histories.newest_of_kind(
                self.connection, self.found.id, kind, self.low, self.high, _MOST_EVENTS
            )
        ]
        timestamped = self.found.pulse["timestamped"]
        return [
            {**describe_record(record, timestamped), "time": record.place // self.unit}
            for record in sorted(found, key=lambda r: r.seq)
        ]
