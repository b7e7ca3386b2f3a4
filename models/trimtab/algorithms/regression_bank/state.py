"""The regression bank's state, and what accepted labels do to it."""

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.regression_bank.hold import Gate, Labels
from trimtab.algorithms.regression_bank.members import SIMILAR_ROWS, Model
from trimtab.algorithms.regression_bank.ridge import Ledger, Moments
from trimtab.algorithms.regression_bank.view import GIVEN_BLOCKS, View, tame, usual_ranges
from trimtab.arrays import Floats, Ints, compiled
from trimtab.snapshot import record
from trimtab.window import Window

_ARCHIVE_ROWS = 5000
_ARCHIVE_CELLS = 4_000_000
_SURVEY_LABELS = 500
_KEPT_PER_ROW = 0.999
_KEPT_PER_LABEL = 0.95
_PRIOR_LABELS = 2.0
_SHARPNESS = 12
_SMOOTHING = 0.3


@record("regression_bank.archive")
class Archive:
    """Recent labelled rows with all their tags, from which the view is settled and the moments are rebuilt."""

    offsets: Floats
    """Subtracted from [features, label], so that single precision is enough."""
    window: Window
    ranges: Floats
    """(2, tags): each tag's usual range at the last survey, widened by the labelled rows since."""
    seen: int = 0
    due: int = 0
    """What `seen` will be at the next survey."""

    @classmethod
    def start(cls, labels: Labels) -> "Archive":
        offsets = np.median(np.column_stack([labels.features, labels.y]), axis=0)
        ranges = usual_ranges(labels.features[:, : len(offsets) // GIVEN_BLOCKS])
        return cls(offsets, Window(min(_ARCHIVE_ROWS, _ARCHIVE_CELLS // len(offsets))), ranges)


@record("regression_bank.state")
class State:
    model: Model
    gate: Gate
    archive: Archive
    ledger: Ledger
    losses: Floats
    """Each member's discounted mean absolute error."""
    evidence: float
    """The discounted number of labels behind `losses`."""
    newest: Floats
    """All features of the newest labelled row."""


def absorbed(state: State | None, gate: Gate, labels: Labels) -> State:
    """Score the members on accepted labels, then refit them. The first labels' `errors` are the prior losses."""
    archive, y = state.archive if state else Archive.start(labels), labels.y
    features, ranges, limits = labels.features.copy(), archive.ranges.copy(), np.empty((2, labels.features.shape[1]))
    tame(features, ranges, limits)
    window = archive.window.extended(
        (np.concatenate([features, y[:, None]], axis=1) - archive.offsets).astype(np.float32)
    )
    seen, due = archive.seen + len(y), archive.due

    if state is None or seen >= due:
        due = seen + min(seen // 2, _SURVEY_LABELS)
        table = window.newest() + archive.offsets
        ranges = usual_ranges(table[:, : ranges.shape[1]])
        tame(table, ranges, limits)
        view = View.of(table)
        expanded, standard = view.expand(table.take(view.columns, axis=1))
        ledger = Ledger(Moments.empty(expanded.shape[1]).updated(np.concatenate([table[:, -1:], expanded], axis=1)))
        known = Window(min(SIMILAR_ROWS, window.capacity)).extended(standard[-SIMILAR_ROWS:].astype(np.float32))
    else:
        view = state.model.view
        expanded, standard = view.expand(features.take(view.columns, axis=1))
        ledger = state.ledger.extended(np.concatenate([y[:, None], expanded], axis=1))
        known = state.model.known.extended(standard.astype(np.float32))

    if state is None:
        losses, row, naive, newest = labels.errors[0].copy(), -1, np.full(3, y[0]), features[0]
        recent = Window(known.capacity)
    else:
        losses, row, naive, newest = state.losses.copy(), state.model.row, state.model.naive.copy(), state.newest
        recent = state.model.labels
    evidence, latest = _score(losses, state.evidence if state else 0.0, naive, row, labels.rows, y, labels.errors)
    if latest >= 0:
        row, newest = labels.rows.item(latest), features[latest].copy()
    recent = recent.extended(y.copy())
    ordered = np.sort(recent.columns)
    naive[2], low, high = ordered[len(ordered) // 2], ordered[0], ordered[-1]
    bounds = np.array([2 * low - high, 2 * high - low])
    if state:
        bounds = np.array([min(bounds[0], state.model.bounds[0]), max(bounds[1], state.model.bounds[1])])

    limits = limits.take(view.columns, axis=1)
    origin = np.minimum(np.maximum(newest[view.columns], limits[0]), limits[1])
    slopes, levels = ledger.moments.fit(view.expand(origin[None])[0][0], view.trust)
    model = Model(
        view, limits, origin, row, slopes, levels, known, recent, naive, bounds, banks.weigh(losses, _SHARPNESS)
    )
    archive = Archive(archive.offsets, window, ranges, seen, due)
    return State(model, gate, archive, ledger, losses, evidence if state else _PRIOR_LABELS, newest)


@compiled
def _score(
    losses: Floats, evidence: float, naive: Floats, row: int, rows: Ints, y: Floats, errors: Floats
) -> tuple[float, int]:
    """Update the losses and the last and smoothed labels in place.

    Returns the new evidence, and which label is now the newest: -1 if all were sampled before `row`.
    """
    latest = -1
    for i in range(len(rows)):
        # Scores age with the rows that pass, but rare labels must not wipe out one another.
        evidence = max(_KEPT_PER_ROW ** float(max(rows[i] - row, 1)), _KEPT_PER_LABEL) * evidence + 1
        for member in range(len(losses)):
            losses[member] += (errors[i, member] - losses[member]) / evidence
        if rows[i] >= row:
            latest, row, naive[0] = i, rows[i], y[i]
            naive[1] += _SMOOTHING * (y[i] - naive[1])
    return evidence, latest
