"""What the next request needs of those before it, apart from anything that was learned."""

from dataclasses import field

from trimtab.base.arrays import Floats, Ints
from trimtab.base.snapshot import record
from trimtab.engine.history import Histories
from trimtab.feed.feed import Feed
from trimtab.feed.intake import Intake


@record("service.latest")
class LatestReadings:
    """For each of a feed's tags, in their order. A tag that never had a good reading has the value NaN."""

    values: Floats
    places: Ints
    changed: Ints
    """The place from which the value has stood."""


@record("service.feed")
class FeedState:
    feed: Feed = field(default_factory=Feed)
    latest: LatestReadings | None = None


@record("service.memory")
class Memory:
    """What a model's earlier rows tell about its next."""

    rows: int = 0
    """How many it has seen."""
    version: int = 0
    """The version that predicted the last of them."""
    inputs: str | None = None
    """Names the inputs that `histories` were made for."""
    intake: Intake = field(default_factory=Intake)
    histories: Histories = ()
