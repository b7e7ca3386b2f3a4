"""What a model takes from a row: tags that are amounts, categories, and the analyser's reading.

The engine fills in and judges real tags only. Derived inputs are computed from them at the last moment, so whatever
it says of a reading names a tag that exists.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from trimtab.base.arrays import Floats
from trimtab.base.config import ModelConfig
from trimtab.base.expressions import Expression, evaluate, parse_all, tags_in, undefined_by
from trimtab.base.rows import Rows, columns_by_name
from trimtab.base.tag_names import as_stored


class Layout:
    """Letter case does not matter in the names of tags."""

    def __init__(self, config: ModelConfig, features: Sequence[str]) -> None:
        categories = {tag.casefold() for tag in config.input.categories}
        self.analyser = config.analyser.tag if config.analyser else None
        self.categories = tuple(tag for tag in features if tag.casefold() in categories)
        self.derived = _parsed(tuple(config.derived.items()))
        apart = categories | {name.casefold() for name in (*self.derived, self.analyser or "")}
        amounts, shut = tuple(tag for tag in features if tag.casefold() not in apart), shut_out(config)
        self.measured = tuple(tag for tag in amounts if tag.casefold() not in shut) or (() if self.derived else amounts)
        self.shut_out = tuple(tag for tag in amounts if tag not in self.measured) if shut else ()
        """Not even judged: a fault in one of these must not cast doubt on the others."""
        self.inputs = (*self.measured, *self.derived)
        """What the algorithm learns from."""
        sources = [tag for tree in self.derived.values() for tag in tags_in(tree)]
        columns: dict[str, tuple[int, str]] = {}
        for tag in (*self.measured, *sources) if sources else ():
            columns.setdefault(tag.casefold(), (len(columns), tag))
        self.tags = tuple(tag for _, tag in columns.values()) if sources else self.measured
        """The columns of x: the measured inputs, then any other tags that derived ones need."""
        self.sources = {tag: columns[tag.casefold()][0] for tag in sources}
        """The column of each tag in an expression."""

    def derive(self, x: Floats) -> Floats:
        """From `tags` to the derived inputs, along the last axis. NaN where one has no value."""
        readings = {tag: x[..., column] for tag, column in self.sources.items()}
        return np.stack([evaluate(tree, readings) for tree in self.derived.values()], axis=-1)

    def readings(self, rows: Rows, tags: tuple[str, ...]) -> Floats:
        """A version's tags as models see them, NaN where missing.

        A reading that leaves an expression without a value, such as a zero that is divided by, counts as missing.
        """
        if not self.derived:
            return rows.readings(tags)
        given = as_measured(rows, self.tags)
        x, derived = given - self.origins(rows, self.tags), self.derive(given)
        for tree, values in zip(self.derived.values(), derived.T, strict=True) if np.isnan(derived).any() else ():
            own = {tag: self.sources[tag] for tag in tags_in(tree)}
            for row in np.flatnonzero(np.isnan(values) & np.isfinite(given[:, list(own.values())]).all(axis=1)):
                tag = undefined_by(tree, {tag: given[row, column] for tag, column in own.items()})
                x[row, own[tag or next(iter(own))]] = np.nan
        return x

    def origins(self, rows: Rows, tags: Sequence[str]) -> Floats:
        """The `Rows.offsets` of `tags`."""
        if rows.offsets is None:
            return np.zeros(len(tags))
        offsets: Floats = _columns(rows.offsets[None], rows.tags, tags)[0]
        return np.nan_to_num(offsets)


def shut_out(config: ModelConfig) -> set[str]:
    """The names, in lower case, to which `steady` may give no gain."""
    gains = config.params.get("gains") if config.algorithm == "steady" else None
    given = gains.items() if isinstance(gains, Mapping) else ()
    return {str(name).casefold() for name, sides in given if sides in ([0, 0], (0, 0))}


@lru_cache(maxsize=256)
def _parsed(texts: tuple[tuple[str, str], ...]) -> Mapping[str, Expression]:
    return parse_all(dict(texts))


def as_measured(rows: Rows, tags: Sequence[str]) -> Floats:
    """The tags' own readings, NaN for one that has not come."""
    return _columns(rows.values, rows.tags, tags)


def _columns(values: Floats, have: Sequence[str], want: Sequence[str]) -> Floats:
    return columns_by_name(values, tuple(have), as_stored(tuple(want), tuple(have)))
