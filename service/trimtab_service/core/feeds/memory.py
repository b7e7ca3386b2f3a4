"""What a feed remembers of how its deliveries are written. It is read before the feed is locked, and checked after."""

from dataclasses import dataclass

from trimtab.base import snapshot
from trimtab_service.core.errors import OutdatedError
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.service import Service
from trimtab_service.ingest.memory import LayoutMemory, Position
from trimtab_service.storage import feeds
from trimtab_service.storage.records import Feed
from trimtab_service.storage.stats import FeedStats


@dataclass(frozen=True)
class Recalled:
    memory: LayoutMemory
    feed: Feed
    """As it was when the memory was taken from it."""

    def keep_in(self, stats: FeedStats) -> None:
        """Under the feed's lock. A body that was read by a memory that has changed since must be read again."""
        if (stats.layout, stats.repeated_hour) != (self.feed.stats.layout, self.feed.stats.repeated_hour):
            raise OutdatedError("Another delivery has just come to this feed. Send this again.")
        stats.layout, stats.repeated_hour = self.memory.proofs, self.memory.repeated_hour

    def keep(self, service: Service) -> None:
        """For what was sent to one model alone, which takes no lock on its feed."""
        if self.memory.proofs != self.feed.stats.layout:
            with service.db.write() as connection:
                feed, state = lock_feed(connection, self.feed.id)
                self.keep_in(feed.stats)
                feeds.save(connection, feed, state)


def recall(service: Service, feed: Feed) -> Recalled:
    def locate() -> Position:
        with service.db.read() as connection:
            if feeds.by_id(connection, feed.id) is None:
                raise OutdatedError("The feed has just been deleted.")
            pace = snapshot.loads(feeds.state_of(connection, feed.id)).feed.pace
        return Position(newest=pace.newest, spacing=pace.spacing, now=service.now())

    stats = feed.stats
    return Recalled(LayoutMemory(stats.layout, stats.repeated_hour, locate, untimed=stats.timestamped is False), feed)
