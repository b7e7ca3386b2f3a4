"""A backtest as chart data, in the form of a live model's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict

import numpy as np
from pydantic import JsonValue

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import class_key
from trimtab.evaluation.backtest_result import Backtest
from trimtab.labels.scores import Tally
from trimtab_service.core.advance.sums import Buckets
from trimtab_service.core.charts.columns import (
    BAR_POINTS,
    LINE_POINTS,
    MOST_LABELS,
    MOST_ROWS,
    Axis,
    Columns,
    Frame,
    note_buckets,
)
from trimtab_service.core.charts.wording import BASELINE_NAMES, Standing, compare

_STEPS_A_POINT, _MOST_EVENTS, _MOST_TAGS = 5, 1000, 10


class TagScore(TypedDict):
    tag: str
    score: float


class WarningEvent(TypedDict):
    id: str
    time: int
    state: Literal["start", "end"]
    message: str


class BacktestSeries(Frame):
    config: JsonValue
    predictions: Columns
    labels: Columns
    errors: Columns
    scores: JsonValue
    """What `trimtab backtest --json` prints."""
    scored_from: int
    """The first scored label. Those before it are only learned from."""
    verdict: str
    standing: Standing
    baseline_names: dict[str, str]
    drift: Columns
    mechanisms: Columns
    alarms: list[list[int]]
    warned: list[list[int]]
    would_have_warned: list[WarningEvent]
    spacing: float | None
    """The usual time between rows."""
    events: list[Note]
    events_left_out: int
    steps: list[Note]
    tags: list[TagScore]


def backtest_series(result: Backtest) -> BacktestSeries:
    return _Chart(result).data()


class _Chart:
    def __init__(self, result: Backtest) -> None:
        self.result, self.regression = result, result.config.task == "regression"
        self.places = np.arange(len(result.truth)) if result.times is None else result.times
        self.axis = Axis(int(self.places[0]), int(self.places[-1]), result.times is not None)
        self.names = [class_key(label) for label in result.classes]

    def data(self) -> BacktestSeries:
        summary, width = self.result.summary(), self.axis.width(BAR_POINTS)
        placed = [(self.places.item(note["row"]), note) for note in self.result.notes]
        notes = note_buckets(placed, width)
        events = [(place, note) for place, note in placed if note["kind"] in ("alarm", "source")]
        comparison = compare(summary)
        return {
            **self.axis.frame(),
            "config": self.result.config.model_dump(mode="json"),
            "predictions": self._predictions(),
            "labels": self._labels(width),
            "errors": self._errors(),
            "scores": summary | {"scored": summary["rows_scored"]},
            "scored_from": self.places.item(self.result.scored.argmax()) // self.axis.unit,
            "verdict": comparison.sentence,
            "standing": comparison.standing,
            "baseline_names": BASELINE_NAMES,
            "drift": self.axis.drift(notes, width),
            "mechanisms": self.axis.mechanisms(notes, width),
            "alarms": self.axis.alarms(event for event in events if event[1]["kind"] == "alarm"),
            "warned": self.axis.spans(
                (self.places.item(span.first), self.places.item(-1 if span.stop is None else span.stop - 1))
                for span in self.result.warned_spans
            ),
            "would_have_warned": sorted(self._warnings(), key=lambda event: event["time"])[:_MOST_EVENTS],
            "spacing": self._spacing(),
            "events": self._timed(events[:_MOST_EVENTS]),
            "events_left_out": len(events[_MOST_EVENTS:]),
            "steps": self._timed(_some_steps(placed, width)),
            "tags": _peak_scores(self.result.notes),
        }

    def _spacing(self) -> float | None:
        timed = self.axis.timestamped and len(self.places) > 1
        return float(np.median(np.diff(self.places))) / self.axis.unit if timed else None

    def _warnings(self) -> Iterator[WarningEvent]:
        def time(row: int) -> int:
            return self.places.item(min(row, len(self.places) - 1)) // self.axis.unit

        for index, span in enumerate(self.result.warned_spans):
            problem, action = span.finding.problem, span.finding.action
            yield WarningEvent(id=f"{index}+", time=time(span.first), state="start", message=f"{problem} {action}")
            if span.stop is not None:
                yield WarningEvent(id=f"{index}-", time=time(span.stop), state="end", message=f"Cleared: {problem}")

    def _timed(self, placed: Sequence[tuple[int, Note]]) -> list[Note]:
        return [{**note, "id": index, "time": place // self.axis.unit} for index, (place, note) in enumerate(placed)]

    def _groups(self, rows: Ints, width: int) -> Iterator[tuple[int, Ints]]:
        starts, firsts = np.unique(self.places[rows] // width * width, return_index=True)
        return zip(starts.tolist(), np.split(rows, firsts[1:]), strict=False)

    def _spread(self, values: Floats) -> Tally:
        if not len(values):
            return {}
        if self.regression:
            return {"total": float(values.sum()), "min": float(values.min()), "max": float(values.max())}
        return {"classes": {self.names[int(number)]: count for number, count in Counter(values.tolist()).items()}}

    def _predictions(self) -> Columns:
        result, buckets, doubtful = self.result, Buckets(), self.result.doubtful
        width = self.axis.width(LINE_POINTS) if len(self.places) > MOST_ROWS else 0
        for start, rows in self._groups(np.arange(len(self.places)), width or 1):
            answered = rows[np.isfinite(result.predicted[rows])]
            sums = buckets[start] = self._spread(result.predicted[answered]) | {
                "rows": len(rows),
                "answered": len(answered),
                "stopped": int((result.statuses[rows] == "not_running").sum()),
                "doubtful": int(doubtful[rows].sum()),
                "label_free": int((result.sources[answered] != "supervised").sum()),
            }
            if len(bounded := rows[np.isfinite(result.lower[rows])]):
                sums["min_lower"], sums["max_upper"] = result.lower[bounded].min(), result.upper[bounded].max()
            if result.off_spec is not None and np.isfinite(risks := result.off_spec[rows]).any():
                sums["max_off_spec"] = float(np.nanmax(risks))
        return self.axis.predictions(buckets, width, self.regression)

    def _labels(self, width: int) -> Columns:
        result = self.result
        rows = np.flatnonzero(np.isfinite(result.truth))
        if len(rows) > MOST_LABELS:
            buckets = {
                start: {"labels": len(group), **self._spread(result.truth[group])}
                for start, group in self._groups(rows, width)
            }
            return self.axis.labels(buckets, width, self.regression)

        def spelled(values: Floats) -> list[float | str | None]:
            return [
                None if value != value else value if self.regression else self.names[int(value)]
                for value in values[rows].tolist()
            ]

        return {
            "width": 0,
            "time": (self.places[rows] // self.axis.unit).tolist(),
            "value": spelled(result.truth),
            "predicted": spelled(result.predicted),
            "outcome": np.where(result.scored[rows], "scored", "not_scored").tolist(),
        }

    def _errors(self) -> Columns:
        result, scored = self.result, np.flatnonzero(self.result.scored)
        width = self.axis.error_width(len(scored), self.regression)
        errors = {"model": result.errors(), **{name: result.errors(name) for name in result.baselines}}
        buckets = {
            start: {
                "labels": len(rows),
                **{name: _mean(values[scored.searchsorted(rows)]) for name, values in errors.items()},
            }
            for start, rows in self._groups(scored, width)
        }
        return self.axis.columns(buckets, width, "labels", *errors)


def _mean(values: Floats) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def _some_steps(placed: Sequence[tuple[int, Note]], width: int) -> list[tuple[int, Note]]:
    """The last few of each point on the timeline, so that every point opens to a reason and the page stays small."""
    points = defaultdict(list)
    for place, note in placed:
        if note["kind"] in ("first_fit", "adaptation"):
            points[place // width].append((place, note))
    return [step for steps in points.values() for step in steps[-_STEPS_A_POINT:]]


def _peak_scores(notes: Sequence[Note]) -> list[TagScore]:
    peaks: dict[str, float] = {}
    for item in (item for note in notes if note["kind"] == "inputs" for item in note["tags"]):
        peaks[item["tag"]] = max(item["score"], peaks.get(item["tag"], 0.0))
    return [{"tag": tag, "score": peaks[tag]} for tag in sorted(peaks, key=lambda tag: -peaks[tag])[:_MOST_TAGS]]
