"""What more rows, more models and more time do to latency and memory."""

import itertools
import time

import numpy as np

from benchmarks.common import print_table
from benchmarks.service.rig import Feed, Rig, name_of, percentiles, running

_MODELS, _SOAK_ROWS = 1000, 1_200_000


def _side_by_side(fleets: list[tuple[Rig, dict[str, Feed]]], requests: int) -> list[np.ndarray]:
    """Latency of each service, asked in turns so that the machine's moods fall on all alike."""
    times: list[list[float]] = [[] for _ in fleets]
    turns = [itertools.cycle(feeds.items()) for _, feeds in fleets]
    for _ in range(requests):
        for (rig, _), turn, taken in zip(fleets, turns, times, strict=True):
            name, feed = next(turn)
            taken.append(rig.wire.timed("POST", f"{name}/batches", feed.batch(100)))
            time.sleep(0.01)
    return [percentiles(taken) for taken in times]


def rows() -> None:
    sizes, lines = (100_000, 1_000_000), []
    for scaled in (False, True):
        with running(scaled) as small, running(scaled) as large:
            fleets = []
            for rig, size in zip((small, large), sizes, strict=True):
                feed = rig.wire.create("m")
                for _ in range(size // 5000):
                    rig.wire.send("POST", "m/batches", feed.batch(5000, label_every=480))
                    rig.wire.status("m", 600)
                fleets.append((rig, {"m": feed}))
            charts = np.median([[rig.wire.timed("GET", "m/series") for rig, _ in fleets] for _ in range(15)], axis=0)
            for (rig, _), size, latency, chart in zip(fleets, sizes, _side_by_side(fleets, 400), charts, strict=True):
                stored = "" if scaled else f"{rig.stored_bytes() / 2**20:.0f}"
                figures = (f"{ms:.1f}" for ms in (*latency, chart))
                lines.append([name_of(scaled), f"{size:,}", *figures, rig.megabytes()[0], stored])
    print_table("Stored rows", ["", "Rows", "p50, ms", "p95, ms", "Whole chart, ms", "API, MB", "Stored, MB"], lines)


def models() -> None:
    lines, costs = [], []
    for scaled in (False, True):
        with running(scaled) as one, running(scaled) as many:
            fleets = [(one, {"m": one.wire.create("m", 100)}), (many, {})]
            for number in range(_MODELS):
                fleets[1][1][f"m{number}"] = many.wire.create(f"m{number}", 100)
            _side_by_side(fleets, _MODELS)
            for (rig, feeds), latency in zip(fleets, _side_by_side(fleets, _MODELS), strict=True):
                started = time.perf_counter()
                rig.server.http.get("/metrics").raise_for_status()
                figures = (f"{ms:.1f}" for ms in (*latency, 1000 * (time.perf_counter() - started)))
                lines.append([name_of(scaled), f"{len(feeds):,}", *figures, rig.megabytes()[0]])
            for what, label_every in (("one row", 0), ("one row with a label", 1)):
                costs.append([name_of(scaled), what, *(f"{ms:.1f}" for ms in _cost(many, fleets[1][1], label_every))])
    print_table("Models, asked in turn", ["", "Models", "p50, ms", "p95, ms", "Scrape, ms", "API, MB"], lines)
    print_table(f"CPU ms for a request, at {_MODELS:,} models", ["", "Request", "API process", "All processes"], costs)


def _cost(rig: Rig, feeds: dict[str, Feed], label_every: int) -> np.ndarray:
    def settle() -> None:
        # Unasked, the worker leaves single rows for a quarter of an hour. So this is their cost at its worst.
        for name in feeds:
            rig.wire.status(name, 600)

    settle()
    before = rig.cpu_seconds()
    for name, feed in feeds.items():
        rig.wire.send("POST", f"{name}/batches", feed.batch(1, label_every))
    settle()
    return 1000 * (rig.cpu_seconds() - before) / len(feeds)


def soak() -> None:
    lines = []
    with running() as rig:
        feeds = {name: rig.wire.create(name, algorithm=name) for name in ("auto", "sable")}
        started, sent = time.monotonic(), 0
        for stretch in range(1, 9):
            while sent < stretch * _SOAK_ROWS / 8:
                for name, feed in feeds.items():
                    rig.wire.send("POST", f"{name}/batches", feed.batch(100, label_every=10))
                    rig.wire.send("GET", f"{name}/predictions/latest")
                    version = rig.wire.status(name, 600)["version"]
                sent += 200
            heaps = rig.megabytes(heap_only=True)
            lines.append([round(time.monotonic() - started), f"{sent:,}", f"{version:,}", *heaps])
    print_table("Soak", ["Seconds", "Rows", "SABLE's versions", "API heap, MB", "Worker heap, MB"], lines)
