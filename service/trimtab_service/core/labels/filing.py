"""Putting blocks and labels into the log, by the rules of `trimtab.labels`."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from trimtab.base.errors import LimitError, Warnings
from trimtab.base.limits import MAX_CLASSES
from trimtab.base.readings import ClassSpellings, LabResult, class_key
from trimtab.labels.identity import is_revision, label_key, latest, standing_result
from trimtab.labels.matching import Matcher
from trimtab.labels.outcomes import (
    DISCARDED,
    MATCHED,
    TOO_OLD,
    WAITING,
    WITHDRAWN,
    is_too_old,
    keeps_its_place,
    meaning,
    unfit,
)
from trimtab.labels.overdue import with_gap
from trimtab_service.core.labels.baselines import count_in_baselines
from trimtab_service.core.labels.matching import Joined, RowIndex
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.plan import is_rolled_back
from trimtab_service.core.log.writer import RETEST
from trimtab_service.storage import labels
from trimtab_service.storage.records import StoredLabel
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR, chunks

_FORGOTTEN = "A result is for a time that is past retention. It may have counted once already, so it changes nothing."


class Filing:
    """One request's changes to a model's log. Nothing is written before `finish`."""

    def __init__(self, locked: LockedModel, warnings: Warnings, fresh: Sequence[Stretch] = ()) -> None:
        self._locked, self._warnings, self._fresh = locked, warnings, fresh
        self._model, self._config = locked.model, locked.config
        self._appended: list[StoredLabel] = []
        self._in_place: list[StoredLabel] = []
        self._confirmed: list[StoredLabel] = []
        self._replaced: list[StoredLabel] = []
        self._redo: list[int] = []

    def take(self, sent: Sequence[LabResult], inline: bool = False) -> int:
        """File what the lab sent, and return how many results stand. `inline` ones came with their rows."""
        if not sent:
            return 0
        if not self._model.regression:
            spelled = ClassSpellings((name for name, _ in self._model.stats.baselines.classes.values()), self._warnings)
            sent = [replace(each, value=spelled(each.value)) if isinstance(each.value, str) else each for each in sent]
        index = RowIndex(self._locked, sent, self._fresh)
        standing = latest(map(index.timeline.identified, sent))
        stored = labels.by_keys(self._locked.connection, self._model.id, list(standing))
        accepted, changes = 0, []
        for key, newest in standing.items():
            old = stored.get(key)
            if (result := standing_result(newest, old.result if old else None, self._warnings)) is None:
                continue
            accepted += 1
            if old is None or is_revision(result, old.result):
                changes.append((result, old))
                continue
            self._warnings.add("repeated_label", "A result came again; it counts once.")
            if result.result_at not in (None, old.result_at):
                self._confirmed.append(replace(old, result_at=result.result_at))
        if any(old is not None for _, old in changes):
            index = RowIndex(self._locked, [result for result, _ in changes], self._fresh)
        for result, old in changes:
            accepted -= not self._take_change(result, old, index, inline)
        self._check_classes()
        return accepted

    def _take_change(self, result: LabResult, old: StoredLabel | None, index: RowIndex, inline: bool) -> bool:
        joined, forgotten = index.join(result), self._model.stats.forgotten_through
        if old is None and forgotten is not None and joined.match.place <= forgotten:
            self._warnings.add("past_retention", _FORGOTTEN)
            return False
        reported = result.result_at or index.timeline.newest_time
        late = old is None and not inline and is_too_old(result.sampled_at, reported, self._config)
        label = self._file(result, joined, old, TOO_OLD if late else None)
        if old is not None:
            label.revisions, label.trusted = old.revisions + 1, False
        if label.outcome not in (MATCHED, WITHDRAWN) and not (inline and label.outcome == WAITING):
            self._warnings.add(f"label_{label.outcome}", f"A label {meaning(label.outcome)}.")
        return True

    def _check_classes(self) -> None:
        if self._model.regression:
            return
        filed = [label for label in (*self._appended, *self._in_place) if label.outcome in (MATCHED, WAITING)]
        if self._model.stats.labels_waiting:
            # It must not be the rows they wait for that get refused.
            filed += labels.by_place(self._locked.connection, self._model.id, WAITING)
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
        found = labels.by_place(self._locked.connection, self._model.id, WAITING, low, high)
        if not (waiting := [label for label in found if label.id not in refiled]):
            return
        index = RowIndex(self._locked, [label.result for label in waiting], self._fresh)
        for label in waiting:
            if (joined := index.join(label.result)).match.outcome != WAITING:
                self._file(label.result, joined, label)
            elif is_too_old(label.sampled_at, index.timeline.newest_time, self._config):
                self._file(label.result, joined, label, TOO_OLD)

    def match_again(self) -> None:
        """Join every label anew, after a change in how labels are matched."""
        stored = labels.in_log(self._locked.connection, self._model.id, self._model.stats.archived_through)
        kept = [label for label in stored if label.outcome not in (DISCARDED, WITHDRAWN, TOO_OLD)]
        index = RowIndex(self._locked, [label.result for label in kept])
        for label in kept:
            self._file(label.result, index.join(label.result), label)

    def review(self, label: StoredLabel, release: bool) -> None:
        """A person's verdict on a label."""
        joined = RowIndex(self._locked, [label.result]).join(label.result)
        self._file(label.result, joined, label, None if release else DISCARDED).trusted = release

    def _file(
        self, result: LabResult, joined: Joined, old: StoredLabel | None, verdict: str | None = None
    ) -> StoredLabel:
        match = joined.match
        outcome = unfit(result, self._config) or verdict or match.outcome
        label = StoredLabel(
            model_id=self._model.id,
            id=old.id if old else 0,
            seq=old.seq if old else 0,
            group_end=old.group_end if old else 0,
            key=old.key if old else label_key(result),
            value=result.value,
            qualifier=result.qualifier,
            row=result.row,
            sampled_at=result.sampled_at,
            result_at=result.result_at,
            sample_id=result.sample_id,
            arrived_at=old.arrived_at if old else self._locked.now,
            revisions=old.revisions if old else 0,
            trusted=old.trusted if old else False,
            outcome=outcome,
            first_place=match.first_place,
            place=match.place,
            rows=match.rows,
            known_through=joined.known_through,
            issued=joined.issued if outcome == MATCHED else None,
        )
        if old is None:
            self._appended.append(label)
            return label
        self._replaced.append(old)
        was_undone = old.outcome == MATCHED and is_rolled_back(old, self._model.plan)
        stays = was_undone or keeps_its_place(outcome, rows_came_first=joined.rows_seq < old.seq)
        (self._in_place if stays else self._appended).append(label)
        if old.outcome == MATCHED or (stays and outcome == MATCHED):
            self._redo.append(old.seq)
        return label

    def finish(self) -> None:
        """Log each block, followed by the labels that it completes."""
        locked, stats = self._locked, self._model.stats
        stored_through, completed_by = stats.last_label_seq, self._by_completing_block()
        self._append_groups(completed_by[0])
        for count, block in enumerate(self._fresh, 1):
            locked.log.add_block(block)
            self._append_groups(completed_by[count])
        labels.save(locked.connection, self._confirmed)
        if not (filed := [*self._in_place, *self._appended]):
            return
        rescored = count_in_baselines(locked, filed, min(self._redo, default=None), stored_through)
        labels.save(locked.connection, [*filed, *rescored])
        change = Counter(label.outcome for label in filed)
        change.subtract(old.outcome for old in self._replaced)
        stats.labels += change.total() - change[WITHDRAWN]
        stats.labels_waiting += change[WAITING]
        if len(filed) > len(self._replaced):
            stats.labels_at = locked.now
        if self._redo:
            places = (label.place for label in (*self._replaced, *self._in_place, *rescored))
            locked.log.revise(RETEST, min(self._redo), places=places)

    def _by_completing_block(self) -> dict[int, list[StoredLabel]]:
        """The labels that go to the end of the log, by how many of this request's blocks come before them."""
        after: dict[int, list[StoredLabel]] = defaultdict(list)
        if self._appended:
            firsts = [block.first for block in self._fresh]
            starts = [block.predictions.places.item(0) for block in self._fresh]
            for label in sorted(self._appended, key=lambda label: label.place):
                by_time = 0 if label.sampled_at is None else bisect_right(starts, label.sampled_at)
                after[max(bisect_right(firsts, max(label.rows, default=-1)), by_time)].append(label)
        return after

    def _append_groups(self, new: Sequence[StoredLabel]) -> None:
        model, stats = self._model, self._model.stats
        for group in chunks(new, self._config.batch_size):
            stats.last_label_seq = model.head + len(group)
            for label in group:
                label.seq, label.group_end = self._locked.log.next_seq(), stats.last_label_seq
                label.id = label.id or label.seq
        if matched := sum(label.outcome == MATCHED for label in new):
            stats.label_gaps = list(with_gap(stats.label_gaps, stats.rows_since_label, matched))
            stats.rows_since_label = 0
