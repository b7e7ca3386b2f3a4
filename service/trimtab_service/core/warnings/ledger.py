"""The one record of a model's warnings: since when each stands, who has seen or shelved it, and who has been told.

Whether a warning stands is always worked out afresh. The ledger follows that, so a step that is missed is made up for.
"""

from collections.abc import Iterable, Sequence

from trimtab.base.adapter import Note
from trimtab.warnings.catalogue import Situation, is_about_readings
from trimtab.warnings.watch import Change
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.core.shapes.status import Attention
from trimtab_service.core.warnings.attention import item_of, warnings_among
from trimtab_service.core.warnings.outbox import CLEARED, notify
from trimtab_service.storage import histories, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.stats import OpenWarning

_HISTORY = "warnings"
_MOST_SPANS = 500


def enter(service: Service, locked: LockedModel, changes: Iterable[Change]) -> None:
    """Open and close what rows and labels brought about, each at its own place.

    Only `follow` tells of an opening, so a warning that came and went within these changes calls nobody.
    """
    for change in changes:
        is_open = change.finding.key in locked.model.stats.warnings
        if change.opened and not is_open and not change.finding.has_live_rule:
            _open(locked, item_of(change.finding, Situation()), change.place)
        elif is_open and not change.opened:
            _close(service, locked, change.finding.key, change.place)


def is_behind(model: Model, items: Sequence[Attention], now: int) -> bool:
    stats, standing = model.stats, warnings_among(items)
    return (
        standing.keys() != stats.warnings.keys()
        or any(shelf["until"] <= now for shelf in stats.shelves.values())
        or any(_is_to_be_told(model, item) for item in standing.values())
    )


def follow(service: Service, locked: LockedModel, items: Sequence[Attention]) -> None:
    """Open and close warnings to match `items`, and tell of those that nobody has been told of."""
    stats, standing = locked.model.stats, warnings_among(items)
    stats.shelves = {key: shelf for key, shelf in stats.shelves.items() if shelf["until"] > locked.now}
    for key in [key for key in stats.warnings if key not in standing]:
        _close(service, locked, key, None)
    for key, item in standing.items():
        if key not in stats.warnings:
            _open(locked, item, stats.last_place or 0)
        if _is_to_be_told(locked.model, item):
            stats.warnings[key]["notified"] = True
            _tell(service, locked, key, stats.warnings[key], item)


def warned_spans(connection: Connection, model: Model, low: int, high: int) -> list[tuple[int, int]]:
    """When a warning stood, between two places."""
    closed = histories.newest_of_kind(connection, model.id, "warning_closed", low, FAR, _MOST_SPANS)
    spans = [(entry.data["opened_place"], entry.place) for entry in closed]
    spans += [(one["place"], high) for one in model.stats.warnings.values()]
    return sorted((max(first, low), min(last, high)) for first, last in spans if first <= high)


def _open(locked: LockedModel, item: Attention, place: int) -> None:
    warning = locked.model.stats.warnings[item["key"]] = OpenWarning(
        code=item["code"],
        tag=item.get("tag"),
        severity=item["severity"],
        message=item["message"],
        opened_at=locked.now,
        place=place,
        notified=False,
    )
    locked.journal.record(_HISTORY, {"kind": "warning_opened", **_described(item["key"], warning)}, place)


def _close(service: Service, locked: LockedModel, key: str, place: int | None) -> None:
    was = locked.model.stats.warnings.pop(key)
    entry = {"kind": "warning_closed", **_described(key, was), "opened_place": was["place"]}
    locked.journal.record(_HISTORY, entry, place)
    if was["notified"]:
        _tell(service, locked, key, was, None)


def _tell(service: Service, locked: LockedModel, key: str, warning: OpenWarning, opened: Attention | None) -> None:
    """Of what the models of a feed have in common, the first tells that it has come, and the last that it has gone."""
    model, config = locked.model, locked.model.settings
    feed = config.feed if is_about_readings(warning["code"]) and warning["tag"] != config.target else None
    readers = models.on_feed(locked.connection, model.feed_id) if feed else []
    theirs = (each.stats.warnings.get(key) for each in readers if each.id != model.id)
    if not any(one and one["notified"] for one in theirs):
        problem, action = (opened["message"], opened["action"]) if opened else (warning["message"], "")
        severity = warning["severity"] if opened else CLEARED
        notify(service, locked, subject=feed or model.name, severity=severity, problem=problem, action=action)


def _described(key: str, warning: OpenWarning) -> Note:
    return {
        "key": key,
        "code": warning["code"],
        "tag": warning["tag"],
        "severity": warning["severity"],
        "message": warning["message"],
    }


def _is_to_be_told(model: Model, item: Attention) -> bool:
    """Nobody is called to a model that is still being set up, or about a warning that is shelved."""
    stats = model.stats
    is_new = stats.adopted_results is not None or (item["code"] == "no_predictor" and not model.version)
    return not (is_new or item["key"] in stats.shelves or stats.warnings[item["key"]]["notified"])
