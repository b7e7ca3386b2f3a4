"""What is remembered of each tag from one row to the next. It travels with a model's histories."""

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record

READING, RUN, EARLIER_RUN, SILENT, CREPT, STATE = range(6)
"""The last reading, for how many rows it has stood, the longest standstill lately, and for how many rows none has come.
Whether it crept out of its range, as a process does and a broken transmitter does not. The last `TagState`."""
VALUE, MEAN_VALUE, PULL, MEAN_PULL = range(6, 10)
"""What the tag is believed to stand at, its pull, and their moving means."""
DEAD_ROWS, INFERRED, CARRY, ANCHOR = range(10, 14)
"""For how many rows it has been dead, whether VALUE comes from the other tags, and the residual that is carried on.
The residual at its last sound move. These two are in spreads."""
SHIFT, ONSET, OFFSET, EXPLAINS, RIVAL = range(14, 19)
"""The kind of shift, the row at which it began, and how far the tag seems to read too high. Whether that leaves the
rows ordinary, and the gain at stake if the fault is that of a tag which cannot be told from this one."""
FADE, FADE_ROWS = range(19, 21)
"""What was added to the reading when the fault ended, and for how many more rows a part of it is."""
LOSS, FAULT_ROWS, SINCE_FAULT = range(21, 24)
"""The last fault's latest loss, for how many rows it lasted, and the rows since."""
EARLIER_ANCHOR = 24
"""The residual at the move before the last, which may have been the fault itself."""

STEP, DRIFT = 1, 2
FADING_ROWS = 10


@record("inputs.memory")
class TagMemory:
    tags: Floats
    """A column for each tag, in its own units."""
    revision: int = -1
    """Of the input model that the pulls come from."""
    row: int = -2
    place: int = 0
    interval: int = 0
    """The last row's number and place, and how far that was from the row before."""

    @classmethod
    def start(cls, tags: int) -> "TagMemory":
        memory = np.zeros((EARLIER_ANCHOR + 1, tags))
        memory[READING] = np.nan
        return cls(tags=memory)
