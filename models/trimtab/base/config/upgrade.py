"""Settings that an earlier release wrote out. They live on in users' files and scripts, which must still be taken."""

from collections.abc import Mapping
from typing import Any

_REMOVED_KEYS = frozenset({"edition", "monitoring"})


def without_removed_keys(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    return {key: value for key, value in given.items() if key not in _REMOVED_KEYS}
