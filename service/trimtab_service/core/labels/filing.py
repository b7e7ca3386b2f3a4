"""Putting blocks and labels into the log, by the rules of `trimtab.labels`."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from trimtab.base.errors import LimitError
from trimtab.base.limits import MAX_CLASSES
from trimtab.base.readings import Label, LabResult, class_key
from trimtab.labels.matching import Match, Matcher, placed
from trimtab.labels.outcomes import (
    DISCARDED,
    MATCHED,
    PENDING,
    SET_ASIDE,
    TOO_OLD,
    WAITING,
    WITHDRAWN,
    is_too_old,
    keeps_its_place,
    unfit,
)
from trimtab.labels.overdue import with_gap
from trimtab_service.core.labels.baselines import count_in_baselines
from trimtab_service.core.labels.matching import Joined, RowIndex
from trimtab_service.core.labels.outside import Outside
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.plan import is_rolled_back
from trimtab_service.core.log.writer import RETEST
from trimtab_service.storage import labels
from trimtab_service.storage.records import Feed, Stood, StoredLabel
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR, chunks


class Filing:
    """One request's changes to a model's log. Nothing is written before `finish`."""

    def __init__(self, locked: LockedModel, fresh: Sequence[Stretch] = (), in_turn: bool = False) -> None:
        """`in_turn` says that each `fresh` block was predicted after the labels that go before it had been learned."""
        self.locked, self.outside, self.source = locked, Outside(locked), locked.model.stats.lab_source
        self._model, self._config, self._fresh = locked.model, locked.config, fresh
        self._appended: list[StoredLabel] = []
        self._in_turn, self._stored_through = in_turn, locked.model.stats.last_label_seq
        self._not_before: dict[int, int] = {}
        self._in_place: list[StoredLabel] = []
        self._confirmed: list[StoredLabel] = []
        self._replaced: list[StoredLabel] = []
        self._redo: list[int] = []
        self._revisions: list[tuple[str, StoredLabel, dict[str, Label | None]]] = []

    def index(self, results: Sequence[LabResult]) -> RowIndex:
        return RowIndex(self.locked, results, self._fresh)

    @property
    def appended(self) -> Sequence[StoredLabel]:
        return self._appended

    def put_off(self, label: StoredLabel, rows: int) -> None:
        """It goes into the log no sooner than when that has so many rows."""
        self._not_before[id(label)] = rows

    def confirm(self, label: StoredLabel, result: LabResult) -> None:
        """A result came again, with an id or a later result time."""
        self._confirmed.append(replace(label, result_at=result.result_at, sample_id=result.sample_id))

    def audit_revision(self, message: str, label: StoredLabel, **details: Label | None) -> None:
        self._revisions.append((message, label, details))

    def check_classes(self) -> None:
        if self._model.regression:
            return
        filed = [label for label in (*self._appended, *self._in_place) if label.outcome in (MATCHED, WAITING)]
        if self._model.stats.labels_waiting:
            # It must not be the rows they wait for that get refused.
            filed += labels.by_place(self.locked.connection, self._model.id, WAITING)
        keys = {*self._model.stats.baselines.classes, *(class_key(x.value) for x in filed if x.value is not None)}
        if len(keys) > MAX_CLASSES:
            raise LimitError(
                f"These labels would make {len(keys):,} classes; the limit is {MAX_CLASSES}. If the target is a "
                "measured number, use a model with task=regression."
            )

    def match_waiting(self) -> None:
        """Give the labels that were waiting their rows, if this request has brought them."""
        stats = self._model.stats
        if not stats.labels_waiting or not self._fresh:
            return
        first, last = self._fresh[0].predictions.places.item(0), self._fresh[-1].predictions.places.item(-1)
        newest = first if stats.last_place is None else stats.last_place
        low = -FAR if self._config.labels.max_age else min(first, newest)
        high = max(last, newest) + Matcher.of(self._config).interval
        refiled = {old.id for old in self._replaced}
        confirmed = {label.id: label for label in self._confirmed}
        found = labels.by_place(self.locked.connection, self._model.id, WAITING, low, high)
        if not (waiting := [confirmed.get(label.id, label) for label in found if label.id not in refiled]):
            return
        index = self.index([label.result for label in waiting])
        for label in waiting:
            if (joined := index.join(label.result)).match.outcome != WAITING:
                self.file(label.history, joined, label, trusted=label.trusted)
            elif is_too_old(label.sampled_at, index.timeline.newest_time, self._config):
                self.file(label.history, joined, label, TOO_OLD)

    def match_again(self) -> None:
        """Join every label anew, after a change in how labels are matched or in which are fit."""
        stored = labels.in_log(self.locked.connection, self._model.id, self._model.stats.archived_through)
        self.rejoin([label for label in stored if label.set_aside_as is None])

    def rejoin(self, stored: Sequence[StoredLabel], moved: Callable[[LabResult], LabResult] = replace) -> None:
        """Those that come out as they were are left alone. `moved` gives a result its new times."""
        histories = [
            [stood._replace(result=placed(moved(stood.result), self._config)) for stood in label.history]
            for label in stored
        ]
        index = self.index([history[-1].result for history in histories])
        for label, history in zip(stored, histories, strict=True):
            result, verdict = history[-1].result, label.outcome if label.outcome in (DISCARDED, TOO_OLD) else None
            if (verdict or label.outcome == WITHDRAWN) and result == label.result:
                continue
            joined = index.join(result)
            outcome = self._outcome(result, joined, verdict, label.trusted)
            if result != label.result or replace(joined.match, outcome=outcome) != _match_of(label):
                self.file(history, joined, label, verdict, label.trusted)

    def file(
        self,
        history: Sequence[Stood],
        joined: Joined,
        old: StoredLabel | None,
        verdict: str | None = None,
        trusted: bool = False,
    ) -> StoredLabel:
        """The last of `history` stands. `verdict` is an outcome that neither the result nor its rows would give."""
        if old is not None and old.seq <= self._model.stats.archived_through:
            joined = _as_archived(old, history[-1].result, joined)
        match, outcome = joined.match, self._outcome(history[-1].result, joined, verdict, trusted)
        label = StoredLabel.of(self._model.id, history, old.arrived_at if old else self.locked.now, outcome)
        label.first_place, label.place, label.rows = match.first_place, match.place, match.rows
        label.known_through, label.trusted = joined.known_through, trusted
        label.issued = joined.issued if outcome == MATCHED else None
        if old is None:
            self._appended.append(label)
            return label
        label.id, label.seq, label.group_end, label.revisions = old.id, old.seq, old.group_end, old.revisions
        self._replaced.append(old)
        was_undone = old.outcome == MATCHED and is_rolled_back(old, self._model.plan)
        stays = was_undone or keeps_its_place(old.outcome, outcome, rows_came_first=joined.rows_seq < old.seq)
        stays = stays or old.seq <= self._model.stats.archived_through
        (self._in_place if stays else self._appended).append(label)
        if old.outcome == MATCHED or (stays and outcome == MATCHED):
            self._redo.append(old.seq)
        return label

    def _outcome(self, result: LabResult, joined: Joined, verdict: str | None, trusted: bool) -> str:
        if verdict not in (None, TOO_OLD) and result.value is not None:
            return verdict
        return unfit(result, self._config, trusted) or verdict or joined.match.outcome

    def finish(self, feed: Feed | None = None) -> None:
        self.arrange()
        locked = self.locked
        self.outside.write()
        labels.save(locked.connection, self._confirmed)
        filed = [*self._in_place, *self._appended]
        rescored = self._score(filed, feed)
        labels.save(locked.connection, [*filed, *rescored])
        stats = self._model.stats
        for message, label, details in self._revisions:
            actor = Actor(locked.author or "the lab", "")
            locked.journal.audit(
                actor, "revise", message, is_change=False, place=label.place, label=label.id, **details
            )
        if self._redo:
            places = (label.place for label in (*self._replaced, *self._in_place, *rescored))
            learned = [seq for seq in self._redo if seq > stats.archived_through]
            locked.log.revise(RETEST, min(learned, default=None), places=places)

    def arrange(self) -> None:
        """Log each block, followed by the labels that it completes. Nothing is written."""
        stats, completed_by, known = self._model.stats, self._by_completing_block(), []
        self._append_groups(completed_by[0])
        for count, block in enumerate(self._fresh, 1):
            known.append(stats.last_label_seq)
            self.locked.log.add_block(replace(block, known_through=known[-1]) if self._in_turn else block)
            self._append_groups(completed_by[count])
        firsts = [block.first for block in self._fresh]
        for label in self._appended if self._in_turn else ():
            if label.rows and (holder := bisect_right(firsts, label.rows[-1])):
                label.known_through = known[holder - 1]
        stats.lab_source = self.source
        self.outside.number()
        filed = [*self._in_place, *self._appended]
        self._count([*filed, *self.outside.saved], [*self._replaced, *self.outside.replaced])
        if len(filed) > len(self._replaced):
            stats.labels_at = self.locked.now

    def scored(self, feed: Feed) -> list[StoredLabel]:
        """In place of `finish`, for a caller who writes them later. It must have revised nothing."""
        assert not (self._redo or self._confirmed or self._revisions or self.outside.replaced)
        filed = [*self._in_place, *self._appended]
        return [*self.outside.saved, *filed, *self._score(filed, feed)]

    def _score(self, filed: Sequence[StoredLabel], feed: Feed | None) -> list[StoredLabel]:
        if not filed:
            return []
        return count_in_baselines(self.locked, filed, min(self._redo, default=None), self._stored_through, feed)

    def _count(self, new: Sequence[StoredLabel], gone: Sequence[StoredLabel]) -> None:
        if not (new or gone):
            return
        stats, change = self._model.stats, Counter(label.outcome for label in new)
        change.subtract(label.outcome for label in gone)
        stats.labels += sum(map(_is_a_result, new)) - sum(map(_is_a_result, gone))
        stats.labels_waiting += change[WAITING]
        counts = {why: stats.labels_set_aside.get(why, 0) + change[why] for why in SET_ASIDE}
        stats.labels_set_aside = {why: count for why, count in counts.items() if count}

    def _by_completing_block(self) -> dict[int, list[StoredLabel]]:
        """The labels that go to the end of the log, by how many of this request's blocks come before them."""
        after: dict[int, list[StoredLabel]] = defaultdict(list)
        if self._appended:
            firsts = [block.first for block in self._fresh]
            starts = [block.predictions.places.item(0) for block in self._fresh]
            for label in sorted(self._appended, key=lambda label: label.place):
                by_time = 0 if label.sampled_at is None else bisect_right(starts, label.sampled_at)
                last_row = max([self._not_before.get(id(label), 0) - 1, *label.rows])
                after[max(bisect_right(firsts, last_row), by_time)].append(label)
        return after

    def _append_groups(self, new: Sequence[StoredLabel]) -> None:
        model, stats = self._model, self._model.stats
        for group in chunks(new, self._config.batch_size):
            stats.last_label_seq = model.head + len(group)
            for label in group:
                label.seq, label.group_end = self.locked.log.next_seq(), stats.last_label_seq
                label.id = label.id or label.seq
        if matched := sum(label.outcome == MATCHED for label in new):
            stats.label_gaps = list(with_gap(stats.label_gaps, stats.rows_since_label, matched))
            stats.rows_since_label = 0


@contextmanager
def filing_of(locked: LockedModel) -> Iterator[Filing]:
    filing = Filing(locked)
    yield filing
    filing.finish()


def _is_a_result(label: StoredLabel) -> bool:
    return label.set_aside_as is None and label.outcome not in (WITHDRAWN, PENDING)


def _match_of(label: StoredLabel) -> Match:
    return Match(outcome=label.outcome, first_place=label.first_place, place=label.place, rows=label.rows)


def _as_archived(old: StoredLabel, result: LabResult, joined: Joined) -> Joined:
    """Its rows may be past retention, so unless it has moved, it keeps them and what was predicted for them."""
    if old.outcome != MATCHED or (result.sampled_at, result.row) != (old.sampled_at, old.row):
        return joined
    return Joined(_match_of(old), rows_seq=0, known_through=old.known_through, issued=old.issued)
