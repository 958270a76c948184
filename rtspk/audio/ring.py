"""The ring between a capture thread and the audio loop."""

import threading
import time
from collections.abc import Callable

import numpy as np

HALF_FRAME = 128


class Ring:
    """A fixed number of half-frames, for one writer and one reader.

    When it is full, a `lossy` ring drops its oldest half-frames, and any other holds the writer
    back. It calls `wake` whenever there is something to read.
    """

    def __init__(self, half_frames: int, lossy: bool, wake: Callable[[], object]) -> None:
        self._samples = np.zeros(half_frames * HALF_FRAME, np.float32)
        self._lossy, self._wake = lossy, wake
        self._room = threading.Condition()
        self._head = self._tail = 0  # samples written, and samples read or dropped
        self._gap: int | None = None  # lost just before the tail
        self._cutting = False
        self._needed = 0  # the reader has no use for samples until the head is here
        self.written_at = 0.0  # Unix time

    def write(self, samples: np.ndarray) -> None:
        size = len(self._samples)
        while len(samples):
            with self._room:
                if self._lossy:
                    count = min(len(samples), size - HALF_FRAME)
                    excess = self._head + count - self._tail - size
                    if excess > 0:
                        self._drop(excess + -excess % HALF_FRAME)
                else:
                    self._room.wait_for(lambda: self._head - self._tail < size)
                    count = min(len(samples), self._tail + size - self._head)
                start = self._head % size
                first = min(count, size - start)
                self._samples[start : start + first] = samples[:first]
                if first < count:
                    self._samples[: count - first] = samples[first:count]
                self._head += count
                self.written_at = time.time()
            self._wake()
            samples = samples[count:]

    def cut(self, lost: int = 0) -> None:
        """What is written next does not follow on: `lost` samples are missing in between."""
        with self._room:
            if not self._lossy:
                self._cutting = True
                self._wake()
                self._room.wait_for(lambda: self._head == self._tail)
                self._cutting = False
            self._drop(self._head - self._tail)
            self._needed = 0
            self._gap = (self._gap or 0) + lost
        self._wake()

    def read(self) -> tuple[int | None, np.ndarray]:
        """The samples lost since the last read, or None if there was no cut, and what follows.

        That is whole half-frames, but for the last samples before a cut. It never waits.
        """
        with self._room:
            gap, self._gap = self._gap, None
            count = self._head - self._tail
            if not self._cutting:
                count -= count % HALF_FRAME
            start = self._tail % len(self._samples)
            samples = self._samples[start : start + count].copy()
            if len(samples) < count:
                samples = np.concatenate([samples, self._samples[: count - len(samples)]])
            self._tail += count
            if not self._lossy:
                self._room.notify()
        return gap, samples

    def want(self, count: int) -> None:
        """The reader has no use for fewer samples than this, after those that it has read."""
        self._needed = self._tail + count

    def wanted(self) -> int:
        """How many samples the writer may gather before it writes."""
        return self._needed - self._head

    def _drop(self, count: int) -> None:
        self._tail += count
        self._gap = (self._gap or 0) + count
