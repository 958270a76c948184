"""`compact` and `robust`: the built-in networks' embeddings, normalised against the cohort."""

import functools
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from rtspk.encoders import builtin
from rtspk.encoders.base import BLOCK, Arrays, Audio, FrontEnd, Matcher, Method
from rtspk.encoders.network import Network, Product
from rtspk.kernels import codebook, linear
from rtspk.scoring import calibration, profiles
from rtspk.scoring.cohort import Cohort

NETWORKS = {"compact": ("compact",), "robust": ("compact", "large")}  # of each method
VERSION = 9  # raise it when a fit changes, so that caches are made afresh


@functools.cache
def shipped_cohort(method: str) -> Cohort:
    with np.load(builtin.MODELS / f"{method}-cohort.npz") as arrays:
        return Cohort(**{name: array.astype(np.float32) for name, array in arrays.items()})


class Neural(Method):
    """With `networks`, it uses those in place of the shipped ones, and can only embed."""

    def __init__(self, name: str, networks: Mapping[str, Network] | None = None) -> None:
        self.name = name
        self.networks = {n: networks[n] if networks else builtin.shipped(n) for n in NETWORKS[name]}
        self.parts = builtin.parts(self.networks)
        self.width = sum(self.parts.values())

    @functools.cached_property
    def key(self) -> str:  # type: ignore[override]
        fitted = (builtin.MODELS / "calibration.json").read_bytes()  # it changes with any weight
        return f"{self.name} {VERSION} {zlib.crc32(fitted)}"

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Neural, (self.name,)  # the networks are shared, and never copied

    def front_end(self) -> builtin.Embedder:
        return builtin.Embedder(self.networks)

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """The mean embedding of the speech in 16 kHz audio, and then its codebook statistics."""
        front, (count, cepstra) = self.front_end(), builtin.codewords().shape
        total, statistics = np.zeros(self.width, np.float32), linear.zeros(count, cepstra + 1)
        steps = 0
        for rows in front.blocks((samples, profiles.RATE)):
            speech, (codewords, weighted) = np.flatnonzero(front.speech[:rows]), front.sounds(rows)
            total, steps = total + front.features[speech].sum(axis=0), steps + len(speech)
            statistics += (np.arange(count)[:, None] == codewords[speech]) @ weighted[speech]
        return np.concatenate([total, statistics.ravel()]) / max(steps, 1)

    def profile(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.member(self, recordings)

    def strangers(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.strangers(self, recordings)

    def combine(self, voices: Sequence[Arrays], members: int) -> Arrays:
        scale = calibration.shipped(self.name, members)
        return shipped_cohort(self.name).model(profiles.join(voices), members, self.parts, scale)

    def matcher(self, model: Arrays) -> "Cosines":
        return Cosines(model["directions"], model.get("tables", linear.zeros(0, 0)), model["bias"])


class Cosines(Matcher):
    """A row of evidence is a step's embedding, and then a column for each voice: the embedding
    times the voice's direction, plus the step's cepstra times the voice's table."""

    def __init__(self, directions: np.ndarray, tables: np.ndarray, bias: np.ndarray) -> None:
        super().__init__(bias, directions.shape[1])
        self.directions, self.table = directions, linear.padded(tables.T)
        self._rows = linear.zeros(BLOCK * builtin.ROWS, self.shape)
        self._product = Product(self._rows, linear.padded(np.pad(directions.T, [(0, 1), (0, 0)])))
        self.evidence = linear.zeros(len(self._rows), self.shape + self._product.out.shape[1])

    def weigh(self, front: FrontEnd, rows: int) -> None:
        self._rows[:rows] = self.evidence[:rows, : self.shape] = front.features[:rows]
        self._product(rows)
        self.evidence[:rows, self.shape :] = self._product.out[:rows]
        assert isinstance(front, builtin.Embedder)
        codebook.add_evidence(*front.sounds(rows), rows, self.table, self.evidence)
