"""Work on a request's data in a process of its own, which is stopped if it takes too much memory or time.

No count of bytes says what reading them will cost, and a library that runs out of memory takes its process along.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import psutil

from trimtab.base.errors import TrimtabError
from trimtab.feed.allowance import TooCostlyError
from trimtab_service.core.errors import OverloadedError, UnavailableError
from trimtab_service.worker.background import Background

Send = Callable[[bytes], None]
Work = Callable[[Send], None]
"""It must survive pickling. Whatever it sends first also says that it has read its data."""

_SERVICE_MEMORY, _LEAST_MEMORY = 1_850_000_000, 1_150_000_000
"""A job may have what the service's other processes leave of the first, and never less than the second."""
_SPARE_MEMORY = 400 * 2**20
_IDLE_SECONDS = 300
# A spare is not handed out when it is about to end by itself.
_USABLE_SECONDS = _IDLE_SECONDS - 30
_LONGEST_READ_SECONDS = 24
_GLANCE_SECONDS, _GLANCES = 0.02, 50
_FIX = "Send it in parts, as `trimtab replay` does, or as plain CSV."

logger = logging.getLogger(__name__)


class Job:
    def __init__(self, child: Background, work: Work, seconds: float | None, earlier: list["Job"]) -> None:
        self._child, self._process, self._earlier = child, psutil.Process(child.pid), earlier
        self._unsent: Work | None = work
        self._seconds, self._began = seconds, (time.monotonic(), self._cpu_seconds())
        self.has_read = self.finished = False
        self.peak_memory = 0

    def receive(self) -> bytes | None:
        """Empty after a second of silence, so that a client that has left is noticed. None at the end."""
        try:
            if self._unsent:
                self._child.pipe.send(self._unsent)
                self._unsent = None
            for _ in range(_GLANCES):
                if self._child.pipe.poll(_GLANCE_SECONDS):
                    break
                self._check()
            else:
                return b""
            message: bytes | TrimtabError | None = self._child.pipe.recv()
        except (EOFError, OSError):
            raise self._loss() from None
        self.has_read, self.finished = True, not isinstance(message, bytes)
        if isinstance(message, TrimtabError):
            raise message
        return message

    @property
    def memory(self) -> int:
        return _memory(self._process)

    @property
    def seconds_spent(self) -> float:
        """Neither a busy machine nor the use of many cores is the data's fault."""
        return min(time.monotonic() - self._began[0], self._cpu_seconds() - self._began[1])

    def _cpu_seconds(self) -> float:
        with suppress(psutil.NoSuchProcess):
            return sum(self._process.cpu_times()[:2])
        return 0

    def _check(self) -> None:
        own, others = self.memory, sum(job.memory for job in self._earlier)
        self.peak_memory = max(self.peak_memory, own)
        if own + others > _LEAST_MEMORY and _service_memory() > _SERVICE_MEMORY:
            if own > _LEAST_MEMORY:
                raise _too_large()
            raise OverloadedError("The service is busy with other large data. Nothing was stored; try again shortly.")
        if self._seconds is None or self.has_read:
            return
        if self.seconds_spent > self._seconds:
            raise TooCostlyError(f"The data takes too long to read. {_FIX}")
        if time.monotonic() - self._began[0] > _LONGEST_READ_SECONDS:
            raise OverloadedError(f"The machine is too busy to read this much. Nothing was stored. Try again. {_FIX}")

    def _loss(self) -> TrimtabError:
        logger.error("The process that worked on a request's data ended with code %s", self._child.end())
        if self._seconds is not None and not self.has_read:
            return TooCostlyError(f"The data could not be read: it needs too much memory, or is damaged. {_FIX}")
        return UnavailableError("The work ended without a result. The service's log may have the cause.")


class Jobs:
    """A process takes seconds to start, so one is kept for the next job, unless it has been large.

    The next job is then likely to be large too, and what this one has left behind would count against it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: list[Job] = []
        self._spare: Background | None = None
        self._spare_since = 0.0

    @contextmanager
    def running(self, work: Work, seconds_to_read: float | None = None) -> Iterator[Job]:
        with self._lock:
            if self._spare and (not self._spare.alive or time.monotonic() - self._spare_since > _USABLE_SECONDS):
                self.close()
            child, self._spare = self._spare or Background(_serve), None
            job = Job(child, work, seconds_to_read, earlier=[*self._running])
            self._running.append(job)
        try:
            yield job
        finally:
            with self._lock:
                self._running.remove(job)
                is_small = max(job.peak_memory, job.memory) < _SPARE_MEMORY
                if kept := job.finished and self._spare is None and is_small:
                    self._spare, self._spare_since = child, time.monotonic()
            if not kept:
                child.end()

    def close(self) -> None:
        if self._spare:
            self._spare.end()
            self._spare = None


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


def _service_memory() -> int:
    service = psutil.Process()
    return sum(map(_memory, (service, *service.children())))


def _too_large() -> TooCostlyError:
    return TooCostlyError(f"The data needs too much memory. {_FIX}")


def _serve(pipe: Connection) -> None:
    while pipe.poll(_IDLE_SECONDS):
        pipe.send(_outcome(pipe.recv(), pipe.send))


def _outcome(work: Work, send: Send) -> TrimtabError | None:
    try:
        work(send)
    except TrimtabError as error:
        return error
    except MemoryError:
        return _too_large()
    except ConnectionError:
        raise
    except Exception as error:
        logger.exception("The work on a request's data failed")
        return TrimtabError(f"{type(error).__name__}: {str(error)[:300]}")
    return None
