"""From a row's suspects to its status. Rows are taken one by one, so how they are cut into requests changes nothing.

A suspect makes the prediction doubtful only if the tag's gain times the reading's likely error passes the yardstick.
"""

from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.rows import Status
from trimtab.inputs.filling import REPEAT_ROWS
from trimtab.inputs.verdicts.echo import echo
from trimtab.inputs.verdicts.norms import GAIN, HIGH, LOW, MEAN, SPREAD, TOLERANCE, Norms
from trimtab.inputs.verdicts.pulse import LEAP, PACE, SILENT, Pulse, follow
from trimtab.inputs.verdicts.suspects import (
    CONTRADICTS,
    FILLED,
    IMPLAUSIBLE,
    OUTSIDE,
    STUCK,
    beyond,
    find_suspects,
    imply,
    is_wild,
)

SUBTLE = 1.5
"""The yardsticks that it takes where a healthy plant may look the same."""
_RECOVERING = int(Status.RECOVERING)
_LINEAR_SPREADS = 3.0
"""A gain holds this far. What a larger error does, only the model can say: it may ignore a wild reading."""
_LEAST_GAIN = 0.02
"""For a spread. Gains are measured now and then, so a wild reading is put to the model even if it had none."""
_BLIND_SPREADS = 1.6
"""The error to reckon with when a tag says nothing."""


class Checks(NamedTuple):
    status: Ints
    """0, or the status that the row's worst suspect gives. Negative if the model must say whether that matters."""
    tags: Ints
    mended: Floats
    """The rows with each suspect replaced by what the other tags imply."""
    despiked: Floats
    """The rows with only the wild readings replaced."""
    runs: Floats
    """For how many rows each tag has stood, or lately did."""
    pulse: Pulse
    any_status: bool
    any_despiked: bool


_NO_NORMS = Norms(
    table=np.zeros((0, 0)), precision=np.zeros((0, 0)), yardstick=np.nan, lags=np.zeros(1), tails=np.zeros((0, 1))
)


def check(norms: Norms | None, pulse: Pulse, readings: Floats, x: Floats, *, levels: bool, despikes: bool) -> Checks:
    """`x` is `readings` with its gaps filled.

    Without `levels`, only stuck and missing tags are suspect. With `despikes`, the model's lags are given `despiked`.
    """
    norms, memory, faults = norms or _NO_NORMS, pulse.tags.copy(), pulse.faults.copy()
    if pulse.widenings != norms.widenings:
        # The lab has borne the readings out, leaps and all.
        memory[LEAP] = 0
    verdicts, cells = np.empty((2, len(x)), np.int64), np.empty((3, *x.shape))
    any_status, any_despiked = _check(
        readings,
        x,
        memory,
        faults,
        norms.table,
        norms.precision,
        norms.lags,
        norms.tails,
        levels,
        despikes,
        verdicts,
        cells,
    )
    return Checks(
        verdicts[0],
        verdicts[1],
        cells[0],
        cells[1],
        cells[2],
        Pulse(memory, faults, norms.widenings),
        any_status,
        any_despiked,
    )


def recheck(norms: Norms, row: Floats, blamed: int) -> Checks:
    """Test a row on its own, as if the tag that was blamed for it had just leapt."""
    pulse, x = Pulse.start(len(row), norms.widenings), row[None]
    pulse.tags[LEAP, blamed] = np.copysign(np.inf, norms.residuals(x)[0, blamed])
    return check(norms, pulse, x, x, levels=True, despikes=False)


def matters(norms: Norms, tag: int) -> bool:
    """Whether the model leans on the tag within its usual range."""
    return bool(norms.table[GAIN, tag] * norms.table[SPREAD, tag] * _LINEAR_SPREADS > 1)


@compiled
def _check(
    readings: Floats,
    x: Floats,
    memory: Floats,
    faults: Floats,
    table: Floats,
    precision: Floats,
    lags: Floats,
    tails: Floats,
    levels: bool,
    despikes: bool,
    verdicts: Ints,
    cells: Floats,
) -> tuple[bool, bool]:
    """Fills `verdicts` and `cells` with the arrays of `Checks`, and brings `memory` and `faults` up to date."""
    status, tags, mended, despiked, runs = verdicts[0], verdicts[1], cells[0], cells[1], cells[2]
    kinds, work = np.empty(x.shape[1], np.int64), np.empty((2, x.shape[1]))
    any_status = any_despiked = False
    for row in range(len(x)):
        status[row], tags[row] = 0, -1
        for tag in range(x.shape[1]):
            mended[row, tag] = despiked[row, tag] = x[row, tag]
        follow(readings[row], memory, runs[row])
        if not len(table):
            memory[LEAP] = 0.0
            continue
        find_suspects(x[row], memory, table, levels, kinds)
        if imply(x[row], memory[LEAP], table, precision, levels, kinds, work):
            status[row], tags[row] = _worst(x[row], memory, table, levels, kinds, work[0], mended[row], despiked[row])
            for tag in range(x.shape[1]):
                any_despiked |= despiked[row, tag] != x[row, tag]
        at_fault = tags[row] if status[row] > 0 else -1
        echoing = echo(despiked[row] if despikes else x[row], at_fault, faults, table, lags, tails)
        if echoing >= 0 and at_fault < 0:
            status[row], tags[row] = _RECOVERING, echoing
        any_status |= status[row] != 0
    return any_status, any_despiked


@compiled
def _worst(
    x: Floats,
    memory: Floats,
    table: Floats,
    levels: bool,
    kinds: Ints,
    standard: Floats,
    mended: Floats,
    despiked: Floats,
) -> tuple[int, int]:
    """The row's status and the tag at fault."""
    sure, surest, unsure, largest = -1, 0.0, -1, 0.5
    for tag in range(len(x)):
        kind, spread, gain = kinds[tag], table[SPREAD, tag], table[GAIN, tag]
        if not kind:
            continue
        if kind == FILLED:
            silent = memory[SILENT, tag]
            error = _BLIND_SPREADS * spread
            error = min(memory[PACE, tag] * np.sqrt(silent), error) if silent <= REPEAT_ROWS else error
            linear = error
        else:
            implied = table[MEAN, tag] + spread * standard[tag]
            error = abs(x[tag] - implied) if levels else 0.0
            if kind == OUTSIDE and error <= table[TOLERANCE, tag]:
                # The other tags bear it out, so the plant has moved, and only the model's reach is in doubt.
                error = beyond(x[tag], table, tag) / 2
            elif kind == IMPLAUSIBLE:
                error = max(error, beyond(x[tag], table, tag))
            linear = min(error, _LINEAR_SPREADS * spread)
            if kind == STUCK:
                linear = max(linear, _BLIND_SPREADS * spread)
            mended[tag] = min(max(implied, table[LOW, tag]), table[HIGH, tag]) if levels else x[tag]
            if levels and kind != OUTSIDE and is_wild(x[tag], table, tag):
                despiked[tag] = mended[tag]
            at_most = max(gain, _LEAST_GAIN / spread) * error
            if at_most > largest:
                unsure, largest = tag, at_most
        # What a tag shows by itself is surer than what the others say of it.
        size = gain * max(error, linear) * (1 if kind == CONTRADICTS else 4)
        if gain * linear > (SUBTLE if kind in (OUTSIDE, CONTRADICTS) else 1) and size > surest:
            sure, surest = tag, size
    if sure >= 0:
        return kinds[sure], sure
    return (-kinds[unsure], unsure) if unsure >= 0 else (0, -1)
