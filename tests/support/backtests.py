"""Small plants, and backtests over them."""

import numpy as np

from trimtab import Table, backtest

MINUTE = 60_000_000
START = 1_700_000_000 * 1_000_000


def plant(rows=400, tags=3, seed=0, noise=0.1):
    """The target is 10 + 2·x0 - x1; the other tags say nothing."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, tags))
    return x, 10 + 2 * x[:, 0] - x[:, 1] + noise * random.standard_normal(rows)


def grades(rows=400, tags=3, seed=0):
    x, y = plant(rows, tags, seed)
    return x, np.where(y > 10, "high", "low").astype(object)


def at(row):
    return START + MINUTE * row


def table(x, y=None, timed=False):
    times = at(np.arange(len(x))) if timed else None
    return Table(tuple(f"x{tag}" for tag in range(x.shape[1])), x, times, targets=y)


def in_batches(config, readings, **schedule):
    """A backtest that reveals a dense target column a learning batch at a time, which is far quicker."""
    batch = None if schedule.get("label_every") else config.get("batch_size", 50)
    return backtest(config, readings, **{"label_batch": batch, **schedule})


def regress(x, y, config=(), **schedule):
    return in_batches({"task": "regression", **dict(config)}, table(x, y), **schedule)


def classify(x, y, config=(), **schedule):
    return in_batches({"task": "classification", **dict(config)}, table(x, y), **schedule)
