"""Small streams for the label-free and monitoring tests."""

import numpy as np


def moving_classes(rows, speed=0.002, seed=0, classes=2, tags=2):
    """Classes 5 standard deviations apart along the first tag, all sliding along it."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    x = random.normal(size=(rows, tags))
    x[:, 0] += 5 * y + speed * np.arange(rows)
    return x, y


def plant(rows, seed=0):
    """Six tags in plant units that follow two hidden factors, and a seventh that follows nothing."""
    random = np.random.default_rng(seed)
    angles = np.arange(6) * np.pi / 6
    linked = random.normal(size=(rows, 2)) @ [np.cos(angles), np.sin(angles)] + 0.15 * random.normal(size=(rows, 6))
    return np.c_[linked, random.normal(size=rows)] * [1, 10, 100, 0.01, 5, 2, 3] + [0, 300, 1e4, 1, 50, -20, 7]


def ramped(x, tag, start, size=4.0):
    drifted = x.copy()
    drifted[start:, tag] += np.linspace(0, size, len(x) - start) * x[:start, tag].std()
    return drifted
