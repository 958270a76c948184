"""Where the daemon may publish. Who is at home is private."""

import contextlib
import ipaddress
import os
import re
import socket
import stat
from collections.abc import Iterator
from pathlib import Path

from rtspk.config import ENDPOINT, Config
from rtspk.errors import InputError, RtspkError

LONGEST_PATH = 103  # bytes in a socket's path, on every system


def check(config: Config) -> None:
    """Refuse an endpoint that is malformed, or open to other machines without keys."""
    endpoint = config.endpoint
    if path := ipc_path(endpoint):
        if endpoint[6] in "@*":
            raise InputError(f"{endpoint} would be open to every user: give the path of a file")
        if len(os.fsencode(path)) > LONGEST_PATH:
            raise InputError(f"the path of {endpoint} is longer than {LONGEST_PATH} bytes")
        if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
            raise InputError(f"{path} is there and is not a socket: choose another endpoint")
        return
    tcp = re.fullmatch(r"tcp://([^;]+):([0-9]{1,5})", endpoint)
    if not tcp or not 0 < int(tcp[2]) < 65536:
        raise InputError(f"{endpoint!r} is not an endpoint such as {ENDPOINT} or ipc:///some/path")
    if not (is_loopback(tcp[1]) or config.curve.key or config.insecure_endpoint):
        raise InputError(
            f"{endpoint} would tell other machines who is speaking: make keys with `rtspk keys` "
            "and set `curve`, or set `insecure_endpoint: true`"
        )


def ipc_path(endpoint: str) -> Path | None:
    return Path(endpoint[6:]) if re.match("ipc://.", endpoint) else None


@contextlib.contextmanager
def private_socket(path: Path) -> Iterator[int]:
    """A listening socket for its owner only, whose descriptor the caller must close.

    ZeroMQ's own bind would take over another daemon's path, and leave the mode to the umask.
    """
    with socket.socket(socket.AF_UNIX) as probe, socket.socket(socket.AF_UNIX) as listener:
        try:
            probe.settimeout(1)
            with contextlib.suppress(FileNotFoundError):
                try:
                    probe.connect(str(path))
                except ConnectionRefusedError:
                    if stat.S_ISSOCK(path.lstat().st_mode):  # left by a daemon that was killed
                        path.unlink()
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen(128)
        except OSError as error:
            raise cannot_bind(f"ipc://{path}", error.strerror) from None
        listener.setblocking(False)
        descriptor, ours = listener.detach(), path.lstat()
    try:
        yield descriptor
    finally:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.lstat(), ours):
                path.unlink()


def cannot_bind(endpoint: str, reason: str | None) -> RtspkError:
    return RtspkError(
        f"cannot publish on {endpoint}: {reason}; stop any other daemon there, or give --endpoint"
    )


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"
