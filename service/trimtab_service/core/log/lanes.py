"""A lane is one configuration working through a model's log. The champion's is served; challengers run in shadow."""

from collections import defaultdict
from collections.abc import Sequence

from trimtab.base.config import ModelConfig
from trimtab_service.storage import lanes, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Lane, LearningSettings, ModelView

LEARNING_KEYS = {
    "features",
    "derived",
    "transform",
    "analyser",
    "algorithm",
    "learner",
    "params",
    "strategy",
    "correction",
    "folds",
    "batch_size",
    "seed",
    "label_free",
    "intervals",
}
"""The settings in which lanes can differ, and whose change means learning again."""

INTERIM = "(interim)"
"""The lane that goes on learning new labels while the champion replays a long past. No challenger can be called so."""
SERVED = "(served)"
"""The lane that makes the served version again, from the labels and settings that it had."""


def learning_settings(config: ModelConfig) -> LearningSettings:
    """Also `input.categories`: a model treats those tags differently from amounts."""
    settings = config.model_dump(mode="json", include=LEARNING_KEYS)
    return settings | {"input": {"categories": list(config.input.categories)}} if config.input.categories else settings


def with_settings(config: ModelConfig, settings: LearningSettings | None) -> ModelConfig:
    """A setting that is newer than `settings` has its default, as it had when they were stored."""
    if settings is None:
        return config
    features = settings.get("features") or config.features
    own, learned = config.model_dump(exclude=LEARNING_KEYS), settings.get("input")
    rules = own["input"] | (learned if isinstance(learned, dict) else {"categories": ()})
    return ModelConfig.model_validate({**own, **settings, "features": features, "input": rules})


class Lanes:
    def __init__(self, found: Sequence[Lane]) -> None:
        self.all = found
        self.champion = next(lane for lane in found if lane.name is None)
        self.interim = next((lane for lane in found if lane.name == INTERIM), None)
        self.served = next((lane for lane in found if lane.name == SERVED), None)
        self.challengers = {lane.name: lane for lane in found if lane.name and lane.name not in (INTERIM, SERVED)}

    @classmethod
    def of(cls, connection: Connection, model_id: int) -> "Lanes":
        return cls(lanes.of_model(connection, model_id))

    @classmethod
    def of_every_model(cls, connection: Connection) -> list[tuple[ModelView, "Lanes"]]:
        views, own = models.every(connection), defaultdict[int, list[Lane]](list)
        for lane in lanes.every(connection):
            own[lane.model_id].append(lane)
        return [(view, cls(own[view.model.id])) for view in views]

    @property
    def leading(self) -> Lane:
        """The one that has learned the newest labels."""
        return self.interim or self.champion

    @property
    def rebuilding(self) -> bool:
        return self.champion.position < self.champion.replay_until
