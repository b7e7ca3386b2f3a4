"""Which readings of a row are suspect: missing, stuck, outside their range or at odds with the other tags."""

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.rows import Status
from trimtab.inputs.verdicts.norms import HIGH, LONGEST_RUN, LOW, MARGIN, MEAN, SPREAD, TOLERANCE
from trimtab.inputs.verdicts.pulse import CREPT, EARLIER_RUN, LEAP, RUN, SILENT

FILLED, STUCK, IMPLAUSIBLE = int(Status.FILLED), int(Status.STUCK), int(Status.IMPLAUSIBLE)
OUTSIDE, CONTRADICTS = int(Status.OUTSIDE), int(Status.CONTRADICTS)

_LIVELY_RUN, _LIVELY_STUCK = 3, 10
"""Where a tag's usual runs are unknown, it is stuck only if it changed on nearly every row until then."""
_MOST_CONTRADICTIONS = 3
_SWEEPS = 4
_LEAP_SPREADS, _LEAP_TOLERANCE = 2.0, 0.3
"""A tag that has leapt this far gets this share of its tolerance, and the others must bear out half of the leap."""


@compiled
def beyond(reading: float, table: Floats, tag: int) -> float:
    return float(max(reading - table[HIGH, tag], table[LOW, tag] - reading))


@compiled
def is_wild(reading: float, table: Floats, tag: int) -> bool:
    return bool(beyond(reading, table, tag) > max(table[HIGH, tag] - table[LOW, tag], 4 * table[MARGIN, tag]))


@compiled
def find_suspects(x: Floats, memory: Floats, table: Floats, levels: bool, kinds: Ints) -> None:
    """The tests that need only the tag itself."""
    for tag in range(len(x)):
        longest = table[LONGEST_RUN, tag]
        if longest != longest:
            longest = _LIVELY_STUCK if 0 < memory[EARLIER_RUN, tag] <= _LIVELY_RUN else np.inf
        outside, wild = beyond(x[tag], table, tag) > table[MARGIN, tag], is_wild(x[tag], table, tag)
        memory[CREPT, tag] = memory[CREPT, tag] if wild else outside
        if not table[SPREAD, tag]:
            kinds[tag] = 0
        elif memory[SILENT, tag]:
            kinds[tag] = FILLED
        elif memory[RUN, tag] > longest:
            kinds[tag] = STUCK
        elif levels and outside:
            kinds[tag] = IMPLAUSIBLE if wild and not memory[CREPT, tag] else OUTSIDE
        else:
            kinds[tag] = 0
        if kinds[tag] and kinds[tag] != OUTSIDE:
            # The leap with which such a fault ends is the sensor's return.
            memory[LEAP, tag] = np.nan
        elif not abs(memory[LEAP, tag]) > _LEAP_SPREADS * table[SPREAD, tag]:
            memory[LEAP, tag] = 0.0


@compiled
def imply(x: Floats, leaps: Floats, table: Floats, precision: Floats, levels: bool, kinds: Ints, work: Floats) -> bool:
    """Find the tags that contradict the rest, and say whether there is any suspect.

    `work[0]` gets the standardised row, with each suspect at its conditional mean given the other tags. A faulty tag
    makes its neighbours look wrong too, so the worst is set right before the next is looked for.
    """
    standard, pull, suspects = work[0], work[1], 0
    for tag in range(len(x)):
        spread = table[SPREAD, tag]
        standard[tag] = min(max((x[tag] - table[MEAN, tag]) / spread, -30.0), 30.0) if spread else 0.0
        pull[tag] = 0.0
        if kinds[tag]:
            suspects += 1
            standard[tag] = 0.0 if is_wild(x[tag], table, tag) else standard[tag]
    for tag in range(len(x)):
        reading = standard[tag]
        for other in range(len(x)):
            pull[other] += precision[tag, other] * reading
    for found in range(_MOST_CONTRADICTIONS + 1):
        for _ in range(_SWEEPS if suspects > 1 else suspects):
            for tag in range(len(x)):
                if kinds[tag]:
                    residual = pull[tag] / precision[tag, tag]
                    standard[tag] -= residual
                    for other in range(len(x)):
                        pull[other] -= precision[tag, other] * residual
        worst, largest = -1, 0.0
        for tag in range(len(x) if levels and found < _MOST_CONTRADICTIONS else 0):
            tolerance = table[TOLERANCE, tag]
            if leaps[tag] * pull[tag] > 0 and tolerance < np.inf:
                tolerance = min(_LEAP_TOLERANCE * tolerance, abs(leaps[tag]) / 2)
            at_odds = abs(pull[tag]) * table[SPREAD, tag] > tolerance * precision[tag, tag]
            if at_odds and not kinds[tag] and pull[tag] ** 2 > largest * precision[tag, tag]:
                worst, largest = tag, pull[tag] ** 2 / precision[tag, tag]
        if worst < 0:
            break
        kinds[worst], suspects = CONTRADICTS, suspects + 1
    for tag in range(len(x)):
        # A leap that the other tags have followed was the plant's.
        leaps[tag] *= 1.0 if kinds[tag] else 0.95
    return suspects > 0
