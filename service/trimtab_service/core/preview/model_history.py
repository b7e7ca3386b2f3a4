"""A live model's rows and labels, as the data for a study."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

import numpy as np

from trimtab.base.config import ModelConfig
from trimtab.base.readings import LabResult
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.history.upcoming import with_targets
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.preview.trial import Recording
from trimtab_service.core.service import Service
from trimtab_service.storage import labels
from trimtab_service.storage.records import StoredLabel
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR

_MOST_CELLS, _MOST_ROWS, _MOST_LABELS = 10_000_000, 250_000, 2000


class ModelHistory(NamedTuple):
    recording: Recording
    config: ModelConfig
    usual_delay: int
    """In rows. It is 0 where the lab gives result times."""


def model_history(service: Service, name: str) -> ModelHistory:
    """The newest rows, and the labels of those that nobody has excluded."""
    with service.db.read() as connection:
        model, _, feed = find_model(connection, name)
        stats, found = model.stats, labels.last_matched(connection, model.id, FAR, 0, _MOST_LABELS)
        first = max(stats.first_row, stats.rows - min(_MOST_CELLS // (len(feed.stats.tags) + 1), _MOST_ROWS))
        if len(found) == _MOST_LABELS:
            first = max(first, min(min(label.rows, default=0) for label in found))
        excluded = [(span["low"], span["high"]) for span in model.plan.exclusions]
        found = [
            label
            for label in found
            if min(label.rows, default=-1) >= first and not any(low <= label.place <= high for low, high in excluded)
        ]
        if not found:
            raise ConflictError("There are no lab results to study yet.")
        table = readings.between(connection, feed, first, stats.rows)
        delay = _usual_delay(found, blocks.by_row(connection, model.id, first, stats.rows - 1))

    def result(number: int, label: StoredLabel) -> LabResult:
        if label.row is None:
            return LabResult(label.value, sampled_at=label.sampled_at, result_at=label.result_at, sample_id=str(number))
        return LabResult(
            label.value, row=ranks.item(label.row - first), result_at=label.result_at, sample_id=str(number)
        )

    order = (np.arange(len(table)) if table.times is None else table.times).argsort(kind="stable")
    ranks, config = order.argsort(), model.settings
    table = replace(with_targets(table.take(order), None, config), targets=None)
    # The rows are on their grid already.
    as_rows = config.model_copy(update={"input": config.input.model_copy(update={"interval": None})})
    return ModelHistory(Recording(table, [result(*each) for each in enumerate(found)]), as_rows, delay)


def _usual_delay(found: Sequence[StoredLabel], stretches: Sequence[Stretch]) -> int:
    """Of the labels that came on their own. One that came in a file with many says nothing of the lab's pace."""
    if 2 * sum(label.result_at is not None for label in found) > len(found):
        return 0
    seqs = [seq for stretch in stretches for seq in stretch.seqs.tolist()]
    ends = [0, *(end for stretch in stretches for end in stretch.ends.tolist())]
    sizes = Counter(label.group_end for label in found)
    alone = [label for label in found if sizes[label.group_end] == 1]
    return median_low([max(ends[bisect_left(seqs, label.seq)] - max(label.rows) - 1, 0) for label in alone] or [0])
