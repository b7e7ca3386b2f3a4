"""Where the marks of a small chart go, for a page that must print without running a script."""

from collections.abc import Sequence
from dataclasses import dataclass

Point = tuple[int, float | None]
"""A place and a value. None breaks the line."""

_WIDTH, _LEFT, _TOP, _BOTTOM = 680, 66, 20, 16


@dataclass(frozen=True, kw_only=True)
class Sketch:
    width: int = _WIDTH
    left: int = _LEFT
    top: int = _TOP
    height: int
    floor: int
    low: float
    high: float
    path: str
    dots: list[tuple[str, str]]


def sketch(line: Sequence[Point], dots: Sequence[Point], span: tuple[int, int], height: int) -> Sketch | None:
    if not (values := [value for _, value in (*line, *dots) if value is not None]):
        return None
    low, high, floor = min(values), max(values), height - _BOTTOM

    def at(place: int, value: float) -> tuple[str, str]:
        across = min(max((place - span[0]) / (span[1] - span[0] or 1), 0), 1)
        up = (value - low) / (high - low) if high > low else 0.5
        return f"{_LEFT + across * (_WIDTH - _LEFT - 3):.1f}", f"{floor - up * (floor - _TOP):.1f}"

    path, drawing = [], False
    for place, value in line:
        if value is not None:
            path.append(f"{'L' if drawing else 'M'}{' '.join(at(place, value))}{'' if drawing else 'h0'}")
        drawing = value is not None
    circles = dict.fromkeys(at(place, value) for place, value in dots if value is not None)
    return Sketch(height=height, floor=floor, low=low, high=high, path="".join(path), dots=list(circles))
