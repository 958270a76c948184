"""A microphone, as mono blocks at 16 kHz whatever its own rate and channels."""

import threading
import time
from collections.abc import Callable, Iterator

import numpy as np
import soxr

from rtspk.audio.capture import HEADER, Device, matches
from rtspk.audio.convert import Mixer
from rtspk.audio.devices import Link, NoPortAudio, System
from rtspk.errors import InputError, RtspkError

RATE = 16000
STALL = 2.0  # seconds without a block, after which the device counts as gone
STALE = 2.0  # seconds after which a block that is still unread is dropped
_PROBES = threading.Semaphore(4)  # PortAudio, as it starts, takes connections to the sound server


class Microphone:
    """The input whose name contains `device`, or the default one; all channels, or one.

    It may be opened again after it has gone. It then takes none of the microphones that stood
    beside it, however alike their names.

    Example:
        with Microphone("USB") as microphone:
            for block in microphone:
                print(len(block) / microphone.rate)
    """

    rate = RATE

    def __init__(self, device: str | None = None, channel: int | None = None) -> None:
        self._wanted, self._channel = device or "", channel
        self._link: Link | None = None
        self._served = False  # whether it is the sound server's, and so no device of ALSA's
        self._others: set[str] = set()

    def __enter__(self) -> "Microphone":
        try:
            device = self._open()
            if (self._channel or 0) >= device.channels:
                raise InputError(
                    f"{device.name!r} has no channel {self._channel}; "
                    f"its last is {device.channels - 1}"
                )
        except BaseException:
            self.close()
            raise
        self.name, self._rate, self._channels = device.name, device.rate, device.channels
        self._mixer = Mixer(device.channels if self._channel is None else 1)
        self._mixer.push(np.zeros(0, np.float32))  # any compiling is done before the audio counts
        self._resampler = soxr.ResampleStream(self._rate, RATE, 1)
        self._next: int | None = None  # the position of the block that is due
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        while True:
            yield self.read()[1]

    def read(self, wanted: Callable[[], int] = lambda: 0) -> tuple[int, np.ndarray]:
        """Wait for a block. Returns the number of samples lost before it, and its own.

        Blocks are joined for as long as they cannot make the samples that are `wanted` just then.
        """
        held, first, count = bytearray(), 0, 0
        delayed = self._resampler.delay()
        while self._link and len(message := self._link.receive(STALL)) > HEADER.size:
            position, captured = HEADER.unpack_from(message)
            if time.monotonic() - captured > STALE:
                continue
            if position != first + count:
                held, first = bytearray(), position
            held += message[HEADER.size :]
            count = len(held) // (4 * self._channels)
            if delayed + count * RATE / self._rate < wanted():
                continue
            frames = np.frombuffer(held, np.float32).reshape(-1, self._channels)
            if self._channel is not None:
                frames = frames[:, [self._channel]]
            lost = 0 if self._next is None else -((self._next - first) * RATE // self._rate)
            self._next = first + count
            return lost, self._resampler.resample_chunk(self._mixer.push(frames))
        raise RtspkError(f"the microphone {self.name!r} has stopped sending audio")

    def close(self) -> None:
        """Let go of the device. This ends a `read` in another thread."""
        if self._link:
            self._link.close()

    def _open(self) -> Device:
        """From the sound server if it has the device, and else through PortAudio."""
        device, found = self._ask("pulse")
        if not (device or self._served or matches(found, self._wanted, self._others)):
            try:
                with _PROBES:
                    device, direct = self._ask("portaudio")
                found += direct
            except NoPortAudio:
                if not found:
                    raise
        if device:
            self._served = bool(device.source)
            self._others |= {other.id for other in found} - {device.id}
            return device
        if alike := matches(found, self._wanted, self._others):
            ids = ", ".join(repr(other.id) for other in alike)
            raise InputError(f"several microphones are named {self._wanted!r}; give one of {ids}")
        names = ", ".join(repr(other.name) for other in found) or "none"
        which = f"microphone named {self._wanted!r}" if self._wanted else "default microphone"
        raise InputError(f"there is no {which}; the inputs are: {names}")

    def _ask(self, system: System) -> tuple[Device | None, list[Device]]:
        self.close()
        self._link = Link(system, self._wanted, self._others)
        return self._link.answer()
