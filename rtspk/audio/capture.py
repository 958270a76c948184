"""What the two recording programs, portaudio.py and pulse.py, share with their parent.

They are processes because a sound system can freeze, and they import no NumPy, to stay small.

A request is a datagram with a socket to answer on, and the JSON `[wanted, others]` of `matches`.
The answer is JSON too: the `devices` and the one `device` that matches, or an `error`. Its blocks
follow, each a `HEADER` and interleaved float32 samples. An empty message ends them.
"""

import json
import os
import re
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

HEADER = struct.Struct("qd")  # the number of the first frame, and the monotonic time of the last
BLOCK = 0.064  # seconds; waking up costs more than all the arithmetic, so wake once a decision


class Device(NamedTuple):
    name: str
    rate: int
    channels: int
    default: bool
    source: str = ""  # the sound server's name for it

    @property
    def id(self) -> str:
        return self.source or self.name

    @property
    def shared(self) -> bool:
        return "(hw:" not in self.name


def matches(devices: list[Device], wanted: str | None, others: Collection[str]) -> list[Device]:
    """The equally best matches for part of a name: "" is the default input, and None is none.

    `others` are the ids of devices that are known to be other microphones. ALSA's card number may
    have changed since the name was copied.
    """
    if not wanted:
        return [device for device in devices if device.default and wanted is not None]
    wanted = wanted.casefold()
    unnumbered = re.sub(r" \(hw:\d+,\d+\)$", "", wanted)
    devices = [device for device in devices if device.id not in others]
    if "monitor" not in wanted:  # a loudspeaker's monitor is no microphone
        devices = [device for device in devices if not device.source.endswith(".monitor")]
    exact = [d for d in devices if wanted in (d.name.casefold(), d.source.casefold())]
    partial = [d for d in devices if unnumbered in d.name.casefold()]
    return exact or [device for device in partial if device.shared] or partial


def request(parent: socket.socket) -> tuple[socket.socket, str | None, list[str]]:
    message, descriptors, *_ = socket.recv_fds(parent, 1 << 16, 1)
    wanted, others = json.loads(message)
    return socket.socket(fileno=descriptors[0]), wanted, others


def tell(link: socket.socket, **message: Any) -> None:
    link.send(json.dumps(message).encode())


def main(serve: Callable[[socket.socket], None]) -> None:
    """Only the parent holds the other end of stdin, so the program ends when the parent does."""

    def follow_parent() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=follow_parent, daemon=True).start()
    serve(socket.socket(fileno=int(sys.argv[1])))
