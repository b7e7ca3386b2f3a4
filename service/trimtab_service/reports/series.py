"""The one builder of chart series. A live model and a backtest each give it a `History`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from trimtab.base.adapter import Note
from trimtab.base.readings import Label
from trimtab.base.rows import Predictions
from trimtab.labels.scores import Tally, merged
from trimtab_service.core.advance.sums import Buckets, coarser, label_spread, note_sums, prediction_sums
from trimtab_service.core.log.spans import runs
from trimtab_service.reports.columns import BAR_POINTS, LINE_POINTS, MOST_LABELS, MOST_ROWS, Axis, Columns
from trimtab_service.reports.wording import BASELINE_NAMES, Standing, compare

MODEL = "model"
"""The model's own name among those of the baselines."""

Placed = tuple[int, Note]


class Rollups(NamedTuple):
    """Sums over spans of `width`, in place of items that are too many to read."""

    buckets: Buckets
    width: int


@dataclass(frozen=True, slots=True)
class ChartLabel:
    place: int
    """Of the row that it was scored on, which a dead time puts before its sample."""
    sampled: int
    value: Label | None
    predicted: Label | None
    outcome: str | None
    sums: Tally
    """Its `error_sums`."""


@dataclass(frozen=True, kw_only=True)
class History:
    """What a model did along an axis."""

    axis: Axis
    regression: bool
    predictions: Sequence[Predictions] | Rollups
    labels: Sequence[ChartLabel] | Rollups
    scores: Tally
    units: str
    drift: Sequence[Placed] | Rollups
    adaptations: Sequence[Placed] | Rollups
    alarms: Sequence[Placed]
    """Their starts and ends, in order."""
    alarms_on_before: Collection[str] = ()
    warned: Iterable[tuple[int, int]]
    events: Sequence[Placed]
    steps: Sequence[Placed]


class Series(TypedDict):
    timestamped: bool
    start: int
    end: int
    predictions: Columns
    labels: Columns
    errors: Columns
    scores: Tally
    verdict: str
    standing: Standing
    baseline_names: dict[str, str]
    drift: Columns
    mechanisms: Columns
    alarms: list[list[int]]
    warned: list[list[int]]
    events: list[Note]
    steps: list[Note]


def error_sums(errors: Mapping[str, tuple[float, int]]) -> Tally:
    """From the total error of the model and of each baseline, and the number of labels that it is over."""
    return {
        "errors": {name: total for name, (total, _) in errors.items()},
        "counts": {name: count for name, (_, count) in errors.items()},
    }


def chart_series(history: History) -> Series:
    axis, comparison, labelled = history.axis, compare(history.scores, history.units), _label_rollups(history)
    return Series(
        timestamped=axis.timestamped,
        start=axis.low // axis.unit,
        end=axis.high // axis.unit,
        predictions=_predictions(history),
        labels=_labels(history, labelled),
        errors=_errors(history, labelled),
        scores=history.scores,
        verdict=comparison.sentence,
        standing=comparison.standing,
        baseline_names=BASELINE_NAMES,
        drift=axis.columns(*_note_rollups(axis, history.drift), "max_t2", "max_spe", "max_tag", "max_kl"),
        mechanisms=_bars(axis, _note_rollups(axis, history.adaptations), "mechanisms", "corrections"),
        alarms=_spans(axis, alarm_spans(axis, history.alarms, history.alarms_on_before)),
        warned=_spans(axis, history.warned),
        events=[{**note, "time": place // axis.unit} for place, note in history.events],
        steps=[{**note, "time": place // axis.unit} for place, note in history.steps],
    )


def _summed(placed: Iterable[tuple[int, Tally]], width: int) -> Buckets:
    groups = defaultdict(list)
    for place, sums in placed:
        groups[place // width * width].append(sums)
    return {start: merged(group) for start, group in groups.items()}


def _bars(axis: Axis, rollups: Rollups, *keys: str) -> Columns:
    width = axis.width(BAR_POINTS, rollups.width)
    return axis.columns(coarser(rollups.buckets, width), width, *keys)


def _predictions(history: History) -> Columns:
    axis, rows = history.axis, history.predictions
    if not isinstance(rows, Rollups):
        width = axis.width(LINE_POINTS) if sum(map(len, rows)) > MOST_ROWS else 0
        placed = (point for part in rows if len(part) for point in prediction_sums(part, width or 1))
        rows = Rollups(_summed(placed, width or 1), width)
    if not history.regression:
        return _bars(axis, rows, "rows", "stopped", "doubtful", "classes", "label_free")
    points = {start: sums | _line_point(sums) for start, sums in rows.buckets.items()}
    line = "mean", "min", "max", "lower", "upper"
    return axis.columns(points, rows.width, "rows", "stopped", "doubtful", *line, "max_off_spec")


def _line_point(sums: Tally) -> Tally:
    if not sums.get("answered"):
        return {}
    return {"mean": sums["total"] / sums["answered"], "lower": sums.get("min_lower"), "upper": sums.get("max_upper")}


def _label_rollups(history: History) -> Rollups:
    if isinstance(history.labels, Rollups):
        return history.labels
    width = history.axis.width(BAR_POINTS)
    placed = ((one.place, label_spread([one.value], history.regression) | one.sums) for one in history.labels)
    return Rollups(_summed(placed, width), width)


def _labels(history: History, labelled: Rollups) -> Columns:
    axis, labels = history.axis, history.labels
    if isinstance(labels, Rollups) or len(labels) > MOST_LABELS:
        return _bars(axis, labelled, "labels", *(("min", "max") if history.regression else ("classes",)))
    return {
        "width": 0,
        "time": [label.place // axis.unit for label in labels],
        "sampled": [label.sampled // axis.unit for label in labels],
        "value": [label.value for label in labels],
        "predicted": [label.predicted for label in labels],
        "outcome": [label.outcome for label in labels],
    }


def _errors(history: History, labelled: Rollups) -> Columns:
    """Mean absolute error, or the share of wrong classes."""
    scored = {start: sums for start, sums in labelled.buckets.items() if sums.get("counts", {}).get(MODEL)}
    total = sum(sums["counts"][MODEL] for sums in scored.values())
    width = history.axis.error_width(total, history.regression, labelled.width)
    points = {
        start: {"labels": sums["counts"][MODEL]}
        | {name: sums["errors"][name] / count for name, count in sums["counts"].items() if count}
        for start, sums in coarser(scored, width).items()
    }
    return history.axis.columns(points, width, "labels", MODEL, *history.scores["baselines"])


def _note_rollups(axis: Axis, notes: Sequence[Placed] | Rollups) -> Rollups:
    if isinstance(notes, Rollups):
        return notes
    width = axis.width(BAR_POINTS)
    return Rollups(_summed(((place, note_sums(note)) for place, note in notes), width), width)


def alarm_spans(axis: Axis, alarms: Iterable[Placed], on_before: Iterable[str]) -> list[tuple[int, int]]:
    """Each kind of alarm has one at a time."""
    since, spans = dict.fromkeys(on_before, axis.low), []
    for place, note in alarms:
        if note["state"] == "start":
            since.setdefault(note["alarm"], place)
        elif note["alarm"] in since:
            spans.append((since.pop(note["alarm"]), place))
    return [*spans, *((start, axis.high) for start in since.values())]


def _spans(axis: Axis, spans: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Those that a chart could not tell apart are joined."""
    return [[start // axis.unit, end // axis.unit] for start, end in runs(list(spans), axis.width(LINE_POINTS))]
