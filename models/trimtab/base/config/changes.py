"""Comparing settings, and laying some over others."""

from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from trimtab.base.config.base import Section

Changes = dict[str, dict[str, JsonValue]]
"""For each dotted key, what it was changed `from` and `to`."""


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
