"""Keeping a model's rollups, accuracy figures and warnings up to date with its log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from trimtab.base.adapter import Note
from trimtab.base.rows import STATUS_NAMES
from trimtab.labels.outcomes import MATCHED
from trimtab.labels.scores import Tally, merged
from trimtab_service.core.advance.sums import (
    LABELS,
    ROWS,
    WINDOWS,
    Buckets,
    accuracy,
    coarser,
    label_sums,
    note_sums,
    place_of,
    prediction_sums,
    widths,
)
from trimtab_service.core.log.events import read_page
from trimtab_service.core.log.spans import runs
from trimtab_service.core.warnings.watching import Watcher
from trimtab_service.storage import histories, labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import ModelView, Rollup, StoredLabel
from trimtab_service.storage.sql import FAR

# What is summed in one advance is written in one transaction, which holds up other models on SQLite.
_ROWS, _LABELS = 30_000, 10_000


class Summariser:
    def __init__(self, connection: Connection, view: ModelView, watcher: Watcher) -> None:
        self._connection, self._view, self._model = connection, view, view.model
        self._widths = widths(view.model.stats.timestamped)
        self._watcher = watcher
        self.changed: list[Rollup] = []
        self.statuses: Counter[str] = Counter()

    def run(self, until: int, notes: Sequence[Note]) -> tuple[int, Tally | None]:
        """How far into the log the rollups now reach, and the accuracy figures if they have changed."""
        after, finest = self._view.work.summarised, self._widths[0]
        page = read_page(self._connection, self._view, after, until, _ROWS, _LABELS)
        additions: dict[int, list[Tally]] = defaultdict(list)
        self._watcher.take(page)
        for stretch in page.stretches:
            self.statuses.update(STATUS_NAMES[status] for status in stretch.predictions.status.tolist())
            for start, sums in prediction_sums(stretch.predictions, finest):
                additions[start].append(sums)
        for note in notes:
            if sums := note_sums(note):
                additions[place_of(note) // finest * finest].append(sums)
        self._add({start: merged(sums) for start, sums in additions.items()})

        touched = [label.place for label in page.labels if label.outcome == MATCHED]
        touched += [place for revision in page.revisions for place in revision.places]
        return page.until, self._score(touched, page.until) if touched else None

    def _stored(self, series: str, width: int, spans: Iterable[tuple[int, int]]) -> Buckets:
        found: Buckets = {}
        for low, high in runs(spans, 64 * width):
            found |= histories.buckets(self._connection, self._model.id, series, width, low, high)
        return found

    def _keep(self, series: str, width: int, buckets: Buckets) -> None:
        self.changed += [
            Rollup(model_id=self._model.id, series=series, width=width, start=start, data=sums)
            for start, sums in buckets.items()
        ]

    def _add(self, additions: Buckets) -> None:
        """Predictions and notes never change, so they are simply added."""
        for width in self._widths if additions else ():
            additions = coarser(additions, width)
            stored = self._stored(ROWS, width, ((start, start) for start in additions))
            self._keep(ROWS, width, {start: merged([stored.get(start, {}), sums]) for start, sums in additions.items()})

    def _score(self, places: Sequence[int], until: int) -> Tally:
        """Labels can be revised, so each bucket that they touch is summed afresh."""
        finest, regression = self._widths[0], self._model.regression
        members: dict[int, list[StoredLabel]] = {place // finest * finest: [] for place in places}
        for low, high in runs(((start, start + finest - 1) for start in members), 1):
            for label in labels.by_place(self._connection, self._model.id, MATCHED, low, high):
                if label.seq <= until:
                    members[label.place // finest * finest].append(label)
        fresh = {start: label_sums(group, regression) for start, group in members.items()}
        self._keep(LABELS, finest, fresh)
        for narrow, width in pairwise(self._widths):
            parents = {start // width * width for start in fresh}
            children = self._stored(LABELS, narrow, ((start, start + width - 1) for start in parents)) | fresh
            fresh = {start: sums for start, sums in coarser(children, width).items() if start in parents}
            self._keep(LABELS, width, fresh)
        total = merged((self._stored(LABELS, self._widths[-1], [(-FAR, FAR)]) | fresh).values())
        newest = labels.newest_scored(self._connection, self._model.id, until, max(WINDOWS.values()))
        return accuracy(total, newest, regression)
