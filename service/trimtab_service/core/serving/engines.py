"""Loading the version that predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from trimtab.base.config import ModelConfig
from trimtab.base.errors import SnapshotError
from trimtab.engine.engine import Engine
from trimtab.engine.predictor import Predictor
from trimtab.feed.intake import features_of
from trimtab_service.core.service import Service
from trimtab_service.core.serving.versions import settings_of
from trimtab_service.storage import snapshots, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model, parse_config

# Python objects take room that the arrays' bytes do not show.
OBJECT_OVERHEAD = 32_000


@dataclass(frozen=True)
class Served:
    version: int
    engine: Engine
    predictor: Predictor

    @property
    def dead_time_rows(self) -> int:
        return dead_time_rows(self.engine, self.predictor)

    @cached_property
    def inputs(self) -> str:
        """Differs between versions that need other things remembered of the rows before."""
        settings = self.engine.config.model_dump_json(include={"algorithm", "derived"})
        return repr((self.predictor.tags, settings))


def dead_time_rows(engine: Engine, predictor: Predictor) -> int:
    return 0 if predictor.model is None else engine.adapter.dead_time_rows(predictor.model)


@lru_cache(maxsize=2048)
def _engine(config: str, features: tuple[str, ...]) -> Engine:
    return Engine(parse_config(config), features)


def engine_for(config: ModelConfig, feed_tags: Sequence[str]) -> Engine:
    return _engine(config.model_dump_json(), features_of(config, tuple(feed_tags)))


@lru_cache(maxsize=2048)
def unfitted(config: str, feed_tags: tuple[str, ...]) -> Served:
    engine = engine_for(parse_config(config), feed_tags)
    return Served(0, engine, engine.start().predictor)


def served(service: Service, connection: Connection, model: Model, version: int) -> Served:
    """A model's version, loaded once by each process, and again once it has been rebuilt. Ids are never reused."""
    known: tuple[object, Served] | None = service.loaded.get(("served", model.id))
    key = model.config, model.stats.rebuilds
    if known is not None and known[0] == key and known[1].version == version:
        return known[1]
    loaded, size = load_version(service, connection, model, version)
    service.loaded.put(("served", model.id), (key, loaded), size + OBJECT_OVERHEAD)
    return loaded


def load_version(service: Service, connection: Connection, model: Model, version: int) -> tuple[Served, int]:
    """Also gives its size."""
    stored = versions.find(connection, model.id, version)
    if stored is None or stored.snapshot is None:
        raise SnapshotError(f"Version {version} has no stored state.")
    # The engine comes first: making it imports the records that the snapshot names.
    engine = engine_for(settings_of(stored, model.settings), ())
    predictor = snapshots.load(connection, service.cache, model.id, stored.snapshot)
    return Served(version, engine, predictor), stored.snapshot["size"]
