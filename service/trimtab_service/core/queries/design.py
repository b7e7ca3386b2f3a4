"""For designing a model: its equation, and what each stored tag is worth."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from trimtab.base.config import ModelConfig, validated
from trimtab.base.errors import InputError, Warnings
from trimtab.base.rows import Rows
from trimtab.design.ranking import Ranking, rank_rows, rank_tags
from trimtab.engine.equation import Equation, equation_of
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.history.upcoming import with_targets
from trimtab_service.core.log.locking import lock_model
from trimtab_service.core.log.lookup import find_feed, look_up
from trimtab_service.core.queries.explain import recent_rows, serving_now
from trimtab_service.core.queries.feeds import feed_history
from trimtab_service.core.service import Service
from trimtab_service.core.serving.memory import recall
from trimtab_service.storage import labels

_MOST_CELLS = 4_000_000
_NO_ROWS = "There are no rows to rank tags by."


def equation(service: Service, name: str) -> Equation:
    view = look_up(service, name)
    if (served := serving_now(service, view)) is None:
        raise ConflictError("There is no equation yet: the model has too few labels for its first fit.")
    with service.db.write() as connection:
        feed, _ = lock_feed(connection, view.feed.id)
        memory = recall(service, lock_model(connection, view.model.id, service.now()), feed)
    if (rows := recent_rows(service, view)) is None:
        # As just after an import.
        offsets = np.zeros(0) if memory.intake.offsets is None else memory.intake.offsets
        tags = tuple(feed.stats.tags[: len(offsets)])
        rows = Rows(0, tags, np.empty((0, len(tags))), None, np.empty(0, np.uint8), np.nan_to_num(offsets))
    names = {float(code): text for code, text in feed.stats.category_names.items()}
    try:
        return equation_of(served.engine, served.predictor, rows, memory.histories, names)
    except InputError as error:
        raise ConflictError(str(error)) from None


def model_ranking(service: Service, name: str) -> Ranking:
    """Over the model's newest rows, as it screened them and matched its labels to them."""
    view = look_up(service, name)
    if (rows := recent_rows(service, view, _MOST_CELLS // (len(view.feed.stats.tags) + 1))) is None:
        raise ConflictError(_NO_ROWS)
    with service.db.read() as connection:
        found = labels.by_place(connection, view.model.id, MATCHED, int(rows.places.min()), int(rows.places.max()))
    order = rows.places.argsort(kind="stable")
    ranks = order.argsort()
    middles = [(label.rows[len(label.rows) // 2] - rows.first, label.value) for label in found]
    labelled = [(ranks.item(row), value) for row, value in middles if 0 <= row < len(rows) and value is not None]
    in_order = replace(rows, values=rows.values[order], times=None, status=rows.status[order])
    return rank_rows(view.model.settings, in_order, labelled)


def feed_ranking(service: Service, name: str, given: Mapping[str, JsonValue]) -> Ranking:
    """For a model that does not exist yet. `given` are its settings, of which the feed decides how rows are read."""
    config = validated(ModelConfig, given)
    with service.db.read() as connection:
        tags = find_feed(connection, name).stats.tags
    table, lab, rules = feed_history(service, name, _MOST_CELLS // (len(tags) + 1))
    if not len(table):
        raise ConflictError(_NO_ROWS)
    as_read = config.model_copy(update={"input": config.input.model_copy(update={"interval": rules.interval})})
    table = with_targets(table, None, as_read)
    screening = config.input.model_copy(update={"categories": rules.categories, "interval": None})
    results = own_results(lab, config, Warnings()) if lab else []
    return rank_tags(config.model_copy(update={"input": screening}), table, lab=results)
