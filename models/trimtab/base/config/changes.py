"""Comparing settings, and laying some over others."""

from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from trimtab.base.config.base import Section

Changes = dict[str, dict[str, JsonValue]]
"""For each dotted key, what it was changed `from` and `to`."""
_BOUNDS = ("params.gains.", "input.ranges.")


def differences(old: Section, new: Section) -> Changes:
    def walk(before: Mapping[str, JsonValue], after: Mapping[str, JsonValue], prefix: str) -> Changes:
        found: Changes = {}
        for key in dict.fromkeys([*before, *after]):
            was, now = before.get(key), after.get(key)
            if isinstance(was, dict) and isinstance(now, dict):
                found |= walk(was, now, f"{prefix}{key}.")
            elif was != now:
                found[f"{prefix}{key}"] = {"from": was, "to": now}
        return found

    return walk(old.model_dump(mode="json"), new.model_dump(mode="json"), "")


def layered(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key. Any other value replaces the one under it.

    >>> layered({"input": {"interval": "1m", "missing": [0]}}, {"input": {"missing": [-9999]}})
    {'input': {'interval': '1m', 'missing': [-9999]}}
    """
    both = (key for key in over if isinstance(over[key], Mapping) and isinstance(under.get(key), Mapping))
    return {**under, **over, **{key: layered(under[key], over[key]) for key in both}}


def in_words(key: str, was: JsonValue, now: JsonValue) -> str:
    """
    >>> in_words("params.gains.TI104", [0, None], [0, 0.05])
    'params.gains.TI104: from at least 0 to between 0 and 0.05'
    >>> in_words("features", ["a", "b"], ["a", "c"])
    'features: with c, without b'
    """
    if isinstance(was, list) and isinstance(now, list) and all(isinstance(item, str) for item in (*was, *now)):
        parts = {"with": [str(x) for x in now if x not in was], "without": [str(x) for x in was if x not in now]}
        said = ", ".join(f"{word} {', '.join(names)}" for word, names in parts.items() if names)
        return f"{key}: {said or 'in another order'}"
    return f"{key}: from {spelled(key, was)} to {spelled(key, now)}"


def spelled(key: str, value: JsonValue) -> str:
    if value in (None, "", [], {}):
        return "not set"
    if isinstance(value, dict):
        parts = (f"{name} {spelled(f'{key}.{name}', part)}" for name, part in value.items() if part is not None)
        return f"({', '.join(parts)})"
    if isinstance(value, list):
        sides = [spelled("", item) for item in value]
        if not key.startswith(_BOUNDS) or len(value) != 2:
            return ", ".join(sides)
        low, high = value
        if low is None or high is None:
            return "open" if low is high else f"at least {sides[0]}" if high is None else f"at most {sides[1]}"
        return f"between {sides[0]} and {sides[1]}"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
