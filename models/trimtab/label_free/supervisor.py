"""What a classifier does when labels stop, and when they return.

The supervised model is never seen here, so nothing that is adapted without labels can reach it.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.base.adapter import Note
from trimtab.base.arrays import Floats, Ints
from trimtab.base.config import LabelFreeConfig
from trimtab.base.recent import Recent
from trimtab.base.snapshot import record
from trimtab.label_free import drift
from trimtab.label_free.adapted import Adapted
from trimtab.label_free.pointwise import ClassGaussians
from trimtab.label_free.shadow import Shadow
from trimtab.label_free.tracker import BLOCK
from trimtab.label_free.wording import NEEDS_LABELS, Reason, explain
from trimtab.labels.overdue import overdue_after, with_gap

_WINDOW_ROWS = 500
_WINDOW_ROWS_PER_CLASS = 20
_BACKLOG_ROWS = 2_000
_BACKLOG_CELLS = 200_000
_DENSE_SPACING = 5


@record("label-free-state")
class LabelFreeState:
    window: Recent
    """(x, y, rows) of the latest labels."""
    backlog: Recent
    """(x, rows) that a shadow would have to catch up on."""
    classes: int = 0
    newest_row: int = -1
    newest_labelled: int = -1
    rows_since_label: int = 0
    gaps: tuple[int, ...] = ()
    """The rows between the latest arrivals of labels."""
    shadow: Shadow | None = None
    adapting: bool = False
    """Labels fell overdue, and no full batch of them has come since."""
    returned: int = 0
    """The labels that have come towards that batch."""
    fitted: ClassGaussians | None = None
    """The last labelled batch, against which the next one's drift is measured."""
    unmeasured: int = 0
    moved: drift.Drift | None = None


class LabelFree:
    def __init__(self, config: LabelFreeConfig, batch_size: int) -> None:
        self.config = config
        self.batch_size = batch_size
        self._batch = max(batch_size, BLOCK)

    def start(self) -> LabelFreeState:
        return LabelFreeState(Recent(), Recent())

    def observe(self, state: LabelFreeState, x: Floats, rows: Ints) -> tuple[LabelFreeState, list[Note]]:
        """Take in rows that have been predicted."""
        notes: list[Note] = []
        patience = overdue_after(state.gaps, self.config)
        capacity = min(_BACKLOG_ROWS, max(_BACKLOG_CELLS // x.shape[1], BLOCK))
        done = 0
        while done < len(x):
            # Stop at each row where something can change, so that the way rows are cut into calls makes no difference.
            before, room = state, len(x) - done
            if not state.adapting:
                room = min(room, max(patience + 1 - state.rows_since_label, 1))
            can_start = state.shadow is None and state.window.size > 0 and self.config.mode != "off"
            if state.shadow:
                room = min(room, state.shadow.room)
            elif can_start:
                room = min(room, max(min(capacity, patience + 1) - state.rows_since_label, 1))
            state = self._take(state, x[done : done + room], rows[done : done + room], patience, capacity, notes)
            if can_start and (state.adapting or state.rows_since_label >= capacity):
                state = self._catch_up(state, capacity, notes)
            self._announce(before, state, notes)
            done += room
        return state, notes

    def labelled(
        self, state: LabelFreeState, x: Floats, y: Ints, rows: Ints, classes: int, supervised: Floats, adapted: Floats
    ) -> tuple[LabelFreeState, list[Note]]:
        """Take in labels, with the classes that the supervised model and the shadow gave their rows (NaN for none)."""
        notes: list[Note] = []
        if not len(y):
            return state, notes
        y = y.astype(np.int64, copy=False)
        window = state.window.add(x, y, rows, keep=max(self._window_rows(classes), self._batch + len(y)))
        newest = max(state.newest_labelled, int(rows.max()))
        fitted, unmeasured, moved = state.fitted, state.unmeasured + len(y), state.moved
        if unmeasured >= self._batch:
            batch, labels, _ = window.newest(unmeasured)
            if fitted is None:
                fitted = ClassGaussians.fit(batch, labels, classes)
            else:
                old = fitted.widened(classes)
                fitted = old.refit(batch, labels)
                moved = drift.between(old.log_joint(batch), fitted.log_joint(batch))
                notes.append(moved.note("supervised", max(newest, state.newest_row), len(labels)))
            unmeasured = 0
        after = LabelFreeState(
            window=window,
            backlog=state.backlog if newest < state.newest_row else Recent(),
            classes=classes,
            newest_row=max(newest, state.newest_row),
            newest_labelled=newest,
            gaps=with_gap(state.gaps, state.rows_since_label),
            shadow=state.shadow and state.shadow.judged(y, classes, supervised, adapted),
            adapting=state.adapting,
            returned=state.returned + len(y) if state.shadow or state.adapting else 0,
            fitted=fitted,
            unmeasured=unmeasured,
            moved=moved,
        )
        if after.returned >= self.batch_size:
            after = replace(after, shadow=self._worth_keeping(after), adapting=False, returned=0)
        self._announce(state, after, notes)
        return after, notes

    def shadow(self, state: LabelFreeState) -> Adapted | None:
        """The adapted model, served or not. It is the same object until it changes."""
        return state.shadow.model if state.shadow else None

    def serving(self, state: LabelFreeState) -> bool:
        return self._reason(state) in ("always", "allowed", "proven")

    def unsettled(self, state: LabelFreeState) -> bool:
        """Whether the classes may have moved, and only the guard's guess decides which model answers."""
        guessed = ("allowed", "looks_fixed", "undecided", "merged", "lost")
        return self.config.boundary == "unknown" and self._reason(state) in guessed

    def restart(self, state: LabelFreeState) -> LabelFreeState:
        """Forget what was adapted without labels. If they are still overdue, the next row starts a new shadow."""
        return replace(state, backlog=Recent(), shadow=None, adapting=False, returned=0, moved=None)

    def describe(self, state: LabelFreeState) -> dict[str, Any]:
        reason, shadow = self._reason(state), state.shadow
        guard: dict[str, Any] = {"running": shadow is not None}
        if shadow:
            guard |= {
                "allows": shadow.guard.refusal is None,
                "refusal": shadow.guard.refusal,
                "separation": shadow.guard.separation,
                "share_shift": shadow.guard.share_shift,
                "disagreement": shadow.guard.disagreement,
                "late_labels": shadow.evidence.labels,
                "late_labels_favour": shadow.evidence.favours,
            }
        return {
            "mode": self.config.mode,
            "method": self.config.method,
            "boundary": self.config.boundary,
            "source": self._source(state),
            "reason": reason,
            "overdue": state.rows_since_label > overdue_after(state.gaps, self.config),
            "rows_since_label": state.rows_since_label,
            "needs_labels": self._needs_labels(state),
            "unsettled": self.unsettled(state),
            "message": self._explain(state),
            "guard": guard,
            "kl": state.moved.kl if state.moved else None,
        }

    def _window_rows(self, classes: int) -> int:
        return max(_WINDOW_ROWS, _WINDOW_ROWS_PER_CLASS * classes, self._batch)

    def _take(
        self, state: LabelFreeState, x: Floats, rows: Ints, patience: int, capacity: int, notes: list[Note]
    ) -> LabelFreeState:
        shadow, backlog, moved, since = state.shadow, state.backlog, None, state.rows_since_label + len(x)
        if shadow:
            shadow, moved = shadow.after(x)
        elif self.config.mode != "off":
            backlog = backlog.add(x, rows, keep=capacity)
        if moved:
            notes.append(moved.note(self.config.method, int(rows[-1]), self._batch))
        return LabelFreeState(
            window=state.window,
            backlog=backlog,
            classes=state.classes,
            newest_row=int(rows[-1]),
            newest_labelled=state.newest_labelled,
            rows_since_label=since,
            gaps=state.gaps,
            shadow=shadow,
            adapting=state.adapting or since > patience,
            returned=state.returned if state.adapting or since <= patience else 0,
            fitted=state.fitted,
            unmeasured=state.unmeasured,
            moved=moved or state.moved,
        )

    def _catch_up(self, state: LabelFreeState, capacity: int, notes: list[Note]) -> LabelFreeState:
        """Start a shadow from the newest labels, and run it over the rows since."""
        span = self._window_rows(state.classes)
        x, y, rows = state.window.newest(span)
        # Labels from before an outage show the classes where they no longer are.
        wanted = max(int((rows > state.newest_labelled - span).sum()), BLOCK, 10 * state.classes)
        newest = np.argsort(rows, kind="stable")[-wanted:]
        method, boundary = self.config.method, self.config.boundary
        shadow = Shadow.start(method, x[newest], y[newest], state.classes, self._batch, boundary)
        x, rows = state.backlog.newest(capacity)
        done, latest = int(np.count_nonzero(rows <= state.newest_labelled)), state.moved
        while done < len(x):
            first, done = done, done + shadow.room
            shadow, moved = shadow.after(x[first:done])
            if moved:
                notes.append(moved.note(self.config.method, int(rows[done - 1]), self._batch))
                latest = moved
        return replace(state, backlog=Recent(), shadow=shadow, moved=latest)

    def _worth_keeping(self, state: LabelFreeState) -> Shadow | None:
        """After a batch of labels: a sound shadow runs on while they are too sparse or too old to start a new one."""
        shadow = state.shadow
        if shadow is None:
            return None
        rows = state.window.newest(self.batch_size)[2]
        dense = np.ptp(rows) < _DENSE_SPACING * len(rows)
        if dense and state.newest_row - state.newest_labelled <= max(self.config.patience, self._batch):
            return None
        if shadow.evidence.favours:
            return shadow if shadow.evidence.favours == "adapted" else None
        return shadow if shadow.guard.refusal in (None, "not_needed", "undecided") else None

    def _reason(self, state: LabelFreeState) -> Reason:
        mode, shadow = self.config.mode, state.shadow
        if shadow and shadow.evidence.favours == "adapted" and mode != "shadow":
            return "proven"
        if not state.adapting:
            return "labelled"
        if shadow is None:
            return "off" if mode == "off" else "too_few_labels"
        if mode in ("always", "shadow"):
            return "always" if mode == "always" else "shadow"
        return "disproven" if shadow.evidence.favours == "supervised" else shadow.guard.refusal or "allowed"

    def _needs_labels(self, state: LabelFreeState) -> bool:
        reason = self._reason(state)
        return reason in NEEDS_LABELS or (reason == "always" and state.shadow is not None and state.shadow.guard.lost)

    def _source(self, state: LabelFreeState) -> str:
        return self.config.method if self.serving(state) else "supervised"

    def _explain(self, state: LabelFreeState) -> str:
        guard = state.shadow.guard if state.shadow else None
        return explain(self._reason(state), self.config.method, guard, state.returned)

    def _announce(self, before: LabelFreeState, after: LabelFreeState, notes: list[Note]) -> None:
        reason, needs_labels = self._reason(after), self._needs_labels(after)
        if reason != self._reason(before) or needs_labels != self._needs_labels(before):
            notes.append(
                {
                    "kind": "source",
                    "row": after.newest_row,
                    "message": self._explain(after),
                    "source": self._source(after),
                    "reason": reason,
                    "needs_labels": needs_labels,
                }
            )
