"""Small classification streams."""

import numpy as np

from trimtab.base.algorithm import Batch


def blobs(seed, rows=40, classes=2, shift=0, noise=0.3, tags=2):
    """Class k lies around 3·(k + shift) mod 3·classes, so a shift moves every class to another's place."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    return Batch(3.0 * ((y + shift) % classes)[:, None] + noise * random.standard_normal((rows, tags)), y, classes)


def adapt(algorithm, state, mechanism, batch):
    for step in algorithm.mechanisms[mechanism]:
        state = step(state, batch)
    return state


def accuracy(algorithm, state, batch):
    return (algorithm.predict(state, batch.x).argmax(axis=1) == batch.y).mean()
