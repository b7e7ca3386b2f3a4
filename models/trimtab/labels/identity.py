"""Which sample a line is of.

A sample is known by its id, or else by its time or row. But many labs number their samples afresh each day, or name
them after the tank. So an id that comes back with another time is either a correction or another sample.
"""

import math
import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_high

from trimtab.base.config import SECOND
from trimtab.base.readings import LabResult
from trimtab.labels.revisions import same_value

_HOUR = 3600 * SECOND
_SHIFT = 8 * _HOUR
_COUNTER = re.compile(r"#?\d{1,3}")


@dataclass(eq=False)
class Sample:
    history: list[LabResult]
    """The results that have stood, oldest first."""

    @property
    def standing(self) -> LabResult:
        return self.history[-1]


@dataclass(frozen=True, slots=True)
class Found:
    sample: Sample | None = None
    """None for a new one."""
    in_doubt: bool = False
    """The line may be of this sample, and may be of another."""


@dataclass
class Reuse:
    """What a delivery, beside the samples on file, shows of how the lab uses its ids."""

    cycles: dict[str, int] = field(default_factory=dict)
    """For each id that has had three times or more, the usual span between them."""
    is_widespread: bool = False
    """Several ids came back at once, which corrections would not explain."""


def label_key(result: LabResult) -> str:
    """Its id, or else its time or row. Lines with different keys are of one sample only where one has no id."""
    if result.sample_id is not None:
        return f"s:{result.sample_id}"
    return f"r:{result.row}" if result.sampled_at is None else f"t:{result.sampled_at}"


class Samples:
    """Some or all of a model's samples."""

    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self._by_id: dict[str, list[Sample]] = defaultdict(list)
        self._by_place: dict[int | None, list[Sample]] = defaultdict(list)
        self._once_at: dict[tuple[str, int | None], Sample] = {}
        for sample in samples:
            self._index(sample)

    def add(self, result: LabResult) -> Sample:
        self._index(sample := Sample([result]))
        return sample

    def revise(self, sample: Sample, history: list[LabResult]) -> None:
        self._by_place[_place(sample.standing)].remove(sample)
        if (sample_id := sample.standing.sample_id) is not None:
            self._by_id[sample_id].remove(sample)
        sample.history = history
        self._index(sample)

    def reuse_in(self, lines: Sequence[LabResult]) -> Reuse:
        sent: dict[str, list[LabResult]] = defaultdict(list)
        for line in lines:
            if line.sample_id is not None and line.sampled_at is not None:
                sent[line.sample_id].append(line)
        cycles, returned, is_unexplained = {}, 0, False
        for sample_id, own in sent.items():
            results = [*(sample.standing for sample in self._by_id.get(sample_id, ())), *own]
            times = sorted({result.sampled_at for result in results if result.sampled_at is not None})
            if len(times) > 2:
                cycles[sample_id] = median_high(later - time for time, later in pairwise(times))
            if times[-1] - times[0] > _HOUR:
                returned += 1
                is_unexplained |= _is_counter(sample_id) or not all(same_value(each, own[-1]) for each in results)
        return Reuse(cycles=cycles, is_widespread=returned > 1 and is_unexplained)

    def find(self, line: LabResult, reuse: Reuse) -> Found:
        if line.sample_id is None or not (named := self._by_id.get(line.sample_id)):
            return Found(self._at_its_place(line))
        if line.sampled_at is None:
            return Found(named[-1], in_doubt=len(named) > 1)
        if (sample := self._once_at.get((line.sample_id, line.sampled_at))) is not None:
            return Found(sample)
        at, time = bisect_left(named, line.sampled_at, key=_order), line.sampled_at
        nearest = min(named[max(at - 1, 0) : at + 1], key=lambda sample: abs(_order(sample) - time))
        is_same = _is_correction(line, nearest, abs(_order(nearest) - time), reuse)
        return Found() if is_same is False else Found(nearest, in_doubt=is_same is None)

    def _at_its_place(self, line: LabResult) -> Sample | None:
        """Where only one of the two has an id, it takes the same value or a correction by hand to show one sample."""
        there = self._by_place.get(_place(line), ())
        unnamed = next((sample for sample in there if sample.standing.sample_id is None), None)
        if line.sample_id is not None:
            return unnamed if unnamed and same_value(line, unnamed.standing) else None
        if unnamed or len(there) != 1:
            return unnamed
        is_known = any(same_value(line, result) for result in there[0].history)
        # The blanks among a batch's values must not withdraw a sample of the lab's.
        return there[0] if is_known or not (line.from_file or line.value is None) else None

    def _index(self, sample: Sample) -> None:
        self._by_place[_place(sample.standing)].append(sample)
        if (sample_id := sample.standing.sample_id) is not None:
            insort(self._by_id[sample_id], sample, key=_order)
            self._once_at |= {(sample_id, result.sampled_at): sample for result in sample.history}


def _is_correction(line: LabResult, sample: Sample, gap: int, reuse: Reuse) -> bool | None:
    """Whether a line with a sample's id and another time is of that sample. None if nothing shows."""
    assert line.sample_id is not None
    is_counter = _is_counter(line.sample_id)
    if not line.from_file and not is_counter:
        return True
    agrees = any(same_value(line, result) for result in sample.history)
    # A blank says nothing either way, and is what a sample has before its result comes.
    is_near = gap < _SHIFT if agrees or None in (line.value, sample.standing.value) else gap <= _HOUR
    if (cycle := reuse.cycles.get(line.sample_id)) is not None:
        return is_near and 2 * gap < cycle
    if is_near or reuse.is_widespread:
        return is_near
    if not agrees:
        return False if gap >= _SHIFT else None
    # Under a number that comes every day, the same measurement now and then does too.
    if is_counter and isinstance(line.value, float):
        was_reported_before = (sample.standing.result_at or math.inf) < (line.sampled_at or 0)
        return False if was_reported_before and line.result_at != sample.standing.result_at else None
    # Two samples seldom have the same measurement, but often the same class.
    if isinstance(line.value, float):
        return True
    return False if is_counter or line.value is None else None


def _is_counter(sample_id: str) -> bool:
    return bool(_COUNTER.fullmatch(sample_id))


def _place(result: LabResult) -> int | None:
    return result.row if result.sampled_at is None else result.sampled_at


def _order(sample: Sample) -> int:
    return _place(sample.standing) or 0
