"""The linear bank's state, and what accepted labels do to it."""

from typing import ClassVar, NamedTuple

import numpy as np

from trimtab.algorithms import banks
from trimtab.algorithms.regressor.linear.fits import LAST, MEDIAN, PRIOR_LOSSES, SIMILAR_ROWS, SMOOTHED, LinearModel
from trimtab.algorithms.regressor.linear.ridge import Moments, MomentsLog
from trimtab.algorithms.regressor.linear.view import GIVEN_BLOCKS, View
from trimtab.algorithms.regressor.member import Lesson
from trimtab.base.arrays import Floats, Ints, Singles, compiled
from trimtab.base.evolving import replace
from trimtab.base.ranges import clip_to_range, usual_ranges, widen
from trimtab.base.snapshot import record
from trimtab.base.window import Window

_ARCHIVE_ROWS = 5000
_ARCHIVE_CELLS = 4_000_000
_SURVEY_LABELS = 500
_YOUNG_LABELS, _REFIT_LABELS = 100, 8
_RANKING_ROWS = 2000
_KEPT_PER_ROW = 0.999
_KEPT_PER_LABEL = 0.95
_PRIOR_LABELS = 2.0
_SHARPNESS = 12
_EXPECTED, _SURPRISE = 2.5, 5.0
_SMOOTHING = 0.3


class Labels(NamedTuple):
    features: Floats
    y: Floats
    rows: Ints
    errors: Floats
    """(n, variants): how far each was off before it had seen the label."""


@record("regressor.linear.archive")
class LabelledRows:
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
    def start(cls, labels: Labels) -> "LabelledRows":
        offsets = np.median(np.column_stack([labels.features, labels.y]), axis=0)
        ranges = usual_ranges(labels.features[:, : len(offsets) // GIVEN_BLOCKS])
        return cls(offsets, Window(min(_ARCHIVE_ROWS, _ARCHIVE_CELLS // len(offsets))), ranges)

    def extended(self, before: Floats, features: Floats, y: Floats) -> "LabelledRows":
        ranges, rows = self.ranges.copy(), np.concatenate([features, y[:, None]], axis=1) - self.offsets
        widen(ranges, before, features)
        return LabelledRows(
            self.offsets, self.window.extended(rows.astype(np.float32)), ranges, self.seen + len(y), self.due
        )


@record("regressor.linear.state")
class LinearBank:
    VARIANTS: ClassVar[int] = len(PRIOR_LOSSES)

    model: LinearModel
    archive: LabelledRows
    ledger: MomentsLog
    losses: Floats
    """Each member's discounted mean absolute error."""
    evidence: float
    """The discounted number of labels behind `losses`."""
    newest: Floats
    """All features of the newest labelled row."""

    @classmethod
    def start(cls, lesson: Lesson, usual_error: float) -> "LinearBank":
        return _from_archive(lesson, usual_error * PRIOR_LOSSES, but_last=0)

    def taught(self, lesson: Lesson, errors: Floats) -> "LinearBank":
        bank = self
        if lesson.moved_windows is not None and lesson.moved_windows < GIVEN_BLOCKS:
            bank = replace(_from_archive(lesson, self.losses, but_last=lesson.archived), evidence=self.evidence)
        features = _own_blocks(lesson.features, lesson)
        return _absorbed(bank, Labels(features=features, y=lesson.y, rows=lesson.rows, errors=errors), lesson.dense)


def _own_blocks(features: Floats, lesson: Lesson) -> Floats:
    return np.ascontiguousarray(features[:, : GIVEN_BLOCKS * len(lesson.archive.offsets)])


def _from_archive(lesson: Lesson, losses: Floats, but_last: int) -> LinearBank:
    """A bank that has learned the archive's labels through the windows."""
    (rows, y, _), count = lesson.archive.labels(), max(len(lesson.archive) - but_last, 1)
    features = _own_blocks(lesson.archive.seen_through(lesson.windows)[:count], lesson)
    return _absorbed(
        None, Labels(features=features, y=y[:count], rows=rows[:count], errors=np.tile(losses, (count, 1)))
    )


def _absorbed(state: LinearBank | None, labels: Labels, dense: bool = False) -> LinearBank:
    """Score the members on accepted labels, then refit them. The first labels' `errors` are the prior losses."""
    y, features = labels.y, labels.features
    if state is None:
        archive, newest = LabelledRows.start(labels), features[0]
        losses, evidence, row, naive = labels.errors[0].copy(), 0.0, -1, np.full(3, y[0])
        recent, bounds = Window(min(SIMILAR_ROWS, archive.window.capacity)), np.array([np.inf, -np.inf])
    else:
        archive, newest, old = state.archive, state.newest, state.model
        losses, evidence, row, naive = state.losses.copy(), state.evidence, old.row, old.naive.copy()
        recent, bounds = old.labels, old.bounds

    archive = archive.extended(newest, features, y)
    if state is None or archive.seen >= archive.due:
        archive, view, ledger, known = _surveyed(archive)
        ranges = archive.ranges.take(view.tags, axis=1)
    else:
        view, ledger = old.view, state.ledger
        ranges = archive.ranges.take(view.tags, axis=1)
        used, plausible = clip_to_range(features.take(view.columns, axis=1), ranges, old.origin)
        rows, standard = _as_fitted(view, used, y)
        ledger, known = ledger.extended(rows[plausible]) if plausible.any() else ledger, old.known.extended(standard)

    evidence, latest = _score(losses, evidence, naive, row, labels.rows, y, labels.errors)
    if latest >= 0:
        row, newest = labels.rows.item(latest), features[latest].copy()
    recent = recent.extended(y.copy())
    ordered = np.sort(recent.columns)
    naive[MEDIAN], low, high = ordered[len(ordered) // 2], ordered[0], ordered[-1]
    bounds = np.array([min(2 * low - high, bounds[0]), max(2 * high - low, bounds[1])])

    origin = clip_to_range(newest[view.columns][None], ranges, ledger.moments.means[0, 1:])[0]
    earlier = old.slopes if state and dense and view is old.view and _may_keep_slopes(state, labels) else None
    slopes, levels = ledger.moments.fit(view.expand(origin)[0][0], view.trust, earlier)
    model = LinearModel(
        view=view,
        ranges=ranges,
        origin=origin[0],
        row=row,
        slopes=slopes,
        levels=levels,
        known=known,
        labels=recent,
        naive=naive,
        bounds=bounds,
        weights=banks.weigh(losses, _SHARPNESS),
        usual_error=float(losses.min()),
    )
    evidence = evidence if state else _PRIOR_LABELS
    return LinearBank(model=model, archive=archive, ledger=ledger, losses=losses, evidence=evidence, newest=newest)


def _may_keep_slopes(state: LinearBank, labels: Labels) -> bool:
    """Labels of neighbouring rows say much the same, so a few that are no surprise hardly move a long memory."""
    seen = state.archive.seen
    if seen < _YOUNG_LABELS or seen // _REFIT_LABELS != (seen + len(labels.y)) // _REFIT_LABELS:
        return False
    return bool(labels.errors.sum(axis=1).max() <= _EXPECTED * state.losses.sum())


def _surveyed(archive: LabelledRows) -> tuple[LabelledRows, View, MomentsLog, Window]:
    """Settle the ranges and the view afresh, and rebuild the moments and the similar rows in them."""
    table = archive.window.newest() + archive.offsets
    features, y, tags = table[:, :-1], table[:, -1], archive.ranges.shape[1]
    ranges = usual_ranges(features[:, :tags])
    widen(ranges, table[-2], table[-1:])
    middles = np.tile(ranges.mean(axis=0), GIVEN_BLOCKS)
    view = View.of(clip_to_range(features[-_RANKING_ROWS:], ranges, middles)[0], y[-_RANKING_ROWS:])
    used, plausible = clip_to_range(
        features.take(view.columns, axis=1), ranges.take(view.tags, axis=1), middles[view.columns]
    )
    rows, standard = _as_fitted(view, used, y)
    moments = Moments.empty(rows.shape[1] - 1).updated(rows[plausible] if plausible.mean() > 0.5 else rows)
    known = Window(min(SIMILAR_ROWS, archive.window.capacity)).extended(standard[-SIMILAR_ROWS:].copy())
    due = archive.seen + min(archive.seen // 2, _SURVEY_LABELS)
    return replace(archive, ranges=ranges, due=due), view, MomentsLog(moments), known


def _as_fitted(view: View, features: Floats, y: Floats) -> tuple[Floats, Singles]:
    """From the columns in use: rows of [label, what the fits see], and their standardised readings."""
    expanded, standard = view.expand(features)
    return np.concatenate([y[:, None], expanded], axis=1), standard.astype(np.float32)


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
        # A label that surprises every member says little about them, and must not drown what is known.
        least, usual = np.inf, np.inf
        for member in range(len(losses)):
            least, usual = min(least, errors[i, member]), min(usual, losses[member])
        scale = _SURPRISE * usual / least if least > _SURPRISE * usual > 0 else 1.0
        for member in range(len(losses)):
            losses[member] += (scale * errors[i, member] - losses[member]) / evidence
        if rows[i] >= row:
            latest, row, naive[LAST] = i, rows[i], y[i]
            naive[SMOOTHED] += _SMOOTHING * (y[i] - naive[SMOOTHED])
    return evidence, latest
