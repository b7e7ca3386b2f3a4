"""How many rows some readings may turn into. A few readings on a fine grid must not make millions of predictions."""

from dataclasses import dataclass

from trimtab.base.errors import LimitError
from trimtab.base.limits import MAX_CELLS, MAX_HELD_ROWS, MAX_ROWS

_FREE_ROWS = 100_000
_CELLS_A_READING = 4
# What can be predicted and stored while its sender waits.
REQUEST_ROWS, REQUEST_CELLS, REQUEST_LABELS = 1_100_000, 32_000_000, 100_000
_CELLS_OF_ALL_MODELS = 55_000_000
PART_ROWS, PART_CELLS = 20_000, 500_000
"""A part of a history that is taken however many models read it."""


class TooCostlyError(LimitError):
    """A request that is too much as a whole. No one model is to blame, so none goes on without the others."""


@dataclass(frozen=True)
class Allowance:
    rows_a_reading: int
    free_cells: int
    most_rows: int = MAX_ROWS
    most_cells: int = MAX_CELLS

    def has_room(self, cells: int, readings: int) -> bool:
        return cells <= min(self.free_cells + _CELLS_A_READING * readings, self.most_cells)

    def check(self, rows: int, width: int, readings: int) -> None:
        if rows > min(_FREE_ROWS + self.rows_a_reading * readings, self.most_rows) or not self.has_room(
            rows * width, readings
        ):
            raise LimitError(
                f"These {readings:,} readings would make {rows:,} rows of {width} tags, which is past the limit. "
                "Send a shorter span, or check the times, `input.interval` and `input.max_hold`."
            )


FILE_ALLOWANCE = Allowance(rows_a_reading=MAX_HELD_ROWS, free_cells=MAX_CELLS)
REQUEST_ALLOWANCE = Allowance(
    rows_a_reading=10, free_cells=10_000_000, most_rows=REQUEST_ROWS, most_cells=REQUEST_CELLS
)
"""A request shares its process with the live predictions, and can always be sent in parts."""


def check_request(*, rows: int = 0, cells: int = 0, labels: int = 0, models: int = 1) -> None:
    """Each of a feed's models predicts every row, so they share the limits."""
    models = max(models, 1)
    for count, limit, what in (
        (rows, max(REQUEST_ROWS // models, PART_ROWS), "rows"),
        (cells, max(min(_CELLS_OF_ALL_MODELS // models, REQUEST_CELLS), 2 * PART_CELLS), "cells"),
        (labels, max(REQUEST_LABELS // models, PART_ROWS), "labels"),
    ):
        if count > limit:
            whose = f" to a feed with {models:,} models" if models > 1 else ""
            raise TooCostlyError(
                f"A request{whose} can have up to {limit:,} {what}, and this one has {count:,}. "
                "Send it in parts, as `trimtab replay` does."
            )
