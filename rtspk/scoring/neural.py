"""`compact` and `robust`: the built-in networks' embeddings, normalised against the cohort."""

import functools
import itertools
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from rtspk.encoders import builtin
from rtspk.encoders.base import BLOCK, Arrays, Audio, FrontEnd, Matcher, Method
from rtspk.encoders.network import Network, Product
from rtspk.kernels import linear
from rtspk.scoring import calibration, profiles
from rtspk.scoring.cohort import Cohort

NETWORKS = {"compact": ("compact",), "robust": ("compact", "large")}  # of each method
VERSION = 6  # raise it when a fit changes, so that caches are made afresh


@functools.cache
def shipped_cohort(method: str) -> Cohort:
    with np.load(builtin.MODELS / f"{method}-cohort.npz") as arrays:
        return Cohort(**{name: array.astype(np.float32) for name, array in arrays.items()})


class Neural(Method):
    """With `networks`, it uses those in place of the shipped ones, and can only embed."""

    def __init__(self, name: str, networks: Mapping[str, Network] | None = None) -> None:
        self.name = name
        self.networks = {n: networks[n] if networks else builtin.shipped(n) for n in NETWORKS[name]}
        widths = [
            len(net.layers[builtin.embedding_layer(net) - 1].bias) for net in self.networks.values()
        ]
        edges = itertools.pairwise(np.cumsum([0, *widths]))
        self.parts = {n: slice(*edge) for n, edge in zip(self.networks, edges, strict=True)}

    @functools.cached_property
    def key(self) -> str:  # type: ignore[override]
        fitted = (builtin.MODELS / "calibration.json").read_bytes()  # it changes with any weight
        return f"{self.name} {VERSION} {zlib.crc32(fitted)}"

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Neural, (self.name,)  # the networks are shared, and never copied

    def front_end(self) -> builtin.Embedder:
        return builtin.Embedder(self.networks)

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """The mean over the speech in 16 kHz audio."""
        rows = self.front_end().speech_rows((samples, profiles.RATE))
        return rows.sum(axis=0) / max(len(rows), 1)

    def profile(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.member(self.embed, recordings)

    def strangers(self, recordings: Sequence[Audio]) -> Arrays:
        return profiles.strangers(self.embed, recordings)

    def combine(self, voices: Sequence[Arrays], members: int) -> Arrays:
        scale = calibration.shipped(self.name, members)
        return shipped_cohort(self.name).model(profiles.join(voices), members, self.parts, scale)

    def matcher(self, model: Arrays) -> "Cosines":
        return Cosines(model["directions"], model["bias"])


class Cosines(Matcher):
    """A row of evidence is a step's embedding, and then its product with each voice's direction."""

    def __init__(self, directions: np.ndarray, bias: np.ndarray) -> None:
        super().__init__(bias, directions.shape[1])
        self.directions = directions
        self._rows = linear.zeros(BLOCK * builtin.ROWS, self.shape)
        self._product = Product(self._rows, linear.padded(np.pad(directions.T, [(0, 1), (0, 0)])))
        self.evidence = linear.zeros(len(self._rows), self.shape + self._product.out.shape[1])

    def weigh(self, front: FrontEnd, rows: int) -> None:
        self._rows[:rows] = self.evidence[:rows, : self.shape] = front.features[:rows]
        self._product(rows)
        self.evidence[:rows, self.shape :] = self._product.out[:rows]
