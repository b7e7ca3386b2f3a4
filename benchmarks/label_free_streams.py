"""Simulated streams that try the label-free guard: fixed limits, and classes that turn, interlock or meet."""

from collections.abc import Callable
from functools import partial

import numpy as np

from trimtab.base.arrays import Floats, Ints

ROWS = 8_000
Stream = Callable[[np.random.Generator], tuple[Floats, Ints]]
_TIME = np.linspace(0, 1, ROWS)


def _turned(x: Floats, angles: Floats) -> Floats:
    points = (x[:, 0] + 1j * x[:, 1]) * np.exp(1j * angles)
    return np.column_stack([points.real, points.imag, x[:, 2:]])


def sliding(random: np.random.Generator, gap: float = 4, clusters: int = 2, tags: int = 3) -> tuple[Floats, Ints]:
    y, x = random.integers(clusters, size=ROWS), random.normal(size=(ROWS, tags))
    x[:, 0] += gap * (y - (clusters - 1) / 2 + 1.25 * _TIME)
    return x, y


def turning(random: np.random.Generator, gap: float = 4, turns: float = 0.5) -> tuple[Floats, Ints]:
    y, x = random.integers(2, size=ROWS), random.normal(size=(ROWS, 2))
    x[:, 0] += gap * (y - 0.5)
    return _turned(x, 2 * np.pi * turns * _TIME), y


def meeting(random: np.random.Generator, back: bool) -> tuple[Floats, Ints]:
    """Two clusters meet half way, and then go back or pass each other."""
    y, x = random.integers(2, size=ROWS), random.normal(size=(ROWS, 2))
    x[:, 0] += 6 * (y - 0.5) * (np.abs(1 - 2 * _TIME) if back else 1 - 2 * _TIME)
    return x, y


def one_moving(random: np.random.Generator) -> tuple[Floats, Ints]:
    y, x = random.integers(2, size=ROWS), random.normal(size=(ROWS, 2))
    x[:, 0] += np.where(y, 3, 12 * _TIME - 3)
    return x, y


def shaped(random: np.random.Generator, shape: str, turns: float = 0, slide: float = 0) -> tuple[Floats, Ints]:
    y, along, noise = random.integers(2, size=ROWS), random.random(ROWS), random.normal(size=(ROWS, 2))
    side = 2 * y - 1
    points, spread = {
        "moons": (side * (np.exp(1j * np.pi * along) - 0.5 - 0.25j), 0.12),
        "blurred moons": (side * (np.exp(1j * np.pi * along) - 0.5 - 0.25j), 0.25),
        "spirals": (side * (0.3 + along) * np.exp(2j * np.pi * along), 0.08),
        "rings": ((0.5 + 0.5 * y) * np.exp(2j * np.pi * along), 0.08),
        "bars": (4 * along - 2 + 0.4j * side, 0.15),
        "chequers": (1j ** (y + 2 * (along > 0.5)), 0.25),
        "halves": (np.sqrt(random.random(ROWS)) * side * np.exp(1j * np.pi * along), 0.0),
        "blurred halves": (np.sqrt(random.random(ROWS)) * side * np.exp(1j * np.pi * along), 0.12),
    }[shape]
    x = _turned(np.column_stack([points.real, points.imag]) + spread * noise, 2 * np.pi * turns * _TIME)
    return x + slide * np.sin(2 * np.pi * _TIME)[:, None] ** 2, y


def _limited(inputs: Stream, limit: Callable[[Floats], Floats], lab_noise: float = 0, wrong: float = 0) -> Stream:
    """The same inputs, with the class decided by a limit that stays where it is."""

    def stream(random: np.random.Generator) -> tuple[Floats, Ints]:
        x = inputs(random)[0]
        over = limit(x) + lab_noise * random.normal(size=ROWS) > 0
        return x, (over ^ (random.random(ROWS) < wrong)).astype(np.int64)

    return stream


def _first(x: Floats) -> Floats:
    return x[:, 0]


def _grades(random: np.random.Generator) -> tuple[Floats, Ints]:
    x = sliding(random, clusters=3)[0]
    return x, np.digitize(x[:, 0], [-2, 2])


FIXED: dict[str, Stream] = {
    "sliding clusters": _limited(sliding, _first),
    "sliding, far apart": _limited(partial(sliding, gap=8), _first),
    "sliding, close together": _limited(partial(sliding, gap=3), _first),
    "sliding, a noisy lab": _limited(sliding, _first, lab_noise=0.15),
    "sliding, 3% wrong labels": _limited(sliding, _first, wrong=0.03),
    "an oblique limit, ten tags": _limited(partial(sliding, tags=10), lambda x: x[:, 0] + 0.3 * x[:, 1:4].sum(axis=1)),
    "a curved limit": _limited(sliding, lambda x: x[:, 0] + 0.3 * x[:, 1] ** 2 - 0.3),
    "a low and a high limit": _limited(partial(sliding, clusters=3), lambda x: np.abs(x[:, 0]) - 2),
    "three grades": _grades,
    "one cluster moving": _limited(one_moving, _first),
    "turning clusters": _limited(turning, _first),
    "meeting and passing": _limited(partial(meeting, back=False), _first),
}
MOVING: dict[str, Stream] = {
    "sliding clusters": sliding,
    "sliding, far apart": partial(sliding, gap=8),
    "turning clusters": turning,
    "turning slightly": partial(turning, turns=0.08),
    "turning fast": partial(turning, turns=12),
    "meeting and passing": partial(meeting, back=False),
    "meeting and going back": partial(meeting, back=True),
    **{
        f"{shape}, {motion}": partial(shaped, shape=shape, **how)
        for shape in ("moons", "blurred moons", "spirals", "rings", "bars", "chequers", "halves", "blurred halves")
        for motion, how in (
            ("still", {}),
            ("turning slightly", {"turns": 0.08}),
            ("turning", {"turns": 0.5}),
            ("swaying", {"slide": 0.3}),
        )
    },
}
UNDECIDABLE: dict[str, Stream] = {
    "turning, far apart": _limited(partial(turning, gap=8), _first),
    "sliding, a very noisy lab": _limited(sliding, _first, lab_noise=0.45),
}
"""Fixed limits whose inputs and first labels are just like those of classes that move."""
