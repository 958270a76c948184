"""Capture threads. Each fills a ring: from a microphone, from files, or from stdin."""

import logging
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from rtspk.audio import files
from rtspk.audio.convert import resampled
from rtspk.audio.devices import NoPortAudio
from rtspk.audio.microphone import RATE, Microphone
from rtspk.audio.ring import Ring
from rtspk.audio.wav import Pcm
from rtspk.config import Input
from rtspk.encoders.base import TICK
from rtspk.errors import InputError, RtspkError

log = logging.getLogger(__name__)
RETRY = 1.5  # seconds between looks for a missing device


class Source(ABC):
    """One input. The audio loop reads `ring`, and looks at the attributes."""

    live = True  # the audio comes at its own pace, and may stop coming
    lossy = False  # it cannot be held back
    half_frames = 1024

    def __init__(self, name: str) -> None:
        self.name = name
        self.rate = RATE  # final before the first write
        self.present = True
        self.ended = False
        self.error: Exception | None = None
        self._stopping = threading.Event()

    def start(self, wake: Callable[[], object]) -> None:
        def run() -> None:
            try:
                self.capture()
            except Exception as error:
                self.error = error
            self.ring.cut()
            self.ended = True
            wake()

        self.ring = Ring(self.half_frames, self.lossy, wake)
        threading.Thread(target=run, name=f"capture {self.name}", daemon=True).start()

    def stop(self) -> None:
        """Never waits: the thread may be blocked on its input."""
        self._stopping.set()

    @abstractmethod
    def capture(self) -> None:
        """Fill the ring until the audio ends."""


class Device(Source):
    """A microphone, opened again whenever it has gone and is back."""

    lossy = True
    half_frames = 256  # 2 s

    def __init__(self, settings: Input) -> None:
        super().__init__(settings.source)
        self.present = False
        self._settings = settings
        self._microphone = Microphone(settings.device, settings.channel)

    def switch(self, settings: Input) -> None:
        if settings != self._settings:
            self._settings = settings
            self._microphone = Microphone(settings.device, settings.channel)

    def stop(self) -> None:
        super().stop()
        self._microphone.close()

    def capture(self) -> None:
        told = None
        while not self._stopping.is_set():
            microphone = self._microphone
            try:
                with microphone:
                    while microphone is self._microphone and not self._stopping.is_set():
                        lost, samples = microphone.read(self.ring.wanted)
                        if not self.present:
                            log.info("%r: listening to %r", self.name, microphone.name)
                            self.present, told = True, None
                        if lost:
                            self.ring.cut(lost)
                        self.ring.write(samples)
            except NoPortAudio:
                raise
            except (RtspkError, OSError) as error:
                if told != str(error) and not self._stopping.is_set():
                    log.warning("%r: %s; waiting for it", self.name, error)
                told = str(error)
            self.present = False
            self.ring.cut()
            self._stopping.wait(RETRY if microphone is self._microphone else 0)


class Replay(Source):
    """Files, one after another, as a device that never drops audio. A `speed` of 0 is flat out."""

    live = False

    def __init__(self, name: str, paths: Sequence[str], speed: float) -> None:
        super().__init__(name)
        self._paths, self._speed = paths, speed
        rates = []
        for path in paths:  # a wrong file is found now, not an hour in
            if Path(path).is_fifo():
                raise InputError(f"{path} is a pipe: feed it to `rtspk run --stdin`")
            with files.stream(path) as audio:
                rates.append(audio.rate)
        self.rate = max(rates)

    def capture(self) -> None:
        began, played, step = time.monotonic(), 0, round(TICK * self.rate)
        for path in self._paths:
            audio = files.stream(path)
            for block in resampled(audio, audio.rate, self.rate):
                if not self._speed:
                    self.ring.write(block)
                    continue
                for first in range(0, len(block), step):
                    played += len(piece := block[first : first + step])
                    due = began + played / self.rate / self._speed
                    if self._stopping.wait(due - time.monotonic()):
                        return
                    self.ring.write(piece)
            self.ring.cut()


class Stdin(Source):
    """WAV, or else `raw` PCM. A writer that is ahead is held back, so nothing is dropped."""

    def __init__(self, name: str, raw: Pcm) -> None:
        super().__init__(name)
        self._raw = raw

    def capture(self) -> None:
        audio = files.stream(sys.stdin.buffer, self._raw)
        self.rate = audio.rate
        for block in audio:
            self.ring.write(block)
