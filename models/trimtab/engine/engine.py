"""The engine: a model's state as a pure function of its log of rows and labels.

The service, the backtest and the estimators all drive this. It predicts each row itself, with the state that the log
has led to at that point, so what it learns never depends on how far a worker was behind.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trimtab.algorithms.steady import Line
from trimtab.algorithms.wrappers.wrapper import innermost
from trimtab.base.adapter import Examples, Inputs
from trimtab.base.arrays import Bools, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.evolving import replace
from trimtab.base.intervals import Intervals
from trimtab.base.layout import Layout
from trimtab.base.logarithms import log_half_width
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.base.trace import ADAPTED, HALF_WIDTH, LOSS, SERVED, SUPERVISED, Trace, join_members
from trimtab.engine.answering import Answerer
from trimtab.engine.assembly import make_adapter, unused_gains
from trimtab.engine.batches import Batches
from trimtab.engine.finishing import Finisher, newest_carried, unserved
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Answer, Predictor
from trimtab.engine.state import EngineState, Step
from trimtab.engine.tracing import Unpredicted, trace_of
from trimtab.inputs.mending.reporting import OUTSIDE
from trimtab.inputs.rulings import not_rezeroed
from trimtab.inputs.sensitivity import Prober
from trimtab.inputs.stage import InputStage
from trimtab.label_free.adapted import Adapted
from trimtab.label_free.supervisor import LabelFree
from trimtab.labels.outcomes import NOT_POSITIVE
from trimtab.labels.stuck import STUCK_ANALYSER
from trimtab.output.ageing import Corrections
from trimtab.output.analyser import AnalyserRecord, no_readings
from trimtab.warnings.catalogue import Finding

__all__ = ["Engine", "EngineState", "Step", "numbered"]

_CELLS_AT_A_TIME, _WORTH_SKIMMING = 25_000, 30


class Engine:
    def __init__(self, config: ModelConfig, tags: Sequence[str], learner: Any = None, *, judged: bool = True) -> None:
        """`config` comes from `resolve`. `learner` is an estimator object, to use in place of the configured name.

        Rows that are no plant's history are not `judged`: their readings are taken as they come, and so are those of
        the paper's published rules.
        """
        self.config, self.regression = config, config.task == "regression"
        self.judged = judged and not config.params.get("published_rules")
        self.layout = Layout(config, tags)
        self.tags = self.layout.tags
        self.inputs = InputStage(config, self.tags, self.judged)
        self.adapter = make_adapter(config, learner, self.layout)
        self.label_free = None if self.regression else LabelFree(config.label_free, config.batch_size)
        self.finisher = Finisher(config, self.layout, self.adapter)
        self._answerer = Answerer(config, self.layout, self.adapter, self.inputs.mender, self.finisher)
        self._batches = Batches(config, self.adapter)
        self._unused_gains = unused_gains(config, self.layout)

    def start(self) -> EngineState:
        return EngineState(
            predictor=Predictor(tags=self.tags),
            intervals=Intervals.start(self.config.intervals.level),
            # An analyser goes on correcting the model when the lab does not.
            corrections=Corrections() if self.regression and self.judged and not self.config.analyser else None,
            analyser=AnalyserRecord() if self.config.analyser else None,
            label_free=self.label_free.start() if self.label_free else None,
        )

    def predict(self, predictor: Predictor, histories: Histories, rows: Rows) -> Answer:
        return self._answerer.answer(predictor, histories, rows)

    @property
    def rows_at_a_time(self) -> int:
        """How many rows to predict in one call. Only a label changes most regressors, so they can take many."""
        if not self.regression or self.config.analyser or self._batches.go_by_time:
            return self.config.batch_size
        return max(_CELLS_AT_A_TIME // (len(self.tags) + 1), self.config.batch_size)

    def inputs_for(self, predictor: Predictor, rows: Rows) -> Inputs:
        """Rows as a version would be given them, if they were the first that it saw."""
        return self._answerer.inputs_for(predictor, rows)

    def prober(self, predictor: Predictor, row: int) -> Prober:
        return Prober(self.adapter, predictor.model, predictor.adapted, self.regression, row)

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
        """Predict rows, then let each part see those that are fit to learn from."""
        reply = self.predict(state.predictor, state.histories, rows)
        if self.finisher.serves_as_it_is(state.histories):
            # So that the state is the same as after `skim`.
            reply = replace(reply, histories=unserved(reply.histories))
        trace = trace_of(reply, rows, self.shadow(state), state.predictor)
        return self._shown(state, rows, reply, trace), reply.predictions, trace

    def skim(self, state: EngineState, rows: Rows) -> tuple[Step, Trace | Unpredicted | None]:
        """As `observe`, but where it can, it leaves the predictions until a label needs them."""
        if len(rows) >= _WORTH_SKIMMING and self.finisher.serves_as_it_is(state.histories):
            reply = self._answerer.skim(state.predictor, state.histories, rows)
            # Whether such a row is fit for the input model depends on its interval.
            if reply.mended is None or not (reply.mended.states == OUTSIDE).any():
                unpredicted = Unpredicted(self._answerer, state.predictor, state.histories, rows)
                return self._shown(state, rows, reply, None), unpredicted
        step, _, trace = self.observe(state, rows)
        return step, trace

    def learn(
        self, state: EngineState, trace: Trace, labels: Sequence[Label], ids: Ints, trusted: Sequence[bool] = ()
    ) -> Step:
        """Take labels that arrived together, at most `batch_size`, each with its line of `trace`."""
        step, vouched = Step(state), np.array(trusted, bool) if len(trusted) else np.zeros(len(labels), bool)
        if unfit := self._unfit(step, labels, vouched):
            step.refused = {ids.item(at): outcome for at, outcome in unfit.items()}
            if not len(fit := np.delete(np.arange(len(labels)), list(unfit))):
                return self._settled(step)
            trace, labels, ids, vouched = trace.take(fit), [labels[at] for at in fit.tolist()], ids[fit], vouched[fit]
        classes, y = (state.classes, np.array(labels, float)) if self.regression else numbered(state.classes, labels)
        losses = trace.answers[:, LOSS]
        examples = Examples(
            inputs=trace.inputs,
            y=y,
            classes=len(classes),
            ids=ids,
            predicted=trace.answers[:, SUPERVISED].copy(),
            members=join_members([(len(trace), trace.members)], len(classes)),
            trusted=vouched,
            slack=losses.copy() if self.regression and losses.any() else None,
        )
        (self._calibrate if self.regression else self._teach_label_free)(step, trace, examples)
        examples = self._teach_inputs(step, trace, examples)
        step.state = self._batches.joined(replace(step.state, classes=classes), examples)
        return self._settled(step)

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
        return self._settled(Step(state)).state

    def detach(self, state: EngineState) -> tuple[EngineState, Any]:
        """What must be stored, and the correction candidates, which can be recomputed from it."""
        learner, candidates = (None, None) if state.learner is None else self.adapter.detach(state.learner)
        predictor = replace(state.predictor, model=None, adapted=None, rival=None)
        return replace(state, learner=learner, predictor=predictor), candidates

    def attach(self, state: EngineState, candidates: Any) -> EngineState:
        """Undo `detach`. Loading copies shared objects, so the predictor is linked to its sources again."""
        if state.learner is None:
            return state
        learner = self.adapter.attach(state.learner, candidates)
        adapted, rival = self._label_free_parts(state)
        predictor = replace(state.predictor, model=self.adapter.model(learner), adapted=adapted, rival=rival)
        predictor = replace(predictor, calibration=state.analyser.calibration) if state.analyser else predictor
        return replace(state, learner=learner, predictor=predictor)

    def _after_rows(self, state: EngineState, rows: Rows, reply: Answer) -> EngineState:
        newest, analyser = state.newest_time, state.analyser
        if analyser is not None and reply.analyser_readings is not None and len(reply.analyser_readings):
            analyser = analyser.after(analyser.calibration, reply.analyser_readings)
        if rows.times is not None:
            newest = rows.times.item(-1) if newest is None else max(newest, rows.times.item(-1))
        return replace(
            state,
            histories=reply.histories,
            analyser=analyser,
            origins=self.layout.origins(rows, self.tags) if self.layout.derived else None,
            last_row=rows.first + len(rows) - 1,
            newest_time=newest,
        )

    def _shown(self, state: EngineState, rows: Rows, reply: Answer, trace: Trace | None) -> Step:
        step = Step(self._after_rows(state, rows, reply))
        if (usable := rows.status[reply.answered] == Status.OK).any():
            self._show_inputs(step, reply, usable)
        if trace is not None:
            self._show_label_free(step, trace)
        for note in step.notes if rows.times is not None else ():
            if 0 <= note["row"] - rows.first < len(rows):
                note["time"] = rows.places.item(note["row"] - rows.first)
        return self._settled(step)

    def _show_inputs(self, step: Step, reply: Answer, usable: Bools) -> None:
        assert reply.mended is not None
        state, good = step.state, usable if reply.outside is None else usable & ~reply.outside
        inputs, notes = self.inputs.observe(
            state.inputs, reply.inputs.rows, reply.readings, reply.mended, usable, good, state.learner is not None
        )
        step.state, step.notes = replace(state, inputs=inputs), step.notes + notes

    def _show_label_free(self, step: Step, trace: Trace) -> None:
        state = step.state
        if self.label_free and state.label_free and state.learner is not None:
            # It follows moves of the inputs, so it must see those that were taken for a shift too.
            label_free, notes = self.label_free.observe(state.label_free, not_rezeroed(trace), trace.inputs.rows)
            step.state, step.notes = replace(state, label_free=label_free), step.notes + notes

    def _unfit(self, step: Step, labels: Sequence[Label], trusted: Bools) -> dict[int, str]:
        """The labels not to learn, by position: a stuck analyser's, and those without the logarithm that is fitted."""
        unfit = {}
        if self.regression and self.judged:
            runs, repeats = step.state.label_runs.after([float(label) for label in labels])
            unfit = {at: STUCK_ANALYSER for at in repeats if not trusted[at]}
            step.state = self._batches.refusing(replace(step.state, label_runs=runs), len(unfit))
        if self.finisher.stage.log:
            unfit |= {at: NOT_POSITIVE for at, label in enumerate(labels) if float(label) <= 0}
        return unfit

    def _calibrate(self, step: Step, trace: Trace, examples: Examples) -> None:
        """Intervals are kept on the scale that is fitted, and allow for what a ramp or an analyser does."""
        stage, intervals, analyser = self.finisher.stage, step.state.intervals, step.state.analyser
        value, half_widths = trace.answers[:, SERVED if stage.active else SUPERVISED], trace.answers[:, HALF_WIDTH]
        errors = np.abs(stage.fitted(examples.y) - stage.fitted(value))
        if (scored := np.isfinite(errors)).any():
            half_widths = log_half_width(value[scored], half_widths[scored]) if stage.log else half_widths[scored]
            intervals = intervals.updated(errors[scored], half_widths)
        if analyser is not None:
            calibration = stage.sampled(analyser.calibration, trace.inputs.rows, examples.y, examples.predicted)
            analyser = analyser.after(calibration, no_readings())
        step.state = replace(step.state, intervals=intervals, analyser=analyser)

    def _teach_label_free(self, step: Step, trace: Trace, examples: Examples) -> None:
        assert self.label_free is not None and step.state.label_free is not None
        x, rows, adapted = not_rezeroed(trace), trace.inputs.rows, trace.answers[:, ADAPTED].copy()
        label_free, notes = self.label_free.labelled(
            step.state.label_free, x, examples.y, rows, examples.classes, examples.predicted, adapted
        )
        step.state, step.notes = replace(step.state, label_free=label_free), step.notes + notes

    def _teach_inputs(self, step: Step, trace: Trace, examples: Examples) -> Examples:
        """Gives the examples with the readings that the lab has borne out."""
        y, predicted = examples.y, examples.predicted
        errors = np.abs(y - predicted) if self.regression else np.where(np.isnan(predicted), np.nan, predicted != y)
        prober = None if trace.troubles is None else self._prober(step.state.predictor, step.state.last_row)
        heard = self.inputs.labelled(step.state.inputs, trace, y, errors, prober)
        step.state, step.notes = replace(step.state, inputs=heard.state), step.notes + heard.notes
        if heard.changed is None or not heard.changed.any():
            return examples
        # What a regressor said of the other readings is no measure of it, so it is asked again.
        predicted = np.where(heard.changed & self.regression, np.nan, predicted)
        return replace(examples, inputs=heard.inputs, predicted=predicted)

    def _settled(self, step: Step) -> Step:
        """Learn each batch that is due, and renew the predictor if its answers would change."""
        before = step.state.learner
        self._batches.learn_due(step)
        state = step.state
        if state.learner is None:
            return step
        predictor, inputs, (adapted, rival) = state.predictor, state.inputs, self._label_free_parts(state)
        if state.learner is not before or adapted is not predictor.adapted or rival is not predictor.rival:
            predictor = replace(
                predictor,
                model=self.adapter.model(state.learner),
                classes=state.classes,
                half_width=state.intervals.half_width,
                adapted=adapted,
                rival=rival,
                ageing=state.corrections.ageing if state.corrections else None,
            )
        if state.learner is not before:
            prober = self._prober(predictor, state.last_row)
            inputs = self.inputs.after_learning(inputs, prober, state.learned, state.last_row)
        calibration = state.analyser.calibration if state.analyser else None
        ruled = inputs.known and predictor.inputs and inputs.known.rulings.count != predictor.inputs.rulings.count
        if predictor is not state.predictor or ruled or calibration is not predictor.calibration:
            predictor = replace(predictor, inputs=inputs.known, calibration=calibration)
            step.state = replace(state, predictor=predictor, inputs=inputs)
        return step

    def _label_free_parts(self, state: EngineState) -> tuple[Adapted | None, Adapted | None]:
        """A predictor's `adapted` and `rival`."""
        if self.label_free is None or state.label_free is None or (shadow := self.shadow(state)) is None:
            return None, None
        serving, unsettled = self.label_free.serving(state.label_free), self.label_free.unsettled(state.label_free)
        return shadow if serving else None, shadow if unsettled else None

    def _prober(self, predictor: Predictor, row: int) -> Prober | None:
        return self.prober(predictor, row) if predictor.model is not None and self.judged else None


def numbered(classes: tuple[Label, ...], labels: Sequence[Label]) -> tuple[tuple[Label, ...], Ints]:
    """Number the labels' classes. New ones go after the known, smallest first."""
    numbers = {class_key(label): number for number, label in enumerate(classes)}
    keys = [class_key(label) for label in labels]
    new = {key: label for key, label in zip(keys[::-1], labels[::-1], strict=True) if key not in numbers}
    for key in sorted(new, key=lambda key: (1, key) if isinstance(new[key], str) else (0, new[key])):
        numbers[key] = len(classes)
        classes = (*classes, new[key])
    return classes, np.array([numbers[key] for key in keys], np.int64)
