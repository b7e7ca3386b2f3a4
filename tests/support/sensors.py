"""A small plant whose sensors can fail: the quality is 3·TI − 2·FI, and the tag IDLE has no say."""

import numpy as np

from tests.support.backtests import at, in_batches
from trimtab import Table

TAGS = ("TI", "FI", "IDLE")
TI, FI, IDLE = range(3)
ROWS, FAULT = 520, slice(400, 460)


def healthy(rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    x = np.array([150, 40, 10]) + np.array([2, 1.5, 1]) * random.normal(size=(rows, 3))
    return x, 3 * x[:, TI] - 2 * x[:, FI] + 0.5 * random.normal(size=rows)


def broken(x, fault, tag=TI, rows=FAULT):
    x, readings = x.copy(), x[rows, tag]
    x[rows, tag] = {"zero": 0, "code": -9999, "far": readings + 50, "stuck": readings[0], "missing": np.nan}[fault]
    return x


def run(x, y, tags=TAGS, schedule=(), **config):
    table = Table(tags[: x.shape[1]], x, at(np.arange(len(x))), targets=list(y))
    return in_batches({"task": "regression", "batch_size": 20, **config}, table, **dict(schedule))


def verdicts(result, rows):
    return set(zip(result.statuses[rows].tolist(), result.tags_at_fault[rows], strict=True))


def warned(result):
    return [span for span in result.warned_spans if span.finding.kind != "no_predictor"]
