"""Predicting with a served version, whatever goes wrong in it."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trimtab.base.errors import SnapshotError, TrimtabError
from trimtab.base.rows import Predictions, Rows, Status
from trimtab.engine.history import Histories
from trimtab_service.core.errors import UnavailableError
from trimtab_service.core.log.locking import LockedModel, changing
from trimtab_service.core.log.writer import DAMAGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving.engines import Served
from trimtab_service.storage import labels, models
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


def ask_for_rebuild(locked: LockedModel, error: TrimtabError) -> None:
    """Have the worker rebuild a model whose served version cannot be loaded, unless it has been asked already."""
    view = models.by_id(locked.connection, locked.model.id)
    if view is not None and labels.last_revision(locked.connection, locked.model.id, DAMAGE) <= view.work.examined:
        logger.error("The served version cannot be loaded: %s", error, extra={"model": locked.model.name})
        locked.log.revise(DAMAGE)


def report_damage(service: Service, model: Model, error: SnapshotError) -> UnavailableError:
    with changing(service, model.id) as locked:
        if locked.model.version == model.version:
            ask_for_rebuild(locked, error)
    stuck = " It is frozen or needs approval: if this lasts, resume it, promote a version or roll back."
    hint = stuck if locked.model.held_back else ""
    return UnavailableError(f"{error} The model is being rebuilt from its log; send this again shortly.{hint}")
