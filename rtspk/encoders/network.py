"""Causal layers over time and frequency, laid out once for `kernels.network`."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtspk.encoders.base import Arrays
from rtspk.kernels import linear, network, sparse
from rtspk.kernels.simd import LANES


class Product:
    """Rows of `source` times a matrix, whose last row is a bias, into rows of `out`."""

    def __init__(self, source: np.ndarray, weights: np.ndarray) -> None:
        self.out = linear.zeros(len(source), weights.shape[1])
        self._x, self._starts = source.ravel(), np.arange(len(source)) * source.shape[1]
        self._offsets, self._weights, self._flat = (
            np.arange(len(weights) - 1),
            weights,
            self.out.ravel(),
        )

    def __call__(self, rows: int) -> None:
        linear.product(
            self._x, self._starts, rows, self._offsets, self._weights, linear.NO_FLOOR, self._flat
        )


@dataclass(frozen=True)
class Layer:
    """A convolution with no padding in frequency, and silence (zeros) before time began.

    A layer as tall as its input is a dense one.
    """

    weights: np.ndarray  # [steps back, oldest first; bands; channels in; channels out]
    bias: np.ndarray
    source: int  # 0 is the network's input, and n the output of its nth layer
    stride: int  # in frequency
    dilation: int  # in time
    relu: bool

    @property
    def reach(self) -> int:
        return (len(self.weights) - 1) * self.dilation


_SETTINGS = ("source", "stride", "dilation", "relu")


def integers(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights as int8, and the scale of each output channel to multiply them by.

    A scale has 12 significant bits, so the products are exact, and they give the same scale again.
    """
    columns = weights.reshape(-1, weights.shape[-1]).astype(float)
    fraction, exponent = np.frexp(np.abs(columns).max(axis=0).clip(1e-20) / 127)
    scales = np.ldexp(np.floor(fraction * 2**12), exponent - 12)
    rounded = np.rint(columns / scales).reshape(weights.shape)
    return rounded.astype(np.int8), scales.astype(np.float32)


def pack(layers: Sequence[Layer]) -> Arrays:
    """Arrays to save. Weights that fit 8 bits are kept exactly, and others in half precision."""
    arrays = {name: np.array([getattr(layer, name) for layer in layers]) for name in _SETTINGS}
    for n, layer in enumerate(layers):
        weights, scales = integers(layer.weights)
        if np.array_equal(weights * scales, layer.weights):
            arrays |= {f"weights{n}": weights, f"scales{n}": scales}
        else:
            arrays[f"weights{n}"] = layer.weights.astype(np.float16)
        arrays[f"bias{n}"] = layer.bias
    return arrays


def unpack(arrays: Arrays) -> list[Layer]:
    layers = []
    for n, settings in enumerate(zip(*(arrays[name].tolist() for name in _SETTINGS), strict=True)):
        weights = arrays[f"weights{n}"].astype(np.float32) * arrays.get(f"scales{n}", 1)
        layers.append(Layer(weights, arrays[f"bias{n}"], *settings))
    return layers


class Network:
    """The layers' weights and indices, for up to `block` steps a call. Streams share one.

    A step of input is some `planes` of `bands` values, one after the other, which the first layer
    takes as its channels. A step of any layer's output is [bands, channels].
    """

    def __init__(self, layers: Sequence[Layer], bands: int, planes: int, block: int) -> None:
        self.layers, self._block = layers, block
        self.plan = plan = np.zeros(len(layers) + 1, network.PLAN)
        plan[0]["positions"], plan[0]["columns"] = bands, planes
        for entry, layer in zip(plan[1:], layers, strict=True):
            height = plan[layer.source]["positions"] - layer.weights.shape[1]
            entry["positions"] = height // layer.stride + 1
            entry["depth"] = layer.weights[..., 0].size
            entry["columns"] = columns = len(layer.bias) + -len(layer.bias) % LANES
            rectified = layer.source > 0 and layers[layer.source - 1].relu
            entry["sparse"] = rectified and columns >= sparse.NARROWEST
            entry["floor"] = 0 if layer.relu else linear.NO_FLOOR
        plan["size"] = plan["positions"] * plan["columns"]
        for layer in layers:
            source = plan[layer.source]
            source["kept"] = max(source["kept"], layer.reach * source["size"])
        ends = np.cumsum(plan["kept"] + block * plan["size"])
        plan["out"], self._length = ends - block * plan["size"], int(ends[-1])
        indices = [part for n in range(len(layers)) for part in self._indices(n)]
        firsts = np.cumsum([0, *map(len, indices[:-1])])
        plan["starts"][1:], plan["offsets"][1:] = firsts[::2], firsts[1::2]
        self.indices = np.concatenate(indices)
        overlap = plan["sparse"] * (-plan["columns"] % sparse.PANEL)
        sizes = (plan["depth"] + 1) * (plan["columns"] + overlap)
        plan["weights"], self.weights = np.cumsum(sizes) - sizes, linear.zeros(sizes.sum())
        for entry, layer in zip(plan[1:], layers, strict=True):
            matrix = linear.padded(
                np.vstack([layer.weights.reshape(entry["depth"], -1), layer.bias])
            )
            matrix = sparse.panels(matrix) if entry["sparse"] else matrix
            self.weights[entry["weights"] :][: matrix.size] = matrix.ravel()
        wide = plan[plan["sparse"] > 0]
        self._work = max((sparse.room(block * x["positions"], x["depth"]) for x in wide), default=0)

    def fresh(self) -> np.ndarray:
        """The activations of a new stream.

        They bypass malloc, which would keep megabytes for every thread that ever had a stream.
        """
        memory = mmap.mmap(-1, 4 * (self._length + self._work), access=mmap.ACCESS_COPY)
        return np.frombuffer(memory, np.float32)

    def output(self, values: np.ndarray, n: int) -> np.ndarray:
        """[block, size]: the part of `values` that layer n fills. The input is number 0."""
        first, size = self.plan[n]["out"], self.plan[n]["size"]
        return values[first : first + self._block * size].reshape(self._block, size)

    def run(self, values: np.ndarray, steps: int) -> None:
        network.forward(self.plan, steps, self.indices, self.weights, values, self._length)

    def patches(self, values: np.ndarray, n: int) -> np.ndarray:
        """[block, positions, depth]: what the weights of layer n meet."""
        starts, offsets = self._indices(n - 1)
        return values[starts.reshape(self._block, -1, 1) + offsets]

    def _indices(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        layer = self.layers[n]
        source = self.plan[layer.source]
        band, channel = (source["columns"], 1) if layer.source else (1, source["positions"])
        step, position = np.ogrid[: self._block, : self.plan[n + 1]["positions"]]
        starts = (
            source["out"] + (step - layer.reach) * source["size"] + position * layer.stride * band
        )
        back, up, across = np.ogrid[tuple(map(slice, layer.weights.shape[:3]))]
        offsets = back * layer.dilation * source["size"] + up * band + across * channel
        return starts.ravel(), offsets.ravel()
