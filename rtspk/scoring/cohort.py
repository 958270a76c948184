"""Score normalisation: what a guest would score on a household's own microphone.

It is estimated from a cohort of other people in simulated homes. Everything is known at enrolment,
so each voice ends as one direction and one bias, and scoring costs no more than a cosine.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.scoring import codebook
from rtspk.scoring.calibration import Calibration, Trials, at
from rtspk.scoring.homes import ENROLMENT, EmbeddedHome, Household
from rtspk.scoring.profiles import unit

NEAREST = 0.02  # the share of the cohort that stands for a voice's likeliest impostors
POOR = 0.45  # the cosine between a voice and its self-impostors that marks a poor microphone
STEEP = 30.0  # how fast the LLRs fall past that cosine
Parts = Mapping[str, int]  # the width of each part of an embedding


class Terms(NamedTuple):
    """What a calibration weighs, by name. Each array has a row for each voice."""

    directions: Arrays  # for speech's embedding to meet; each part of it gets its own weight
    products: Arrays  # of two vectors, column by column, which are added up in each part
    tables: Arrays  # for speech's codebook statistics to meet
    constants: Arrays


class Cohort(NamedTuple):
    """All but `centre` have the centre taken out."""

    centre: np.ndarray  # the mean unit embedding
    length: np.ndarray  # the mean length of embeddings
    impostors: np.ndarray  # [pieces, width]
    mismatch: np.ndarray  # the direction in which a room moves an embedding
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
        tests = [h.tests[(h.seconds > 1) & (h.covers & ENROLMENT == 0)] for h in homes]
        impostors = np.concatenate(tests)[:, : len(centre)] - centre
        length = np.mean([home.voices["length"] for home in homes])
        mismatch = unit(np.mean([home.voices["rooms"] for home in homes], axis=(0, 1)) - centre)
        channel = np.linalg.solve(root.T, axes), (root @ axes).T, variances
        found = centre, length, impostors, mismatch, *channel
        return cls(*(np.asarray(x, np.float32) for x in found))

    def terms(self, voices: Arrays, members: int) -> Terms:
        """Profiles that hold less, such as those of `profiles.heard`, give fewer terms."""
        own, brevity = voices["own"] - self.centre, voices["brevity"]
        # An enrolled stranger is normalised like its nearest member, so the two compete fairly.
        rivals = np.arange(len(own))
        if members < len(own):
            rivals[members:] = (own[members:] @ unit(own[:members]).T).argmax(axis=1)
        home, trust = own[:members].sum(axis=0), self.variances / (1 + members * self.variances)
        channel = (home @ self.to_channel * trust) @ self.from_channel  # its posterior mean
        vectors = {"own": own, "channel": np.broadcast_to(channel, own.shape)}
        vectors["members"] = (home - own[rivals]) / (members + 2)
        # A factor may scale a voice's score, or shift it.
        factors = {"brevity": brevity, "alone": np.full(len(own), 1 / (members + 2), np.float32)}
        if "length" in voices:
            agreement = (voices["own"] ** 2).sum(axis=1)
            factors["quality"] = voices["length"] / self.length - 1
            factors["consistency"] = (agreement - brevity) / (1.01 - brevity) - 0.5
            # A room lowers the scores of a voice that was enrolled outside it, and its impostors'.
            factors["room"] = own @ self.mismatch
            vectors["mismatch"] = np.broadcast_to(self.mismatch, own.shape)
            vectors["mismatch by room"] = self.mismatch * factors["room"][:, None]
        if "self_impostors" in voices:
            vectors |= {name: voices[name] - self.centre for name in ("rooms", "self_impostors")}
            scores, count = unit(own) @ self.impostors.T, 1 + int(NEAREST * len(self.impostors))
            nearest = (np.argpartition(row, -count)[-count:] for row in scores)
            vectors["cohort"] = np.array([self.impostors[rows].mean(axis=0) for rows in nearest])
            factors["deviation"] = scores.std(axis=1) / self.impostors.std() - 1
        tables: Arrays = {}
        if np.size(voices.get("codebook", ())):
            tables, colours = codebook.terms(voices, members, rivals)
            factors |= colours
            tables |= {f"own by {name}": tables["own"] * x[:, None] for name, x in factors.items()}
        products = {f"own, {name}": own * vector for name, vector in vectors.items()}
        products["channel, channel"] = vectors["channel"] ** 2
        # Speech that a channel has worn down lies nearer the centre, and scores lower for anyone.
        vectors["centre"] = np.broadcast_to(unit(self.centre), own.shape)
        vectors |= {f"own by {name}": own * factor[:, None] for name, factor in factors.items()}
        return Terms(
            {f"speech, {name}": vector for name, vector in vectors.items()},
            products,
            {f"codebook: {name}": table for name, table in tables.items()},
            factors,
        )

    def model(
        self, voices: Arrays, members: int, parts: Parts, scale: Calibration, poor: float = POOR
    ) -> Arrays:
        """A voice's raw score is its direction and table times the speech, less its bias.

        A voice whose cosine to its self-impostors is well over `poor` is mostly microphone. That is
        beyond the simulated homes, so the calibration cannot be trusted, and it is not named.
        """
        if not members:
            return {"directions": self.impostors[:0], "bias": self.centre[:0]}
        terms, weights, widths = self.terms(voices, members), scale.weights, [*parts.values()]

        def by_part(arrays: Arrays) -> np.ndarray:
            each = [[weights.get(f"{part}: {name}", 0) for part in parts] for name in arrays]
            columns = np.array(each, np.float32).repeat(widths, axis=1)
            return np.einsum("tvw,tw->vw", np.array([*arrays.values()]), columns)

        directions = by_part(terms.directions)
        bias = directions @ self.centre - by_part(terms.products).sum(axis=1)
        bias -= sum(weights.get(name, 0) * constant for name, constant in terms.constants.items())
        if "self_impostors" in voices:
            own, others = (unit(voices[name] - self.centre) for name in ("own", "self_impostors"))
            bias += STEEP / at(scale.gain, 2) * np.maximum((own * others).sum(axis=1) - poor, 0)
        model = {"directions": directions, "bias": bias}
        if terms.tables:
            model["tables"] = np.asarray(sum(weights[n] * x for n, x in terms.tables.items()))
        return model

    def trials(self, household: Household, parts: Parts) -> Trials:
        voices, tests, target, seconds, shared = household
        terms, width = self.terms(voices, target.shape[1]), len(self.centre)
        speech, found, first = tests[:, :width] - self.centre, {}, 0
        for part, size in parts.items():
            columns, first = slice(first, first + size), first + size
            for name, direction in terms.directions.items():
                found[f"{part}: {name}"] = speech[:, columns] @ direction[:, columns].T
            for name, product in terms.products.items():
                found[f"{part}: {name}"] = product[:, columns].sum(axis=1)
        found |= {name: tests[:, width:] @ table.T for name, table in terms.tables.items()}
        found = {n: np.broadcast_to(x, target.shape) for n, x in (found | terms.constants).items()}
        return Trials(found, target, seconds, shared)
