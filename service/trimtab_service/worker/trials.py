"""Runs the steps of a trial in a process of their own, so that a large file does not slow predictions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

import orjson

from trimtab.base.errors import TrimtabError
from trimtab_service.core.errors import UnavailableError
from trimtab_service.worker.child import Background
from trimtab_service.worker.trial_steps import Step, Trial, run_step

_IDLE_SECONDS = 300
# A spare is not handed out when it is about to end by itself.
_USABLE_SECONDS = _IDLE_SECONDS - 30


class RunningTrial:
    def __init__(self, child: Background, step: Step, trial: Trial) -> None:
        self._child = child
        self._unsent: tuple[Step, Trial] | None = (step, trial)
        self.finished = False

    def next_line(self) -> bytes | None:
        """A blank line after a second of silence, so that a client that has left is noticed. None at the end."""
        try:
            if self._unsent:
                self._child.pipe.send(self._unsent)
                self._unsent = None
            line: bytes | TrimtabError | None = self._child.pipe.recv() if self._child.pipe.poll(1) else b"\n"
        except (EOFError, OSError):
            raise UnavailableError("The trial ended without a result. The service's log may have the cause.") from None
        self.finished = not isinstance(line, bytes)
        if isinstance(line, TrimtabError):
            raise line
        return line


class Trials:
    """A process takes seconds to start, so one is kept for the next step. Used only from the event loop."""

    def __init__(self) -> None:
        self._spare: Background | None = None
        self._spare_since = 0.0

    @contextmanager
    def running(self, step: Step, trial: Trial) -> Iterator[RunningTrial]:
        if self._spare and (not self._spare.alive or time.monotonic() - self._spare_since > _USABLE_SECONDS):
            self.close()
        child, self._spare = self._spare or Background(_serve), None
        running = RunningTrial(child, step, trial)
        try:
            yield running
        finally:
            if running.finished and self._spare is None:
                self._spare, self._spare_since = child, time.monotonic()
            else:
                child.end()

    def close(self) -> None:
        if self._spare:
            self._spare.end()
            self._spare = None


def _serve(pipe: Connection) -> None:
    def say(message: object) -> None:
        pipe.send(orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")

    while pipe.poll(_IDLE_SECONDS):
        try:
            step, trial = pipe.recv()
            run_step(step, trial, say)
            pipe.send(None)
        except TrimtabError as error:
            pipe.send(error)
