"""What a tag shows by itself: it is silent, stuck or wild."""

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.ranges import is_wild
from trimtab.base.rows import TagState
from trimtab.inputs.mending.memory import CREPT, EARLIER_RUN, READING, RUN, SILENT, STATE
from trimtab.inputs.model import HIGH, LONGEST_GAP, LONGEST_RUN, LOW, MARGIN, SPREAD

GOOD, GAP, MISSING = int(TagState.GOOD), int(TagState.GAP), int(TagState.MISSING)
STUCK, IMPLAUSIBLE = int(TagState.STUCK), int(TagState.IMPLAUSIBLE)
NO_TESTS, STANDSTILL_TESTS, ALL_TESTS = range(3)


@compiled
def is_dead(state: float) -> bool:
    return GAP <= state <= IMPLAUSIBLE


@compiled
def classify(readings: Floats, memory: Floats, table: Floats, longest: Floats, tests: int, states: Ints) -> int:
    """Count a row's readings in `memory`, put each tag's state in `states`, and say how many that move are sound.

    `longest` is the standstill that each tag's declared rule allows.
    """
    sound = 0
    for tag in range(len(readings)):
        reading, state = readings[tag], GOOD
        if reading != reading:
            memory[SILENT, tag] += 1
            states[tag] = MISSING if memory[SILENT, tag] > table[LONGEST_GAP, tag] else GAP
            continue
        if reading != memory[READING, tag]:
            if memory[STATE, tag] != STUCK:
                memory[EARLIER_RUN, tag] = max(memory[RUN, tag], 0.7 * memory[EARLIER_RUN, tag])
            memory[READING, tag], memory[RUN, tag] = reading, 0
        memory[RUN, tag] += 1
        memory[SILENT, tag] = 0
        if table[SPREAD, tag] and tests != NO_TESTS:
            low, high, margin = table[LOW, tag], table[HIGH, tag], table[MARGIN, tag]
            wild = is_wild(reading, low, high, margin)
            beyond = max(reading - high, low - reading) > margin
            # One that leapt away is not back until it is within its range.
            wild |= beyond and memory[STATE, tag] == IMPLAUSIBLE
            if not wild:
                memory[CREPT, tag] = beyond
            if memory[RUN, tag] > min(table[LONGEST_RUN, tag], longest[tag]):
                state = STUCK
            elif wild and not memory[CREPT, tag] and tests == ALL_TESTS:
                state = IMPLAUSIBLE
        states[tag] = state
        sound += (state == GOOD) & (table[SPREAD, tag] > 0)
    return sound
