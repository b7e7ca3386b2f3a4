"""What drives a model now, and which recent rows it would learn most from."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from typing_extensions import TypedDict

from trimtab.base.adapter import Inputs, Note
from trimtab.base.arrays import Floats
from trimtab.base.errors import SnapshotError
from trimtab.base.rows import Rows, Status, columns_by_name
from trimtab.base.trace import take_inputs
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.explanation import tag_influences
from trimtab.engine.predictor import Predictor
from trimtab.label_free.sampling import worth_labelling
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.lookup import find_model, look_up
from trimtab_service.core.log.writer import RECONFIGURED
from trimtab_service.core.service import Service
from trimtab_service.core.serving import checkpoints, engines
from trimtab_service.core.serving.answering import report_damage
from trimtab_service.core.serving.engines import Served
from trimtab_service.core.serving.memory import REMEMBERED_ROWS
from trimtab_service.core.shapes import described_as
from trimtab_service.storage import labels
from trimtab_service.storage.records import ModelView
from trimtab_service.storage.rows import blocks
from trimtab_service.times import iso_time

_RECENT_ROWS = 500


class Influence(TypedDict):
    tag: str
    share: float
    effect: float
    direction: int


class Member(TypedDict):
    member: str
    weight: float


class Explanation(TypedDict):
    version: int
    source: str
    message: str
    tags: Annotated[list[Note], described_as(list[Influence])]
    members: list[Member]
    dead_time_rows: int


class Sample(TypedDict):
    row: int
    timestamp: str | None
    score: float
    reason: str


class Samples(TypedDict):
    samples: list[Sample]


def recent_rows(
    service: Service, view: ModelView, count: int = _RECENT_ROWS + REMEMBERED_ROWS, last: int | None = None
) -> Rows | None:
    """The newest rows, or those up to `last`, as the model sees them, with enough before them for their lags."""
    model, tags = view.model, tuple(view.feed.stats.tags)
    last = model.stats.rows - 1 if last is None else last
    first = max(last + 1 - count, 0)
    with service.db.read() as connection:
        parts = blocks.rows_of(connection, view.feed, blocks.by_row(connection, model.id, first, last))
    if not parts:
        return None
    # Retention and an import keep only stretches of the older rows.
    gaps = [at for at in range(1, len(parts)) if parts[at].first != parts[at - 1].first + len(parts[at - 1])]
    parts = parts[max(gaps, default=0) :]
    values = np.concatenate([columns_by_name(part.values, part.tags, tags) for part in parts])
    newest = parts[-1]
    offsets = None if newest.offsets is None else columns_by_name(newest.offsets[None], newest.tags, tags, 0.0)[0]
    times = np.concatenate([part.places for part in parts]) if model.stats.timestamped else None
    rows = Rows(parts[0].first, tags, values, times, np.concatenate([part.status for part in parts]), offsets)
    return rows.between(max(0, first - rows.first), last + 1 - rows.first)


def recent_inputs(engine: Engine, predictor: Predictor, rows: Rows) -> Inputs:
    inputs = engine.inputs_for(predictor, rows)
    return take_inputs(inputs, np.flatnonzero(inputs.rows >= rows.first + len(rows) - _RECENT_ROWS))


def serving_now(service: Service, view: ModelView) -> Served | None:
    """None if the model has no predictor."""
    try:
        with service.db.read() as connection:
            served = engines.served(service, connection, view.model, view.model.version) if view.model.version else None
    except SnapshotError as error:
        raise report_damage(service, view.model, error) from error
    return None if served is None or served.predictor.model is None else served


def explanation(service: Service, name: str, limit: int) -> Explanation:
    view = look_up(service, name)
    message = "The model has not been fitted yet: it needs labels."
    reply = Explanation(
        version=view.model.version, source="supervised", message=message, tags=[], members=[], dead_time_rows=0
    )
    if (served := serving_now(service, view)) is None:
        return reply
    engine, predictor = served.engine, served.predictor
    members = sorted(engine.adapter.members(predictor.model), key=lambda member: -member[1])
    reply["members"] = [Member(member=text, weight=float(share)) for text, share in members[:limit]]
    reply["source"] = "supervised" if predictor.adapted is None else predictor.adapted.source
    rows = recent_rows(service, view)
    if rows is not None and len((inputs := recent_inputs(engine, predictor, rows)).x) > 1:
        reply["tags"] = tag_influences(engine, predictor, inputs)[:limit]
    leaders = [item["tag"] for item in reply["tags"][:3] if item["share"] >= 0.1]
    drivers = f"Over the recent rows, the prediction moves most with {', '.join(leaders)}."
    reply["message"] = drivers if leaders else "No single tag stands out over the recent rows."
    if delay := served.dead_time_rows:
        reply["dead_time_rows"] = delay
        reply["message"] += f" The target follows the readings after about {delay} rows."
    return reply


def samples(service: Service, name: str, count: int) -> Samples:
    """The recent rows without a label that are most worth sending to the lab."""
    with service.db.read() as connection:
        view = find_model(connection, name)
        lane = Lanes.of(connection, view.model.id).leading
        # The lane's checkpoints may still be those of an earlier configuration.
        reconfigured = labels.last_revision(connection, view.model.id, RECONFIGURED) > lane.revised_through
    if reconfigured or (rows := recent_rows(service, view)) is None:
        return {"samples": []}
    engine = engines.engine_for(view.model.settings, view.feed.stats.tags)
    _, state = checkpoints.restore(service, engine, lane, lane.position)
    with service.db.read() as connection:
        known = labels.by_place(connection, view.model.id, MATCHED, int(rows.places.min()), int(rows.places.max()))
    inputs = recent_inputs(engine, replace(state.predictor, adapted=None), rows)
    labelled = np.isin(inputs.rows, [row for label in known for row in label.rows])
    inputs = take_inputs(inputs, np.flatnonzero(~labelled & (rows.status[inputs.rows - rows.first] == Status.OK)))
    if not len(inputs.x):
        return {"samples": []}
    host, adapted, spread = _opinions(engine, state, inputs)
    picks = worth_labelling(inputs.x, host, adapted, engine.inputs.unusual(state.inputs, inputs.x), spread, count)

    def sample(row: int, score: float, reason: str) -> Sample:
        time = None if rows.times is None else iso_time(rows.times.item(row - rows.first))
        return Sample(row=row, timestamp=time, score=score, reason=reason)

    return {"samples": [sample(inputs.rows.item(index), score, reason) for index, score, reason in picks]}


def _opinions(engine: Engine, state: EngineState, inputs: Inputs) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The supervised and the label-free probabilities of a classifier; or how far a regressor's members disagree."""
    if state.predictor.model is None:
        return None, None, None
    forecast = engine.adapter.predict(state.predictor.model, inputs)
    if engine.label_free is None:
        spread = None if forecast.members is None else np.nan_to_num(forecast.members.std(axis=1, dtype=np.float64))
        return None, None, spread
    shadow = engine.shadow(state)
    return forecast.value, None if shadow is None else shadow.predict(inputs.x), None
