"""When each result in a lab file would have reached a live model."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.base.config import ModelConfig
from trimtab.feed.feed import Admitted
from trimtab.labels.identity import Sample
from trimtab.labels.matching import Matcher, Timeline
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
    timeline, matcher, closing = timeline_of(admitted), Matcher.of(config), admitted.closing_places()
    due: dict[int, list[Entry]] = {}
    earlier: dict[Sample, int] = {}
    for entry in entries:
        result = entry.result
        row = result.row or 0
        if result.row is None and result.sampled_at is not None:
            row = min(int(timeline.places.searchsorted(matcher.complete_at(result.sampled_at))), len(closing) - 1)
        through = closing.item(row)
        if timeline.timestamped and (known_at := result.result_at or result.sampled_at) is not None:
            through = max(through, known_at)
        if entry.sample is not None and entry.is_of_its_sample:
            # A revision with no time of its own cannot come before the result that it revises.
            through = earlier[entry.sample] = max(through, earlier.get(entry.sample, through))
        due.setdefault(int(closing.searchsorted(through, "right")), []).append(entry)
    return [Delivery(after=after, entries=due[after]) for after in sorted(due)]
