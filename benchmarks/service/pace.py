"""What a plant's own pace costs: one row of 50 tags in a request, and three lab results a day.

Each figure is CPU time or bytes, beside a floor or another release in the same run. They take turns, so that the
machine's moods fall on all alike.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import print_table
from benchmarks.service.rig import Rig, Wire, cpu_seconds, peer, running
from benchmarks.service.unit import DAY, QUALITIES, SHIFT, TAGS, Unit, add_model, send

_PLAIN_BYTES = 8 * len(TAGS)
_MONTH, _SPACED_ROWS, _ROUNDS, _FLEET = 30, 40, 3, 1000


@dataclass(frozen=True)
class Options:
    against: str | None
    """Another release's `trimtab` command."""
    days: int


@contextmanager
def releases_of(options: Options, unit: Unit | None = None) -> Iterator[dict[str, Rig]]:
    """With a unit, each has a model `m` that has learned its first day."""
    with ExitStack() as stack:
        rigs = {"This release": stack.enter_context(running())}
        if options.against:
            rigs["The other"] = stack.enter_context(running(executable=options.against))
        for rig in rigs.values():
            if unit:
                add_model(rig, "m")
                send(rig, "m", unit.history())
                rig.settle("m")
        yield rigs


def cost(rig: Rig, work: Callable[[], object], *models: str) -> float:
    """CPU seconds of every process, for the work and all that follows from it."""
    before = rig.cpu_seconds()[1]
    work()
    rig.settle(*models)
    return rig.cpu_seconds()[1] - before


def compare(title: str, releases: Collection[str], lines: dict[str, list[float]]) -> None:
    ratios = ["Ratio"] * (len(releases) - 1)
    table = [
        [name, *(f"{figure:,.2f}" for figure in figures), *(f"{figures[0] / other:.2f}" for other in figures[1:])]
        for name, figures in lines.items()
    ]
    print_table(title, ["", *releases, *ratios], table)


def month(options: Options) -> None:
    """A row's CPU and disk over `days` days, and then a retest of the label from their start."""
    unit, end = Unit(options.days + 2), (options.days + 1) * DAY
    with (
        TemporaryDirectory() as folder,
        peer("floor", FLOOR_DATABASE=f"{folder}/floor.db") as floor,
        releases_of(options, unit) as releases,
    ):
        rigs = list(releases.values())
        sizes, seconds = [[rig.stored_bytes() for rig in rigs]], []
        for first in range(DAY, end, DAY):
            requests = unit.requests(first, DAY)
            costs = [cost(rig, partial(send, rig, "m", requests), "m") for rig in rigs]
            seconds.append([_floor_cost(*floor, requests), *costs])
            sizes.append([rig.stored_bytes() for rig in rigs])
        busy, spaced = 1000 * np.mean(seconds, axis=0) / DAY, _spaced_costs(floor, rigs, unit, end)
        half = options.days // 2
        whole, latest = (np.subtract(sizes[-1], sizes[day]) / (options.days - day) / DAY for day in (0, half))
        lines = {
            "CPU ms for a row": busy[1:],
            f"CPU, over the floor's {busy[0]:.2f} ms": busy[1:] / busy[0],
            f"CPU with a second between rows, over the floor's {spaced[0]:.2f} ms": spaced[1:] / spaced[0],
            "Disk, over 8 bytes a reading": whole / _PLAIN_BYTES,
            f"The same, from day {half} on": latest / _PLAIN_BYTES,
            "GB for a year, at the rate of the whole run": whole * 365 * DAY / 1e9,
        }
        compare(f"{options.days} days at a plant's pace", releases, lines)
        _retest(releases, unit, end + _SPACED_ROWS)


def _floor_cost(pid: int, wire: Wire, requests: list[tuple[str, bytes]]) -> float:
    before = cpu_seconds(pid)
    for route, body in requests:
        if route == "batches":
            wire.send("POST", "floor/batches", body)
    return cpu_seconds(pid) - before


def _spaced_costs(floor: tuple[int, Wire], rigs: list[Rig], unit: Unit, first: int) -> np.ndarray:
    """CPU ms for a row that shares no work with the next, the idle time between them included."""
    pid, wire = floor
    before = [cpu_seconds(pid), *(rig.cpu_seconds()[1] for rig in rigs)]
    for row in range(first, first + _SPACED_ROWS):
        wire.send("POST", "floor/batches", body := unit.rows(row))
        for rig in rigs:
            rig.wire.send("POST", "m/batches", body)
        time.sleep(1)
    return 1000 * np.subtract([cpu_seconds(pid), *(rig.cpu_seconds()[1] for rig in rigs)], before) / _SPACED_ROWS


def _retest(releases: dict[str, Rig], unit: Unit, next_row: int) -> None:
    def retest(rig: Rig, error: float) -> None:
        rig.wire.send("POST", "m/labels", unit.lab_file([DAY - 10], error=error))
        labels = rig.wire.send("GET", "m/labels?limit=1000")
        assert b'"revisions":1' in labels or b'"revisions":2' in labels

    def meanwhile(rig: Rig) -> float:
        """The CPU seconds that go by until a label sent just after the retest is served."""
        learned, before = rig.wire.status("m")["counts"]["learned"], rig.cpu_seconds()[1]
        retest(rig, 0.2)
        send(rig, "m", [("batches", unit.rows(next_row)), ("labels", unit.lab_file([next_row]))])
        while rig.wire.status("m")["counts"]["learned"] <= learned:
            time.sleep(0.2)
        return rig.cpu_seconds()[1] - before

    rigs = releases.values()
    lines = {
        "CPU seconds": [cost(rig, partial(retest, rig, 0.1), "m") for rig in rigs],
        "CPU seconds until a new label is served": [meanwhile(rig) for rig in rigs],
    }
    compare("A retest of the label from the start", releases, lines)


def shared(_: Options) -> None:
    """Ten models on one feed, beside the same ten fed one by one."""
    unit, count = Unit(3), len(QUALITIES)
    names = [f"m{number}" for number in range(count)]
    with running() as together, running() as alone:
        together.wire.send("PUT", "/v1/feeds/unit", b"{}")
        for number, name in enumerate(names):
            add_model(together, name, number, feed="unit")
            add_model(alone, name, number)

        def costs(requests: list[tuple[str, bytes]]) -> list[float]:
            return [
                cost(together, lambda: send(together, "/v1/feeds/unit", requests), *names),
                cost(alone, lambda: [send(alone, name, [request]) for request in requests for name in names], *names),
            ]

        costs(unit.history(count))
        before = [rig.stored_bytes() for rig in (together, alone)]
        seconds = np.sum([costs(unit.requests(row, SHIFT, 1, count)) for row in range(DAY, 2 * DAY, SHIFT)], axis=0)
        stored = np.subtract([rig.stored_bytes() for rig in (together, alone)], before)
        lines = {"CPU ms for a row": 1000 * seconds / DAY, "kB for a row": stored / DAY / 1000}
        compare("Ten models, for a day", {"On one feed": together, "Fed alone": alone}, lines)


def level(_: Options) -> None:
    """A row's time and memory after ten months of history, beside one month. The history is sent a shift at a time."""
    unit, lengths = Unit(10 * _MONTH + 2), {"Ten months": 10 * _MONTH * DAY, "One month": _MONTH * DAY}
    with ExitStack() as stack:
        rigs = {name: stack.enter_context(running()) for name in lengths}
        for name, rig in rigs.items():
            add_model(rig, "m")
            send(rig, "m", unit.history())
            for first in range(DAY, lengths[name], DAY):
                send(rig, "m", unit.requests(first, DAY, SHIFT))
                rig.wire.status("m", 600)
            rig.settle("m")
        seconds = [
            [
                cost(rig, partial(send, rig, "m", unit.requests(lengths[name] + shift * SHIFT, SHIFT)), "m")
                for name, rig in rigs.items()
            ]
            for shift in range(_ROUNDS)
        ]
        api, worker = np.transpose([rig.megabytes(heap_only=True) for rig in rigs.values()])
        lines = {"CPU ms for a row": 1000 * np.median(seconds, axis=0) / SHIFT, "API, MB": api, "Worker, MB": worker}
        compare("History", rigs, lines)


def bulk(options: Options) -> None:
    """100 rows in a request."""
    unit, requests = Unit(25), 100
    with releases_of(options, unit) as releases:
        seconds = []
        for turn in range(_ROUNDS):
            bodies = unit.requests(DAY + turn * requests * 100, requests * 100, 100)
            seconds.append([cost(rig, partial(send, rig, "m", bodies), "m") for rig in releases.values()])
        lines = {"CPU ms with the default model": 1000 * np.median(seconds, axis=0) / requests}
        compare("100 rows in a request", releases, lines)


def scrape(options: Options) -> None:
    """`/metrics` with 1,000 models."""
    with releases_of(options) as releases:
        for rig in releases.values():
            for number in range(_FLEET):
                rig.wire.create(f"m{number}", 60)
            rig.settle()
        seconds = [
            [cost(rig, partial(rig.wire.send, "GET", "/metrics")) for rig in releases.values()] for _ in range(5)
        ]
        sizes = [len(rig.wire.send("GET", "/metrics")) / 1e6 for rig in releases.values()]
        compare(f"/metrics with {_FLEET:,} models", releases, {"CPU seconds": np.median(seconds, axis=0), "MB": sizes})
