"""The test for a dead time that has changed."""

import numpy as np

from trimtab.base.arrays import Floats, Ints, Singles
from trimtab.base.evolving import replace
from trimtab.delays.bands import REACH
from trimtab.delays.evidence import LabelledBands, news
from trimtab.delays.response import Response

_CHANGE_PROOF, _REFINING_PROOF = 10.0, 2.0
_CHANGE_LABELS = np.array([6, 9, 13, 20, 30, 45])
_SPANS = 3
_WORSE, _FAR_WORSE, _RECOVERED, _UPSET = 2.0, 3.0, 3.0, 300.0
"""Ratios of squared errors."""
_LADDER = np.unique(np.r_[0, np.geomspace(1, REACH - 1, 100).round().astype(int)])


class _Slide:
    """The errors on each label of a fit to the older labels, when only its dead time is varied."""

    def __init__(self, sample: LabelledBands, response: Response, newer: int) -> None:
        older = LabelledBands(sample.bands[:-newer], sample.edges[:-newer], sample.targets[:-newer])
        gains, self._persistence = older.fit(response)
        self._sample, self._response = replace(sample, bands=sample.bands @ gains.astype(np.float32)), response

    def errors(self, delays: Ints) -> Floats:
        """(labels - 1, delays), squared."""
        return self._of(self._sample.means([replace(self._response, delay=delay) for delay in delays.tolist()]))

    def without_readings(self) -> Floats:
        return self._of(np.zeros_like(self._sample.targets)[None])

    def _of(self, answers: Singles) -> Floats:
        errors = news((self._sample.targets - answers).transpose(1, 0, 2), self._persistence)
        squares: Floats = np.square(errors).sum(axis=2, dtype=np.float64) + 1e-4
        return squares


def change(sample: LabelledBands, rows: Ints, response: Response) -> tuple[int, int] | None:
    """Another dead time that the newest labels prove, and how many of them follow it.

    The gains are those of the older labels. With only the delay left to choose, a few labels are enough.
    """
    counts = _CHANGE_LABELS[len(sample.targets) >= 3 * _CHANGE_LABELS]
    if not len(counts):
        return None
    slide = _Slide(sample, response, counts[-1] // 2)
    standing = np.hstack([slide.errors(np.array([response.delay])), slide.without_readings()])
    usual, without_readings = standing[: -counts[-1]].mean(axis=0)

    def lately(errors: Floats) -> Floats:
        """The mean over each count of newest labels. Capped, so that one upset proves nothing."""
        totals: Floats = np.minimum(errors[: -counts[-1] - 1 : -1], _UPSET * usual).cumsum(axis=0)
        return np.asarray(totals[counts - 1] / counts[:, None])

    # When it is the gains that have changed, any delay that mutes the readings helps. So it must beat no readings too.
    otherwise = lately(standing).min(axis=1, keepdims=True)
    if without_readings < _WORSE * usual or otherwise.max() < _WORSE * usual:
        return None
    errors = slide.errors(_LADDER)
    recent = lately(errors)
    proofs = counts[:, None] / 2 * np.log(otherwise / np.maximum(recent, usual))
    # The bands are wide where nobody has looked yet, so the right delay need not bring the error all the way back.
    proofs[otherwise < np.where(recent > _RECOVERED * usual, _FAR_WORSE, _WORSE) * recent] = 0
    # Labels that span little more than the delay itself show one swing of the plant, which many delays fit.
    proofs[(rows[-1] - rows[-counts])[:, None] < _SPANS * np.maximum(_LADDER, response.delay)] = 0
    count, candidate = np.unravel_index(proofs.argmax(), proofs.shape)
    if proofs[count, candidate] < _CHANGE_PROOF:
        return None
    gained = (standing[:, 0] - errors[:, candidate])[::-1].cumsum()
    return _LADDER.item(candidate), int(gained.argmax()) + 1


def refined(sample: LabelledBands, response: Response, newer: int) -> int:
    """The dead time near the standing one that fits the `newer` labels since a change, if it is clearly better."""
    reach = response.delay // 4 + response.width // 2
    delays = np.r_[response.delay, np.linspace(-reach, reach, 25).round().astype(np.int64) + response.delay]
    delays = delays.clip(0, REACH - 1)
    costs = newer / 2 * np.log(_Slide(sample, response, newer).errors(delays)[-newer:].sum(axis=0))
    costs[0] -= _REFINING_PROOF
    return int(delays[costs.argmin()])
