"""Score normalisation: what a guest would score on a household's own microphone.

It is estimated from a cohort of other people in simulated homes. Everything is known at enrolment,
so each voice ends as one direction and one bias, and scoring costs no more than a cosine.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.encoders.builtin import speech_seconds
from rtspk.kernels.tracker import SHORTEST
from rtspk.scoring import profiles
from rtspk.scoring.calibration import Calibration, Trials
from rtspk.scoring.profiles import Embed, unit

NEAREST = 0.02  # the share of the cohort that stands for a voice's likeliest impostors
SIZES = (1, 2, 4, 6)  # of the households in trials
STEEP = 4.0  # how fast the bias of a voice on too poor a microphone rises
Parts = Mapping[str, slice]  # each encoder's columns of an embedding


class Home(NamedTuple):
    """Some people's audio. Each may be a member, or the others' guest."""

    enrolments: list[list[np.ndarray]]  # pieces, for each person
    tests: list[list[np.ndarray]]
    shared: bool  # whether both came through one channel


class EmbeddedHome(NamedTuple):
    voices: Arrays  # their profiles
    tests: np.ndarray  # [speech, width]: unit embeddings
    speakers: np.ndarray  # [speech]
    seconds: np.ndarray
    enrolled: np.ndarray  # whether the speech includes the enrolment, and so only plays a guest's
    shared: bool

    @classmethod
    def of(cls, home: Home, embed: Embed) -> "EmbeddedHome":
        """A person's tests are each piece, all of them together, and those with the enrolment."""
        voices, rows = [profiles.of_pieces(embed, pieces) for pieces in home.enrolments], []
        for person, pieces in enumerate(home.tests):
            seconds = np.array([speech_seconds((piece, profiles.RATE)) for piece in pieces])
            vectors = unit(np.array([embed(piece) for piece in pieces]))
            rows += [(*pair, person, False) for pair in zip(vectors, seconds, strict=True)]
            if len(pieces) > 1:
                rows.append((seconds @ vectors, seconds.sum(), person, False))
            if home.shared:
                more = sum(map(len, home.enrolments[person])) / profiles.RATE
                total = seconds @ vectors + more * voices[person]["own"][0]
                rows.append((total, seconds.sum() + more, person, True))
        rows = [row for row in rows if row[1] >= SHORTEST]
        tests, lengths, speakers, enrolled = map(np.array, zip(*rows, strict=True))
        return cls(profiles.join(voices), unit(tests), speakers, lengths, enrolled, home.shared)


class Cohort(NamedTuple):
    """All but `centre` have the centre taken out."""

    centre: np.ndarray  # the mean unit embedding
    length: np.ndarray  # the mean length of embeddings
    impostors: np.ndarray  # [pieces, width]
    to_channel: np.ndarray  # [width, axes]: onto the axes along which homes differ most,
    from_channel: np.ndarray  # and back
    variances: np.ndarray  # [axes]: of homes, over that of the people within one

    @classmethod
    def fit(cls, homes: Sequence[EmbeddedHome]) -> "Cohort":
        """By factor analysis, as in PLDA, with homes in the place of speakers."""
        people = np.array([home.voices["own"] for home in homes], float)  # [homes, people, width]
        centre, means = people.mean(axis=(0, 1)), people.mean(axis=1)
        within = np.cov((people - means[:, None]).reshape(-1, len(centre)).T)
        within = (within + np.trace(within) / len(centre) * np.eye(len(centre))) / 2
        root = np.linalg.cholesky(within + 1e-12 * np.eye(len(centre)))
        variances, axes = np.linalg.eigh(np.cov(np.linalg.solve(root, (means - centre).T)))
        variances -= 1 / people.shape[1]  # what the people alone would give
        variances, axes = variances[variances > 0], axes[:, variances > 0]
        impostors = np.concatenate([h.tests[(h.seconds > 1) & ~h.enrolled] for h in homes]) - centre
        length = np.mean([home.voices["length"] for home in homes])
        channel = np.linalg.solve(root.T, axes), (root @ axes).T, variances
        return cls(*(np.asarray(x, np.float32) for x in (centre, length, impostors, *channel)))

    def terms(self, voices: Arrays, members: int, parts: Parts) -> tuple[Arrays, Arrays]:
        """Named directions [voices, width] for speech to meet, and named constants [voices]."""
        vectors = {name: voices[name] - self.centre for name in ("own", "rooms", "self_impostors")}
        own, brevity = vectors["own"], voices["brevity"]
        factors = {  # each is about 0 for a usual voice, and may scale its score or shift it
            "quality": voices["length"] / self.length - 1,
            "deviation": (unit(own) @ self.impostors.T).std(axis=1) / self.impostors.std() - 1,
            "consistency": ((voices["own"] ** 2).sum(axis=1) - brevity) / (1.01 - brevity) - 0.5,
        }
        count, home = max(1, round(NEAREST * len(self.impostors))), own[:members].sum(axis=0)
        nearest = (np.argpartition(self.impostors @ voice, -count)[-count:] for voice in own)
        vectors["cohort"] = np.array([self.impostors[rows].mean(axis=0) for rows in nearest])
        trust = self.variances / (1 + members * self.variances)
        channel = (home @ self.to_channel * trust) @ self.from_channel  # its posterior mean
        vectors["channel"] = np.broadcast_to(channel, own.shape)
        # An enrolled stranger is normalised like its nearest member, so the two compete fairly.
        rivals = [*range(members), *(own[members:] @ unit(own[:members]).T).argmax(axis=1)]
        vectors["members"] = (home - own[rivals]) / (members + 2)
        directions, constants = {}, factors | {"brevity": brevity}
        constants["alone"] = np.full(len(own), 1 / (members + 2))
        for encoder, columns in parts.items():
            mask = np.zeros(own.shape[1], np.float32)
            mask[columns] = 1
            for name, vector in vectors.items():
                directions[f"{encoder}: speech, {name}"] = vector * mask
                if name != "own":
                    constants[f"{encoder}: own, {name}"] = (own * vector) @ mask
            for name, factor in factors.items():
                directions[f"{encoder}: speech, own by {name}"] = own * factor[:, None] * mask
            constants[f"{encoder}: channel, channel"] = vectors["channel"] ** 2 @ mask
        return directions, constants

    def model(
        self, voices: Arrays, members: int, parts: Parts, scale: Calibration, poor: float = 0.45
    ) -> Arrays:
        """A voice's raw score is its direction times the speech's unit embedding, less its bias.

        A voice whose cosine to its self-impostors is well over `poor` is mostly microphone. That is
        beyond the simulated homes, so the calibration cannot be trusted, and it is not named.
        """
        direction, constant = (
            np.sum([scale.weights[name] * term for name, term in terms.items()], axis=0)
            for terms in self.terms(voices, members, parts)
        )
        own, impostors = (unit(voices[name] - self.centre) for name in ("own", "self_impostors"))
        penalty = STEEP * np.maximum((own * impostors).sum(axis=1) - poor, 0)
        return {"directions": direction, "bias": direction @ self.centre - constant + penalty}

    def trials(self, home: EmbeddedHome, parts: Parts) -> Iterator[Trials]:
        """A home's people as households of each size."""
        for chosen, rows in households(home):
            voices = {name: values[chosen] for name, values in home.voices.items()}
            directions, constants = self.terms(voices, len(chosen), parts)
            tests, target = home.tests[rows] - self.centre, home.speakers[rows, None] == chosen
            terms = {name: tests @ direction.T for name, direction in directions.items()}
            terms |= {name: np.broadcast_to(x, target.shape) for name, x in constants.items()}
            yield Trials(terms, target, home.seconds[rows], home.shared)


def households(home: EmbeddedHome) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The members of each household, and which of the home's tests may meet them."""
    people = len(home.voices["own"])
    for size in SIZES:
        for first in range(0, people, min(size, 2)):
            chosen = np.arange(first, first + size) % people
            yield chosen, ~(home.enrolled & np.isin(home.speakers, chosen))
