"""The limits on input. docs/limits.md explains them."""

MAX_TAGS = 2_000
MAX_NAME_LENGTH = 256
MAX_CLASSES = 100
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
# While every tag is silent, holds fill at most this many rows of a grid. A longer silence is an outage.
MAX_HELD_ROWS = 1_000
MAX_OPEN_READINGS = 2_000_000
# Squares of anything larger overflow the statistics; such numbers are fault sentinels, never measurements.
MAX_MAGNITUDE = 1e18
