"""Loading the version that predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection

from trimtab.config import ModelConfig
from trimtab.engine.engine import Engine
from trimtab.engine.predictor import Predictor
from trimtab.errors import SnapshotError
from trimtab_service.core.model import parse_config
from trimtab_service.core.service import Service
from trimtab_service.storage import schema, snapshots, sql

# Python objects take room that the arrays' bytes do not show.
OBJECT_OVERHEAD = 32_000


@dataclass(frozen=True)
class Served:
    version: int
    engine: Engine
    predictor: Predictor


@lru_cache(maxsize=2048)
def _engine(config: str, tags: tuple[str, ...]) -> Engine:
    return Engine(parse_config(config), tags)


def engine_for(config: ModelConfig, tags: Sequence[str]) -> Engine:
    return _engine(config.model_dump_json(), config.features or tuple(tags))


def unfitted(config: ModelConfig, tags: Sequence[str]) -> Served:
    engine = engine_for(config, tags)
    return Served(0, engine, Predictor(engine.tags))


def served(service: Service, connection: Connection, model_id: int, version: int) -> Served:
    """A model's version, loaded once by each process. Ids are never reused, so it cannot go stale."""
    found: Served | None = service.loaded.get(("served", model_id))
    if found is None or found.version != version:
        found, size = load_version(service, connection, model_id, version)
        service.loaded.put(("served", model_id), found, size + OBJECT_OVERHEAD)
    return found


def load_version(service: Service, connection: Connection, model_id: int, version: int) -> tuple[Served, int]:
    row = sql.find_one(connection, schema.versions, model_id=model_id, version=version)
    if row is None or not row.restorable:
        raise SnapshotError(f"Version {version} is no longer stored.")
    config = parse_config(row.config)
    # The engine comes first: making it imports the records that the snapshot names.
    engine = engine_for(config, ())
    predictor = snapshots.load(connection, service.cache, model_id, row.snapshot)
    return Served(version, engine, predictor), row.snapshot["size"]
