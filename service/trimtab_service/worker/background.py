"""A process that works beside the service's own."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from typing import Any


class Background:
    """A spawned process of low priority, and a pipe to it. `target` gets its end of the pipe first."""

    def __init__(self, target: Callable[..., None], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_enter, args=(target, theirs, *arguments), daemon=True)
        self._process.start()
        theirs.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def end(self) -> int | None:
        """Returns its exit code."""
        self._process.kill()
        self._process.join()
        return self._process.exitcode


def _enter(target: Callable[..., None], *arguments: Any) -> None:
    # Ctrl-C and a service manager signal the whole group; the parent decides when this ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    try:
        target(*arguments)
    except (EOFError, ConnectionError):
        return  # The parent has gone.
