"""`dataclasses.replace`, at a fifth of its cost. A step of the engine makes dozens of changed copies."""

import dataclasses
from functools import cache
from typing import TYPE_CHECKING, Any

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(old: Any, /, **changes: Any) -> Any:
        if (names := _plain_fields(type(old))) is None or not names.issuperset(changes):
            return dataclasses.replace(old, **changes)
        new, values = object.__new__(type(old)), vars(old)
        # Anything beyond the fields is a cached property of the old one.
        vars(new).update(values if len(values) == len(names) else {name: values[name] for name in names}, **changes)
        return new


@cache
def _plain_fields(kind: Any) -> frozenset[str] | None:
    """None for a class whose instances must go through its `__init__`."""
    if hasattr(kind, "__post_init__") or "__slots__" in vars(kind):
        return None
    return frozenset(field.name for field in dataclasses.fields(kind))
