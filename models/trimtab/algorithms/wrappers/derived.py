"""`derived`: the algorithm gets the measured inputs and the derived ones, in place of the real tags."""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.algorithms.wrappers.wrapper import Wrapped, Wrapper
from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.arrays import Floats
from trimtab.base.layout import Layout
from trimtab.base.snapshot import record


@record("derived")
class Basis:
    origins: Floats
    recent: Floats
    """A value of each derived input, for a row whose filled-in readings give none."""


class Derived(Wrapper):
    has_state = True

    def __init__(self, inner: Adapter[Any, Any], layout: Layout, regression: bool) -> None:
        super().__init__(inner)
        self._layout, self._regression = layout, regression

    def learn(self, state: Wrapped[Any, Basis] | None, examples: Examples) -> Learned[Wrapped[Any, Basis]]:
        origins = np.zeros(examples.inputs.x.shape[1]) if examples.origins is None else examples.origins
        derived = self._layout.derive(examples.inputs.x + origins)
        known = np.isfinite(derived)
        recent = np.zeros(derived.shape[1]) if state is None else state.own.recent
        recent = np.divide(np.nansum(derived, axis=0), known.sum(axis=0), out=recent.copy(), where=known.any(axis=0))
        basis = Basis(origins=origins, recent=recent)
        learned = self.inner.learn(self.inside(state), replace(examples, inputs=self._inputs(examples.inputs, basis)))
        return replace(learned, state=Wrapped(inner=learned.state, own=basis))

    def predict(self, model: Wrapped[Any, Basis], inputs: Inputs) -> Forecast:
        return self.inner.predict(model.inner, self._inputs(inputs, model.own))

    def _inputs(self, inputs: Inputs, basis: Basis) -> Inputs:
        (count, width), measured = inputs.x.shape, len(self._layout.measured)
        now = self._layout.derive(inputs.x + basis.origins)
        now = np.where(np.isnan(now), basis.recent, now)
        x = np.hstack([inputs.x[:, :measured], now])
        if not inputs.context.size:
            return replace(inputs, x=x)
        # The context holds means of earlier readings, or for some classifiers how far the row is from such means.
        blocks, departures = inputs.context.reshape(count, -1, width), not self._regression and inputs.edges is None
        earlier = self._layout.derive((inputs.x[:, None] - blocks if departures else blocks) + basis.origins)
        earlier = np.where(np.isnan(earlier), now[:, None], earlier)
        blocks = np.concatenate([blocks[..., :measured], now[:, None] - earlier if departures else earlier], axis=2)
        return replace(inputs, x=x, context=blocks.reshape(count, -1).astype(inputs.context.dtype, copy=False))
