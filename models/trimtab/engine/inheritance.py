"""The one way in for what an earlier release learned, which comes as plain data (see `snapshot.read`).

All else is rebuilt from the log. So only the records that are named here must keep their names and meanings; where
one changes, translate it here.
"""

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from trimtab.algorithms.wrappers.categories import GradeInputs, GradeOffsets, Grades
from trimtab.algorithms.wrappers.derived import Basis, Derived
from trimtab.algorithms.wrappers.suspects import HoldSuspects
from trimtab.algorithms.wrappers.wrapper import Wrapped, Wrapper
from trimtab.base.adapter import Adapter
from trimtab.base.arrays import Ints
from trimtab.base.evolving import replace
from trimtab.base.readings import Label
from trimtab.base.rows import Rows
from trimtab.base.snapshot import RECORD, Plain, find, revive
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.history import Histories
from trimtab.engine.predictor import Predictor
from trimtab.labels.suspects import Gate, Screened
from trimtab.strategies.adapter import StrategyState

_PARTS = {StrategyState: "strategy.state", Basis: "derived", Grades: "categories.grades"}
_LESSONS = 60


def taught(engine: Engine, rows: Rows, labelled: Ints, labels: Sequence[Label]) -> EngineState:
    """A new state that has seen the rows, and learned a label for some of them, given by their positions."""
    state, seen = engine.start(), 0
    size = min(len(labels) // _LESSONS + 1, engine.config.batch_size)
    for start in range(0, len(labels), size):
        at = labelled[start : start + size]
        step, _, trace = engine.observe(state, rows.between(seen, at.item(-1) + 1))
        state, seen = step.state, at.item(-1) + 1
        if trace is not None:
            _, lines, known = np.intersect1d(trace.inputs.rows, rows.first + at, return_indices=True)
            # These labels have no place in the log, and were judged when they came.
            ids, given = start + known - len(labels), [labels[start + index] for index in known.tolist()]
            state = engine.learn(state, trace.take(lines), given, ids, [True] * len(given)).state
    if seen < len(rows):
        state = engine.observe(state, rows.between(seen, len(rows)))[0].state
    return replace(state, learned_through=0)


def predictor_of(engine: Engine, old: Plain) -> Predictor:
    """An earlier predictor of an algorithm under a strategy. It knows nothing yet of how the tags move together."""
    model = old["model"]
    while isinstance(model, dict) and model.get(RECORD) == "wrapped":
        model = model["inner"]
    return Predictor(
        tags=engine.tags,
        model=_wrapped(engine.adapter, revive(model), old["model"]),
        classes=old["classes"],
        half_width=old["half_width"],
        calibration=revive(old.get("calibration")),
    )


def answering_as(rebuilt: Predictor, old: Predictor) -> Predictor:
    """With the values and intervals of `old`, which came from `predictor_of`."""
    own = {name: getattr(old, name) for name in ("model", "classes", "half_width", "calibration")}
    return replace(rebuilt, adapted=None, rival=None, **own)


def learner_in(old: Plain) -> Plain:
    """What `continued` needs of an earlier engine state."""
    kept = {name: old.get(name) for name in ("learner", "learned", "learned_through", "classes", "intervals")}
    return kept | {"half_width": old["predictor"]["half_width"], "analyser": old.get("analyser")}


def continued(engine: Engine, state: EngineState, old: Plain) -> EngineState:
    """The state, going on from the very point that an earlier learner had reached."""
    parts = {kind: revive(find(old["learner"], name)) for kind, name in _PARTS.items()}
    if state.learner is None:
        learner = _wrapped(engine.adapter, parts[StrategyState], old["learner"])
    else:
        learner = _with_parts(state.learner, parts)
    state = replace(
        state,
        learner=learner,
        learned=old["learned"],
        learned_through=old["learned_through"],
        classes=old["classes"],
        intervals=revive(old["intervals"]),
        analyser=revive(old["analyser"]),
        predictor=replace(state.predictor, classes=old["classes"], half_width=old["half_width"]),
    )
    return engine.attach(state, None)


def carried_over(old: Sequence[Plain]) -> Histories:
    """Of earlier histories: the grade, the analyser's bias and a ramp under way. Lags are made again from rows."""
    return tuple(revive(item) for item in old if item[RECORD] == "carried")


def _wrapped(adapter: Adapter[Any, Any], inner: Any, old: Plain) -> Any:
    if not isinstance(adapter, Wrapper):
        return inner
    inner = _wrapped(adapter.inner, inner, old)
    if isinstance(adapter, HoldSuspects) and isinstance(inner, StrategyState):
        # Without errors to judge by, it lets every label pass.
        return Screened(learner=inner, gate=Gate.start(np.zeros(1)))
    if not isinstance(adapter, Derived | GradeOffsets | GradeInputs):
        return inner
    return Wrapped(inner=inner, own=revive(find(old, _PARTS[Basis if isinstance(adapter, Derived) else Grades])))


def _with_parts(node: Any, parts: dict[type, Any]) -> Any:
    if type(node) in parts:
        return parts[type(node)]
    if not is_dataclass(node) or isinstance(node, type):
        return node
    return replace(node, **{item.name: _with_parts(getattr(node, item.name), parts) for item in fields(node)})
