"""When each result in a lab file would have reached a live model."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.base.config import ModelConfig
from trimtab.base.readings import LabResult
from trimtab.feed.feed import Admitted
from trimtab.labels.identity import as_reported, label_key
from trimtab.labels.matching import Matcher, Timeline


@dataclass(frozen=True)
class Delivery:
    """Results that come together."""

    after: int
    """How many rows have closed by then."""
    results: list[LabResult]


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


def deliveries(lab: Sequence[LabResult], admitted: Admitted, config: ModelConfig) -> list[Delivery]:
    """In order. A result comes at its result time or else its sample time, but not before its rows are complete."""
    if not lab or not len(admitted.rows):
        return []
    timeline, matcher, closing = timeline_of(admitted), Matcher.of(config), admitted.closing_places()
    due: dict[int, list[LabResult]] = {}
    earlier: dict[str, int] = {}
    for result in as_reported([timeline.identified(result) for result in lab]):
        row = result.row or 0
        if result.row is None and result.sampled_at is not None:
            row = min(int(timeline.places.searchsorted(matcher.complete_at(result.sampled_at))), len(closing) - 1)
        through = closing.item(row)
        if timeline.timestamped and (known_at := result.result_at or result.sampled_at) is not None:
            through = max(through, known_at)
        # A revision with no time of its own cannot come before the result that it revises.
        key = label_key(result)
        through = earlier[key] = max(through, earlier.get(key, through))
        due.setdefault(int(closing.searchsorted(through, "right")), []).append(result)
    return [Delivery(after=after, results=due[after]) for after in sorted(due)]
