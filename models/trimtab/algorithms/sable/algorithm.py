"""SABLE's settings and mechanisms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from trimtab.algorithms.sable.descriptor import Descriptor, Evidence, Revision, describe, remoteness
from trimtab.algorithms.sable.ensemble import Ensemble, Expert, most_alike, weigh, weigh_as_published
from trimtab.algorithms.sable.grid import kernel_widths
from trimtab.algorithms.sable.scale import Scale
from trimtab.base import algorithm
from trimtab.base.algorithm import Algorithm, Batch, Step
from trimtab.base.arrays import Floats
from trimtab.learners.pls import Pls, RecursivePls, UnscaledPls

_GRID, _PUBLISHED_GRID = 32, 100
_REACH, _CAUTION = 5.0, 40.0

Opinion = tuple[Floats, Floats]
"""An expert's (L, n) competence for some rows, and its predictions."""


class SableParams(algorithm.Params):
    model_config = ConfigDict(use_attribute_docstrings=True)

    latent: Annotated[int, Field(ge=1, le=100)] = 3
    """The latent variables of each local model. No more are used than the inputs can give."""
    forgetting: Annotated[float, Field(ge=0, le=1)] = 0.5
    """SAM2 leaves the past this much of its weight, squared."""
    kernel_width: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    """How far a row vouches for a local model, in standard deviations of its batch."""
    descriptor_memory: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The share of the old descriptor that an update keeps."""
    max_experts: Annotated[int, Field(ge=1, le=100)] = 10
    """Past this many local models, the two most alike are merged."""
    published_rules: bool = False
    """Follow the paper's runs in every detail, including those that make it unfit for a live plant."""


class Sable(Algorithm[Ensemble]):
    """Local linear models, each weighed by how well it has done on rows like the one to predict."""

    task = "regression"
    Params = SableParams
    params: SableParams
    min_rows = 5

    def __init__(self, params: Any = None, learner: Any = None, seed: int = 0) -> None:
        super().__init__(params, learner, seed)
        self._published = self.params.published_rules

    @cached_property
    def _pls(self) -> RecursivePls:
        if self._published:
            return UnscaledPls(self.params.latent)
        return RecursivePls(self.params.latent, _REACH, _CAUTION)

    @property
    def mechanisms(self) -> Mapping[str, Sequence[Step[Ensemble]]]:
        grow = (self.add, self.merge, self.reweigh)
        return {
            "SAM0": (),
            "SAM1": (self.train,),
            "SAM2": (self.train_and_forget,),
            "SAM3": (self.reweigh,),
            "SAM4": grow,
            "SAM5": (self.train_and_forget, *grow),
        }

    @property
    def choices(self) -> Sequence[str]:
        return ("SAM0", "SAM1", "SAM2", "SAM3", "SAM4")

    def start(self, batch: Batch) -> Ensemble:
        return self._with_new_expert((), Scale.of(batch), batch)

    def predict(self, state: Ensemble, x: Floats) -> Floats:
        return self._weigh(self._opinions(state, x))[0]

    def members(self, state: Ensemble) -> Sequence[tuple[str, float]]:
        shares = self._weigh(self._opinions(state, state.latest))[1][:, 0].tolist()
        return [
            (f"Local model {place}, for values around {expert.model.typical_target:.4g}", share)
            for place, (expert, share) in enumerate(zip(state.experts, shares, strict=True), 1)
        ]

    def train(self, state: Ensemble, batch: Batch) -> Ensemble:
        """Train each local model on the rows that it predicts best."""
        return self._trained(state, batch, [1.0])[0]

    def train_and_forget(self, state: Ensemble, batch: Batch) -> Ensemble:
        """Train each local model on the rows that it predicts best, and let its older data fade."""
        return self._trained(state, batch, [self.params.forgetting])[0]

    def reweigh(self, state: Ensemble, batch: Batch) -> Ensemble:
        """Update where each local model is trusted."""
        experts = (Expert(expert.model, self._revision(expert, batch, state.scale).built()) for expert in state.experts)
        return Ensemble(tuple(experts), state.scale, batch.x[-1:].copy())

    def add(self, state: Ensemble, batch: Batch) -> Ensemble:
        """Build a new local model from the batch."""
        if len(batch) <= state.experts[0].model.latent:
            return state
        return self._with_new_expert(state.experts, state.scale.including(batch), batch)

    def merge(self, state: Ensemble, batch: Batch) -> Ensemble:
        """Merge local models that predict alike."""
        if len(batch) <= state.experts[0].model.latent:
            return state
        experts = list(state.experts)
        predictions = [expert.model.project(batch.x)[-1] for expert in experts]
        while len(experts) > 1:
            first, second, distinct = most_alike(np.array(predictions))
            if distinct and (self._published or len(experts) <= self.params.max_experts):
                break
            newer, older = experts.pop(second), experts.pop(first)
            experts.append(Expert(newer.model, self._sum(older.descriptor, newer.descriptor)))
            predictions.append(predictions.pop(second))
            del predictions[first]
        return replace(state, experts=tuple(experts))

    def fold_losses(self, state: Ensemble, batch: Batch, blocks: Sequence[slice]) -> Floats:
        """Reads the few descriptor cells that a fold needs without building the tables."""
        predicted = np.empty((len(self.choices), len(batch)))
        predicted[0] = self.predict(state, batch.x)
        for block in blocks:
            x, rest = batch.x[block], batch.take(np.delete(np.arange(len(batch)), block))
            trained = self._trained(state, rest, [1.0, self.params.forgetting])
            grown = self.merge(self.add(state, rest), rest)
            opinions = [self._opinions(ensemble, x) for ensemble in trained]
            for ensemble in (state, grown):
                revisions = [self._revision(expert, rest, ensemble.scale) for expert in ensemble.experts]
                opinions.append(
                    [self._opinion(e.model, r, x) for e, r in zip(ensemble.experts, revisions, strict=True)]
                )
            predicted[1:, block] = [self._weigh(panel)[0] for panel in opinions]
        return np.asarray(np.abs(predicted - batch.y).mean(axis=1))

    def _with_new_expert(self, experts: tuple[Expert, ...], scale: Scale, batch: Batch) -> Ensemble:
        model = self._pls.fit(batch.x, batch.y, scale.inputs)
        descriptor = describe(self._evidence(model, batch, scale), _PUBLISHED_GRID if self._published else _GRID)
        return Ensemble((*experts, Expert(model, descriptor)), scale, batch.x[-1:].copy())

    def _trained(self, state: Ensemble, batch: Batch, forgetting: Sequence[float]) -> list[Ensemble]:
        """The ensemble after training, once for each forgetting factor."""
        scale = state.scale.including(batch)
        errors = np.abs(np.array([expert.model.project(batch.x)[-1] for expert in state.experts]) - batch.y)
        shares = [(batch.x[rows], batch.y[rows]) for rows in errors == errors.min(axis=0)]

        def learn(expert: Expert, x: Floats, y: Floats, factor: float) -> Expert:
            if not len(y):
                return expert
            return Expert(self._pls.update(expert.model, x, y, scale.inputs, factor), expert.descriptor)

        latest = batch.x[-1:].copy()
        pairs = list(zip(state.experts, shares, strict=True))
        return [
            Ensemble(tuple(learn(expert, x, y, factor) for expert, (x, y) in pairs), scale, latest)
            for factor in forgetting
        ]

    def _evidence(self, model: Pls, batch: Batch, scale: Scale) -> Evidence:
        unit = 1.0 if self._published else scale.target
        points = model.project(batch.x)
        merit = np.exp(-np.square((points[-1] - batch.y) / unit))
        points[-1] = batch.y
        return Evidence(points, merit, kernel_widths(points, self.params.kernel_width, unit))

    def _revision(self, expert: Expert, batch: Batch, scale: Scale) -> Revision:
        return Revision(expert.descriptor, self._evidence(expert.model, batch, scale), self.params.descriptor_memory)

    def _sum(self, older: Descriptor, newer: Descriptor) -> Descriptor:
        # The authors' code swaps the tables' axes here, and the paper's figures depend on it.
        return older.transposed().plus(newer.transposed()) if self._published else older.plus(newer)

    def _opinions(self, state: Ensemble, x: Floats) -> list[Opinion]:
        return [self._opinion(expert.model, expert.descriptor, x) for expert in state.experts]

    def _opinion(self, model: Pls, descriptor: Descriptor | Revision, x: Floats) -> Opinion:
        points = model.project(x)
        competence = descriptor.at(points)
        if self._published:
            competence /= remoteness(descriptor.axes, points)
        return competence, points[-1]

    def _weigh(self, opinions: Sequence[Opinion]) -> tuple[Floats, Floats]:
        competence, predictions = map(np.array, zip(*opinions, strict=True))
        return (weigh_as_published if self._published else weigh)(competence, predictions)
