"""Batch Paired Learner: a stable learner predicts, and a reactive one with a short memory can take its place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from trimtab.algorithms.ensemble import Ensemble
from trimtab.base import algorithm
from trimtab.base.algorithm import Batch, Step
from trimtab.base.arrays import Floats
from trimtab.base.snapshot import record


class PairedParams(algorithm.Params):
    threshold: Annotated[int, Field(ge=0, le=1000)] = 1
    """The custom rule switches once the reactive learner's lead, in batches, exceeds this."""


@record("paired")
class Pair:
    stable: object
    reactive: object
    latest: Batch
    """The last batch that was learned. Its `classes` counts all that were met."""
    stable_rows: int
    reactive_rows: int


class Paired(Ensemble[Pair]):
    """bPL, with mechanisms PAM0 to PAM2."""

    Params: ClassVar[type[algorithm.Params]] = PairedParams

    def start(self, batch: Batch) -> Pair:
        expert = self.learner.fit(batch)
        return Pair(expert, expert, Batch(batch.x.copy(), batch.y.copy(), batch.classes), len(batch), len(batch))

    def predict(self, state: Pair, x: Floats) -> Floats:
        return np.asarray(self.learner.predict(state.stable, x, state.latest.classes)[0])

    @cached_property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Pair]]]:
        return {"PAM0": (), "PAM1": (self.rebuild, self.learn), "PAM2": (self.rebuild, self.switch)}

    @property
    def choices(self) -> Sequence[str]:
        return "PAM1", "PAM2", "PAM0"

    def rebuild(self, state: Pair, batch: Batch) -> Pair:
        """Rebuild the reactive learner from the last two batches."""
        old = state.latest
        both = Batch(
            np.concatenate([old.x, batch.x]), np.concatenate([old.y, batch.y]), max(old.classes, batch.classes)
        )
        latest = both.take(slice(len(old), None))
        return Pair(state.stable, self.learner.fit(both), latest, state.stable_rows, len(both))

    def learn(self, state: Pair, batch: Batch) -> Pair:
        """Train the stable learner on the batch."""
        return replace(
            state, stable=self.learner.learn(state.stable, batch), stable_rows=state.stable_rows + len(batch)
        )

    def switch(self, state: Pair, batch: Batch) -> Pair:
        """Put it in the stable learner's place, forgetting everything older."""
        return replace(state, stable=state.reactive, stable_rows=state.reactive_rows)

    def custom(self, state: Pair, batch: Batch, memory: int | None) -> tuple[str, int]:
        """Switch when the reactive learner has won often enough. A batch that it does not win takes one win back."""
        votes = self.learner.vote(self.learner.join(state.stable, state.reactive), batch.x, state.latest.classes)
        stable, reactive = (votes == batch.y).sum(axis=1)
        lead = max((memory or 0) + (1 if reactive > stable else -1), 0)
        return ("PAM2", 0) if lead > self.params.threshold else ("PAM1", lead)

    def members(self, state: Pair) -> Sequence[tuple[str, float]]:
        return [
            (f"Stable learner, trained on {state.stable_rows:,} rows", 1.0),
            (f"Reactive learner, trained on {state.reactive_rows:,} rows", 0.0),
        ]
