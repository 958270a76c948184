"""Simulated homes, which a cohort and a calibration are fitted on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.encoders.builtin import speech_seconds
from rtspk.kernels.turns import SHORTEST
from rtspk.scoring import profiles
from rtspk.scoring.calibration import CONVERSATION, LARGEST
from rtspk.scoring.profiles import Encoder, unit

SIZES = (1, 2, 4, LARGEST)  # of the households in trials
ENROLMENT = 1  # its bit in `covers`


class Home(NamedTuple):
    """Some people's audio. Each may be a member, or the others' guest."""

    enrolments: list[list[np.ndarray]]  # pieces, for each person
    tests: list[list[np.ndarray]]
    shared: bool  # whether both came through one channel


class Household(NamedTuple):
    voices: Arrays  # the members' profiles
    tests: np.ndarray  # [speech, statistics]
    target: np.ndarray  # [speech, members]
    seconds: np.ndarray
    shared: bool


class EmbeddedHome(NamedTuple):
    voices: Arrays  # everyone's profile
    tests: np.ndarray  # [speech, statistics], with embeddings of unit length
    speakers: np.ndarray  # [speech]
    seconds: np.ndarray
    covers: np.ndarray  # a bit for the enrolment and one for each piece, if the speech includes it
    shared: bool

    @classmethod
    def of(cls, home: Home, encoder: Encoder) -> "EmbeddedHome":
        """A person's tests are each piece, all together, the enrolment, and that with them."""
        voices, rows = [profiles.of_pieces(encoder, pieces) for pieces in home.enrolments], []
        for person, (voice, pieces) in enumerate(zip(voices, home.tests, strict=True)):
            seconds = [speech_seconds((piece, profiles.RATE)) for piece in pieces]
            vectors = [*unit(np.array([*map(encoder.embed, pieces)]), encoder.width)]
            groups = [[n + 1] for n in range(len(pieces))]
            groups += [[*range(1, len(pieces) + 1)]] * (len(pieces) > 1)
            groups += [[0], [0, *groups[-1]]] * home.shared
            seconds.insert(0, sum(map(len, home.enrolments[person])) / profiles.RATE)
            vectors.insert(0, np.concatenate([voice["own"][0], voice["codebook"][0]]))
            for group in groups:
                if (length := sum(seconds[n] for n in group)) >= SHORTEST:
                    total = sum(seconds[n] * vectors[n] for n in group)
                    rows.append((total, person, length, sum(1 << n for n in group)))
        tests, *more = map(np.array, zip(*rows, strict=True))
        return cls(profiles.join(voices), unit(tests, encoder.width), *more, home.shared)  # type: ignore[call-arg, arg-type]

    def households(self) -> Iterator[Household]:
        """The people as households of each size. An enrolment may play a guest's speech."""
        people = len(self.voices["own"])
        for size in SIZES:
            for first in range(0, people, min(size, 2)):
                chosen = np.arange(first, first + size) % people
                voices = {name: values[chosen] for name, values in self.voices.items()}
                used = (self.covers & ENROLMENT > 0) & np.isin(self.speakers, chosen)
                yield self._against(voices, chosen, ~used)

    def conversations(self) -> Iterator[Household]:
        """The same, where each voice is known only from one stretch that was heard of it."""
        width = self.voices["own"].shape[1]
        for covers in np.unique(self.covers)[:-1] if self.shared else ():
            known = np.flatnonzero(self.covers == covers)
            for size in SIZES:
                known = np.roll(known, size)
                heard = profiles.heard(self.tests[known[:size], :width], self.seconds[known[:size]])
                yield self._against(heard, self.speakers[known[:size]], self.covers & covers == 0)

    def _against(self, voices: Arrays, people: np.ndarray, rows: np.ndarray) -> Household:
        target = self.speakers[rows, None] == people
        return Household(voices, self.tests[rows], target, self.seconds[rows], self.shared)


# The kinds of trial, by what follows a method's name in the name of their calibration.
CASTS = {"": EmbeddedHome.households, CONVERSATION: EmbeddedHome.conversations}
