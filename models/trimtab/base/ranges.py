"""The one idea of a wild reading: how many widths of its tag's range it lies beyond that range.

A reading that has leapt more than one width out is taken for a fault, and replaced. What gets past that, because the
tag crept there or there was no input model yet, must still not inflate a spread and so silence its tag. Beyond `FAR`
it is clipped, or left out of means and variances. Beyond `ABSURD` it is ignored, unless the tag stays there.
"""

import math

import numpy as np

from trimtab.base.arrays import Bools, Floats, compiled

FAR, ABSURD = 5, 25
"""In widths of the range."""
_SAMPLE = 500


def usual_ranges(readings: Floats) -> Floats:
    """(2, tags): each tag's lowest and highest reading, leaving out the most extreme few."""
    ordered = np.sort(readings[:: -1 - len(readings) // _SAMPLE], axis=0)
    extreme = math.isqrt(len(ordered)) // 2
    return ordered[[extreme, -1 - extreme]]


def without_wild(x: Floats) -> Floats:
    """With a tag's median in place of its far readings, such as an undeclared -9999."""
    low, high = usual_ranges(x)
    reach = np.where(high > low, FAR * (high - low), np.inf)
    far = (x < low - reach) | (x > high + reach)
    return np.where(far, np.median(x, axis=0), x) if far.any() else x


@compiled
def is_wild(reading: float, low: float, high: float, margin: float) -> bool:
    """A range counts as at least four times the `margin` by which it is uncertain."""
    return max(reading - high, low - reading) > max(high - low, 4 * margin)


@compiled
def widen(ranges: Floats, before: Floats, rows: Floats) -> None:
    """Let the ranges take in new rows, which follow the row `before`. A range grows at most sixfold each way."""
    for tag in range(ranges.shape[1]):
        low, high, previous = ranges[0, tag], ranges[1, tag], before[tag]
        for row in range(len(rows)):
            reading, absurd = _clipped(rows[row, tag], low, high)
            if not absurd or _clipped(previous, low, high)[1]:
                ranges[0, tag], ranges[1, tag] = min(ranges[0, tag], reading), max(ranges[1, tag], reading)
            previous = rows[row, tag]


def clip_to_range(features: Floats, ranges: Floats, stand_ins: Floats) -> tuple[Floats, Bools]:
    """Rows of blocks of tags, clipped and with stand-ins for absurd readings; and which rows needed no stand-in."""
    features, plausible = features.copy(), np.ones(len(features), bool)
    _clip_in_place(features, ranges, stand_ins, plausible)
    return features, plausible


@compiled
def _clip_in_place(features: Floats, ranges: Floats, stand_ins: Floats, plausible: Bools) -> None:
    tags = ranges.shape[1]
    for row in range(len(features)):
        for block in range(features.shape[1] // tags):
            for tag in range(tags):
                column = block * tags + tag
                features[row, column], absurd = _clipped(features[row, column], ranges[0, tag], ranges[1, tag])
                if absurd:
                    features[row, column], plausible[row] = stand_ins[column], False


@compiled
def _clipped(reading: float, low: float, high: float) -> tuple[float, bool]:
    width = high - low
    if width == 0:
        return reading, False
    return min(max(reading, low - FAR * width), high + FAR * width), max(low - reading, reading - high) > ABSURD * width
