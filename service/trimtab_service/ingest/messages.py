"""JSON that must be one object: settings, and a WebSocket's message."""

from dataclasses import dataclass
from typing import Any

import orjson

from trimtab.base.errors import InputError
from trimtab_service.ingest.data import Data
from trimtab_service.ingest.labels import holds_labels


@dataclass(frozen=True, kw_only=True)
class Message:
    id: str | int | None
    kind: str = ""
    body: bytes = b""
    """As it would be posted."""
    complaint: str = ""
    """Why it cannot be. This is not raised, because the answer must repeat the id."""


def json_object(text: bytes | str) -> dict[str, Any]:
    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"The JSON is malformed: {error}.") from None
    if not isinstance(given, dict):
        raise InputError("The JSON must be one object, in curly brackets.")
    return given


def open_message(data: Data) -> Message:
    given = json_object(bytes(data))
    sent_id = given.pop("id", None)
    id_ = sent_id if isinstance(sent_id, str | int) else None
    kind = given.pop("type", None) or ("labels" if holds_labels(given) else "batch")
    if kind not in ("batch", "labels"):
        return Message(id=id_, complaint='The "type" of a message is "batch" or "labels".')
    try:
        return Message(id=id_, kind=kind, body=orjson.dumps(given))
    except orjson.JSONEncodeError:
        return Message(id=id_, complaint="The message is nested too deeply.")
