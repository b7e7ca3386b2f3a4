"""Where a back-fill pauses for the models to learn: at the row that completes a sample, as a backtest does."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import itemgetter

from trimtab.base.readings import LabResult
from trimtab.labels.matching import Matcher, placed
from trimtab_service.connectors.clock import FOR_EVER
from trimtab_service.connectors.pages import Page
from trimtab_service.connectors.target import Target

_MOST_A_PAGE = 1000
"""Of labels among the readings. An analyser that gives more is learned several rows at a time."""
_HELD_FOR = 3


class Lessons:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._awaited: list[int] = target.memory.get("awaited_rows", [])
        """A sample is complete once there is a row at its time in this list, or later."""

    def expect(self, target: Target, results: Iterable[LabResult]) -> None:
        matchers = [(config, Matcher.of(config)) for config in target.configs()]
        samples = ((placed(result, config).sampled_at, matcher) for result in results for config, matcher in matchers)
        times = {matcher.complete_at(time) for time, matcher in samples if time is not None}
        if new := {time for time in times if time > self._target.newest_row}.difference(self._awaited):
            self._awaited = sorted({*self._still_awaited(), *new})
            self._target.memory.put("awaited_rows", self._awaited)

    def expect_labels_in(self, page: Page) -> None:
        for tag in self._target.layout().label_tags if page.rows else ():
            times = _news(page.values_of(tag))
            every = math.ceil(len(times) / _MOST_A_PAGE) or 1
            self.expect(self._target, (LabResult(None, sampled_at=time) for time in times[every - 1 :: every]))

    def next_stop(self, pages: Sequence[Page]) -> int:
        """On a grid, a row may close some readings after its time, so those go one time after the other."""
        if not (awaited := self._still_awaited()):
            return FOR_EVER
        places = [(page, bisect_left(page.rows, awaited[0], key=itemgetter(0))) for page in pages]
        return min((page.rows[place][0] for page, place in places if place < len(page.rows)), default=FOR_EVER)

    def _still_awaited(self) -> list[int]:
        return self._awaited[bisect_left(self._awaited, self._target.newest_row + 1) :]


def _news(column: Sequence[tuple[int, object]]) -> list[int]:
    """The times of all values, or only of the changes if the column usually holds its value."""
    changes = [time for (_, before), (time, value) in pairwise([(0, None), *column]) if value != before]
    return changes if _HELD_FOR * len(changes) < len(column) else [time for time, _ in column]
