"""Plants for designed models, and the engine driven by hand."""

import numpy as np
from scipy.signal import lfilter

from tests.support.backtests import at, in_batches
from trimtab import Table
from trimtab.base import snapshot
from trimtab.base.rows import Rows
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine

STEADY = {"algorithm": "steady"}


def wandering(rows, tags, seed=0, kept=0.9):
    shocks = np.random.default_rng(seed).normal(size=(rows, tags))
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], shocks, axis=0)


def noise(rows, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, rows)


def run(settings, columns, y, **schedule):
    table = Table(tuple(columns), np.column_stack(list(columns.values())), at(np.arange(len(y))), targets=list(y))
    return in_batches({"task": "regression", **settings}, table, **schedule)


def rows_of(columns, first=0):
    values = np.column_stack(list(columns.values())).astype(float)
    return Rows(first, tuple(columns), values, at(first + np.arange(len(values))), np.zeros(len(values), np.uint8))


def trained(settings, columns, y):
    """An engine, and its state once it has learned every row."""
    engine = Engine(resolve({"task": "regression", **settings}), settings.get("features", tuple(columns)))
    state, rows = engine.start(), rows_of(columns)
    for start in range(0, len(y), 50):
        step, _, trace = engine.observe(state, rows.between(start, start + 50))
        state = engine.learn(step.state, trace, list(y[trace.inputs.rows]), trace.inputs.rows).state
    return engine, state


def served(engine, predictor, histories, rows, size=None):
    """As the service does: in requests of `size` rows, with the histories stored between them."""
    values = []
    for start in range(0, len(rows), size or len(rows)):
        answer = engine.predict(predictor, histories, rows.between(start, start + (size or len(rows))))
        values.append(answer.predictions.value)
        histories = snapshot.loads(snapshot.dumps(answer.histories))
    return np.concatenate(values), histories
