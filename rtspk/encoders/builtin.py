"""The built-in networks as a front end. rtspk/models/README.md describes them.

`compact` gives an embedding and a description of the sound, finds the speech, and compares cepstra
with a codebook. `large` gives a second embedding.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtspk.encoders import bands, network
from rtspk.encoders.base import BLOCK, TICK, Audio, FrontEnd
from rtspk.encoders.network import Layer, Network, Product
from rtspk.kernels import codebook, levels, linear, skipping, spectrum

MODELS = Path(__file__).parents[1] / "models"
FRAMES = 2  # spectra in one step of a network
ROWS = 2  # steps a tick


@functools.cache
def tables() -> tuple[np.ndarray, np.ndarray]:
    """What turns a frame into a spectrum, and a spectrum into bands."""
    bank = linear.padded(np.vstack([bands.bank(spectrum.bins(bands.FRAME)), np.zeros(bands.BANDS)]))
    return spectrum.tables(bands.WINDOW), bank


def context(layers: Sequence[Layer]) -> int:
    """The most steps that a network can look back."""
    return sum(layer.reach for layer in layers)


def build(layers: list[Layer]) -> Network:
    return Network(layers, bands.BANDS, layers[0].weights.shape[2], BLOCK * ROWS + context(layers))


@functools.cache
def shipped(name: str) -> Network:
    with np.load(MODELS / f"{name}.npz") as arrays:
        return build(network.unpack(arrays))


class Outputs(NamedTuple):
    """The numbers of a network's layers that have no ReLU. `large` has only the first."""

    embedding: int  # this and `sound` add up over time
    odds: int = 0  # the log odds of speech
    sound: int = 0  # the voice together with its room and microphone
    cepstra: int = 0  # each has a variance of 1 around its codeword, and the last is always 1
    closeness: int = 0  # of the cepstra to each codeword

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "Outputs":
        return cls(*(n for n, layer in enumerate(layers, 1) if not layer.relu))


def parts(networks: Mapping[str, Network]) -> dict[str, int]:
    """The width of each part of the embedding, in their order."""
    sizes = networks["compact"].plan["size"].tolist()
    own = Outputs.of(networks["compact"].layers)
    large = {"large": int(networks["large"].plan[-1]["size"])} if "large" in networks else {}
    return {"compact": sizes[own.embedding], "sound": sizes[own.sound]} | large


def codewords() -> np.ndarray:
    """[codewords, cepstra]. They are the weights of the layer that finds the closest."""
    layers = shipped("compact").layers
    return layers[Outputs.of(layers).closeness - 1].weights[0, 0, :-1].T


class OnSpeech:
    """One stream of a network that rests while nobody speaks, and catches up when someone does.

    A step of speech gets the same embedding as if the network had never rested. Others get zeros.
    """

    def __init__(self, net: Network) -> None:
        self._net, self._values, self._context = net, net.fresh(), context(net.layers)
        self._picked = net.output(self._values, 0)
        self._results = net.output(self._values, Outputs.of(net.layers).embedding)
        self._inputs = linear.zeros(*self._picked.shape)
        self._places = np.zeros(BLOCK * ROWS + 1, np.int64)
        self.input = self._inputs[self._context :].reshape(-1)
        self.output = linear.zeros(BLOCK * ROWS, self._results.shape[1])

    def run(self, speech: np.ndarray, steps: int) -> None:
        places = self._places
        count = skipping.pick(self._inputs, self._context, speech, steps, places, self._picked)
        self._net.run(self._values, count)
        skipping.place(self._results, speech, steps, places, self.output)


class Embedder(FrontEnd):
    """A row of features is one step's share of each part of the embedding, side by side."""

    rate, rows, overlap = bands.RATE, ROWS, bands.FRAME - bands.HOP
    margin = 1.0  # the network knows noise better than a level can

    def __init__(self, networks: Mapping[str, Network]) -> None:
        self._compact = compact = networks["compact"]
        self._values = values = compact.fresh()
        self._input = compact.output(values, 0).reshape(-1)
        embedding, self._odds, sound, self._cepstra, self._closeness = (
            compact.output(values, n) for n in Outputs.of(compact.layers)
        )
        self._large = OnSpeech(networks["large"]) if "large" in networks else None
        self._outputs = [embedding, sound, *([self._large.output] if self._large else [])]
        super().__init__(linear.zeros(BLOCK * ROWS, sum(parts(networks).values())))
        self._assigned = np.zeros(BLOCK * ROWS, np.int64), linear.zeros(*self._cepstra.shape)
        self._table, bank = tables()
        self._work, self._level = linear.zeros(2 * bands.FRAME), linear.zeros(1)
        self._mean = linear.zeros(bands.BANDS + 2)
        self._spectra = linear.zeros(BLOCK * ROWS * FRAMES, bands.FRAME // 2)
        self._bands = Product(self._spectra, bank)

    def extract(self, samples: np.ndarray, ticks: int) -> None:
        steps, frames, power = ticks * ROWS, ticks * ROWS * FRAMES, self._bands.out
        spectrum.spectra(samples, bands.HOP, self._table, self._work, self._spectra[:frames])
        self._bands(frames)
        levels.relative_log(power, frames, self._level, self._input)
        self._compact.run(self._values, steps)
        levels.summarise(power, self._odds, steps, self.power, self.speech)
        if self._large:
            levels.subtract_mean(power, steps, self._mean, self._large.input)
            self._large.run(self.speech, steps)
        np.concatenate([out[:steps] for out in self._outputs], axis=1, out=self.features[:steps])

    def sounds(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """Each step's codeword and its weighted cepstra, in the first rows of two arrays."""
        codebook.assign(self.features, self._cepstra, self._closeness, steps, *self._assigned)
        return self._assigned


def detector() -> Embedder:
    """The cheapest front end that finds speech, whatever the settings."""
    return Embedder({"compact": shipped("compact")})


def speech_seconds(audio: Audio) -> float:
    front = detector()
    return sum(int(front.speech[:rows].sum()) for rows in front.blocks(audio)) * TICK / ROWS
