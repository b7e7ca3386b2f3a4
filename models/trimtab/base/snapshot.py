"""States to bytes and back.

A state is a tree of records, tuples, dicts, scalars and arrays. It is stored as a JSON tree beside its arrays, in a
safetensors container, so equal states give equal bytes and loading runs no code. The one exception is `Foreign`.

`pack` puts each large array in a part of its own, named by its SHA-256. States never change their arrays, so a store
that already has a part need not write it again.

`read` gives any release's snapshot as plain data, in which a record is a dict with its name under `RECORD`.
"""

import hashlib
import math
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import metadata
from typing import Any, TypeVar, dataclass_transform

import numpy as np
import orjson
import safetensors.numpy
from numpy.typing import NDArray

from trimtab.base.errors import SnapshotError

FORMAT = 1
LEARNED_FORMAT = 3
"""Raise it in a release that changes what a model learns, or how that is stored. Older state is then rebuilt."""
RECORD, PICKLE = "@", "(pickle)"
Plain = dict[str, Any]
_PART_BYTES = 8192
_PLAIN = frozenset({type(None), bool, int, str})

_Record = TypeVar("_Record")
_classes: dict[str, type] = {}
_layouts: dict[type, tuple[str, tuple[str, ...]]] = {}
_part_names: dict[int, tuple[weakref.ref[Any], str]] = {}
_live_parts: weakref.WeakValueDictionary[str, NDArray[Any]] = weakref.WeakValueDictionary()


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(name: str) -> Callable[[type[_Record]], type[_Record]]:
    """Make a class an immutable, storable state.

    `name` and the field names are written into snapshots. Give any later field a default, or stored states are lost.
    """

    def register(cls: type[_Record]) -> type[_Record]:
        made: Any = dataclass(frozen=True, eq=False)(cls)
        taken = _classes.get(name)
        if taken is not None and taken.__qualname__ != cls.__qualname__:
            raise TypeError(f"The record name {name!r} already belongs to {taken.__qualname__}.")
        _classes[name] = made
        _layouts[made] = (name, tuple(item.name for item in fields(made)))
        return cls

    return register


@dataclass(frozen=True, eq=False)
class Foreign:
    """An object of another library, such as a River tree. It is pickled, and loads only under the same version."""

    value: Any
    library: str


class ForeignError(SnapshotError):
    def __init__(self, library: str) -> None:
        super().__init__(f"It holds a pickled object of {library}, which is not allowed here.")
        self.library = library


@dataclass(frozen=True)
class Packed:
    """A state as a root and the parts that it names. A part's bytes are made only when asked for."""

    root: bytes
    parts: Mapping[str, Callable[[], bytes]]
    size: int


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def dumps(state: object, *, foreign: bool = True) -> bytes:
    """The whole state as one byte string. Without `foreign`, a state that needs a pickle is refused."""
    return _Encoder(split=False, foreign=foreign).finish(state).root


def loads(data: bytes, *, foreign: bool = False) -> Any:
    """The inverse of `dumps`. Allow `foreign` only for bytes that you stored yourself: such a learner is a pickle."""
    return unpack(data, lambda name: None, foreign=foreign)


def pack(state: object) -> Packed:
    return _Encoder(split=True).finish(state)


def unpack(root: bytes, part: Callable[[str], bytes | None], *, foreign: bool = True) -> Any:
    """Rebuild a state. A part that is missing or does not match its name is never loaded."""
    arrays, tree = _opened(root)
    return _Decoder(arrays, part, foreign).decode(tree)


def read(root: bytes, part: Callable[[str], bytes | None] = lambda name: None) -> Any:
    """A state as plain data, which needs none of its classes. A pickle is only named. `dumps` takes the result."""
    arrays, tree = _opened(root)
    return _PlainDecoder(arrays, part, foreign=False).decode(tree)


def holds_pickle(root: bytes) -> bool:
    return any("pickle" in node for node in _dicts(_opened(root)[1]))


def find(plain: Any, name: str) -> Plain | None:
    """The first record with this name in some plain data."""
    return next((node for node in _dicts(plain) if node.get(RECORD) == name), None)


def revive(plain: Any) -> Any:
    """Plain data as today's records of the same names, without the fields that those no longer have."""
    if isinstance(plain, tuple):
        return tuple(map(revive, plain))
    if not isinstance(plain, dict):
        return plain
    if RECORD not in plain:
        return {key: revive(item) for key, item in plain.items()}
    known = _layouts[_class_of(plain[RECORD])][1]
    return _built(plain[RECORD], {key: revive(item) for key, item in plain.items() if key in known})


def _dicts(node: Any) -> Iterator[Plain]:
    if isinstance(node, dict):
        yield node
    for item in node.values() if isinstance(node, dict) else node if isinstance(node, tuple | list) else ():
        yield from _dicts(item)


def _class_of(name: str) -> type:
    if name not in _classes:
        raise SnapshotError(f"The snapshot holds a {name!r}, which is not installed.")
    return _classes[name]


def _built(name: str, values: Plain) -> Any:
    try:
        return _class_of(name)(**values)
    except TypeError as error:
        raise SnapshotError(f"The snapshot's {name!r} has other fields than this release's: {error}.") from error


def _opened(root: bytes) -> tuple[dict[str, NDArray[Any]], Any]:
    try:
        arrays = safetensors.numpy.load(root)
        header = orjson.loads(arrays.pop("tree").tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise SnapshotError(f"The snapshot is damaged: {error}") from error
    if header["format"] > FORMAT:
        raise SnapshotError(f"The snapshot has format {header['format']}; this release reads up to {FORMAT}.")
    return arrays, header["state"]


def in_memory(part: str) -> bool:
    """Whether a state in this process already holds the part, so that loading will not ask for it."""
    return part in _live_parts


@cache
def _library_version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "none"


def _part_bytes(array: NDArray[Any]) -> bytes:
    return safetensors.numpy.save({"array": np.ascontiguousarray(array)})


def _remember(array: NDArray[Any], name: str) -> None:
    key = id(array)
    if array.flags.c_contiguous:
        _live_parts[name] = array
    _part_names[key] = (weakref.ref(array, lambda _: _part_names.pop(key, None)), name)


class _PlainRecord(dict[str, Any]):
    pass


class _Encoder:
    def __init__(self, split: bool, foreign: bool = True) -> None:
        self.split, self.foreign = split, foreign
        self.arrays: dict[str, NDArray[Any]] = {}
        self.keys: dict[tuple[str, tuple[int, ...], bytes], str] = {}
        self.parts: dict[str, Callable[[], bytes]] = {}
        self.part_bytes = 0

    def finish(self, state: object) -> Packed:
        tree = orjson.dumps({"format": FORMAT, "state": self.encode(state)})
        root = safetensors.numpy.save({**self.arrays, "tree": np.frombuffer(tree, np.uint8)})
        return Packed(root, self.parts, len(root) + self.part_bytes)

    def encode(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if isinstance(value, np.ndarray):
            return self.encode_array(value)
        if isinstance(value, tuple):
            return [self.encode(item) for item in value]
        if layout := _layouts.get(type(value)):
            return {"record": layout[0], "fields": {name: self.encode(getattr(value, name)) for name in layout[1]}}
        if isinstance(value, _PlainRecord):
            named = {key: self.encode(item) for key, item in value.items() if key != RECORD}
            return {"record": value[RECORD], "fields": named}
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, Foreign):
            if not self.foreign:
                raise ForeignError(value.library)
            pickled = np.frombuffer(pickle.dumps(value.value, protocol=5), np.uint8)
            version = _library_version(value.library)
            return {"pickle": self.encode_array(pickled), "library": value.library, "version": version}
        raise TypeError(f"A state cannot hold {type(value).__name__}: use records, tuples, dicts, scalars and arrays.")

    def encode_array(self, array: NDArray[Any]) -> dict[str, str]:
        if self.split and array.nbytes >= _PART_BYTES:
            if id(array) not in _part_names:
                _remember(array, digest(_part_bytes(array)))
            name = _part_names[id(array)][1]
            self.part_bytes += 0 if name in self.parts else array.nbytes
            self.parts[name] = lambda: _part_bytes(array)
            return {"part": name}
        key = self.keys.setdefault((array.dtype.str, array.shape, array.tobytes()), str(len(self.keys)))
        # safetensors silently scrambles an array that is not C-ordered.
        self.arrays[key] = np.asarray(array, order="C")
        return {"array": key}


class _Decoder:
    def __init__(self, arrays: dict[str, NDArray[Any]], part: Callable[[str], bytes | None], foreign: bool) -> None:
        self.arrays = arrays
        self.part = part
        self.foreign = foreign

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(self.decode(item) for item in node)
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return self.arrays[node["array"]]
        if "record" in node:
            return self.decode_record(node["record"], self.decode_items(node["fields"].items()))
        if "part" in node:
            return self.decode_part(node["part"])
        if "dict" in node:
            return self.decode_items(node["dict"].items())
        if "float" in node:
            return float(node["float"])
        return self.decode_pickle(node)

    def decode_record(self, name: str, values: Plain) -> Any:
        return _built(name, values)

    def decode_pickle(self, node: Plain) -> Any:
        if not self.foreign:
            raise ForeignError(str(node.get("library"))[:40])
        library, installed = node["library"], _library_version(node["library"])
        if node["version"] != installed:
            raise SnapshotError(f"The snapshot was made with {library} {node['version']}; this is {installed}.")
        return Foreign(pickle.loads(self.decode(node["pickle"]).tobytes()), library)

    def decode_items(self, items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        return {key: self.decode(item) for key, item in items}

    def decode_part(self, name: str) -> NDArray[Any]:
        if name not in self.arrays and (live := _live_parts.get(name)) is not None:
            self.arrays[name] = live
        if name not in self.arrays:
            data = self.part(name)
            if data is None or digest(data) != name:
                raise SnapshotError(f"Part {name[:12]} of the snapshot is missing or does not match its SHA-256.")
            self.arrays[name] = safetensors.numpy.load(data)["array"]
            _remember(self.arrays[name], name)
        return self.arrays[name]


class _PlainDecoder(_Decoder):
    def decode_record(self, name: str, values: Plain) -> Any:
        return _PlainRecord({RECORD: name, **values})

    def decode_pickle(self, node: Plain) -> Any:
        return _PlainRecord({RECORD: PICKLE})
