"""Looking ahead in bytes that can be read only once."""

from typing import BinaryIO

_LARGEST_READ = 1 << 18


class Lookahead:
    """Reads a file or a pipe, and never waits for more bytes than it was asked to."""

    def __init__(self, file: BinaryIO) -> None:
        self._read = getattr(file, "read1", file.read)
        self._held = b""

    def peek(self, least: int = 1) -> bytes:
        """All that has arrived: at least this many bytes, unless the file ends first."""
        while len(self._held) < least and (fresh := self._read(_LARGEST_READ)):
            self._held += fresh
        return self._held

    def read(self, most: int) -> bytes:
        """Take up to this many bytes. There are none only at the end."""
        taken, self._held = self.peek()[:most], self._held[most:]
        return taken
