"""The `kernel` decorator: numba, with a disk cache fit for a service.

numba's own cache fails on a truncated file or a read-only home, misses a change to a callee in
another file, and loads the whole compiler before it reads a file. This one keeps a checksummed
file for each compiled function, and treats anything wrong with it as a miss.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
plain: Any = np.int64  # wraps a constant argument, whose callee numba would else compile again
_HERE = Path(__file__).parent


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk.

    It cannot allocate arrays, which spares every call the counting of references.
    """
    dispatcher: Any = numba.njit(**_OPTIONS)(function)  # type: ignore[call-overload]
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It may take and return vectors."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))  # type: ignore[call-overload]


class _Cache(caching.NullCache):
    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        name, stamp = self._identify(signature, context.codegen())
        for folder in _folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:32] == hashlib.sha256(stamp + content[32:]).digest():
                    rtsys.initialize(context)  # the wrapper that Python calls links against it
                    return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))
        _announce()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, stamp = self._identify(signature, compiled.codegen)
        content = serialize.dumps(compiled._reduce())
        for folder in _folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                    file.write(hashlib.sha256(stamp + content).digest() + content)
                os.chmod(file.name, 0o644)
                os.replace(file.name, folder / name)
                return

    def _identify(self, signature: Any, codegen: Any) -> tuple[str, bytes]:
        """A file name for this machine and signature, and a stamp of the code behind it."""
        function = self._function
        target = repr((signature, codegen.magic_tuple(), sys.version)).encode()
        name = (
            f"{function.__module__}.{function.__name__}-{hashlib.sha256(target).hexdigest()[:16]}"
        )
        return f"{name}.nbc", _stamp(Path(function.__code__.co_filename))


@functools.cache
def _stamp(path: Path) -> bytes:
    """A hash of a source file and of every kernel file that it imports."""
    source = path.read_bytes()
    imported = re.findall(rb"^from rtspk\.kernels\.(\w+) import", source, re.MULTILINE)
    stamps = [_stamp(_HERE / f"{name.decode()}.py") for name in imported]
    return hashlib.sha256(b"".join([source, numba.__version__.encode(), *stamps])).digest()


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    return [_HERE / "__pycache__", platformdirs.user_cache_path("rtspk") / "kernels"]


@functools.cache
def _announce() -> None:
    """Say once why the start is slow, and whether the next one will be."""
    fate = "no cache folder is writable, so every start will; set NUMBA_CACHE_DIR to one that is"
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder):
                fate = "it is kept"
                break
    logging.getLogger(__name__).info("Compiling what this needs for this machine; %s.", fate)
