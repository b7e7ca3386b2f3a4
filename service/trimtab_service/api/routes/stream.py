"""The WebSockets. They read the same log as polling, a page at a time, so a slow client holds no backlog in memory."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress

import orjson
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.concurrency import run_in_threadpool

from trimtab.base.config import NAME_PATTERN
from trimtab.base.errors import InputError
from trimtab_service.api import posting
from trimtab_service.api.context import Call, call_of
from trimtab_service.api.problems import problem_of, problem_response
from trimtab_service.api.waiting import next_change
from trimtab_service.core.errors import NotFoundError
from trimtab_service.core.feeds.locking import Sender
from trimtab_service.core.feeds.setup import Address, read_setup
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.queries.histories import stream_page
from trimtab_service.core.queries.predictions import NOW, pinned
from trimtab_service.core.service import Service
from trimtab_service.ingest.messages import open_message
from trimtab_service.storage.records import Model
from trimtab_service.worker.bodies import Body, decode

router = APIRouter()
_PAGE = 500
_POLICY_VIOLATION, _INTERNAL_ERROR, _TRY_AGAIN_LATER = 1008, 1011, 1013
_REASON_BYTES = 120


@router.websocket("/v1/models/{name}/stream")
async def stream(socket: WebSocket, name: str, after: str = NOW) -> None:
    await _serve(socket, Address("model", name), after)


@router.websocket("/v1/feeds/{feed}/stream")
async def feed_stream(socket: WebSocket, feed: str) -> None:
    """It follows the models that the feed has when it opens. To resume, use a model's own stream."""
    await _serve(socket, Address("feed", feed), NOW)


async def _serve(socket: WebSocket, address: Address, after: str) -> None:
    try:
        call = await call_of(socket, "read")
        followed = await call.run(_followed, address, after)
        call.shared.capacity.streams.take()
    except Exception as error:
        await socket.send_denial_response(problem_response(error))
        return
    try:
        await socket.accept()
        session = _Session(socket, call, address)
        tasks = [asyncio.create_task(work) for work in (session.take(), *(session.push(*each) for each in followed))]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        for task in done:
            # RuntimeError is how a send fails once the socket has closed.
            with suppress(WebSocketDisconnect, RuntimeError):
                task.result()
    finally:
        call.shared.capacity.streams.give_back()


def _followed(service: Service, address: Address, after: str) -> list[tuple[Model, str]]:
    if not re.fullmatch(NAME_PATTERN, address.name):
        raise NotFoundError(f"There is no such {address.kind}.")
    models = [look_up(service, address.name).model] if address.kind == "model" else read_setup(service, address).models
    return [(model, pinned(service, model.name, after) or "") for model in models]


class _Session:
    """Whatever goes wrong is told in the words that HTTP would use."""

    def __init__(self, socket: WebSocket, call: Call, address: Address) -> None:
        self._socket, self._call, self._address = socket, call, address

    async def _send(self, message: Mapping[str, object]) -> None:
        await self._socket.send_text(orjson.dumps(message).decode())

    async def push(self, model: Model, cursor: str) -> None:
        whose = {"model": model.name} if self._address.kind == "feed" else {}
        with self._call.shared.changes.watching(model.id) as changed:
            while True:
                try:
                    # Asked each time, so that revoking a key ends its streams.
                    await call_of(self._socket, "read")
                    messages, cursor = await self._call.run(stream_page, model.name, cursor, _PAGE)
                except Exception as error:
                    return await self._close(error)
                for message in messages:
                    await self._send({**message, **whose})
                if not messages:
                    await next_change(changed)

    async def _close(self, error: Exception) -> None:
        problem = problem_of(error)
        await self._send({"type": "error", "error": problem})
        code = {503: _TRY_AGAIN_LATER, 500: _INTERNAL_ERROR}.get(problem["status"], _POLICY_VIOLATION)
        await self._socket.close(code, problem["detail"].encode()[:_REASON_BYTES].decode(errors="ignore"))

    async def take(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            echo: dict[str, object] = {"id": None}
            try:
                (await call_of(self._socket, "read")).caller.require("send")
                capacity, sender = self._call.shared.capacity, Sender(who=self._call.actor("").name)
                async with capacity.message(message.get("bytes") or (message.get("text") or "").encode()) as body:
                    opened = await run_in_threadpool(decode, body, open_message)
                echo["id"] = opened.id
                if opened.complaint:
                    raise InputError(opened.complaint)
                async with capacity.message(opened.body) as body:
                    reply = await self._call.run(_post, self._address, opened.kind, body, sender)
                text = orjson.dumps({**echo, "type": "accepted"})[:-1] + b"," + reply[1:]
            except Exception as error:
                text = orjson.dumps({**echo, "type": "error", "error": problem_of(error)})
            await self._socket.send_text(text.decode())


def _post(service: Service, address: Address, kind: str, body: Body, sender: Sender) -> bytes:
    if kind == "batch":
        return b"".join(posting.batch_reply(posting.post_batch(service, address, body, None, sender), address))
    post = posting.post_labels if address.kind == "model" else posting.post_lab_file
    return orjson.dumps(post(service, address.name, body, sender))
