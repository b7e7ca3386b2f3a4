"""A regressor as an equation in engineering units: exact for `steady`, and local gains for any other."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from trimtab.algorithms.steady import Line
from trimtab.algorithms.wrappers.categories import grades_in
from trimtab.algorithms.wrappers.wrapper import innermost
from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats
from trimtab.base.errors import InputError
from trimtab.base.evolving import replace
from trimtab.base.expressions import as_text, quoted
from trimtab.base.layout import Layout
from trimtab.base.rows import Rows, Status
from trimtab.base.trace import take_inputs
from trimtab.engine.engine import Engine
from trimtab.engine.finishing import newest_carried
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Predictor
from trimtab.output.output import Output

GRADE_OFFSET = "GRADE_OFFSET"
RECENT_ROWS = 600
_LOCAL_ROWS = 10
_NUDGE = 0.25
"""In standard deviations of the recent readings."""


@dataclass(frozen=True)
class GradeOffset:
    grade: dict[str, str]
    """The value of each category tag."""
    offset: float


@dataclass(frozen=True)
class Equation:
    """value = intercept + bias + the sum of coefficient · input; with `transform: log`, the exponential of that."""

    gains: dict[str, float]
    """In target units per unit, for a lasting move: of each input for `steady`, and otherwise of each real tag."""
    effects: dict[str, float]
    """Of each real tag near `at`, also through the derived inputs that are made of it."""
    local: bool
    """Whether the gains hold only near `at`."""
    at: dict[str, float]
    """The readings of the last good row."""
    transform: str
    dead_time: str
    """As declared. The value is that of a sample taken this much later."""
    dead_time_rows: int
    """What the model found beyond that."""
    derived: dict[str, str]
    offsets: list[GradeOffset]
    coefficients: dict[str, float] | None = None
    """This and the rest are only for `steady`."""
    intercept: float | None = None
    bias: float | None = None
    """The lab's, and the analyser's if there is one."""
    ramping: float | None = None
    """What must be added to the sum to give the last row's value, while a move of the model is being spread."""
    formula: str | None = None
    """Over real tags, and GRADE_OFFSET if there are categories."""
    spreadsheet: str | None = None
    """For row 2 of a sheet that has `columns` from column A on."""
    columns: list[str] | None = None


def equation_of(
    engine: Engine,
    predictor: Predictor,
    recent: Rows,
    histories: Histories = (),
    category_names: Mapping[float, str] | None = None,
) -> Equation:
    """`recent` are the newest rows, `RECENT_ROWS` if possible. `histories` are those of the rows as served."""
    config, layout, tags = engine.config, engine.layout, predictor.tags
    if not engine.regression:
        raise InputError("A classifier has no equation.")
    if predictor.model is None:
        raise InputError("There is no equation yet: the model has too few labels for its first fit.")
    answer = engine.predict(predictor, (), recent)
    good = np.flatnonzero(answer.predictions.status[answer.answered] == Status.OK)
    inputs = take_inputs(answer.inputs, good if len(good) else np.arange(len(answer.answered)))
    line, log = innermost(predictor.model), config.transform == "log"
    if not len(inputs.x) and (log or not isinstance(line, Line)):
        raise InputError("This model's gains depend on the readings, and no recent row has any.")
    origins, shut_out = layout.origins(recent, layout.tags), dict.fromkeys(layout.shut_out, 0.0)

    def predict(rows: Inputs) -> Floats:
        return engine.adapter.predict(predictor.model, rows).value

    if isinstance(line, Line):
        gains = line.gains * (predict(take_inputs(inputs, slice(-1, None))) if log else 1)
    else:
        gains = _local_gains(predict, inputs)
    effects = _local_gains(predict, inputs) if isinstance(line, Line) and layout.derived and len(inputs.x) else gains
    equation = Equation(
        effects=dict(zip(tags, effects.tolist(), strict=True)) if len(inputs.x) else {},
        gains=dict(zip(layout.inputs if isinstance(line, Line) else tags, gains.tolist(), strict=True)) | shut_out,
        local=log or not isinstance(line, Line),
        at=dict(zip(tags, (inputs.x[-1] + origins).tolist(), strict=True)) if len(inputs.x) else {},
        transform=config.transform,
        dead_time=config.labels.dead_time,
        dead_time_rows=engine.adapter.dead_time_rows(predictor.model),
        derived=dict(config.derived),
        offsets=_grade_offsets(engine.layout, predictor, category_names or {}),
    )
    if not isinstance(line, Line):
        return equation
    output = newest_carried(histories).output
    equation = replace(
        equation,
        coefficients=dict(zip(layout.inputs, line.gains.tolist(), strict=True)) | shut_out,
        intercept=line.intercept - float(line.gains[: len(layout.measured)] @ origins[: len(layout.measured)]),
        bias=line.bias + output.bias,
        ramping=_ramping(engine, predictor, output),
    )
    return _with_formulas(equation, engine.layout, engine.finisher.bounds)


def _ramping(engine: Engine, predictor: Predictor, output: Output) -> float:
    """Also of a version that has not answered a row yet, whose whole move is still to come."""
    left = output.ramp.left if output.ramp else 0.0
    if output.anchor is None or output.design[-len(predictor.tags) :] != predictor.tags:
        return left
    now = engine.finisher.stage.fitted(engine.adapter.predict(predictor.model, output.anchor).value).item()
    return left if math.isclose(now, output.at_anchor) else left + output.at_anchor - now


def _local_gains(predict: Callable[[Inputs], Floats], inputs: Inputs) -> Floats:
    """Move each input up and down, along with all its lags."""
    spread, size = inputs.x.std(axis=0), np.abs(inputs.x[-1])
    nudges = np.where(spread > 1e-6 * size, _NUDGE * spread, 1e-3 * np.where(size > 0, size, 1))
    inputs, width = take_inputs(inputs, slice(-_LOCAL_ROWS, None)), len(nudges)

    def moved(column: int, by: float) -> float:
        x, context = inputs.x.copy(), inputs.context.copy()
        x[:, column] += by
        context[:, column::width] += by
        return float(predict(replace(inputs, x=x, context=context)).mean())

    return np.array([(moved(column, by) - moved(column, -by)) / (2 * by) for column, by in enumerate(nudges.tolist())])


def _grade_offsets(layout: Layout, predictor: Predictor, names: Mapping[float, str]) -> list[GradeOffset]:
    if (grades := grades_in(predictor.model)).offsets is None:
        return []
    return [
        GradeOffset(
            grade={tag: names.get(code, f"{code:.16g}") for tag, code in zip(layout.categories, codes, strict=True)},
            offset=offset,
        )
        for codes, offset in zip(grades.codes, grades.offsets.values.tolist(), strict=True)
    ]


def _with_formulas(equation: Equation, layout: Layout, bounds: tuple[float, float]) -> Equation:
    def written(tag: Callable[[str], str], function: Callable[[str], str]) -> str:
        text = f"{equation.intercept!r}{_term(equation.bias or 0.0)}"
        for name, gain in (equation.coefficients or {}).items():
            if gain:
                text += f"{_term(gain)} * {as_text(layout.derived.get(name, name), tag, function)}"
        text += f" + {tag(GRADE_OFFSET)}" if equation.offsets else ""
        text = f"{function('exp')}({text})" if equation.transform == "log" else text
        for limiter, limit in zip(("max", "min"), bounds, strict=True):
            text = f"{function(limiter)}({text}, {limit!r})" if np.isfinite(limit) else text
        return text

    columns: dict[str, tuple[str, str]] = {}

    def cell(tag: str) -> str:
        return columns.setdefault(tag.casefold(), (tag, f"{_column_letters(len(columns))}2"))[1]

    spreadsheet = "=" + written(cell, lambda name: "LN" if name == "log" else name.upper())
    names = [tag for tag, _ in columns.values()]
    return replace(equation, formula=written(quoted, str), spreadsheet=spreadsheet, columns=names)


def _term(number: float) -> str:
    return f" {'-' if number < 0 else '+'} {abs(number)!r}"


def _column_letters(index: int) -> str:
    return (_column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
