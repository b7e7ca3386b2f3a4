"""Numba's cache on disk, made safe across upgrades.

Numba compiles a function's constants and callees into it, but checks only the function's own file for changes.
"""

import hashlib
import inspect
import pickle
from collections.abc import Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

from numba.core.caching import FunctionCache

from trimtab.base import compiling


class Cache(FunctionCache):  # type: ignore[misc]
    """An entry is also keyed by all that the function reaches in other files."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (found := super().load_overload(signature, context)) is None:
            compiling.announce()
        return found

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        function = self._py_func
        reached = _reached(function.__globals__, _names(function.__code__), set())
        return (*super()._index_key(signature, codegen), hashlib.sha256(b"".join(reached)).hexdigest())


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*code.co_names, *inner]


def _reached(namespace: Mapping[str, Any], names: list[str], seen: set[object]) -> Iterator[bytes]:
    for value in (namespace[name] for name in names if name in namespace):
        if isinstance(value, ModuleType):
            if _is_ours(value.__name__) and vars(value) is not namespace:
                yield from _reached(vars(value), names, seen)
        elif not callable(value):
            yield pickle.dumps(value)
        elif _is_ours(getattr(value, "__module__", "")) and value not in seen:
            seen.add(value)
            yield inspect.getsource(getattr(value, "py_func", value)).encode()
            if function := getattr(value, "py_func", None):
                yield pickle.dumps(function.__defaults__)
                yield from _reached(function.__globals__, _names(function.__code__), seen)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "trimtab"
