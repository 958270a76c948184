"""A network's layers as calls: in floats for the C31, which has no bytes, and in integers for C."""

import numpy as np

from firmware_sim.program import FAR, PHASES, Call, Place, Program
from rtspk.encoders import builtin
from rtspk.encoders.network import Layer, Network, integers

STEP = slice(builtin.FRAMES - 1, None, builtin.FRAMES)  # the half-frames in which a network starts
LATE = 1  # half-frames after that, it finishes
_COLUMNS = 4  # a layer's outputs come in multiples of this
_DEPTH = 8  # the C takes this many inputs at a time


class Layers:
    """Each layer's output is a few steps of history and then the new step, as [bands, channels].

    `new[n]` is where layer n's new step is. The network's input is number 0.
    """

    def __init__(self, program: Program, network: Network) -> None:
        self._p, self._layers = program, network.layers
        self._heights = network.plan["positions"].tolist()
        widths = [len(layer.bias) for layer in self._layers]
        self._channels = [builtin.FRAMES, *(width + -width % _COLUMNS for width in widths)]
        self._sizes = np.multiply(self._heights, self._channels).tolist()
        self._kept = [
            size * max((layer.reach for layer in self._layers if layer.source == n), default=0)
            for n, size in enumerate(self._sizes)
        ]
        self.outputs = builtin.Outputs.of(self._layers)
        self.new: list[Place] = []
        for n in range(len(self._sizes)):
            self.new.append(self._buffer(n))

    def output(self, n: int) -> tuple[Place, int]:
        """The new step of a layer with one position, and its width."""
        return self.new[n], len(self._layers[n - 1].bias)

    def run(self) -> np.ndarray:
        """Share the layers between two half-frames. Returns the products in each of a tick's."""
        work = np.cumsum([self._work(n, layer) for n, layer in enumerate(self._layers, 1)])
        early = 1 + np.abs(work - work[-1] / 2).argmin()
        for n, layer in enumerate(self._layers, 1):
            calls = self._floats(n, layer) if self._p.c31 else self._integers(n, layer)
            for stage, kernel, arguments, _ in calls:
                self._p.call(STEP, stage, kernel, *arguments, delay=0 if n <= early else LATE)
        for n in np.flatnonzero(self._kept).tolist():
            oldest, kept = self.new[n].at(-self._kept[n]), self._kept[n]
            next_oldest = oldest.at(self._sizes[n])
            self._p.call(STEP, self._stage(n), "copy", oldest, next_oldest, kept, delay=LATE)
        return np.resize([work[-1] - work[early - 1], work[early - 1]], PHASES)

    def _work(self, n: int, layer: Layer) -> float:
        """Roughly how long a layer takes, in products."""
        products, storing = self._heights[n] * layer.weights.size, 12 * self._sizes[n]
        if self._p.c31:
            return products * (3.5 if self._is_packed(n) else 1) + storing
        narrowing = 10 * len(layer.weights) * self._sizes[layer.source]
        return products * (1.2 if self._heights[n] == 1 else 1) + storing + narrowing

    def _buffer(self, n: int) -> Place:
        """In the C, outputs with no history share the FFT's buffer, each after those in use."""
        if self._p.c31 or not n or self._kept[n]:
            return self._p.buffer(f"values{n}", self._kept[n] + self._sizes[n]).at(self._kept[n])
        # A layer narrows its input before it writes, so only the layers after it need theirs kept.
        in_use = {*self.outputs, *(layer.source for layer in self._layers[n:])}
        shared = [m for m in in_use if m < n and self.new[m].array == "scratch"]
        start = max((self.new[m].offset + self._sizes[m] for m in shared), default=0)
        return _scratch(self._p, start + self._sizes[n]).at(start)

    def _is_packed(self, n: int) -> bool:
        """The C31 has no room for all the weights as floats, so it packs these outputs' layers."""
        return n in self.outputs and n > self.outputs.odds and len(self._layers[n - 1].weights) == 1

    def _packed(self, n: int, layer: Layer) -> list[Call]:
        whole, scales = (self._padded(n, x) for x in integers(layer.weights))
        bias, columns = self._p.table(f"bias{n}", self._padded(n, layer.bias)), len(scales)
        rows = pairs(self._p, f"weights{n}", whole.reshape(-1, columns).T, scales, 24)
        arguments = self.new[layer.source], *rows, columns, self.new[n]
        return [
            Call(self._stage(n), "copy", (self.new[n], bias, columns)),
            Call(self._stage(n), "add_packed", arguments),
        ]

    def _floats(self, n: int, layer: Layer) -> list[Call]:
        if self._is_packed(n):
            return self._packed(n, layer)
        weights, bias = self._padded(n, layer.weights), self._padded(n, layer.bias)
        _, tall, width, columns = weights.shape
        matrix = table(self._p, f"weights{n}", np.vstack([bias, weights.reshape(-1, columns)]))
        window = *self._taps(layer), tall * width, self._heights[n], layer.stride * width
        arguments = *window, matrix, columns, _floor(layer), self.new[n]
        return [Call(self._stage(n), "layer", arguments)]

    def _integers(self, n: int, layer: Layer) -> list[Call]:
        """The input is first narrowed to 16 bits, as [bands, taps, channels]."""
        p, positions, (whole, scales) = self._p, self._heights[n], integers(layer.weights)
        weights = self._padded(n, whole).swapaxes(0, 1)
        _, taps, width, columns = weights.shape
        matrix = weights.reshape(-1, columns)
        matrix = np.pad(matrix, [(0, -len(matrix) % _DEPTH), (0, 0)])
        heaviest = np.abs(matrix.astype(int)).sum(axis=0).max(initial=1)
        limit = float(min(2**15 - 1, (2**31 - 1) // heaviest))  # so that no sum can overflow
        height = self._heights[layer.source]
        words = (height * taps * width + _DEPTH) // 2
        p.buffer("narrowed", max(words, len(p.buffers.get("narrowed", ()))), np.uint32(0))
        p.variables["unit"] = 0.0

        # c/network.c describes the order of the weights.
        together = _COLUMNS if positions == 1 else 2
        quads = matrix.reshape(-1, 4, columns // together, together)[:, [0, 2, 1, 3]]
        packed = np.frombuffer(quads.transpose(2, 0, 3, 1).tobytes(), "<u4")
        terms = np.column_stack([self._padded(n, scales), self._padded(n, layer.bias)])
        name = "_closeness" if n == self.outputs.closeness else n  # enrolment reads the codewords
        tables = p.table(f"weights{name}", packed), p.table(f"terms{name}", terms)
        arguments = *tables, len(matrix), columns, _floor(layer), self.new[n]
        stage, stride = self._stage(n), layer.stride * taps * width
        return [
            Call(stage, "narrow", (*self._taps(layer), height, width, limit)),
            Call(stage, "dense", arguments)
            if positions == 1
            else Call(stage, "convolve", (*arguments, positions, stride)),
        ]

    def _taps(self, layer: Layer) -> tuple[Place, int, int]:
        """The oldest step of input that the layer reads, how many it reads, and how far apart."""
        size = self._sizes[layer.source]
        oldest = self.new[layer.source].at(-layer.reach * size)
        return oldest, len(layer.weights), layer.dilation * size

    def _padded(self, n: int, values: np.ndarray) -> np.ndarray:
        """Layer n's weights, or a value for each of its outputs, with zeros for spare channels."""
        source = self._channels[self._layers[n - 1].source]
        shape = (*values.shape[:2], source, self._channels[n])[-values.ndim :]
        return np.pad(values, [(0, more) for more in np.subtract(shape, values.shape)])

    def _stage(self, n: int) -> str:
        return "gate" if self.outputs.embedding < n <= self.outputs.odds else "encoder"


def table(p: Program, name: str, matrix: np.ndarray) -> Place:
    """A matrix for the C31's `layer`, whose first row is the bias."""
    _scratch(p, len(matrix))  # for its copy of the input
    return p.table(name, matrix)


def pairs(
    p: Program, name: str, rows: np.ndarray, units: np.ndarray, shift: int
) -> tuple[int, Place, Place]:
    """Rows of integers as c31/kernels/packed.asm takes them: words a row, words, and units."""
    words = rows[..., ::2].astype(int) * 2**shift + rows[..., 1::2]
    return words.shape[-1], p.table(name, words), p.table(f"{name}_units", units / 2**shift)


def _scratch(p: Program, size: int) -> Place:
    """The FFT's buffer, which is free from the start of the network's step to its end."""
    return p.buffer("scratch", max(len(p.buffers["scratch"]), size))


def _floor(layer: Layer) -> float:
    return 0.0 if layer.relu else -FAR
