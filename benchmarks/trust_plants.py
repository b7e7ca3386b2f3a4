"""Plants for the benchmark of verdicts and warnings, and a model's life on one, which can be forked at any row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.signal import lfilter

from benchmarks import column
from benchmarks.common import data_set
from trimtab.base.arrays import Floats
from trimtab.base.rows import Predictions, Rows
from trimtab.base.trace import Trace, gather
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.predictor import Predictor
from trimtab.warnings.lab_watch import LabCheck
from trimtab.warnings.watch import Change, Watch

SETS = ("catalyst", "debutanizer", "sulfur", "gas_turbine_nox", "gas_turbine_co", "tennessee_eastman", "kamyr_digester")
RATES = ("own", "x10 held", "x10 noisy")
_JITTER = 0.03


@dataclass(frozen=True)
class Plant:
    name: str
    x: Floats
    y: Floats
    gap: int
    """Rows from one lab sample to the next."""
    delay: int
    minutes: int
    """From one row to the next."""

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(f"x{tag}" for tag in range(self.x.shape[1]))


def public(name: str, rate: str, rows: int | None) -> Plant:
    """A label for every tenth row, five rows late. Ten times the rate repeats rows, or joins them by noisy lines."""
    x, y = data_set(f"regression/{name}", rows)
    if rate == "own":
        return Plant(name, x, y, gap=10, delay=5, minutes=10)
    fine = np.repeat(x, 10, axis=0)
    if rate == "x10 noisy":
        steps = np.nan_to_num(np.diff(x, axis=0, prepend=x[:1]))
        fine -= np.repeat(steps, 10, axis=0) * np.tile(np.arange(9, -1, -1) / 10, len(x))[:, None]
        fine += _JITTER * np.nanstd(x, axis=0) * np.random.default_rng(0).normal(size=fine.shape)
    return Plant(name, fine, np.repeat(y, 10), gap=100, delay=50, minutes=1)


def simulated(days: int, tags: int, gap: int = column.LAB_EVERY) -> Plant:
    """The simulated column, with as many more unrelated, wandering tags as it takes."""
    record, random = column.simulate(days), np.random.default_rng(1)
    x = record.readings.values
    shocks = random.normal(size=(len(x), tags - x.shape[1]))
    more = 100 + lfilter([0.1], [1, -0.995], shocks, axis=0) + 0.1 * random.normal(size=shocks.shape)
    y = record.truth + random.normal(0, column.LAB_NOISE, len(x))
    return Plant(f"column, {tags} tags", np.hstack([x, more]), y, gap=gap, delay=gap // 4, minutes=1)


@dataclass
class Life:
    """Drives the engine and the warnings as the service does."""

    plant: Plant
    engine: Engine
    state: EngineState
    watch: Watch = field(default_factory=Watch)
    frozen: Predictor | None = None
    """The version that answers, whatever is learned."""
    issued: list[Predictions] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    refused: int = 0
    _awaiting: tuple[Trace | None, Predictions] | None = None

    def fork(self, plant: Plant, frozen: bool = False) -> "Life":
        return replace(self, plant=plant, frozen=self.state.predictor if frozen else None, issued=[], changes=[])

    def run(self, stop: int, labelled: bool = True) -> "Life":
        plant = self.plant
        while (start := self.state.last_row + 1) < min(stop, len(plant.x)):
            due = start + plant.gap - (start - plant.delay) % plant.gap
            end = min(due if labelled else stop, stop, len(plant.x))
            self._rows(start, end)
            if labelled and end == due and end > plant.delay:
                self._label(end - plant.delay - 1)
            self._note(self.watch.after_findings(self.engine.findings(self.state)))
        return self

    def column(self, of: Callable[[Predictions], Floats]) -> Floats:
        return np.concatenate([of(block) for block in self.issued])

    def _rows(self, start: int, end: int) -> None:
        times = column.times_of(self.plant.minutes * np.arange(start, end))
        rows = Rows(start, self.engine.tags, self.plant.x[start:end], times, np.zeros(end - start, np.uint8))
        histories = self.state.histories
        step, issued, trace = self.engine.observe(self.state, rows)
        if self.frozen:
            issued = self.engine.predict(self.frozen, histories, rows).predictions
        self.state, self._awaiting = step.state, (trace, issued)
        self.issued.append(issued)
        if self.engine.judged:
            self._note(self.watch.after_rows(issued))

    def _label(self, row: int) -> None:
        assert self._awaiting is not None
        (trace, issued), value = self._awaiting, self.plant.y.item(row)
        assert trace is not None
        step = self.engine.learn(self.state, gather([trace], [[row]], True), [value], np.array([row]))
        self.state, self.refused = step.state, self.refused + len(step.refused)
        if self.engine.judged:
            outcome = step.refused.get(row, "held" if row in step.held else "matched")
            self._note(self.watch.after_labels([LabCheck.of(outcome, value, row, issued)], self.engine.config))

    def _note(self, result: tuple[Watch, list[Change]]) -> None:
        self.watch = result[0]
        self.changes += [change for change in result[1] if change.finding.kind != "no_predictor"]
