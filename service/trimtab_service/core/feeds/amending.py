"""Late readings have changed some rows: each model screens them again, and learns again from there.

Only the history changes. The predictions that were issued for those rows stay.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import micros
from trimtab.base.readings import Table
from trimtab.feed.intake import used_tags
from trimtab.feed.rescreening import Rescreened, reach, rescreen, without
from trimtab_service.core.feeds.locking import LockedFeed
from trimtab_service.core.labels.filing import Filing
from trimtab_service.core.log.lanes import Lanes, with_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.writer import LATE, LATE_UNLABELLED
from trimtab_service.core.service import Service
from trimtab_service.core.serving.memory import REMEMBERED_ROWS, recall, remember
from trimtab_service.storage import labels
from trimtab_service.storage.records import Feed
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.stats import FeedStats

_MOST_LISTED = 20


def amend(service: Service, locked: LockedFeed, amended: Table) -> None:
    """The models go first, because they compare the rows with what they were."""
    feed, restated = locked.feed, []
    for each in locked.models:
        if each.model.stats.amendments < feed.stats.amendments:
            with locked.apart(each):
                take_missed_amendments(service, each, feed)
    if not len(amended) or amended.times is None:
        return
    for each in locked.models:
        with locked.apart(each):
            around = _around(each, feed, amended.times, amended.times)
            restated.append(_screen_again(service, each, feed, around, amended, feed.stats.amendments + 1))
    readings.amend(locked.connection, feed, amended)
    _count(feed.stats, amended.times.item(0), amended.times.item(-1))
    for each, times in zip(locked.models, restated, strict=True):
        with locked.apart(each):
            _rejoin_labels(each, feed, times)


def take_missed_amendments(service: Service, locked: LockedModel, feed: Feed) -> None:
    """Those that came while the model was deleted or failing."""
    if missed := [each for each in feed.stats.amended if each[0] > locked.model.stats.amendments]:
        low, high = min(each[1] for each in missed), max(each[2] for each in missed)
        around, amended = without(_around(locked, feed, np.array([low]), np.array([high])), low, high)
        _rejoin_labels(locked, feed, _screen_again(service, locked, feed, around, amended, feed.stats.amendments))


def _count(stats: FeedStats, low: int, high: int) -> None:
    stats.amendments += 1
    stats.amended.append([stats.amendments, low, high])
    if len(stats.amended) > _MOST_LISTED:
        (_, low, high), (number, next_low, next_high) = stats.amended[:2]
        stats.amended[:2] = [[number, min(low, next_low), max(high, next_high)]]


def _around(locked: LockedModel, feed: Feed, starts: Ints, ends: Ints) -> Table:
    margin = reach(locked.config, feed.stats.spacing)
    return readings.in_spans(locked.connection, feed, starts - margin, ends + margin)


def _screen_again(
    service: Service, locked: LockedModel, feed: Feed, around: Table, amended: Table, number: int
) -> list[int]:
    """Returns the times of the rows that have another status now."""
    stats, memory = locked.model.stats, recall(service, locked, feed)
    stats.amendments = number
    if not len(amended) or stats.last_place is None:
        return []
    screened = rescreen(memory.intake, around, amended, locked.config)
    change = _Change(screened, _tags_in_use(locked, around.tags))
    blocks.amend(locked.connection, locked.model.id, screened.rows.places[screened.touched], change)
    memory = replace(memory, intake=screened.intake)
    if change.last_row >= stats.rows - REMEMBERED_ROWS and memory.inputs is not None:
        # So that the next prediction makes its lags anew, from the real readings.
        memory = replace(memory, inputs="amended")
    remember(service, locked, memory, can_be_made_again=False)
    if change.seqs:
        redo_from = min(change.seqs)
        locked.log.revise(LATE if stats.last_label_seq > redo_from else LATE_UNLABELLED, redo_from)
    return change.restated


def _rejoin_labels(locked: LockedModel, feed: Feed, times: Sequence[int]) -> None:
    if times:
        # A label names only the fit rows of its window, and the others may have become fit.
        window, archived = micros(locked.config.labels.window), locked.model.stats.archived_through
        found = labels.touching(locked.connection, locked.model.id, min(times) - window, max(times) + window)
        filing = Filing(locked)
        filing.rejoin([label for label in found if label.seq > archived and label.set_aside_as is None])
        filing.finish(feed)


def _tags_in_use(locked: LockedModel, tags: tuple[str, ...]) -> set[str]:
    lanes = Lanes.of(locked.connection, locked.model.id).all
    return {tag for lane in lanes for tag in used_tags(with_settings(locked.config, lane.settings), tags)}


class _Change:
    """Gives stretches their new screening, and notes what that means for learning."""

    def __init__(self, screened: Rescreened, in_use: set[str]) -> None:
        self._screened = screened
        self._matters = np.asarray(screened.cells[:, [tag in in_use for tag in screened.rows.tags]].any(axis=1))
        self.seqs: list[int] = []
        """Of blocks that are no longer what the model took."""
        self.last_row = -REMEMBERED_ROWS - 1
        self.restated: list[int] = []
        """The times of rows that have another status."""

    def __call__(self, stretch: Stretch) -> Stretch:
        screened, places = self._screened, stretch.predictions.places
        _, ours, at = np.intersect1d(places, screened.rows.places, assume_unique=True, return_indices=True)
        ours, at = ours[screened.touched[at]], at[screened.touched[at]]
        if not len(ours):
            return stretch
        status, width = stretch.row_status.copy(), len(screened.rows.tags)
        status[ours] = screened.status(at, status[ours])
        blanked = np.zeros((len(stretch), width), bool)
        if stretch.blanked is not None:
            blanked[:, : stretch.width] = stretch.blanked
        blanked[ours] = np.where(screened.cells[at], screened.blanked[at], blanked[ours])
        restated = status[ours] != stretch.row_status[ours]
        self.restated += places[ours[restated]].tolist()
        if len(rows := stretch.first + ours[restated | self._matters[at]]):
            self.seqs.append(stretch.seqs.item(stretch.block_of(rows.item(0))))
            self.last_row = max(self.last_row, rows.item(-1))
        blanks = blanked if blanked.any() else None
        return replace(stretch, row_status=status, width=width, offsets=screened.rows.offsets, blanked=blanks)
