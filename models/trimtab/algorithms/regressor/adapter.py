"""The steps of learning: hold suspect labels back, calibrate the intervals, and teach the members the rest."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.regressor.ensemble import Ensemble
from trimtab.algorithms.regressor.linear.fits import VARIANTS
from trimtab.algorithms.regressor.model import HALF_WIDTH, SPREAD, BlendedModel
from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Ints
from trimtab.base.evolving import replace
from trimtab.base.intervals import Intervals
from trimtab.base.snapshot import record
from trimtab.base.trace import take_examples
from trimtab.delays.response import Response
from trimtab.labels.suspects import Screened, screen

_WIDENING = 0.2
"""Less than for other regressors, because the spreads rise by themselves after an upset."""
_MARGIN, _MARGIN_AFTER = 0.15, 120
"""A share of the allowed misses is kept back for the rows between labels, which are missed more often. With fewer
errors than this, rounding their quantile up is margin enough."""
_REHEARSAL_ROWS = 50
_UNFOCUSED = Response()


@record("regressor.state")
class Calibrated:
    ensemble: Ensemble
    intervals: Intervals
    """Of errors in units of their rows' spreads."""

    @cached_property
    def model(self) -> BlendedModel:
        return self.ensemble.model(self.intervals.half_width)


class Regressor(Adapter[Screened[Calibrated], BlendedModel]):
    every_label = True
    min_rows = 10

    def __init__(self, level: float) -> None:
        """`level` is the share of labels that the intervals should cover."""
        self.level = level

    def band_edges(self, model: BlendedModel | None) -> Ints:
        return (model.focus if model else _UNFOCUSED).edges

    def learn(self, state: Screened[Calibrated] | None, examples: Examples) -> Learned[Screened[Calibrated]]:
        rows = examples.inputs.rows
        labels = take_examples(examples, rows.argsort(kind="stable")) if (rows[1:] < rows[:-1]).any() else examples
        errors = np.abs(labels.y - labels.predicted)
        issued, groups = errors[~np.isnan(errors)], [labels]
        if state is None or len(issued) < len(labels):
            parts = _rehearsal_groups(labels.inputs.rows, 0 if state else self.min_rows)
            groups = [take_examples(labels, part) for part in parts]
        outcome = screen(state, groups, self._taught, self._forecast, self._calibrated)

        ensemble, loss = outcome.state.learner.ensemble, float(issued.mean()) if len(issued) else None
        note = banks.note(VARIANTS, ensemble.bank.losses, first=state is None, learned=outcome.learned, loss=loss)
        note["message"] += outcome.remark
        delay = ensemble.finder.response.delay
        if delay != (state.learner.ensemble.finder.response.delay if state else 0):
            note["message"] += f" The dead time now appears to be {delay} rows."
        return Learned(state=outcome.state, note=note, held=outcome.held, released=outcome.released)

    def model(self, state: Screened[Calibrated]) -> BlendedModel:
        return state.learner.model

    def predict(self, model: BlendedModel, inputs: Inputs) -> Forecast:
        return model.predict(inputs)

    def members(self, model: BlendedModel) -> Sequence[tuple[str, float]]:
        awake = [(member, share) for member, share in zip(model.members, model.shares.tolist(), strict=True) if member]
        pairs = [(candidate, share * part) for member, share in awake for candidate, part in member.shares()]
        return banks.shares([candidate for candidate, _ in pairs], np.array([weight for _, weight in pairs]))

    def dead_time_rows(self, model: BlendedModel) -> int:
        return model.dead_time

    def _taught(self, state: Calibrated | None, labels: Examples) -> Calibrated:
        if state is not None:
            return Calibrated(ensemble=state.ensemble.taught(labels), intervals=state.intervals)
        usual_error = float(np.median(np.abs(labels.y - labels.predicted)))
        return Calibrated(ensemble=Ensemble.start(labels, usual_error), intervals=Intervals.start(self.level))

    def _forecast(self, state: Calibrated, inputs: Inputs) -> Forecast:
        return state.model.predict(inputs)

    def _calibrated(self, state: Calibrated, labels: Examples) -> Calibrated:
        assert labels.members is not None
        spreads, half_widths = labels.members[:, [SPREAD, HALF_WIDTH]].astype(np.float64).T
        if not (judged := spreads > 0).any():
            return state
        errors, spreads, half_widths = np.abs(labels.y - labels.predicted)[judged], spreads[judged], half_widths[judged]
        issued = np.where(half_widths > 0, half_widths / spreads, np.nan)
        intervals = state.intervals.updated(errors / spreads, issued, _WIDENING)
        if intervals.level == self.level and len(intervals.residuals) >= _MARGIN_AFTER:
            level, tail = self.level + _MARGIN * (1 - self.level), (1 - _MARGIN) * intervals.tail
            intervals = replace(intervals, level=level, tail=tail)
        return Calibrated(ensemble=state.ensemble, intervals=intervals)


def _rehearsal_groups(rows: Ints, together: int) -> Iterator[slice]:
    """History as it might have arrived: the first `together`, then isolated labels singly and the others in blocks."""
    if together:
        yield slice(together)
    gaps = np.flatnonzero(np.diff(rows[together:]) > 1) + 1 + together
    for start, end in pairwise([together, *gaps.tolist(), len(rows)]):
        for block in range(start, end, _REHEARSAL_ROWS):
            yield slice(block, min(block + _REHEARSAL_ROWS, end))
