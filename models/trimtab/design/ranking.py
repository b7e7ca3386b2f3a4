"""Which tags are worth having. It only suggests: no setting is changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trimtab.algorithms.steady.fit import without_level
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import ModelConfig, validated
from trimtab.base.errors import InputError, Warnings
from trimtab.base.layout import Layout, as_measured
from trimtab.base.readings import Label, LabResult, Readings, Table
from trimtab.base.rows import Rows, Status
from trimtab.design.flaws import (
    DeadTag,
    Duplicate,
    FaultCode,
    copies_of_target,
    dead_tags,
    duplicates,
    fault_codes,
    lab_fault_codes,
)
from trimtab.design.selection import MOST_STEPS, Selection, select
from trimtab.engine.engine import numbered
from trimtab.evaluation.schedule import plan
from trimtab.evaluation.validation import check_classes, checked_results, checked_table
from trimtab.feed.feed import Feed, admit
from trimtab.feed.grid import no_stored_rows
from trimtab.feed.intake import features_of
from trimtab.labels.overlap import check_period

LEAST_LABELS = 20
_MOST_LABELS, _MOST_CELLS = 5000, 1_000_000
_DELAYS = (0, 1, 2, 3, 5, 8, 12, 18, 27, 40, 55, 75, 100, 135, 180, 240, 320, 430)
_CLEARLY_BETTER = 0.9
_WANDERING = 0.003
_COMMONEST_GRADES = 20


@dataclass(frozen=True)
class RankedTag:
    """Both figures are shares of the error that is made without any tag."""

    tag: str
    adds: float
    """By how much it lowers the error beside the tags that are listed before it; 0 if no more than by chance."""
    alone: float


@dataclass(frozen=True)
class Ranking:
    tags: list[RankedTag]
    """In the order of their choosing, without dead tags, duplicates and copies."""
    labels: int
    delay_rows: int
    """How much earlier than `labels.dead_time` says the readings were taken, because they did best then."""
    dead: list[DeadTag]
    duplicates: list[Duplicate]
    copies_of_target: list[str]
    fault_codes: list[FaultCode]
    reason: str | None = None
    """Why no tag is ranked, if none is."""


def rank_tags(config: Mapping[str, Any] | ModelConfig, readings: Readings, *, lab: Sequence[LabResult] = ()) -> Ranking:
    """Rank every tag and derived input by what it adds to a regression on data that the regression has not seen."""
    config, warnings = _with_every_tag(validated(ModelConfig, config)), Warnings()
    if isinstance(readings, Table):
        readings = checked_table(readings, config, warnings)
    lab = checked_results(lab, config, warnings)
    admitted = admit(Feed(), readings, config, no_stored_rows, warnings, flush=True)
    if not len(admitted.rows):
        raise InputError("There are no rows to rank tags by.")
    if not admitted.labels:
        check_period(lab, admitted.rows.times)
    if config.task == "classification":
        check_classes([*admitted.labels, *lab])
    samples = [sample for sample in plan(admitted, lab, config, warnings).truth if sample.rows]
    labelled = [(sample.rows[len(sample.rows) // 2], sample.value) for sample in samples if sample.value is not None]
    return rank_rows(config, admitted.rows, labelled)


def rank_rows(config: ModelConfig, rows: Rows, labelled: Sequence[tuple[int, Label]]) -> Ranking:
    """`labelled` pairs an index into `rows` with its label."""
    config = _with_every_tag(config)
    layout = Layout(config, features_of(config, rows.tags))
    # A month of 500 tags is 170 MB, so nothing is copied without need.
    running = rows.status != Status.NOT_RUNNING
    chosen, values = slice(None) if running.all() else running, rows.values
    codes = fault_codes(Table(rows.tags, values[chosen]), layout.categories)
    if codes or not running.all():
        values = np.where(running[:, None], values, np.nan)
    for code in codes:
        column = values[:, rows.tags.index(code.tag)]
        column[column == code.value] = np.nan
    rows = replace(rows, values=values, offsets=None)
    x = as_measured(rows, layout.tags)
    x = np.hstack([x[:, : len(layout.measured)], layout.derive(x)]) if layout.derived else x
    inputs = Table(layout.inputs, x[chosen])
    dead, twins = dead_tags(inputs), duplicates(inputs) if len(inputs) else []

    if config.task == "regression":
        of_lab = lab_fault_codes(config.target, np.array([label for _, label in labelled], np.float64))
        labelled = [pair for pair in labelled if all(pair[1] != code.value for code in of_lab)]
        codes += of_lab
    most = min(_MOST_LABELS, _MOST_CELLS // max(len(layout.inputs), 1))
    fit = [pair for pair in labelled if config.transform != "log" or float(pair[1]) > 0]
    newest = sorted(fit, key=lambda pair: pair[0])[-most:]
    ranking = Ranking(
        tags=[], labels=len(newest), delay_rows=0, dead=dead, duplicates=twins, copies_of_target=[], fault_codes=codes
    )
    if len(newest) < LEAST_LABELS:
        few = f"Ranking needs {LEAST_LABELS} labels of {config.target!r}, and there are {len(newest)}"
        return replace(ranking, reason=f"{few} in these {len(rows):,} rows.")
    at, labels = np.array([row for row, _ in newest]), [label for _, label in newest]
    if config.task == "regression":
        numbers = np.array(labels, np.float64)
        y = _clipped(np.log(numbers) if config.transform == "log" else numbers)[:, None]
    else:
        classes, index = numbered((), labels)
        numbers = np.array([np.nan if isinstance(label, str) else label for label in labels], np.float64)
        y = np.eye(len(classes))[index]
    copies = copies_of_target(layout.inputs, x[at[:-1]], x[at[1:]], numbers[:-1])
    flawed = {*copies, *(one.tag for one in dead), *(twin.tag for twin in twins)}
    sound = [column for column, tag in enumerate(layout.inputs) if tag not in flawed]
    grades = dict(zip(layout.categories, as_measured(rows, layout.categories).T, strict=True))
    ranked, delay = _ranked({layout.inputs[column]: x[:, column] for column in sound}, len(x), grades, at, y)
    reason = None if ranked else "No tag is left to rank: each is dead, a duplicate or a copy of the target."
    return replace(ranking, tags=ranked, delay_rows=delay, copies_of_target=copies, reason=reason)


def _with_every_tag(config: ModelConfig) -> ModelConfig:
    return config.model_copy(update={"features": None, "params": {}})


def _ranked(
    tags: Mapping[str, Floats], rows: int, grades: Mapping[str, Floats], at: Ints, y: Floats
) -> tuple[list[RankedTag], int]:
    flags = {tag: _flags(codes, at) for tag, codes in grades.items()}
    owners = [*tags, *tags, *(tag for tag, columns in flags.items() for _ in columns.T)]
    if not owners:
        return [], 0
    sums, y = np.zeros((len(tags), rows + 1)).T, without_level(y, _WANDERING)[0]
    for own, readings in zip(sums.T, tags.values(), strict=True):
        _standardised(np.ascontiguousarray(readings)).cumsum(out=own[1:])

    def selected(delay: int, most: int = MOST_STEPS, order: Sequence[int] = ()) -> Selection:
        stop = np.maximum(at + 1 - delay + delay // 4, 1)
        start = np.maximum(stop - 1 - delay // 2, 0)
        means = (sums[stop] - sums[start]) / (stop - start)[:, None]
        # A smooth V beside each reading lets the regression bend.
        columns = np.hstack([means, np.sqrt(1 + means**2), *flags.values()])
        return select(without_level(columns, _WANDERING)[0], y, most, order)

    left = {delay: selected(delay, most=6).left for delay in _DELAYS if delay < rows / 4}
    delay = min(left, key=left.__getitem__)
    delay = delay if left[delay] < _CLEARLY_BETTER * left[0] else 0
    selection, adds, alone = selected(delay), dict.fromkeys(owners, 0.0), dict.fromkeys(owners, 0.0)
    chosen = list(dict.fromkeys(owners[column] for column, _ in selection.steps))
    # A tag's columns are taken together, so that what it adds is beside whole tags.
    order = sorted((column for column, _ in selection.steps), key=lambda column: chosen.index(owners[column]))
    for column, fall in selected(delay, len(order), order).steps if order else ():
        adds[owners[column]] += fall
    for tag, fall in zip(owners, selection.alone.tolist(), strict=True):
        alone[tag] = max(alone[tag], fall)
    others = sorted((tag for tag in alone if tag not in chosen), key=lambda tag: -alone[tag])
    return [RankedTag(tag=tag, adds=max(adds[tag], 0.0), alone=alone[tag]) for tag in (*chosen, *others)], delay


def _held(column: Floats) -> Floats:
    """Each missing reading replaced by the last, or at the start by the first."""
    known = np.isfinite(column)
    return column[np.maximum.accumulate(np.where(known, np.arange(len(column)), known.argmax()))]


def _clipped(column: Floats) -> Floats:
    low, high = np.percentile(column, [5, 95])
    return np.clip(column, 2 * low - high, 2 * high - low) if high > low else column


def _standardised(column: Floats) -> Floats:
    column = _clipped(_held(column))
    return np.asarray((column - column.mean()) / (column.std() + 1e-300))


def _flags(codes: Floats, at: Ints) -> Floats:
    labelled = _held(codes)[at]
    grades, counts = np.unique(labelled, return_counts=True)
    return np.asarray(labelled[:, None] == grades[np.argsort(-counts)[:_COMMONEST_GRADES]], np.float64)
