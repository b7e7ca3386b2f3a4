"""Lab results that came without a zone before their rows did. Once `input.timezone` is set, those rows come in UTC."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from trimtab.base.config import SECOND
from trimtab.base.readings import LabResult
from trimtab.labels.outcomes import SET_ASIDE
from trimtab_service.core.labels.filing import filing_of
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.ingest.memory import LayoutMemory
from trimtab_service.storage import feeds, labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Feed, StoredLabel
from trimtab_service.storage.sql import FAR


class ZoneChange:
    def __init__(self, feed: Feed, old: str | None, new: str | None) -> None:
        self._feed, self._old, self._new = feed, ZoneInfo(old or "UTC"), ZoneInfo(new or "UTC")
        self._matters = old != new and LayoutMemory(feed.stats.layout).answers("lab: times") == ["zoneless"]
        self._newest_row = -FAR if feed.stats.last_place is None else feed.stats.last_place

    def move_labels(self, locked: LockedModel) -> None:
        if not self._matters:
            return
        connection, model = locked.connection, locked.model
        lines = [line for why in SET_ASIDE for line in labels.by_place(connection, model.id, why, after=-1)]
        labels.save(connection, [self._moved_line(line) for line in lines if not line.seq and self._is_ahead(line)])
        stored = labels.in_log(connection, model.id, model.stats.archived_through)
        with filing_of(locked) as filing:
            filing.rejoin([each for each in stored if self._is_ahead(each) and not each.set_aside_as], self._moved)

    def move_kept_results(self, connection: Connection) -> None:
        """Those that a shared feed keeps for models yet to be made."""
        kept = feeds.results_after(connection, self._feed.id, 0) if self._matters else []
        moved = [replace(each, result=self._moved(each.result)) for each in kept if self._is_ahead(each.result)]
        feeds.add_results(connection, moved, replace=True)

    def _is_ahead(self, result: LabResult | StoredLabel) -> bool:
        return result.sampled_at is not None and result.sampled_at > self._newest_row

    def _moved_line(self, line: StoredLabel) -> StoredLabel:
        moved = StoredLabel.of(line.model_id, [line.history[-1]._replace(result=self._moved(line.result))], 0, "")
        times = ("sampled_at", "result_at", "first_place", "place", "details")
        return replace(line, **{name: getattr(moved, name) for name in times})

    def _moved(self, result: LabResult) -> LabResult:
        def moved(time: int | None) -> int | None:
            if time is None:
                return None
            clock = datetime.fromtimestamp(time // SECOND, self._old)
            return int(clock.replace(tzinfo=self._new).timestamp()) * SECOND + time % SECOND

        return replace(
            result, sampled_at=moved(result.sampled_at), result_at=moved(result.result_at), day=moved(result.day)
        )
