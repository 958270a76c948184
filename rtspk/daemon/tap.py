"""An input's live audio, from the daemon to `rtspk enroll --source`.

The command makes a named pipe in the store's folder, which shows that it may change the store. The
daemon opens the pipe and removes its name. No audio reaches the disk on the way.
"""

import contextlib
import functools
import logging
import os
import queue
import select
import stat
import struct
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from rtspk.daemon.labels import slug
from rtspk.errors import InputError, RtspkError

log = logging.getLogger(__name__)
LONGEST = 600.0  # seconds by the clock
MOST_AUDIO = 300.0  # seconds
ANSWER = 2.0  # seconds that the daemon may take to open the pipe
QUIET = 120.0  # seconds without audio, after which the command stops waiting
_HEADER = struct.Struct("II?")


class Piece(NamedTuple):
    samples: np.ndarray  # mono float32
    rate: int
    whole: bool  # it is a command, and not a block of a stream


class Tap:
    """The daemon's end. Nothing here waits for the command."""

    def __init__(self, source: str, commands: bool) -> None:
        self._source, self._commands = source, commands
        self._pieces: queue.SimpleQueue[Piece | None] | None = None
        self._until = self._left = 0.0

    @property
    def open(self) -> bool:
        return self._pieces is not None

    def tend(self, store: Path) -> None:
        """Answer a request from the store's owner, and end one that has run its time."""
        if time.monotonic() > self._until:
            self.close()
        if not os.access(path := _path(store, self._source), os.F_OK):
            return
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            pipe = stack.enter_context(open(descriptor, "wb"))
            found = os.fstat(descriptor)
            if (found.st_mode, found.st_uid) == (stat.S_IFIFO | 0o600, store.stat().st_uid):
                path.unlink()  # only one daemon can
                os.set_blocking(descriptor, True)
                stack.pop_all()
                self._begin(pipe)

    def write(self, samples: np.ndarray, rate: int) -> None:
        if pieces := self._pieces:
            pieces.put(Piece(samples, rate, self._commands))
            self._left -= len(samples) / rate
            if self._left <= 0:
                self.close()

    def close(self) -> None:
        if pieces := self._pieces:
            self._pieces = None
            pieces.put(None)

    def _begin(self, pipe: BinaryIO) -> None:
        def send() -> None:
            with contextlib.suppress(OSError), pipe:
                while piece := pieces.get():
                    pipe.write(_HEADER.pack(len(piece.samples), piece.rate, piece.whole))
                    pipe.write(piece.samples.tobytes())
                    pipe.flush()
            if self._pieces is pieces:
                self._pieces = None

        self.close()
        log.info("%r: passing its audio to `rtspk enroll`", self._source)
        self._until, self._left = time.monotonic() + LONGEST, MOST_AUDIO
        pieces: queue.SimpleQueue[Piece | None] = queue.SimpleQueue()
        self._pieces = pieces
        self.write(np.zeros(0, np.float32), 1)  # so that the command knows what to ask for
        threading.Thread(target=send, name="tap", daemon=True).start()


def listen(store: Path, source: str) -> Generator[Piece, None, None]:
    """The command's end. The first piece is empty, and comes as soon as the daemon has answered."""
    store.mkdir(0o700, parents=True, exist_ok=True)
    if store.stat().st_uid != os.geteuid():
        raise InputError(f"only the owner of {store} can enrol through the daemon")
    path = _path(store, source)
    path.unlink(missing_ok=True)
    os.mkfifo(path, 0o600)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:
        try:
            end = time.monotonic() + ANSWER
            while path.exists():
                if time.monotonic() > end:
                    raise RtspkError(
                        f"no daemon that uses {store} has an input named {source!r}; "
                        "start `rtspk run`, and see `rtspk status` for the names"
                    )
                time.sleep(0.05)
        finally:
            path.unlink(missing_ok=True)

        def read(size: int) -> bytearray:
            data = bytearray()
            while len(data) < size:
                ready = select.select([pipe], [], [], QUIET)[0]
                if not (more := ready and pipe.read(size - len(data))):
                    raise EOFError
                data += more
            return data

        with contextlib.suppress(EOFError):
            while True:
                count, rate, whole = _HEADER.unpack(read(_HEADER.size))
                yield Piece(np.frombuffer(read(4 * count), np.float32), rate, whole)


def check(store: Path, source: str) -> None:
    """Raise what `listen` would, if no daemon answers for that input."""
    with contextlib.closing(listen(store, source)) as pieces:
        next(pieces, None)


@functools.cache
def _path(store: Path, source: str) -> Path:
    return store / f".enroll-{slug(source)}"
