"""Who spoke when in a whole recording: cluster its turns, and refine their boundaries."""

from typing import NamedTuple

import numpy as np

from rtspk.kernels import clustering
from rtspk.kernels.turns import QUIET, SAME
from rtspk.tracking.clusters import SECONDS, Clusters, link

MOST = 200  # voices; past that, speech goes to the likeliest of them
CHUNK, WINDOW = 2048, 400  # blocks that are scored at a time, and segments that are clustered
LITTLE = 3.0  # seconds of speech that are a voice of their own only if they are like no other
CHANGE, AFTER_PAUSE = 6.0, 2.0  # the cost of a change of voice, with no pause and after a full one
ROUNDS = 3
LIKELY = 0.0  # the log odds from which segments are one person's
# The LLRs from which a scrap of `LITTLE` speech is given to another person, and to another voice.
ABSORB, ABSORB_WARILY = -2.0, 0.0


class Speech(NamedTuple):
    """A recording's speech in blocks of about a quarter of a second. Times are in seconds."""

    blocks: np.ndarray  # [blocks, columns]: stretches as `clusters` describes, less the verifier's
    starts: np.ndarray
    ends: np.ndarray
    turns: np.ndarray  # [blocks]: the number of the tracker's turn
    embedded: np.ndarray  # [turns, columns]: the verifier's part of each, for a second of speech

    def stretches(self, rows: slice) -> np.ndarray:
        blocks = self.blocks[rows].astype(np.float32)
        return np.hstack([blocks, self.embedded[self.turns[rows]] * blocks[:, SECONDS, None]])

    def sums(self, labels: np.ndarray) -> np.ndarray:
        """For each label from 0 on, the stretch of all its blocks."""
        found = np.zeros((labels.max() + 1, self.stretches(slice(0)).shape[1]), np.float32)
        for rows in self.chunks():
            firsts = np.flatnonzero(np.diff(labels[rows], prepend=-1))
            np.add.at(found, labels[rows][firsts], np.add.reduceat(self.stretches(rows), firsts))
        return found

    def chunks(self) -> list[slice]:
        return [slice(first, first + CHUNK) for first in range(0, len(self.blocks), CHUNK)]


def diarize(speech: Speech, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """Each block's person, as is likeliest, and its voice. `clusters` has no voices yet.

    Voices are found more warily, and so a person may be several. They are what gets a name.
    """
    people = np.zeros_like(speech.turns)
    for _ in range(ROUNDS):
        people, clusters = _refine(speech, people, clusters, LIKELY, ABSORB)
    return people, _refine(speech, people, clusters, SAME, ABSORB_WARILY)[0]


def _refine(
    speech: Speech, labels: np.ndarray, known: Clusters, join: float, absorb: float
) -> tuple[np.ndarray, Clusters]:
    """Cluster the turns, cut where their labels change, and label each block afresh."""
    segments = speech.sums(runs(labels + MOST * speech.turns))
    clusters = _main(known.of(_cluster(segments, known, join)), absorb)
    return np.unique(_resegment(speech, clusters), return_inverse=True)[1], clusters


def runs(labels: np.ndarray) -> np.ndarray:
    """Number each run of equal labels."""
    return np.cumsum(np.diff(labels, prepend=labels[:1]) != 0)


def _cluster(segments: np.ndarray, known: Clusters, join: float) -> np.ndarray:
    """The sums of the segments' clusters. Scores are normalised against the voices `known` so far.

    A long recording is clustered window by window, and then so are the windows' clusters.
    """
    windows = np.array_split(segments, -(-len(segments) // WINDOW))
    sums = np.vstack([link(window, known.pairs(window), join)[1] for window in windows])
    if len(windows) > 1 and len(sums) < 0.9 * len(segments):
        return _cluster(sums, known, join)
    return sums


def _main(clusters: Clusters, absorb: float) -> Clusters:
    """Without the scraps that could be one of the other voices."""
    sums = clusters.sums[np.argsort(-clusters.sums[:, SECONDS])][:MOST]
    main = sums[:, SECONDS] >= min(LITTLE, sums[0, SECONDS])
    return clusters.of(sums[main | (clusters.of(sums[main]).llrs(sums).max(axis=1) < absorb)])


def _resegment(speech: Speech, clusters: Clusters) -> np.ndarray:
    pauses = speech.starts - np.r_[-np.inf, speech.ends[:-1]]
    costs = np.interp(pauses, [0, QUIET], [CHANGE, AFTER_PAUSE])
    voices = np.zeros_like(speech.turns)
    for rows in speech.chunks():
        scores = clusters.llrs(speech.stretches(rows)).astype(np.float32)
        clustering.best_path(scores, costs[rows], voices[rows])
    return voices
