"""How much a model leans on each tag, found by asking it for predictions. So it works for any algorithm."""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.base.adapter import Adapter, Forecast, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.inputs.verdicts.norms import GAIN, MEAN, SPREAD, Norms

CLASS_YARDSTICK = 0.25
"""The change of probability that matters."""
_NUDGE = 2.0
"""In spreads, towards the tag's mean."""
_FIXED_EDGES = np.array([0, 1, 7, 25])
_CLASS_BLOCKS = 3
_MOST_CELLS = 1_000_000
_TAILED_TAGS = 4
_REMEMBERED = 0.7


class Prober:
    """Predicts for a plant that has stood at some readings for a long time."""

    def __init__(self, adapter: Adapter[Any, Any], model: Any, adapted: Any, regression: bool, row: int) -> None:
        self._adapter, self._model, self._adapted = adapter, model, adapted
        self.regression, self._row = regression, row
        self._bands = adapter.band_edges(model)
        self._edges: Ints | None = self._bands
        if self._bands is None and regression and adapter.uses_context:
            self._edges = _FIXED_EDGES

    def predict(self, x: Floats) -> Floats:
        return self.forecast(x, x, np.full(len(x), self._row))[0]

    def forecast(self, x: Floats, lagged: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """The predictions and their own half-widths, or NaN for none. `lagged` has the earlier readings."""
        step = max(_MOST_CELLS // (x.shape[1] * (1 if self._edges is None else len(self._edges))), 1)
        parts = (slice(first, first + step) for first in range(0, len(x), step))
        answers = [self._ask(self._steady(x[part], lagged[part], rows[part])) for part in parts]
        widths = [np.full(len(one.value), np.nan) if one.half_width is None else one.half_width for one in answers]
        return np.concatenate([one.value for one in answers]), np.concatenate(widths)

    def moves(self, first: Floats, second: Floats) -> Floats:
        """Between two sets of predictions: in the target's units, or as the probability that changed hands."""
        change = np.abs(first - second)
        change[~np.isfinite(change)] = 0
        return np.asarray(change if self.regression else change.sum(axis=-1) / 2)

    def weigh(self, norms: Norms, anchors: Floats, half_width: float, earlier: Norms | None) -> Norms:
        """The norms with gains, measured around some usual rows."""
        count, width = anchors.shape
        spread, tags = norms.table[SPREAD], np.arange(width)
        nudges = _NUDGE * np.where(anchors > norms.table[MEAN], -spread, spread)
        probes = anchors[:, None, :].repeat(width + 1, axis=1)
        probes[:, tags + 1, tags] += nudges
        answers = self.predict(probes.reshape(-1, width))
        answers = answers.reshape(count, width + 1, *answers.shape[1:])
        effects = self.moves(answers[:, 1:], answers[:, :1]).mean(axis=0) / _NUDGE
        yardstick = half_width if self.regression else CLASS_YARDSTICK
        if not yardstick > 0:
            yardstick = 0.5 * float(np.linalg.norm(effects)) or np.inf
        gains = effects / np.where(spread > 0, spread, np.inf) / yardstick
        if earlier is not None:
            # An adaptive model's gains come and go, and one that is learning a fault drops the tag.
            gains = np.maximum(gains, _REMEMBERED * earlier.table[GAIN] * min(earlier.yardstick / yardstick, 1.0))
        table = norms.table.copy()
        table[GAIN] = gains
        norms = replace(norms, table=table, yardstick=yardstick)
        return self._with_tails(norms, anchors[0], nudges[0], effects)

    def _with_tails(self, norms: Norms, anchor: Floats, nudges: Floats, effects: Floats) -> Norms:
        """Nudge only the older readings of the strongest tags. The other tags are taken to act like these."""
        if self._edges is None or not effects.any():
            return norms
        strongest, bands, width = np.argsort(-effects)[:_TAILED_TAGS], len(self._edges) - 1, len(anchor)
        x = anchor[None].repeat(len(strongest) * bands, axis=0)
        inputs = self._steady(x, x, np.full(len(x), self._row))
        context = inputs.context.reshape(len(strongest), bands, bands - 1, width)
        older = np.triu(np.ones((bands, bands - 1)))
        for place, tag in enumerate(strongest.tolist()):
            context[place, :, :, tag] += nudges[tag] * older
        answers = self._ask(inputs).value
        answers = answers.reshape(len(strongest), bands, *answers.shape[1:])
        moves = self.moves(answers, answers[:, -1:]) / _NUDGE
        tails = np.ones((width, bands + 1))
        tails[:, 1:] = moves.sum(axis=0) / effects[strongest].sum()
        tails[strongest, 1:] = moves / np.maximum(effects[strongest], effects.max() / 10)[:, None]
        return replace(norms, lags=self._edges.astype(np.float64), tails=tails)

    def _steady(self, x: Floats, lagged: Floats, rows: Ints) -> Inputs:
        if self._edges is None:
            context = np.zeros((len(x), _CLASS_BLOCKS * x.shape[1] if self._adapter.uses_context else 0))
        else:
            context = lagged[:, None, :].repeat(len(self._edges) - 2, axis=1).reshape(len(x), -1)
        edges = None if self._bands is None else self._bands.astype(np.int16)[None].repeat(len(x), axis=0)
        return Inputs(np.ascontiguousarray(x), context, rows, edges)

    def _ask(self, inputs: Inputs) -> Forecast:
        if self._adapted is not None:
            return Forecast(np.asarray(self._adapted.predict(inputs.x)))
        return self._adapter.predict(self._model, inputs)
