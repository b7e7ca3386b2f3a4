"""The search for a dead time between the readings and the class, and the features of a row that follow from it."""

from typing import Self

import numpy as np

from trimtab.base.adapter import Examples, Inputs
from trimtab.base.arrays import Floats, Ints
from trimtab.base.evolving import replace
from trimtab.base.ranges import usual_ranges
from trimtab.base.snapshot import record
from trimtab.delays.archive import Archive
from trimtab.delays.finder import DelayFinder
from trimtab.delays.response import LagWindows, Response

_TRENDS = tuple(Response(0, width, first_order=True) for width in (1, 7, 31))
_LEAST_CHANGES = 15


@record("classifier_bank.timing")
class Timing:
    """What prediction needs of the search for a dead time."""

    windows: LagWindows
    """The response that was found, then the moving means."""
    focus: Response

    @classmethod
    def of(cls, finder: DelayFinder) -> Self:
        return cls(LagWindows((finder.response, *_TRENDS), finder.ranges), finder.focus)

    @property
    def response(self) -> Response:
        return self.windows.responses[0]

    def following(self, finder: DelayFinder) -> Self:
        same = self.response.key == finder.response.key and self.focus.key == finder.focus.key
        return self if same and np.array_equal(self.windows.ranges, finder.ranges) else self.of(finder)

    def features(self, inputs: Inputs) -> Floats:
        """A block of tags each: the readings over the response, their three trends, and the readings now."""
        assert inputs.edges is not None
        x = inputs.x[:, None]
        means = self.windows.means(inputs.x, inputs.context, inputs.edges).reshape(len(x), -1, x.shape[2])
        return np.concatenate([means[:, :1], x - means[:, 1:], x], axis=1).reshape(len(x), -1)

    def recalled(self, finder: DelayFinder) -> tuple[Ints, Floats]:
        """The labelled rows that the finder has kept, and their readings over the response."""
        return finder.archive.labels()[0], finder.archive.seen_through(
            LagWindows((self.response,), self.windows.ranges)
        )


def start_search(examples: Examples) -> DelayFinder:
    x = examples.inputs.x
    return go_on_searching(DelayFinder(Archive.start(x), usual_ranges(x), classes=True), examples)


def go_on_searching(finder: DelayFinder, examples: Examples) -> DelayFinder:
    """Take in labels. Only a change of class shows when the readings act, so the search waits for enough of those."""
    archive = finder.archive
    if len(archive) and np.count_nonzero(np.diff(archive.labels()[1])) >= _LEAST_CHANGES:
        return finder.extended(examples.inputs, examples.y)
    return replace(finder, archive=archive.extended(examples.inputs, examples.y))
