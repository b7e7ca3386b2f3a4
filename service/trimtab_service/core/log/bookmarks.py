"""A sender can number its deliveries. The last number is stored with the data, so it goes back when they do."""

from dataclasses import dataclass

from trimtab_service.core.errors import MissedDeliveryError
from trimtab_service.storage.stats import RowStats

_MOST_SENDERS = 100


@dataclass(frozen=True, kw_only=True)
class Bookmark:
    sender: str
    delivery: int
    follows: int
    """The last delivery that the sender saw stored."""

    def note_in(self, stats: RowStats) -> None:
        if (last := stats.bookmarks.get(self.sender, 0)) < self.follows:
            raise MissedDeliveryError(
                f"This follows delivery {self.follows}, but the last one here is {last}, as after a restore. Nothing "
                "was stored. Send again what came after that one."
            )
        others = [item for item in stats.bookmarks.items() if item[0] != self.sender]
        stats.bookmarks = dict([*others[1 - _MOST_SENDERS :], (self.sender, max(self.delivery, last))])
