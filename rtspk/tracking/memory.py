"""What a live stream remembers of the voices that it has heard lately. It holds no audio.

Its segments are clustered afresh after every turn, so a turn that went to the wrong voice can move.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from rtspk.encoders.base import TICK
from rtspk.kernels.turns import ALIKE, HEARD, SAME
from rtspk.tracking.clusters import SECONDS, Clusters, link

if TYPE_CHECKING:
    from rtspk.tracking.tracker import Tracker

FADE = round(30 * 60 / TICK)  # ticks of a voice's silence after which it is forgotten
SEGMENTS = 40  # past so many, the two that are most alike become one
SHORTEST_SEGMENT, LONGEST_SEGMENT = 0.6, 20.0  # seconds; past the longest, older speech fades


class Memory:
    """At most `HEARD` clusters. Those that are `ALIKE` are one person, with one number."""

    def __init__(self, clusters: Clusters, numbers: Iterator[int]) -> None:
        self.clusters, self._numbers = clusters, numbers
        self.segments = clusters.sums  # each is a turn, or several that are very alike
        self._heard = np.zeros(0, int)  # for each: the tick at which its voice last spoke,
        self._numbered = np.zeros(0, int)  # its number as a guest, if it has had one,
        self._labels = self._people = np.zeros(0, int)  # its cluster, and its person
        self._named = np.zeros(0, bool)  # for each cluster
        self.llrs = np.zeros(0)  # [clusters, enrolled voices]

    @property
    def guests(self) -> list[int]:
        """For each cluster: its number, or 0 if it has a name or neither."""
        firsts = np.unique(self._labels, return_index=True)[1]
        return (self._numbered[firsts] * ~self._named).tolist()

    @property
    def expiry(self) -> float:
        """The tick at which `fade` is next due."""
        return self._heard.min() + FADE if len(self._heard) else np.inf

    def add(self, turn: np.ndarray, now: int, tracker: Tracker) -> int | None:
        """Remember a turn, unless it is too short. Return its guest's number, or 0 for a member."""
        if turn[SECONDS] < SHORTEST_SEGMENT:
            return None
        self.segments = np.vstack([self.segments.reshape(-1, len(turn)), turn])
        self._heard, self._numbered = np.append(self._heard, now), np.append(self._numbered, 0)
        pairs = self.clusters.pairs(self.segments)
        labels, sums = link(self.segments, pairs, SAME)
        self._people = link(self.segments, pairs, ALIKE)[0]
        self._heard[labels == labels[-1]] = now
        kept = np.ones(len(labels), bool)
        if len(labels) > SEGMENTS:
            kept[self._merge(np.where(labels[:, None] == labels, pairs, -np.inf))] = False
        if len(sums) > HEARD:  # those go who have said least, for how long ago they did
            ages = [now - self._heard[labels == voice].max() for voice in range(len(sums))]
            kept &= np.isin(labels, np.argsort(ages / sums[:, SECONDS])[:HEARD])
        self._keep(kept, labels, tracker)
        if self._named[self._labels[-1]]:
            return 0
        if not self._numbered[-1]:
            self._numbered[self._people == self._people[-1]] = next(self._numbers)
        return int(self._numbered[-1])

    def fade(self, now: int, tracker: Tracker) -> None:
        self._keep(now < self._heard + FADE, self._labels, tracker)

    def _merge(self, pairs: np.ndarray) -> int:
        """Add the older of the likeliest pair of segments to the newer, and return the older."""
        np.fill_diagonal(pairs, -np.inf)
        older, newer = sorted(divmod(int(pairs.argmax()), len(pairs)))
        merged = self.segments[older] + self.segments[newer]
        self.segments[newer] = merged * min(1, LONGEST_SEGMENT / merged[SECONDS])
        self._numbered[newer] = self._numbered[older] or self._numbered[newer]
        return older

    def _keep(self, kept: np.ndarray, labels: np.ndarray, tracker: Tracker) -> None:
        """Go on with some segments, and judge each of their voices on its own speech alone."""
        self.segments, self._heard = self.segments[kept], self._heard[kept]
        self._numbered, self._people = self._numbered[kept], self._people[kept]
        voices, self._labels = np.unique(labels[kept], return_inverse=True)
        people = np.unique(self._people)[:, None] == self._people
        self.clusters = self.clusters.of(
            (voices[:, None] == labels[kept]) @ self.segments, people @ self.segments
        )
        pairs = self.clusters.among_themselves()
        reports, self.llrs = tracker.judge_voices(self.clusters.sums, pairs)
        self._named = np.array([report.answer >= 0 for report in reports], bool)
        taken = {0}
        for person in np.unique(self._people):  # the one who has said most chooses first
            own = self._people == person
            self._numbered[own] = number = min(set(self._numbered[own].tolist()) - taken, default=0)
            taken.add(number)
