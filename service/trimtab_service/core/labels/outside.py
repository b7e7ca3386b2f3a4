"""The lines that are kept outside a model's log: those that are set aside, and samples that have no result yet."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from trimtab.labels.identity import label_key
from trimtab.labels.outcomes import ID_IN_DOUBT, NOT_FINAL, PENDING, REPEAT, SUPERSEDED
from trimtab.labels.register import Entry
from trimtab.labels.revisions import says_the_same
from trimtab.labels.source import is_same_source
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.storage import labels
from trimtab_service.storage.records import Stood, StoredLabel


class Outside:
    """One request's changes to them. Nothing is written before `write`."""

    def __init__(self, locked: LockedModel) -> None:
        self._locked = locked
        self._known: dict[str, list[StoredLabel]] = defaultdict(list)
        self._open: dict[int, list[StoredLabel]] = defaultdict(list)
        self._contests: list[tuple[StoredLabel, StoredLabel]] = []
        self._removed: list[int] = []
        self.saved: list[StoredLabel] = []
        self.replaced: list[StoredLabel] = []

    def recall(self, lines: Iterable[StoredLabel]) -> None:
        """The stored lines that this request may repeat or overtake."""
        for line in lines:
            self._known[label_key(line.result)].append(line)
            if line.beside is not None and line.outcome in (REPEAT, NOT_FINAL):
                self._open[line.beside].append(line)

    def set_aside(self, entry: Entry, label: StoredLabel | None) -> None:
        """`label` is that of the line's sample. A line that comes again is kept once, and a decision on it stands."""
        line, known, settings = entry.result, self._known[label_key(entry.result)], self._locked.config.labels
        if any(is_same_source(line, each.result) and says_the_same(line, each.result, settings) for each in known):
            return
        kept = self._new([Stood(line, at=self._locked.now, who=self._locked.author)], entry.verdict)
        kept.set_aside_as = entry.verdict
        known.append(kept)
        if label is not None and entry.verdict != ID_IN_DOUBT and label.outcome != PENDING:
            self._contests.append((kept, label))

    def keep_pending(self, history: list[Stood]) -> StoredLabel:
        return self._new(history, PENDING)

    def overtake(self, label: StoredLabel) -> None:
        """The lab has had a later word on this label, so the lines that contested its last one need no decision."""
        for line in self._open.pop(label.id, ()):
            if line.id not in self._removed:
                self.close(line, SUPERSEDED)

    def close(self, line: StoredLabel, outcome: str) -> None:
        self.replaced.append(line)
        self.saved.append(replace(line, outcome=outcome))

    def remove(self, line: StoredLabel) -> None:
        """It lives on in the history of its sample's label."""
        self.replaced.append(line)
        self._removed.append(line.id)

    def number(self) -> None:
        """After the request's new labels have been given their ids."""
        for line in self.saved:
            line.id = line.id or self._locked.log.next_seq()
        for line, label in self._contests:
            line.beside = label.id

    def write(self) -> None:
        labels.remove(self._locked.connection, self._locked.model.id, self._removed)
        labels.save(self._locked.connection, self.saved)

    def _new(self, history: list[Stood], outcome: str) -> StoredLabel:
        self.saved.append(StoredLabel.of(self._locked.model.id, history, self._locked.now, outcome))
        return self.saved[-1]
