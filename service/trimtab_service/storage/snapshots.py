"""States in SQL, as parts that are named by their SHA-256 and shared between a model's snapshots."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, select

from trimtab.base import snapshot
from trimtab.base.errors import SnapshotError
from trimtab_service.storage import sql
from trimtab_service.storage.cache import SnapshotCache
from trimtab_service.storage.schema import checkpoints, lanes, parts, versions
from trimtab_service.storage.stats import Manifest

_NAMED = select(parts.c.digest, parts.c.data).where(
    parts.c.model_id == bindparam("model"), parts.c.digest.in_(bindparam("names", expanding=True))
)


def names_in(manifest: Manifest) -> set[str]:
    return {manifest["root"], *manifest["parts"]}


def prepare(state: object, stored: Collection[str]) -> tuple[Manifest, dict[str, bytes]]:
    """A state's manifest, and the bytes of those of its parts that are not among `stored`."""
    packed = snapshot.pack(state)
    root = snapshot.digest(packed.root)
    new = {name: make() for name, make in packed.parts.items() if name not in stored} | {root: packed.root}
    return Manifest(root=root, parts=list(packed.parts), size=packed.size), new


def save(connection: Connection, model: int, blobs: Mapping[str, bytes]) -> None:
    # Replacing mends a part that has been damaged.
    rows = [{"model_id": model, "digest": name, "data": blobs[name]} for name in sorted(blobs)]
    sql.add(connection, parts, rows, replace=True)


def store(connection: Connection, model: int, state: object) -> Manifest:
    manifest, blobs = prepare(state, ())
    save(connection, model, blobs)
    return manifest


def load(connection: Connection, cache: SnapshotCache, model: int, manifest: Manifest) -> Any:
    wanted = [name for name in names_in(manifest) if not snapshot.in_memory(name)]
    found = cache.get(model, wanted)
    absent = [name for name in wanted if name not in found]
    found |= _stored(connection, model, absent)

    def part(name: str) -> bytes | None:
        return found.get(name) or _stored(connection, model, [name]).get(name)

    return snapshot.unpack(_root(found, manifest), part)


def read(connection: Connection, model: int, manifest: Manifest) -> Any:
    """As plain data, whichever release wrote it."""
    found = _stored(connection, model, list(names_in(manifest)))
    return snapshot.read(_root(found, manifest), found.get)


def holds_pickle(connection: Connection, model: int) -> bool:
    return any(is_pickled(connection, model, manifest) for manifest in _in_use(connection, model))


def is_pickled(connection: Connection, model: int, manifest: Manifest) -> bool:
    try:
        return snapshot.holds_pickle(_root(_stored(connection, model, [manifest["root"]]), manifest))
    except SnapshotError:
        # What cannot be read cannot be unpickled either.
        return False


def _root(found: Mapping[str, bytes], manifest: Manifest) -> bytes:
    root = found.get(manifest["root"])
    if root is None or snapshot.digest(root) != manifest["root"]:
        raise SnapshotError("The snapshot is missing or does not match its SHA-256.")
    return root


def _stored(connection: Connection, model: int, names: list[str]) -> dict[str, bytes]:
    found = (connection.execute(_NAMED, {"model": model, "names": piece}) for piece in sql.chunks(names))
    return {name: bytes(data) for rows in found for name, data in rows}


def _in_use(connection: Connection, model: int) -> list[Manifest]:
    saved = select(checkpoints.c.snapshot).join_from(checkpoints, lanes).where(lanes.c.model_id == model)
    served = select(versions.c.snapshot).where(versions.c.model_id == model, versions.c.snapshot.is_not(None))
    return [manifest for query in (saved, served) for manifest in connection.execute(query).scalars()]


def drop_unused(connection: Connection, model: int) -> None:
    """Call this while no worker can commit to the model."""
    used = {name for manifest in _in_use(connection, model) for name in names_in(manifest)}
    stored = connection.execute(select(parts.c.digest).where(parts.c.model_id == model)).scalars()
    sql.remove_among(connection, parts, "digest", [name for name in stored if name not in used], model_id=model)
