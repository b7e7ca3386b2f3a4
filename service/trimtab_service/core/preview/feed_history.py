"""What a feed has kept, as the data for a trial."""

from dataclasses import dataclass

from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import LabResult, Table
from trimtab.feed.sampling import as_sent
from trimtab_service.core.feeds.config import on_feed
from trimtab_service.core.feeds.lab import own_results
from trimtab_service.core.history.upcoming import with_targets
from trimtab_service.core.preview.survey import Contents
from trimtab_service.core.preview.trial import Recording
from trimtab_service.core.queries.feeds import feed_history, feed_status
from trimtab_service.core.service import Service

_MOST_CELLS = 10_000_000


@dataclass(frozen=True)
class FeedHistory:
    table: Table
    lab: list[LabResult]
    older_rows: int
    """Left out of the trial. A live model still learns from them."""

    def contents(self, config: ModelConfig, warnings: Warnings) -> Contents:
        self._tell_of_older_rows(warnings)
        return Contents(table=self.table, text_columns=[], lab=self.lab)

    def recording(self, config: ModelConfig, warnings: Warnings, from_lab: bool) -> Recording:
        """A live model takes both its analysis and a column that is named like its target, and so does this."""
        self._tell_of_older_rows(warnings)
        return Recording(as_sent(with_targets(self.table, None, config)), own_results(self.lab, config, warnings))

    def _tell_of_older_rows(self, warnings: Warnings) -> None:
        if self.older_rows:
            warnings.add("older_rows", f"Only the newest {len(self.table):,} rows are tried. A model learns from all.")


def load_history(service: Service, feed: str, config: ModelConfig) -> tuple[FeedHistory, ModelConfig]:
    """With the settings as a model on that feed would have them."""
    status = feed_status(service, feed)
    most_rows = _MOST_CELLS // max(len(status["tags"]), 1)
    table, lab, rules = feed_history(service, feed, most_rows)
    if not len(table):
        raise InputError(f"The feed {feed!r} has no readings yet. Send it some, or start from files.")
    older = status["rows"] - len(table) if len(table) == most_rows else 0
    return FeedHistory(table=table, lab=lab, older_rows=older), on_feed(config, rules, table.tags)
