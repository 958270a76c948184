"""`vq` and `choquet`: each voice is a codebook, and a frame is compared with its nearest entry."""

from collections.abc import Sequence

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import choquet, linear, nearest
from rtspk.papers import clusters, sugeno
from rtspk.papers.classic import CAPACITY, Classic, FrameMatcher

ENTRIES = 64
FARTHEST = 1.6  # squared radii a feature; a frame farther from a codebook tells nothing more
PATTERNS = 256  # of a voice's own frames train its densities, and as many of other voices
START, RATE, CYCLES = 0.8, 0.01, 20  # the densities' first sum, and their gradient descent
RIVALS = 8  # enrolled voices, at most, among those others
WIDEST_MARGIN = 0.05  # that one frame can give


class Distortion(FrameMatcher):
    """The log of how much nearer a frame is to a voice's codebook than to the background's."""

    def __init__(self, model: Arrays) -> None:
        books = model["books"]  # [voices + 1, entries, features]
        super().__init__(len(books) - 1)
        self._tables = linear.aligned([nearest.arrange(book) for book in books])
        self._work = linear.zeros(4, self._tables.shape[2])
        self._places = np.zeros((CAPACITY, len(books)), np.int64)
        self._apart = linear.zeros(CAPACITY, len(books))
        self._farthest = FARTHEST * books.shape[2]

    def look_up(self, features: np.ndarray, rows: int) -> None:
        nearest.closest(features, rows, self._tables, self._work, self._places, self._apart)

    def compare(self, features: np.ndarray, speech: np.ndarray, rows: int) -> None:
        self.look_up(features, rows)
        logs = np.log(self._apart[:rows].clip(self._farthest / 100, self._farthest))
        np.subtract(logs[:, -1:], logs[:, :-1], out=self.scores[:rows])


class Integrals(Distortion):
    """How much higher a voice's Choquet integral is on its own h-function than the background's."""

    def __init__(self, model: Arrays) -> None:
        super().__init__(model)
        stored, densities = linear.padded(model["books"]), model["densities"]
        self._margins = linear.zeros(CAPACITY, len(densities))
        self._arguments = (
            densities.shape[1], stored, self._places, linear.padded(densities), model["lams"],
            linear.zeros(2, 2, stored.shape[2]), self._margins,
        )  # fmt: skip

    def compare(self, features: np.ndarray, speech: np.ndarray, rows: int) -> None:
        self.look_up(features, rows)
        choquet.margins(features, rows, *self._arguments)
        near = self._apart[:rows, :-1] < 2 * self._farthest  # a poor match never counts in favour
        self.scores[:rows] = (self._margins[:rows] / WIDEST_MARGIN).clip(-1, near)


def h_function(frames: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """[frames, features]: how near each feature is to that of the nearest stored vector."""
    x = linear.padded(frames)
    h, places = np.empty_like(x), clusters.distances(frames, stored).argmin(axis=1)
    choquet.memberships(x, linear.padded(stored), places, h)
    return h[:, : frames.shape[1]]


class Vq(Classic):
    """An LBG codebook for each voice."""

    kind, whiten = "mfcc", True

    def fit(self, voices: Sequence[np.ndarray]) -> Arrays:
        groups = *voices, self.background.sample(2048)
        return {"books": np.stack([clusters.lbg(frames, ENTRIES) for frames in groups])}

    def matcher(self, model: Arrays) -> Distortion:
        return Distortion(model)


class Choquet(Vq):
    """Sangwan and Malik's network, with a codebook in place of one stored vector a speaker."""

    def fit(self, voices: Sequence[np.ndarray]) -> Arrays:
        model, background, nodes = super().fit(voices), self.background.sample(len(voices[0])), []
        for number, book in enumerate(model["books"][:-1]):
            rivals = [voices[number - back] for back in range(1, min(len(voices), RIVALS + 1))]
            own = clusters.spread(voices[number], PATTERNS)
            frames = np.vstack([own, clusters.spread(np.vstack([background, *rivals]), len(own))])
            h, wanted = h_function(frames, book), np.repeat([1.0, 0.0], len(own))
            nodes.append(sugeno.train(h, wanted, START / h.shape[1], RATE, CYCLES))
        lams = np.array([sugeno.lam(densities) for densities in nodes])
        return model | {"densities": np.stack(nodes), "lams": lams}

    def matcher(self, model: Arrays) -> Distortion:
        return Integrals(model)
