"""The engine: a model's state as a pure function of its log of rows and labels.

The service, the backtest and the estimators all drive this. It predicts each row itself, with the state that the log
has led to at that point, so what it learns never depends on how far a worker was behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trimtab.algorithms.steady import Line
from trimtab.algorithms.wrappers.wrapper import innermost
from trimtab.base.adapter import Examples, Note
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import ModelConfig, micros
from trimtab.base.intervals import Intervals
from trimtab.base.layout import Layout
from trimtab.base.logarithms import log_half_width
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.base.snapshot import record
from trimtab.base.trace import (
    ADAPTED,
    HALF_WIDTH,
    SERVED,
    SUPERVISED,
    Trace,
    join_examples,
    join_members,
    take_examples,
)
from trimtab.engine.assembly import make_adapter, unused_gains
from trimtab.engine.finishing import Finisher, carried_to, newest_carried
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Answer, Predictor, answer, decide, unanswered
from trimtab.inputs.drift import InputMonitor, MonitorState
from trimtab.inputs.filling import Filler
from trimtab.inputs.reference import Repair
from trimtab.inputs.verdicts.experience import Experience
from trimtab.inputs.verdicts.judge import MOST_TAGS, Judge
from trimtab.inputs.verdicts.sifting import sift
from trimtab.label_free.adapted import Adapted
from trimtab.label_free.supervisor import LabelFree, LabelFreeState
from trimtab.labels.outcomes import NOT_POSITIVE
from trimtab.labels.stuck import STUCK_ANALYSER, LabelRuns
from trimtab.output.analyser import AnalyserRecord, no_readings
from trimtab.output.off_spec import off_spec
from trimtab.warnings.catalogue import Finding


@record("engine")
class EngineState:
    predictor: Predictor
    """The same object for as long as the model's answers stay the same."""
    monitor: MonitorState
    label_free: LabelFreeState | None
    intervals: Intervals
    learner: object = None
    """The adapter's state, which only the adapter looks into."""
    histories: Histories = ()
    filler: Filler = field(default_factory=Filler)
    classes: tuple[Label, ...] = ()
    waiting: Examples | None = None
    """The learning batch that is still filling."""
    waiting_since: int | None = None
    last_row: int = -1
    newest_time: int | None = None
    learned: int = 0
    learned_through: int = 0
    """The id of the last label that has left `waiting`."""
    experience: Experience = field(default_factory=Experience)
    label_runs: LabelRuns = field(default_factory=LabelRuns)
    refused: int = 0
    """Labels that would be in `waiting` had they been fit to learn. They count, so that batches close on time."""
    analyser: AnalyserRecord | None = None
    origins: Floats | None = None
    """As in `Examples`."""


@dataclass
class Step:
    state: EngineState
    notes: list[Note] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    released: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    """The ids of labels that are not learned, each with its outcome: its row's status, or `stuck_analyser`."""


class Engine:
    def __init__(self, config: ModelConfig, tags: Sequence[str], learner: Any = None, *, judged: bool = True) -> None:
        """`config` comes from `resolve`. `learner` is an estimator object, to use in place of the configured name.

        Rows that are no plant's history are not `judged`: they get no verdicts, and every label is learned.
        """
        self.config = config
        self.layout = Layout(config, tags)
        self.tags = self.layout.tags
        self.regression = config.task == "regression"
        self.adapter = make_adapter(config, learner, self.layout)
        self.finisher = Finisher(config, self.layout, self.adapter)
        self.judge = Judge(config, self.adapter) if judged else None
        self.monitor = InputMonitor(self.tags, config.monitoring.repair)
        self.label_free = None if self.regression else LabelFree(config.label_free, config.batch_size)
        self._unused_gains = unused_gains(config, self.layout)
        self._max_wait = None if config.labels.max_wait is None else micros(config.labels.max_wait)
        self._batch_size = max(config.batch_size, self.adapter.min_rows)

    def start(self) -> EngineState:
        label_free = self.label_free.start() if self.label_free else None
        intervals = Intervals.start(self.config.intervals.level)
        analyser = AnalyserRecord() if self.config.analyser else None
        return EngineState(Predictor(self.tags), self.monitor.start(), label_free, intervals, analyser=analyser)

    def predict(self, predictor: Predictor, histories: Histories, rows: Rows) -> Answer:
        if not len(rows):
            return unanswered(rows, rows.status, np.empty((0, len(predictor.tags))), histories)
        carried, others = carried_to(histories, rows.places.item(0))
        grades = self.finisher.categories(carried, rows)
        reply = answer(self.adapter, self.regression, predictor, histories, rows, self.judge, self.layout, grades)
        if self.regression or grades is not None:
            reply, carried = self.finisher.finish(reply, predictor, rows, carried, grades)
            reply = replace(reply, histories=(*reply.histories, carried, *others))
        if self.config.spec is None:
            return reply
        risk = off_spec(
            self.config.spec, self.config.intervals.level, reply.predictions.value, *reply.predictions.bounds
        )
        return replace(reply, predictions=replace(reply.predictions, off_spec=risk))

    def findings(self, state: EngineState, serving: bool = True) -> list[Finding]:
        """What is wrong in this state, beyond what predictions and labels show. `serving`: some version answers."""
        findings = []
        if state.last_row >= 0 and (state.learner is None or not serving):
            findings.append(Finding(kind="no_predictor"))
        if state.label_runs.stuck:
            findings.append(Finding(kind=STUCK_ANALYSER, tag=self.config.target))
        if isinstance(line := innermost(state.predictor.model), Line) and line.at_limit:
            findings.append(Finding(kind="bias_limit", tag=self.config.target))
        if state.analyser is not None:
            tracking = newest_carried(state.histories).output.tracking
            if state.analyser.calibration.aside or (tracking is not None and tracking.stuck):
                findings.append(Finding(kind="analyser", tag=self.layout.analyser))
        if state.learner is not None:
            findings += [Finding(kind="unused_gain", tag=name) for name in self._unused_gains]
        return findings

    def observe(self, state: EngineState, rows: Rows) -> tuple[Step, Predictions, Trace | None]:
        """Predict rows, then let the monitors and label-free adaptation see those that are fit to learn from."""
        reply = self.predict(state.predictor, state.histories, rows)
        trace, measured = self._trace(state, reply), reply.measured
        sound = reply.checks.despiked if reply.checks and self.judge and self.judge.protects else measured
        if rows.status.any():
            usable = np.flatnonzero(rows.status[reply.answered] == Status.OK)
            trace, measured, sound = trace.take(usable), measured[usable], sound[usable]
        monitor, label_free, filler = state.monitor, state.label_free, state.filler
        experience, notes = state.experience, list[Note]()
        if reply.checks is not None and len(self.tags) <= MOST_TAGS:
            experience = experience.after_rows(
                reply.by_readings or reply.predictions, reply.answered, reply.measured, reply.checks
            )
        if len(trace):
            filler = filler.observed(sound)
            monitor, notes = self.monitor.observe(monitor, measured, trace.inputs.rows)
            if self.label_free and label_free and state.learner is not None:
                label_free, more = self.label_free.observe(label_free, trace.inputs.x, trace.inputs.rows)
                notes = [*notes, *more]
        newest, analyser = state.newest_time, state.analyser
        if analyser is not None and reply.analyser_readings is not None and len(reply.analyser_readings):
            analyser = analyser.after(analyser.calibration, reply.analyser_readings)
        if rows.times is not None:
            newest = int(rows.times[-1]) if newest is None else max(newest, int(rows.times[-1]))
            for note in notes:
                if 0 <= note["row"] - rows.first < len(rows):
                    note["time"] = int(rows.times[note["row"] - rows.first])
        state = replace(
            state,
            histories=reply.histories,
            monitor=monitor,
            label_free=label_free,
            filler=filler,
            experience=experience,
            analyser=analyser,
            origins=self.layout.origins(rows) if self.layout.derived else None,
            last_row=rows.first + len(rows) - 1,
            newest_time=newest,
        )
        return self._settle(Step(state, notes)), reply.predictions, trace if len(trace) else None

    def learn(
        self, state: EngineState, trace: Trace, labels: Sequence[Label], ids: Ints, trusted: Sequence[bool] = ()
    ) -> Step:
        """Take labels that arrived together, at most `batch_size`, each with its line of `trace`."""
        vouched = np.array(trusted, bool) if len(trusted) else np.zeros(len(labels), bool)
        state, unfit = self._sift(state, trace, labels, vouched)
        if self.finisher.stage.log:
            unfit |= {at: NOT_POSITIVE for at, label in enumerate(labels) if float(label) <= 0}
        refused = {ids.item(at): outcome for at, outcome in unfit.items()}
        if unfit:
            fit = np.delete(np.arange(len(labels)), list(unfit))
            if not len(fit):
                return self._settle(Step(state, refused=refused))
            trace, labels, ids, vouched = trace.take(fit), [labels[at] for at in fit.tolist()], ids[fit], vouched[fit]
        inputs, supervised = trace.inputs, trace.answers[:, SUPERVISED].copy()
        classes, intervals, label_free, analyser = state.classes, state.intervals, state.label_free, state.analyser
        notes: list[Note] = []
        if self.label_free is None or label_free is None:
            y: Any = np.array(labels, np.float64)
            errors = np.abs(y - supervised)
            intervals = self._intervals_after(intervals, trace, y)
            if analyser is not None:
                calibration = self.finisher.stage.sampled(analyser.calibration, inputs.rows, y, supervised)
                analyser = analyser.after(calibration, no_readings())
        else:
            classes, y = numbered(classes, labels)
            errors = np.where(np.isnan(supervised), np.nan, supervised != y)
            adapted = trace.answers[:, ADAPTED].copy()
            label_free, notes = self.label_free.labelled(
                label_free, inputs.x, y, inputs.rows, len(classes), supervised, adapted
            )
        monitor, more = self.monitor.labelled(state.monitor, inputs.x, inputs.rows, errors)
        members = join_members([(len(trace), trace.members)], len(classes))
        arrived = Examples(inputs, y, len(classes), ids, supervised, members, vouched)
        state = replace(
            state,
            classes=classes,
            intervals=intervals,
            analyser=analyser,
            label_free=label_free,
            monitor=monitor,
            waiting=arrived if state.waiting is None else join_examples(state.waiting, arrived),
            waiting_since=state.newest_time if state.waiting is None else state.waiting_since,
        )
        return self._settle(Step(state, [*notes, *more], refused=refused))

    def shadow(self, state: EngineState) -> Adapted | None:
        """The model that follows the readings without labels, whether or not it serves."""
        return self.label_free.shadow(state.label_free) if self.label_free and state.label_free else None

    def restart(self, state: EngineState) -> EngineState:
        """Drop the candidates, the batch that is filling, and whatever was adapted without labels."""
        state = replace(
            state,
            learner=None if state.learner is None else self.adapter.restart(state.learner),
            label_free=self.label_free.restart(state.label_free) if self.label_free and state.label_free else None,
            waiting=None,
            refused=0,
        )
        return self._settle(Step(state)).state

    def detach(self, state: EngineState) -> tuple[EngineState, Any]:
        """What must be stored, and the correction candidates, which can be recomputed from it."""
        learner, candidates = (None, None) if state.learner is None else self.adapter.detach(state.learner)
        return replace(state, learner=learner, predictor=replace(state.predictor, model=None, adapted=None)), candidates

    def attach(self, state: EngineState, candidates: Any) -> EngineState:
        """Undo `detach`. Loading copies shared objects, so the predictor is linked to its sources again."""
        if state.learner is None:
            return state
        learner = self.adapter.attach(state.learner, candidates)
        adapted, repair = self._overrides(state)
        predictor = replace(state.predictor, model=self.adapter.model(learner), adapted=adapted, repair=repair)
        predictor = replace(predictor, calibration=state.analyser.calibration) if state.analyser else predictor
        return replace(state, learner=learner, predictor=predictor)

    def _overrides(self, state: EngineState) -> tuple[Adapted | None, Repair | None]:
        serving = self.label_free and state.label_free and self.label_free.serving(state.label_free)
        return self.shadow(state) if serving else None, self.monitor.repair(state.monitor)

    def _sift(
        self, state: EngineState, trace: Trace, labels: Sequence[Label], trusted: Bools
    ) -> tuple[EngineState, dict[int, str]]:
        """The labels not to learn, by position: those of faulty rows, and a stuck analyser's."""
        if self.judge is None:
            return state, {}
        y: Floats = np.array(labels if self.regression else numbered(state.classes, labels)[1], np.float64)
        runs, repeats = state.label_runs.after(y.tolist()) if self.regression else (state.label_runs, [])
        experience, unfit = sift(state.experience, trace, y, trusted, repeats, self.judge, state.predictor)
        # The refusals of a batch that has gone by must not close a later one early.
        refused = state.refused % self._batch_size + len(unfit)
        return replace(state, experience=experience, label_runs=runs, refused=refused), unfit

    def _intervals_after(self, intervals: Intervals, trace: Trace, y: Floats) -> Intervals:
        """They are kept on the scale that is fitted, and allow for what a ramp or an analyser does to the value."""
        stage = self.finisher.stage
        value, half_widths = trace.answers[:, SERVED if stage.active else SUPERVISED], trace.answers[:, HALF_WIDTH]
        errors = np.abs(stage.fitted(y) - stage.fitted(value))
        if not (scored := np.isfinite(errors)).any():
            return intervals
        half_widths = log_half_width(value[scored], half_widths[scored]) if stage.log else half_widths[scored]
        return intervals.updated(errors[scored], half_widths)

    def _experienced(self, state: EngineState, predictor: Predictor) -> Experience:
        """With the norms fitted afresh to a model that has just learned, if that is due."""
        experience, moments = state.experience, state.filler.moments
        if self.judge is None or not experience.is_due(state.last_row, state.learned, self.regression, moments):
            return experience
        return experience.refitted(self.judge, predictor, state.last_row, state.learned)

    def _trace(self, state: EngineState, reply: Answer) -> Trace:
        columns = np.empty((len(reply.supervised), 4))
        columns[:, SUPERVISED] = reply.supervised
        columns[:, SERVED] = reply.predictions.value[reply.answered]
        columns[:, HALF_WIDTH] = reply.half_width
        shadow = self.shadow(state) if len(columns) else None
        if shadow is None:
            columns[:, ADAPTED] = np.nan
        elif shadow is state.predictor.adapted:
            columns[:, ADAPTED] = columns[:, SERVED]
        else:
            columns[:, ADAPTED] = decide(shadow.predict(reply.inputs.x))
        return Trace(reply.inputs, columns, reply.members)

    def _due(self, state: EngineState) -> int:
        """How many of the waiting examples make a learning batch now."""
        count = 0 if state.waiting is None else len(state.waiting)
        if count >= self._batch_size:
            return self._batch_size
        if count + state.refused >= self._batch_size and count >= self.adapter.min_rows:
            return count
        if self.adapter.every_label:
            return count if state.learner is not None or count >= self.adapter.min_rows else 0
        if self._max_wait is None or state.newest_time is None or state.waiting_since is None:
            return 0
        overdue = state.newest_time - state.waiting_since >= self._max_wait
        return count if overdue and count >= self.adapter.min_rows else 0

    def _settle(self, step: Step) -> Step:
        """Learn each batch that is due, and renew the predictor if its answers would change."""
        state, learner = step.state, step.state.learner
        while count := self._due(state):
            assert state.waiting is not None
            batch, rest = state.waiting, None
            if count < len(batch):
                batch, rest = take_examples(batch, slice(count)), take_examples(batch, slice(count, None))
            batch = batch if state.origins is None else replace(batch, origins=state.origins)
            learned = self.adapter.learn(state.learner, batch)
            step.notes.append({**learned.note, "examples": count, "row": state.last_row})
            step.held += learned.held
            step.released += learned.released
            state = replace(
                state,
                learner=learned.state,
                waiting=rest,
                refused=0,
                waiting_since=state.newest_time,
                learned=state.learned + count - len(learned.held) + len(learned.released),
                learned_through=int(batch.ids.max()),
            )
        if state.learner is not None:
            adapted, repair = self._overrides(state)
            old, experience = state.predictor, state.experience
            calibration = state.analyser.calibration if state.analyser else None
            if state.learner is not learner or adapted is not old.adapted or repair is not old.repair:
                model, half_width = self.adapter.model(state.learner), state.intervals.half_width
                predictor = Predictor(self.tags, model, state.classes, state.filler.ready, half_width, adapted, repair)
                if state.learner is not learner:
                    experience = self._experienced(state, predictor)
                predictor = replace(predictor, norms=experience.norms, calibration=calibration)
                state = replace(state, predictor=predictor, experience=experience)
            elif experience.norms is not old.norms or calibration is not old.calibration:
                state = replace(state, predictor=replace(old, norms=experience.norms, calibration=calibration))
        step.state = state
        return step


def numbered(classes: tuple[Label, ...], labels: Sequence[Label]) -> tuple[tuple[Label, ...], Ints]:
    """Number the labels' classes. New ones go after the known, smallest first."""
    numbers = {class_key(label): number for number, label in enumerate(classes)}
    keys = [class_key(label) for label in labels]
    new = {key: label for key, label in zip(keys[::-1], labels[::-1], strict=True) if key not in numbers}
    for key in sorted(new, key=lambda key: (1, key) if isinstance(new[key], str) else (0, new[key])):
        numbers[key] = len(classes)
        classes = (*classes, new[key])
    return classes, np.array([numbers[key] for key in keys], np.int64)
