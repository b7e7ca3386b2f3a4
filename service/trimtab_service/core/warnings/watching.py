"""Driving the library's warnings with what was issued and what the lab found, once and in the order of the log."""

import base64
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from trimtab.base import snapshot
from trimtab.base.rows import Predictions
from trimtab.labels.outcomes import MATCHED
from trimtab.warnings.lab_watch import LabCheck
from trimtab.warnings.watch import Change, Watch
from trimtab_service.core.log.events import Page
from trimtab_service.storage import lanes
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Hold, Model, StoredLabel
from trimtab_service.storage.rows import blocks
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.stats import StoredFinding, WorkSummary


class Watcher:
    def __init__(
        self, connection: Connection, model: Model, summary: WorkSummary, lane: int, holds: Sequence[Hold], now: int
    ) -> None:
        """`holds` are those of this advance, which are not stored yet."""
        self._connection, self._model, self._lane, self._holds = connection, model, lane, holds
        self._watch: Watch = snapshot.loads(base64.b64decode(summary["watch"])) if "watch" in summary else Watch()
        self._now = now
        self.changes: list[Change] = []
        self._known: list[Stretch] = []
        self._labels_since_fault = summary.get("labels_since_fault")

    def take(self, page: Page) -> None:
        self._known, ahead = list(page.stretches), page.stretches[::-1]
        seqs = [label.seq for label in page.labels if label.outcome == MATCHED]
        holds = (*lanes.holds_among(self._connection, self._lane, seqs), *self._holds)
        unlearned = {hold.label_seq: hold.refusal or "held" for hold in holds}
        for end, group in groupby(page.labels, attrgetter("group_end")):
            while ahead and (count := int(ahead[-1].seqs.searchsorted(end))):
                stretch = ahead.pop()
                self._note(*self._watch.after_rows(stretch.of_blocks(0, count).predictions, self._now))
                if count < len(stretch.blocks):
                    ahead.append(stretch.of_blocks(count, len(stretch.blocks)))
            self._note(*self._watch.after_labels(self._checks(list(group), unlearned), self._model.settings))
        for stretch in reversed(ahead):
            self._note(*self._watch.after_rows(stretch.predictions, self._now))
        if self._watch.stands("faulty_tag") or any(change.finding.kind == "faulty_tag" for change in self.changes):
            self._labels_since_fault = 0
        elif self._labels_since_fault is not None:
            self._labels_since_fault += len(seqs)

    def summary(self) -> WorkSummary:
        standing = [
            StoredFinding(kind=one.finding.kind, tag=one.finding.tag, reason=one.finding.reason, place=one.place)
            for one in self._watch.standing
        ]
        summary = WorkSummary(watch=base64.b64encode(snapshot.dumps(self._watch)).decode(), findings=standing)
        if self._labels_since_fault is not None:
            summary["labels_since_fault"] = self._labels_since_fault
        return summary

    def _note(self, watch: Watch, changes: list[Change]) -> None:
        self._watch = watch
        self.changes += changes

    def _checks(self, group: Sequence[StoredLabel], unlearned: dict[int, str]) -> list[LabCheck]:
        matched = [label for label in group if label.outcome == MATCHED]
        checks = [LabCheck(label.outcome) for label in group if label.outcome != MATCHED]
        for place in self._watch.counted([label.rows[-1] for label in matched]):
            label = matched[place]
            outcome, row = unlearned.get(label.seq, MATCHED), label.rows[-1]
            issued = self._issued(row) if label.issued else None
            checks.append(LabCheck.of(outcome, label.value, row, issued) if issued else LabCheck(outcome, row=row))
        return checks

    def _issued(self, row: int) -> Predictions | None:
        if not any(stretch.first <= row < stretch.end for stretch in self._known):
            self._known += blocks.by_row(self._connection, self._model.id, row, row)
        return next((stretch.predictions for stretch in self._known if stretch.first <= row < stretch.end), None)
