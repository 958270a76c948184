"""Ways to stand for many frames with a few points. Frames are [count, features]."""

import numpy as np

from rtspk.kernels import nearest


def spread(frames: np.ndarray, count: int) -> np.ndarray:
    """At most `count` frames, evenly spaced."""
    count = min(count, len(frames))
    return frames[np.arange(count) * len(frames) // max(count, 1)]


def fours(frames: np.ndarray) -> np.ndarray:
    """A float32 copy, with rows of zeros up to a multiple of four, as the kernels want."""
    out = np.zeros((len(frames) + -len(frames) % 4, frames.shape[1]), np.float32)
    out[: len(frames)] = frames
    return out


def distances(frames: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[frames, centres]: squared Euclidean distances."""
    x, table = fours(frames), nearest.arrange(centres)
    out = np.empty((len(x), table.shape[1]), np.float32)
    nearest.distances(x, table, out)
    return out[: len(frames), : len(centres)]


def fuzzy_c_means(frames: np.ndarray, centres: np.ndarray, m: float, rounds: int) -> np.ndarray:
    """Bezdek's iteration from these centres. The nearer `m` is to 1, the crisper the clusters."""
    for _ in range(rounds):
        apart = np.add(distances(frames, centres).T, np.float32(1e-12), order="C")
        closeness = np.maximum(apart.min(axis=0) / apart, 1e-20 ** ((m - 1) / m)) ** (1 / (m - 1))
        weights = (closeness / closeness.sum(axis=0)) ** m
        centres = weights @ frames / weights.sum(axis=1, keepdims=True)
    return centres


def lbg(frames: np.ndarray, count: int, rounds: int = 8) -> np.ndarray:
    """Linde, Buzo and Gray's codebook: split the worst cells, then settle by Lloyd's rule."""
    centres, distortion = frames.mean(axis=0, keepdims=True), np.ones(1)
    nudge = 0.01 * frames.std(axis=0)
    while len(centres) < count:
        worst = np.argsort(-distortion)[: count - len(centres)]
        centres = np.vstack([centres, centres[worst] + nudge])
        centres[worst] -= nudge
        for _ in range(rounds):
            apart = distances(frames, centres)
            member = np.eye(len(centres), dtype=np.float32)[apart.argmin(axis=1)]
            sizes = member.sum(axis=0)[:, None]
            centres = np.where(sizes > 0, member.T @ frames / np.maximum(sizes, 1), centres)
        distortion = (apart * member).sum(axis=0)
    return centres


def neighbours(frames: np.ndarray) -> np.ndarray:
    """The number of each frame's nearest other frame."""
    found = []
    for first in range(0, len(frames), 256):
        apart = distances(frames[first : first + 256], frames)
        np.fill_diagonal(apart[:, first:], np.inf)
        found.append(apart.argmin(axis=1))
    return np.concatenate(found)


def weed(frames: np.ndarray, owners: np.ndarray, quotas: np.ndarray, alike: bool) -> np.ndarray:
    """The numbers of the frames left by condensing (`alike`) or by editing (not `alike`).

    In random order, condensing drops a frame whose nearest neighbour has the same owner, and
    editing one whose neighbour has another. No owner is left with less than its quota.
    """
    random, left = np.random.default_rng(0), np.arange(len(frames))
    spare = np.bincount(owners, minlength=len(quotas)) - quotas
    while True:
        near, owner, alive = neighbours(frames[left]), owners[left], np.ones(len(left), np.bool_)
        for i in random.permutation(np.flatnonzero((owner == owner[near]) == alike)):
            if alive[near[i]] and spare[owner[i]] > 0:
                alive[i] = False
                spare[owner[i]] -= 1
        if alive.all():
            return left
        left = left[alive]
