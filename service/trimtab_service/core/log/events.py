"""Reading a model's log back in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from trimtab.base.rows import Rows
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.log.writer import ROLLBACK
from trimtab_service.core.service import Service
from trimtab_service.storage import labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ModelView, Revision, StoredLabel
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.rows.stretch import Stretch

_CELLS_A_PAGE, _MOST_ROWS_A_PAGE, _LABELS_A_PAGE = 500_000, 4096, 2000


@dataclass(frozen=True, slots=True)
class Event:
    """Blocks with nothing between them, labels that came together, or a rollback. Else only the position moves."""

    seq: int
    stretch: Stretch | None = None
    rows: Rows | None = None
    labels: tuple[StoredLabel, ...] = ()
    rollback: bool = False

    @property
    def acts(self) -> bool:
        return self.stretch is not None or bool(self.labels or self.rollback)

    def split(self, cuts: Sequence[int]) -> list["Event"]:
        """An event of blocks as several, with a new one starting at each of some blocks."""
        assert self.stretch is not None and self.rows is not None
        bounds = sorted({0, *cuts, len(self.stretch.blocks)})
        parts = [self.stretch.of_blocks(start, stop) for start, stop in pairwise(bounds)]
        first = self.rows.first
        return [Event(part.seq, part, self.rows.between(part.first - first, part.end - first)) for part in parts]


@dataclass(frozen=True)
class Page:
    stretches: list[Stretch]
    labels: list[StoredLabel]
    revisions: list[Revision]
    until: int


def read_page(connection: Connection, view: ModelView, after: int, until: int, rows: int, most_labels: int) -> Page:
    """The start of the log between two places. It never ends among labels that came together."""
    model = view.model
    stretches = blocks.in_log(connection, model.id, after, until, rows)
    if stretches and stretches[-1].end < model.stats.rows:
        until = stretches[-1].seq
    start = max(after, model.stats.archived_through)
    found = labels.in_log(connection, model.id, start, until, most_labels) if start < model.stats.last_label_seq else []
    if len(found) == most_labels:
        until = found[-1].group_end
        found += labels.in_log(connection, model.id, found[-1].seq, until)
        kept = ((stretch, int(stretch.seqs.searchsorted(until, "right"))) for stretch in stretches)
        stretches = [stretch.of_blocks(0, count) for stretch, count in kept if count]
    return Page(stretches, found, labels.revisions_in_log(connection, model.id, after, until), until)


def read_events(service: Service, view: ModelView, after: int) -> Iterator[Event]:
    """Up to the head that `view` has. Each page is read in a short transaction of its own."""
    size = min(_CELLS_A_PAGE // (len(view.feed.stats.tags) + 1), _MOST_ROWS_A_PAGE)
    while after < view.model.head:
        with service.db.read() as connection:
            page = read_page(connection, view, after, view.model.head, size, _LABELS_A_PAGE)
            rows = blocks.rows_of(connection, view.feed, page.stretches)
        matched = groupby((label for label in page.labels if label.outcome == MATCHED), lambda label: label.group_end)
        events = [Event(end, labels=tuple(group)) for end, group in matched]
        events += [Event(revision.seq, rollback=True) for revision in page.revisions if revision.reason == ROLLBACK]
        between = np.array([event.seq for event in events], np.int64)
        for stretch, own in zip(page.stretches, rows, strict=True):
            events += Event(stretch.seq, stretch, own).split(stretch.seqs.searchsorted(between).tolist())
        yield from sorted(events, key=lambda event: event.seq)
        yield Event(page.until)
        after = page.until
