"""What the estimators share: the engine, fed with rows whose labels come with them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from trimtab.base.algorithm import Task
from trimtab.base.arrays import Floats
from trimtab.base.errors import InputError, LimitError, Warnings
from trimtab.base.limits import MAX_CLASSES, MAX_MAGNITUDE
from trimtab.base.readings import Label, Table
from trimtab.base.rows import Predictions, Status
from trimtab.base.trace import Trace
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine, EngineState, numbered
from trimtab.engine.predictor import Predictor
from trimtab.feed.feed import Admitted, Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab.feed.intake import Intake


@dataclass(repr=False, eq=False)
class Settings:
    """The estimators' parameters, which both libraries read from the signature of `__init__`."""

    algorithm: str = "auto"
    _: KW_ONLY
    learner: Any = None
    params: dict[str, Any] | None = None
    strategy: str | None = None
    correction: int = 1
    folds: int = 10
    batch_size: int = 50
    seed: int = 0


class Stream:
    intake: Intake | None = None

    def __init__(self, task: Task, settings: Settings, columns: int) -> None:
        given = {key.name: value for key in fields(Settings) if (value := getattr(settings, key.name)) is not None}
        self.learner = None if isinstance(given.get("learner"), str) else given.pop("learner", None)
        # Predicting must not change an estimator, so it never sees rows without labels.
        self.config = resolve({"task": task, "label_free": {"mode": "off"}, **given}, learner=self.learner)
        self.tags = tuple(f"x{column}" for column in range(columns))
        self.feed = Feed()
        self.state = self._engine.start()
        self._labels = 0
        # The labels' sum, or each class's count: the answer where there is no model or no reading.
        self._totals = np.zeros(1)
        self._stand_in: Predictor | None = None
        self._stand_in_labels = 0

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_engine"}

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.config, self.tags, self.learner, judged=False)

    @property
    def started(self) -> bool:
        """Whether the first learning batch is complete."""
        return self.state.learner is not None

    def learn(self, x: Floats, labels: Sequence[Label], finish: bool = False) -> None:
        """Take rows in time order. `finish` also learns a last batch that is not full."""
        self._check(labels)
        size = self.config.batch_size
        for start in range(0, len(x), size):
            self._learn_block(x[start : start + size], labels[start : start + size], finish and start + size >= len(x))

    def values(self, x: Floats) -> Floats:
        reply = self._predict(x)
        return np.where(np.isnan(reply.value), self._totals[0] / max(self._labels, 1), reply.value)

    def probabilities(self, x: Floats) -> Floats:
        """A column for each of `state.classes`."""
        reply, known = self._predict(x), len(self.state.classes)
        shares = np.tile(self._totals[:known] / max(self._labels, 1), (len(x), 1))
        if reply.probabilities is not None:
            answered = ~np.isnan(reply.value)
            shares[answered] = 0
            shares[answered, : len(reply.classes)] = reply.probabilities[answered]
        return shares

    def _check(self, labels: Sequence[Label]) -> None:
        if self._engine.regression:
            wrong = [y for y in labels if isinstance(y, str) or y is None or not abs(y) <= MAX_MAGNITUDE]
            need = f"a number up to {MAX_MAGNITUDE:g} in size"
        else:
            wrong, need = [y for y in labels if y is None or y != y], "a class"
        if wrong:
            raise InputError(f"A label must be {need}, not {wrong[0]!r}. Leave out the rows that have none.")
        if not self._engine.regression and len(numbered(self.state.classes, labels)[0]) > MAX_CLASSES:
            raise LimitError(
                f"A model can have {MAX_CLASSES} classes. If the labels are measurements, use a regressor."
            )

    def _admit(self, x: Floats) -> Admitted:
        readings = np.where(np.abs(x) <= MAX_MAGNITUDE, x, np.nan).astype(np.float64, order="C")
        return admit(self.feed, Table(self.tags, readings), self.config, no_stored_rows, Warnings(), intake=self.intake)

    def _predict(self, x: Floats) -> Predictions:
        predictor = self._stand_in or self.state.predictor
        return self._engine.predict(predictor, self.state.histories, self._admit(x).rows).predictions

    def _learn_block(self, x: Floats, labels: Sequence[Label], finish: bool) -> None:
        admitted = self._admit(x)
        step, _, trace = self._engine.observe(self.state, admitted.rows)
        state = step.state
        if trace is not None:
            labels = [label for label, status in zip(labels, admitted.rows.status, strict=True) if status == Status.OK]
            state = self._taught(step.state, trace, labels, finish)
            self._count(state, labels)
            if state.learner is not None:
                self._stand_in = None
            elif self._labels >= max(2 * self._stand_in_labels, self._engine.adapter.min_rows):
                # Until the first batch is full, a model of the rows so far answers. Doubling keeps the cost linear.
                self._stand_in = self._taught(step.state, trace, labels, finish=True).predictor
                self._stand_in_labels = self._labels
        self.feed, self.intake, self.state = admitted.feed, admitted.intake, state

    def _taught(self, state: EngineState, trace: Trace, labels: Sequence[Label], finish: bool) -> EngineState:
        engine, count = self._engine, len(labels) + (0 if state.waiting is None else len(state.waiting))
        if finish and count < self.config.batch_size:
            engine = Engine(self.config.model_copy(update={"batch_size": count}), self.tags, self.learner, judged=False)
        return engine.learn(state, trace, labels, trace.inputs.rows).state

    def _count(self, state: EngineState, labels: Sequence[Label]) -> None:
        self._labels += len(labels)
        if self._engine.regression:
            self._totals = self._totals + np.sum(labels)
        else:
            counts = np.bincount(numbered(state.classes, labels)[1], minlength=len(state.classes)).astype(np.float64)
            counts[: len(self._totals)] += self._totals
            self._totals = counts
