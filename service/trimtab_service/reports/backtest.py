"""A backtest's history for the charts, and what its page shows beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict

import numpy as np
from pydantic import JsonValue

from trimtab.base.adapter import Note
from trimtab.base.arrays import Ints
from trimtab.base.readings import Label
from trimtab.evaluation.backtest_result import Backtest
from trimtab_service.reports.backtest_words import account_in_words, what_was_taken
from trimtab_service.reports.columns import BAR_POINTS, Axis
from trimtab_service.reports.series import MODEL, ChartLabel, History, Placed, Series, chart_series, error_sums

_STEPS_A_POINT, _MOST_EVENTS, _MOST_TAGS = 5, 1000, 10


class TagScore(TypedDict):
    tag: str
    score: float


class WarningEvent(TypedDict):
    id: str
    time: int
    state: Literal["start", "end"]
    message: str


class BacktestSeries(Series):
    """Its `scores` are what `trimtab backtest --json` prints."""

    config: JsonValue
    taken: str
    account: list[str]
    scored_from: int
    """The first scored label. Those before it are only learned from."""
    would_have_warned: list[WarningEvent]
    spacing: float | None
    """The usual time between rows."""
    events_left_out: int
    tags: list[TagScore]


def backtest_series(result: Backtest) -> BacktestSeries:
    places = np.arange(len(result.truth)) if result.times is None else result.times
    axis, summary = Axis(places.item(0), places.item(-1), result.times is not None), result.summary()
    notes: list[Placed] = [(places.item(note["row"]), {**note, "id": id_}) for id_, note in enumerate(result.notes)]

    def of_kind(*kinds: str) -> list[Placed]:
        return [(place, note) for place, note in notes if note["kind"] in kinds]

    events, taken = of_kind("alarm", "source"), result.taken
    history = History(
        axis=axis,
        regression=result.config.task == "regression",
        predictions=result.issued,
        labels=list(_labels(result, places)),
        scores=summary | {"scored": summary["rows_scored"]},
        units=result.config.units,
        drift=of_kind("inputs", "drift"),
        adaptations=of_kind("adaptation"),
        alarms=of_kind("alarm"),
        warned=[(places.item(span.first), places.item((span.stop or 0) - 1)) for span in result.warned_spans],
        events=events[:_MOST_EVENTS],
        steps=_some_steps(of_kind("first_fit", "adaptation"), axis.width(BAR_POINTS)),
    )
    warnings = sorted(_warnings(result, places // axis.unit), key=lambda event: event["time"])
    return {
        **chart_series(history),
        "config": result.config.model_dump(mode="json"),
        "taken": what_was_taken(len(places), taken),
        "account": account_in_words(result.account),
        "scored_from": places.item(result.scored.argmax()) // axis.unit,
        "would_have_warned": warnings[:_MOST_EVENTS],
        "spacing": float(np.median(np.diff(places))) / axis.unit if axis.timestamped and len(places) > 1 else None,
        "events_left_out": len(events[_MOST_EVENTS:]),
        "tags": _peak_scores(result.notes),
    }


def _labels(result: Backtest, places: Ints) -> Iterator[ChartLabel]:
    def spelled(number: float) -> Label | None:
        if number != number:
            return None
        return number if result.config.task == "regression" else result.classes[int(number)]

    errors = {MODEL: result.errors(), **{name: result.errors(name) for name in result.baselines}}
    of_scored = zip(*(values.tolist() for values in errors.values()), strict=True)
    for row in np.flatnonzero(np.isfinite(result.truth)).tolist():
        own = zip(errors, next(of_scored), strict=True) if result.scored[row] else ()
        yield ChartLabel(
            place=places.item(row),
            sampled=places.item(row),
            value=spelled(result.truth.item(row)),
            predicted=spelled(result.predicted.item(row)),
            outcome="scored" if result.scored[row] else "not_scored",
            sums=error_sums({name: (error, 1) for name, error in own if error == error}),
        )


def _warnings(result: Backtest, times: Ints) -> Iterator[WarningEvent]:
    def time(row: int) -> int:
        return times.item(min(row, len(times) - 1))

    for index, span in enumerate(result.warned_spans):
        problem, action = span.finding.problem, span.finding.action
        yield WarningEvent(id=f"{index}+", time=time(span.first), state="start", message=f"{problem} {action}")
        if span.stop is not None:
            yield WarningEvent(id=f"{index}-", time=time(span.stop), state="end", message=f"Cleared: {problem}")


def _some_steps(steps: Sequence[Placed], width: int) -> list[Placed]:
    """The last few of each point on the timeline, so that every point opens to a reason and the page stays small."""
    points = defaultdict(list)
    for place, note in steps:
        points[place // width].append((place, note))
    return [step for of_point in points.values() for step in of_point[-_STEPS_A_POINT:]]


def _peak_scores(notes: Sequence[Note]) -> list[TagScore]:
    peaks: dict[str, float] = {}
    for item in (item for note in notes if note["kind"] == "inputs" for item in note["tags"]):
        peaks[item["tag"]] = max(item["score"], peaks.get(item["tag"], 0.0))
    return [{"tag": tag, "score": peaks[tag]} for tag in sorted(peaks, key=lambda tag: -peaks[tag])[:_MOST_TAGS]]
