"""Lets long polls and WebSockets sleep until a model changes."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

_Result = TypeVar("_Result")
# Another replica's wake-up can be lost, so SQL is asked this often anyway.
_POLL_SECONDS = 1.0


class Changes:
    def __init__(self) -> None:
        self._watchers: dict[int, set[asyncio.Event]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self.draining = False

    def notify(self, model_id: int, urgent: bool = False) -> None:
        """Safe from any thread."""
        if self._loop is not None and model_id in self._watchers:
            self._loop.call_soon_threadsafe(self._wake, model_id)

    def _wake(self, model_id: int) -> None:
        for event in self._watchers.get(model_id, ()):
            event.set()

    @contextmanager
    def watching(self, model_id: int) -> Iterator[asyncio.Event]:
        self._loop, event = asyncio.get_running_loop(), asyncio.Event()
        self._watchers.setdefault(model_id, set()).add(event)
        try:
            yield event
        finally:
            self._watchers[model_id].remove(event)
            if not self._watchers[model_id]:
                del self._watchers[model_id]

    async def until(
        self, model_id: int, seconds: float, read: Callable[[], _Result], enough: Callable[[_Result], object]
    ) -> _Result:
        """Read again after each change, until the result is enough or the time is up."""
        deadline = time.monotonic() + seconds
        with self.watching(model_id) as changed:
            while True:
                result = await run_in_threadpool(read)
                left = deadline - time.monotonic()
                if enough(result) or left <= 0 or self.draining:
                    return result
                await next_change(changed, left)


async def next_change(changed: asyncio.Event, most: float = _POLL_SECONDS) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(changed.wait(), min(most, _POLL_SECONDS))
    changed.clear()
