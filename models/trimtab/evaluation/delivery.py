"""When each result in a lab file would have reached a live model."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from trimtab.base.arrays import Ints
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError
from trimtab.base.readings import LabResult
from trimtab.feed.feed import Admitted
from trimtab.labels.matching import Matcher, Timeline
from trimtab.labels.outcomes import MATCHED, NO_CLOCK, meaning
from trimtab.labels.register import Entry


@dataclass(frozen=True)
class Delivery:
    """Results that come together."""

    after: int
    """How many rows have closed by then."""
    entries: list[Entry]


def timeline_of(admitted: Admitted) -> Timeline:
    rows = admitted.rows
    return Timeline(
        places=rows.places,
        numbers=rows.numbers,
        status=rows.status,
        timestamped=rows.times is not None,
        row_count=len(rows),
        newest_time=admitted.feed.newest_time,
    )


def deliveries(entries: Sequence[Entry], admitted: Admitted, config: ModelConfig) -> list[Delivery]:
    """In order. A result comes at its result time or else its sample time, but not before its rows are complete."""
    if not entries:
        return []
    samples = [entry.sample if entry.is_of_its_sample else None for entry in entries]
    results = [entry.result for entry in entries]
    counts = rows_before(results, samples, timeline_of(admitted), admitted.closing_places(), config)
    due: dict[int, list[Entry]] = {}
    for entry, count in zip(entries, counts, strict=True):
        due.setdefault(count, []).append(entry)
    return [Delivery(after=after, entries=due[after]) for after in sorted(due)]


def rows_before(
    results: Sequence[LabResult], samples: Sequence[Hashable], timeline: Timeline, closing: Ints, config: ModelConfig
) -> list[int]:
    """How many rows have closed when each result comes. `samples` says which are of the same sample, if any."""
    matcher, earlier, counts = Matcher.of(config), dict[Hashable, int](), []
    for result, sample in zip(results, samples, strict=True):
        row = result.row or 0
        if result.row is None and result.sampled_at is not None:
            row = min(int(timeline.places.searchsorted(matcher.complete_at(result.sampled_at))), len(closing) - 1)
        through = closing.item(row)
        if timeline.timestamped and (known_at := result.result_at or result.sampled_at) is not None:
            through = max(through, known_at)
        if sample is not None:
            # A revision with no time of its own cannot come before the result that it revises.
            through = earlier[sample] = max(through, earlier.get(sample, through))
        counts.append(int(closing.searchsorted(through, "right")))
    return counts


def check_clocks(outcomes: Counter[str]) -> None:
    if outcomes[NO_CLOCK] > outcomes[MATCHED]:
        raise InputError(f"A lab result {meaning(NO_CLOCK)}.", setting="labels.sample_time")
