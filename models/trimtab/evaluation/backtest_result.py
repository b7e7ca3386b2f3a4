"""What a backtest found, beside what the plant would have done without a model."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.base.adapter import Note
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Notice, Warnings
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import STATUS_NAMES, Predictions, Rows, columns_by_name
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.equation import RECENT_ROWS, Equation, equation_of
from trimtab.evaluation import baselines as plant
from trimtab.evaluation.account import Account, Taken, account
from trimtab.evaluation.gain import Gain, gain_over_best
from trimtab.evaluation.recorded_baselines import naive_baselines, static_with_bias
from trimtab.evaluation.schedule import Schedule
from trimtab.evaluation.watching import WarnedSpan
from trimtab.feed.intake import amount_tags, features_of
from trimtab.labels.scores import class_report
from trimtab.output.off_spec import risk_report


@dataclass(frozen=True)
class Backtest:
    """Arrays have one entry a row, NaN where there is none. A class is its index in `classes`."""

    config: ModelConfig
    times: Ints | None
    truth: Floats
    predicted: Floats
    lower: Floats
    upper: Floats
    scored: Bools
    sources: NDArray[np.str_]
    statuses: NDArray[np.str_]
    """Each row's status by its name, as the service would have issued it."""
    classes: tuple[Label, ...]
    baselines: dict[str, Floats]
    notes: list[Note]
    """Every adaptation, drift record and alarm, in order."""
    warnings: list[Notice]
    labels_held: int
    taken: Taken
    account: Account
    _estimates: Floats = field(repr=False)
    """`predicted`, averaged over the window where a label has one."""
    _state: EngineState = field(repr=False)
    dead_time_rows: int = 0
    """The delay between the inputs and the target that the model found; 0 for none."""
    tags_at_fault: Sequence[str | None] = ()
    without: Sequence[tuple[str, ...]] = ()
    """For each row, the tags whose readings the value did not use as they came."""
    off_spec: Floats | None = None
    warned_spans: Sequence[WarnedSpan] = ()
    """When a live model would have called for a person, in order of opening."""
    labels_refused: int = 0
    """Not learned, because their rows were faulty or their analyser was stuck."""
    issued: Sequence[Predictions] = field(default=(), repr=False)
    """The predictions in the blocks that a live model would have issued."""
    _recent: Rows | None = field(default=None, repr=False)
    _features: tuple[str, ...] = field(default=(), repr=False)

    def equation(self, category_names: Mapping[float, str] | None = None) -> Equation:
        """The model as it stood at the end."""
        assert self._recent is not None
        engine = Engine(self.config, self._features)
        return equation_of(engine, self._state.predictor, self._recent, self._state.histories, category_names)

    @property
    def doubtful(self) -> Bools:
        """The rows with a value that nobody should act on."""
        return np.asarray(np.isfinite(self.predicted) & (self.statuses != "ok"))

    @property
    def warned(self) -> Bools:
        warned = np.zeros(len(self.scored), bool)
        for span in self.warned_spans:
            warned[span.first : span.stop] = True
        return warned

    def answers(self, baseline: str | None = None) -> Floats:
        """What the model, or a baseline, is scored by on each row."""
        return self._estimates if baseline is None else self.baselines[baseline]

    def errors(self, baseline: str | None = None) -> Floats:
        """The absolute or 0/1 error of the model, or of a baseline, on each scored row."""
        answers, truth = self.answers(baseline)[self.scored], self.truth[self.scored]
        return np.abs(answers - truth) if self.config.task == "regression" else (answers != truth).astype(np.float64)

    @property
    def loss(self) -> float:
        """MAE or error rate; infinite if nothing was scored."""
        return float(self.errors().mean()) if self.scored.any() else np.inf

    @property
    def gain(self) -> Gain | None:
        return gain_over_best(self.errors(), {name: self.errors(name) for name in self.baselines})

    def summary(self) -> dict[str, Any]:
        regression, scored, answered = self.config.task == "regression", self.scored, np.isfinite(self.predicted)

        def figure(errors: Floats) -> float | None:
            errors = errors[np.isfinite(errors)]
            return float(errors.mean() if regression else 1 - errors.mean()) if len(errors) else None

        summary: dict[str, Any] = {
            "task": self.config.task,
            "algorithm": self.config.algorithm,
            "strategy": self.config.strategy,
            "rows": len(scored),
            "rows_scored": int(scored.sum()),
            "mae" if regression else "accuracy": figure(self.errors()),
            "coverage": None,
            "dead_time_rows": self.dead_time_rows,
            "doubtful_share": float(self.doubtful[answered].mean()) if answered.any() else None,
            "warned_share": float(self.warned[answered].mean()) if answered.any() else None,
            "would_have_warned": [_described(span) for span in self.warned_spans],
            "labels_refused": self.labels_refused,
            "baselines": {name: figure(self.errors(name)) for name in self.baselines},
            "gain": self.gain,
            "taken": self.taken,
            "results": self.account,
        }
        if regression:
            # A window's interval is its last row's, around the window's mean.
            truth, bounded = self.truth + (self.predicted - self._estimates), scored & np.isfinite(self.lower)
            covered = (self.lower <= truth) & (truth <= self.upper)
            summary["rmse"] = float(np.sqrt(np.mean(self.errors() ** 2))) if scored.any() else None
            summary["coverage"] = float(covered[bounded].mean()) if bounded.any() else None
            summary["labels_held"] = self.labels_held
            if self.config.spec and self.off_spec is not None:
                last = self.baselines[plant.LAST_LABEL][scored]
                summary["off_spec"] = risk_report(self.config.spec, self.off_spec[scored], self.truth[scored], last)
        else:
            pairs, counts = np.unique(np.c_[self.truth[scored], self.predicted[scored]], axis=0, return_counts=True)
            confusion: dict[str, dict[str, int]] = {}
            for (actual, predicted), count in zip(pairs.astype(int), counts.tolist(), strict=True):
                confusion.setdefault(class_key(self.classes[actual]), {})[class_key(self.classes[predicted])] = count
            summary |= class_report(confusion)
        alarms = [note for note in self.notes if note["kind"] == "alarm" and note["state"] == "start"]
        return summary | {
            "sources": _counts(self.sources[scored]),
            "statuses": _counts(self.statuses),
            "alarms": len(alarms),
            "warnings": self.warnings,
        }


class Course(NamedTuple):
    """What happened as the rows and labels came."""

    issued: Sequence[Predictions]
    notes: list[Note]
    held: Collection[int]
    refused: Mapping[int, str]
    warned: Sequence[WarnedSpan]
    taken: Taken
    left_out: Counter[str]


def _described(span: WarnedSpan) -> dict[str, Any]:
    return {
        "kind": span.finding.kind,
        "tag": span.finding.tag,
        "severity": span.finding.severity,
        "first_row": span.first,
        "last_row": None if span.stop is None else span.stop - 1,
        "message": span.finding.problem,
        "action": span.finding.action,
    }


def _counts(names: NDArray[np.str_]) -> dict[str, int]:
    return dict(zip(*(column.tolist() for column in np.unique(names, return_counts=True)), strict=True))


def assemble(
    engine: Engine,
    state: EngineState,
    rows: Rows,
    schedule: Schedule,
    course: Course,
    warnings: Warnings,
) -> Backtest:
    issued = course.issued
    sizes = [len(block) for block in issued]
    predicted = np.concatenate([block.value for block in issued])
    lower, upper = (np.concatenate(side) for side in zip(*(block.bounds for block in issued), strict=True))
    classes = {class_key(label): label for label in state.classes}
    numbers: dict[str, int] = {}

    def number(label: Label | None) -> float:
        if label is None or engine.regression:
            return np.nan if label is None else float(label)
        classes.setdefault(key := class_key(label), label)
        if key not in numbers:
            numbers[key] = list(classes).index(key)
        return numbers[key]

    for block in issued:
        if block.classes != state.classes[: len(block.classes)]:
            # A retest has since changed how the classes are numbered.
            predicted[block.first : block.first + len(block)] = [number(label) for label in block.answers()]
    truth, estimates = np.full(len(rows), np.nan), predicted.copy()
    samples = [sample for sample in schedule.truth if sample.rows]
    truth[[sample.rows[-1] for sample in samples]] = [number(sample.value) for sample in samples]
    for sample in samples:
        if len(sample.rows) > 1 and engine.regression:
            estimates[sample.rows[-1]] = predicted[sample.rows].mean()
    scored = np.isfinite(truth) & np.isfinite(estimates)
    scored[: schedule.scored_from] = False

    naive = naive_baselines(schedule, engine.regression)
    spans = np.diff(schedule.stops, prepend=0)
    baselines = {name: np.repeat([number(label) for label in labels], spans) for name, labels in naive.items()}
    if engine.regression:
        tags = amount_tags(engine.config, rows.tags)
        baselines[plant.STATIC_BIAS] = static_with_bias(columns_by_name(rows.values, rows.tags, tags), tags, schedule)
    risks = [block.off_spec for block in issued if block.off_spec is not None]
    return Backtest(
        config=engine.config,
        times=rows.times,
        truth=truth,
        predicted=predicted,
        lower=lower,
        upper=upper,
        scored=scored,
        sources=np.repeat([block.source for block in issued], sizes),
        statuses=np.array(STATUS_NAMES)[np.concatenate([block.status for block in issued])],
        classes=tuple(classes.values()),
        baselines=baselines,
        notes=course.notes,
        warnings=warnings.as_list(),
        labels_held=len(course.held),
        taken=course.taken,
        account=account(schedule, scored, course.left_out),
        _estimates=estimates,
        _state=state,
        dead_time_rows=0 if state.predictor.model is None else engine.adapter.dead_time_rows(state.predictor.model),
        without=[tags for block in issued for tags in block.without()],
        tags_at_fault=[tag for block in issued for tag in block.tags_at_fault()],
        off_spec=np.concatenate(risks) if risks else None,
        warned_spans=course.warned,
        labels_refused=len(course.refused),
        issued=issued,
        _recent=rows.between(max(len(rows) - RECENT_ROWS, 0), len(rows)),
        _features=features_of(engine.config, rows.tags),
    )
