"""The voices of one conversation, found by clustering its turns.

A stretch of speech is one row of numbers that add up: its seconds, the tracker's sums, and the
verifier's summed embeddings if there is one. A cluster is the sum of its stretches.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import clustering
from rtspk.scoring import calibration, neural, profiles

if TYPE_CHECKING:
    from rtspk.scoring.verifier import Fusion

SECONDS, SUMS = 0, 1  # columns of a stretch
CROWD = 8  # people; more may come of splitting some, and would then split yet more


@dataclass(frozen=True)
class Clusters:
    """Some voices, normalised against the conversation's people as members are against theirs."""

    method: neural.Neural
    verifier: Fusion | None
    sums: np.ndarray  # [voices, columns]
    people: np.ndarray  # the same; a person may have been split into several voices

    def __len__(self) -> int:
        return len(self.sums)

    def of(self, sums: np.ndarray, people: np.ndarray | None = None) -> Clusters:
        """Other voices, each of which is a person unless `people` are given."""
        return replace(self, sums=sums, people=sums if people is None else people)

    @property
    def scale(self) -> calibration.Calibration:
        return calibration.shipped(self.method.name + calibration.CONVERSATION)

    @functools.cached_property
    def model(self) -> Arrays:
        """Each voice's direction and bias."""
        everyone, count = self._everyone, len(self.people)
        voices = profiles.heard(self._embeddings(everyone), everyone[:, SECONDS])
        cohort = neural.shipped_cohort(self.method.name)
        model = cohort.model(voices, count, self.method.parts, self.scale)
        return {name: rows[-len(self) :] for name, rows in model.items()}

    @functools.cached_property
    def fusion(self) -> Fusion:
        assert self.verifier is not None
        everyone, own = self._everyone, slice(-len(self), None)
        totals = everyone[:, -self.verifier.encoder.width :]
        found = self.verifier.among(totals, everyone[:, SECONDS], len(self.people))
        return found._replace(directions=found.directions[own], bias=found.bias[own])

    @property
    def _everyone(self) -> np.ndarray:
        return self.sums if self.people is self.sums else np.vstack([self.people, self.sums])

    @property
    def prior(self) -> float:
        """The log odds that two stretches are one person's, before either is heard."""
        return -math.log(min(max(len(self.people), 1), CROWD))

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
        """The log odds that each two segments are one person, normalised against these people."""
        known = self.people if len(self) else segments.sum(axis=0, keepdims=True)
        llrs = self.of(segments, known).llrs(segments)
        return (llrs + llrs.T) / np.float64(2) + self.prior

    def among_themselves(self) -> np.ndarray:
        """The same for each two of these voices."""
        llrs = self.llrs(self.sums) if len(self) else np.zeros((0, 0))
        return (llrs + llrs.T) / 2 + self.prior

    def _embeddings(self, stretches: np.ndarray) -> np.ndarray:
        return stretches[:, SUMS : SUMS + self.method.width]


def link(segments: np.ndarray, pairs: np.ndarray, join: float) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's cluster and the clusters' sums, by average linkage down to odds of `join`.

    A segment counts by its length. The longest cluster comes first.
    """
    labels = np.arange(len(segments))
    clustering.link(pairs.copy(), seconds := segments[:, SECONDS].copy(), join, labels)
    members = np.argsort(-seconds, kind="stable")[: np.count_nonzero(seconds), None] == labels
    return members.argmax(axis=0), members @ segments
