"""A table with a row for each reading: which columns name the tag, and which hold the value."""

import re
from dataclasses import dataclass
from functools import reduce
from itertools import permutations

import numpy as np
import polars as pl

from trimtab.base.arrays import Ints
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout import behaviour
from trimtab_service.ingest.layout.flags import ABOUT_QUALITY
from trimtab_service.ingest.layout.keys import NARROW, KeySearch
from trimtab_service.ingest.layout.sheets import Body
from trimtab_service.ingest.layout.times.columns import TimeColumn, main_time, taken_by

_MOST_KEYS = 3
_NO_SOURCE = ("metric", "parameter", "channel", "key", "displayname")


@dataclass(frozen=True)
class LongColumns:
    keys: list[int]
    """Together they name the tag, the sources first."""
    values: list[int]
    """A row has its value in one of these. Empty if there is no telling which of several columns is the value."""
    is_source: bool = False
    """The keys only name a source, which has a column for each of its tags."""

    def tags_in(self, body: Body) -> pl.Series:
        if len(self.keys) == 1:
            return body.columns[self.keys[0]]
        parts = (body.columns[c].str.strip_chars() for c in self.keys)
        return reduce(lambda left, right: (left + "." + right).fill_null(right), parts)

    def values_in(self, body: Body) -> pl.Series:
        values = body.columns[self.values[0]]
        for column in self.values[1:]:
            values = values.zip_with(pl.Series(body.blanks(column)), body.columns[column])
        return values


def is_long_header(keywords: list[str], context: Context) -> bool:
    declared = context.input.columns
    tags, values = (
        [names.keyword(name)] if name else usual
        for name, usual in ((declared.tag, names.TAG), (declared.value, names.VALUE))
    )
    return names.find(keywords, tags) is not None and names.find(keywords, values) is not None


def long_columns(body: Body, times: list[TimeColumn], context: Context) -> LongColumns | None:
    """None for a table with a column for each tag."""
    return _Search(body, times, context).layout()


class _Search:
    """Settings come first, then cells that name a known tag, then the usual names, and last how columns behave."""

    def __init__(self, body: Body, times: list[TimeColumn], context: Context) -> None:
        self.body, self.times, self.context = body, times, context
        given = context.input.columns.model_dump(exclude={"quality"}, exclude_none=True)
        self.declared = {role: body.position(name, f"input.columns.{role}") for role, name in given.items()}
        taken = taken_by(times)
        columns = [c for c, name in enumerate(body.names) if name and c not in taken]
        self.free = [c for c in columns if not context.knows(body.names[c])]
        self.names_a_tag = len(self.free) < len(columns)
        self.words = [word if c in self.free else "" for c, word in enumerate(body.keywords)]
        plain = [
            c
            for c in self.free
            if self.words[c] not in names.QUALITY and body.names[c] != context.input.columns.quality
        ]
        self.numbers = [c for c in plain if body.holds(c) == "number" and c not in self.declared.values()]
        self.texts = [c for c in plain if body.holds(c) == "text" and c not in self.declared.values()]

    def layout(self) -> LongColumns | None:
        value = self.declared.get("value", names.find(self.words, names.VALUE))
        if "value" not in self.declared and value is not None and self.words.count(self.words[value]) > 1:
            return None
        if not self.declared.keys() & {"tag", "value"} and (source := self._source_of_columns()) is not None:
            return LongColumns([source], [], is_source=True)
        tag = self._named_tag(value)
        if value is None and self.names_a_tag and "tag" not in self.declared:
            return None
        if tag is None:
            tag = self._key([], value)
        if tag is None and "value" in self.declared:
            message = "It is not clear which column names each row's tag. Set `input.columns.tag`."
            raise InputError(message, setting="input.columns.tag")
        if tag is None:
            return None
        keys = self._with_sources(tag, value)
        values = self._values(keys, value)
        is_keyed = "tag" in self.declared or (bool(self.times) and self._tells_rows_apart(tag))
        return LongColumns(keys, values) if values or is_keyed else None

    def _moments(self) -> Ints:
        return behaviour.codes_of(main_time(self.body, self.times).cells)

    def _tells_rows_apart(self, column: int) -> bool:
        moments = self._moments()
        return behaviour.repeats(moments) and behaviour.tells_apart(self.body.codes(column), moments)

    def _source_of_columns(self) -> int | None:
        """With `p1.temp` among the features, a column that holds p1 is a source if `temp` is a column too."""
        if "source" in self.declared:
            source = self.declared["source"]
            # A well has a name beside its code.
            others = [c for c in self.free if c != source and not (c in self.texts and self._is_twin(c, source))]
            has_tags = any(self.words[c] in (*names.TAG, *names.VALUE) for c in others) or any(
                self._tells_rows_apart(c) for c in others if self.times and c in self.texts
            )
            return None if has_tags and not self._prefixes_columns(source) else source
        return next((c for c in self.texts[:NARROW] if self._prefixes_columns(c)), None)

    def _is_twin(self, column: int, source: int) -> bool:
        ours, theirs = self.body.codes(column), self.body.codes(source)
        return behaviour.count(theirs) > 1 and behaviour.determines(theirs, ours) and len(self.numbers) > 0

    def _prefixes_columns(self, column: int) -> bool:
        cells = set(self.body.sample(column, 10))
        return any(self.context.knows(f"{cell}.{self.body.names[c]}") for cell in cells for c in self.numbers[:20])

    def _named_tag(self, value: int | None) -> int | None:
        if "tag" in self.declared:
            return self.declared["tag"]
        words = ["" if c in self.declared.values() else word for c, word in enumerate(self.words)]
        tag = names.find(words, names.TAG)
        known = [c for c in self.texts if any(map(self.context.knows, self.body.sample(c, 40)))]
        if known and tag not in known:
            return known[0]
        has_value = value is not None or names.find(words, names.WEAK_VALUE) is not None
        others = [
            c
            for c in self.numbers
            if words[c] not in (*names.VALUE, *names.WEAK_VALUE) and not ABOUT_QUALITY.search(words[c])
        ]
        if tag is None and has_value and not others:
            return names.find([word if c in self.texts else "" for c, word in enumerate(words)], names.WEAK_TAG)
        return tag if value is not None or tag in self.texts else None

    def _key(self, keys: list[int], value: int | None) -> int | None:
        if not self.times:
            return None
        search = KeySearch(self.body, main_time(self.body, self.times), keys, value, self.context)
        return search.best(self.texts, self.numbers)

    def _with_sources(self, tag: int, value: int | None) -> list[int]:
        if "source" in self.declared:
            return [self.declared["source"], tag]
        body, others = self.body, [c for c in (*self.texts, *self.numbers)[: 2 * NARROW] if c not in (tag, value)]
        rows = [body.sheet.row(int(line)) for line in body.lines[:: -(-len(body.lines) // 40)]] if others else []
        for pair in (pair for c in others for pair in permutations((c, tag))):
            if any(self.context.knows(f"{row[pair[0]]}.{row[pair[1]]}") for row in rows):
                return list(pair)
        keys = [tag]
        while len(keys) < _MOST_KEYS and (source := self._key(keys, value)) is not None:
            keys.append(source)
        # A `name` may be the gateway's own.
        is_vague = "tag" not in self.declared and self.words[tag] == "name"
        if is_vague and len(keys) > 1 and behaviour.count(body.codes(tag)) == 1:
            keys.remove(tag)
        is_named = "tag" in self.declared or (self.words[tag] in (*names.TAG, *_NO_SOURCE) and not is_vague)
        return sorted(keys, key=lambda c: (is_named and c == tag, self.words[c] in _NO_SOURCE, c))

    def _values(self, keys: list[int], value: int | None) -> list[int]:
        body = self.body
        numbers = [c for c in self.numbers if c not in keys]
        if value is None and len(numbers) > 1:
            numbers = [c for c in numbers if not ABOUT_QUALITY.search(self.words[c])]
            value = names.find([word if c in numbers else "" for c, word in enumerate(self.words)], names.WEAK_VALUE)
        if value is None and len(numbers) > 1:
            if not self.times or len(numbers) > NARROW:
                return []
            tags = behaviour.together(*map(body.codes, keys))
            numbers = [c for c in numbers if behaviour.is_measured(body.amounts(c), tags, self._moments())] or numbers
        first = value if value is not None else next(iter(numbers), None)
        if first is None:
            return []
        values = [first, *self._complements(keys, first)]
        return values if value is not None or set(numbers) <= set(values) else []

    def _complements(self, keys: list[int], value: int) -> list[int]:
        """SQL historians keep whole numbers, fractions and text in a column each, and fill one for each tag."""
        body = self.body
        others = [c for c in self.free if c != value and c not in keys and self.words[c] not in names.QUALITY]
        if not others or not (is_empty := body.blanks(value)).any():
            return []
        tags = behaviour.together(*map(body.codes, keys))
        found = []
        for column in others:
            is_filled = ~body.blanks(column)
            is_alike = bool(re.search("val|wert|int|long|bool|float|dbl|str|text", self.words[column]))
            is_other_tags = not np.isin(tags[is_filled], tags[~is_empty]).any() and body.holds(column) != "text"
            is_free = not ABOUT_QUALITY.search(self.words[column]) and body.holds(column) != "time"
            if is_filled.any() and is_empty[is_filled].all() and is_free and (is_alike or is_other_tags):
                found.append(column)
        return found
