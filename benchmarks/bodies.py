"""Big bodies, sent in turn to one service of its own: `python -m benchmarks.bodies [WORD ...]`. Linux only.

Each must be taken or refused within 30 seconds and 2 GB, while /healthz answers. Words choose cases by name.
"""

import gzip
import hashlib
import io
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial

import httpx
import numpy as np
import orjson
import polars as pl
import psutil
import safetensors.numpy
from websockets.sync.client import connect

from benchmarks.common import print_table
from benchmarks.reading import clean, european, history, long
from benchmarks.service.rig import Rig, running
from tests.support.exports import workbook
from trimtab.base import snapshot
from trimtab_service.core.transfer import package

YEAR, MB = 525_600, 10**6
MOST_SECONDS, MOST_MEGABYTES = 30, 2000
_GIVE_UP_SECONDS = 120
_HEAD = 200
"""Rows that a model learns from first, so that it has predictions to make."""


@dataclass(frozen=True)
class Case:
    name: str
    body: Callable[[], bytes]
    route: str = "batches"
    tags: int = 0
    """If the model is fitted first, on this many."""
    copies: int = 1
    at_once: bool = True
    interval: str | None = None


def repeated(start: bytes, item: bytes, end: bytes, megabytes: float) -> Callable[[], bytes]:
    return lambda: start + item * int(megabytes * MB / len(item)) + end


def after_head(rows: int, tags: int, label_every: int = 0) -> pl.DataFrame:
    frame = history(_HEAD + rows, tags)[_HEAD:]
    return (
        frame.with_columns(target=pl.when(pl.int_range(rows) % label_every == 0).then(pl.nth(1)))
        if label_every
        else frame
    )


@cache
def year() -> bytes:
    return clean(after_head(YEAR, 50, 480))


def line_protocol(megabytes: int) -> bytes:
    return b"".join(b"plant a=%d.5,b=2.5 %d\n" % (row % 97, 1_700_000_000 + row) for row in range(megabytes * MB // 30))


def lab_file(results: int) -> bytes:
    return clean(history(results, 1).select(sampled_at=pl.nth(0), result=pl.nth(1)))


def parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def model_file() -> bytes:
    """It has the right checksum, and 40 million empty objects in place of a model."""
    tree = np.frombuffer(repeated(b"[", b"{},", b"{}]", 120)(), np.uint8)
    fields = {"model": "m", "version": 1, "exported_at": "", "frozen": False, "head": 0, "learned": 0}
    header = orjson.dumps({**fields, "config": {"task": "regression"}, "category_names": {}})
    rest = header + b"\n" + safetensors.numpy.save({"tree": tree})
    return f"trimtab-model {package.FORMAT} {snapshot.digest(rest)}\n".encode() + rest


OBJECTS = repeated(b'{"rows":[', b"{},", b"{}]}", 126)
CASES = [
    Case("JSON, `[1],`", repeated(b'{"columns":["a"],"data":[', b"[1],", b"[1]]}", 124)),
    Case("JSON, `{},`", OBJECTS),
    Case("JSON, `{},`, four at once", OBJECTS, copies=4),
    Case("JSON, `{},`, as labels", OBJECTS, "labels"),
    Case("JSON, `{},`, on the new-model page", OBJECTS, "read"),
    Case("JSON, `{},`, 30 light ones at once", repeated(b'{"rows":[', b"{},", b"{}]}", 1), copies=30),
    Case("JSON, `{},`, on four WebSockets", repeated(b'{"rows":[', b"{},", b"{}]}", 16), "stream", copies=4),
    Case("JSON, deep", repeated(b"", b"[", b"", 120)),
    Case("JSON, wide", lambda: b'{"rows":[{%s"a":1}]}' % b"".join(b'"t%d":1,' % tag for tag in range(8 * MB))),
    Case("JSON, bare NaN", repeated(b'{"columns":["a"],"data":[[', b"NaN,", b"1]]}", 120)),
    Case("Line protocol", partial(line_protocol, 125)),
    Case("Line protocol that fits", partial(line_protocol, 16)),
    Case(
        "gzip of short rows",
        lambda: gzip.compress(np.random.default_rng(0).bytes(2 * MB).hex("\n", 512).encode() + b"1,2\n" * 100 * MB, 1),
    ),
    Case(
        "CSV of text",
        lambda: b"a,b\n" + b"".join(b"1,%s\n" % hashlib.md5(b"%d" % row).hexdigest().encode() for row in range(4 * MB)),
    ),
    Case("Workbook", lambda: workbook([[f"t{tag}" for tag in range(50)], *after_head(20_000, 50)[:, 1:].rows()])),
    Case(
        "Parquet of one number",
        lambda: parquet(pl.select(pl.repeat(1.5, 4 * MB).alias(f"t{tag}") for tag in range(24))),
    ),
    Case(
        "Parquet of one long text",
        lambda: parquet(pl.select(a=pl.repeat("x" * 10_000, MB, dtype=pl.Categorical), b=1.0)),
    ),
    Case("A model's file", model_file, "import"),
    Case("Lab results, a million", partial(lab_file, MB), "labels"),
    Case("Lab results that fit", partial(lab_file, 100_000), "labels"),
    Case("Most rows and labels, newest first", lambda: clean(after_head(1_100_000, 29, 11).reverse()), tags=29),
    Case("Most tags", lambda: clean(after_head(16_000, 2000)), tags=2000),
    Case("Long CSV", lambda: long(after_head(90_000, 50)), tags=50, interval="1m"),
    Case("A year of 50 tags", year, tags=50),
    Case("A year of 50 tags, sent twice", year, tags=50, copies=2, at_once=False),
    Case("A year of 50 tags, three at once", year, tags=50, copies=3),
    Case("A year of 50 tags, on a grid", year, tags=50, interval="1m"),
    Case("A year of 50 tags, gzipped", lambda: gzip.compress(year(), 1), tags=50),
    Case("A year of 50 tags, decimal commas and faults", lambda: european(after_head(YEAR, 50))),
    Case("A year of 50 tags, on the new-model page", year, "read"),
]


@dataclass
class Strain:
    megabytes: float = 0
    health_seconds: float = 0


@contextmanager
def watched(rig: Rig) -> Iterator[Strain]:
    strain, done, service = Strain(), threading.Event(), psutil.Process(rig.server.process.pid)

    def memory() -> None:
        while not done.wait(0.03):
            with suppress(psutil.NoSuchProcess):
                resident = sum(each.memory_info().rss for each in (service, *service.children(recursive=True)))
                strain.megabytes = max(strain.megabytes, resident / MB)

    def health() -> None:
        while not done.wait(0.2):
            reply = rig.server.http.get("/healthz").raise_for_status()
            strain.health_seconds = max(strain.health_seconds, reply.elapsed.total_seconds())

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(memory), pool.submit(health)]
        try:
            yield strain
        finally:
            done.set()
        for watcher in watchers:
            watcher.result()


def send(url: str, route: str, body: bytes) -> tuple[int, float, str]:
    """The status, the seconds to the reply's end, and why it was refused."""
    started, problem = time.perf_counter(), {"status": 200, "detail": ""}
    if route == "stream":
        with connect(f"{url.replace('http', 'ws', 1)}/v1/models/big/stream", max_size=None) as socket:
            socket.send(body)
            problem = orjson.loads(socket.recv(_GIVE_UP_SECONDS)).get("error", problem)
    else:
        path = "/dashboard/trial/read" if route == "read" else f"/v1/models/big/{route}"
        reply = httpx.post(url + path, content=body, timeout=_GIVE_UP_SECONDS, trust_env=False)
        if not reply.is_success:
            problem = reply.json()
        elif route == "read":
            problem = orjson.loads(reply.content.splitlines()[-1]).get("error", problem)
    return problem["status"], time.perf_counter() - started, problem["detail"].split(". ")[0][:70]


def measure(rig: Rig, case: Case) -> list[object]:
    body = case.body()
    settings = {"task": "regression", "input": {"timezone": "Europe/Amsterdam", "interval": case.interval}}
    rig.wire.send("PUT", "big", orjson.dumps(settings))
    if case.tags:
        rig.wire.send("POST", "big/batches", clean(history(_HEAD, case.tags).with_columns(target=pl.nth(1))))
        rig.wire.status("big", 600)
    before = rig.cpu_seconds()[1]
    with watched(rig) as strain, ThreadPoolExecutor(case.copies if case.at_once else 1) as pool:
        replies = list(pool.map(partial(send, rig.server.url, case.route), [body] * case.copies))
    cpu, longest = rig.cpu_seconds()[1] - before, max(seconds for _, seconds, _ in replies)
    rig.wire.send("DELETE", "big")
    statuses = sorted({status for status, _, _ in replies})
    within = longest <= MOST_SECONDS and strain.megabytes <= MOST_MEGABYTES and max(statuses) < 500
    figures = f"{longest:.1f}", f"{cpu:.1f}", f"{strain.megabytes:,.0f}", f"{strain.health_seconds:.2f}"
    answer = f"{', '.join(map(str, statuses))} {min(replies)[2]}".strip()
    return [case.name, f"{len(body) / MB:.1f}", answer, *figures, "yes" if within else "NO"]


if __name__ == "__main__":
    chosen = [case for case in CASES if not sys.argv[1:] or any(word in case.name for word in sys.argv[1:])]
    header = ["Body", "MB", "Answer", "Longest, s", "CPU s", "Peak MB, all processes", "Slowest /healthz, s", "Within"]
    with running() as service:
        print_table("Big bodies", header, (measure(service, case) for case in chosen))
