"""Why the prediction moved between two times."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
from typing_extensions import TypedDict

from trimtab.base.errors import SnapshotError
from trimtab.base.readings import Label, class_key
from trimtab.questions.movement import tag_parts
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.queries.explain import recent_rows
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.engines import Served
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.core.shapes import documented
from trimtab_service.export.prediction import Prediction, as_issued
from trimtab_service.storage import versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model
from trimtab_service.storage.rows import blocks

_SEGMENTS_SEARCHED = 50


class TagPart(TypedDict):
    tag: str
    change: float


@documented
class Movement(TypedDict):
    change: float
    """Of the value as it was issued. For a classifier, of the probability of the later prediction's class."""
    model: float
    """What learning did, with any ramp or analyser. With the tags' parts it sums to `change`."""
    tags: list[TagPart]
    """The largest first."""
    start: Prediction
    end: Prediction
    """The first and the last prediction of the span that have a value."""
    versions: list[int]
    """Those that were asked. Where one that served is no longer kept, the nearest stands in."""
    message: str


def movement(service: Service, name: str, span: Span) -> Movement:
    view = look_up(service, name)
    model = view.model
    with service.db.read() as connection:
        start, end = _ends(connection, model, span)
        asked = {each["version"]: _nearest(service, connection, model, each["version"]) for each in (start, end)}
    before, after = (recent_rows(service, view, REMEMBERED_ROWS, each["row"]) for each in (start, end))
    assert before is not None and after is not None
    of = None if model.regression else end["value"]
    parts, served = defaultdict[str, float](float), {each.version: each for each in asked.values()}
    for each in served.values():
        for tag, part in tag_parts(each.engine, each.predictor, before, after, of).items():
            parts[tag] += part
    tags = [TagPart(tag=tag, change=part / len(served)) for tag, part in parts.items()]
    tags.sort(key=lambda part: -abs(part["change"]))
    change = _measure(end, of) - _measure(start, of)
    learned = change - sum(part["change"] for part in tags)
    cause = tags[0]["tag"] if abs(tags[0]["change"]) >= abs(learned) else "what the model learned"
    what = "prediction" if of is None else f"probability of {of}"
    message = (
        f"The {what} {'rose' if change > 0 else 'fell'} by {abs(change):.3g}, and the largest part is from {cause}."
    )
    return Movement(
        change=change,
        model=learned,
        tags=tags,
        start=start,
        end=end,
        versions=list(served),
        message=message if change else f"The {what} was the same at both times.",
    )


def _measure(prediction: Prediction, of: Label | None) -> float:
    return float(prediction["value"] or 0) if of is None else (prediction["probabilities"] or {}).get(class_key(of), 0)


def _ends(connection: Connection, model: Model, span: Span) -> tuple[Prediction, Prediction]:
    low, high = places(span, model) or (0, 0)
    extents = blocks.SEGMENTS.extents(connection, model.id, low, high)

    def with_values(direction: int) -> Iterator[Prediction]:
        ordered = sorted(extents, key=lambda each: each.first_place if direction > 0 else -each.last_place)
        for extent in islice(ordered, _SEGMENTS_SEARCHED):
            for issued, version in blocks.issued(connection, model.id, extent.first_row, extent.last_row)[::direction]:
                inside = (issued.places >= low) & (issued.places <= high) & np.isfinite(issued.value)
                for at in np.flatnonzero(inside)[::direction][:1].tolist():
                    yield as_issued(issued.between(at, at + 1), version, model.regression)[0]

    start, end = next(with_values(1), None), next(with_values(-1), None)
    if start is None or end is None:
        raise ConflictError(f"No prediction near the {'start' if start is None else 'end'} of that span has a value.")
    return start, end


def _nearest(service: Service, connection: Connection, model: Model, version: int) -> Served:
    for number in sorted(versions.loadable(connection, model.id), key=lambda number: abs(number - version)):
        with suppress(SnapshotError):
            if (found := engines.load_version(service, connection, model, number)[0]).predictor.model is not None:
                return found
    raise ConflictError("The model is being rebuilt. Ask again when that is done.")
