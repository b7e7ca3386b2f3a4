"""What accepted labels do: they score the members, tell of the dead time, and teach each member."""

from itertools import zip_longest

import numpy as np

from trimtab.algorithms.regressor import lags
from trimtab.algorithms.regressor.blend import Blend
from trimtab.algorithms.regressor.gaussian.member import GaussianProcess
from trimtab.algorithms.regressor.linear.bank import LinearBank
from trimtab.algorithms.regressor.member import Lesson, Member
from trimtab.algorithms.regressor.model import SPREAD, BlendedModel
from trimtab.base.adapter import Examples
from trimtab.base.evolving import replace
from trimtab.base.snapshot import record
from trimtab.delays.finder import DelayFinder
from trimtab.delays.response import LagWindows

MEMBERS: tuple[type[Member], ...] = (LinearBank, GaussianProcess)
"""The linear bank comes first: it never rests, and it chooses the tags and the bounds for the others."""

_GAP_LABELS, _SPARSE = 20, 12.0
_DENSE = 2.5
"""In rows between labels."""


@record("regressor.ensemble")
class Ensemble:
    finder: DelayFinder
    windows: LagWindows
    members: tuple[Member, ...]
    blend: Blend
    gap: float
    """The usual number of rows between labels."""

    @classmethod
    def start(cls, labels: Examples, usual_error: float) -> "Ensemble":
        finder = DelayFinder.start(labels.inputs, labels.y)
        gap = min(float(np.ptp(labels.inputs.rows)) / max(len(labels) - 1, 1), _SPARSE)
        windows = LagWindows(responses=lags.for_all(finder.response, gap < _DENSE), ranges=finder.ranges)
        lesson, members = _lesson(labels, finder, windows, gap, 0, finder.archive.kept), list[Member]()
        for kind in MEMBERS:
            members.append(kind.start(_with_tags(lesson, members), usual_error))
        blend = Blend.start(len(members), usual_error)
        return cls(finder=finder, windows=windows, members=tuple(members), blend=blend, gap=gap)

    @property
    def bank(self) -> LinearBank:
        assert isinstance(self.members[0], LinearBank)
        return self.members[0]

    def model(self, multiple: float) -> BlendedModel:
        models, shares = tuple(member.model for member in self.members), self.blend.shares
        shares[[model is None for model in models]] = 0
        shares[0] = 1 - shares[1:].sum()
        return BlendedModel(
            windows=self.windows,
            focus=self.finder.focus,
            dead_time=self.finder.response.delay,
            members=models,
            variants=tuple(member.VARIANTS for member in self.members),
            shares=shares,
            bounds=self.bank.model.bounds,
            usual_error=self.bank.model.usual_error,
            multiple=multiple,
        )

    def taught(self, labels: Examples) -> "Ensemble":
        assert labels.members is not None
        errors, start = labels.members[:, :SPREAD] + (labels.predicted - labels.y)[:, None], len(self.members)
        blend = self.blend.scored(errors[:, :start]) if any(one.model for one in self.members[1:]) else self.blend
        rows_passed = max(int(labels.inputs.rows.max()) - self.bank.model.row, 0)
        gap = self.gap + min(len(labels) / _GAP_LABELS, 1) * (min(rows_passed / len(labels), _SPARSE) - self.gap)

        finder, windows = self.finder.extended(labels.inputs, labels.y), self.windows
        responses = lags.for_all(finder.response, gap < _DENSE)
        keys = zip_longest((one.key for one in responses), (one.key for one in windows.responses))
        moved = next((place for place, (new, old) in enumerate(keys) if new != old), None)
        if moved is not None or finder.ranges is not windows.ranges:
            windows = LagWindows(responses=responses, ranges=finder.ranges)
        lesson = _lesson(labels, finder, windows, gap, moved, finder.archive.kept - self.finder.archive.kept)
        members: list[Member] = []
        for member in self.members:
            own = np.abs(errors[:, start : (start := start + member.VARIANTS)])
            members.append(member.taught(_with_tags(lesson, members), own))
        return Ensemble(finder=finder, windows=windows, members=tuple(members), blend=blend, gap=gap)


def _lesson(
    labels: Examples, finder: DelayFinder, windows: LagWindows, gap: float, moved: int | None, archived: int
) -> Lesson:
    inputs = labels.inputs
    assert inputs.edges is not None
    return Lesson(
        archive=finder.archive,
        windows=windows,
        moved_windows=moved,
        dense=gap < _DENSE,
        features=windows.means(inputs.x, inputs.context, inputs.edges),
        y=labels.y,
        rows=inputs.rows,
        archived=archived,
        tags=np.arange(inputs.x.shape[1]),
    )


def _with_tags(lesson: Lesson, taught: list[Member]) -> Lesson:
    return replace(lesson, tags=taught[0].model.view.tags) if taught and isinstance(taught[0], LinearBank) else lesson
