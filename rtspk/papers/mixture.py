"""Gaussian mixtures with diagonal covariances, and the one that stands for all other sounds."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtspk.config import Features
from rtspk.papers.clusters import lbg

BACKGROUND = Path(__file__).parents[1] / "models" / "background.npz"
SPEECH = 64  # the background's first components are speech, and the rest other sounds
RELEVANCE = 16  # frames that move a mean half of the way to them


@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray  # [components]
    means: np.ndarray  # [components, features]
    variances: np.ndarray  # the same

    @classmethod
    def fit(cls, frames: np.ndarray, components: int, rounds: int) -> "Mixture":
        """By expectation and maximisation, from an LBG codebook."""
        scale = frames.std(axis=0)
        means = lbg(frames / scale, components) * scale
        mixture = cls(np.ones(components) / components, means, np.ones_like(means) * scale**2 / 2)
        for _ in range(rounds):
            mixture = cls.estimate(frames, mixture.shares(frames))
        return mixture

    @classmethod
    def estimate(cls, frames: np.ndarray, shares: np.ndarray) -> "Mixture":
        """The likeliest mixture, given each component's share of each frame."""
        counts = shares.sum(axis=0)[:, None] + 1e-9
        means = shares.T @ frames / counts
        variances = np.maximum(shares.T @ frames**2 / counts - means**2, 0.01 * frames.var(axis=0))
        return cls(counts[:, 0] / counts.sum(), means, variances)

    def terms(self) -> np.ndarray:
        """[2 features + 1, components]: each one's weighted log density, linear in x, x² and 1."""
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        constant = np.log(self.weights) - spread.sum(axis=1) / 2
        return np.vstack([(self.means / self.variances).T, -0.5 / self.variances.T, constant])

    def shares(self, frames: np.ndarray) -> np.ndarray:
        """[frames, components]: the chance that each component made each frame."""
        terms = self.terms().astype(frames.dtype)
        logs = np.hstack([frames, frames**2]) @ terms[:-1] + terms[-1]
        shares = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))
        return shares / shares.sum(axis=1, keepdims=True)

    def adapt(self, frames: np.ndarray) -> "Mixture":
        """With its means moved toward these frames, by Reynolds's rule."""
        shares = self.shares(frames)
        counts = shares.sum(axis=0)[:, None]
        means = (shares.T @ frames + RELEVANCE * self.means) / (counts + RELEVANCE)
        return Mixture(self.weights, means, self.variances)

    def sample(self, count: int) -> np.ndarray:
        """Frames drawn at random, and the same ones every time."""
        random = np.random.RandomState(0)  # NumPy promises to keep this stream as it is
        chosen = random.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        noise = random.standard_normal((count, self.means.shape[1]))
        return (self.means[chosen] + noise * np.sqrt(self.variances[chosen])).astype(np.float32)


def label(settings: Features) -> str:
    """The name under which the background of this kind of feature is kept."""
    return f"{settings.kind}-rasta" if settings.rasta else f"{settings.kind}"


@functools.lru_cache(maxsize=8)
def background(settings: Features) -> Mixture:
    """Sound at large, in these features. training/background.py fits it on all coefficients."""
    with np.load(BACKGROUND) as file:
        stored = file[label(settings)].astype(np.float64)
    means, variances = (half[:, settings.coefficients] for half in np.hsplit(stored[:, 1:], 2))
    radii = np.array(settings.radii)
    return Mixture(stored[:, 0], means / radii, variances / radii**2)
