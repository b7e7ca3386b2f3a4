"""Appending to a model's log, and deciding how soon the worker must look at it."""

from collections.abc import Iterable, Sequence

from trimtab.base.config import SECOND
from trimtab.base.rows import Status
from trimtab_service.storage import labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model, Revision
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR
from trimtab_service.times import MINUTE

# Why the worker must look again. The names are stored.
RETEST, RECONFIGURED, EXCLUSION, DAMAGE, NUDGE = "label", "config", "exclusion", "damage", "nudge"
ROLLBACK, OUTDATED = "restore", "outdated"
LATE, LATE_UNLABELLED = "late", "late rows"
"""Late readings have amended rows. The second says that no label has come since those rows."""

# Rows that trickle in change no prediction, so the worker takes many at once: a checkpoint costs a hundred rows.
_TRICKLE_ROWS, _MOST_PUT_OFF, _LONGEST_WAIT = 8, 500, 15 * MINUTE
# Around a fault, a warning may have to open or to clear.
_TROUBLED_ROWS, _TROUBLED_WAIT = 240, 5 * SECOND
_UNTROUBLED = frozenset({Status.OK, Status.NOT_RUNNING, Status.WARMING_UP})


class LogWriter:
    def __init__(self, connection: Connection, model: Model, now: int) -> None:
        self._connection, self._model, self._now = connection, model, now
        self.urgent = False
        """Whether the worker should be woken, instead of waiting for its next sweep."""
        self.unsaved: list[Stretch] = []
        self.redoes = False
        """Whether this transaction has logged that something must be learned again."""

    def next_seq(self) -> int:
        """For an event that the worker should take at once."""
        self._model.head += 1
        self._make_prompt()
        self.urgent = True
        return self._model.head

    def revise(
        self, reason: str, redo_from: int | None = None, lane: int | None = None, places: Iterable[int] = ()
    ) -> None:
        """Log that what was learned from `redo_from` on, and the scores at `places`, no longer stand."""
        self.redoes |= redo_from is not None
        if reason == LATE_UNLABELLED:
            # A slow source may amend rows with every request.
            self._model.head += 1
            self._model.due_at = min(self._model.due_at, self._now + _wait(self._model))
        else:
            self.next_seq()
        revision = Revision(
            model_id=self._model.id,
            seq=self._model.head,
            reason=reason,
            redo_from=redo_from,
            lane_id=lane,
            places=sorted(set(places)),
        )
        labels.add_revision(self._connection, revision)

    def add_block(self, block: Stretch) -> None:
        model, stats, issued = self._model, self._model.stats, block.predictions
        model.head += 1
        self.unsaved.append(block.logged_as(model.head))
        places = issued.places
        stats.timestamped = issued.times is not None
        stats.add_rows(len(block), places.item(0), places.item(-1))
        stats.rows_since_label += block.row_status.tolist().count(Status.OK)
        stats.rows_put_off += len(block)
        if not _UNTROUBLED.issuperset(issued.status.tolist()):
            stats.troubled_through = block.end - 1
        # A classifier adapts to each batch of rows, also without labels.
        most = _MOST_PUT_OFF if model.regression else model.settings.batch_size
        if len(block) >= _TRICKLE_ROWS or stats.rows_put_off >= most:
            self._make_prompt()
        else:
            model.due_at = min(model.due_at, self._now + _wait(model))

    def take_unsaved(self) -> Sequence[Stretch]:
        taken, self.unsaved = self.unsaved, []
        return taken

    def examined(self, through: int) -> None:
        """The worker has done all that it had set out to do."""
        model = self._model
        if through >= model.stats.prompt_through:
            model.due_at = FAR if through == model.head else self._now + _wait(model)

    def _make_prompt(self) -> None:
        model = self._model
        model.due_at, model.stats.prompt_through, model.stats.rows_put_off = 0, model.head, 0


def _wait(model: Model) -> int:
    troubled = model.stats.troubled_through
    return _TROUBLED_WAIT if troubled is not None and model.stats.rows - troubled <= _TROUBLED_ROWS else _LONGEST_WAIT
