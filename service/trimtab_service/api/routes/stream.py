"""The WebSocket. It reads the same log as polling, a page at a time, so a slow client holds no backlog in memory."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import orjson
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from trimtab.errors import InputError, TrimtabError
from trimtab_service.api.context import Call, call_of, json_object
from trimtab_service.api.problems import problem_of, problem_response
from trimtab_service.api.waiting import next_change
from trimtab_service.core import label, polling, predict
from trimtab_service.core.errors import NotFoundError
from trimtab_service.core.model import NAME_PATTERN, look_up

router = APIRouter()
_PAGE = 500
_LABEL_FIELDS = {"timestamp", "row", "value", "sample_id"}
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013


@router.websocket("/v1/models/{name}/stream")
async def stream(socket: WebSocket, name: str, after: str = polling.NOW) -> None:
    try:
        call = await call_of(socket, "read")
        if not re.fullmatch(NAME_PATTERN, name):
            raise NotFoundError("There is no such model.")
        model_id, cursor = (await call.run(look_up, name)).id, await call.run(polling.pinned, name, after)
        call.shared.capacity.streams.take()
    except TrimtabError as error:
        await socket.send_denial_response(problem_response(error))
        return
    try:
        await socket.accept()
        session = _Session(socket, call, name)
        tasks = [asyncio.create_task(session.push(model_id, cursor or "")), asyncio.create_task(session.take())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        for task in done:
            # RuntimeError is how a send fails once the socket has closed.
            with suppress(WebSocketDisconnect, RuntimeError):
                task.result()
    finally:
        call.shared.capacity.streams.give_back()


class _Session:
    def __init__(self, socket: WebSocket, call: Call, name: str) -> None:
        self._socket, self._call, self._name = socket, call, name

    async def _send(self, message: dict[str, Any]) -> None:
        await self._socket.send_text(orjson.dumps(message).decode())

    async def push(self, model_id: int, cursor: str) -> None:
        with self._call.shared.changes.watching(model_id) as changed:
            try:
                while True:
                    # Asked each time, so that revoking a key ends its streams.
                    await call_of(self._socket, "read")
                    messages, cursor = await self._call.run(polling.stream_page, self._name, cursor, _PAGE)
                    for message in messages:
                        await self._send(message)
                    if not messages:
                        await next_change(changed)
            except TrimtabError as error:
                problem = problem_of(error)
                await self._send({"type": "error", "error": problem})
                await self._socket.close(_TRY_AGAIN_LATER if problem["status"] == 503 else _POLICY_VIOLATION)

    async def take(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            reply: dict[str, Any] = {}
            try:
                (await call_of(self._socket, "read")).caller.require("write")
                given = json_object(message.get("bytes") or message.get("text") or "")
                reply["id"], kind = given.pop("id", None), given.pop("type", None) or _kind_of(given)
                if kind not in ("batch", "labels"):
                    raise InputError('The "type" of a message is "batch" or "labels".')
                with self._call.shared.capacity.writes.one():
                    post = predict.post_batch if kind == "batch" else label.post_labels
                    reply |= {"type": "accepted", **await self._call.run(post, self._name, _json(given))}
            except TrimtabError as error:
                reply |= {"type": "error", "error": problem_of(error)}
            await self._send(reply if isinstance(reply.get("id"), str | int) else reply | {"id": None})


def _kind_of(given: dict[str, Any]) -> str:
    """For a message that is only the body of a POST."""
    match given:
        case {"values": list()}:
            return "labels"
        case {"rows": [{"value": _} as first, *_]} if first.keys() <= _LABEL_FIELDS:
            return "labels"
    return "batch"


def _json(given: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(given)
    except orjson.JSONEncodeError:
        raise InputError("The message is nested too deeply.") from None
