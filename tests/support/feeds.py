"""Small simulated feeds, as request bodies."""

from datetime import UTC, datetime, timedelta

import numpy as np

START = datetime(2025, 3, 4, tzinfo=UTC)


def minute(number):
    return (START + timedelta(minutes=number)).isoformat().replace("+00:00", "Z")


def plant(count, seed=0, task="regression", timed=True):
    """Rows and their labels. The relation between them drifts."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 3))
    y = 20 + x @ [1.0, 2.0, -1.0] + np.arange(count) / 200 + 0.1 * random.normal(size=count)
    rows = [dict(zip("abc", values, strict=True)) for values in (x + 50).round(4).tolist()]
    if timed:
        rows = [{"timestamp": minute(index), **row} for index, row in enumerate(rows)]
    if task == "regression":
        return rows, y.round(4).tolist()
    return rows, np.where(y > 20 + np.arange(count) / 200, "high", "low").tolist()


def labelled(rows, labels):
    return [{**row, "target": label} for row, label in zip(rows, labels, strict=True)]


def values(predictions):
    return [item["value"] for item in predictions]
