"""Which tags drive a model's predictions. It only asks the model for predictions, so it works for any algorithm."""

from typing import Any

import numpy as np

from trimtab.base.adapter import Inputs
from trimtab.base.arrays import Floats
from trimtab.base.evolving import replace
from trimtab.base.trace import take_inputs
from trimtab.engine.engine import Engine
from trimtab.engine.predictor import Predictor

_MOST_CELLS = 4_000_000
_MOST_ROWS, _LEAST_ROWS = 100, 5
_STEP = 0.25


def tag_influences(engine: Engine, predictor: Predictor, inputs: Inputs) -> list[dict[str, Any]]:
    """How far the prediction moves when one tag takes its readings from other recent rows, largest first.

    `effect` is in the target's units, or is a change of probability. `direction` is the sign of a regressor's response.
    """
    tags = len(predictor.tags)
    rows = np.clip(_MOST_CELLS // tags**2, _LEAST_ROWS, _MOST_ROWS)
    inputs = take_inputs(inputs, np.unique(np.linspace(0, len(inputs.x) - 1, rows).astype(np.int64)))

    def predict(changed: Inputs) -> Floats:
        if predictor.adapted is not None:
            return np.asarray(predictor.adapted.predict(changed.x))
        return engine.adapter.predict(predictor.model, changed).value

    usual, other = predict(inputs), np.random.default_rng(0).permutation(len(inputs.x))
    effects, directions = np.zeros(tags), np.zeros(tags)
    for tag in range(tags):
        x, context = inputs.x.copy(), inputs.context.copy()
        x[:, tag], context[:, tag::tags] = x[other, tag], context[other, tag::tags]
        if (x[:, tag] != inputs.x[:, tag]).any():
            change = np.nan_to_num(predict(replace(inputs, x=x, context=context)) - usual)
            effects[tag] = np.abs(change).mean() if engine.regression else np.abs(change).sum(axis=1).mean() / 2
            if engine.regression and inputs.edges is None:
                directions[tag] = np.sign(change @ (x[:, tag] - inputs.x[:, tag]))
            elif engine.regression and effects[tag]:
                # After a dead time the current reading says nothing, so the tag is raised over all its lags.
                step = _STEP * inputs.x[:, tag].std()
                x[:, tag], context[:, tag::tags] = inputs.x[:, tag] + step, inputs.context[:, tag::tags] + step
                directions[tag] = np.sign(np.nansum(predict(replace(inputs, x=x, context=context)) - usual))
    shares = effects / (effects.sum() or 1.0)
    return [
        {
            "tag": predictor.tags[tag],
            "share": float(shares[tag]),
            "effect": float(effects[tag]),
            "direction": int(directions[tag]),
        }
        for tag in np.argsort(-effects, kind="stable").tolist()
    ]
