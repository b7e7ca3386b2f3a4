"""What drives a model now, and which recent rows it would learn most from."""

from typing import Any

import numpy as np

from trimtab.adapter import Inputs
from trimtab.arrays import Floats
from trimtab.engine.engine import Engine, EngineState
from trimtab.engine.explanation import tag_influences
from trimtab.engine.predictor import Predictor
from trimtab.engine.rows import Rows, Status, columns_by_name
from trimtab.engine.trace import take_inputs
from trimtab.errors import SnapshotError
from trimtab.label_free.sampling import worth_labelling
from trimtab_service.core import blocks, serving
from trimtab_service.core.advance import checkpoints
from trimtab_service.core.lanes import champion
from trimtab_service.core.model import RECONFIGURED, find_model, parse_config
from trimtab_service.core.predict import report_damage
from trimtab_service.core.service import Service
from trimtab_service.storage import log
from trimtab_service.storage.sql import Record

_RECENT_ROWS = 500


def _recent_rows(service: Service, found: Record) -> Rows | None:
    last, tags = found.pulse["rows"] - 1, tuple(found.pulse["tags"])
    with service.db.read() as connection:
        stored = log.blocks_by_row(connection, found.id, max(0, last - _RECENT_ROWS + 1), last, readings=True)
    if not stored:
        return None
    parts = [blocks.rows_of(block, tags) for block in stored]
    values = np.concatenate([columns_by_name(part.readings(part.tags), part.tags, tags) for part in parts])
    times = np.concatenate([part.places for part in parts]) if found.pulse["timestamped"] else None
    rows = Rows(parts[0].first, tags, values, times, np.concatenate([part.status for part in parts]))
    return rows.between(max(0, len(rows) - _RECENT_ROWS), len(rows))


def explanation(service: Service, name: str, limit: int) -> dict[str, Any]:
    try:
        with service.db.read() as connection:
            found = find_model(connection, name)
            served = serving.served(service, connection, found.id, found.version) if found.version else None
    except SnapshotError as error:
        raise report_damage(service, found, error) from error
    reply: dict[str, Any] = {"version": found.version, "source": "supervised", "tags": [], "members": []}
    if served is None or served.predictor.model is None:
        return reply | {"message": "The model has not been fitted yet: it needs labels."}
    engine, predictor = served.engine, served.predictor
    members = sorted(engine.adapter.members(predictor.model), key=lambda member: -member[1])
    reply["members"] = [{"member": text, "weight": float(share)} for text, share in members[:limit]]
    reply["source"] = "supervised" if predictor.adapted is None else predictor.adapted.source
    rows = _recent_rows(service, found)
    inputs = None if rows is None else engine.predict(predictor, (), rows).inputs
    if inputs is not None and len(inputs.x) > 1:
        reply["tags"] = tag_influences(engine, predictor, inputs)[:limit]
    leaders = [item["tag"] for item in reply["tags"][:3] if item["share"] >= 0.1]
    drivers = f"Over the recent rows, the prediction moves most with {', '.join(leaders)}."
    return reply | {"message": drivers if leaders else "No single tag stands out over the recent rows."}


def samples(service: Service, name: str, count: int) -> dict[str, Any]:
    """The recent rows without a label that are most worth sending to the lab."""
    with service.db.read() as connection:
        found = find_model(connection, name)
        lane = champion(connection, found.id)
    rows = _recent_rows(service, found)
    if rows is None or _reconfigured(service, found, lane):
        return {"samples": []}
    engine = serving.engine_for(parse_config(found.config), found.pulse["tags"])
    _, state = checkpoints.restore(service, engine, lane, lane.position)
    with service.db.read() as connection:
        labels = log.labels_by_place(connection, found.id, "matched", int(rows.places.min()), int(rows.places.max()))
    inputs = engine.predict(Predictor(engine.tags, moments=state.predictor.moments), (), rows).inputs
    labelled = np.isin(inputs.rows, [row for label in labels for row in label.rows])
    inputs = take_inputs(inputs, np.flatnonzero(~labelled & (rows.status[inputs.rows - rows.first] == Status.OK)))
    if not len(inputs.x):
        return {"samples": []}
    host, adapted, spread = _opinions(engine, state, inputs)
    picks = worth_labelling(inputs.x, host, adapted, engine.monitor.unusual(state.monitor, inputs.x), spread, count)
    times = blocks.iso_times(rows.times[inputs.rows - rows.first]) if rows.times is not None else [None] * len(inputs.x)
    return {
        "samples": [
            {"row": int(inputs.rows[index]), "timestamp": times[index], "score": score, "reason": reason}
            for index, score, reason in picks
        ]
    }


def _reconfigured(service: Service, found: Record, lane: Record) -> bool:
    """Whether the lane's checkpoints are still those of an earlier configuration."""
    with service.db.read() as connection:
        return bool(log.last_revision(connection, found.id, RECONFIGURED) > lane.revised_through)


def _opinions(engine: Engine, state: EngineState, inputs: Inputs) -> tuple[Floats | None, Floats | None, Floats | None]:
    """The supervised and the label-free probabilities of a classifier; or how far a regressor's members disagree."""
    if state.predictor.model is None:
        return None, None, None
    forecast = engine.adapter.predict(state.predictor.model, inputs)
    if engine.label_free is None:
        return (
            None,
            None,
            None if forecast.members is None else np.nan_to_num(forecast.members.std(axis=1, dtype=np.float64)),
        )
    shadow = engine.label_free.shadow(state.label_free)
    return forecast.value, None if shadow is None else shadow.predict(inputs.x), None
