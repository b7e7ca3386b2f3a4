"""What the tests on the readings remember from row to row."""

import numpy as np

from trimtab.base.arrays import Floats, compiled
from trimtab.base.snapshot import record

READING, RUN, EARLIER_RUN, PACE, SILENT, CREPT, LEAP = range(7)
_LEAP_PACES = 10


@record("verdicts.pulse")
class Pulse:
    tags: Floats
    """A column for each tag.

    Its last READING, the RUN of rows that this has stood for, its longest EARLIER_RUN lately, the PACE of its usual
    change, and for how many rows it has been SILENT. Whether it CREPT out of its range, as a process does and a broken
    transmitter does not. And the sum of its recent changes that were a LEAP for its pace.
    """
    faults: Floats
    """The fault that is going on, and the last that ended."""
    widenings: int = 0
    """Of the norms that it last went by."""

    @classmethod
    def start(cls, tags: int, widenings: int = 0) -> "Pulse":
        memory = np.zeros((LEAP + 1, tags))
        memory[READING] = np.nan
        return cls(tags=memory, faults=np.zeros((2, 4)), widenings=widenings)


@compiled
def follow(readings: Floats, memory: Floats, runs: Floats) -> None:
    """Bring `Pulse.tags` up to date with one row, and put in `runs` how long each tag stands."""
    for tag in range(len(readings)):
        reading, last = readings[tag], memory[READING, tag]
        if reading != reading:
            memory[SILENT, tag] += 1
        else:
            step, pace = abs(reading - last), memory[PACE, tag]
            if step > 0 and not memory[SILENT, tag]:
                memory[LEAP, tag] += reading - last if step > _LEAP_PACES * pace > 0 else 0.0
                # Capped, so that a fault's jump does not pass for the tag's usual pace.
                memory[PACE, tag] += 0.05 * (min(step, _LEAP_PACES * pace) - pace) if pace else step
            if reading != last:
                memory[EARLIER_RUN, tag] = max(memory[RUN, tag], 0.7 * memory[EARLIER_RUN, tag])
                memory[READING, tag], memory[RUN, tag] = reading, 0
            memory[RUN, tag] += 1
            memory[SILENT, tag] = 0
        runs[tag] = max(memory[RUN, tag], memory[EARLIER_RUN, tag])
