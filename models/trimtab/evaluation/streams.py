"""Twenty-six synthetic drifting streams with two inputs each.

They have the sizes, class counts, changes and overlaps that Bakirov et al. list in "Automated Adaptation Strategies
for Stream Learning". That paper gives no generators, so these streams are similar to its own and not the same.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.errors import InputError


@dataclass(frozen=True)
class Recipe:
    kind: Literal["hyperplane", "switching", "passing", "circling"]
    rows: int
    classes: int
    changes: int
    """They cut the stream into concepts of equal length."""
    step: float
    """The size of each change. For the kinds that turn, it is the share of all directions that changes class."""
    overlap: float
    """The share of rows that even the true boundary gets wrong, when the classes are furthest apart."""


@dataclass(frozen=True)
class Stream:
    x: Floats
    y: Ints
    test_x: Floats
    """(rows, test rows, 2): further draws from each row's concept, for scoring only."""
    test_y: Ints


_TURNS = ((600, 2, 2, 1 / 2), (600, 2, 9, 1 / 9), (640, 2, 15, 1 / 15), (1500, 4, 2, 1 / 2))
_MOVES = ((4, 0.5205), (8, 0.2763), (20, 0.1125))
RECIPES = dict(
    enumerate(
        [
            *(Recipe("hyperplane", *turn, noise) for turn in _TURNS for noise in (0.0, 0.1)),
            *(Recipe("switching", 1155, 2, changes, 2 / changes, 1e-5) for changes in (4, 10, 20)),
            *(Recipe("passing", 2805, 2, changes, 1 / changes, 0.0021) for changes in (4, 6, 32)),
            *(Recipe("circling", 945, 2, *move, overlap) for move in _MOVES for overlap in (0.0004, 0.1039)),
            *(Recipe("circling", 1890, 4, *move, overlap) for move in _MOVES for overlap in (0.00013, 0.1024)),
        ],
        start=1,
    )
)
_CLOSEST_PASS = 0.4997


def synthetic_stream(number: int, seed: int = 0, test_rows: int = 100) -> Stream:
    """Stream 1 to 26, with `test_rows` test rows for each of its rows. Their number does not change the stream."""
    if number not in RECIPES:
        raise InputError(f"There is no synthetic stream {number!r}. They are numbered from 1 to {len(RECIPES)}.")
    recipe = RECIPES[number]
    concept = np.arange(recipe.rows) * (recipe.changes + 1) // recipe.rows
    progress = concept.astype(np.float64) * recipe.step
    draw = _hyperplane if recipe.kind == "hyperplane" else _gaussians
    x, y = draw(recipe, progress, np.random.default_rng([seed, number, 0]))
    test_x, test_y = draw(recipe, progress.repeat(test_rows), np.random.default_rng([seed, number, 1]))
    return Stream(x, y, test_x.reshape(recipe.rows, test_rows, 2), test_y.reshape(recipe.rows, test_rows))


def _hyperplane(recipe: Recipe, progress: Floats, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Uniform points in a square, cut into equal sectors that turn about its centre."""
    x = random.uniform(-0.5, 0.5, (len(progress), 2))
    sector = np.floor(np.arctan2(x[:, 1], x[:, 0]) * recipe.classes / math.tau - progress).astype(np.int64)
    noise = (random.random(len(x)) < recipe.overlap) * random.integers(1, recipe.classes, len(x))
    return x, (sector + noise) % recipe.classes


def _gaussians(recipe: Recipe, progress: Floats, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Unit Gaussians, evenly spaced about the origin. Centres are complex numbers, so that turning is a product."""
    y = random.integers(0, recipe.classes, len(progress))
    radius = _radius(recipe.overlap, recipe.classes)
    if recipe.kind == "switching":  # Through each other to swap places, and back.
        first = radius * (2 * np.abs(1 - progress) - 1) + 0j
    elif recipe.kind == "passing":  # Once past each other, on parallel lines.
        first = radius * (1 - 2 * progress) + 1j * _radius(_CLOSEST_PASS, 2)
    else:
        first = radius * np.exp(1j * math.tau * progress / recipe.classes)
    centres = first * np.exp(1j * math.tau * y / recipe.classes)
    return np.column_stack([centres.real, centres.imag]) + random.standard_normal((len(y), 2)), y


def _radius(overlap: float, classes: int) -> float:
    """How far from the origin two or four unit Gaussians must be to overlap by this much."""
    if classes == 2:
        return NormalDist().inv_cdf(1 - overlap)
    return math.sqrt(2) * NormalDist().inv_cdf(math.sqrt(1 - overlap))
