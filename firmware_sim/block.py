"""The enrolled voices as one block of bytes, which is `voices.bin`. c/block.c reads it.

It is a head, a record for each voice, one for each stored point, and the members' names. All is
little-endian, and its length is a multiple of four.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.tracking.tracker import Rules

MAGIC, VERSION = b"rtsv", 2
_PAIRS = ("clip", "live")
HEAD = np.dtype(
    [("magic", "S4")]
    + [(name, "<u4") for name in ("version", "checksum", "size", "model")]
    + [(name, "<i4") for name in ("voices", "members", "points")]
    + [(name, "<f4", 2) for name in _PAIRS]
    + [("prior", "<f4")]
)
_CHECKED = 12  # the checksum covers the bytes from this one on


def pack(model: int, names: Sequence[str], rules: Rules, voices: Arrays, points: Arrays) -> bytes:
    """`voices` and `points` have an array for each field of their records, in the C's order.

    A voice's record begins with the rules' gain and offset.
    """
    line = {"line": np.tile([*rules.gain, *rules.offset], (len(voices["bias"]), 1)).astype(float)}
    body = _records(line | voices) + _records(points)
    body += b"".join(encode(name) + b"\0" for name in names)
    body += bytes(-len(body) % 4)
    fields = {"magic": MAGIC, "version": VERSION, "size": HEAD.itemsize + len(body)}
    fields |= {"model": model, "voices": len(voices["bias"]), "members": len(names)}
    fields |= {"points": len(points.get("owners", ()))}
    head = np.zeros((), HEAD)
    for name, value in (fields | {n: getattr(rules, n) for n in (*_PAIRS, "prior")}).items():
        head[name] = value
    head["checksum"] = zlib.crc32(head.tobytes()[_CHECKED:] + body)
    return head.tobytes() + body


def voice_bytes(voices: Arrays) -> int:
    """The length of one voice's record."""
    return 4 * (4 + sum(math.prod(field.shape[1:]) for field in voices.values()))


def encode(name: str) -> bytes:
    """In UTF-8, but with C0 80 for a zero, which would end the string."""
    return name.encode().replace(b"\0", b"\xc0\x80")


def _records(fields: Arrays) -> bytes:
    words = [x.astype(f"<{x.dtype.kind}4").view("<u4") for x in fields.values()]
    return np.column_stack(words).tobytes() if words else b""
