"""How a model did over a period, and what happened to it: the facts of a report."""

from dataclasses import dataclass

from trimtab.labels.outcomes import MATCHED
from trimtab.labels.scores import Tally, figures, merged
from trimtab_service.core.advance.sums import LABELS, ROWS, label_sums, prediction_sums, widths
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.service import Service
from trimtab_service.storage import histories, labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Entry, Model
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.sql import FAR

_MOST_STEPS, _MOST_CHANGES = 20_000, 100_000


@dataclass(frozen=True)
class Warned:
    opened: int
    closed: int | None
    severity: str
    message: str


@dataclass(frozen=True)
class Period:
    model: Model
    low: int
    high: int
    """Times, or row numbers. Both are included."""
    made_at: int
    rows: Tally
    scores: Tally
    steps: list[Entry]
    """What the model learned, in order."""
    steps_are_all: bool
    warnings: list[Warned]
    changes: list[Entry]


def period(service: Service, name: str, span: Span) -> Period:
    with service.db.read() as connection:
        model, now = find_model(connection, name).model, service.now()
        first, last = model.stats.first_place or 0, model.stats.last_place or 0
        asked = places(span, model)
        low = first if asked is None or span.start is None else asked[0]
        high = last if asked is None or span.end is None else asked[1]
        levels, ends = widths(model.stats.timestamped), (max(low, first), min(high, last))
        steps = histories.page(
            connection, model.id, 0, _MOST_STEPS, stream="adaptations", span=(low, high), newest_first=True
        )
        changes = histories.page(connection, model.id, 0, _MOST_CHANGES, stream="audit")
        return Period(
            model=model,
            low=low,
            high=max(high, low),
            made_at=now,
            rows=_sums(connection, model, ROWS, *ends, levels),
            scores=figures(_sums(connection, model, LABELS, *ends, levels), model.regression),
            steps=steps[::-1],
            steps_are_all=len(steps) < _MOST_STEPS,
            warnings=_warnings(connection, model, low, high),
            changes=[entry for entry in changes if asked is None or _is_within(entry, model, *asked)],
        )


def _warnings(connection: Connection, model: Model, low: int, high: int) -> list[Warned]:
    closed = histories.newest_of_kind(connection, model.id, "warning_closed", low, FAR, _MOST_CHANGES)
    found = [
        Warned(entry.data["opened_place"], entry.place, entry.data["severity"], entry.data["message"])
        for entry in closed
    ]
    found += [Warned(one["place"], None, one["severity"], one["message"]) for one in model.stats.warnings.values()]
    return sorted((one for one in found if one.opened <= high), key=lambda one: one.opened)


def _is_within(change: Entry, model: Model, low: int, high: int) -> bool:
    """If it was made in the period, or while the period's rows were the newest."""
    return low <= change.place <= high or (bool(model.stats.timestamped) and low <= change.created_at <= high)


def _sums(connection: Connection, model: Model, series: str, low: int, high: int, levels: list[int]) -> Tally:
    """Exactly from `low` to `high`: the widest rollups that fit, then narrower ones, and at the very ends the log."""
    if low > high:
        return {}
    if not levels:
        return _from_log(connection, model, series, low, high)
    *narrower, width = levels
    start, stop = -(-low // width) * width, (high + 1) // width * width
    if start >= stop:
        return _sums(connection, model, series, low, high, narrower)
    whole = histories.buckets(connection, model.id, series, width, start, stop - 1).values()
    ends = [_sums(connection, model, series, *end, narrower) for end in ((low, start - 1), (stop, high))]
    return merged([*whole, *ends])


def _from_log(connection: Connection, model: Model, series: str, low: int, high: int) -> Tally:
    if series == LABELS:
        return label_sums(labels.by_place(connection, model.id, MATCHED, low, high), model.regression)
    issued = [stretch.predictions for stretch in blocks.by_place(connection, model.id, low, high)]
    inside = [said.between(*said.places.searchsorted([low, high + 1]).tolist()) for said in issued]
    return merged(sums for said in inside if len(said) for _, sums in prediction_sums(said, high + 1 - low))
