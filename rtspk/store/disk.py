"""Private, atomic writes."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PARTIAL = re.compile(r".*\.[0-9a-f]{16}\.partial")


@contextlib.contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that only its owner can read, and that takes the place of `path` once it is whole.

    Its name until then is not hidden, so that whatever a power cut leaves can be seen.
    """
    partial = path.with_name(f"{path.name[:48]}.{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    if durable and os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def names(folder: Path, pattern: re.Pattern[str]) -> set[str]:
    """The files of a folder that have our form of name. No other file is ever touched."""
    return set(filter(pattern.fullmatch, os.listdir(folder))) if folder.is_dir() else set()
