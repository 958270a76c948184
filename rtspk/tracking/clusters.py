"""The voices of one conversation, found by clustering its turns.

A stretch of speech is one row of numbers that add up: its seconds, the tracker's sums, and the
verifier's summed embeddings if there is one. A cluster is the sum of its stretches.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import clustering
from rtspk.scoring import calibration, neural, profiles

if TYPE_CHECKING:
    from rtspk.scoring.verifier import Fusion

SECONDS, SUMS = 0, 1  # columns of a stretch


@dataclass(frozen=True)
class Clusters:
    """Some voices, each normalised against the others as members are against a household."""

    method: neural.Neural
    verifier: Fusion | None
    sums: np.ndarray  # [voices, columns]
    members: int = 0  # if given, the later voices are only parts of so many first ones

    def __len__(self) -> int:
        return len(self.sums)

    def of(self, sums: np.ndarray, members: int = 0) -> Clusters:
        return replace(self, sums=sums, members=members)

    @property
    def scale(self) -> calibration.Calibration:
        return calibration.shipped(self.method.name + calibration.CONVERSATION)

    @functools.cached_property
    def model(self) -> Arrays:
        """Each voice's direction and bias."""
        voices = profiles.heard(self._embeddings(self.sums), self.sums[:, SECONDS])
        cohort = neural.shipped_cohort(self.method.name)
        return cohort.model(voices, self.members or len(self), self.method.parts, self.scale)

    @functools.cached_property
    def fusion(self) -> Fusion:
        assert self.verifier is not None
        totals = self.sums[:, -self.verifier.encoder.width :]
        return self.verifier.among(totals, self.sums[:, SECONDS], self.members or len(self))

    def llrs(self, stretches: np.ndarray) -> np.ndarray:
        """[stretches, voices]: how much likelier each is to be that voice than another."""
        seconds, model = stretches[:, SECONDS, None], self.model
        raw = profiles.unit(self._embeddings(stretches)) @ model["directions"].T - model["bias"]
        llrs = self.scale.apply(raw, seconds)
        if self.verifier is None:
            return llrs
        totals = stretches[:, -self.verifier.encoder.width :]
        weight, extra = self.fusion.terms(totals, seconds)
        return np.where(totals.any(axis=1, keepdims=True), weight * llrs + extra, llrs)

    def pairs(self, segments: np.ndarray) -> np.ndarray:
        """The LLR that each two segments are one voice, normalised against these voices."""
        known = self.sums if len(self) else segments.sum(axis=0, keepdims=True)
        llrs = self.of(np.vstack([known, segments]), len(known)).llrs(segments)[:, len(known) :]
        return (llrs + llrs.T) / np.float64(2)

    def among_themselves(self) -> np.ndarray:
        """The LLR that each two of these voices are one person."""
        llrs = self.llrs(self.sums) if len(self) else np.zeros((0, 0))
        return (llrs + llrs.T) / 2

    def _embeddings(self, stretches: np.ndarray) -> np.ndarray:
        return stretches[:, SUMS : SUMS + self.method.width]


def link(segments: np.ndarray, pairs: np.ndarray, join: float) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's cluster and the clusters' sums, by average linkage down to an LLR of `join`.

    A segment counts by its length. The longest cluster comes first.
    """
    labels = np.arange(len(segments))
    clustering.link(pairs.copy(), seconds := segments[:, SECONDS].copy(), join, labels)
    members = np.argsort(-seconds, kind="stable")[: np.count_nonzero(seconds), None] == labels
    return members.argmax(axis=0), members @ segments
