"""What the papers' methods share: cepstra, and a background of other voices."""

import functools
import zlib
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rtspk.config import Config
from rtspk.encoders.base import BLOCK, Arrays, Audio, FrontEnd, Matcher, Method
from rtspk.errors import InputError
from rtspk.kernels import linear
from rtspk.kernels.simd import LANES
from rtspk.papers import cepstra, mixture

VERSION = 2  # raise it when a fit changes, so that caches are made afresh
CAPACITY = BLOCK * cepstra.ROWS  # frames in one call of a matcher
RUN = 16  # frames in a row that are kept or dropped together
FEWEST, MOST = 4 * RUN, 48 * RUN  # frames of a voice that a fit needs, and that it takes


def runs(frames: np.ndarray, count: int) -> np.ndarray:
    """At most `count` frames, in evenly spaced runs.

    Frames in a row are alike, so scattered ones would be worth more than as many in a row.
    """
    whole = len(frames) // RUN
    kept = min(whole, count // RUN)
    chosen = frames[: whole * RUN].reshape(whole, RUN, -1)[np.arange(kept) * whole // kept]
    return chosen.reshape(kept * RUN, -1)


class FrameMatcher(Matcher):
    """Gives each frame a shape of 1 and a score for each voice, so that raw scores are means."""

    def __init__(self, voices: int) -> None:
        super().__init__(np.zeros(voices, np.float32))
        self.evidence = linear.zeros(CAPACITY, LANES + voices + -voices % LANES)
        self.evidence[:, 0] = 1
        self.scores = self.evidence[:, LANES : LANES + voices]

    @abstractmethod
    def compare(self, features: np.ndarray, speech: np.ndarray, rows: int) -> None:
        """Set the first rows of `scores`, a multiple of four, where there is speech."""

    def weigh(self, front: FrontEnd, rows: int) -> None:
        self.compare(front.features, front.speech, rows)


class Classic(Method):
    """A voice's profile is its frames. Every voice is fitted on as many as the shortest has,
    because a model of more speech lies nearer to all speech, and would win for that alone.
    """

    kind = "cepstrum"  # of feature, unless the settings name another
    whiten = False  # whether radii left blank are each feature's spread within one sound

    def __init__(self, config: Config) -> None:
        self.config = config
        self.settings = cepstra.settle(config.features, self.kind)
        if self.whiten and not config.features.radii:
            spread = np.sqrt(self.background.weights @ self.background.variances)
            self.settings = replace(self.settings, radii=tuple(spread.round(4).tolist()))
        self.key = f"{config.method} {VERSION} {_shipped()} {self.settings}"

    @property
    def background(self) -> mixture.Mixture:
        return mixture.background(self.settings)

    def front_end(self) -> cepstra.Cepstra:
        return cepstra.Cepstra(self.settings)

    def profile(self, recordings: Sequence[Audio]) -> Arrays:
        frames = np.concatenate([self.front_end().speech_rows(audio) for audio in recordings])
        if len(frames) < FEWEST:
            raise InputError("a voice has under a second of clear speech: enrol more of it")
        return {"frames": runs(frames[:, : len(self.settings.coefficients)], MOST)}

    def combine(self, profiles: Sequence[Arrays], members: int) -> Arrays:
        count = min(len(profile["frames"]) for profile in profiles)
        return self.fit([runs(profile["frames"], count) for profile in profiles])

    @abstractmethod
    def fit(self, voices: Sequence[np.ndarray]) -> Arrays:
        """The model of these voices, from as many frames of each."""

    @abstractmethod
    def matcher(self, model: Arrays) -> FrameMatcher:
        """A new matcher of that model."""


@functools.cache
def _shipped() -> int:
    return zlib.crc32(mixture.BACKGROUND.read_bytes())
