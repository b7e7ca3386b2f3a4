"""How far a rebuild moves a model's answers from those that were issued."""

from collections.abc import Sequence

import numpy as np

from trimtab.base.rows import Predictions, Status
from trimtab_service.storage.stats import Move

COMPARED_ROWS = 200
_MOST_HALF_WIDTHS, _MOST_CHANGED_CLASSES = 0.5, 0.1
_FARTHEST = 1000.0


def moves_between(issued: Predictions, rebuilt: Predictions) -> list[float]:
    """For each of the last rows that were issued as `ok`, as `Move` measures it."""
    rows = np.flatnonzero(issued.status == Status.OK)[-COMPARED_ROWS:]
    if issued.classes:
        then, now = issued.answers(), rebuilt.answers()
        return [float(then[row] != now[row]) for row in rows.tolist()]
    widths = [(upper - lower)[rows] / 2 for lower, upper in (issued.bounds, rebuilt.bounds)]
    half_width = np.where(np.isnan(widths[0]), widths[1], widths[0])
    change = np.nan_to_num(np.abs(issued.value - rebuilt.value)[rows], nan=np.inf)
    # Without an interval, any change that is more than rounding counts in full.
    half_width = np.fmax(half_width, 1e-6 * np.abs(issued.value[rows]) + 1e-300)
    sizes: list[float] = (np.minimum(change, _FARTHEST * half_width) / half_width).round(4).tolist()
    return sizes


def move_of(moves: Sequence[float]) -> Move | None:
    recent = moves[-COMPARED_ROWS:]
    return Move(rows=len(recent), size=sum(recent) / len(recent)) if recent else None


def is_too_far(move: Move | None, regression: bool) -> bool:
    return move is not None and move["size"] > (_MOST_HALF_WIDTHS if regression else _MOST_CHANGED_CLASSES)


def in_words(move: Move | None, regression: bool) -> str:
    if move is None:
        return "It has no recent predictions to compare with."
    if regression:
        return f"Its last {move['rows']} predictions move by {move['size']:.0%} of their interval's half-width."
    return f"Of its last {move['rows']} predictions, {move['size']:.0%} change class."
