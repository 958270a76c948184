"""The linear layers that are fitted in closed form, once the networks have been taught."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import fft, linalg

from rtspk.encoders import bands, builtin
from rtspk.encoders.builtin import FRAMES, Outputs
from rtspk.encoders.network import Layer, Network
from rtspk.kernels import levels, linear
from rtspk.papers.clusters import distances, lbg, spread
from rtspk.scoring.profiles import unit
from training.corpus import RATE, Corpus
from training.homes import settings
from training.rounding import rounded
from training.scenes import band_powers

WHITENING = 0.35  # embeddings are divided by their variance to this power; 0.5 would be in full
SOURCE, WIDTH, LENGTH = 3, 32, 0.3  # of `sound`: the layer it reads, its width and usual length
CONSTANT = 0.25  # the last of its values
CEPSTRA, CODEWORDS = 31, 64


def run(net: Network, samples: np.ndarray) -> tuple[np.ndarray, int]:
    """A network's values for at most one block of audio, and the number of steps."""
    values, power = net.fresh(), band_powers(samples)
    steps, planes = len(power) // FRAMES, net.output(values, 0).reshape(-1)
    if net.layers[0].weights.shape[2] == FRAMES:
        levels.relative_log(power, steps * FRAMES, linear.zeros(1), planes)
    else:
        levels.subtract_mean(power, steps, linear.zeros(bands.BANDS + 2), planes)
    net.run(values, steps)
    return values, steps


def activations(net: Network, samples: np.ndarray) -> list[np.ndarray]:
    """The input and each layer's output, [steps, size]."""
    values, steps = run(net, samples)
    return [net.output(values, n)[:steps] for n in range(len(net.layers) + 1)]


def fit(taught: dict[str, list[Layer]], corpus: Corpus) -> dict[str, list[Layer]]:
    """Whiten both embeddings, and add `compact`'s outputs after its detector."""
    compact, large = builtin.build(taught["compact"]), builtin.build(taught["large"])
    own, means, halves, frames = Outputs.of(compact.layers), [], [], []
    for samples, clean in _clips(corpus, 300):
        small, last = activations(compact, samples), activations(large, samples)[-1]
        if (speech := small[own.odds][:, 0] > 0).sum() > 30:
            means.append([x[speech].mean(axis=0) for x in (small[own.embedding], last)])
            halves.append([x.mean(axis=0) for x in np.array_split(small[SOURCE][speech], 2)])
            frames += [small[0][speech]] * clean
    found = {name: [*layers] for name, layers in taught.items()}
    for name, embeddings in zip(("compact", "large"), zip(*means, strict=True), strict=True):
        place = Outputs.of(found[name]).embedding - 1
        found[name][place] = whitened(found[name][place], np.array(embeddings))
    found["compact"].append(sound(np.array(halves), taught["compact"][SOURCE - 1]))
    found["compact"] += codebook(np.concatenate(frames), len(found["compact"]) + 1)
    return found


def quantised(layers: list[Layer], corpus: Corpus) -> list[Layer]:
    """`compact` with 8-bit weights, as a board runs it."""
    net = builtin.build(layers)
    runs = [run(net, samples) for samples, _ in _clips(corpus, 30)]
    first = builtin.context(layers)  # a run overwrites what its first steps looked back on
    found = []
    for n, layer in enumerate(layers, 1):
        patches = np.concatenate([net.patches(values, n)[first:steps] for values, steps in runs])
        found.append(rounded(layer, patches.reshape(-1, patches.shape[-1])))
    return found


def _clips(corpus: Corpus, homes: int) -> Iterator[tuple[np.ndarray, bool]]:
    """2.5 s of each person in so many homes, and whether it came through no channel."""
    for setting in settings(corpus, homes):
        for person in setting.people:
            clean = setting.afterwards is np.asarray
            yield setting.afterwards(person.speech[: 5 * RATE // 2]), clean


def whitened(layer: Layer, embeddings: np.ndarray) -> Layer:
    """The layer with its embeddings centred and whitened, and their mean length brought to 1."""
    mean = embeddings.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(unit(embeddings - mean).T))
    turn = axes * (variances + 0.1 * variances.mean()) ** -WHITENING
    turn = np.float32(turn / np.linalg.norm((embeddings - mean) @ turn, axis=1).mean())
    return replace(layer, weights=layer.weights @ turn, bias=(layer.bias - mean) @ turn)


def sound(halves: np.ndarray, source: Layer) -> Layer:
    """What two halves of a recording share, by linear discriminant analysis of an early layer.

    Its last value is a constant. In an embedding of unit length, that tells how short the rest was.
    """
    means, within = halves.mean(axis=1), np.cov((halves[:, 0] - halves[:, 1]).T) / 2
    within += 0.3 * np.trace(within) / len(within) * np.eye(len(within))
    ratios, axes = linalg.eigh(np.cov(means.T), within)
    axes, mean = (axes * np.sqrt(ratios.clip(0) / (1 + ratios)))[:, 1 - WIDTH :], means.mean(axis=0)
    axes = np.float32(axes * LENGTH / np.linalg.norm((means - mean) @ axes, axis=1).mean())
    weights = np.pad(axes, [(0, 0), (0, 1)]).reshape(1, -1, len(source.bias), WIDTH)
    return Layer(weights, np.float32([*-mean @ axes, CONSTANT]), SOURCE, 1, 1, False)


def codebook(inputs: np.ndarray, number: int) -> list[Layer]:
    """A layer of cepstra, which gets that number, and one of their closeness to each codeword."""
    cosines = fft.dct(np.eye(bands.BANDS), norm="ortho")[:, 1 : CEPSTRA + 1]
    frames = spread(inputs, 40000).reshape(-1, FRAMES, bands.BANDS).sum(axis=1) @ cosines
    mean, scale = frames.mean(axis=0), frames.std(axis=0)
    for _ in range(2):  # the second time, with the deviation around the codewords
        cosines, frames, mean = cosines / scale, frames / scale, mean / scale
        centres = lbg(np.float32(frames - mean), CODEWORDS)
        nearest = centres[distances(frames - mean, centres).argmin(axis=1)]
        scale = (frames - mean - nearest).std(axis=0)
    weights = np.pad(cosines, [(0, 0), (0, 1)])[None, :, None].repeat(FRAMES, axis=2)
    cepstra = Layer(np.float32(weights), np.float32([*-mean, 1]), 0, 1, 1, False)
    weights, bias = np.pad(centres.T, [(0, 1), (0, 0)])[None, None], -(centres**2).sum(axis=1) / 2
    return [cepstra, Layer(np.float32(weights), np.float32(bias), number, 1, 1, False)]
