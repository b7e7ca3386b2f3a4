"""Drive the engine over recorded data, as the service would have met it."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from operator import attrgetter
from typing import Any

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.algorithm import Batch
from trimtab.base.config import ModelConfig
from trimtab.base.readings import Label, LabResult, Readings
from trimtab.base.rows import Predictions, Rows
from trimtab.base.trace import Trace, gather
from trimtab.engine.assembly import BEST_MECHANISM, ORACLE, make_algorithm
from trimtab.engine.engine import Engine, EngineState, Step, numbered
from trimtab.evaluation.backtest_result import Backtest, Course, assemble
from trimtab.evaluation.preparation import Prepared, prepare
from trimtab.evaluation.schedule import Arrival, Sample, Schedule
from trimtab.evaluation.watching import Watching
from trimtab.strategies.adapter import StrategyAdapter, StrategyState

Progress = Callable[[int, int], None]


def backtest(
    config: Mapping[str, Any] | ModelConfig,
    readings: Readings,
    *,
    lab: Sequence[LabResult] = (),
    label_first: int | None = None,
    label_every: int | None = None,
    label_delay: int = 0,
    label_batch: int | None = None,
    learner: Any = None,
    progress: Progress | None = None,
) -> Backtest:
    """Predict each row with the labels that the plant had by then. The first batch is not scored.

    A label in the target column is known at the next row, or with `label_batch`, so many rows at a time. Where a
    regressor's target usually stands for many rows, only its changes are labels, unless `label_every` picks the rows.
    `label_first` reveals only the labels of that many rows, and scores the rest. `label_every` reveals the label of
    every k-th row, `label_delay` rows late, and scores all rows after the first fifth. Results in `lab` are revealed
    at their result times. `learner` is a River or scikit-learn estimator to use as base learner.
    """
    prepared = prepare(
        config,
        readings,
        lab=lab,
        label_first=label_first,
        label_every=label_every,
        label_delay=label_delay,
        label_batch=label_batch,
        learner=learner,
    )
    return run_prepared(prepared, progress)


def run_prepared(prepared: Prepared, progress: Progress | None = None) -> Backtest:
    config, rows, schedule = prepared.config, prepared.rows, prepared.schedule
    strategies = [config.strategy]
    if config.strategy == BEST_MECHANISM:
        strategies = list(make_algorithm(config, prepared.learner).mechanisms)
    results = []
    for done, strategy in enumerate(strategies):
        chosen = config.model_copy(update={"strategy": strategy})
        run = _Run(Engine(chosen, prepared.features, prepared.learner), rows, schedule)
        for stop, following, arrivals in zip_longest(schedule.stops, schedule.stops[1:], schedule.by_block()):
            if following and not arrivals and run.can_take_at_once(following):
                continue
            run.advance(stop, arrivals)
            if progress:
                progress(done * len(rows) + stop, len(strategies) * len(rows))
        warned = run.watching.after_warming_up()
        course = Course(run.issued, run.notes, run.held, run.refused, warned, prepared.taken, prepared.left_out)
        results.append(assemble(run.engine, run.state, rows, schedule, course, prepared.warnings))
    return min(results, key=lambda result: result.loss)


class _Run:
    def __init__(self, engine: Engine, rows: Rows, schedule: Schedule) -> None:
        self.engine, self.rows, self.schedule = engine, rows, schedule
        self.state = engine.start()
        self.issued: list[Predictions] = []
        self.notes: list[Note] = []
        self.held: set[int] = set()
        self.refused: dict[int, str] = {}
        self.watching = Watching(engine.config)
        self._next_row = self._next_arrival = 0
        self._traces: list[Trace] = []
        self._samples: dict[int, Sample] = {}
        self._log: list[slice | list[int]] = []
        # A revised label is unlearned by replaying the log from just before it, so only those states are kept.
        reports = Counter(arrival.sample for arrival in schedule.arrivals)
        self._to_come = {sample: count for sample, count in reports.items() if count > 1}
        self._before: dict[int, EngineState] = {}
        self._entry_of: dict[int, int] = {}
        firsts = [arrival.rows[0] if arrival.rows else len(rows) for arrival in schedule.arrivals]
        self._oldest_needed = np.minimum.accumulate([len(rows), *firsts[::-1]])[::-1].tolist()

    def can_take_at_once(self, stop: int) -> bool:
        is_fixed = self.engine.config.strategy != ORACLE and self.state.learner is not None
        return is_fixed and stop - self._next_row <= self.engine.rows_at_a_time

    def advance(self, stop: int, arrivals: Sequence[Arrival]) -> None:
        """Predict the rows up to `stop`, then take the labels that have come by then."""
        block = slice(self._next_row, stop)
        self._next_row = stop
        state = self._in_hindsight(block) if self.engine.config.strategy == ORACLE else self.state
        self._log.append(block)
        step, predictions = self._observe(state, block)
        self.issued.append(predictions)
        self._take(step)
        self.watching.rows(predictions)

        self._next_arrival += len(arrivals)
        for group in self._groups(new := self._file(arrivals)):
            if revised := [sample for sample in group if sample in self._to_come]:
                self._before[len(self._log)] = self.state
                self._entry_of.update(dict.fromkeys(revised, len(self._log)))
            self._log.append(group)
            self._take(self._learn(self.state, group))
        self.watching.findings(self.engine.findings(self.state))
        if new:
            self.watching.labels(new, self.issued, self.refused, self.held)
        while (
            not self._to_come
            and self._traces
            and self._traces[0].inputs.rows[-1] < self._oldest_needed[self._next_arrival]
        ):
            del self._traces[0]

    def _file(self, arrivals: Sequence[Arrival]) -> list[Arrival]:
        """Apply revisions, and return what goes to the end of the log."""
        new: dict[int, Arrival] = {}
        redo = []
        for arrival in arrivals:
            self._samples[arrival.sample] = Sample(arrival.value, arrival.rows)
            entry = self._entry_of.get(arrival.sample)
            if (left := self._to_come.pop(arrival.sample, 1) - 1) > 0:
                self._to_come[arrival.sample] = left
            if not left or arrival.appended:
                self._entry_of.pop(arrival.sample, None)
            if entry is not None:
                redo.append(entry)
            if arrival.appended:
                new[arrival.sample] = arrival
                if entry is not None and isinstance(group := self._log[entry], list):
                    self._forget([arrival.sample])
                    group.remove(arrival.sample)
        if redo:
            self._replay(min(redo))
            self._before = {entry: self._before[entry] for entry in self._entry_of.values()}
        return list(new.values())

    def _groups(self, new: Sequence[Arrival]) -> Iterator[list[int]]:
        """As the service logs them: those that came with the rows first, in the order of their places."""
        size = self.engine.config.batch_size
        for inline in (True, False):
            together = sorted((arrival for arrival in new if arrival.inline == inline), key=attrgetter("place"))
            for first in range(0, len(together), size):
                yield [arrival.sample for arrival in together[first : first + size]]

    def _replay(self, start: int) -> None:
        self.state = self._before[start]
        del self._traces[bisect_right(self._traces, self.state.last_row, key=lambda trace: trace.inputs.rows.item(0)) :]
        for position, entry in enumerate(self._log[start:], start):
            if position in self._before:
                self._before[position] = self.state
            if isinstance(entry, list):
                self._forget(entry)
            step = self._learn(self.state, entry) if isinstance(entry, list) else self._observe(self.state, entry)[0]
            self._take(replace(step, notes=[]))

    def _observe(self, state: EngineState, block: slice) -> tuple[Step, Predictions]:
        step, predictions, trace = self.engine.observe(state, self.rows.between(block.start, block.stop))
        if trace is not None:
            self._traces.append(trace)
        return step, predictions

    def _learn(self, state: EngineState, group: Sequence[int]) -> Step:
        ids = [sample for sample in group if self._samples[sample].rows]
        if not ids:
            return Step(state)
        samples = [self._samples[sample] for sample in ids]
        trace = gather(self._traces, [sample.rows for sample in samples], self.engine.regression)
        return self.engine.learn(state, trace, [s.value for s in samples if s.value is not None], np.array(ids))

    def _take(self, step: Step) -> None:
        self.state = step.state
        self.notes += step.notes
        self.held.update(step.held)
        self.held.difference_update(step.released)
        self.refused |= step.refused

    def _forget(self, samples: Sequence[int]) -> None:
        for sample in samples:
            self.held.discard(sample)
            self.refused.pop(sample, None)

    @cached_property
    def _truth(self) -> dict[int, Label]:
        return {sample.rows[-1]: sample.value for sample in self.schedule.truth if sample.value is not None}

    def _in_hindsight(self, block: slice) -> EngineState:
        """The state whose model is the candidate that will do best on these rows."""
        state, adapter = self.state, self.engine.adapter
        assert isinstance(adapter, StrategyAdapter)
        known = {row: self._truth[row] for row in range(block.start, block.stop) if row in self._truth}
        if state.learner is None or not known:
            return state
        inputs = self.engine.predict(
            state.predictor, state.histories, self.rows.between(block.start, block.stop)
        ).inputs
        x, labels = inputs.x[np.searchsorted(inputs.rows, list(known))], list(known.values())
        if self.engine.regression:
            batch = Batch(x, np.array(labels, np.float64))
        else:
            classes, y = numbered(state.classes, labels)
            batch = Batch(x, y, len(classes))
        assert isinstance(state.learner, StrategyState)
        return replace(state, predictor=replace(state.predictor, model=adapter.best_in_hindsight(state.learner, batch)))
