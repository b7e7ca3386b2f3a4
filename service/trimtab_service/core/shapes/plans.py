"""What a change does, as the API gives it."""

from pydantic import JsonValue
from typing_extensions import TypedDict

from trimtab.base.config.changes import Changes, in_words, spelled
from trimtab_service.core.shapes import documented

SettingChange = TypedDict("SettingChange", {"key": str, "from": JsonValue, "to": JsonValue, "text": str})


@documented
class ShownPlan(TypedDict):
    settings: list[SettingChange]
    """Those that change."""
    effects: list[str]
    """What follows from the change."""


def listed(changes: Changes) -> list[SettingChange]:
    return [
        {"key": key, "from": change["from"], "to": change["to"], "text": in_words(key, change["from"], change["to"])}
        for key, change in changes.items()
        # An algorithm brings its settings with it, also the empty ones.
        if spelled(key, change["from"]) != "not set" or spelled(key, change["to"]) != "not set"
    ]
