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

    def __init__(self, inner: Adapter[Any, Any], layout: Layout) -> None:
        super().__init__(inner)
        self._layout = layout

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
        blocks = inputs.context.reshape(count, -1, width)
        earlier = self._layout.derive(blocks + basis.origins)
        blocks = np.concatenate([blocks[..., :measured], np.where(np.isnan(earlier), now[:, None], earlier)], axis=2)
        return replace(inputs, x=x, context=blocks.reshape(count, -1).astype(inputs.context.dtype, copy=False))
