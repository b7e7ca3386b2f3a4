"""Opaque places in a model's histories."""

import base64
import re

from trimtab.errors import InputError
from trimtab_service.core.errors import ExpiredError

STREAM, LABELS, VERSIONS = "s", "l", "v"
"""A stream cursor holds a row and a record number, so that polling and the WebSocket can hand over to each other."""


def encode(model_id: int, kind: str, first: int, second: int = 0) -> str:
    return base64.urlsafe_b64encode(f"{kind}{model_id}.{first}.{second}".encode()).decode().rstrip("=")


def decode(cursor: str | None, model_id: int, kind: str) -> tuple[int, int]:
    if not cursor:
        return 0, 0
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        text = ""
    parts = re.fullmatch(rf"{kind}([0-9]{{1,10}})\.([0-9]{{1,15}})\.([0-9]{{1,15}})", text)
    if parts is None:
        raise InputError("`after` is not a cursor of this route. Pass the `next` of an earlier reply, or leave it out.")
    if int(parts[1]) != model_id:
        raise ExpiredError("This cursor is of another model, or of one that was deleted. Start again without `after`.")
    return int(parts[2]), int(parts[3])
