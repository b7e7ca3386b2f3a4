"""Telling a person why the first run after an install is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

COMPILING = "Compiling the numerical code for this machine. That takes about 20 seconds, once after each install."
_listener: ContextVar[Callable[[str], object] | None] = ContextVar("listener", default=None)


@contextmanager
def told_of_compiling(tell: Callable[[str], object]) -> Iterator[None]:
    """Within the block, `tell` gets a message when the first loop has to be compiled."""
    token = _listener.set(tell)
    try:
        yield
    finally:
        _listener.reset(token)


def announce() -> None:
    if tell := _listener.get():
        _listener.set(None)
        tell(COMPILING)
