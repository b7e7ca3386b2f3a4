"""A table of readings as small whole numbers, which compress to half of what their floating-point bits do.

Historians send a few decimal digits, and a tag changes little from one row to the next. So each reading is stored as
its step from the one before, in units of its tag's last digit, beside whatever its bits still differ by. That
remainder is nearly always zero, and it makes the packing exact for any number at all.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Floats, Ints

_POWERS = np.array([float(10**digits) for digits in range(13)])
_LARGEST = 2.0**40
_SAMPLED_ROWS = 32
_WORD = np.dtype("<i8")


def pack(values: Floats) -> tuple[list[int], bytes]:
    """Each tag's number of decimals, and twice as many bytes as the readings have."""
    sample, powers = values[:: len(values) // _SAMPLED_ROWS + 1], _POWERS[:, None, None]
    digits = (_whole(sample, powers) / powers == sample).sum(axis=1).argmax(axis=0)
    whole = _whole(values, _POWERS[digits])
    steps = np.diff(whole, axis=0, prepend=0)
    remainders = values.view(np.int64) ^ (whole / _POWERS[digits]).view(np.int64)
    # With the sign in the lowest bit, and each byte beside its like, the high bytes are long runs of zeros.
    words = np.stack([(steps << 1) ^ (steps >> 63), remainders]).astype(_WORD, order="C")
    return digits.tolist(), words[..., None].view(np.uint8).transpose(0, 3, 2, 1).tobytes()


def unpack(digits: Sequence[int], rows: int, data: bytes, offset: int) -> Floats:
    planes = np.ndarray((2, _WORD.itemsize, len(digits), rows), np.uint8, data, offset)
    folded, remainders = _words(planes[0]), _words(planes[1])
    whole = ((folded >> 1) ^ -(folded & 1)).cumsum(axis=1)
    values: Floats = ((whole / _POWERS[list(digits), None]).view(np.int64) ^ remainders).view(np.float64)
    return np.ascontiguousarray(values.T)


def _words(planes: NDArray[np.uint8]) -> Ints:
    """From their bytes, lowest first. Most of those are zero throughout."""
    words = np.zeros((*planes.shape[1:], _WORD.itemsize), np.uint8)
    for place in np.flatnonzero(planes.reshape(len(planes), -1).max(axis=1)).tolist():
        words[..., place] = planes[place]
    return words.view(_WORD)[..., 0]


def _whole(values: Floats, powers: Floats) -> Ints:
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.rint(values * powers)
        return np.where(np.abs(scaled) < _LARGEST, scaled, 0).astype(np.int64)
