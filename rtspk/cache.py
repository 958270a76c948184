"""Fitted arrays as bytes, with a checksum."""

import zlib

import msgspec
import numpy as np

_Packed = dict[str, tuple[str, list[int], memoryview]]


def pack(arrays: dict[str, np.ndarray]) -> bytes:
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    body = msgspec.msgpack.encode(
        {name: (array.dtype.str, array.shape, array.tobytes()) for name, array in arrays.items()}
    )
    return zlib.crc32(body).to_bytes(4) + body


def unpack(content: bytes) -> dict[str, np.ndarray] | None:
    """None if the content is damaged."""
    body = memoryview(content)[4:]
    if not body or zlib.crc32(body).to_bytes(4) != content[:4]:
        return None
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in msgspec.msgpack.decode(body, type=_Packed).items()
    }
