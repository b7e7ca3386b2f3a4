"""What the label of a doubtful row shows: a faulty sensor, which is not learned, or a real move, which is accepted.

The model is asked twice, with the readings as they came and with the suspects mended. The lab sides with one answer.
"""

from bisect import bisect_right
from dataclasses import replace
from enum import Enum, auto
from operator import itemgetter

import numpy as np

from trimtab.base.arrays import Bools, Floats
from trimtab.base.rows import STATUS_NAMES, Status
from trimtab.base.trace import HALF_WIDTH, SERVED, Trace
from trimtab.inputs.verdicts.checks import matters, recheck
from trimtab.inputs.verdicts.experience import Experience
from trimtab.inputs.verdicts.judge import Judge, Version
from trimtab.inputs.verdicts.norms import SPREAD, Norms
from trimtab.inputs.verdicts.probing import Prober
from trimtab.labels.stuck import STUCK_ANALYSER

_PATIENCE, _PATIENCE_WITH_A_WEAK_TAG = 40, 3
"""After so many counted labels the fault is taken to be there to stay, and the model learns to live with it."""
_TO_ACCEPT_A_MOVE, _TO_ACCEPT_A_STANDSTILL = 2, 10
_HALF_WIDTHS_KEPT = 20
_STEP_SPREADS = 2
_JUDGED = {Status.STUCK, Status.IMPLAUSIBLE, Status.OUTSIDE, Status.CONTRADICTS, Status.FILLED, Status.RECOVERING}


class _Sides(Enum):
    WITH_READINGS = auto()
    AGAINST_READINGS = auto()
    WITH_NEITHER = auto()


def sift(
    state: Experience, trace: Trace, y: Floats, trusted: Bools, repeats: list[int], judge: Judge, version: Version
) -> tuple[Experience, dict[int, str]]:
    """The next state, and the labels that are not fit to learn, by position, each with its outcome.

    `repeats` are the positions of a stuck analyser's labels.
    """
    rows, pace, half_widths = trace.inputs.rows.tolist(), state.pace, state.half_widths
    sides = {}
    if (doubts := _doubts(state, rows)) and state.norms:
        sides = _sides(state.norms, trace, y, doubts, judge.prober(version, rows[-1]))
    refused = {at: STUCK_ANALYSER for at in repeats if judge.protects and not trusted[at]}
    for at, row in enumerate(rows):
        if counts := pace.counts(row):
            pace = pace.after(row)
        if at not in sides:
            if counts and (half_width := trace.answers.item(at, HALF_WIDTH)) > 0:
                half_widths = (*half_widths[1 - _HALF_WIDTHS_KEPT :], half_width)
            if counts and (state.refused or state.borne_out):
                state = replace(state, refused=max(state.refused - 1, 0), borne_out=0)
            continue
        (status, tag, stood), side = doubts[at], _Sides.WITH_READINGS if trusted[at] else sides[at]
        unfit = status == Status.STUCK or side is _Sides.AGAINST_READINGS
        if unfit and judge.protects and not trusted[at] and state.refused < _patience(state, status, tag):
            refused[at] = STATUS_NAMES[status]
        if not counts:
            continue
        borne_out = 0 if side is _Sides.AGAINST_READINGS else state.borne_out + 1
        state = replace(state, pace=pace, refused=state.refused + 1, borne_out=borne_out)
        if _is_real(status, side, borne_out):
            runs = np.zeros(trace.inputs.x.shape[1])
            runs[tag] = stood
            state = state.accepting(trace.inputs.x[at].copy(), runs)
    return (state if pace is state.pace else replace(state, pace=pace, half_widths=half_widths)), refused


def _patience(state: Experience, status: int, tag: int) -> int:
    if state.norms is None or not matters(state.norms, tag):
        return _PATIENCE_WITH_A_WEAK_TAG
    if status in (Status.OUTSIDE, Status.CONTRADICTS):
        # These rest on the model's own opinion, and a young model must not lock out the labels that would correct it.
        return min((state.pace.counted - state.refused) // 4, _PATIENCE)
    return _PATIENCE


def _is_real(status: int, side: _Sides, borne_out: int) -> bool:
    if status in (Status.FILLED, Status.RECOVERING):
        return False
    if status == Status.STUCK:
        return borne_out >= _TO_ACCEPT_A_STANDSTILL
    return side is _Sides.WITH_READINGS or borne_out >= _TO_ACCEPT_A_MOVE


def _doubts(state: Experience, rows: list[int]) -> dict[int, tuple[int, int, float]]:
    found: dict[int, tuple[int, int, float]] = {}
    if state.doubts and state.doubts[-1][1] >= min(rows):
        for at, row in enumerate(rows):
            if place := bisect_right(state.doubts, row, key=itemgetter(0)):
                _, last, status, tag, stood = state.doubts[place - 1]
                if row <= last and status in _JUDGED:
                    found[at] = status, tag, stood
    return found


def _sides(
    norms: Norms, trace: Trace, y: Floats, doubts: dict[int, tuple[int, int, float]], prober: Prober
) -> dict[int, _Sides]:
    places = list(doubts)
    x, y, issued = trace.inputs.x[places], y[places], trace.answers[places, SERVED]
    checks = [recheck(norms, row, tag) for row, (_, tag, _) in zip(x, doubts.values(), strict=True)]
    mended, wild = np.concatenate([one.mended for one in checks]), np.array([one.any_despiked for one in checks])
    # A model may ignore a wild reading, so it is asked about a step in that direction, and its answer is drawn out.
    steps = np.abs(x - mended) / np.where(norms.table[SPREAD] > 0, norms.table[SPREAD], np.inf)
    stretch = np.where(wild & prober.regression, np.maximum(steps.max(axis=1) / _STEP_SPREADS, 1.0), 1.0)
    answers = prober.predict(np.concatenate([mended + (x - mended) / stretch[:, None], mended]))
    if prober.regression:
        near, base = answers.reshape(2, -1)
        missed, losses = np.abs(y - issued), np.abs(y - np.array([base + stretch * (near - base), base]))
    else:
        chances = np.pad(answers, [(0, 0), (0, 1)])
        known = np.minimum(np.tile(y, 2), answers.shape[1]).astype(np.int64)
        missed, losses = (y != issued).astype(np.float64), 1 - chances[np.arange(len(known)), known]
    as_read, as_mended = (losses / norms.yardstick).reshape(2, -1).tolist()
    missed = missed / norms.yardstick
    return {at: _side(doubts[at][0], missed[i], as_read[i], as_mended[i], wild[i]) for i, at in enumerate(places)}


def _side(status: int, missed: float, as_read: float, as_mended: float, wild: bool) -> _Sides:
    """From the errors, in yardsticks, of the issued prediction and of the model's two answers."""
    if status in (Status.FILLED, Status.RECOVERING):
        return _Sides.AGAINST_READINGS if missed > 2 else _Sides.WITH_NEITHER
    wild = wild and status in (Status.IMPLAUSIBLE, Status.STUCK)
    if as_read + 0.5 < as_mended and (not wild or as_read + 2 < as_mended):
        return _Sides.WITH_READINGS if wild or status != Status.STUCK or missed <= 1 else _Sides.AGAINST_READINGS
    if wild or (missed > 1 if status == Status.STUCK else missed > 2 and 2 * as_mended < as_read):
        return _Sides.AGAINST_READINGS
    return _Sides.WITH_NEITHER
