"""From a caller's settings, readings and lab results to the rows and the schedule of a backtest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult, Readings, Table
from trimtab.base.rows import Rows
from trimtab.engine.assembly import check_tags, resolve
from trimtab.evaluation.account import NO_MEASUREMENT, STILL_HELD, Taken
from trimtab.evaluation.schedule import Schedule, plan
from trimtab.evaluation.validation import check_classes, checked_results, checked_table
from trimtab.feed.feed import Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab.feed.intake import features_of
from trimtab.labels.overlap import check_period


@dataclass(frozen=True, kw_only=True)
class Prepared:
    config: ModelConfig
    learner: Any
    features: tuple[str, ...]
    rows: Rows
    schedule: Schedule
    taken: Taken
    left_out: Counter[str]
    """The results that never reached the schedule, by reason."""
    warnings: Warnings


def prepare(
    config: Mapping[str, Any] | ModelConfig,
    readings: Readings,
    *,
    lab: Sequence[LabResult] = (),
    label_first: int | None = None,
    label_every: int | None = None,
    label_delay: int = 0,
    label_batch: int | None = None,
    learner: Any = None,
) -> Prepared:
    config = resolve(config, benchmark=True, learner=learner)
    warnings = Warnings()
    sent, lab = len(lab), checked_results(lab, config, warnings)
    if isinstance(readings, Table):
        readings = checked_table(readings, config, warnings)
        if config.params.get("published_rules"):
            readings = readings.take(slice(len(readings) - len(readings) % config.batch_size))
    admitted = admit(Feed(), readings, config, no_stored_rows, warnings, flush=True)
    if not len(admitted.rows):
        raise InputError("There are no rows to predict.")
    if not admitted.labels and not lab:
        raise InputError(
            f"There are no labels: no column is called {config.target!r}, or it is empty. Set `target` to one of "
            f"{', '.join(readings.tags[:12])}{', ...' if len(readings.tags) > 12 else ''}, or give a lab file."
        )
    if config.task == "classification":
        check_classes([*admitted.labels, *lab])
    features = features_of(config, admitted.feed.tags)
    check_tags(config, features, admitted.feed.tags)
    check_period(lab, None if admitted.labels else admitted.rows.times)
    if (label_every or 1) > 1:
        admitted = replace(admitted, labels=admitted.column, proved_at={})
    schedule = plan(admitted, lab, config, warnings, label_first, label_every, label_delay, label_batch)
    left_out = Counter({STILL_HELD: len(admitted.column) - len(admitted.labels), NO_MEASUREMENT: sent - len(lab)})
    taken = Taken(
        tags=len(features),
        target=config.target,
        column_labels=len(admitted.labels),
        column_is_held=left_out[STILL_HELD] > len(admitted.labels),
        lab_results=sent,
        without_result_time=sum(result.result_at is None for result in lab),
        label_first=label_first,
        label_every=label_every,
        label_delay=label_delay,
        label_batch=label_batch,
        scored_from_row=schedule.scored_from,
    )
    return Prepared(
        config=config,
        learner=learner,
        features=features,
        rows=admitted.rows,
        schedule=schedule,
        taken=taken,
        left_out=left_out,
        warnings=warnings,
    )
