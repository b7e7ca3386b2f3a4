"""A PI controller on the simulated column's reflux, driven by a model or by the last lab result.

python -m benchmarks.closed_loop
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from benchmarks import column
from benchmarks.common import print_table
from trimtab.base.arrays import Floats
from trimtab.base.rows import Rows
from trimtab.base.trace import Trace, gather
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine
from trimtab.questions.forecast import RECENT_ROWS, forecast

OPEN_DAYS, CLOSED_DAYS, SEEDS = 20, 4, (0, 1)
SCAN = 10
"""Rows between the controller's moves."""
SHIFT = column.DEAD_TIME + column.LAG
DECLARED = {"labels": {"dead_time": f"{SHIFT}m"}}
SIGNS = {"REFLUX": [None, 0], "FEED": [0, None], "STEAM": [None, 0]}
FORECAST = "`auto`'s forecast"
SIGNALS: dict[str, Mapping[str, Any] | None] = {
    "last lab result": None,
    "`auto`": {},
    FORECAST: {},
    "`auto`, dead time declared": DECLARED,
    "`steady`, dead time declared": DECLARED
    | {"algorithm": "steady", "params": {"gains": SIGNS, "bias_step": 0.3, "ramp": 30}},
}
TUNINGS = ((0.0, 0.004), (0.1, 0.04), (0.1, 0.25), (0.1, 0.7))
"""The proportional gain, and the integral gain a scan, both times the process gain."""


class Loop:
    """The column, its lab, and a model that learns from the lab."""

    def __init__(self, settings: Mapping[str, Any] | None, seed: int, forecasts: bool = False) -> None:
        self.plant, self.lab_errors = column.Column(seed), np.random.default_rng([seed, 1])
        config = resolve({"task": "regression", **(settings or {})})
        self.engine = None if settings is None else Engine(config, column.CONDITIONS)
        self.state = self.engine.start() if self.engine else None
        self.shift = SHIFT if settings and "labels" in settings else 0
        self.forecasts, self.recent = forecasts, np.empty((0, len(column.TAGS)))
        self.truth: list[float] = []
        self.traces: list[Trace] = []
        self.last_result = column.NOMINAL_QUALITY

    def run(self, move: float, count: int) -> float:
        """Some rows at one valve position. Gives the signal after them."""
        first = len(self.truth)
        values, truth = self.plant.run(np.full(count, move))
        self.truth += truth.tolist()
        signal = self.last_result
        if self.engine and self.state:
            times = column.times_of(first + np.arange(count))
            rows = Rows(first, column.TAGS, values, times, np.zeros(count, np.uint8))
            step, predictions, trace = self.engine.observe(self.state, rows)
            self.state, signal = step.state, predictions.value.item(-1)
            self.traces = [*self.traces[-100:], *([trace] if trace else [])]
            self.recent = np.vstack([self.recent, values])[-RECENT_ROWS:]
            if self.forecasts and count == SCAN:
                numbers = np.arange(first + count - len(self.recent), first + count)
                recent = Rows(
                    numbers[0], column.TAGS, self.recent, column.times_of(numbers), np.zeros(len(numbers), np.uint8)
                )
                signal = [signal, *forecast(self.engine, self.state.predictor, recent, 0).value][-1]
        sampled = len(self.truth) - 1 - column.LAB_DELAY
        if sampled > 0 and (sampled + 1) % column.LAB_EVERY == 0:
            self.last_result = self.truth[sampled] + self.lab_errors.normal(0, column.LAB_NOISE)
            if self.engine and self.state:
                trace = gather(self.traces, [[sampled - self.shift]], regression=True)
                self.state = self.engine.learn(self.state, trace, [self.last_result], np.array([sampled])).state
        return signal

    def branch(self) -> "Loop":
        other = copy.copy(self)
        other.plant, other.lab_errors, other.truth = copy.deepcopy((self.plant, self.lab_errors, self.truth))
        return other


def controlled(loop: Loop, proportional: float, integral: float) -> tuple[float, float]:
    """The true quality's mean square about its set point, and the valve's travel a day."""
    first, moves, total = len(loop.truth), [0.0], 0.0
    for _ in range(CLOSED_DAYS * column.ROWS_A_DAY // SCAN):
        error = (column.NOMINAL_QUALITY - loop.run(moves[-1], SCAN)) / column.REFLUX_GAIN
        total += integral * error
        moves.append(float(np.clip(total + proportional * error, -10, 10)))
    deviations: Floats = np.array(loop.truth[first:]) - column.NOMINAL_QUALITY
    return float(np.mean(deviations**2)), float(np.abs(np.diff(moves)).sum() / CLOSED_DAYS)


def main() -> None:
    lines = []
    for name, settings in SIGNALS.items():
        loops = [Loop(settings, seed, name == FORECAST) for seed in SEEDS]
        for loop in loops:
            for _ in range(OPEN_DAYS * column.ROWS_A_DAY // column.LAB_DELAY):
                loop.run(0.0, column.LAB_DELAY)
        if settings is None:
            variance = np.mean([controlled(loop.branch(), 0, 0)[0] for loop in loops])
            lines.append(["none: the valve stays", "", f"{variance:.2f}", "0.0"])
        results = {gains: np.mean([controlled(loop.branch(), *gains) for loop in loops], axis=0) for gains in TUNINGS}
        best = min(results, key=lambda gains: results[gains][0])
        lines.append([name, f"{best[0]}, {best[1]}", f"{results[best][0]:.2f}", f"{results[best][1]:.1f}"])
    print_table("Closed loop, each at its best tuning", ["Signal", "P, I", "Variance", "Travel a day"], lines)


if __name__ == "__main__":
    main()
