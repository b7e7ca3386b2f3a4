"""How a model did over a period, and what happened to it: the facts of a report."""

from dataclasses import dataclass

from trimtab.labels.outcomes import MATCHED
from trimtab.labels.scores import Tally, figures, merged
from trimtab_service.core.advance.sums import LABELS, ROWS, label_sums, prediction_sums, widths
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.service import Service
from trimtab_service.storage import histories, labels, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Entry, Model, parse_config
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.versions import PUBLISHED

_MOST_STEPS, _MOST_CHANGES, _MOST_VERSIONS = 20_000, 100_000, 1_000_000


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
    algorithms: list[tuple[str, int]]
    """Those that served, each with the place after which it did."""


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
            algorithms=_algorithms(connection, model, low, high),
            warnings=_warnings(connection, model, low, high),
            changes=[entry for entry in changes if asked is None or _is_within(entry, model, *asked)],
        )


def _algorithms(connection: Connection, model: Model, low: int, high: int) -> list[tuple[str, int]]:
    """A version is noted at the place of the last row before it."""

    def served(start: int, end: int, limit: int) -> list[Entry]:
        noted = histories.page(connection, model.id, 0, limit, stream="versions", span=(start, end), newest_first=True)
        return [entry for entry in noted if entry.data["status"] == PUBLISHED]

    # Thousands of proposals may have followed the one that was approved.
    before = served(-FAR, low - 1, 1) or served(-FAR, low - 1, _MOST_VERSIONS)
    found: list[tuple[str, int]] = []
    for entry in (*before[:1], *served(low, high - 1, _MOST_VERSIONS)[::-1]):
        stored = None if "algorithm" in entry.data else versions.find(connection, model.id, entry.data["version"])
        name = entry.data.get("algorithm") or (stored and parse_config(stored.config).algorithm)
        if found and found[-1][1] == entry.place:
            # It answered no row.
            found.pop()
        if name and not (found and found[-1][0] == name):
            found.append((name, entry.place))
    return found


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
