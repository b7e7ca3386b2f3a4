"""Is it valid? The lab's results of a period beside the predictions that were issued for them."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import JsonValue
from typing_extensions import TypedDict

from trimtab.evaluation.validity import Check, Differences, Validity, Verdict, validate
from trimtab.labels.scores import Scored, figures, tally
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import described_as, documented
from trimtab_service.core.shapes.status import Scores
from trimtab_service.storage import labels
from trimtab_service.storage.records import Model, Pair
from trimtab_service.storage.sql import FAR
from trimtab_service.times import iso_time

MOST_LISTED = 5000
Columns = dict[str, list[JsonValue]]


@documented
class Validation(TypedDict):
    verdict: Verdict
    reasons: list[str]
    """In words. What failed comes first."""
    count: int
    """How many lab results met a prediction. All of them count in the verdict."""
    checks: Sequence[Check]
    scores: Annotated[dict[str, JsonValue], described_as(Scores)]
    differences: Differences | None
    control_limit: float | None
    """Of a single difference, to either side of zero."""
    pairs: list[dict[str, JsonValue]]
    """The newest 5,000, oldest first. `format=csv` gives all."""


def validation(service: Service, name: str, span: Span) -> Validation:
    model, pairs, scored = _read(service, name, span)
    found = validate(scored, model.settings)
    listed = _columns(model, pairs, found, max(len(pairs) - MOST_LISTED, 0))
    return Validation(
        verdict=found.verdict,
        reasons=found.reasons,
        count=len(pairs),
        checks=found.checks,
        scores=figures(tally(scored, model.regression), model.regression),
        differences=found.differences,
        control_limit=found.chart.limit if found.chart else None,
        pairs=[dict(zip(listed, line, strict=True)) for line in zip(*listed.values(), strict=True)],
    )


def pairs_table(service: Service, name: str, span: Span) -> Columns:
    model, pairs, scored = _read(service, name, span)
    return _columns(model, pairs, validate(scored, model.settings), 0)


def _read(service: Service, name: str, span: Span) -> tuple[Model, list[Pair], list[Scored]]:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        pairs = labels.pairs(connection, model.id, *(places(span, model) or (-FAR, FAR)))
    return model, pairs, [Scored(pair.value, *pair.issued) for pair in pairs]


def _columns(model: Model, every: Sequence[Pair], found: Validity, first: int) -> Columns:
    pairs = every[first:]
    columns: Columns = {"label": [pair.id for pair in pairs], "sample_id": [pair.sample_id for pair in pairs]}
    if model.stats.timestamped:
        columns["timestamp"] = [iso_time(pair.place if pair.sampled_at is None else pair.sampled_at) for pair in pairs]
    else:
        columns["row"] = [pair.place for pair in pairs]
    columns |= {"lab": [pair.value for pair in pairs], "predicted": [pair.issued.predicted for pair in pairs]}
    if not model.regression:
        return columns
    differences = [float(pair.value) - float(pair.issued.predicted) for pair in pairs]
    reaches, chart = [pair.issued.half_width for pair in pairs], found.chart
    return columns | {
        "difference": list(differences),
        "within_interval": [
            None if reach is None else abs(difference) <= reach
            for difference, reach in zip(differences, reaches, strict=True)
        ],
        "moving_average": chart.average[first:].tolist() if chart else [None] * len(pairs),
        "moving_average_limit": chart.average_limits[first:].tolist() if chart else [None] * len(pairs),
    }
