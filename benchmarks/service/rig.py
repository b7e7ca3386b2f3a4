"""A service to measure, a light client for it, and what its processes cost."""

import ctypes
import http.client
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urljoin

import numpy as np
import orjson

from tests.support.processes import TRIMTAB, Process, Server
from tests.support.servers import Postgres, Redis, children, eventually, free_port

TAGS = [f"TI{100 + number}" for number in range(20)]
_START = np.datetime64("2017-07-14T00:00")
_LIBC = ctypes.CDLL(None)
# An idle service takes under a hundredth of a core, and a worker that polls Redis three.
_QUIET_SECONDS, _QUIET_SHARE, _QUIET_SHARE_SCALED = 1.5, 0.02, 0.06


def minutes(numbers: np.ndarray) -> list[str]:
    return np.datetime_as_string(_START + numbers, "s", "UTC").tolist()


class Wire:
    """One kept-alive connection. It costs far less than httpx, which matters on two cores."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=900)
        self._used_at = 0.0

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """`path` is under /v1/models, unless it starts with a slash."""
        if time.monotonic() - self._used_at > 60:
            self._connection.close()  # The server may have.
        self._used_at = time.monotonic()
        self._connection.request(method, urljoin("/v1/models/", path), body, {"Content-Type": "application/json"})
        reply = self._connection.getresponse()
        content = reply.read()
        assert reply.status < 300, content
        return content

    def timed(self, method: str, path: str, body: bytes | None = None) -> float:
        """In milliseconds."""
        started = time.perf_counter()
        self.send(method, path, body)
        return 1000 * (time.perf_counter() - started)

    def status(self, model: str, wait: int = 0) -> Any:
        return orjson.loads(self.send("GET", f"{model}?wait={wait}"))

    def create(self, model: str, labelled: int = 300, wait: int = 600, **settings: object) -> "Feed":
        feed = Feed()
        self.send("PUT", model, orjson.dumps({"task": "regression", **settings}))
        if labelled:
            self.send("POST", f"{model}/batches", feed.batch(labelled, label_every=1))
        self.status(model, wait)
        return feed


class Feed:
    """Twenty correlated tags, a row a minute."""

    def __init__(self) -> None:
        self._random, self._rows = np.random.default_rng(0), 0
        self._mixing = self._random.normal(size=(5, len(TAGS)))

    def batch(self, count: int, label_every: int = 0, as_objects: bool = False) -> bytes:
        causes, numbers = self._random.normal(size=(count, 5)), np.arange(self._rows, self._rows + count)
        x = 100 + causes @ self._mixing + 0.3 * self._random.normal(size=(count, len(TAGS)))
        columns = {
            "timestamp": minutes(numbers),
            **dict(zip(TAGS, x.round(3).T.tolist(), strict=True)),
        }
        if label_every:
            y = causes.sum(axis=1) + np.sin(numbers / 500)
            columns["target"] = np.where(numbers % label_every == 0, y.round(3), np.nan).tolist()
        self._rows += count
        data = list(zip(*columns.values(), strict=True))
        if as_objects:
            return orjson.dumps({"rows": [dict(zip(columns, row, strict=True)) for row in data]})
        return orjson.dumps({"columns": list(columns), "data": data})


@dataclass
class Rig:
    server: Server
    wire: Wire
    storage: dict[str, Any]
    helpers: list[int] = field(default_factory=list)
    """The workers, PostgreSQL and Redis."""

    def cpu_seconds(self) -> np.ndarray:
        """Of the API process, and of everything."""
        api = self.server.process.pid
        return np.array(
            [cpu_seconds(api), sum(cpu_seconds(pid) for root in (api, *self.helpers) for pid in family(root))]
        )

    def settle(self, *models: str) -> None:
        """Wait until the models have nothing pending, and whatever the service does unasked has ended too."""
        for model in models:
            assert self.wire.status(model, 600)["pending"] == 0
        while True:
            before = self.cpu_seconds()[1]
            time.sleep(_QUIET_SECONDS)
            if (
                self.cpu_seconds()[1] - before
                < (_QUIET_SHARE_SCALED if self.helpers else _QUIET_SHARE) * _QUIET_SECONDS
            ):
                return

    def megabytes(self, *, heap_only: bool = False) -> list[float]:
        """Resident in the API process, and in the largest of its children."""
        api, *others = (megabytes(pid, heap_only) for pid in family(self.server.process.pid))
        return [round(api), round(max(others, default=0))]

    def stored_bytes(self) -> int:
        """Of the SQLite file, with the pages that are free for reuse, once its write-ahead log is folded in."""
        with closing(sqlite3.connect(self.storage["data_dir"] / "trimtab.db")) as database:
            return database.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]


def family(pid: int) -> list[int]:
    return [pid, *(descendant for child in children(pid) for descendant in family(child))]


def cpu_seconds(pid: int) -> float:
    """Including the children that have ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        # /proc counts in hundredths of a second, which is too coarse for a few requests.
        clock = ctypes.c_int()
        if _LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
            raise ProcessLookupError(pid)
        return time.clock_gettime(clock.value) + sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")
    except (FileNotFoundError, ProcessLookupError):
        return 0.0  # It has just ended, and counts with its parent.


def megabytes(pid: int, heap_only: bool) -> float:
    """The kernel takes back pages of mapped files when it likes, which would hide a leak in a long run."""
    resident, of_files = map(int, Path(f"/proc/{pid}/statm").read_text().split()[1:3])
    return (resident - of_files if heap_only else resident) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def running(scaled: bool = False, workers: int = 1, executable: str = TRIMTAB) -> Iterator[Rig]:
    with ExitStack() as stack:
        storage: dict[str, Any] = {"data_dir": Path(stack.enter_context(TemporaryDirectory()))}
        helpers = []
        if scaled:
            postgres, redis = Postgres(), Redis()
            stack.callback(postgres.remove)
            stack.callback(redis.stop)
            storage = {"database_url": postgres.new_url(), "redis_url": redis.new_url()}
            started = (Process("worker", executable=executable, **storage) for _ in range(workers))
            helpers = [postgres, redis, *map(stack.enter_context, started)]
        server = stack.enter_context(Server(executable=executable, **storage))
        yield Rig(server, Wire(server.port), storage, [helper.process.pid for helper in helpers])


@contextmanager
def peer(module: str, **variables: str) -> Iterator[tuple[int, Wire]]:
    """The `app` of a module here, on uvicorn. Gives its process id and a connection."""
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.service.{module}:app", "--port", str(port)]
    command += ["--log-level", "warning", "--timeout-keep-alive", "600"]
    with subprocess.Popen(command, env=os.environ | variables) as process:
        try:
            eventually(lambda: Wire(port).send("GET", "/openapi.json"), ignoring=ConnectionError)
            yield process.pid, Wire(port)
        finally:
            process.terminate()


def name_of(scaled: bool) -> str:
    return "PostgreSQL and Redis" if scaled else "embedded"


def percentiles(milliseconds: list[float]) -> np.ndarray:
    return np.percentile(milliseconds, [50, 95])
