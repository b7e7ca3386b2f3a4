"""What a sender needs in order to go on from what the service has."""

from typing_extensions import TypedDict

from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.log.lookup import find_feed, find_model
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.storage.stats import RowStats
from trimtab_service.times import iso_time


@documented
class Received(TypedDict):
    delivery: int
    """The number of the sender's last delivery, or 0."""
    newest_row: str | None
    """The time of the newest row, whoever sent it."""
    tags: list[str]
    layout: dict[str, list[str]]
    """What the feed's deliveries have proved of how they are written."""


def received(service: Service, address: Address, sender: str) -> Received:
    own: RowStats
    with service.db.read() as connection:
        if address.kind == "feed":
            own = feed = find_feed(connection, address.name).stats
        else:
            view = find_model(connection, address.name)
            own, feed = view.model.stats, view.feed.stats
    return {
        "delivery": own.bookmarks.get(sender, 0),
        "newest_row": iso_time(feed.last_place) if feed.timestamped and feed.last_place is not None else None,
        "tags": feed.tags,
        "layout": feed.layout,
    }
