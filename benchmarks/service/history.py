"""What an engineer waits for: backtests, loading a history, rebuilding it, and a start. 50 tags, three labs a day."""

import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
import psutil

from benchmarks.common import print_table
from benchmarks.service.pace import Options, compare, cost, releases_of
from benchmarks.service.rig import Rig, Wire, family, name_of, running
from benchmarks.service.unit import DAY, Unit
from tests.support.processes import TRIMTAB, Server

_YEAR, _MONTH, _DENSE_DAYS = 365, 30, 4
_REGRESSION = ("--set", "task=regression")


def _commands(options: Options) -> dict[str, str]:
    return {"This release": TRIMTAB} | ({"The other": options.against} if options.against else {})


@contextmanager
def _files(days: int) -> Iterator[tuple[Path, Path]]:
    with TemporaryDirectory() as folder:
        unit, export, lab = Unit(days), Path(folder, "export.csv"), Path(folder, "lab.csv")
        export.write_bytes(unit.export(days))
        lab.write_bytes(unit.lab_history(days))
        del unit
        yield export, lab


class _Ran(NamedTuple):
    cpu_seconds: float
    peak_mb: float
    printed: str


def _run(*command: object, **variables: str) -> _Ran:
    before, peak = sum(os.times()[2:4]), 0.0
    with TemporaryFile("w+") as output:
        child = subprocess.Popen(list(map(str, command)), env=os.environ | variables, stdout=output, stderr=DEVNULL)
        while child.poll() is None:
            # The kernel's own high-water mark. That of `getrusage` would start from this process's.
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = int(found[1]) / 1024 if found else peak
            time.sleep(0.2)
        assert child.returncode == 0, command
        output.seek(0)
        return _Ran(sum(os.times()[2:4]) - before, peak, output.read())


@contextmanager
def _peaks(pids: Callable[[], list[int]]) -> Iterator[list[float]]:
    """In MB, once the block has ended: the most that any one of some processes held, and the most that all did."""
    peaks, done = [0.0, 0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            try:
                sizes = [psutil.Process(pid).memory_info().rss / 2**20 for pid in pids()]
            except (psutil.Error, OSError):
                continue
            peaks[:] = max([peaks[0], *sizes]), max(peaks[1], sum(sizes))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def _backtest(command: str, *arguments: object) -> tuple[float, float, Any]:
    seconds, megabytes, printed = _run(command, "backtest", *arguments, *_REGRESSION, "--json")
    return seconds, megabytes, json.loads(printed)


def backtests(options: Options) -> None:
    """The whole command, less what it costs to start and to backtest a day."""
    commands, lines = _commands(options), dict[str, list[float]]()
    with _files(_YEAR) as (export, lab), _files(8) as (short, short_lab):
        dense, day = short.with_name("dense.csv"), short.with_name("day.csv")
        frame = pl.read_csv(short).head(_DENSE_DAYS * DAY).rename({"21TI149.PV": "target"})
        frame.write_csv(dense)
        frame.head(200).write_csv(day)
        for command in commands.values():
            _backtest(command, short, "--lab", short_lab)
            idle = min(_backtest(command, day, "--label-every", 1)[0] for _ in range(2))
            year, every = _backtest(command, export, "--lab", lab), _backtest(command, dense, "--label-every", 1)
            figures = {
                "A year: CPU µs a row": 1e6 * (year[0] - idle) / (_YEAR * DAY),
                "A year: 100 times the MAE": 100 * year[2]["mae"],
                "A year: peak MB": year[1],
                "A label on every row: CPU ms a row": 1e3 * (every[0] - idle) / (len(frame) - 200),
                "A label on every row: 100 times the MAE": 100 * every[2]["mae"],
            }
            for name, figure in figures.items():
                lines.setdefault(name, []).append(figure)
    compare("Backtests", commands, lines)


def _load(rig: Rig, command: str, model: str, files: tuple[Path, Path]) -> float:
    """CPU seconds of `trimtab replay` and the service together."""
    client: list[float] = []
    replay = (command, "replay", files[0], "--lab", files[1], "--model", model, "--url", rig.server.url, *_REGRESSION)
    return cost(rig, lambda: client.append(_run(*replay)[0]), model) + client[0]


def loading(options: Options) -> None:
    """`trimtab replay` of one month and of ten, embedded and scaled out."""
    commands, lines = _commands(options), dict[str, list[float]]()
    with _files(8) as few, _files(_MONTH) as one, _files(10 * _MONTH) as ten:
        for scaled in (False, True):
            for command in commands.values():
                with running(scaled, executable=command) as rig:
                    _load(rig, command, "warm", few)
                    month, started = _load(rig, command, "one", one), time.monotonic()
                    months, waited = _load(rig, command, "ten", ten), time.monotonic() - started
                figures = {"a month, CPU s": month, "ten months, CPU s": months, "ten over one": months / month}
                for name, figure in (figures | {"ten months, seconds waited": waited}).items():
                    lines.setdefault(f"{name_of(scaled)}: {name}", []).append(figure)
    compare("Loading and first learning", commands, lines)


def rebuild(options: Options) -> None:
    """A year that was sent a shift at a time, after a change of settings."""
    unit, seconds = Unit(_YEAR), []
    with releases_of(options) as releases:
        for rig in releases.values():
            settings = {"task": "regression", "labels": {"analysis": "Q0"}}
            rig.wire.send("PUT", "m", orjson.dumps(settings))
            for day in range(_YEAR):
                for route, body in unit.requests(day * DAY, DAY, DAY // 3):
                    rig.wire.send("POST", f"m/{route}", body)
            rig.settle("m")
            changed = orjson.dumps(rig.wire.status("m")["config"] | {"intervals": {"level": 0.8}})
            seconds.append(cost(rig, partial(rig.wire.send, "PUT", "m", changed), "m"))
        compare("Rebuilding a year", releases, {"CPU seconds": seconds})


def _beside(rig: Rig, work: Callable[[], object]) -> list[str]:
    """What some work takes, and how long another model's rows wait for their predictions meanwhile."""
    wire, done, waits = Wire(rig.server.port), threading.Event(), list[float]()
    feed = wire.create(other := f"other-{time.monotonic_ns()}")

    def ask() -> None:
        while not done.wait(0.05):
            waits.append(wire.timed("POST", f"{other}/batches", feed.batch(1)))

    (asker := threading.Thread(target=ask)).start()
    with _peaks(lambda: family(rig.server.process.pid)) as peaks:
        started = time.monotonic()
        try:
            work()
        finally:
            done.set()
        seconds = time.monotonic() - started
    asker.join()
    return [f"{figure:,.0f}" for figure in (seconds, *np.percentile(waits, [50, 99, 100]), *peaks)]


def upload(_: Options) -> None:
    """A year in one request on SQLite, until it is learned, while another model predicts 20 rows a second."""
    unit = Unit(_YEAR)
    export, lab = unit.export(_YEAR), unit.lab_history(_YEAR)
    ways = {
        "As a history": [(f"history?lab_bytes={len(lab)}", export + lab)],
        "As a batch, and then its lab file": [("batches", export), ("labels", lab)],
    }

    def send(rig: Rig, requests: list[tuple[str, bytes]]) -> None:
        rig.wire.send("PUT", "m", b'{"task": "regression"}')
        for route, body in requests:
            rig.wire.send("POST", f"m/{route}", body)
        assert rig.wire.status("m", 900)["counts"]["learned"] > 1000

    lines = []
    for name, requests in ways.items():
        with running() as rig:
            lines.append([name, *_beside(rig, partial(send, rig, requests))])
    header = ["", "Seconds", "Others wait: median, ms", "99%", "Longest", "Largest process, MB", "All processes, MB"]
    print_table("A year's upload", header, lines)


def start(options: Options) -> None:
    """From `trimtab serve` until it answers, with a database that exists."""
    commands, seconds = _commands(options), []
    for command in commands.values():
        with TemporaryDirectory() as folder:
            runs = []
            for _ in range(4):
                started = time.monotonic()
                with Server(executable=command, data_dir=Path(folder)) as server:
                    runs.append((time.monotonic() - started, sum(psutil.Process(server.process.pid).cpu_times()[:2])))
            seconds.append(np.min(runs[1:], axis=0))
    compare("Start", commands, dict(zip(("Seconds", "CPU seconds"), np.transpose(seconds).tolist(), strict=True)))


def compiling(options: Options) -> None:
    """A first backtest of a month, when nothing has been compiled yet."""
    commands, seconds = _commands(options), []
    with _files(_MONTH) as (export, lab):
        for command in commands.values():
            with TemporaryDirectory() as cache:
                backtest = (command, "backtest", export, "--lab", lab, *_REGRESSION)
                seconds.append([_run(*backtest, NUMBA_CACHE_DIR=cache)[0] for _ in range(2)])
    compare(
        "After an install", commands, dict(zip(("First, CPU s", "Second"), np.transpose(seconds).tolist(), strict=True))
    )
