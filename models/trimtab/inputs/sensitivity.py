"""How much a model leans on each tag, found by asking it for predictions. So it works for any algorithm."""

from typing import Any

import numpy as np

from trimtab.base.adapter import Adapter, Inputs
from trimtab.base.arrays import Bools, Floats
from trimtab.inputs.knowledge import Sensitivity
from trimtab.inputs.model import MEAN, SPREAD, InputModel

_CLASS_YARDSTICK = 0.25
"""The change of probability that matters."""
_NUDGE = 2.0
"""In spreads, towards the tag's mean."""
_MOST_CELLS = 1_000_000
_CLASS_PROBES = 128
_TAILED_TAGS = 4
_REMEMBERED = 0.7


def anchors_for(width: int, regression: bool) -> int:
    """A classifier's answer moves only near a boundary, so it is asked around more rows."""
    return 2 if regression else min(max(_CLASS_PROBES // width, 3), 24)


class Prober:
    """Asks one version of a model, as if at a given row."""

    def __init__(self, adapter: Adapter[Any, Any], model: Any, adapted: Any, regression: bool, row: int) -> None:
        self._adapter, self._model, self._adapted = adapter, model, adapted
        self.regression, self._row = regression, row
        self._edges = adapter.band_edges(model)

    def ask(self, inputs: Inputs) -> Floats:
        if self._adapted is not None:
            return np.asarray(self._adapted.predict(inputs.x))
        return self._adapter.predict(self._model, inputs).value

    def sensitivity(self, tags: InputModel, recent: Floats, earlier: Sensitivity | None, faulty: Bools) -> Sensitivity:
        """Around some of the `recent` rows. The gains of `faulty` tags are not allowed to fall."""
        width = recent.shape[1]
        anchors = recent[np.linspace(len(recent) - 1, 0, anchors_for(width, self.regression)).astype(np.int64)]
        spread, columns = tags.table[SPREAD], np.arange(width)
        nudges = _NUDGE * np.where(anchors > tags.table[MEAN], -spread, spread)
        probes = anchors[:, None, :].repeat(width + 1, axis=1)
        probes[:, columns + 1, columns] += nudges
        answers = self._settled(probes.reshape(-1, width))
        answers = answers.reshape(len(anchors), width + 1, *answers.shape[1:])
        effects = self._moves(answers[:, 1:], answers[:, :1]).mean(axis=0) / _NUDGE
        gains = effects / np.where(spread > 0, spread, np.inf)
        if earlier is not None:
            # An adaptive model's gains come and go, and one that learns during a fault drops the tag.
            gains = np.maximum(gains, np.where(faulty, 1.0, _REMEMBERED) * earlier.gains)
        yardstick = (0.5 * float(np.linalg.norm(effects)) or np.inf) if self.regression else _CLASS_YARDSTICK
        lags, tails = self._tails(anchors[0], nudges[0], effects)
        return Sensitivity(gains=gains, lags=lags, tails=tails, yardstick=yardstick)

    def _settled(self, x: Floats) -> Floats:
        """The predictions for a plant that has stood at each of these rows for a long time."""
        step = max(_MOST_CELLS // (x.shape[1] * (1 if self._edges is None else len(self._edges))), 1)
        return np.concatenate([self.ask(self.at_rest(x[first : first + step])) for first in range(0, len(x), step)])

    def _moves(self, first: Floats, second: Floats) -> Floats:
        """Between two sets of predictions: in the target's units, or as the probability that changed hands."""
        change = np.abs(first - second)
        change[~np.isfinite(change)] = 0
        return np.asarray(change if self.regression else change.sum(axis=-1) / 2)

    def _tails(self, anchor: Floats, nudges: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """Nudge only the older readings of the strongest tags. The other tags are taken to act like these."""
        if self._edges is None or not effects.any():
            return np.zeros(1), np.zeros((len(anchor), 1))
        strongest, bands, width = np.argsort(-effects)[:_TAILED_TAGS], len(self._edges) - 1, len(anchor)
        inputs = self.at_rest(anchor[None].repeat(len(strongest) * bands, axis=0))
        context = inputs.context.reshape(len(strongest), bands, bands - 1, width)
        older = np.triu(np.ones((bands, bands - 1)))
        for place, tag in enumerate(strongest.tolist()):
            context[place, :, :, tag] += nudges[tag] * older
        answers = self.ask(inputs)
        answers = answers.reshape(len(strongest), bands, *answers.shape[1:])
        moves = self._moves(answers, answers[:, -1:]) / _NUDGE
        tails = np.ones((width, bands + 1))
        tails[:, 1:] = moves.sum(axis=0) / effects[strongest].sum()
        tails[strongest, 1:] = moves / np.maximum(effects[strongest], effects.max() / 10)[:, None]
        return self._edges.astype(np.float64), tails

    def at_rest(self, x: Floats) -> Inputs:
        """Each row with lags that all equal it."""
        x, rows = np.ascontiguousarray(x), np.full(len(x), self._row)
        if self._edges is None:
            return Inputs(x=x, context=np.zeros((len(x), 0)), rows=rows)
        edges = self._edges.astype(np.int16)[None].repeat(len(x), axis=0)
        return Inputs(x=x, context=np.tile(x, len(self._edges) - 2), rows=rows, edges=edges)
