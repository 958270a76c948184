"""Plain WAV. Libraries fall short on a live pipe, on joined files, and on stale sizes."""

import dataclasses
import io
import re
import struct
import sys
from collections.abc import Iterable, Iterator

import numpy as np
import soundfile

from rtspk.audio.convert import Block
from rtspk.audio.lookahead import Lookahead

WIDTHS = {  # bytes a sample, by libsndfile's name for the encoding
    "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4,
    "FLOAT": 4, "DOUBLE": 8, "ULAW": 1, "ALAW": 1,
}  # fmt: skip
START = re.compile(rb"R(IFF|IFX|F64).{4}WAVE", re.DOTALL)
_MAY_START = re.compile(rb"R(?:IF[FX]|F64|(?:IF?|F6?)?\Z)")  # the rest may not have arrived
_ENCODINGS = {  # by format tag and width
    (1, 1): "PCM_U8", (1, 2): "PCM_16", (1, 3): "PCM_24", (1, 4): "PCM_32",
    (3, 4): "FLOAT", (3, 8): "DOUBLE", (6, 1): "ALAW", (7, 1): "ULAW",
}  # fmt: skip
_EXTENSIBLE = 0xFFFE
_METADATA = {  # a tag, or a chunk's name and a size under 16 MiB
    "LITTLE": re.compile(rb"ID3|TAG|[\w ]{4}...\0", re.DOTALL),
    "BIG": re.compile(rb"ID3|TAG|[\w ]{4}\0"),
}
_LARGEST_HEADER = 1 << 24


@dataclasses.dataclass(frozen=True)
class Pcm:
    """How samples lie in a run of bytes. `size` is their length, if a header claims one."""

    rate: int
    channels: int = 1
    encoding: str = "PCM_16"  # one of WIDTHS
    endian: str = "LITTLE"
    size: int = sys.maxsize

    @property
    def frame(self) -> int:
        return self.channels * WIDTHS[self.encoding]


def header(source: Lookahead) -> Pcm | None:
    """Read up to the first sample. If this is not a whole header of plain PCM, read nothing."""
    if not (start := START.match(source.peek(12))):
        return None
    order, endian = (">", "BIG") if start[1] == b"IFX" else ("<", "LITTLE")
    place, chunks = 12, {}
    while True:
        if place > _LARGEST_HEADER or len(head := source.peek(place + 8)) < place + 8:
            return None
        name, size = struct.unpack_from(f"{order}4sI", head, place)
        place += 8
        if name == b"data":
            break
        chunks[name] = slice(place, place + size)
        place += size + size % 2
    form, long_sizes = (head[chunks.get(name, slice(0))] for name in (b"fmt ", b"ds64"))
    if len(form) < 16:
        return None
    tag, channels, rate, _, frame, bits = struct.unpack_from(f"{order}HHIIHH", form)
    if tag == _EXTENSIBLE and len(form) >= 28:
        tag = struct.unpack_from(f"{order}I", form, 24)[0]
    width = (bits + 7) // 8
    if not (encoding := _ENCODINGS.get((tag, width))) or not frame == width * channels > 0:
        return None
    source.read(place)
    return Pcm(rate, channels, encoding, endian, int.from_bytes(long_sizes[8:16], "little") or size)


def blocks(source: Lookahead, pcm: Pcm | None) -> Iterator[Block]:
    """The audio that starts here, and that of each WAV joined to it, as soon as it arrives."""
    while pcm:
        yield from _decode(_samples(source, pcm), pcm)
        pcm = header(source)


def _samples(source: Lookahead, pcm: Pcm) -> Iterator[bytes]:
    """The bytes of one WAV's audio. The metadata after them is passed over.

    A recorder that was cut off leaves a size of 0, or the size when it last wrote the header.
    """
    yield from _part(source, pcm.size)
    after = source.peek(9)[:9]
    after = after.removeprefix(b"\0") if pcm.size % 2 else after
    ended = len(after) < 8 or _METADATA[pcm.endian].match(after) or _MAY_START.match(after)
    yield from (content for content in _part(source) if not ended)


def _part(source: Lookahead, most: int = sys.maxsize) -> Iterator[bytes]:
    """Up to this many bytes, stopping where another WAV starts."""
    while most and (ahead := source.peek()):
        if _MAY_START.match(ahead) and START.match(source.peek(12)):
            return
        doubt = _MAY_START.search(ahead, 1)
        content = source.read(min(most, doubt.start() if doubt else len(ahead)))
        most -= len(content)
        yield content


def _decode(contents: Iterable[bytes], pcm: Pcm) -> Iterator[Block]:
    pending = b""
    for content in contents:
        pending += content
        if whole := len(pending) - len(pending) % pcm.frame:
            yield pcm.rate, _frames(pending[:whole], pcm)
            pending = pending[whole:]


def _frames(content: bytes, pcm: Pcm) -> np.ndarray:
    if (pcm.encoding, pcm.endian) == ("PCM_16", "LITTLE"):  # the usual case, several times faster
        return np.frombuffer(content, "<i2").reshape(-1, pcm.channels) * np.float32(2**-15)
    return soundfile.read(
        io.BytesIO(content), dtype="float32", always_2d=True, format="RAW",
        samplerate=pcm.rate, channels=pcm.channels, subtype=pcm.encoding, endian=pcm.endian,
    )[0]  # fmt: skip
