"""The settled effect of moving some tags, and whether the lab results so far can vouch for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trimtab.algorithms.steady import SteadyParams
from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats
from trimtab.base.errors import InputError
from trimtab.base.readings import Label, class_key
from trimtab.base.rows import STATUS_NAMES, Rows
from trimtab.base.tag_names import as_stored
from trimtab.engine.engine import Engine
from trimtab.engine.predictor import Predictor
from trimtab.inputs.model import SPREAD

OK, OUTSIDE, CORRELATED, UNCERTAIN, UNREACHABLE = "ok", "outside", "correlated", "uncertain", "unreachable"
_LEAST_OWN = 0.3
"""Of a move's size: the least that the readings must have gone that way without the other tags."""
_SUREST_SHARE = 0.2
"""An effect is vouched for if its own interval is within this share of it."""
_MOST_LABELS = 500
_SEARCHED = np.append(0, np.geomspace(0.01, 100, 80))
"""In standard deviations of the tag."""


@dataclass(frozen=True, kw_only=True)
class WhatIf:
    changes: dict[str, float]
    change: float
    """Of the value. For a classifier, of the probability of the class that it would give without the moves."""
    value: Label
    lower: float | None
    upper: float | None
    probabilities: dict[str, float] | None
    status: str
    """ok, outside, correlated, uncertain or unreachable; or the status of a doubtful present prediction."""
    message: str


class Settled:
    """A model at the plant's newest readings, as if they had stood for a long time."""

    def __init__(
        self, engine: Engine, predictor: Predictor, recent: Rows, offset: float = 0.0, status: str | None = None
    ) -> None:
        """`offset` is as for a forecast. `status` is that of the present prediction, where one was issued."""
        self._engine, self._predictor, self._answer = engine, predictor, engine.predict(predictor, (), recent)
        answer = self._answer
        if np.isnan(answer.predictions.value[-1]):
            status = STATUS_NAMES[answer.predictions.status[-1]]
            raise InputError(f"There is no prediction to start from: the newest row is `{status}`.")
        self._status = status or STATUS_NAMES[answer.predictions.status[-1]]
        self._x, self._prober = answer.inputs.x[-1], engine.prober(predictor, answer.inputs.rows.item(-1))
        self._offset = offset + (answer.predictions.value[-1] - answer.supervised[-1] if engine.regression else 0)

    def moved(self, changes: Mapping[str, float]) -> WhatIf:
        moves, tags = self._moves(changes), self._predictor.tags
        inputs = self._inputs(np.array([0 * moves, moves]))
        named = {tags[at]: moves.item(at) for at in np.flatnonzero(moves).tolist()}
        if not self._engine.regression:
            before, after = self._prober.ask(inputs)
            status, message = self._verdict(moves, None)
            classes = self._predictor.classes
            return WhatIf(
                changes=named,
                change=float((after - before)[before.argmax()]),
                value=classes[int(after.argmax())],
                lower=None,
                upper=None,
                probabilities=dict(zip(map(class_key, classes), after.tolist(), strict=False)),
                status=status,
                message=message,
            )
        forecast, issued = self._engine.adapter.predict(self._predictor.model, inputs), self._answer.predictions
        before, after = np.clip(forecast.value + self._offset, *self._engine.finisher.bounds).tolist()
        if not np.isfinite(after):
            raise InputError("The model gives no value for so large a move.")
        growth = 1.0 if forecast.half_width is None else max(forecast.half_width[1] / forecast.half_width[0], 1.0)
        sides = np.array([side[-1] for side in issued.bounds]) - issued.value[-1]
        lower, upper = np.clip(after + growth * sides, *self._engine.finisher.bounds).tolist()
        status, message = self._verdict(moves, abs(after - before))
        return WhatIf(
            changes=named,
            change=after - before,
            value=after,
            lower=lower if lower == lower else None,
            upper=upper if upper == upper else None,
            probabilities=None,
            status=status,
            message=message,
        )

    def reaching(self, target: float, tag: str, changes: Mapping[str, float]) -> WhatIf:
        """With the smallest move of one tag, beside `changes` of others, that brings the value to a target."""
        from scipy.optimize import brentq

        if not self._engine.regression:
            raise InputError("Only a regressor has a value to reach.")
        along, others = self._moves({tag: 1.0}), self._moves(changes)
        others, spread = others * (1 - along), float(self._answer.inputs.x.std(axis=0) @ along)
        unit = spread or 1e-2 * float(abs(self._x @ along)) or 1.0

        def short(sizes: Floats) -> Floats:
            return self._prober.ask(self._inputs(others + np.outer(sizes, along))) + self._offset - target

        roots = []
        for sizes in (unit * _SEARCHED, -unit * _SEARCHED):
            gaps = short(sizes)
            for at in np.flatnonzero(gaps[:-1] * gaps[1:] <= 0)[:1].tolist():
                roots.append(brentq(lambda size: short(np.array([size])).item(), sizes[at], sizes[at + 1]))
        move = min(roots, key=abs, default=0.0)
        found = self.moved(dict(zip(self._predictor.tags, (others + move * along).tolist(), strict=True)))
        if roots and np.isclose(float(found.value), target):
            return found
        return replace(found, status=UNREACHABLE, message=f"No move of {tag} brings the model to {target:g}.")

    def _moves(self, changes: Mapping[str, float]) -> Floats:
        tags, layout = self._predictor.tags, self._engine.layout
        moves = np.zeros(len(tags))
        for tag, delta in zip(as_stored(tuple(changes), tags), changes.values(), strict=True):
            if tag not in tags:
                is_derived = tag.casefold() in map(str.casefold, layout.derived)
                cause = "is derived, so move the tags that it is made of" if is_derived else "is no input of this model"
                raise InputError(f"{tag[:80]!r} {cause}. These can be moved: {', '.join(tags[:30])}.")
            moves[tags.index(tag)] += delta
        return moves

    def _inputs(self, moves: Floats) -> Inputs:
        inputs, grades = self._prober.at_rest(self._x + moves), self._answer.inputs.categories
        return inputs if grades is None else replace(inputs, categories=grades[-1:].repeat(len(moves), axis=0))

    def _verdict(self, moves: Floats, effect: float | None) -> tuple[str, str]:
        known, tags = self._predictor.inputs, np.array(self._predictor.tags)
        if self._status != OK:
            return self._status, "The present prediction is doubtful, and so is any move from it."
        if not moves.any():
            return OK, "Nothing is moved, so this is where the present readings lead."
        if known is None or known.labelled_range is None:
            return UNCERTAIN, "The model has seen too few rows to vouch for a move."
        (low, high), after, spread = known.labelled_range, self._x + moves, known.model.table[SPREAD]
        if (beyond := ((after < low) & (moves < 0)) | ((after > high) & (moves > 0))).any():
            return OUTSIDE, f"No lab result has come from such a reading of {', '.join(tags[beyond])}."
        if self._are_given(tags[moves != 0].tolist()):
            return OK, "The gains of these tags are those that you set."
        if bounded := self._at_a_bound(moves):
            return UNCERTAIN, f"The gain of {', '.join(bounded)} is held at its bound, so the lab says otherwise."
        z = moves / np.where(spread > 0, spread, np.inf)
        distance = float(np.sqrt(z @ known.model.precision @ z))
        if np.linalg.norm(z) < _LEAST_OWN * distance:
            pulls = np.abs(known.model.precision @ z) * (moves == 0)
            with_it = ", ".join(tags[np.argsort(-pulls)[:3]][np.sort(-pulls)[:3] < -0.3 * pulls.max()])
            named = ", ".join(tags[moves != 0])
            together = f"with {with_it}" if with_it else "together"
            return CORRELATED, f"{named} has only moved {together}, so the model cannot know what it does alone."
        doubt = known.yardstick * distance / np.sqrt(min(known.labels, _MOST_LABELS))
        if effect is not None and not doubt <= _SUREST_SHARE * effect:
            return UNCERTAIN, f"The lab results so far leave this effect uncertain by about {doubt:.2g}."
        return OK, "The lab results cover this move."

    def _at_a_bound(self, moves: Floats) -> list[str]:
        if (params := self._steady_params) is None:
            return []
        tags, moved = self._predictor.tags, np.flatnonzero(moves)
        bounds = {tag.casefold(): sides for tag, sides in params.gains.items() if tag.casefold() not in params.fixed}
        values = self._prober.ask(self._inputs(np.vstack([0 * moves, np.diag(moves)[moved]])))
        values = np.log(values) if self._engine.config.transform == "log" else values
        return [
            tags[at]
            for at, gain in zip(moved.tolist(), (values[1:] - values[0]) / moves[moved], strict=True)
            if any(side is not None and np.isclose(gain, side) for side in bounds.get(tags[at].casefold(), ()))
        ]

    def _are_given(self, tags: list[str]) -> bool:
        return self._steady_params is not None and set(map(str.casefold, tags)) <= self._steady_params.fixed

    @cached_property
    def _steady_params(self) -> SteadyParams | None:
        """None unless each gain is a tag's whole effect, which derived inputs would add to."""
        config = self._engine.config
        return SteadyParams(**config.params) if config.algorithm == "steady" and not config.derived else None
