"""When a backtest predicts which rows, and when it reveals which labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import Label, LabResult
from trimtab.evaluation.delivery import check_clocks, deliveries, timeline_of
from trimtab.feed.feed import Admitted
from trimtab.labels import identity
from trimtab.labels.matching import Match, Matcher
from trimtab.labels.outcomes import (
    MATCHED,
    SET_ASIDE,
    TOO_OLD,
    WAITING,
    is_too_old,
    keeps_its_place,
    meaning,
    unfit,
)
from trimtab.labels.register import Entry, Register, as_in_column
from trimtab.labels.revisions import STANDS, is_pending

_HISTORY_SHARE = 0.2


@dataclass(slots=True)
class Sample:
    """A label with its rows."""

    value: Label | None
    rows: Sequence[int]
    outcome: str = MATCHED


@dataclass(slots=True)
class Arrival:
    after: int
    """How many rows have been predicted by then."""
    sample: int
    value: Label | None
    rows: Sequence[int]
    """Empty if the result is nothing to learn from."""
    place: int
    appended: bool
    """Whether it goes to the end of the log. Otherwise it revises its sample where that stands."""
    inline: bool
    result: LabResult
    outcome: str = MATCHED


@dataclass(frozen=True, slots=True)
class Line:
    """A line of the lab's or of the target column, whatever became of it."""

    after: int
    entry: Entry
    inline: bool


@dataclass(frozen=True)
class Schedule:
    stops: list[int]
    """Where each block of rows ends."""
    arrivals: list[Arrival]
    truth: list[Sample]
    """Every sample as it finally stood, revealed or not."""
    scored_from: int
    lines: list[Line]

    def by_block(self) -> list[list[Arrival]]:
        """The labels that come after each block of rows."""
        ends = np.searchsorted([arrival.after for arrival in self.arrivals], self.stops, "right").tolist()
        return [self.arrivals[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def thinned(self, every: int) -> "Schedule":
        """As if, after the history, the lab had taken only one sample in `every`. All are still scored."""
        start = int(_HISTORY_SHARE * self.stops[-1])
        placed = sorted((sample.rows[-1], number) for number, sample in enumerate(self.truth) if sample.rows)
        later = [number for row, number in placed if row >= start]
        skipped = set(later) - set(later[every - 1 :: every])
        arrivals = [arrival for arrival in self.arrivals if arrival.sample not in skipped]
        return replace(self, arrivals=arrivals, scored_from=start)

    def as_finally_known(self) -> list[Arrival]:
        """The usable samples at their places in the log, each with the result that stood in the end."""
        final: dict[int, Arrival] = {}
        for arrival in self.arrivals:
            if arrival.appended:
                final.pop(arrival.sample, None)
                final[arrival.sample] = arrival
            else:
                final[arrival.sample] = replace(arrival, after=final[arrival.sample].after)
        return [arrival for arrival in final.values() if arrival.rows]


def plan(
    admitted: Admitted,
    lab: Sequence[LabResult],
    config: ModelConfig,
    warnings: Warnings,
    label_first: int | None = None,
    label_every: int | None = None,
    label_delay: int = 0,
    label_batch: int | None = None,
) -> Schedule:
    count, size = len(admitted.rows), config.batch_size
    if (label_first or 0) < 0 or label_delay < 0 or any(n is not None and n < 1 for n in (label_every, label_batch)):
        raise InputError("label_every and label_batch must be at least 1, and label_first and label_delay at least 0.")
    if admitted.rows.times is not None and not label_delay and lab and all(result.result_at is None for result in lab):
        instant = "The lab results have no result times, so they count as known at once. That flatters every model."
        warnings.add("no_result_times", f"{instant} Give the lab's usual delay, in rows, as the label delay.")

    planner = _Planner(admitted, config, warnings, label_first, label_every, label_delay)
    register, timeline = Register(config), timeline_of(admitted)
    planner.take(register.take([as_in_column(result) for result in admitted.labels]), None)
    for delivery in deliveries(register.take([timeline.identified(result) for result in lab]), admitted, config):
        planner.take(delivery.entries, delivery.after)

    check_clocks(Counter(arrival.outcome for arrival in planner.arrivals))
    for arrival in planner.arrivals:
        if arrival.inline and (proved := admitted.proved_at.get(arrival.place)) is not None:
            arrival.after = max(arrival.after, int(admitted.rows.places.searchsorted(proved, "right")) - 1)
        if label_batch and arrival.inline:
            end = -(-arrival.after // label_batch) * label_batch
            arrival.after = min(end, label_first) if label_first and arrival.after <= label_first else end
    arrivals = sorted(planner.arrivals, key=lambda arrival: arrival.after)
    cuts = {min(arrival.after, count) for arrival in arrivals}
    cuts |= {count, min(label_first or count, count)}
    scored_from = size
    if label_first is not None:
        scored_from = label_first
    elif label_every or lab:
        scored_from = int(_HISTORY_SHARE * count)
    return Schedule(_stops(np.array(sorted(cuts - {0})), size), arrivals, planner.truth, scored_from, planner.lines)


def _stops(cuts: Ints, size: int) -> list[int]:
    """The cuts, with more between them so that no block is longer than `size`."""
    starts = [0, *cuts[:-1].tolist()]
    return [
        stop
        for start, end in zip(starts, cuts.tolist(), strict=True)
        for stop in (*range(start + size, end, size), end)
    ]


class _Planner:
    """Files results by the rules of `trimtab.labels`, and holds back those that the backtest is to hide."""

    def __init__(
        self,
        admitted: Admitted,
        config: ModelConfig,
        warnings: Warnings,
        first: int | None,
        every: int | None,
        delay: int,
    ) -> None:
        self._config, self._warnings = config, warnings
        self._first, self._every, self._delay = first, every, delay
        self._timeline, self._matcher = timeline_of(admitted), Matcher.of(config)
        self._numbers: dict[identity.Sample, int] = {}
        self._logged: dict[int, tuple[int, str]] = {}
        """For each sample that has been revealed: after how many rows it went into the log, and its outcome."""
        self._last_heard: dict[identity.Sample, int] = {}
        self.truth: list[Sample] = []
        self.arrivals: list[Arrival] = []
        self.lines: list[Line] = []

    def take(self, entries: Sequence[Entry], delivered_after: int | None) -> None:
        """Lines that come together. `delivered_after` is None for labels that came with their rows."""
        standing = {entry.sample: entry for entry in entries if entry.verdict == STANDS}
        for entry in entries:
            result, sample = entry.result, entry.sample
            if sample is None or not entry.is_of_its_sample:
                after = len(self._timeline.places)
            else:
                match = self._matcher.match(result, self._timeline)
                after = max(self._known_after(result, match, delivered_after), self._last_heard.get(sample, 0))
                self._last_heard[sample] = after
                is_news = sample in self._numbers or not is_pending(result, self._config.labels)
                if is_news and standing.get(sample) is entry:
                    self._file(self._numbers.setdefault(sample, len(self.truth)), result, match, after, delivered_after)
            if entry.verdict in SET_ASIDE:
                self._warnings.add(f"label_{entry.verdict}", f"A label {meaning(entry.verdict)}.")
            self.lines.append(Line(after=after, entry=entry, inline=delivered_after is None))

    def _known_after(self, result: LabResult, match: Match, delivered_after: int | None) -> int:
        row = match.rows[-1] if match.rows else -1
        if delivered_after is None and result.sampled_at is not None and result.sampled_at != match.place:
            delivered_after = int(self._timeline.places.searchsorted(result.sampled_at, "right"))
        return max(row + 1 + (self._delay if self._first is None or row >= self._first else 0), delivered_after or 0)

    def _is_hidden(self, row: int) -> bool:
        if self._first is not None and row < self._first:
            return False
        return bool((row + 1) % self._every) if self._every else self._first is not None

    def _file(self, sample: int, result: LabResult, match: Match, after: int, delivered_after: int | None) -> None:
        late = sample == len(self.truth) and is_too_old(result.sampled_at, result.result_at, self._config)
        outcome = unfit(result, self._config) or (TOO_OLD if late else match.outcome)
        if outcome in SET_ASIDE:
            self._warnings.add(f"label_{outcome}", f"A label {meaning(outcome)}.")
        elif outcome != MATCHED:
            reason = "no rows at the sample time" if outcome == WAITING else outcome.replace("_", " ")
            self._warnings.add("label_unused", f"Labels not used: {reason}.")
        value, rows = (result.value, match.rows) if outcome == MATCHED else (None, [])
        self.truth[sample : sample + 1] = [Sample(value, rows, outcome)]
        logged = self._logged.get(sample)
        if logged is None and self._is_hidden(match.rows[-1] if match.rows else -1):
            return
        stays = logged is not None and keeps_its_place(logged[1], outcome, max(rows, default=0) < logged[0])
        self._logged[sample] = (logged[0] if logged and stays else after), outcome
        inline = delivered_after is None
        self.arrivals.append(Arrival(after, sample, value, rows, match.place, not stays, inline, result, outcome))
