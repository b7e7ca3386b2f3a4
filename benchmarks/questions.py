"""Why it moved, what comes next and what if, on the simulated column; and whether a step of the lab is warned of.

Usage: python -m benchmarks.questions [move] [forecast] [what_if] [step]; all parts by default.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks import column
from benchmarks.common import print_table
from benchmarks.trust_plants import Life, Plant
from trimtab.base.arrays import Floats
from trimtab.base.rows import Rows
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine
from trimtab.questions import forecast as forecasting
from trimtab.questions.movement import tag_parts
from trimtab.questions.what_if import Settled

DAYS, TRIED_DAYS, SEEDS = 40, 6, range(4)
DESIGNS = {"all 40 tags": column.TAGS, "the six conditions": column.CONDITIONS}
SHUTDOWN_DAY, UPSET_ROWS = 20, 2 * column.LAB_EVERY


def plant_of(seed: int, days: int) -> tuple[Plant, Floats]:
    record = column.simulate(days, seed)
    found = record.truth + np.random.default_rng(seed).normal(0, column.LAB_NOISE, len(record.truth))
    return Plant("column", record.readings.values, found, column.LAB_EVERY, column.LAB_DELAY, 1), record.truth


@cache
def taught(seed: int, tags: tuple[str, ...]) -> tuple[Life, Floats]:
    plant, truth = plant_of(seed, DAYS + TRIED_DAYS)
    engine = Engine(resolve({"task": "regression"}), tags)
    plant = replace(plant, x=plant.x[:, : len(tags)].copy())
    return Life(plant, engine, engine.start()).run(DAYS * column.ROWS_A_DAY), truth


def rows_until(life: Life, end: int) -> Rows:
    numbers = np.arange(end - forecasting.RECENT_ROWS, end)
    values = life.plant.x[numbers]
    return Rows(numbers[0], life.engine.tags, values, column.times_of(numbers), np.zeros(len(numbers), np.uint8))


def moments() -> range:
    return range(DAYS * column.ROWS_A_DAY + 300, (DAYS + TRIED_DAYS) * column.ROWS_A_DAY - 600, 170)


def true_gains(seed: int, x: Floats) -> Floats:
    """Of a unit of each condition's reading, near the readings `x`."""
    levels, spans = column.Column(seed).scales
    return column.local_gains((x[:6] - levels[:6]) / spans[:6]) / spans[:6]


def move() -> None:
    """Over six hours, where one condition's true part is at least twice any other's."""
    lines = []
    for name, tags in DESIGNS.items():
        right = []
        for seed in SEEDS:
            life, _ = taught(seed, tags)
            weights = np.exp(-np.arange(4 * column.LAG) / column.LAG)[::-1]
            for start in moments():
                ends = (start, start + 360)
                felt = [
                    np.average(life.plant.x[: end - column.DEAD_TIME][-len(weights) :, :6], 0, weights) for end in ends
                ]
                true = np.abs(true_gains(seed, np.mean(felt, axis=0)) * (felt[1] - felt[0]))
                if true.max() >= 2 * np.sort(true)[-2]:
                    before, after = (rows_until(life, end) for end in ends)
                    parts = tag_parts(life.engine, life.state.predictor, before, after, None)
                    right.append(max(parts, key=lambda tag: abs(parts[tag])) == tags[true.argmax()])
        lines.append((name, len(right), f"{np.mean(right):.0%}"))
    print_table("The tag that caused a move comes first", ("Inputs", "Moves", "Right"), lines)


def forecast() -> None:
    lines = []
    for name, tags in DESIGNS.items():
        errors = []
        for seed in SEEDS:
            life, truth = taught(seed, tags)
            for end in moments():
                rows, predictor, due = rows_until(life, end), life.state.predictor, end - 1 + column.DEAD_TIME
                now = life.engine.predict(predictor, (), rows).predictions.value[-1]
                ahead = forecasting.forecast(life.engine, replace(predictor, ageing=None), rows, 0)
                at = np.abs(ahead.rows - column.DEAD_TIME).argmin()
                covered = ahead.lower[at] <= life.plant.y[due] <= ahead.upper[at]
                errors.append((abs(ahead.value[at] - truth[due]), abs(now - truth[due]), covered))
        ours, holding, coverage = np.mean(errors, axis=0)
        lines.append((name, len(errors), f"{ours / holding:.2f}", f"{coverage:.0%}"))
    print_table("At the dead time", ("Inputs", "Forecasts", "MAE over holding", "Lab results covered"), lines)


def what_if() -> None:
    """Each tag in turn, by half a standard deviation either way."""
    lines = []
    for name, tags in DESIGNS.items():
        close, asked = [], 0
        for seed in SEEDS:
            life, _ = taught(seed, tags)
            for end in moments()[::8]:
                settled, now = Settled(life.engine, life.state.predictor, rows_until(life, end)), life.plant.x[end - 1]
                for at, tag in enumerate(tags):
                    for delta in np.array([-0.5, 0.5]) * life.plant.x[:, at].std():
                        found, asked = settled.moved({tag: delta}), asked + 1
                        true = true_gains(seed, now + delta / 2 * np.eye(len(now))[at])[at] * delta if at < 6 else 0
                        close += [abs(found.change - true) <= 0.2 * abs(true)] * (found.status == "ok")
        lines.append((name, asked, len(close), f"{np.mean(close):.0%}" if close else "none"))
    print_table("What-if effects", ("Inputs", "Asked", "ok", "Of those, within 20%"), lines)


def step() -> None:
    """The first two results after a shutdown lie far off. 18 days later, the lab steps by six of its deviations."""
    warned: dict[int, list[bool]] = {0: [], 6: []}
    for seed in range(10):
        plant, _ = plant_of(seed, SHUTDOWN_DAY + 22)
        start, first = SHUTDOWN_DAY * column.ROWS_A_DAY, (SHUTDOWN_DAY + 18) * column.ROWS_A_DAY
        plant.y[start : start + UPSET_ROWS] += 3
        engine = Engine(resolve({"task": "regression"}), plant.tags)
        life = Life(plant, engine, engine.start()).run(first + plant.delay)
        for size in (-6, 0, 6):
            stepped = replace(plant, y=plant.y + size * column.LAB_NOISE * (np.arange(len(plant.y)) >= first))
            changes = life.fork(stepped).run(len(plant.y)).changes
            warned[abs(size)].append(any(change.finding.kind == "lab_disagrees" for change in changes))
    lines = [(f"{size} deviations", len(cases), f"{np.mean(cases):.0%}") for size, cases in warned.items()]
    print_table("A step of the lab, warned of within 12 results", ("Step", "Cases", "Warned"), lines)


PARTS = (move, forecast, what_if, step)

if __name__ == "__main__":
    for part in [part for part in PARTS if part.__name__ in sys.argv] or PARTS:
        part()
