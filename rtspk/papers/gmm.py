"""`gmm`: the background's mixture, with its means adapted to each voice."""

from collections.abc import Sequence

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import linear
from rtspk.kernels.mixture import likelihoods
from rtspk.papers.classic import CAPACITY, Classic, FrameMatcher

OUTLIERS = 0.03  # the share of speech that is too unlikely to tell anything


class Densities:
    """Log densities of frames under several mixtures, given as their stacked `terms`."""

    def __init__(self, terms: np.ndarray, capacity: int) -> None:
        self._count, self._terms = terms.shape[1] // 2, linear.aligned(-terms)
        self._x = linear.zeros(capacity, 2 * self._count)
        self._starts, self._offsets = (
            2 * self._count * np.arange(capacity),
            np.arange(2 * self._count),
        )
        self._work = linear.zeros(capacity * terms.shape[2])
        self._out = linear.zeros(capacity, len(terms))

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """[frames, mixtures]"""
        rows, count, x = len(frames), self._count, self._x
        x[:rows, :count] = frames[:, :count]
        np.square(frames[:, :count], out=x[:rows, count:])
        likelihoods(
            x.ravel(), self._starts, rows, self._offsets, self._terms, self._work, self._out
        )
        return self._out[:rows]


class Ratios(FrameMatcher):
    """The log of how much likelier a frame is for a voice than for the background."""

    def __init__(self, model: Arrays) -> None:
        super().__init__(len(model["terms"]) - 1)
        self._densities, self._floor = Densities(model["terms"], CAPACITY), float(model["floor"][0])

    def compare(self, features: np.ndarray, speech: np.ndarray, rows: int) -> None:
        logs = np.maximum(self._densities(features[:rows]), self._floor)
        np.subtract(logs[:, :-1], logs[:, -1:], out=self.scores[:rows])


class Gmm(Classic):
    kind, whiten = "mfcc", True

    def fit(self, voices: Sequence[np.ndarray]) -> Arrays:
        mixtures = [*map(self.background.adapt, voices), self.background]
        terms = np.array([mixture.terms() for mixture in mixtures], np.float32)
        background = self.background.sample(2048)
        usual = Densities(terms[-1:], len(background))(background)
        return {"terms": terms, "floor": np.quantile(usual, [OUTLIERS])}

    def matcher(self, model: Arrays) -> Ratios:
        return Ratios(model)
