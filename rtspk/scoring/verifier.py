"""The verifier: an ONNX encoder under the same scorer, fused with the method's own LLRs.

On first use it is calibrated on speech that ships in the package, heard in simulated homes.
Nothing of that depends on who is enrolled, so the result is kept in the user's cache folder.
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import platformdirs
import soundfile

from rtspk import cache, parallel
from rtspk.config import Config
from rtspk.encoders import onnx
from rtspk.encoders.base import Arrays, Audio, Method
from rtspk.encoders.builtin import MODELS
from rtspk.errors import InputError
from rtspk.scoring import calibration, neural, profiles
from rtspk.scoring.calibration import Calibration, Pair, Trials
from rtspk.scoring.channels import RATE, Channel
from rtspk.scoring.cohort import Cohort
from rtspk.scoring.homes import CASTS, EmbeddedHome, Home

log = logging.getLogger(__name__)
VERSION = 14  # of everything that cached embeddings and calibrations depend on
SPEECH = MODELS / "cohort.opus"  # one speaker after another; those of a home are alike
PEOPLE, ENROLMENT, TESTS = 8, (2.4, 2.4), (0.8, 2.0)  # in a home, and the seconds of their pieces
SECONDS = sum(ENROLMENT + TESTS)
HOMES, FOLDS = 32, 4
POOR = 0.6  # for `Cohort.model`; unlike the built-in networks, these never learnt to part speeds
RIDGE, SAFETY, PRIOR = 1e-4, 0.4, 0.01  # for `calibration.fit`; the homes are few
USELESS = 1.0  # deviations between own and impostor scores, under which an encoder is refused
METHOD = "method"  # the name of the term that is the method's LLR


class Fitted(NamedTuple):
    """What calibrating an encoder gives."""

    cohort: Cohort
    enrolled: Calibration
    heard: Calibration  # for the voices of a conversation


class Fusion(NamedTuple):
    """Some voices as the verifier sees them. Any number of threads can share one."""

    encoder: onnx.Encoder
    fitted: Fitted
    scale: Calibration
    directions: np.ndarray
    bias: np.ndarray
    clip: Pair  # the fused LLR that names a voice, when judged once

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """The one slow step."""
        return profiles.unit(self.encoder.embed(samples))

    def terms(self, total: Any, seconds: Any) -> tuple[Any, np.ndarray]:
        """For some speech, or a row of each: the weight of the method's LLRs, and what to add."""
        weight = calibration.at(self.scale.gain, seconds) * self.scale.weights.get(METHOD, 0)
        return weight, self.scale.apply(
            profiles.unit(total) @ self.directions.T - self.bias, seconds
        )

    def among(self, totals: np.ndarray, seconds: np.ndarray, members: int) -> "Fusion":
        """With the voices of a conversation in place of the enrolled ones."""
        (cohort, _, scale), voices = self.fitted, profiles.heard(totals, seconds)
        model = cohort.model(voices, members, _parts(self.encoder), scale)
        return self._replace(scale=scale, directions=model["directions"], bias=model["bias"])


class Verifier:
    """The encoder that the settings name, calibrated. Making one raises whatever is wrong."""

    def __init__(self, config: Config, method: Method) -> None:
        assert config.verifier is not None
        self.encoder = onnx.load(config.verifier, config.verifier_family)
        fused = config.method if config.method in neural.NETWORKS else None
        self.key = f"verifier {VERSION} {self.encoder.key} {fused and method.key}"
        self._fitted = _calibrated(self.encoder, fused, self.key)

    def profile(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.member(self.encoder, recordings)

    def strangers(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.strangers(self.encoder, recordings)

    def combine(self, voices: Sequence[Arrays], members: int) -> Arrays:
        cohort, scale, _ = self._fitted
        return cohort.model(profiles.join(voices), members, _parts(self.encoder), scale, POOR)

    def fusion(self, model: Arrays, stranger_rate: float, members: int) -> Fusion:
        scale = self._fitted.enrolled
        clip = scale.threshold(stranger_rate, members)
        return Fusion(self.encoder, self._fitted, scale, model["directions"], model["bias"], clip)


def _parts(encoder: onnx.Encoder) -> dict[str, int]:
    return {"verifier": encoder.width}


@functools.lru_cache(maxsize=1)
def _calibrated(encoder: onnx.Encoder, fused: str | None, key: str) -> Fitted:
    path = platformdirs.user_cache_path("rtspk") / f"{key.replace(' ', '-')}.fit"
    with contextlib.suppress(OSError):
        if arrays := cache.unpack(path.read_bytes()):
            scales = msgspec.json.decode(arrays.pop("scales").tobytes(), type=list[Calibration])
            return Fitted(Cohort(**arrays), *scales)
    found = calibrate(encoder, fused)
    scales_json = np.frombuffer(msgspec.json.encode(found[1:]), np.uint8)
    with contextlib.suppress(OSError):  # a file that is cut short fails its checksum
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cache.pack(found.cohort._asdict() | {"scales": scales_json}))
    return found


def calibrate(encoder: onnx.Encoder, fused: str | None) -> Fitted:
    """Each home's trials are normalised against a cohort of other homes' speakers.

    No factor scales a score. These enrolments are all short, so its weight would not carry over.
    """
    speech = soundfile.read(SPEECH, dtype="float32")[0]
    length = round(SECONDS * RATE)
    groups = speech[: len(speech) - len(speech) % (PEOPLE * length)].reshape(-1, PEOPLE, length)
    method = neural.Neural(fused) if fused else None

    def embed(number: int) -> tuple[EmbeddedHome, list[list[np.ndarray]]]:
        home = simulate(groups[number % len(groups)], number)
        return EmbeddedHome.of(home, encoder), _llrs(method, home) if method else []

    homes, fast = [], []
    for number, result in enumerate(parallel.in_order(embed, range(HOMES))):
        if isinstance(result, InputError):
            raise result
        if number % (HOMES // 4) == 0:
            log.info("Calibrating the verifier, which is done once: %d%%", 100 * number / HOMES)
        homes.append(result[0])
        fast.append(result[1])
    folds = np.arange(HOMES) % len(groups) % FOLDS
    kinds: list[list[Trials]] = [[] for _ in CASTS]
    for fold in range(FOLDS):
        others = Cohort.fit([homes[n] for n in np.flatnonzero(folds != fold)])
        for n, kind in itertools.product(np.flatnonzero(folds == fold), range(len(kinds))):
            for number, household in enumerate([*CASTS.values()][kind](homes[n])):
                trials = others.trials(household, _parts(encoder))
                terms = {name: x for name, x in trials.terms.items() if " by " not in name}
                terms |= {METHOD: fast[n][kind][number]} if method else {}
                kinds[kind].append(trials._replace(terms=terms))
    alone = np.concatenate([t.terms["verifier: speech, own"].ravel() for t in kinds[0]])
    target = np.concatenate([t.target.ravel() for t in kinds[0]])
    if not alone[target].mean() - alone[~target].mean() > USELESS * alone[~target].std() + 1e-3:
        raise encoder.refusal("it cannot tell one voice from another")
    scales = (calibration.fit(trials, RIDGE, SAFETY, PRIOR) for trials in kinds)
    return Fitted(Cohort.fit(homes), *scales)


def simulate(people: np.ndarray, number: int) -> Home:
    """Everyone through one random channel. In every fifth home, only the tests go through it.

    Telephones hide voices most, so these few homes do not leave them to chance.
    """
    shared, edges = number % 5 != 4, np.cumsum(ENROLMENT + TESTS) * RATE
    channel = Channel(np.random.default_rng(number), (), (), number % 6 > 0, narrow=number % 8 == 3)
    heard = [np.split(channel(samples), edges[:-1].round().astype(int)) for samples in people]
    clean = [np.split(samples, edges[:-1].round().astype(int)) for samples in people]
    enrolments = [pieces[: len(ENROLMENT)] for pieces in (heard if shared else clean)]
    return Home(enrolments, [pieces[len(ENROLMENT) :] for pieces in heard], shared)


def _llrs(method: neural.Neural, home: Home) -> list[list[np.ndarray]]:
    """The method's own LLRs, in each kind of trial."""
    embedded, others = EmbeddedHome.of(home, method), neural.shipped_cohort(method.name)
    return [
        [
            calibration.shipped(method.name + kind).llrs(others.trials(household, method.parts))
            for household in cast(embedded)
        ]
        for kind, cast in CASTS.items()
    ]
