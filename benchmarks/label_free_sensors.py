"""Input alarms on plant data, with and without a drifting sensor, and what the watching costs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchmarks.common import cpu_seconds, data_set, print_table
from trimtab.base import snapshot
from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import LabelFreeConfig
from trimtab.base.readings import Table
from trimtab.evaluation.backtest import backtest
from trimtab.evaluation.backtest_result import Backtest
from trimtab.label_free.supervisor import LabelFree

ROWS, HALF, BATCH = 6_000, 3_000, 50
TURBINE = "regression/gas_turbine_nox"
LABELS: dict[str, dict[str, Any]] = {
    "every row": {},
    "every 50th row": {"label_first": HALF, "label_every": 50},
    "none": {"label_first": HALF},
}


def run(x: Floats, y: Floats, **protocol: Any) -> Backtest:
    table = Table(tuple(str(j) for j in range(x.shape[1])), x, targets=y.tolist())
    batch = None if protocol.get("label_every") else 50
    return backtest({"task": "regression"}, table, label_batch=batch, **protocol)


def in_alarm(notes: Iterable[Note], alarm: str, rows: int) -> Ints:
    """For each row, -1 outside the alarm; in it, the number of the named tag, or 0."""
    named = np.full(rows, -1)
    for note in notes:
        if note.get("alarm") == alarm:
            named[note["row"] :] = int(note["tag"] or 0) if note["state"] == "start" else -1
    return named


def starts(notes: Iterable[Note], alarm: str) -> list[Note]:
    return [note for note in notes if note.get("alarm") == alarm and note["state"] == "start"]


def ramps(x: Floats) -> Iterator[tuple[int, Floats]]:
    """Each tag in turn drifts through the second half, from 0 to 4 standard deviations, up and then down."""
    for tag in range(x.shape[1]):
        for sign in (1, -1):
            drifted = x.copy()
            drifted[HALF:, tag] += sign * x[:HALF, tag].std() * np.linspace(0, 4, len(x) - HALF)
            yield tag, drifted


def naming(x: Floats, y: Floats, firsts: Iterable[int], protocol: dict[str, Any]) -> list[str]:
    events, rows, caught, healthy = [], [], [], []
    for first in firsts:
        part, truth = x[first : first + ROWS], y[first : first + ROWS]
        healthy.append(in_alarm(run(part, truth, **protocol).notes, "tag", ROWS)[HALF:] >= 0)
        for tag, drifted in ramps(part):
            notes = run(drifted, truth, **protocol).notes
            named = in_alarm(notes, "tag", ROWS)[HALF:]
            events += [int(note["tag"]) == tag for note in starts(notes, "tag") if note["row"] >= HALF]
            rows += (named[named >= 0] == tag).tolist()
            caught.append(named[HALF // 2 :] == tag)
    return [f"{sum(events)} of {len(events)}", *(f"{100 * np.mean(share):.0f}" for share in (rows, caught, healthy))]


def sensors() -> None:
    x, y = data_set(TURBINE)
    cases = [("first 6,000", [0], labels) for labels in LABELS]
    cases += [("next five 6,000s", list(range(ROWS, 6 * ROWS, ROWS)), labels) for labels in ("every row", "none")]
    print_table(
        "A ramp in each gas turbine tag in turn",
        [
            "Rows",
            "Labels during the ramp",
            "Alarms that name it",
            "Rows in alarm that name it %",
            "Named at 2 to 4 sd %",
            "No ramp: rows in tag alarm %",
        ],
        ([name, labels, *naming(x, y, firsts, LABELS[labels])] for name, firsts, labels in cases),
    )

    def unfaulted(name: str) -> list[str]:
        x, y = data_set(f"regression/{name}")
        notes = run(x, y).notes
        shares = {alarm: np.mean(in_alarm(notes, alarm, len(x)) >= 0) for alarm in ("t2", "spe", "tag", "error")}
        return [name, f"{len(x):,}", *(f"{100 * s:.0f} ({len(starts(notes, alarm))})" for alarm, s in shares.items())]

    print_table(
        "Whole files, every row labelled, no fault injected: % of rows in alarm (alarms)",
        ["Data", "Rows", "T²", "SPE", "Tag", "Error"],
        map(unfaulted, ("gas_turbine_nox", "catalyst", "debutanizer", "sulfur", "tennessee_eastman")),
    )


def overhead() -> None:
    def row(tags: int, count: int) -> list[object]:
        random = np.random.default_rng(0)
        x = random.normal(size=(count, 3)) @ random.normal(size=(3, tags)) + random.normal(size=(count, tags))
        y, rows, errors = (x[:, 0] > 0).astype(np.int64), np.arange(count), random.random(count)
        batches = [slice(first, first + BATCH) for first in range(0, count, BATCH)]
        supervisor = LabelFree(LabelFreeConfig(), BATCH)

        def stand_by() -> object:
            state = supervisor.start()
            for at in batches:
                state = supervisor.observe(state, x[at], rows[at])[0]
                state = supervisor.labelled(state, x[at], y[at], rows[at], 2, errors[at], errors[at])[0]
            return state

        seconds, state = cpu_seconds(stand_by, 3)
        return [tags, f"{1e6 * seconds / len(batches):,.0f}", f"{len(snapshot.dumps(state)) / 1e6:.2f}"]

    header = ["Tags", "µs", "MB"]
    print_table("While labels flow: CPU time per 50 rows, and state", header, [row(10, 50_000), row(500, 10_000)])
