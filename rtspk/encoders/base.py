"""What every method provides: a front end, a way to fit voices, and a matcher.

Audio moves in ticks of 64 ms. A front end turns each tick into a few rows of features, a matcher
turns each row into evidence, and the tracker adds evidence up and decides once a tick.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import soxr

from rtspk.kernels import gate, linear

TICK = 0.064  # seconds
BLOCK = 64  # the most ticks in one call; that keeps every buffer in the CPU's cache
Arrays = dict[str, np.ndarray]
Audio = tuple[np.ndarray, int]  # mono float32 samples, and their rate


class FrontEnd(ABC):
    """One stream's features. `process` sets the first ticks * `rows` rows of each array."""

    rate: int  # samples a second
    rows: int  # of features a tick
    overlap: int  # samples that the last frame reaches past its tick
    margin: float  # speech has at least this many times the power of the noise floor

    def __init__(self, features: np.ndarray) -> None:
        self.features = features  # [BLOCK * rows, any width]
        self.power = linear.zeros(len(features))
        self.speech = np.ones(len(features), np.bool_)
        self.tick = round(TICK * self.rate)
        self._gate = gate.fresh()

    @abstractmethod
    def extract(self, samples: np.ndarray, ticks: int) -> None:
        """Set `features` and `power`, and `speech` to whether each row could be speech."""

    def process(self, samples: np.ndarray, ticks: int) -> None:
        """Take the next ticks, which start at samples[0] and need `overlap` more samples."""
        self.extract(samples, ticks)
        gate.gate(
            self.power,
            ticks * self.rows,
            gate.SPAN * self.rows,
            self.margin,
            self._gate,
            self.speech,
        )

    def blocks(self, audio: Audio) -> Iterator[int]:
        """Process a whole recording, and yield the number of rows after each block."""
        samples, rate = audio
        if rate != self.rate:
            samples = soxr.resample(samples, rate, self.rate)
        samples = np.require(samples, np.float32, ["C", "W"])
        ticks = (len(samples) - self.overlap) // self.tick
        for first in range(0, ticks, BLOCK):
            count = min(BLOCK, ticks - first)
            self.process(samples[first * self.tick :], count)
            yield count * self.rows

    def speech_ticks(self, audio: Audio) -> np.ndarray:
        """Whether each tick of a whole recording has speech."""
        rows = [self.speech[:count].copy() for count in self.blocks(audio)]
        return np.concatenate([self.speech[:0], *rows]).reshape(-1, self.rows).max(axis=1)

    def speech_rows(self, audio: Audio) -> np.ndarray:
        """The features of the speech in a whole recording, [rows, width]."""
        kept = [self.features[:rows][self.speech[:rows]] for rows in self.blocks(audio)]
        return np.concatenate([self.features[:0], *kept])


@dataclass
class Matcher(ABC):
    """Compares rows of features with the enrolled voices.

    A row of evidence has two parts, each padded to whole vectors: `shape` columns that describe
    the sound, and a column for each voice. A voice's raw score is its sum over the length of the
    summed shape, less its bias. So with a shape of 1 it is a mean, such as a share of votes, and
    with an embedding for a shape it is a cosine.
    """

    bias: np.ndarray  # for each voice
    shape: int = 16
    evidence: np.ndarray = field(init=False)  # [BLOCK * rows of the front end, both parts]

    @abstractmethod
    def weigh(self, front: FrontEnd, rows: int) -> None:
        """Set the first rows of `evidence`. Rows that are not speech are never read."""


class Method(ABC):
    """A front end and a matcher, built from the settings."""

    key: str  # all that fitted arrays depend on, besides the recordings

    @abstractmethod
    def front_end(self) -> FrontEnd:
        """A new front end, for one stream."""

    @abstractmethod
    def profile(self, recordings: Sequence[Audio]) -> Arrays:
        """What is learned from one voice alone."""

    def strangers(self, recordings: Sequence[Audio]) -> Arrays:
        """The same for recordings that are never to be named, and may hold many voices."""
        return self.profile(recordings)

    @abstractmethod
    def combine(self, profiles: Sequence[Arrays], members: int) -> Arrays:
        """The model of all the voices, in order. Those after the first `members` are strangers."""

    @abstractmethod
    def matcher(self, model: Arrays) -> Matcher:
        """A new matcher, for one stream."""
