"""Rollups: sums over spans of several widths, so that a year's chart costs what an hour's does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection

from trimtab import snapshot
from trimtab.adapter import Note
from trimtab.config import SECOND
from trimtab.engine.lab_results import MATCHED
from trimtab.engine.rows import Predictions, Status
from trimtab.monitoring.scores import Scored, Tally, figures, merged, tally
from trimtab.readings import class_key
from trimtab_service.core.blocks import runs
from trimtab_service.storage import histories, log, schema
from trimtab_service.storage.sql import Record

ROWS, LABELS = "rows", "labels"
WINDOWS = {"recent": 100, "latest": 20}
"""How many of the newest scored labels each figure covers."""
_FAN_OUT, _LEVELS = 8, 6
_BLOCKS, _LABELS = 500, 10_000
_FAR = 2**62

Buckets = dict[int, Tally]


def widths(timestamped: bool | None) -> list[int]:
    """From 16 minutes, or 16 rows, upwards."""
    return [16 * (60 * SECOND if timestamped else 1) * _FAN_OUT**level for level in range(_LEVELS)]


def place_of(note: Note) -> int:
    return int(note["row"] if note.get("time") is None else note["time"])


class Summariser:
    def __init__(self, connection: Connection, found: Record, regression: bool) -> None:
        self.connection, self.found, self.regression = connection, found, regression
        self.widths = widths(found.pulse["timestamped"])
        self.changed: list[dict[str, Any]] = []

    def run(self, until: int, notes: Sequence[Note]) -> tuple[int, dict[str, Any] | None]:
        """How far into the log the rollups now reach, and the accuracy figures if they have changed."""
        model, after = self.found.id, self.found.summarised
        blocks = log.entries(self.connection, schema.blocks, model, after, until, _BLOCKS, light=True)
        until = blocks[-1].seq if len(blocks) == _BLOCKS else until
        labels = log.entries(self.connection, schema.labels, model, after, until, _LABELS)
        until = labels[-1].seq if len(labels) == _LABELS else until
        revisions = log.entries(self.connection, schema.revisions, model, after, until)

        additions: dict[int, list[Tally]] = defaultdict(list)
        for block in blocks:
            if block.seq <= until:
                for start, sums in prediction_sums(snapshot.loads(block.predictions), self.widths[0]):
                    additions[start].append(sums)
        for note in notes:
            if sums := note_sums(note):
                additions[place_of(note) // self.widths[0] * self.widths[0]].append(sums)
        self._add({start: merged(sums) for start, sums in additions.items()})

        touched = [label.place for label in labels if label.outcome == MATCHED]
        touched += [place for revision in revisions for place in revision.places]
        return until, self._score(touched, until) if touched else None

    def _stored(self, series: str, width: int, spans: Iterable[tuple[int, int]]) -> Buckets:
        found = (
            histories.buckets(self.connection, self.found.id, series, width, *span) for span in runs(spans, 64 * width)
        )
        return {row.start: row.data for rows in found for row in rows}

    def _keep(self, series: str, width: int, buckets: Buckets) -> None:
        row = {"model_id": self.found.id, "series": series, "width": width}
        self.changed += [{**row, "start": start, "data": sums} for start, sums in buckets.items()]

    def _add(self, additions: Buckets) -> None:
        """Predictions and notes never change, so they are simply added."""
        for width in self.widths if additions else ():
            additions = coarser(additions, width)
            stored = self._stored(ROWS, width, ((start, start) for start in additions))
            self._keep(ROWS, width, {start: merged([stored.get(start, {}), sums]) for start, sums in additions.items()})

    def _score(self, places: Sequence[int], until: int) -> dict[str, Any]:
        """Labels can be revised, so each bucket that they touch is summed afresh."""
        finest = self.widths[0]
        members: dict[int, list[Record]] = {place // finest * finest: [] for place in places}
        for low, high in runs(((start, start + finest - 1) for start in members), 1):
            for label in log.labels_by_place(self.connection, self.found.id, MATCHED, low, high):
                if label.seq <= until:
                    members[label.place // finest * finest].append(label)
        fresh = {start: label_sums(labels, self.regression) for start, labels in members.items()}
        self._keep(LABELS, finest, fresh)
        for narrow, width in zip(self.widths, self.widths[1:], strict=False):
            parents = {start // width * width for start in fresh}
            children = self._stored(LABELS, narrow, ((start, start + width - 1) for start in parents)) | fresh
            fresh = {start: sums for start, sums in coarser(children, width).items() if start in parents}
            self._keep(LABELS, width, fresh)
        total = merged((self._stored(LABELS, self.widths[-1], [(-_FAR, _FAR)]) | fresh).values())
        newest = log.newest_scored(self.connection, self.found.id, until, max(WINDOWS.values()))
        return accuracy(total, [Scored(label.value, *label.issued) for label in newest], self.regression)


def accuracy(total: Tally, newest: Sequence[Scored], regression: bool) -> dict[str, Any]:
    windows = {name: figures(tally(newest[:size], regression), regression) for name, size in WINDOWS.items()}
    return figures(total, regression) | windows


def coarser(buckets: Buckets, width: int) -> Buckets:
    groups: dict[int, list[Tally]] = defaultdict(list)
    for start in sorted(buckets):
        groups[start // width * width].append(buckets[start])
    return {start: merged(group) for start, group in groups.items()}


def prediction_sums(predictions: Predictions, width: int) -> Iterable[tuple[int, Tally]]:
    starts = predictions.places // width * width
    cuts = [0, *(np.flatnonzero(np.diff(starts)) + 1).tolist(), len(predictions)]
    answers, status, half = predictions.answers(), predictions.status.tolist(), predictions.half_width
    for first, end in pairwise(cuts):
        given: list[Any] = [answer for answer in answers[first:end] if answer is not None]
        sums: Tally = {
            "rows": end - first,
            "answered": len(given),
            "stopped": status[first:end].count(Status.NOT_RUNNING),
        }
        if given and predictions.classes:
            sums["classes"] = dict(Counter(map(class_key, given)))
            sums["label_free"] = len(given) if predictions.source != "supervised" else 0
        elif given:
            sums |= {"total": sum(given), "min": min(given), "max": max(given)}
            if half == half:
                sums |= {"min_lower": sums["min"] - half, "max_upper": sums["max"] + half}
        yield int(starts[first]), sums


def note_sums(note: Note) -> Tally:
    if note["kind"] == "adaptation":
        overruled = bool(note.get("correction") and note["correction"]["overruled"])
        return {"mechanisms": {str(note["mechanism"]): 1}, "corrections": int(overruled)}
    if note["kind"] == "inputs":
        worst = max((tag["score"] for tag in note["tags"]), default=0.0)
        return {"max_t2": note["t2"], "max_spe": note["spe"], "max_tag": worst}
    return {"max_kl": note["kl_joint"]} if note["kind"] == "drift" else {}


def label_sums(labels: Sequence[Record], regression: bool) -> Tally:
    if not labels:
        return {}
    values = [label.value for label in labels]
    spread = (
        {"min": min(values), "max": max(values)} if regression else {"classes": dict(Counter(map(class_key, values)))}
    )
    scored = tally((Scored(label.value, *label.issued) for label in labels if label.issued), regression)
    return {"labels": len(values), **spread, **scored}
