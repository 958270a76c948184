"""Audio files and pipes, as people have them."""

import contextlib
import io
import logging
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from rtspk.audio import wav
from rtspk.audio.convert import Block
from rtspk.audio.lookahead import Lookahead
from rtspk.audio.stream import Stream
from rtspk.audio.wav import Pcm
from rtspk.errors import InputError

log = logging.getLogger(__name__)
_TAGS = 1 << 14  # bytes that may well follow the audio
_SUFFIXES = re.compile(
    r"\.(wave?|w64|rf64|bwf|flac|og[agv]|opus|spx|mp[234]|mpe?g|m4[abrv]|aac|3g[ap2]|amr|awb|web[am]"
    r"|mk[av]|mov|qta|avi|m2?ts|flv|wm[av]|aif[cf]?|au|caf|sph|ac3|ape|wv)\Z",
    re.IGNORECASE,
)
_MAGIC = re.compile(  # how the usual formats start; the brands that are left out are pictures
    rb"R(IFF|IFX|F64).{4}WAVE|fLaC|OggS|ID3[\2-\4]|\xff.{12,40}(Xing|Info)|#!AMR|caff|FORM.{4}AIF"
    rb"|\x1a\x45\xdf\xa3|.{4}ftyp(?!hei|mif|avi)",
    re.DOTALL,
)
_LITTER = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")

FilePath = str | os.PathLike[str]


def stream(source: FilePath | BinaryIO, raw: Pcm | None = None, name: str | None = None) -> Stream:
    """Open a path, or a binary file or pipe, which stays open. With no header it is read as `raw`.

    A file that can seek is read from its start.
    """
    file: Any = source
    is_path = isinstance(source, str | os.PathLike)
    name = name or (os.fspath(file) if is_path else _name(file))
    with contextlib.ExitStack() as stack, _explained(name):
        if is_path:
            file = stack.enter_context(open(file, "rb"))
        size = 0
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0, os.SEEK_END)
            size = file.tell()
            file.seek(0)
        ahead = Lookahead(file)
        if pcm := wav.header(ahead) or (None if _MAGIC.match(ahead.peek()) else raw):
            blocks = _to_the_end(wav.blocks(ahead, pcm), ahead, name)
            return Stream(name, pcm.rate, blocks, size // pcm.frame, stack)
        if not ahead.peek():
            raise InputError(f"{name}: it is empty; record or copy it again")
        from rtspk.audio.coded import Decoder

        if size:
            file.seek(0)
        elif re.match(rb".{4}ftyp|caff", ahead.peek(), re.DOTALL):  # their index may come last
            file = io.BytesIO(ahead.read(len(ahead.peek())) + file.read())
        else:
            file = ahead
        decoder = Decoder(file, name, stack)
        blocks = _to_the_end(decoder.blocks(), file, name, max(_TAGS, size // 10))
        return Stream(name, decoder.rate, blocks, round(decoder.seconds * decoder.rate), stack)


def read(path: FilePath) -> tuple[np.ndarray, int]:
    """A whole file as mono float32, and its rate."""
    blocks = stream(path)
    return np.concatenate([np.zeros(0, np.float32), *blocks]), blocks.rate


def find(folder: FilePath) -> list[Path]:
    """The audio and video files in and below a folder, in order.

    Other files are named in a warning, unless they are hidden, or are documents or pictures.
    """
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders[:] = names[:] = []
        seen.add(real)
        folders[:] = sorted(name for name in folders if not hidden(name))
        found += [Path(parent, name) for name in names if not hidden(name)]
    audio = set(filter(is_audio, found))
    if odd := sorted(path.name for path in found if path not in audio and not _is_document(path)):
        shown = ", ".join(map(repr, odd[:5])) + (f" and {len(odd) - 5} more" if odd[5:] else "")
        log.warning("%r: not known as audio, and passed over: %s", os.fspath(folder), shown)
    return sorted(audio)


def is_audio(path: FilePath) -> bool:
    """By its suffix, or else by how it starts."""
    if _SUFFIXES.search(os.fspath(path)):
        return True
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return bool(_MAGIC.match(file.read(64)))
    return False


def hidden(name: str) -> bool:
    """Whether a file or folder is the litter of a file manager, an archiver or a NAS."""
    return (name.startswith(".") and name != "..") or name in _LITTER


def _is_document(path: Path) -> bool:
    return bool(re.match("text/|image/|.*/(json|pdf|xml)", mimetypes.guess_type(path)[0] or ""))


def _name(file: object) -> str:
    name = getattr(file, "name", None)  # a number, for a descriptor
    return name if isinstance(name, str) else "the open file"


def _to_the_end(blocks: Iterable[Block], file: Any, name: str, spare: int = 0) -> Iterator[Block]:
    """The blocks, and a warning if more than `spare` bytes of the file come after them."""
    with _explained(name):
        yield from blocks
        while spare >= 0 and (rest := file.read(_TAGS)):
            spare -= len(rest)
    if spare < 0:
        log.warning("%r: only its first part can be read; give each part as a file", name)


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except IsADirectoryError:
        raise InputError(f"{name}: it is a folder; name the audio files in it") from None
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{name}: {cause}; check the path and its permissions") from None


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}; check the path and its permissions")
