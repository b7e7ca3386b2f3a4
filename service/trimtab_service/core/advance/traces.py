"""Where a lane finds the traces of a label's rows.

A trace takes dozens of times the room of its row, and few rows ever get a label. So recent rows stay in memory, mostly
unpredicted. SQL gets only the traces that a replay could not make again: of rows before a checkpoint, whose label comes
after it.
"""

import logging
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trimtab.base import snapshot
from trimtab.base.config import micros
from trimtab.base.errors import SnapshotError
from trimtab.base.rows import Rows
from trimtab.base.trace import Trace
from trimtab.engine.tracing import Unpredicted
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.log.spans import runs
from trimtab_service.core.service import Service
from trimtab_service.storage import labels, lanes
from trimtab_service.storage.records import Lane, Model, StoredLabel, StoredTrace

logger = logging.getLogger(__name__)
_BYTES_IN_MEMORY, _OVERHEAD = 16 * 2**20, 200


@dataclass(frozen=True, slots=True)
class Piece:
    """The trace of some consecutive rows. Rows that were nothing to learn from have no line in it."""

    first_row: int
    last_row: int
    seq: int
    source: Trace | Unpredicted | None
    places: tuple[int, int] = (0, 0)
    stored_until: int = 0
    """SQL has it for the labels up to this one."""
    size: int = 0
    """About how many bytes it keeps in memory."""

    @classmethod
    def of(cls, rows: Rows, seq: int, source: Trace | Unpredicted | None, before: "Piece | None") -> "Piece":
        size, places = _OVERHEAD, rows.places
        if isinstance(source, Unpredicted):
            size += source.size(before.source if before else None)
        elif source is not None:
            size += source.inputs.x.nbytes + source.inputs.context.nbytes
        return cls(rows.first, rows.first + len(rows) - 1, seq, source, (places.item(0), places.item(-1)), size=size)

    @property
    def trace(self) -> Trace | None:
        """Of a piece that `between` has cut."""
        assert not isinstance(self.source, Unpredicted)
        return self.source

    def between(self, low: int, high: int) -> "Piece":
        low, high, source = max(low, self.first_row), min(high, self.last_row), self.source
        if isinstance(source, Unpredicted):
            source = source.trace(low, high)
        elif source is not None and (low, high) != (self.first_row, self.last_row):
            start, stop = source.inputs.rows.searchsorted([low, high + 1]).tolist()
            source = source.take(np.arange(start, stop)) or None
        return replace(self, first_row=low, last_row=high, source=source)


class Traces:
    def __init__(self, service: Service, model: Model, lane: Lane, recent: Sequence[Piece], start: int) -> None:
        """`start` is the position of the checkpoint that the run starts from."""
        self._service, self._model, self._lane, self._start = service, model, lane, start
        self.recent = [piece for piece in recent if piece.seq <= start]
        self.size = sum(piece.size for piece in self.recent)
        self._set_aside: dict[tuple[int, int], tuple[Piece, int]] = {}
        self.unstored: Sequence[StoredLabel] = ()
        """Labels that follow in the log, and that SQL does not have yet."""

    def add(self, rows: Rows, seq: int, source: Trace | Unpredicted | None) -> None:
        self.recent.append(piece := Piece.of(rows, seq, source, self.recent[-1] if self.recent else None))
        self.size += piece.size
        if self.size > 2 * _BYTES_IN_MEMORY:
            self._trim(piece.seq)

    def of_rows(self, rows: Iterable[int], label_seq: int) -> tuple[list[Trace], list[int]]:
        """The traces of some rows in order, and the first row of each stretch that is nowhere to be found."""
        spans = runs(((row, row) for row in rows), 1)
        found, missing = _cover(spans, self.recent)
        if missing:
            more, missing = _cover(missing, _in_order(piece for piece, _ in self._set_aside.values()))
            found += more
        if missing:
            more, missing = _cover(missing, _in_order(self._stored(missing)))
            found += more
        for piece in found:
            if piece.seq <= self._start and piece.stored_until < label_seq:
                self._keep(piece, label_seq)
        return [piece.trace for piece in sorted(found, key=_first_row) if piece.trace], [low for low, _ in missing]

    def finish(self, position: int) -> list[StoredTrace]:
        """What to store with a checkpoint at `position`."""
        self._keep_labelled([piece for piece in self.recent if piece.seq > self._start], position)
        self._trim(position)
        return [
            StoredTrace(
                lane_id=self._lane.id,
                first_row=piece.first_row,
                last_row=piece.last_row,
                seq=piece.seq,
                needed_until=until,
                data=None if piece.trace is None else snapshot.dumps(piece.trace),
            )
            for piece, until in self._set_aside.values()
            if piece.seq <= self._start or until > position
        ]

    def _trim(self, position: int) -> None:
        count = 0
        while self.size > _BYTES_IN_MEMORY:
            self.size, count = self.size - self.recent[count].size, count + 1
        self._keep_labelled(self.recent[:count], position)
        del self.recent[:count]

    def _keep_labelled(self, pieces: Sequence[Piece], position: int) -> None:
        """Set aside what the labels after `position` will need of some pieces."""
        if not pieces or (position >= self._model.stats.last_label_seq and not self.unstored):
            return
        low, high = min(piece.places[0] for piece in pieces), max(piece.places[1] for piece in pieces)
        high += micros(self._model.settings.labels.window)
        with self._service.db.read() as connection:
            coming = labels.by_place(connection, self._model.id, MATCHED, low, high, after=position)
        coming += [label for label in self.unstored if label.seq > position]
        groups: dict[int, list[StoredLabel]] = {}
        for label in coming:
            groups.setdefault(label.group_end, []).append(label)
        for group_end, group in groups.items():
            for piece in _cover(runs(((row, row) for label in group for row in label.rows), 1), pieces)[0]:
                self._keep(piece, group_end)

    def _keep(self, piece: Piece, until: int) -> None:
        key = piece.first_row, piece.last_row
        self._set_aside[key] = piece, max(until, self._set_aside[key][1] if key in self._set_aside else 0)

    def _stored(self, spans: Sequence[tuple[int, int]]) -> Iterable[Piece]:
        with self._service.db.read() as connection:
            found = [
                item for span in runs(spans, 500) for item in lanes.traces_of_rows(connection, self._lane.id, *span)
            ]
        # Those beyond the start are of a past that a rewind is about to drop.
        for item in (item for item in found if item.seq <= self._start):
            try:
                trace = None if item.data is None else snapshot.loads(item.data)
                yield Piece(item.first_row, item.last_row, item.seq, trace, stored_until=item.needed_until)
            except SnapshotError:
                logger.warning("A trace is damaged, and is made again", extra={"model": self._model.name})


def _first_row(piece: Piece) -> int:
    return piece.first_row


def _in_order(pieces: Iterable[Piece]) -> list[Piece]:
    """Without those that lie within another, so that both their ends ascend."""
    kept: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: (piece.first_row, -piece.last_row)):
        if not kept or piece.last_row > kept[-1].last_row:
            kept.append(piece)
    return kept


def _cover(spans: Iterable[tuple[int, int]], pieces: Sequence[Piece]) -> tuple[list[Piece], list[tuple[int, int]]]:
    """The parts of some pieces, which are in order, that make up some spans of rows; and what they leave uncovered."""
    found, missing = [], []
    for low, high in spans:
        index = bisect_left(pieces, low, key=lambda piece: piece.last_row)
        while low <= high and index < len(pieces) and pieces[index].first_row <= high:
            if pieces[index].first_row > low:
                missing.append((low, pieces[index].first_row - 1))
            found.append(pieces[index].between(low, high))
            low, index = found[-1].last_row + 1, index + 1
        if low <= high:
            missing.append((low, high))
    return found, missing
