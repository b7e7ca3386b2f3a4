"""`input.categories`: a regressor gets an offset for each grade, and a classifier an input for each.

With several category tags, each combination of their values counts as one grade.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from trimtab.algorithms.wrappers.offsets import Offsets
from trimtab.algorithms.wrappers.wrapper import Wrapped, Wrapper
from trimtab.base.adapter import Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record

MOST_GRADES, MOST_CLASSIFIER_GRADES = 100, 16
UNKNOWN = -(2.0**60)
"""The code of a category tag that has had no reading yet."""


@record("categories.grades")
class Grades:
    """Those that labels have covered, in the order that they did."""

    codes: tuple[tuple[float, ...], ...] = ()
    offsets: Offsets | None = None

    @cached_property
    def _numbers(self) -> dict[tuple[float, ...], int]:
        return {codes: number for number, codes in enumerate(self.codes)}

    def numbers(self, inputs: Inputs) -> Ints:
        """Each row's grade, -1 for one that is not among these."""
        if inputs.categories is None:
            return np.full(len(inputs.x), -1)
        return np.array([self._numbers.get(tuple(codes), -1) for codes in inputs.categories.tolist()], np.int64)

    def including(self, inputs: Inputs, most: int) -> "Grades":
        met = [] if inputs.categories is None else map(tuple, inputs.categories.tolist())
        return replace(self, codes=tuple(dict.fromkeys([*self.codes, *met]))[:most])

    def unseen_tag(self, codes: Floats) -> int:
        """Of a row whose grade is new: the first tag with a new value, or else the first."""
        new = (all(known[tag] != code for known in self.codes) for tag, code in enumerate(codes.tolist()))
        return next((tag for tag, is_new in enumerate(new) if is_new), 0)


def grades_in(model: Any) -> Grades:
    """Those of a model, however it is wrapped."""
    if not isinstance(model, Wrapped):
        return Grades()
    return model.own if isinstance(model.own, Grades) else grades_in(model.inner)


class GradeOffsets(Wrapper):
    """The algorithm learns the target less the grade's offset. However fast it forgets, the offsets stay."""

    has_state = True

    def learn(self, state: Wrapped[Any, Grades] | None, examples: Examples) -> Learned[Wrapped[Any, Grades]]:
        grades = (Grades() if state is None else state.own).including(examples.inputs, MOST_GRADES)
        numbers, x = grades.numbers(examples.inputs), examples.inputs.x
        offsets = (grades.offsets or Offsets.start(x.shape[1])).after(x, numbers, examples.y)
        predicted, members = examples.predicted, examples.members
        if members is not None:
            predicted, members = predicted - members[:, -1], members[:, :-1].copy() if members.shape[1] > 1 else None
        given = replace(examples, y=examples.y - offsets.of(numbers), predicted=predicted, members=members)
        learned = self.inner.learn(self.inside(state), given)
        return replace(learned, state=Wrapped(inner=learned.state, own=replace(grades, offsets=offsets)))

    def predict(self, model: Wrapped[Any, Grades], inputs: Inputs) -> Forecast:
        forecast = self.inner.predict(model.inner, inputs)
        assert model.own.offsets is not None
        offsets = model.own.offsets.of(model.own.numbers(inputs))
        # The offset goes with the row, so that its label can be set against what the algorithm itself said.
        members = np.empty((len(offsets), 0)) if forecast.members is None else forecast.members
        members = np.column_stack([members, offsets.astype(members.dtype)])
        return replace(forecast, value=forecast.value + offsets, members=members)


class GradeInputs(Wrapper):
    """An input for each grade, which is 1 while the grade is made."""

    has_state = True

    def learn(self, state: Wrapped[Any, Grades] | None, examples: Examples) -> Learned[Wrapped[Any, Grades]]:
        grades = (Grades() if state is None else state.own).including(examples.inputs, MOST_CLASSIFIER_GRADES)
        learned = self.inner.learn(self.inside(state), replace(examples, inputs=_widened(examples.inputs, grades)))
        return replace(learned, state=Wrapped(inner=learned.state, own=grades))

    def predict(self, model: Wrapped[Any, Grades], inputs: Inputs) -> Forecast:
        return self.inner.predict(model.inner, _widened(inputs, model.own))


def _widened(inputs: Inputs, grades: Grades) -> Inputs:
    count, width = inputs.x.shape
    flags = (grades.numbers(inputs)[:, None] == np.arange(MOST_CLASSIFIER_GRADES)).astype(np.float64)
    blocks = inputs.context.reshape(count, inputs.context.shape[1] // width, width)
    # As if the grade had always been made.
    before = np.repeat(flags[:, None], blocks.shape[1], axis=1).astype(blocks.dtype)
    context = np.concatenate([blocks, before], axis=2).reshape(count, blocks.shape[1] * (width + flags.shape[1]))
    return replace(inputs, x=np.hstack([inputs.x, flags]), context=context)
