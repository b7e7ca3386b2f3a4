"""For designing a model: its equation, and what each stored tag is worth."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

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
from trimtab_service.storage.records import ModelView
from trimtab_service.storage.stats import FeedStats

_USUAL_CELLS, _MOST_CELLS, _ENOUGH_LABELS = 4_000_000, 25_000_000, 200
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
    return _with_enough_labels(view.feed.stats, partial(_model_ranking, service, view))


def _with_enough_labels(feed: FeedStats, rank: Callable[[int], Ranking]) -> Ranking:
    """Labels decide what a ranking is worth, so with many tags and a slow lab it must reach further back."""
    usual, most = (cells // (len(feed.tags) + 1) for cells in (_USUAL_CELLS, _MOST_CELLS))
    if feed.rows - feed.first_row > usual:
        with suppress(InputError):
            if (ranking := rank(usual)).labels >= _ENOUGH_LABELS:
                return ranking
    return rank(most)


def _model_ranking(service: Service, view: ModelView, most_rows: int) -> Ranking:
    if (rows := recent_rows(service, view, most_rows)) is None:
        raise ConflictError(_NO_ROWS)
    with service.db.read() as connection:
        found = labels.by_place(connection, view.model.id, MATCHED, int(rows.places.min()), int(rows.places.max()))
    order = rows.places.argsort(kind="stable")
    ranks = order.argsort()
    middles = [(label.rows[len(label.rows) // 2] - rows.first, label.value) for label in found]
    labelled = [(ranks.item(row), value) for row, value in middles if 0 <= row < len(rows) and value is not None]
    if (np.diff(order) < 0).any():
        rows = replace(rows, values=rows.values[order], status=rows.status[order])
    return rank_rows(view.model.settings, replace(rows, times=None), labelled)


def feed_ranking(service: Service, name: str, given: Mapping[str, JsonValue]) -> Ranking:
    """For a model that does not exist yet. `given` are its settings, of which the feed decides how rows are read."""
    config = validated(ModelConfig, given)
    with service.db.read() as connection:
        stats = find_feed(connection, name).stats
    return _with_enough_labels(stats, partial(_feed_ranking, service, name, config))


def _feed_ranking(service: Service, name: str, config: ModelConfig, most_rows: int) -> Ranking:
    table, lab, rules = feed_history(service, name, most_rows)
    if not len(table):
        raise ConflictError(_NO_ROWS)
    as_read = config.model_copy(update={"input": config.input.model_copy(update={"interval": rules.interval})})
    table = with_targets(table, None, as_read)
    screening = config.input.model_copy(update={"categories": rules.categories, "interval": None})
    results = own_results(lab, config, Warnings()) if lab else []
    return rank_tags(config.model_copy(update={"input": screening}), table, lab=results)
