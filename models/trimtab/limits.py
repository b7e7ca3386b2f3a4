"""The limits on input. docs/limits.md explains them."""

MAX_TAGS = 2_000
MAX_NAME_LENGTH = 256
MAX_CLASSES = 100
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
# A few readings on a fine grid must not turn a small request into millions of predictions.
MAX_FREE_GRID_ROWS = 100_000
MAX_GRID_ROWS_PER_READING = 1_000
MAX_OPEN_READINGS = 2_000_000
# Squares of anything larger overflow the statistics; such numbers are fault sentinels, never measurements.
MAX_MAGNITUDE = 1e18
