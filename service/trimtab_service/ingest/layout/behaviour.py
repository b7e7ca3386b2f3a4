"""How columns behave beside each other. This tells a key from a comment, whatever either is called."""

import numpy as np
import polars as pl

from trimtab.base.arrays import Floats, Ints
from trimtab_service.ingest.columns import distinct_text, grouped


def codes_of(cells: pl.Series) -> Ints:
    """The same number for cells that are the same."""
    return distinct_text(cells)[1]


def amounts(cells: pl.Series) -> Floats:
    """The cells as numbers, near enough to compare them, and NaN for the rest."""
    text = cells.str.replace(",", ".", literal=True).str.extract(
        r"^[\s<>]*([+-]?[\d.]+(?:[eE][+-]?\d+)?)(?:$|[^\d:/-])"
    )
    truth = cells.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None, return_dtype=pl.Float64)
    return text.cast(pl.Float64, strict=False).fill_null(truth).to_numpy()


def together(*columns: Ints) -> Ints:
    """One code for each combination."""
    combined = columns[0]
    for column in columns[1:]:
        combined = pl.Series(combined * (int(column.max()) + 1) + column).rank("dense").to_numpy().astype(np.int64) - 1
    return combined


def count(*columns: Ints) -> int:
    return pl.Series(together(*columns)).n_unique()


def determines(key: Ints, column: Ints) -> bool:
    """Whether each key always has the same cell, as a tag has its unit."""
    first = np.zeros(int(key.max()) + 1, np.int64)
    first[key] = column
    return bool((first[key] == column).all())


def repeats(key: Ints) -> bool:
    """Whether so many rows share a key that something else must tell them apart."""
    return count(key) < 0.75 * len(key)


def tells_apart(column: Ints, key: Ints) -> bool:
    """Whether a column of a few recurring names is why rows share their key."""
    recurs = 2 * count(column) <= len(column) + 1 or count(key) == 1
    return recurs and count(key, column) >= 1.3 * count(key)


def takes_turns(column: Ints, fewest: int = 3) -> bool:
    """Whether the cell changes from row to row, as a tag does and a grade does not. Each must come `fewest` times."""
    return fewest * count(column) <= len(column) and bool(2 * np.count_nonzero(np.diff(column)) >= len(column))


def separates(key: Ints, values: Floats) -> bool:
    """Whether the values fall into levels far apart, one for each key, as those of different quantities do."""
    known = np.isfinite(values)
    groups = [values[known][rows] for rows in grouped(key[known], int(key.max()) + 1) if len(rows) > 1]
    if len(groups) < 2:
        return False
    levels = np.array([np.median(group) for group in groups])
    spreads = [np.abs(group - level).mean() for group, level in zip(groups, levels, strict=True)]
    return bool(np.ptp(levels) > 12 * np.mean(spreads))


def is_measured(values: Floats, *keys: Ints) -> bool:
    """Whether numbers move as readings do. A line number, a code, and whatever follows from a key do not."""
    known = values[np.isfinite(values)]
    if not len(known) or any(
        count(key) < len(key) and determines(key, codes_of(pl.Series(values).cast(pl.String))) for key in keys
    ):
        return False
    if (known != known.round()).any():
        return True
    commonest = np.unique(known, return_counts=True)[1].max()
    return len(known) < 3 or bool(commonest < 0.6 * len(known) and not (np.diff(known) == 1).all())
