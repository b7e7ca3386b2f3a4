"""Reading a model's log back in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from trimtab.engine.lab_results import MATCHED
from trimtab_service.core.model import ROLLBACK
from trimtab_service.core.service import Service
from trimtab_service.storage import log, schema
from trimtab_service.storage.sql import Record

_BLOCKS_A_PAGE, _EVENTS_A_PAGE = 32, 2000


@dataclass(frozen=True)
class Event:
    """A block of rows, labels that came together, or a rollback. With none of them, only the position moves."""

    seq: int
    block: Record | None = None
    labels: tuple[Record, ...] = ()
    rollback: bool = False


def read_events(service: Service, model_id: int, after: int, head: int) -> Iterator[Event]:
    """Each page is read in a short transaction of its own."""
    while after < head:
        with service.db.read() as connection:
            blocks = log.entries(connection, schema.blocks, model_id, after, head, _BLOCKS_A_PAGE)
            until = blocks[-1].seq if len(blocks) == _BLOCKS_A_PAGE else head
            labels = list(log.entries(connection, schema.labels, model_id, after, until, _EVENTS_A_PAGE))
            if len(labels) == _EVENTS_A_PAGE:
                until = labels[-1].group_end
                labels += log.entries(connection, schema.labels, model_id, labels[-1].seq, until)
            revisions = log.entries(connection, schema.revisions, model_id, after, until)
        matched = (label for label in labels if label.outcome == MATCHED)
        events = [
            *(Event(block.seq, block=block) for block in blocks if block.seq <= until),
            *(Event(end, labels=tuple(group)) for end, group in groupby(matched, key=lambda label: label.group_end)),
            *(Event(revision.seq, rollback=True) for revision in revisions if revision.reason == ROLLBACK),
        ]
        yield from sorted(events, key=lambda event: event.seq)
        yield Event(until)
        after = until
