"""Bounds on what one process takes on at once. Past them it refuses, instead of queueing without end."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.requests import Request

from trimtab.base.errors import LimitError
from trimtab_service.core.errors import OverloadedError
from trimtab_service.ingest.limits import MAX_BODY_BYTES
from trimtab_service.settings import Settings

MAX_SETTINGS_BYTES = 2**20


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
    def one(self) -> Iterator[None]:
        self.take()
        try:
            yield
        finally:
            self.give_back()


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self.writes = Slots(settings.max_requests, "requests under way")
        self.streams = Slots(settings.max_streams, "WebSockets and long polls open")
        self.trials = Slots(2, "uploads being tried")
        self._bytes = Slots(2 * MAX_BODY_BYTES, "large requests under way")

    @asynccontextmanager
    async def body(self, request: Request, limit: int = MAX_BODY_BYTES) -> AsyncIterator[bytes]:
        """The request's body, which counts against the process's memory until the block ends."""
        pieces, size = [], 0
        try:
            _check_size(int(request.headers.get("content-length", 0)), limit)
            async for piece in request.stream():
                _check_size(size + len(piece), limit)
                self._bytes.take(len(piece))
                size += len(piece)
                pieces.append(piece)
            pieces = [b"".join(pieces)]
            with self.writes.one():
                yield pieces[0]
        finally:
            self._bytes.give_back(size)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"The body is larger than {limit // 2**20} MB. Send it in parts, as `trimtab replay` does.")
