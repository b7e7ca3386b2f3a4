"""Labels wait until they make a learning batch, which the adapter then learns."""

from typing import Any

import numpy as np

from trimtab.base.adapter import Adapter, Examples
from trimtab.base.config import ModelConfig, micros
from trimtab.base.evolving import replace
from trimtab.base.trace import join_examples, take_examples, take_inputs
from trimtab.engine.state import EngineState, Step
from trimtab.output.ageing import Corrections

_MEASURED_LABELS = 10


class Batches:
    def __init__(self, config: ModelConfig, adapter: Adapter[Any, Any]) -> None:
        self._adapter, self._size = adapter, max(config.batch_size, adapter.min_rows)
        self._max_wait = None if config.labels.max_wait is None else micros(config.labels.max_wait)

    def joined(self, state: EngineState, arrived: Examples) -> EngineState:
        if state.waiting is None:
            return replace(state, waiting=arrived, waiting_since=state.newest_time)
        return replace(state, waiting=join_examples(state.waiting, arrived))

    def refusing(self, state: EngineState, count: int) -> EngineState:
        # The refusals of a batch that has gone by must not close a later one early.
        refused = state.refused % self._size + count
        return state if refused == state.refused else replace(state, refused=refused)

    @property
    def go_by_time(self) -> bool:
        return self._max_wait is not None and not self._adapter.every_label

    def learn_due(self, step: Step) -> None:
        while count := self._due(state := step.state):
            assert state.waiting is not None
            batch, rest = state.waiting, None
            if count < len(batch):
                batch, rest = take_examples(batch, slice(count)), take_examples(batch, slice(count, None))
            batch = batch if state.origins is None else replace(batch, origins=state.origins)
            learned = self._adapter.learn(state.learner, batch)
            step.notes.append({**learned.note, "examples": count, "row": state.last_row})
            step.held += learned.held
            step.released += learned.released
            step.state = replace(
                state,
                learner=learned.state,
                corrections=self._corrected(state, learned.state, batch),
                waiting=rest,
                refused=0,
                waiting_since=state.newest_time,
                learned=state.learned + count - len(learned.held) + len(learned.released),
                learned_at=state.last_row,
                learned_through=int(batch.ids.max()),
            )

    def _corrected(self, state: EngineState, learner: object, batch: Examples) -> Corrections | None:
        if state.corrections is None or state.learner is None:
            return state.corrections
        newest = batch.inputs.rows.argsort(kind="stable")[-_MEASURED_LABELS:]
        inputs, adapter = take_inputs(batch.inputs, newest), self._adapter
        before, after = batch.predicted[newest], adapter.predict(adapter.model(learner), inputs).value
        if inputs.rows.item(0) <= state.learned_at or not np.isfinite(before.sum()):
            before = adapter.predict(adapter.model(state.learner), inputs).value
        if not np.isfinite(correction := float((after - before).mean())):
            return state.corrections
        return state.corrections.after(inputs.rows.item(-1), state.last_row, correction, batch.y.item(newest[-1]))

    def _due(self, state: EngineState) -> int:
        """How many of the waiting examples make a learning batch now."""
        count, least = 0 if state.waiting is None else len(state.waiting), self._adapter.min_rows
        if count >= self._size:
            return self._size
        if count + state.refused >= self._size and count >= least:
            return count
        if self._adapter.every_label:
            return count if state.learner is not None or count >= least else 0
        if self._max_wait is None or state.newest_time is None or state.waiting_since is None:
            return 0
        return count if state.newest_time - state.waiting_since >= self._max_wait and count >= least else 0
