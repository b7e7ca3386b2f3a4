"""Small regression streams."""

import numpy as np

from trimtab.base.algorithm import Batch


def plane(seed, rows=40, tags=3, level=0.0, centre=0.0, noise=0.05):
    """The target is level + 1·x0 + 2·x1 + ..., and the inputs lie around `centre`."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, tags))
    return Batch(x + centre, level + x @ np.arange(1.0, tags + 1) + noise * random.standard_normal(rows))


def joined(batches):
    return np.concatenate([batch.x for batch in batches]), np.concatenate([batch.y for batch in batches])
