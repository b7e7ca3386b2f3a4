"""One step of a model through its feed's history, as if it had been there: rows, each result when it became known.

A step is worked out without writing, so that the worker's own process can do it. `take` then stores it.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from operator import attrgetter
from typing import Any

import numpy as np

from trimtab.base.errors import InputError, Warnings
from trimtab.base.rows import Predictions, Rows
from trimtab.engine.history import Histories
from trimtab.feed.intake import Intake, take_in
from trimtab.labels.outcomes import MATCHED
from trimtab_service.core.errors import OutdatedError
from trimtab_service.core.feeds.amending import take_missed_amendments
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.feeds.predict import note_newest, served_or_none
from trimtab_service.core.history.upcoming import Line, Upcoming
from trimtab_service.core.labels.accept import file_labels
from trimtab_service.core.labels.filing import Filing
from trimtab_service.core.labels.taking import Due, first_words, take_lines
from trimtab_service.core.log.events import Event
from trimtab_service.core.log.locking import LockedModel, announce, lock_model, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.answering import answer, can_answer, until_accepted
from trimtab_service.core.serving.memory import fitted_to, recall, remember
from trimtab_service.storage import feeds, labels, pruning
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Feed, Model, StoredLabel
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.states import Memory
from trimtab_service.storage.stats import ModelStats

_CELLS, _ROWS = 1_000_000, 20_000
_CELLS_UNDER_LOCK, _ROWS_UNDER_LOCK, _LINES_UNDER_LOCK = 100_000, 3000, 200


@dataclass(frozen=True, kw_only=True)
class Taken:
    """What a step adds to a model's log. It crosses a process boundary."""

    after: tuple[int, int]
    """The model's head and its count of amendments, as the step found them."""
    head: int
    blocks: Sequence[Stretch]
    labels: Sequence[StoredLabel]
    stats: Mapping[str, Any]
    """Those that it changes."""
    memory: Memory | None
    revising: Sequence[Line]
    """The lines that end it, because they may change what is stored. They are filed like any others."""
    is_last: bool
    """Whether it reaches the end of the feed, as that was."""
    refusals: Sequence[str]

    def begins_with(self, events: Sequence[Event]) -> bool:
        """A step that was cut short may leave a label waiting for its rows, which the whole step would have matched."""
        through = events[-1].seq if events else 0
        matched = [x for x in self.labels if x.outcome == MATCHED and self.after[0] < x.seq <= through]
        logged: set[tuple[int, ...]] = {
            (block.seq, block.seq, block.end) for block in self.blocks if block.seq <= through
        }
        logged |= {(label.seq, label.group_end, *label.rows) for label in matched}
        met = {(event.seq, event.seq, event.stretch.end) for event in events if event.stretch is not None}
        return logged == met | {(label.seq, label.group_end, *label.rows) for each in events for label in each.labels}


class Step:
    def __init__(self, service: Service, connection: Connection, model: Model, feed: Feed, short: bool = False) -> None:
        """A `short` one is for a request, which cannot wait for the model to learn. It ends with the first labels."""
        self._service, self._connection, self._model, self._feed = service, connection, model, feed
        self._now, self.first = service.now(), model.stats.rows
        size = engines.engine_for(model.settings, feed.stats.tags).rows_at_a_time if feed.stats.tags else 1
        cells, rows = (_CELLS_UNDER_LOCK, _ROWS_UNDER_LOCK) if short else (_CELLS, _ROWS)
        self._upcoming = Upcoming(connection, model, feed, max(min(cells // (len(feed.stats.tags) + 1), rows), size))
        self._memory = recall(service, self._rehearsed(), feed)
        end, lines = self._upcoming.end, self._upcoming.lines_by(self._upcoming.end)
        count = 0 if short else first_words(self._rehearsed(), [line.result for line in lines])
        if count < len(lines):
            end = min(lines[count].after, end)
        cuts = sorted({self.first, end, *(line.after for line in lines if line.after < end)})
        self._stops = [stop for low, high in pairwise(cuts) for stop in (*range(low + size, high, size), high)]
        is_whole = end < self._upcoming.end or any(line.after == end for line in lines)
        if self._upcoming.is_cut_short and not is_whole and (end - cuts[-2:][0]) % size:
            # Blocks end where a backtest's do, which matters to a model that adapts to each.
            self._stops = self._stops[:-1]
        self._new = lines[:count]

    @property
    def end(self) -> int:
        return self._stops[-1] if self._stops else self.first

    @property
    def is_idle(self) -> bool:
        """Whether it has to wait for more of an upload."""
        stays = self._upcoming.adopted([]) == self._model.stats.adopted_results and not self._upcoming.is_last(self.end)
        return stays and self.end == self.first and not self._upcoming.lines_by(self.end)

    def events(self) -> list[Event]:
        """The log as it will be, with blocks that have no predictions yet."""
        locked, filing = self._filed(self.end, None)
        events = [Event(block.seq, block, self._rows_of(block)) for block in locked.log.unsaved]
        matched = sorted((label for label in filing.appended if label.outcome == MATCHED), key=attrgetter("seq"))
        events += [Event(end, labels=tuple(group)) for end, group in groupby(matched, attrgetter("group_end"))]
        return sorted(events, key=attrgetter("seq"))

    def as_served(self) -> Taken:
        """With the predictions of the version that is served."""
        locked = self._rehearsed()
        served = served_or_none(self._service, locked, self._feed, tuple(self._feed.stats.tags))
        start = (
            self._memory if served is None or not self._stops else fitted_to(self._memory, served, locked, self._feed)
        )
        issued, histories = [], start.histories
        for low, high in pairwise([self.first, *self._stops]):
            rows = self._rows.between(low - self.first, high - self.first)
            predictions, histories = answer(served, self._model.name, histories, rows)
            issued.append(predictions)
        return self.taken(issued, histories, start.inputs)

    def taken(self, issued: Sequence[Predictions], histories: Histories, inputs: str | None = None) -> Taken:
        """As far as there are predictions, one for each block."""
        end, upcoming, memory = self._stops[len(issued) - 1] if issued else self.first, self._upcoming, None
        locked, filing = self._filed(end, issued)
        stats, filed = locked.model.stats, filing.scored(self._feed)
        if issued:
            intake, _ = self._screened(end)
            memory = Memory(rows=end, version=self._model.version, inputs=inputs, intake=intake, histories=histories)
            note_newest(locked, self._memory.intake, intake, issued[-1])
        lines, count = upcoming.lines_by(end), len(self._new_by(end))
        revising = [*lines[count:][:_LINES_UNDER_LOCK], *(x for x in lines[count:][_LINES_UNDER_LOCK:] if not x.number)]
        stats.adopted_results = upcoming.adopted([*lines[:count], *revising])
        if self._feed.name is not None:
            stats.target_column = upcoming.column_after(end)
        return Taken(
            after=(self._model.head, self._model.stats.amendments),
            head=locked.model.head,
            blocks=locked.log.unsaved,
            labels=filed,
            stats=dict(_changes(self._model.stats, stats)),
            memory=memory,
            revising=revising,
            is_last=upcoming.is_last(end),
            refusals=upcoming.refusals[:1],
        )

    @cached_property
    def _rows(self) -> Rows:
        return self._screened(self.end)[1]

    def _screened(self, end: int) -> tuple[Intake, Rows]:
        return take_in(self._memory.intake, self._upcoming.table(end), self.first, self._model.settings, Warnings())

    def _rows_of(self, block: Stretch) -> Rows:
        return self._rows.between(block.first - self.first, block.end - self.first)

    def _rehearsed(self) -> LockedModel:
        """A copy of the model, whose changes go nowhere."""
        return LockedModel(self._connection, deepcopy(self._model), self._model.head, self._now)

    def _new_by(self, end: int) -> list[Line]:
        return self._new[: len(self._upcoming.lines_by(end))]

    def _filed(self, end: int, issued: Sequence[Predictions] | None) -> tuple[LockedModel, Filing]:
        values, blocks = self._upcoming.table(end).values, []
        for number, (low, high) in enumerate(pairwise([self.first, *takewhile(end.__ge__, self._stops)])):
            rows = self._rows.between(low - self.first, high - self.first)
            blank = Predictions(low, rows.times, np.full(len(rows), np.nan), rows.status)
            predictions = blank if issued is None else until_accepted(self._model, issued[number])
            own, version = values[low - self.first : high - self.first], self._model.version
            blocks.append(Stretch.of(own, rows, predictions, version=version, known_through=0, now=self._now))
        while True:
            locked, lines = self._rehearsed(), self._new_by(end)
            filing = Filing(locked, blocks, in_turn=True)
            dues = [Due(line.after, self._upcoming.place_before(line.after), line.author) for line in lines]
            try:
                take_lines(filing, [line.result for line in lines], Warnings(), dues=dues)
            except InputError:
                # One of them is refused. Filed as they came, it costs only its own delivery.
                self._new = []
                continue
            filing.match_waiting()
            filing.arrange()
            return locked, filing


def _changes(before: ModelStats, after: ModelStats) -> Iterator[tuple[str, Any]]:
    for field in fields(before):
        old, new = (repr(getattr(stats, field.name)) for stats in (before, after))
        if old != new:
            yield field.name, getattr(after, field.name)


def take(service: Service, locked: LockedModel, taken: Taken) -> None:
    model, connection = locked.model, locked.connection
    if (model.head, model.stats.amendments) != taken.after:
        raise OutdatedError("The model's log has moved on.")
    model.pulse = replace(model.stats, **taken.stats)
    # Whoever adds to the feed holds this model's lock too, so nothing can slip in between.
    feed = feeds.by_id(connection, model.feed_id)
    assert feed is not None
    if (model.stats.rows, model.stats.adopted_results) == (feed.stats.rows, feed.stats.lab_results) and taken.is_last:
        model.stats.adopted_results, model.stats.history_delay, model.stats.history_batch = None, 0, 1
    model.head, locked.log.unsaved = taken.head, list(taken.blocks)
    labels.save(connection, taken.labels)
    if taken.memory is not None:
        remember(service, locked, taken.memory, can_be_made_again=False)
    save([locked])
    refusals = list(taken.refusals)
    for (_, locked.author), lines in groupby(taken.revising, lambda line: (line.after, line.author)):
        try:
            file_labels(locked, [line.result for line in lines], Warnings())
        except InputError as error:
            refusals.append(str(error))
    locked.author = None
    for refusal in refusals[:1]:
        note = {"kind": "history", "message": f"Some of the feed's lab results were not taken. {refusal}"}
        locked.journal.record("adaptations", note)
    if locked.config.feed is None:
        # A model's own feed has nobody else to keep them for.
        pruning.drop_results_through(connection, model.feed_id, taken.stats.get("adopted_results", 0))


def take_short_step(service: Service, model_id: int, feed_id: int) -> None:
    """Under the locks. It is also where a model that cannot answer, or has missed late readings, is put right."""
    with service.db.write(long=True) as connection:
        feed, _ = lock_feed(connection, feed_id)
        locked = lock_model(connection, model_id, service.now())
        if locked.model.stats.adopted_results is not None and not feed.stats.is_taking_a_batch:
            if can_answer(service, locked):
                take_missed_amendments(service, locked, feed)
                take(service, locked, Step(service, connection, locked.model, feed, short=True).as_served())
            locked.log.revise(NUDGE)
            save([locked])
    announce(service, [locked])
