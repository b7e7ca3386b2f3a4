"""Create, change and delete models."""

import logging
from collections.abc import Mapping
from typing import Any

from sqlalchemy.exc import IntegrityError

from trimtab import snapshot
from trimtab.config import ModelConfig, micros
from trimtab.engine.assembly import resolve
from trimtab.errors import Warnings
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.filing import Filing
from trimtab_service.core.lanes import add_lane, champion, learning_settings
from trimtab_service.core.model import (
    NUDGE,
    RECONFIGURED,
    Actor,
    Context,
    Model,
    Plan,
    Pulse,
    controlled,
    look_up,
    under_lock,
)
from trimtab_service.core.service import Service
from trimtab_service.storage import models, schema, sql

logger = logging.getLogger(__name__)


def put_model(service: Service, name: str, given: Any, actor: Actor, only_new: bool = False) -> bool:
    """Returns whether the model is new."""
    config = resolve(given)
    try:
        if _create(service, name, config, actor):
            return True
    except IntegrityError:
        pass  # Another request created it at the same moment.
    if only_new:
        raise ConflictError(f"There is already a model called {name!r}. Choose another name.")
    with controlled(service, name) as model:
        if config.features is None and model.version:
            config = config.model_copy(update={"features": model.config.features})
        if changes := differences(model.config.model_dump(mode="json"), config.model_dump(mode="json")):
            _check_change(model, config)
            _reconfigure(model, config)
            model.audit(actor, "configure", f"Changed {', '.join(changes)}.", changes=changes)
    return False


def delete_model(service: Service, name: str, actor: Actor) -> None:
    model_id = look_up(service, name).id
    with service.db.write() as connection:
        models.interrupt(connection, model_id)
        sql.remove(connection, schema.models, id=model_id)
    # The audit log has gone with the model.
    logger.info("Deleted a model", extra={"model": name, "who": actor.name})
    service.loaded.drop(("served", model_id))
    service.changed(model_id, False)


def _create(service: Service, name: str, config: ModelConfig, actor: Actor) -> bool:
    with service.db.write() as connection:
        if models.by_name(connection, name) is not None:
            return False
        now = service.now()
        row = {
            "name": name,
            "created_at": now,
            **dict.fromkeys(("head", "records", "version", "last_version"), 0),
            "frozen": False,
            "pulse": vars(Pulse()),
            "plan": vars(Plan()),
            "config": config.model_dump_json(),
            "context": snapshot.dumps(Context()),
        }
        model_id = sql.add_with_id(connection, schema.models, row)
        counters = dict.fromkeys(("epoch", "examined", "summarised", "busy_until", "advanced_at"), 0)
        sql.add(connection, schema.progress, [{"model_id": model_id, **counters, "tidied_at": now, "summary": {}}])
        add_lane(connection, model_id, None, None, 0)
        with under_lock(connection, model_id, now) as model:
            model.audit(actor, "create", f"Created for {config.task} with the algorithm {config.algorithm}.")
    return True


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key in dict.fromkeys([*old, *new]):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            found |= differences(old[key], new[key], f"{prefix}{key}.")
        elif old.get(key) != new.get(key):
            found[f"{prefix}{key}"] = {"from": old.get(key), "to": new.get(key)}
    return found


def _check_change(model: Model, config: ModelConfig) -> None:
    old = model.config
    fixed = {
        "task": old.task != config.task,
        "target": old.target != config.target,
        "input.interval": micros(old.input.interval) != micros(config.input.interval),
    }
    changed = [key for key, differs in fixed.items() if differs]
    if changed and (model.pulse.timestamped is not None or (model.pulse.labels and fixed["task"])):
        raise ConflictError(
            f"`{changed[0]}` cannot change once a model has data. Create another model, or delete this one."
        )
    if fixed["task"] and len(sql.find(model.connection, schema.lanes, model_id=model.id)) > 1:
        raise ConflictError("`task` cannot change while the model has challengers. Remove them first.")


def _reconfigure(model: Model, config: ModelConfig) -> None:
    old, model.config = model.config, config
    if old.labels.max_wait != config.labels.max_wait:
        model.revise(RECONFIGURED, 0)
    elif learning_settings(old) != learning_settings(config):
        model.revise(RECONFIGURED, 0, champion(model.connection, model.id).id)
    elif old.approval != config.approval:
        model.revise(NUDGE)

    def matching(of: ModelConfig) -> tuple[object, ...]:
        return micros(of.labels.dead_time), micros(of.labels.window), of.input.ranges.get(of.target)

    if matching(old) != matching(config):
        filing = Filing(model, Warnings())
        filing.match_again()
        filing.finish()
