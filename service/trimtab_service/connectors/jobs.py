"""Each source and sink works in a thread of its own, so that one which fails or hangs stops no other."""

import random
import threading
from abc import ABC, abstractmethod
from contextlib import suppress

from tenacity import RetryCallState, RetryError, Retrying, retry_if_not_exception_type

from trimtab_service.client import is_away
from trimtab_service.connectors.errors import explained
from trimtab_service.connectors.funnel import StoppedError
from trimtab_service.connectors.report import Report

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
# With --once. A service that restarts gets about half a minute.
_TRIES, _TRIES_FOR_THE_SERVICE = 3, 7


class Job(ABC):
    report: Report
    rest_seconds: float = 1
    """The pause when there is nothing to do."""

    @abstractmethod
    def step(self) -> bool:
        """Do one piece of work, and say whether there is more right now."""

    @abstractmethod
    def check(self) -> str:
        """Try everything and move nothing. Says what it found."""

    def close(self) -> None:  # noqa: B027
        """Let go of the plant's systems."""


def run_job(job: Job, stop: threading.Event, *, once: bool) -> None:
    def note(attempt: RetryCallState) -> None:
        job.report.failed(job, explained(_error_of(attempt)))

    def is_hopeless(attempt: RetryCallState) -> bool:
        return once and attempt.attempt_number >= (_TRIES_FOR_THE_SERVICE if is_away(_error_of(attempt)) else _TRIES)

    def step() -> bool:
        if stop.is_set():
            raise StoppedError
        return job.step()

    def pause(seconds: float) -> None:
        stop.wait(seconds)

    retrying = Retrying(
        retry=retry_if_not_exception_type(StoppedError),
        after=note,
        stop=is_hopeless,
        wait=lambda attempt: pause_after(attempt.attempt_number),
        sleep=pause,
    )
    try:
        with suppress(StoppedError, RetryError):
            while True:
                more = retrying(step)
                job.report.worked(job)
                if not more and (once or stop.wait(job.rest_seconds)):
                    return
    finally:
        with suppress(Exception):
            job.close()


def pause_after(failures: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE) * random.uniform(0.8, 1)


def _error_of(attempt: RetryCallState) -> Exception:
    error = attempt.outcome and attempt.outcome.exception()
    assert isinstance(error, Exception)
    return error
