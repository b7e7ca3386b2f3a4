"""What is wrong with tags, whatever the model: dead tags, fault codes, duplicates and copies of the target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.readings import Table

_LEAST_ROWS = 20
_DEAD_SHARE = 0.25
_LEAST_DISTINCT = 20
_CANDIDATES = 5
_LEAST_REPEATS, _LEAST_LAB_REPEATS, _LEAST_LAB_DISTINCT = 5, 2, 6
_USUAL_CODE = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-?3276[78]|65535")
_ALIKE = 0.9999
"""Sensors on one stream correlate less than this. Only one signal under two names, or in two units, reaches it."""
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class DeadTag:
    tag: str
    reason: str
    """Completes a sentence that starts with the tag."""


@dataclass(frozen=True)
class FaultCode:
    tag: str
    value: float
    rows: int


@dataclass(frozen=True)
class Duplicate:
    tag: str
    original: str


def dead_tags(table: Table, skip: Sequence[str] = ()) -> list[DeadTag]:
    """Tags that never say anything, and those that moved for a while and then stopped for good."""
    found = [(tag, _death(column)) for tag, column in zip(table.tags, table.values.T, strict=True) if tag not in skip]
    return [DeadTag(tag=tag, reason=reason) for tag, reason in found if reason]


def _death(column: Floats) -> str | None:
    rows = np.flatnonzero(np.isfinite(column))
    if not len(rows):
        return "has no readings"
    if len(column) < _LEAST_ROWS:
        return None
    moves = rows[1:][np.diff(column[rows]) != 0]
    if not len(moves):
        return f"never moves from {column[rows[0]]:g}"
    # A set point also stands still, but it did so before.
    still = len(column) - 1 - int(moves[-1])
    if len(moves) < _LEAST_DISTINCT or still < max(_DEAD_SHARE * len(column), 10 * np.diff(moves).max()):
        return None
    return f"has {'not moved' if np.isfinite(column[-1]) else 'no new reading'} in the last {still:,} rows"


def fault_codes(table: Table, skip: Sequence[str] = ()) -> list[FaultCode]:
    """Numbers such as -9999, which come again and again and lie far from every other reading of their tag."""
    return [
        FaultCode(tag=tag, value=value, rows=rows)
        for tag, column in zip(table.tags, table.values.T, strict=True)
        if tag not in skip
        for value, rows in _codes(column[np.isfinite(column)], _LEAST_DISTINCT, _LEAST_REPEATS)
    ]


def lab_fault_codes(analysis: str, results: Floats) -> list[FaultCode]:
    """A lab has few results, so there a far number need only come twice, if it is as round as a code."""
    return [
        FaultCode(tag=analysis, value=value, rows=rows)
        for value, rows in _codes(results, _LEAST_LAB_DISTINCT, _LEAST_LAB_REPEATS)
        if value.is_integer() or _is_usual_code(value)
    ]


def _is_usual_code(value: float) -> bool:
    return bool(_USUAL_CODE.fullmatch(f"{value:.12g}"))


def _codes(readings: Floats, least_distinct: int, least_repeats: int) -> list[tuple[float, int]]:
    values, counts = np.unique(readings, return_counts=True)
    if len(values) < least_distinct:
        return []
    # A historian that holds its readings repeats every value, so repeats count in runs.
    run = np.median(np.diff(np.flatnonzero(np.diff(readings, prepend=np.nan, append=np.nan) != 0)))
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    suspect = counts >= least_repeats * run
    # The usual codes lie beyond a tag's readings, and once is enough for them.
    for end in (0, 1, -2, -1):
        suspect[end] |= _is_usual_code(values.item(end))
    distances = np.where(suspect, np.minimum(gaps[:-1], gaps[1:]), 0)
    codes = []
    for index in np.argsort(-distances, kind="stable")[:_CANDIDATES].tolist():
        low, high = np.percentile(readings[readings != values[index]], [25, 75])
        if distances[index] > 2 * (high - low) > 0:
            codes.append((values.item(index), counts.item(index)))
    return sorted(codes)


def duplicates(table: Table) -> list[Duplicate]:
    """Tags that repeat an earlier one, perhaps in other units."""
    values = table.values[:: 1 + table.values.size // _MOST_CELLS]
    alike = np.tril(np.abs(_correlations(values, values)) >= _ALIKE, -1)
    return [
        Duplicate(tag=table.tags[tag], original=table.tags[int(alike[tag].argmax())])
        for tag in np.flatnonzero(alike.any(axis=1)).tolist()
    ]


def copies_of_target(tags: Sequence[str], at: Floats, after: Floats, labels: Floats) -> list[str]:
    """Tags that hold the label: at its own row, or by the time of the next, as a lab value in a historian does.

    `at` and `after` have a row of readings for each label.
    """
    alike = np.fmax(*(np.abs(_correlations(readings, labels[:, None]))[:, 0] for readings in (at, after)))
    return [tags[tag] for tag in np.flatnonzero(alike >= _ALIKE).tolist()]


def _correlations(first: Floats, second: Floats) -> Floats:
    """Of each pair of columns, over the rows where both have a reading. NaN where that says nothing."""
    (a, has_a), (b, has_b) = _standardised(first), _standardised(second)
    count = has_a.T @ has_b
    with np.errstate(all="ignore"):
        mean_a, mean_b = a.T @ has_b / count, has_a.T @ b / count
        variances = ((a * a).T @ has_b / count - mean_a**2) * (has_a.T @ (b * b) / count - mean_b**2)
        correlations = (a.T @ b / count - mean_a * mean_b) / np.sqrt(variances)
    return np.where((count >= _LEAST_ROWS // 2) & (variances > 1e-12), correlations, np.nan)


def _standardised(values: Floats) -> tuple[Floats, Floats]:
    """Standardised and without far readings, because a shutdown that zeroes two tags does not make them one."""
    known = np.isfinite(values)
    low, middle, high = np.nanpercentile(np.where(known.any(axis=0), values, 0.0), [25, 50, 75], axis=0)
    known &= (np.abs(values - middle) <= 5 * (high - low)) | (high == low)
    centred = np.where(known, values - middle, 0.0)
    return centred / (np.sqrt(np.mean(centred**2, axis=0)) + 1e-300), known.astype(np.float64)
