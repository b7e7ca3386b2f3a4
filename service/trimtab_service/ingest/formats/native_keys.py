"""What the keys of a native body stand for. A plant sends the same keys every minute, so this is worked out once."""

from dataclasses import dataclass
from functools import cached_property

from trimtab.base.errors import InputError, Warnings
from trimtab.base.limits import MAX_NAME_LENGTH
from trimtab_service.ingest import names
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.layout.column_names import check_names
from trimtab_service.ingest.layout.times.json_keys import TimeKeys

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

    @cached_property
    def time_keys(self) -> TimeKeys:
        return TimeKeys(self.keys, self._context())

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
