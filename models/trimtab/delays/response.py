"""Over which lags a reading acts on the target, and what the readings were over those lags."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.ranges import ABSURD
from trimtab.base.snapshot import record
from trimtab.delays.bands import BANDS, FIXED_EDGES, REACH

_CLOSER_LOOKS = (0, 1, 0.5, -0.5, 1.5, 0.25, 0.75, -0.25, 2, -1, 3, -2, 4, -3, 5, -4)
"""Where a response gets edges of its own, in widths from its start, most wanted first."""
_LEAST_ABSURD = 3.0
"""In widths of a tag's range, for the mean of however many readings."""


@record("delays.response")
class Response:
    """Nothing for `delay` rows, then an even effect over `width` rows."""

    delay: int = 0
    width: int = 1
    first_order: bool = False
    """Instead, the effect dies away with `width` as its time constant."""

    @property
    def key(self) -> tuple[int, int, bool]:
        return self.delay, self.width, self.first_order

    @property
    def centre(self) -> float:
        """The mean lag."""
        return self.delay + (self.width if self.first_order else self.width / 2)

    @cached_property
    def edges(self) -> Ints:
        """The edges of bands that are narrow around this response."""
        edges = set(FIXED_EDGES)
        wanted = chain((self.delay + round(self.width * look) for look in _CLOSER_LOOKS), range(REACH))
        while len(edges) <= BANDS:
            edges.add(min(max(next(wanted), 0), REACH))
        return np.array(sorted(edges))


def between(start: float, stop: float) -> Response:
    """An even response over some lags, kept within reach."""
    delay = min(round(start), REACH - 1)
    return Response(delay, max(min(round(stop), REACH) - delay, 1))


def band_weights(responses: Sequence[Response], edges: Ints) -> Floats:
    """(..., responses, bands): the share of each response that falls in each band, for edges (..., bands + 1)."""
    delays, widths, first_order = np.array([response.key for response in responses], np.float64).T[:, :, None]
    elapsed = np.maximum(edges[..., None, :] - delays, 0) / widths
    done = np.where(first_order, -np.expm1(-elapsed), np.minimum(elapsed, 1))
    weights: Floats = (done[..., 1:] - done[..., :-1]) / done[..., -1:]
    return weights


def runs(edges: Ints) -> list[slice]:
    """The runs of rows that have the same edges."""
    cuts = np.flatnonzero((edges[1:] != edges[:-1]).any(axis=1)) + 1 if len(edges) > 1 else edges[:0, 0]
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(edges)])]


@record("delays.windows")
class LagWindows:
    """Turns a row's bands into each tag's mean over some responses."""

    responses: tuple[Response, ...]
    ranges: Floats
    """(2, tags): the usual readings. An earlier band that is absurdly far outside them holds a spike or a fault code,
    and the band after it stands in."""

    @cached_property
    def _weights(self) -> dict[bytes, Floats]:
        return {}

    def means(self, x: Floats, context: Floats, edges: Ints) -> Floats:
        """(n, responses · tags), a block of tags for each response. `edges` has a line for each row."""
        means = np.zeros((len(x), len(self.responses) * x.shape[1]))
        for run in runs(edges):
            ours = edges[run.start].astype(np.int64)
            if (key := ours.tobytes()) not in self._weights:
                self._weights[key] = band_weights(self.responses, ours)
            _weigh_bands(x[run], context[run], ours, self.ranges, self._weights[key], means[run])
        return means


@compiled
def _weigh_bands(x: Floats, context: Floats, edges: Ints, ranges: Floats, weights: Floats, means: Floats) -> None:
    tags, bands = x.shape[1], weights.shape[1]
    # Unsigned indices spare the check for negative ones, without which the loops are not vectorised.
    width, cells = np.uint64(tags), (bands - 1) * tags
    middles, limits, readings = np.empty(cells), np.empty(cells), np.empty(bands * tags)
    for band in range(1, bands):
        widths = max(ABSURD / max(edges[band + 1] - edges[band], 1), _LEAST_ABSURD) + 0.5
        for tag in range(tags):
            low, high, cell = ranges[0, tag], ranges[1, tag], (band - 1) * tags + tag
            middles[cell], limits[cell] = (low + high) / 2, widths * (high - low) if high > low else np.inf
    for row in range(len(x)):
        absurd = 0
        for at in range(width):
            readings[at] = x[row, at]
        for at in range(np.uint64(cells)):
            readings[width + at] = context[row, at]
            absurd += abs(context[row, at] - middles[at]) > limits[at]
        for cell in range(cells if absurd else 0):
            # While the tag is still out there, it may really have moved: that is for the model to judge.
            if abs(readings[tags + cell] - middles[cell]) > limits[cell] >= abs(readings[cell] - middles[cell]):
                readings[tags + cell] = readings[cell]
        for response in range(len(weights)):
            for band in range(bands):
                weight, first, given = weights[response, band], np.uint64(response * tags), np.uint64(band * tags)
                if weight > 0:
                    for at in range(width):
                        means[row, first + at] += weight * readings[given + at]
