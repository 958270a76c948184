"""Jang and Chen's classifiers: stored points vote on each frame.

A model has a row for each point in `centres`, `radii`, `owners` and `limits`. A frame's distance
to a point is |frame - centre|² / radius². The paper always names someone. Here a point speaks for
nobody if the distance is over its limit, or if it stands for the background and so has no owner.
"""

from collections.abc import Sequence

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import linear, nearest
from rtspk.kernels.nearest import NOBODY
from rtspk.kernels.simd import LANES
from rtspk.papers import clusters
from rtspk.papers.classic import Classic, FrameMatcher
from rtspk.papers.mixture import SPEECH, Mixture
from rtspk.papers.search import random_search

POINTS = 25  # that stand for a voice, where its frames are reduced
KEPT = 0.85  # the share of a voice's frames that its points are made from
CONDENSING = 4  # editing and condensing leave one frame in this many
TOGETHER = 8  # voices are condensed this many at a time, which keeps the cost linear
BACKGROUND = 4  # the background counts as this many voices
REACH = 0.7  # the share of a voice's own frames that a limit is meant to let through
FUZZINESS = 1.2  # with the paper's exponent of 2, a voice's centres fall together
FCM_ROUNDS = 20
SEARCH_STEP = 0.01  # in the logarithm of a radius
EVALUATIONS, SEARCH_WORK = 500, 5e8  # the search ends at either, counting pairs of frame and rule


class Election:
    """A model laid out for the kernel, with `k` points to vote on each frame."""

    def __init__(self, model: Arrays, k: int) -> None:
        self.table = nearest.arrange(model["centres"], model["radii"])
        owners = np.ascontiguousarray(model["owners"], np.int64)
        self.arguments = (
            self.table,
            np.pad(owners, (0, -len(owners) % LANES), constant_values=NOBODY),
            linear.padded(model["limits"]),
            np.zeros(k, np.int64),
            linear.zeros(4, self.table.shape[1]),
        )
        self.voices = int(owners.max()) + 1

    def classify(self, frames: np.ndarray) -> np.ndarray:
        """The voice that each frame votes for, or NOBODY."""
        x = clusters.fours(frames)
        votes = np.empty((len(x), LANES + self.voices + -self.voices % LANES), np.float32)
        nearest.elect(x, np.ones(len(x), np.bool_), len(x), *self.arguments, votes)
        numbers = np.arange(1, self.voices + 1, dtype=np.float32)
        return (votes[: len(frames), LANES : LANES + self.voices] @ numbers).astype(int) - 1


class Votes(FrameMatcher):
    def __init__(self, election: Election) -> None:
        super().__init__(election.voices)
        self._arguments = *election.arguments, self.evidence

    def compare(self, features: np.ndarray, speech: np.ndarray, rows: int) -> None:
        nearest.elect(features, speech, rows, *self._arguments)


def design_set(groups: Sequence[np.ndarray], background: bool = False) -> Arrays:
    """A model of these groups of points, without limits. The last may be the background."""
    numbers = [*range(len(groups) - 1), NOBODY if background else len(groups) - 1]
    owners = np.repeat(numbers, [len(group) for group in groups])
    return {
        "centres": np.concatenate(groups).astype(np.float32),
        "radii": np.ones(len(owners), np.float32),
        "owners": owners,
        "limits": np.full(len(owners), np.inf, np.float32),
    }


def representativeness(election: Election, whole: Arrays) -> float:
    """The share of the whole set's frames that a reduced set gives to their own voice."""
    return float(np.mean(election.classify(whole["centres"]) == whole["owners"]))


def tune_radii(model: Arrays, whole: Arrays) -> np.ndarray:
    """Radii that raise the measure of representativeness, by random search from equal ones."""
    election, rules = Election(model, 1), len(model["owners"])
    evaluations = min(EVALUATIONS, SEARCH_WORK / (len(whole["owners"]) * rules))

    def cost(logs: np.ndarray) -> float:
        election.table[-1, :rules] = np.exp(-2 * logs)
        return -representativeness(election, whole)

    if evaluations < 10:  # so many voices that no search could get anywhere
        return np.ones(rules, np.float32)
    found = random_search(cost, np.zeros(rules), SEARCH_STEP, lambda done: done < evaluations)
    return np.exp(found).astype(np.float32)


def thin(groups: Sequence[np.ndarray], quotas: Sequence[int]) -> list[np.ndarray]:
    """Edit and then condense, until no group has more than its quota of frames."""
    whole = design_set(groups)
    frames, owners = whole["centres"], whole["owners"]
    edited = clusters.weed(frames, owners, np.array(quotas), alike=False)
    kept = edited[clusters.weed(frames[edited], owners[edited], np.array(quotas), alike=True)]
    return [clusters.spread(frames[kept[owners[kept] == i]], n) for i, n in enumerate(quotas)]


def fcm_centres(frames: np.ndarray, count: int, m: float = FUZZINESS) -> np.ndarray:
    return clusters.fuzzy_c_means(frames, clusters.lbg(frames, count, 2), m, FCM_ROUNDS)


def most_like_speech(frames: np.ndarray, background: Mixture) -> np.ndarray:
    """Without its hiss and bumps, which would draw the votes of any other such sound."""
    other = background.shares(frames)[:, SPEECH:].sum(axis=1)
    return frames[np.sort(np.argsort(other)[: int(KEPT * len(frames))])]


def reach(frames: np.ndarray) -> float:
    """The squared distance within which most new frames of this voice have a centre."""
    old, new = np.array_split(frames, 2)
    return float(np.quantile(clusters.distances(new, clusters.lbg(old, 16, 2)).min(axis=1), REACH))


class Knn(Classic):
    """The 4 nearest among the enrolled frames."""

    k = 4

    def fit(self, voices: Sequence[np.ndarray]) -> Arrays:
        voices = [most_like_speech(frames, self.background) for frames in voices]
        model = self.design(voices, self.background.sample(BACKGROUND * len(voices[0])))
        limit = np.mean([reach(frames) for frames in voices])
        return model | {"limits": np.full(len(model["owners"]), limit, np.float32)}

    def design(self, voices: Sequence[np.ndarray], background: np.ndarray) -> Arrays:
        """The points, from the frames of each voice and of the background."""
        return design_set([*voices, background], background=True)

    def matcher(self, model: Arrays) -> Votes:
        return Votes(Election(model, self.k))


class KnnCondensed(Knn):
    """The 4 nearest among the frames that editing and then condensing leave."""

    def design(self, voices: Sequence[np.ndarray], background: np.ndarray) -> Arrays:
        groups, quota = [], len(voices[0]) // CONDENSING
        for first in range(0, len(voices), TOGETHER):
            some = voices[first : first + TOGETHER]
            *kept, others = thin([*some, background], [quota] * len(some) + [BACKGROUND * quota])
            groups += kept
        return design_set([*groups, others], background=True)


class KnnFcm(Knn):
    """The 4 nearest among each voice's fuzzy c-means centres."""

    def design(self, voices: Sequence[np.ndarray], background: np.ndarray) -> Arrays:
        groups = [fcm_centres(frames, POINTS) for frames in voices]
        return design_set([*groups, fcm_centres(background, BACKGROUND * POINTS)], background=True)


class Fuzzy(KnnFcm):
    """A fuzzy rule on each centre, with tuned radii. The rule that fires most strongly votes."""

    k = 1

    def design(self, voices: Sequence[np.ndarray], background: np.ndarray) -> Arrays:
        model = super().design(voices, background)
        return model | {
            "radii": tune_radii(model, design_set([*voices, background], background=True))
        }
