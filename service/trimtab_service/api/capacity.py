"""Bounds on what one process takes on at once. Past them it refuses, instead of queueing without end."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
)
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from trimtab.base.errors import LimitError
from trimtab_service.core.errors import OverloadedError, UnavailableError
from trimtab_service.ingest.limits import MAX_BODY_BYTES
from trimtab_service.ingest.weight import LIGHT_BYTES, is_light
from trimtab_service.settings import Settings
from trimtab_service.worker.bodies import Body, Spooled
from trimtab_service.worker.jobs import Jobs

logger = logging.getLogger(__name__)
MAX_SETTINGS_BYTES = 2**20
SECONDS_TO_WAIT, SECONDS_TO_READ = 5, 12
_SMALL_BYTES = 64 * 2**10
"""Live readings come in less, and never wait for a turn."""


class SizeLimit(NamedTuple):
    most_bytes: int
    what: str
    fix: str = ""

    def check(self, size: int) -> None:
        if size > self.most_bytes:
            raise LimitError(f"{self.what} is larger than {self.most_bytes // 2**20} MB. {self.fix}".strip())


_ANY_BODY = SizeLimit(MAX_BODY_BYTES, "The body", "Send it in parts, as `trimtab replay` does.")
_SETTINGS = SizeLimit(MAX_SETTINGS_BYTES, "The body")


class Slots:
    """Used only from the event loop, so it needs no lock."""

    def __init__(self, size: int, what: str) -> None:
        self._free, self._what = size, what

    def take(self, count: int = 1) -> None:
        if count > self._free:
            raise OverloadedError(f"The service has too many {self._what}. Nothing was stored; try again shortly.")
        self._free -= count

    def give_back(self, count: int = 1) -> None:
        self._free += count

    @contextmanager
    def taking(self, count: int) -> Iterator[None]:
        self.take(count)
        try:
            yield
        finally:
            self.give_back(count)

    def one(self) -> AbstractContextManager[None]:
        return self.taking(1)


class Capacity:
    def __init__(self, settings: Settings, jobs: Jobs) -> None:
        self.writes = Slots(settings.max_requests, "requests under way")
        self.streams = Slots(settings.max_streams, "WebSockets and long polls open")
        self.trials = Slots(2, "uploads being tried")
        self._jobs = jobs
        self._in_memory = Slots(128 * LIGHT_BYTES, "requests under way")
        self._on_disk = Slots(4 * MAX_BODY_BYTES, "large requests under way")
        self._light_turns, self._heavy_turn = asyncio.Semaphore(4), asyncio.Semaphore(1)

    @asynccontextmanager
    async def body(self, request: Request, limit: SizeLimit = _ANY_BODY) -> AsyncIterator[Body]:
        """The request's body, once it is its turn. Others may wait until the block ends."""
        limit.check(int(request.headers.get("content-length", 0)))
        async with self._admitted(request.stream(), limit) as body:
            yield body

    def message(self, data: bytes) -> AbstractAsyncContextManager[Body]:
        """Likewise for a WebSocket's message."""

        async def pieces() -> AsyncIterator[bytes]:
            for start in range(0, len(data), LIGHT_BYTES):
                yield data[start : start + LIGHT_BYTES]

        return self._admitted(pieces(), _ANY_BODY)

    async def settings(self, request: Request) -> bytes:
        _SETTINGS.check(int(request.headers.get("content-length", 0)))
        with self._holding() as held:
            async for piece in request.stream():
                held.add(piece)
                _SETTINGS.check(len(held.data))
            with self.writes.one():
                return bytes(held.data)

    @contextmanager
    def _holding(self) -> Iterator["_Held"]:
        held = _Held(self._in_memory)
        try:
            yield held
        finally:
            held.take()

    @asynccontextmanager
    async def _admitted(self, pieces: AsyncIterator[bytes], limit: SizeLimit) -> AsyncIterator[Body]:
        with ExitStack() as until_done:
            held, size = until_done.enter_context(self._holding()), 0
            path: Path | None = None

            async def spool() -> Path:
                until_done.enter_context(self._on_disk.taking(len(held.data)))
                try:
                    file = path or Path(until_done.enter_context(TemporaryDirectory(prefix="trimtab-")), "body")
                    await run_in_threadpool(_append, file, held.take())
                except OSError as error:
                    logger.error("A body could not be written to the temporary folder: %s", error)
                    raise UnavailableError("The service has no room for a large body just now.") from None
                return file

            async for piece in pieces:
                limit.check(size := size + len(piece))
                held.add(piece)
                if len(held.data) > LIGHT_BYTES:
                    path = await spool()
            data = bytes(held.data)
            body = data if path is None and is_light(data) else Spooled(await spool(), self._jobs, SECONDS_TO_READ)
            until_done.enter_context(self.writes.one())
            if isinstance(body, Spooled) or size > _SMALL_BYTES:
                turns = self._heavy_turn if isinstance(body, Spooled) else self._light_turns
                await _wait_for(turns)
                until_done.callback(turns.release)
            yield body


class _Held:
    """Bytes that count against the process's memory."""

    def __init__(self, room: Slots) -> None:
        self._room, self.data = room, bytearray()

    def add(self, piece: bytes) -> None:
        self._room.take(len(piece))
        self.data += piece

    def take(self) -> bytearray:
        data, self.data = self.data, bytearray()
        self._room.give_back(len(data))
        return data


async def _wait_for(turns: asyncio.Semaphore) -> None:
    try:
        async with asyncio.timeout(SECONDS_TO_WAIT):
            await turns.acquire()
    except TimeoutError:
        raise OverloadedError(
            "The service is busy with another large body. Nothing was stored; try again shortly."
        ) from None


def _append(path: Path, data: bytearray) -> None:
    with path.open("ab") as file:
        file.write(data)
