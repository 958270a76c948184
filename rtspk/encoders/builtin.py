"""The built-in networks as a front end. rtspk/models/README.md describes them.

`compact` gives an embedding and finds the speech. `large` gives a second embedding.
"""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rtspk.encoders import bands, network
from rtspk.encoders.base import BLOCK, TICK, Audio, FrontEnd
from rtspk.encoders.network import Layer, Network, Product
from rtspk.kernels import levels, linear, spectrum

MODELS = Path(__file__).parents[1] / "models"
FRAMES = 2  # spectra in one step of a network
ROWS = 2  # steps a tick


@functools.cache
def tables() -> tuple[np.ndarray, np.ndarray]:
    """What turns a frame into a spectrum, and a spectrum into bands."""
    bank = linear.padded(np.vstack([bands.bank(spectrum.bins(bands.FRAME)), np.zeros(bands.BANDS)]))
    return spectrum.tables(bands.WINDOW), bank


def build(layers: list[Layer]) -> Network:
    return Network(layers, bands.BANDS, layers[0].weights.shape[2], BLOCK * ROWS)


@functools.cache
def shipped(name: str) -> Network:
    with np.load(MODELS / f"{name}.npz") as arrays:
        return build(network.unpack(arrays))


def embedding_layer(net: Network) -> int:
    """The number of the layer whose outputs add up to the embedding: the first with no ReLU."""
    return next(n for n, layer in enumerate(net.layers, 1) if not layer.relu)


class Embedder(FrontEnd):
    """A row of features is one step's share of each network's embedding, side by side."""

    rate, rows, overlap = bands.RATE, ROWS, bands.FRAME - bands.HOP
    margin = 1.0  # the network knows noise better than a level can

    def __init__(self, networks: Mapping[str, Network]) -> None:
        self._streams = [(net, net.fresh()) for net in networks.values()]
        self._inputs = [net.output(values, 0).reshape(-1) for net, values in self._streams]
        self._outputs = [net.output(values, embedding_layer(net)) for net, values in self._streams]
        self._odds = networks["compact"].output(self._streams[0][1], -1)
        super().__init__(linear.zeros(BLOCK * ROWS, sum(out.shape[1] for out in self._outputs)))
        self._table, bank = tables()
        self._work, self._level = linear.zeros(2 * bands.FRAME), linear.zeros(1)
        self._mean = linear.zeros(bands.BANDS + 2)
        self._spectra = linear.zeros(BLOCK * ROWS * FRAMES, bands.FRAME // 2)
        self._bands = Product(self._spectra, bank)

    def extract(self, samples: np.ndarray, ticks: int) -> None:
        steps, frames, power = ticks * ROWS, ticks * ROWS * FRAMES, self._bands.out
        spectrum.spectra(samples, bands.HOP, self._table, self._work, self._spectra[:frames])
        self._bands(frames)
        levels.relative_log(power, frames, self._level, self._inputs[0])
        if len(self._inputs) > 1:
            levels.subtract_mean(power, steps, self._mean, self._inputs[1])
        for net, values in self._streams:
            net.run(values, steps)
        np.concatenate([out[:steps] for out in self._outputs], axis=1, out=self.features[:steps])
        levels.summarise(power, self._odds, steps, self.power, self.speech)


def detector() -> Embedder:
    """The cheapest front end that finds speech, whatever the settings."""
    return Embedder({"compact": shipped("compact")})


def speech_seconds(audio: Audio) -> float:
    front = detector()
    return sum(int(front.speech[:rows].sum()) for rows in front.blocks(audio)) * TICK / ROWS
