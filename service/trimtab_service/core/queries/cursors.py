"""Opaque places in a model's histories."""

import base64
import re

from trimtab.base.errors import InputError
from trimtab_service.core.errors import ExpiredError
from trimtab_service.storage.records import Model
from trimtab_service.storage.stats import Restore

STREAM, LABELS, VERSIONS = "s", "l", "v"
"""A stream cursor holds a row and a record number, so that polling and the WebSocket can hand over to each other."""


def encode(model: Model, kind: str, first: int, second: int = 0) -> str:
    """It also names the last restore, because the same numbers may stand for other rows after one."""
    era = f".{model.stats.restores[-1]['at']}" if model.stats.restores else ""
    return base64.urlsafe_b64encode(f"{kind}{model.id}.{first}.{second}{era}".encode()).decode().rstrip("=")


def decode(cursor: str | None, model: Model, kind: str) -> tuple[int, int]:
    if not cursor:
        return 0, 0
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        text = ""
    parts = re.fullmatch(rf"{kind}([0-9]{{1,10}})\.([0-9]{{1,15}})\.([0-9]{{1,15}})(?:\.([0-9]{{1,19}}))?", text)
    if parts is None:
        raise InputError("`after` is not a cursor of this route. Pass the `next` of an earlier reply, or leave it out.")
    if int(parts[1]) != model.id:
        raise ExpiredError("This cursor is of another model, or of one that was deleted. Start again without `after`.")
    first, second = int(parts[2]), int(parts[3])
    end = _end_of_era(model, int(parts[4] or 0))
    if (
        end is None
        or first > {STREAM: end["rows"], LABELS: end["head"], VERSIONS: end["versions"]}[kind]
        or second > end["records"]
    ):
        raise ExpiredError("This cursor lies beyond a backup that was restored since. Start again without `after`.")
    return first, second


def extent(model: Model, now: int) -> Restore:
    """How far the model's histories reach."""
    return Restore(at=now, rows=model.stats.rows, records=model.records, head=model.head, versions=model.last_version)


def _end_of_era(model: Model, era: int) -> Restore | None:
    ends = [*model.stats.restores, extent(model, 0)]
    return dict(zip([0, *(restore["at"] for restore in model.stats.restores)], ends, strict=True)).get(era)
