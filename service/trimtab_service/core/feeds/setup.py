"""What a door must know of a feed to decode a body for it. It is read before the feed is locked, and checked after."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from trimtab.base.config import ModelConfig
from trimtab.base.errors import SnapshotError
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.config import parse_feed_config
from trimtab_service.core.log.lookup import find_feed, find_model
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.ingest.batches import shared_decoding
from trimtab_service.storage import models
from trimtab_service.storage.records import Feed, Model


class Address(NamedTuple):
    kind: Literal["model", "feed"]
    name: str


@dataclass(frozen=True)
class FeedSetup:
    feed: Feed
    models: Sequence[Model]

    @property
    def shared(self) -> bool:
        return self.feed.name is not None

    @property
    def owner(self) -> ModelConfig | None:
        """The settings of the model whose own feed it is."""
        return None if self.shared else self.models[0].settings

    @property
    def wait_for(self) -> tuple[str, ...]:
        return parse_feed_config(self.feed.config).wait_for

    @cached_property
    def decoding(self) -> ModelConfig:
        """A shared feed is read by its own settings alone."""
        if self.owner is not None:
            return self.owner
        own = parse_feed_config(self.feed.config)
        return shared_decoding(own.tags, own.input, own.labels.columns)

    def describes(self, feed: Feed, locked: Sequence[Model]) -> bool:
        if (feed.name, feed.config, feed.stats.tags) != (self.feed.name, self.feed.config, self.feed.stats.tags):
            return False
        return [(now.id, now.name, now.config) for now in locked] == [
            (then.id, then.name, then.config) for then in self.models
        ]


def last_setup(service: Service, address: Address) -> FeedSetup | None:
    """As this process last saw it, which saves most requests a query."""
    known: FeedSetup | None = service.loaded.get(address)
    return known


def read_setup(service: Service, address: Address) -> FeedSetup:
    with service.db.read() as connection:
        if address.kind == "feed":
            feed = find_feed(connection, address.name)
            setup = FeedSetup(feed, models.on_feed(connection, feed.id))
        else:
            model, _, feed = find_model(connection, address.name)
            if feed.name is not None:
                raise ConflictError(f"This model reads the feed {feed.name!r}. Post to /v1/feeds/{feed.name}/batches.")
            setup = FeedSetup(feed, [model])
    service.loaded.put(
        address, setup, sum(3 * len(model.config) for model in setup.models) + 100 * len(feed.stats.tags)
    )
    return setup


def load_own_model(service: Service, setup: FeedSetup) -> None:
    """A first load is slow, so it is done before the lock is taken. What fails to load is dealt with under the lock."""
    model = setup.models[0]
    if model.version:
        with suppress(SnapshotError), service.db.read() as connection:
            engines.served(service, connection, model, model.version)
