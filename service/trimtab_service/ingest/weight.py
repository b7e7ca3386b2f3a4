"""Whether a body is sure to be cheap to read, from its bytes alone."""

import zlib

LIGHT_BYTES = 2**20
_GZIP = b"\x1f\x8b"
# xlsx, xls and Parquet: a few bytes of these can stand for any amount of data.
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def is_light(data: bytes) -> bool:
    if len(data) <= LIGHT_BYTES and data.startswith(_GZIP):
        stream = zlib.decompressobj(wbits=31)
        try:
            data = stream.decompress(data, LIGHT_BYTES + 1)
        except zlib.error:
            return True  # Its reader will get no further.
        if stream.unused_data:
            return False
    return len(data) <= LIGHT_BYTES and not data.startswith(_PACKED)
