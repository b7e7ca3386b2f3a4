"""Predicting with a served version, whatever goes wrong in it."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trimtab.base.errors import ConfigError, SnapshotError
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.engine.history import Histories
from trimtab_service.core.errors import UnavailableError
from trimtab_service.core.log.locking import LockedModel, changing
from trimtab_service.core.log.writer import DAMAGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.engines import Served
from trimtab_service.core.serving.versions import begin_rebuild
from trimtab_service.storage import versions
from trimtab_service.storage.records import Model

logger = logging.getLogger(__name__)


def answer(served: Served | None, name: str, histories: Histories, rows: Rows) -> tuple[Predictions, Histories]:
    """A third party's algorithm may fail on odd readings. They are still accepted, with the status failed."""
    if served is not None:
        try:
            result = served.engine.predict(served.predictor, histories, rows)
            return result.predictions, result.histories
        except Exception:
            logger.exception("Prediction failed", extra={"model": name})
        with suppress(Exception):
            histories = served.engine.predict(replace(served.predictor, model=None), histories, rows).histories
    status = np.where(rows.status == Status.OK, Status.FAILED, rows.status).astype(np.uint8)
    return Predictions(rows.first, rows.times, np.full(len(rows), np.nan), status), histories


def until_accepted(model: Model, predictions: Predictions) -> Predictions:
    if not model.stats.unaccepted:
        return predictions
    status = np.where(predictions.status == Status.OK, Status.UNACCEPTED, predictions.status)
    return replace(predictions, status=status.astype(np.uint8))


def can_answer(service: Service, locked: LockedModel) -> bool:
    """False while the served version is being rebuilt. That starts here if it turns out not to load."""
    model = locked.model
    if model.version and not model.readings_wait:
        try:
            engines.served(service, locked.connection, model, model.version)
        except SnapshotError as error:
            ask_for_rebuild(locked, error)
        except ConfigError:
            # Its algorithm is not installed, which no rebuild would mend.
            pass
    return not model.readings_wait


def ask_for_rebuild(locked: LockedModel, error: SnapshotError) -> None:
    model = locked.model
    if not model.readings_wait and (served := versions.find(locked.connection, model.id, model.version)):
        logger.error("The served version cannot be loaded: %s", error, extra={"model": model.name})
        versions.save(locked.connection, served := replace(served, snapshot=None))
        locked.log.revise(DAMAGE)
        begin_rebuild(locked, served, "because its stored state could not be read")


def report_damage(service: Service, model: Model, error: SnapshotError) -> UnavailableError:
    with changing(service, model.id) as locked:
        if locked.model.version == model.version:
            ask_for_rebuild(locked, error)
    return UnavailableError("The model is being rebuilt from its log. Ask again shortly.")
