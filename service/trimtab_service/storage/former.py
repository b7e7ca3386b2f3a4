"""Records that only an earlier format wrote. They stay so that its data can be migrated."""

from dataclasses import field

from trimtab.base.snapshot import record
from trimtab.engine.history import Histories
from trimtab.evaluation.baselines import Baselines
from trimtab.feed.feed import Feed


@record("service.context")
class Context:
    """In format 1, all that a model's next request needed of those before it."""

    feed: Feed = field(default_factory=Feed)
    histories: Histories = ()
    baselines: Baselines = field(default_factory=Baselines)
