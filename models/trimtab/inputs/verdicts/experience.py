"""What a model has seen of its plant: the good rows that norms are fitted to, and the rows that were in doubt."""

from dataclasses import field, replace
from statistics import median

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.rows import Predictions, Status, Statuses
from trimtab.base.snapshot import record
from trimtab.base.window import Window
from trimtab.inputs.filling import Moments
from trimtab.inputs.verdicts.checks import Checks
from trimtab.inputs.verdicts.judge import Judge, Version
from trimtab.inputs.verdicts.norms import Norms, fit_norms
from trimtab.labels.pace import LabPace

_SAMPLE_ROWS = 800
_SPAN_GAPS = 400
_LEAST_ROWS, _MOMENT_ROWS = 30, 2500
_REFIT_GAPS, _REFIT_ROWS, _ROWS_A_PROBE = 5, 300, 4
_CLASS_PROBES = 128
_DOUBTS_KEPT = 250
_ACCEPTED_GAPS = 60
_GOOD = (int(Status.OK), int(Status.WARMING_UP), int(Status.FILLED), int(Status.RECOVERING))


@record("verdicts.accepted")
class Accepted:
    """A doubtful row that the lab showed to be real. The norms make room for it until the sample has its like."""

    x: Floats
    runs: Floats
    at_label: int


@record("verdicts.experience")
class Experience:
    first_row: int = -1
    sample: Window = field(default_factory=lambda: Window(_SAMPLE_ROWS))
    """[readings, runs] of good rows, evenly spread over the last few hundred gaps between labels."""
    sampled: int = 0
    doubts: tuple[tuple[int, int, int, int, float], ...] = ()
    """The latest spans of doubtful rows: first row, last row, status, tag, and the rows that the tag had stood."""
    pace: LabPace = field(default_factory=LabPace)
    half_widths: tuple[float, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    refused: int = 0
    """Counted labels of doubtful rows, less those of good rows since, so that a flicker does not renew patience."""
    borne_out: int = 0
    """How many such labels in a row gave nothing against the readings."""
    norms: Norms | None = None
    fitted_at: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The row, and the counts of sampled rows, counted labels and learned labels."""

    def after_rows(self, issued: Predictions, answered: Ints, x: Floats, checks: Checks) -> "Experience":
        """`x` and `checks` are of the rows that were answered."""
        state = self if self.first_row >= 0 else replace(self, first_row=issued.first + answered.item(0))
        span = _SPAN_GAPS * self.pace.gap if self.pace.gaps else 2**60
        taken = np.empty((len(x), 2 * x.shape[1]))
        count = _sample(
            issued.first, answered, issued.status, x, checks.despiked, checks.runs, state.first_row, span, taken
        )
        if count:
            state = replace(state, sample=state.sample.extended(taken[:count].copy()), sampled=state.sampled + count)
        if issued.faults is None:
            return state
        doubts, tags = list(state.doubts), issued.faults[answered]
        for at in np.flatnonzero(tags >= 0).tolist():
            row, kind, tag = issued.first + answered.item(at), issued.status.item(answered[at]), tags.item(at)
            first = doubts.pop()[0] if doubts and doubts[-1][1:4] == (row - 1, kind, tag) else row
            doubts.append((first, row, kind, tag, checks.runs.item(at, tag)))
        return replace(state, doubts=tuple(doubts[-_DOUBTS_KEPT:]))

    def accepting(self, x: Floats, runs: Floats) -> "Experience":
        assert self.norms is not None
        accepted = (*self.accepted, Accepted(x=x, runs=runs, at_label=self.pace.counted))
        norms = replace(self.norms.widened(x[None], runs[None]), widenings=self.norms.widenings + 1)
        return replace(self, accepted=accepted, norms=norms, borne_out=0)

    def is_due(self, row: int, learned: int, regression: bool, moments: Moments | None) -> bool:
        """Often while the model is young, and later so seldom that it costs little."""
        # A model from before there were verdicts has seen more than its sample has, and goes by its moments meanwhile.
        if self.sampled < _LEAST_ROWS or (moments and row - self.first_row < min(moments.rows // 2, _MOMENT_ROWS)):
            return False
        then, sampled, counted, learned_then = self.fitted_at
        if self.norms is None or learned >= 1.5 * learned_then or self.sampled >= 2 * sampled:
            return True
        width = len(self.norms.precision)
        rows = max(_REFIT_ROWS, _ROWS_A_PROBE * width * _anchors(width, regression))
        return row - then >= rows and self.pace.counted - counted >= _REFIT_GAPS

    def refitted(self, judge: Judge, version: Version, row: int, learned: int) -> "Experience":
        x, runs = np.hsplit(self.sample.newest(), 2)
        unseen = min(self.sampled - self.fitted_at[1], len(x))
        gaps = min((row - self.first_row) // self.pace.gap, _SPAN_GAPS)
        norms = judge.with_exemptions(fit_norms(x, runs, gaps, self.norms, unseen), version.tags)
        prober = judge.prober(version, row)
        anchors = x[np.linspace(len(x) - 1, 0.8 * len(x), _anchors(x.shape[1], prober.regression)).astype(np.int64)]
        half_width = median(self.half_widths) if self.half_widths else version.half_width
        norms = prober.weigh(norms, anchors, half_width, self.norms)
        norms = replace(norms, widenings=self.norms.widenings if self.norms else 0)
        accepted = tuple(one for one in self.accepted if self.pace.counted - one.at_label < _ACCEPTED_GAPS)
        if accepted:
            norms = norms.widened(np.array([one.x for one in accepted]), np.array([one.runs for one in accepted]))
        return replace(self, norms=norms, accepted=accepted, fitted_at=(row, self.sampled, self.pace.counted, learned))


def _anchors(width: int, regression: bool) -> int:
    """A classifier's answer moves only near a boundary, so it is asked around more rows."""
    return 2 if regression else min(max(_CLASS_PROBES // width, 3), 24)


@compiled
def _sample(
    base: int,
    answered: Ints,
    status: Statuses,
    x: Floats,
    despiked: Floats,
    runs: Floats,
    first: int,
    span: int,
    taken: Floats,
) -> int:
    """Put every so many good rows in `taken`. A wild reading that repeats is a fault code, and is left out."""
    width, count = x.shape[1], 0
    for at in range(len(x)):
        row, verdict = base + answered[at], status[answered[at]]
        if verdict in _GOOD and row % (1 + min(2 * (row - first), span) // _SAMPLE_ROWS) == 0:
            for tag in range(width):
                taken[count, tag], taken[count, width + tag] = x[at, tag], runs[at, tag]
                if runs[at, tag] > 1 and despiked[at, tag] != x[at, tag]:
                    taken[count, tag], taken[count, width + tag] = despiked[at, tag], 1.0
            count += 1
    return count
