"""One model takes a feed's new rows: it screens them, predicts them, and logs them with the labels that they bring."""

import logging
from collections.abc import Sequence

from trimtab.base.errors import InputError, TrimtabError, Warnings
from trimtab.base.readings import LabResult, Readings, Table
from trimtab.base.rows import Predictions
from trimtab.feed.intake import Intake, take_in
from trimtab.feed.target_column import proved_labels
from trimtab.output.outlook import bad_tags, expected_error
from trimtab_service.core.labels.filing import Filing
from trimtab_service.core.labels.taking import take_lines
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.answering import answer, until_accepted
from trimtab_service.core.serving.engines import Served
from trimtab_service.core.serving.memory import fitted_to, recall, remember
from trimtab_service.storage.database import StorageError
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.states import Memory

logger = logging.getLogger(__name__)
_BLOCK_ROWS = 500
# A row's lags take dozens of times the room of its readings, so a long request is predicted in parts.
_CELLS_AT_A_TIME = 100_000


def take_rows(
    service: Service,
    locked: LockedModel,
    feed: Feed,
    table: Table,
    inline: Sequence[LabResult],
    warnings: Warnings,
) -> list[Predictions]:
    """The table's rows follow the model's last."""
    fresh: list[Stretch] = []
    if len(table):
        # Labelled rows are logged a learning batch at a time, so that the worker judges each by those before it.
        size = locked.config.batch_size if inline else _BLOCK_ROWS
        fresh = _predict(service, locked, feed, table, size, warnings, recall(service, locked, feed))
    filing = Filing(locked, fresh)
    try:
        take_lines(filing, inline, warnings, inline=True)
    except InputError as error:
        if feed.name is None:
            raise
        warnings.add("labels_refused", f"Its column {locked.config.target!r} gave no labels. {error}")
        filing = Filing(locked, fresh)
    filing.match_waiting()
    filing.finish(feed)
    return [block.predictions for block in fresh]


def column_labels(locked: LockedModel, readings: Readings, first_row: int) -> list[tuple[LabResult, int | None]]:
    """The labels in the model's target column. It must see all rows, since one without a label ends a run."""
    return proved_labels(locked.model.stats.target_column, readings, first_row, locked.model.regression)


def _predict(
    service: Service, locked: LockedModel, feed: Feed, table: Table, size: int, warnings: Warnings, before: Memory
) -> list[Stretch]:
    model, stats = locked.model, locked.model.stats
    served = served_or_none(service, locked, feed, table.tags)
    start = before if served is None else fitted_to(before, served, locked, feed)
    intake, rows = take_in(start.intake, table, stats.rows, locked.config, warnings)
    fresh, histories = [], start.histories
    step = size * max(_CELLS_AT_A_TIME // (size * len(table.tags) or 1), 1)
    for first in range(0, len(rows), step):
        part = rows if len(rows) <= step else rows.between(first, first + step)
        predictions, histories = answer(served, model.name, histories, part)
        whole = Stretch.of(
            table.values[first : first + step],
            part,
            until_accepted(model, predictions),
            version=model.version,
            known_through=stats.last_label_seq,
            now=locked.now,
        )
        fresh += [whole.as_block(low, low + size) for low in range(0, len(part), size)]
    after = Memory(
        rows=stats.rows + len(rows), version=model.version, inputs=start.inputs, intake=intake, histories=histories
    )
    newest = before.intake.newest_time
    in_order = table.times is None or newest is None or table.times.item(0) > newest
    same_tags = before.intake.offsets is not None and len(before.intake.offsets) == len(table.tags)
    alike = start is before and before.version == model.version and same_tags and served is not None
    remember(service, locked, after, can_be_made_again=in_order and alike and stats.adopted_results is None)
    note_newest(locked, before.intake, intake, predictions)
    return fresh


def note_newest(locked: LockedModel, before: Intake, intake: Intake, last: Predictions) -> None:
    """What the status shows of the plant as it is now."""
    stats = locked.model.stats
    stats.running, stats.frozen_tags = intake.screening.running, list(intake.screening.frozen)
    if before.newest_time is None or last.times is None or last.times.item(-1) > before.newest_time:
        stats.bad_tags = bad_tags(last)
        stats.expected_error = expected_error(last, locked.config.intervals.level, stats.expected_error)


def served_or_none(service: Service, locked: LockedModel, feed: Feed, tags: tuple[str, ...]) -> Served | None:
    """On a shared feed, a model that cannot be loaded must cost the others nothing."""
    model = locked.model
    try:
        if model.version:
            return engines.served(service, locked.connection, model, model.version)
        return engines.unfitted(model.config, tags)
    except TrimtabError as error:
        if feed.name is None or isinstance(error, StorageError):
            raise
        logger.error("The model cannot be loaded: %s", error, extra={"model": model.name})
        return None
