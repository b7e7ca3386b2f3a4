"""value = intercept + gains · x + bias. Each label moves the bias a little; the gains are fitted again seldom."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from trimtab.algorithms.steady.fit import Bounds, fit_gains, without_level
from trimtab.base.algorithm import Algorithm, Batch, Params, Step
from trimtab.base.arrays import Floats
from trimtab.base.config import Name
from trimtab.base.limits import MAX_MAGNITUDE, MAX_TAGS
from trimtab.base.logarithms import log_steps
from trimtab.base.snapshot import record
from trimtab.base.window import Window

HOLD, BIAS, REFIT = "HOLD", "BIAS", "REFIT"
_REMEMBERED = 1000
_ERRORS = 30
_USUAL_ERRORS = 4
"""Without a `bias_step`, an error counts as at most this many usual ones."""
_REVIEWS = 10
"""The gains are reviewed after this many labels, or this often while the remembered ones are replaced."""
_WORTH_A_REFIT = 0.8
"""The new gains' squared error, over that of the present ones."""
_WATCHED, _OFTEN, _SELDOM = 5, 3, 1

Gain = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]


class SteadyParams(Params):
    gains: Annotated[dict[Name, tuple[Gain | None, Gain | None]], Field(max_length=MAX_TAGS)] = Field(default={})
    """The lowest and highest gain of an input. Null leaves a side open, and [0, 0] shuts the input out."""
    bias_gain: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The share of a label's error that the bias takes."""
    bias_step: Annotated[float, Field(gt=0)] | None = None
    """The most that one label may move the bias, in the target's units."""
    ramp: Annotated[int, Field(ge=1, le=100_000)] = 5
    """The rows over which a move is spread."""

    @property
    def fixed(self) -> set[str]:
        """The inputs whose gain is given, in lower case."""
        return {tag.casefold() for tag, (low, high) in self.gains.items() if low is not None and low == high}

    @model_validator(mode="after")
    def _check_gains(self) -> Self:
        for tag, (low, high) in self.gains.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the gain of {tag!r} must be [lowest, highest]")
        if len({tag.casefold() for tag in self.gains}) < len(self.gains):
            raise ValueError("`gains` names a tag twice")
        return self


@record("steady.line")
class Line:
    gains: Floats
    intercept: float
    bias: float
    errors: Floats
    """The sizes of the latest errors."""
    seen: Window | None
    """The latest labelled rows, as [x, y]. A published version does without."""
    labels: int
    fitted_at: int
    """How many labels there were when the gains were fitted."""
    limited: tuple[int, ...] = ()
    """For the latest labels: 1 or -1 where `bias_step` held the bias back from going up or down, else 0."""
    at_limit: bool = False
    centre: Floats | None = None
    """In a published version: the latest labelled readings, weighted as the bias weighs their labels."""


class Steady(Algorithm[Line]):
    task = "regression"
    Params = SteadyParams
    min_rows = 10

    def __init__(
        self, params: Any = None, learner: Any = None, seed: int = 0, inputs: Sequence[str] = (), log: bool = False
    ) -> None:
        """`inputs` name the columns of x. With `log`, y is the target's logarithm."""
        super().__init__(params, learner, seed)
        self.inputs, self.log = tuple(inputs), log
        if self.inputs and {name.casefold() for name in self.inputs} <= self.params.fixed:
            self.min_rows = 1

    def published(self, state: Line) -> Line:
        assert state.seen is not None
        return replace(state, seen=None, centre=self._lately(state.seen.newest()[-_ERRORS:, :-1]))

    def start(self, batch: Batch) -> Line:
        fit = fit_gains(batch.x, batch.y, self._bounds(batch.x.shape[1]))
        residuals = (batch.y - batch.x @ fit.gains)[fit.kept]
        intercept = float(residuals.mean())
        return Line(
            gains=fit.gains,
            intercept=intercept,
            bias=float(self._lately(residuals)) - intercept,
            errors=np.abs(residuals - intercept)[-_ERRORS:],
            seen=Window(_REMEMBERED).extended(np.column_stack([batch.x, batch.y])),
            labels=len(batch),
            fitted_at=len(batch),
        )

    def predict(self, state: Line, x: Floats) -> Floats:
        # Unlike a matrix product, this rounds a row the same way whatever rows come with it.
        return np.asarray((x * state.gains).sum(axis=1) + (state.intercept + state.bias))

    @property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Line]]]:
        return {HOLD: (), BIAS: (self.update_bias,), REFIT: (self.update_bias, self.refit)}

    def update_bias(self, state: Line, batch: Batch) -> Line:
        """Move the bias towards the lab."""
        assert state.seen is not None
        bias, limited, errors = state.bias, list(state.limited), state.errors.tolist()
        for label, unbiased in zip(batch.y.tolist(), (self.predict(state, batch.x) - bias).tolist(), strict=True):
            error = label - unbiased - bias
            wanted = self.params.bias_gain * error
            down, up = self._allowed(unbiased + bias, errors[-_ERRORS:])
            bias += min(max(wanted, down), up)
            limited.append(0 if self.params.bias_step is None else (wanted > up) - (wanted < down))
            errors.append(abs(error))
        hits = sum(map(abs, limited[-_WATCHED:]))
        return replace(
            state,
            bias=bias,
            errors=np.array(errors[-_ERRORS:]),
            seen=state.seen.extended(np.column_stack([batch.x, batch.y])),
            labels=state.labels + len(batch),
            limited=tuple(limited[-_WATCHED:]),
            at_limit=hits > _SELDOM if state.at_limit else hits >= _OFTEN,
        )

    def refit(self, state: Line, batch: Batch) -> Line:
        """Fit the gains again, within their bounds."""
        assert state.seen is not None
        seen = state.seen.newest()
        fit = fit_gains(seen[:, :-1], seen[:, -1], self._bounds(len(state.gains)))
        # The line turns about the latest labelled rows, so that only the bias ever moves its level.
        turn = float((state.gains - fit.gains) @ self._lately(seen[fit.kept, :-1]))
        return replace(state, gains=fit.gains, intercept=state.intercept + turn, fitted_at=state.labels)

    def custom(self, state: Line, batch: Batch, memory: Any) -> tuple[str, Any]:
        """Refit when the labels have doubled. Between and after, only if a review finds much better gains."""
        if self.min_rows == 1:
            return BIAS, None
        labels, reviewed_at = state.labels + len(batch), max(memory or 0, state.fitted_at)
        if state.fitted_at < _REMEMBERED / 2 and labels >= 2 * state.fitted_at:
            return REFIT, labels
        if labels < reviewed_at + max(_REVIEWS, min(labels, _REMEMBERED) // _REVIEWS):
            return BIAS, reviewed_at
        assert state.seen is not None
        seen = np.vstack([state.seen.newest(), np.column_stack([batch.x, batch.y])])[-_REMEMBERED:]
        fit = fit_gains(seen[:, :-1], seen[:, -1], self._bounds(len(state.gains)))
        residuals = seen[fit.kept, -1:] - seen[fit.kept, :-1] @ np.column_stack([state.gains, fit.gains])
        present, new = (without_level(residuals, 0.1)[0] ** 2).sum(axis=0)
        return REFIT if new < _WORTH_A_REFIT * present else BIAS, labels

    def members(self, state: Line) -> Sequence[tuple[str, float]]:
        return [("a linear equation with a bias", 1.0)]

    def _bounds(self, width: int) -> Bounds:
        given = {tag.casefold(): sides for tag, sides in self.params.gains.items()}
        low, high = np.full(width, -np.inf), np.full(width, np.inf)
        for column, tag in enumerate(self.inputs):
            lowest, highest = given.get(tag.casefold(), (None, None))
            low[column], high[column] = -np.inf if lowest is None else lowest, np.inf if highest is None else highest
        return Bounds(low=low, high=high)

    def _lately(self, values: Floats) -> Floats:
        """The mean, weighted as the bias weighs labels."""
        weights = (1 - self.params.bias_gain) ** np.arange(len(values))[::-1]
        return np.asarray(np.average(values, axis=0, weights=weights))

    def _allowed(self, value: float, errors: list[float]) -> tuple[float, float]:
        """How far one label may move the bias down and up."""
        step = self.params.bias_step
        if step is None:
            step = self.params.bias_gain * _USUAL_ERRORS * sorted(errors)[len(errors) * 3 // 4] or math.inf
            return -step, step
        return log_steps(value, step) if self.log else (-step, step)
