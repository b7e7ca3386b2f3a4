"""Taking a lab's lines: the library's register says what each is, and here that becomes a change to the log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.base.errors import Warnings
from trimtab.base.readings import ClassSpellings, LabResult, class_key
from trimtab.labels.identity import Sample
from trimtab.labels.matching import placed
from trimtab.labels.outcomes import (
    DISCARDED,
    FOREIGN,
    MATCHED,
    PENDING,
    SET_ASIDE,
    TOO_OLD,
    WAITING,
    WITHDRAWN,
    is_too_old,
    meaning,
)
from trimtab.labels.register import NO_SAMPLE, NOT_ITS_OWN, Entry, as_in_column, last_words, reported_order
from trimtab.labels.revisions import AGAIN, STALE, STANDS, reported, same_value
from trimtab.labels.statuses import is_final
from trimtab_service.core.labels.filing import Filing
from trimtab_service.core.labels.matching import RowIndex
from trimtab_service.core.labels.on_file import OnFile
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.spans import shown
from trimtab_service.storage.records import Stood, StoredLabel

_FORGOTTEN = "A result is for a time that is past retention. It may have counted once already, so it changes nothing."


class Due(NamedTuple):
    """When a line of a history became known, and who had sent it."""

    rows: int
    time: int | None
    author: str | None


def take_lines(
    filing: Filing, sent: Sequence[LabResult], warnings: Warnings, inline: bool = False, dues: Sequence[Due] = ()
) -> int:
    """File what the lab sent, and return how many results stand. `inline` ones came with their rows."""
    if not sent:
        return 0
    locked = filing.locked
    if not locked.model.regression:
        spelled = ClassSpellings((name for name, _ in locked.model.stats.baselines.classes.values()), warnings)
        sent = [replace(each, value=spelled(each.value)) if isinstance(each.value, str) else each for each in sent]
    lines = [as_in_column(line) if inline else placed(line, locked.config) for line in sent]
    index = filing.index(lines)
    lines = [index.timeline.identified(line) for line in lines]
    taking = _Taking(filing, OnFile(locked, lines), warnings, inline)
    entries = taking.on_file.register.take(lines)
    if dues:
        taking.dues = {entry.sample: dues[line] for line, entry in zip(reported_order(lines), entries, strict=True)}
    taking.file(entries, index)
    return sum(map(taking.answer, last_words(entries)))


def first_words(locked: LockedModel, sent: Sequence[LabResult]) -> int:
    """How many of the first lines can revise nothing: neither what is on file, nor a line before them."""
    source, lines = locked.model.stats.lab_source, [placed(line, locked.config) for line in sent]
    if not lines or source.was_misled(source.after(lines, locked.config, True), locked.config):
        return 0
    on_file = OnFile(locked, lines)
    entries = dict(zip(reported_order(lines), on_file.register.take(lines), strict=True))
    seen = set(on_file.labels)
    for line in range(len(lines)):
        if (sample := entries[line].sample) in seen:
            return line
        seen.update([sample] if sample else [])
    return len(lines)


def release_lines(filing: Filing, lines: Sequence[StoredLabel]) -> None:
    """Let lines that were set aside stand, on a person's word."""
    results = [placed(line.result, filing.locked.config) for line in lines]
    taking = _Taking(filing, OnFile(filing.locked, results), Warnings(), inline=False)
    entries: list[Entry] = []
    own_ids: dict[Sample | None, int] = {}
    for line, result in zip(lines, results, strict=True):
        entries.append(taking.on_file.register.overrule(result, line.set_aside_as or line.outcome))
        own_ids.setdefault(entries[-1].sample, line.id)
        if line.outcome in FOREIGN:
            taking.unvouched.add(entries[-1].sample)
        filing.outside.remove(line)
    taking.file(entries, filing.index(results), released=True)
    for sample, label in taking.filed.items():
        label.id = label.id or own_ids[sample]


class _Taking:
    def __init__(self, filing: Filing, on_file: OnFile, warnings: Warnings, inline: bool) -> None:
        self.on_file = on_file
        self.filed: dict[Sample, StoredLabel] = {}
        self.dues: dict[Sample | None, Due] = {}
        self.unvouched: set[Sample | None] = set()
        """Released as the model's own, which says nothing of the value: it may still be in other units."""
        self._filing, self._warnings, self._inline = filing, warnings, inline
        self._locked, self._config = filing.locked, filing.locked.config
        filing.outside.recall(on_file.set_aside)

    def file(self, entries: Sequence[Entry], index: RowIndex, released: bool = False) -> None:
        """Store each sample that the register has changed."""
        touched = dict.fromkeys(entry.sample for entry in entries if entry.sample and entry.is_of_its_sample)
        changed = []
        for sample in touched:
            old = self.on_file.labels.get(sample)
            if old is None or len(sample.history) > len(old.history):
                changed.append(sample)
            elif sample.standing != old.result:
                self._filing.confirm(old, sample.standing)
        if any(sample in self.on_file.labels for sample in changed):
            index = self._filing.index([sample.standing for sample in changed])
        for sample in changed:
            self._file(sample, index, released)
        self._filing.source = self.on_file.register.source
        self._filing.check_classes()

    def _file(self, sample: Sample, index: RowIndex, released: bool) -> None:
        if due := self.dues.get(sample):
            self._locked.author = due.author
        old, history, result = self.on_file.labels.get(sample), self.on_file.history_of(sample), sample.standing
        if old is not None and old.outcome == PENDING:
            # The result comes as a new label, so that whoever pages through the labels meets it.
            self._filing.outside.remove(old)
            old = None
        if not (results := reported(sample.history, self._config.labels)):
            self.filed[sample] = self._filing.outside.keep_pending(history)
            return
        joined, forgotten = index.join(result), self._locked.model.stats.forgotten_through
        if old is None and forgotten is not None and joined.match.place <= forgotten:
            self._warnings.add("past_retention", _FORGOTTEN)
            return
        verdict, trusted = None, released and sample not in self.unvouched
        if old is not None and not released and same_value(result, old.result):
            # A person's decision was about this value. But a discarded preliminary result may yet become final.
            stays_discarded = old.outcome == DISCARDED and is_final(old.result.status, self._config.labels)
            verdict, trusted = DISCARDED if stays_discarded else None, old.trusted
        elif old is None and not (self._inline or released):
            known_at = result.result_at or (due.time if due else index.timeline.newest_time)
            verdict = TOO_OLD if is_too_old(result.sampled_at, known_at, self._config) else None
        label = self.filed[sample] = self._filing.file(history, joined, old, verdict, trusted)
        if due:
            self._filing.put_off(label, due.rows)
        label.revisions = len(results) - 1 if old is None else old.revisions + len(history) - len(old.history)
        if old is not None:
            self._filing.outside.overtake(old)
            self._audit(old, history[len(old.history) - 1 :], label)
        if label.outcome not in (MATCHED, WITHDRAWN) and not (self._inline and label.outcome == WAITING):
            self._warnings.add(f"label_{label.outcome}", f"A label {meaning(label.outcome)}.")

    def _audit(self, old: StoredLabel, history: Sequence[Stood], label: StoredLabel) -> None:
        before, now = history[0].result, history[-1].result
        changes = [] if same_value(before, now) else [_change_of_value(before, now)]
        if (before.sampled_at or before.row) != (now.sampled_at or now.row):
            changes.append(f"was moved to {where(now)}")
        if changes:
            sample = f"sample {before.sample_id} of {where(before)}" if before.sample_id else where(before)
            message = f"The result for {sample} {' and '.join(changes)}."
            self._filing.audit_revision(message, label, value_before=old.value, value=label.value)

    def answer(self, entry: Entry) -> bool:
        """Tell the sender of a sample's last line, and keep it if it is set aside. Returns whether it stands."""
        result, verdict, sample = entry.result, entry.verdict, entry.sample
        label = None if sample is None else self.filed.get(sample) or self.on_file.labels.get(sample)
        if verdict in SET_ASIDE:
            self._filing.outside.set_aside(entry, label)
            self._warnings.add(f"label_{verdict}", f"A label {meaning(verdict)}.")
        elif verdict == STALE:
            self._warnings.add("stale_label", "A result is older than the one on file for its sample, which stands.")
        elif verdict == NO_SAMPLE and result.row is None and result.sampled_at is None:
            self._warnings.add("label_without_time", "A result has no sample time or row, and its id does not tell.")
        elif verdict == NOT_ITS_OWN and result.value is not None:
            self._warnings.add("no_analysis", f"Results for {result.analysis!r} are not this model's.")
        stands = verdict in (STANDS, AGAIN) and label is not None and label.outcome != PENDING
        if stands and sample not in self.filed:
            self._warnings.add("repeated_label", "A result came again; it counts once.")
        return stands


def where(result: LabResult) -> str:
    return f"row {result.row}" if result.sampled_at is None else str(shown(result.sampled_at, True))


def as_written(result: LabResult) -> str:
    return "a blank" if result.value is None else result.qualifier.strip("HL") + class_key(result.value)


def _change_of_value(before: LabResult, now: LabResult) -> str:
    if now.value is None:
        return f"was {as_written(before)}, and is withdrawn"
    return f"was changed from {as_written(before)} to {as_written(now)}"
