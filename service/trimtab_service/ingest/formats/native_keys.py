"""What the keys of a native body stand for. A plant sends the same keys every minute, so this is worked out once."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trimtab.base.errors import InputError, Warnings
from trimtab.base.limits import MAX_NAME_LENGTH
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.tables.column_names import check_names
from trimtab_service.ingest.values.dates import looks_like_time

_TIME_KEYS = ("timestamp", "time", "datetime", "t_stamp", "ts")
_OTHER_TIME_KEY = re.compile(r"^t$|time|stamp|zeit|^date$|^utc$|edat$")
_MOST_LONG_KEYS = 30
_MOST_KEPT_KEYS = 200_000


@dataclass(frozen=True)
class Tags:
    """The keys other than the time."""

    inputs: tuple[str, ...]
    target_at: tuple[int, ...]
    """Where the target stands among them, the last first."""
    category_at: tuple[int, ...]
    """Among `inputs`."""


class Keys:
    def __init__(self, keys: tuple[str, ...], context: Context) -> None:
        self.keys = keys
        self.known_tags = tuple(context.known_tags)
        self.config = context.config
        self._lowered = [key.lower() for key in keys]
        self._tags: dict[int | None, Tags] = {}

    def _context(self) -> Context:
        return Context(self.config, Warnings(), self.known_tags)

    def time_position(self, first_row: list[Any], *, may_guess: bool) -> int | None:
        for position, is_certain in self._time_candidates:
            cell = first_row[position]
            if not (may_guess or is_certain or self._lowered[position] in _TIME_KEYS):
                continue
            # Under another name, a small number is a reading, such as a residence time.
            if is_certain or (isinstance(cell, int | float) and cell > 1e9):
                return position
            if isinstance(cell, str) and (
                self._lowered[position] in _TIME_KEYS or (":" in cell and looks_like_time(cell))
            ):
                return position
        return None

    @cached_property
    def _time_candidates(self) -> list[tuple[int, bool]]:
        if declared := self.config.input.time_column:
            position = names.find(self._lowered, [declared.lower(), "timestamp"])
            if position is None:
                message = f"The rows have no {declared!r}, which `input.time_column` names, and no `timestamp`."
                raise InputError(message, setting="input.time_column")
            return [(position, True)]
        if "timestamp" in self._lowered:
            return [(self._lowered.index("timestamp"), True)]
        found = [self._lowered.index(key) for key in _TIME_KEYS if key in self._lowered][:1]
        found += [at for at, key in enumerate(self.keys) if _OTHER_TIME_KEY.search(names.keyword(key))]
        context = self._context()
        return [(position, False) for position in found if not context.knows(self.keys[position])]

    @cached_property
    def is_declared_long(self) -> bool:
        """A feed whose files are long tables can still be sent plain rows."""
        declared = self.config.input.columns.model_dump(exclude={"quality"}, exclude_none=True).values()
        return not {names.folded(name) for name in declared}.isdisjoint(map(names.folded, self.keys))

    @cached_property
    def may_be_long(self) -> bool:
        """Whether each row could be one reading, with its tag's name in a cell."""
        if len(self.keys) > _MOST_LONG_KEYS:
            return False
        context = self._context()
        return "value" in self._lowered or not any(map(context.knows, self.keys))

    def tags(self, time: int | None) -> Tags:
        if time not in self._tags:
            context = self._context()
            sent = [key for position, key in enumerate(self.keys) if position != time]
            check_names(list(map(context.spelled, sent)), 1, context)
            tags = list(map(context.tag, sent))
            if "" in tags:
                raise InputError("A tag has an empty name. Name it, or leave it out.")
            inputs = tuple(tag for tag in tags if tag != context.target)
            self._tags[time] = Tags(
                inputs=inputs,
                target_at=tuple(at for at in reversed(range(len(tags))) if tags[at] == context.target),
                category_at=tuple(at for at, tag in enumerate(inputs) if tag in context.categories),
            )
        return self._tags[time]


class _Kept:
    """A configuration cannot be hashed. Each entry holds on to its own, so that no other can come to have its id."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, tuple[str, ...]], Keys] = {}
        self._size = 0

    def __call__(self, keys: tuple[str, ...], context: Context) -> Keys:
        found = self._entries.get((id(context.config), keys))
        if found is None or found.known_tags != tuple(context.known_tags):
            found = Keys(keys, context)
            # The constant stands for the configuration, which the entry keeps alive.
            self._size += len(keys) + len(found.known_tags) + sum(map(len, keys)) // 64 + 20
            if self._size > _MOST_KEPT_KEYS:
                self._entries, self._size = {}, 0
            elif max(map(len, keys), default=0) <= MAX_NAME_LENGTH:
                self._entries[id(context.config), keys] = found
        return found


keys_of = _Kept()
