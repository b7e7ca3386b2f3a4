"""Values and arrays to bytes: a mark, the length of a JSON header, the header, and the arrays column by column."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import zstandard

from trimtab.base.errors import SnapshotError
from trimtab_service.storage.rows import decimals

Item = dict[str, Any]
_PLAIN, _SEALED = b"p", b"z"
_MOST_BYTES = 2**30


def encode(items: Sequence[Mapping[str, Any]], sealed: bool) -> bytes:
    header, buffers = [], []
    for item in items:
        described = dict(item)
        for name, value in item.items():
            if sealed and isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == float and value.size:
                digits, steps = decimals.pack(value)
                described[name] = {"decimals": digits, "rows": len(value)}
                buffers.append(steps)
            elif isinstance(value, np.ndarray):
                described[name] = {"type": value.dtype.str, "shape": value.shape}
                # A tag's readings are more like each other than a row's are, so they compress better together.
                buffers.append(value.tobytes("F"))
            elif isinstance(value, float) and not math.isfinite(value):
                described[name] = {"float": repr(float(value))}
        header.append(described)
    text = orjson.dumps(header, option=orjson.OPT_SERIALIZE_NUMPY)
    body = b"".join([len(text).to_bytes(4), text, *buffers])
    return packed(body) if sealed else _PLAIN + body


def packed(body: bytes) -> bytes:
    return _SEALED + zstandard.ZstdCompressor(write_checksum=True).compress(body)


def unpacked(data: bytes) -> bytes:
    if not is_sealed(data):
        return data[1:]
    if zstandard.frame_content_size(data[1:]) > _MOST_BYTES:
        raise ValueError("they claim more room than any can take")
    return zstandard.decompress(data[1:])


def is_sealed(data: bytes) -> bool:
    return data[:1] == _SEALED


def decode(data: bytes) -> list[Item]:
    try:
        body = unpacked(data)
        offset = 4 + int.from_bytes(body[:4])
        items: list[Item] = orjson.loads(body[4:offset])
        for item in items:
            for name, value in item.items():
                if isinstance(value, list):
                    item[name] = tuple(value)
                elif isinstance(value, dict) and "float" in value:
                    item[name] = float(value["float"])
                elif isinstance(value, dict) and "decimals" in value:
                    item[name] = decimals.unpack(value["decimals"], value["rows"], body, offset)
                    offset += 2 * item[name].nbytes
                elif isinstance(value, dict):
                    item[name] = np.ndarray(value["shape"], value["type"], body, offset, order="F").copy()
                    offset += item[name].nbytes
    except (zstandard.ZstdError, ValueError, TypeError) as error:
        raise SnapshotError(f"Stored rows are damaged: {error}. Restore a backup.") from error
    return items
