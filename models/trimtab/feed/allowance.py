"""How many rows some readings may turn into. A few readings on a fine grid must not make millions of predictions."""

from dataclasses import dataclass

from trimtab.base.errors import LimitError
from trimtab.base.limits import MAX_CELLS, MAX_HELD_ROWS, MAX_ROWS

_FREE_ROWS = 100_000
_CELLS_A_READING = 4


@dataclass(frozen=True)
class Allowance:
    rows_a_reading: int
    free_cells: int

    def has_room(self, cells: int, readings: int) -> bool:
        return cells <= min(self.free_cells + _CELLS_A_READING * readings, MAX_CELLS)

    def check(self, rows: int, width: int, readings: int) -> None:
        if rows > min(_FREE_ROWS + self.rows_a_reading * readings, MAX_ROWS) or not self.has_room(
            rows * width, readings
        ):
            raise LimitError(
                f"These {readings:,} readings would make {rows:,} rows of {width} tags, which is past the limit. "
                "Send a shorter span, or check the times, `input.interval` and `input.max_hold`."
            )


FILE_ALLOWANCE = Allowance(rows_a_reading=MAX_HELD_ROWS, free_cells=MAX_CELLS)
REQUEST_ALLOWANCE = Allowance(rows_a_reading=10, free_cells=10_000_000)
"""A request shares its process with the live predictions, and can always be sent in parts."""
