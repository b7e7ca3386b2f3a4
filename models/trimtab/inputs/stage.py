"""The engine's part for the inputs: it mends rows, samples the good ones, hears the lab, and keeps the model fitted."""

from collections.abc import Sequence
from dataclasses import field
from statistics import median
from typing import NamedTuple

import numpy as np

from trimtab.base.adapter import Inputs, Note
from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import ModelConfig
from trimtab.base.evolving import replace
from trimtab.base.rows import TagState
from trimtab.base.snapshot import record
from trimtab.base.trace import HALF_WIDTH, LOSS, Trace
from trimtab.inputs.drift.monitor import DriftMonitor, DriftState
from trimtab.inputs.drift.scores import row_scores
from trimtab.inputs.fitting import fit
from trimtab.inputs.knowledge import InputKnowledge, Rulings
from trimtab.inputs.mending.mender import Mended, Mender
from trimtab.inputs.mending.reporting import HARMLESS
from trimtab.inputs.model import InputModel
from trimtab.inputs.rulings import STATE, Inquiry, hear
from trimtab.inputs.sample import RowSample
from trimtab.inputs.sensitivity import Prober, anchors_for
from trimtab.inputs.verdicts import MATERIAL
from trimtab.labels.pace import LabPace

MOST_TAGS = 1000
"""The input model grows with the square of the tags. Wider models only repeat missing readings."""
_LEAST_ROWS = 30
_UNLABELLED_FITS = (200, 300, 450, 700, 1050, 1600, 2400, 3600)
"""Until there is something to predict with, the input model is fitted after so many rows, for the drift monitor."""
_SPAN_GAPS = 400
_REFIT_GAPS, _REFIT_ROWS, _ROWS_A_PROBE = 5, 300, 4
_REFIT_SHARE = 0.04
"""Of the lab intervals that the sample spans. Less than that changes a fit too little to be worth making."""
_PUT_OFF_ROWS, _YOUNG_LABELS = 3000, 100
_SLOW_GAPS, _SLOWEST = 2, 200
"""The moving mean spans this many lab intervals, and at most this many rows."""
_ACCEPTED_GAPS, _AWAY_GAPS = 60, 2.5
_HALF_WIDTHS_KEPT, _LABELS_A_GAP = 20, 4
_FORGETTING = 0.9


@record("inputs.accepted")
class AcceptedRow:
    """The input model makes room for it until the sample has its like."""

    x: Floats
    runs: Floats
    at_label: int


@record("inputs.fit")
class FitCounts:
    """How things stood at the last fit."""

    seen: int = 0
    taken: int = 0
    counted: int = 0
    learned: int = 0


@record("inputs.state")
class InputState:
    known: InputKnowledge | None = None
    sample: RowSample = field(default_factory=RowSample)
    fitted: FitCounts = field(default_factory=FitCounts)
    pace: LabPace = field(default_factory=LabPace)
    lessons: LabPace = field(default_factory=LabPace)
    """The pace at which labels are learned, which is slower if they come or are learned in batches."""
    labelled_range: Floats | None = None
    half_widths: tuple[float, ...] = ()
    inquiry: Inquiry | None = None
    accepted: tuple[AcceptedRow, ...] = ()
    drift: DriftState = field(default_factory=DriftState)


class Heard(NamedTuple):
    state: InputState
    notes: list[Note]
    inputs: Inputs
    changed: Bools | None
    """As in `Hearing`."""


class InputStage:
    def __init__(self, config: ModelConfig, tags: tuple[str, ...], judged: bool) -> None:
        self._tags, self._regression = tags, config.task == "regression"
        self.mender, self.monitor = Mender(config, judged), DriftMonitor(tags)

    def observe(
        self, state: InputState, rows: Ints, readings: Floats, mended: Mended, usable: Bools, good: Bools, taught: bool
    ) -> tuple[InputState, list[Note]]:
        """The monitor sees the `usable` rows as they were read, and the sample the `good` ones as believed."""
        if len(self._tags) > MOST_TAGS:
            return state, []
        measured, believed, notes, start = readings, mended.used, list[Note](), 0
        if mended.troubled:
            believed = np.where(np.isin(mended.states, (TagState.SUSPECT, HARMLESS)), mended.alternative, believed)
            measured = np.where(np.isnan(readings), believed, readings)
            good = good & ((mended.runs == 0).mean(axis=1) <= 0.5)
        span = _SPAN_GAPS * state.pace.gap if state.pace.gaps else 2**60
        while start < len(rows):
            due = None if taught else next((count for count in _UNLABELLED_FITS if count > state.sample.seen), None)
            part = slice(start, len(rows) if due is None else start + due - state.sample.seen)
            seen = slice(None) if usable[part].all() else usable[part]
            model = state.known.model if state.known else None
            drift, more = self.monitor.observe(state.drift, model, measured[part][seen], rows[part][seen])
            sample = state.sample.extended(
                rows[part], believed[part], mended.runs[part], good[part], span, _slow_gain(state.pace)
            )
            state, notes, start = replace(state, sample=sample, drift=drift), notes + more, part.stop
            if sample.seen == due and not drift.names_a_tag:
                state = self._refitted(state, None, 0)
        return state, notes

    def labelled(self, state: InputState, trace: Trace, y: Floats, errors: Floats, prober: Prober | None) -> Heard:
        """Take labels with their rows. `prober` asks the version that is serving, if any row was troubled."""
        drift, notes = self.monitor.labelled(state.drift, trace.inputs.rows, errors)
        pace, half_widths, known, counted = state.pace, state.half_widths, state.known, np.zeros(len(y), bool)
        for at, row in enumerate(trace.inputs.rows.tolist()):
            if not pace.counts(row):
                continue
            pace, counted[at] = pace.after(row), True
            half_width, loss = trace.answers.item(at, HALF_WIDTH), trace.answers.item(at, LOSS)
            if half_width > 0 and not loss > MATERIAL * (known.yardstick if known else np.inf):
                half_widths = (*half_widths[1 - _HALF_WIDTHS_KEPT :], half_width)
            if known is not None:
                without = _FORGETTING * known.learned_without
                if trace.troubles is not None:
                    states = trace.troubles[at, STATE]
                    mended = (states >= TagState.GAP) & (states <= TagState.SHIFTED)
                    without = np.where(mended, known.learned_without + 1, without)
                known = replace(known, usual_half_width=_usual(half_widths), learned_without=without)
        x = trace.inputs.x if state.labelled_range is None else np.concatenate([state.labelled_range, trace.inputs.x])
        covered = np.array([x.min(axis=0), x.max(axis=0)])
        state = replace(state, known=known, pace=pace, labelled_range=covered, half_widths=half_widths, drift=drift)
        if trace.troubles is None or known is None or known.sensitivity is None or prober is None:
            return Heard(state, notes, trace.inputs, None)

        inquiry = state.inquiry or Inquiry.start(len(self._tags))
        hearing = hear(inquiry, known, trace.inputs, trace.troubles, y, counted, prober)
        accepted = [AcceptedRow(x=row.x, runs=row.runs, at_label=pace.counted) for row in hearing.accepted]
        if hearing.rulings is not known.rulings:
            known = replace(known, rulings=hearing.rulings, model=_with_room(known.model, accepted))
        state = replace(state, known=known, inquiry=hearing.inquiry, accepted=(*state.accepted, *accepted))
        return Heard(state, notes, hearing.inputs, hearing.changed)

    def unusual(self, state: InputState, x: Floats) -> Floats:
        """Each row's T² or SPE, whichever is larger, as a multiple of its limit."""
        if state.known is None:
            return np.zeros(len(x))
        return np.asarray((row_scores(state.known.model, x) / state.known.model.drift_limits[0]).max(axis=1))

    def after_learning(self, state: InputState, prober: Prober | None, learned: int, row: int) -> InputState:
        lessons = state.lessons.after(row) if state.lessons.counts(row) else state.lessons
        state = self._fitted_if_due(state, prober, learned)
        if lessons is state.lessons or state.known is None:
            return replace(state, lessons=lessons)
        due = row + int(_AWAY_GAPS * max(state.pace.gap, lessons.gap if lessons.gaps else row))
        labels = min(learned, _LABELS_A_GAP * state.pace.counted)
        known = replace(state.known, labelled_range=state.labelled_range, labels=labels, lab_due=due)
        return replace(state, lessons=lessons, known=known)

    def _fitted_if_due(self, state: InputState, prober: Prober | None, learned: int) -> InputState:
        """Often while the model is young, and later so seldom that it costs little."""
        sample, then, known, width = state.sample, state.fitted, state.known, len(self._tags)
        if sample.taken < _LEAST_ROWS:
            return state
        rows = max(_REFIT_ROWS, _ROWS_A_PROBE * width * anchors_for(width, self._regression))
        young = known is None or learned >= 1.5 * then.learned or sample.taken >= 2 * then.taken
        if known and state.drift.suspects_a_tag(known.model):
            # A fit would take its drift for usual.
            rows, young = max(rows, _PUT_OFF_ROWS), young and state.pace.counted < _YOUNG_LABELS
        gaps = max(_REFIT_GAPS, _REFIT_SHARE * min(state.pace.counted, _SPAN_GAPS))
        if young or (sample.seen - then.seen >= rows and state.pace.counted - then.counted >= gaps):
            return self._refitted(state, prober, learned)
        return state

    def _refitted(self, state: InputState, prober: Prober | None, learned: int) -> InputState:
        rows, pace, known, width = state.sample.rows(), state.pace, state.known, len(self._tags)
        intervals = min(state.sample.seen // pace.gap, _SPAN_GAPS)
        model = fit(rows, intervals, _slow_gain(pace), self.mender.rules(self._tags)[0], known.model if known else None)
        accepted = tuple(row for row in state.accepted if pace.counted - row.at_label < _ACCEPTED_GAPS)
        known = replace(
            known or InputKnowledge(model=model, rulings=Rulings.none(width), learned_without=np.zeros(width)),
            model=_with_room(model, accepted),
            usual_half_width=_usual(state.half_widths),
        )
        if prober is not None:
            recent, faulty = rows.x[int(0.8 * len(rows.x)) :], known.learned_without > 2
            known = replace(known, sensitivity=prober.sensitivity(model, recent, known.sensitivity, faulty))
        counts = FitCounts(seen=state.sample.seen, taken=state.sample.taken, counted=pace.counted, learned=learned)
        return replace(state, known=known, accepted=accepted, fitted=counts)


def _with_room(model: InputModel, rows: Sequence[AcceptedRow]) -> InputModel:
    if not rows:
        return model
    return model.widened(np.array([row.x for row in rows]), np.array([row.runs for row in rows]))


def _usual(half_widths: Sequence[float]) -> float:
    return median(half_widths) if half_widths else np.nan


def _slow_gain(pace: LabPace) -> float:
    return 1 / min(_SLOW_GAPS * pace.gap, _SLOWEST)
