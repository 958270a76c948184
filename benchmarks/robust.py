"""`robust` on one core: beside ONNX Runtime and other tools, and at many sizes.

    python benchmarks/robust.py [--quick] [--encoder campp.onnx] [--resemblyzer]

The last two need the packages that ../shared/yardstick/README.md lists.
"""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import readers
import scipy.fft
import scipy.signal
import soundfile
import soxr
from fuzzy import race
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper, numpy_helper
from threadpoolctl import threadpool_limits

from rtspk.config import Config
from rtspk.identifier import Identifier, Model
from rtspk.kernels.levels import DEPTH, MEMORY
from rtspk.encoders import bands
from rtspk.encoders.base import BLOCK
from rtspk.encoders.builtin import FRAMES, ROWS
from rtspk.encoders.network import Network

RATE, STEP = 16000, 512


class Peer:
    """The same layers in ONNX Runtime, as convolutions of [1, channels, steps, bands].

    A layer that looks back takes its past as an input, and gives the new past as an output.
    """

    def __init__(self, network: Network, outputs: list[int]) -> None:
        nodes, constants, self.past = [], {"end": np.array([2**30]), "time": np.array([2])}, {}
        for n, layer in enumerate(network.layers, 1):
            x = f"x{layer.source}"
            constants[f"w{n}"] = np.ascontiguousarray(layer.weights.transpose(3, 2, 0, 1))
            constants[f"b{n}"] = layer.bias
            if layer.reach:
                height = int(network.plan[layer.source]["positions"])
                self.past[f"past{n}"] = np.zeros(
                    (1, layer.weights.shape[2], layer.reach, height), "f"
                )
                constants[f"keep{n}"] = np.array([-layer.reach])
                nodes.append(helper.make_node("Concat", [f"past{n}", x], [x := f"all{n}"], axis=2))
                nodes.append(helper.make_node("Slice", [x, f"keep{n}", "end", "time"], [f"new{n}"]))
            y = f"y{n}" if layer.relu else f"x{n}"
            shape = {"strides": [1, layer.stride], "dilations": [layer.dilation, 1]}
            nodes.append(helper.make_node("Conv", [x, f"w{n}", f"b{n}"], [y], **shape))
            if layer.relu:
                nodes.append(helper.make_node("Relu", [y], [f"x{n}"]))
        tensor = functools.partial(helper.make_tensor_value_info, elem_type=TensorProto.FLOAT)
        inputs = [tensor("x0", shape=[1, FRAMES, "steps", 64])]
        inputs += [tensor(name, shape=past.shape) for name, past in self.past.items()]
        names = [name.replace("past", "new") for name in self.past] + [f"x{n}" for n in outputs]
        weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        graph = helper.make_graph(
            nodes, "robust", inputs, [tensor(n, shape=None) for n in names], weights
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        results = self.session.run(None, self.past | {"x0": x})
        self.past = dict(zip(self.past, results, strict=False))
        return results[len(self.past) :]


class Bands:
    """The log mel bands in tuned NumPy and SciPy, which ONNX Runtime needs before it can start."""

    def __init__(self) -> None:
        self.window, self.level = np.float32(bands.WINDOW), np.zeros(1, "f")
        self.bank = np.float32(bands.bank(np.arange(bands.FRAME // 2 + 1)))
        self.smooth = np.float32([1 - MEMORY]), np.float32([1, -MEMORY])

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        frames = sliding_window_view(samples, bands.FRAME)[:: bands.HOP] * self.window
        power = np.abs(scipy.fft.rfft(frames, overwrite_x=True))
        power = np.square(power, out=power) @ self.bank
        level, self.level = scipy.signal.lfilter(*self.smooth, power.mean(axis=1), zi=self.level)
        x = np.log(power / level[:, None] + np.float32(DEPTH))
        return x.reshape(1, -1, FRAMES, bands.BANDS).transpose(0, 2, 1, 3)


def against_onnx(model: Model, talk: np.ndarray, runs: int) -> None:
    method, front = model.method, model.method.front_end()
    network, values = method.network, method.network.fresh()
    heard = [network.output(front.values, 0)[:n].copy() for n in front.blocks((talk, RATE))]
    steps = np.concatenate(heard)
    x = np.ascontiguousarray(steps.reshape(1, len(steps), FRAMES, -1).transpose(0, 2, 1, 3))
    peer = Peer(network, [method.embedding, method.cepstra, len(network.layers)])
    theirs = peer(x)[0][0, :, -len(heard[-1]) :, 0].T
    np.testing.assert_allclose(front.features[: len(theirs), : theirs.shape[1]], theirs, atol=1e-3)
    inputs = network.output(values, 0)

    def ours(blocks: list[np.ndarray]) -> None:
        for block in blocks:
            inputs[: len(block)] = block
            network.run(values, len(block))

    def compare(size: int) -> np.ndarray:
        """The times of four jobs, with so many steps in each call."""
        firsts, identifier, hear = range(0, len(steps), size), Identifier(model), Bands()
        blocks = [steps[k : k + size] for k in firsts] if size <= BLOCK * ROWS else heard
        parts = [x[:, :, k : k + size].copy() for k in firsts]
        audio = talk[: len(steps) * STEP + bands.HOP]
        pushes = [audio[k * STEP : (k + size) * STEP] for k in firsts]
        windows = [audio[k * STEP : (k + size) * STEP + bands.HOP] for k in firsts]
        jobs = (
            lambda: ours(blocks),
            lambda: [*map(peer, parts)],
            lambda: [*map(identifier.push, pushes)],
            lambda: [peer(hear(window)) for window in windows],
        )
        return race(runs, *jobs) * 1e6 / len(steps)

    print("| µs a 32 ms step | rtspk | ONNX Runtime | times as fast |\n|---|---|---|---|")
    whole = np.minimum(compare(len(steps)), compare(BLOCK * ROWS))  # each at its better size
    for name, times in (("live", compare(1)), ("whole file", whole)):
        for part, (us, them) in (("the network", times[:2]), ("from samples", times[2:])):
            print(f"| {name}, {part} | {us:.2f} | {them:.2f} | {them / us:.1f} |")


def against_tools(model: Model, talk: np.ndarray, encoder: str | None, resemblyzer: bool) -> None:
    sys.path.insert(0, str(readers.ROOT.parent / "shared/yardstick"))
    import systems

    tools = {"sherpa-onnx, CAM++": systems.sherpa(encoder)} if encoder else {}
    tools |= {"Resemblyzer": systems.resemblyzer()} if resemblyzer else {}
    identifier, pushes = Identifier(model), np.array_split(talk, len(talk) // (2 * STEP))
    print("\n| A conversation, live | % of a core | rtspk's share of that |\n|---|---|---|")
    (us,) = race(5, lambda: [*map(identifier.push, pushes)])
    print(f"| rtspk | {100 * us * RATE / len(talk):.3f} | |")
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(path := Path(folder, "enrol.wav"), talk, RATE)
        for name, tool in tools.items():
            tool.enrol([path.parent])
            (them,) = race(2, functools.partial(tool.follow, path))
            print(f"| {name} | {100 * them * RATE / len(talk):.2f} | 1/{them / us:.0f} |")


def sizes(model: Model, talk: np.ndarray, runs: int) -> None:
    rates, method = (8000, 16000, 44100, 48000), model.method
    print(
        "\n| Times real time: whole file; live | " + " | ".join(f"{r / 1000:g} kHz" for r in rates),
        "|",
    )
    print("|---" * 5 + "|")
    profiles = [method.profile([(piece, RATE)]) for piece in np.array_split(talk, 10)]
    for speakers in (2, 20, 1000):
        arrays = method.combine([profiles[n % 10] for n in range(speakers)])
        many, cells = Model(model.config, method, [*map(str, range(speakers))], arrays), []
        for rate in rates:
            samples, push = soxr.resample(talk, RATE, rate), Identifier(many, rate).push
            pushes = np.array_split(samples, len(talk) // 256)
            jobs = (
                functools.partial(push, samples),
                lambda push=push, pushes=pushes: [*map(push, pushes)],
            )
            cells.append("; ".join(f"{len(talk) / RATE / t:,.0f}" for t in race(runs, *jobs)))
        print(f"| {speakers} speakers |", " | ".join(cells), "|")

    def one_second() -> None:
        identifier = Identifier(model)
        identifier.push(talk[RATE : 2 * RATE])
        identifier.answer()

    print(f"\nA new Identifier and the answer for 1 s: {1e3 * race(20, one_second)[0]:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--encoder", help="a CAM++ file, to time sherpa-onnx")
    parser.add_argument("--resemblyzer", action="store_true")
    args = parser.parse_args()
    voices, talk = readers.household(5, RATE)
    model, runs = Model.fit(voices, Config()), 2 if args.quick else 10
    with threadpool_limits(1):
        against_onnx(model, talk, runs)
        against_tools(model, talk, args.encoder, args.resemblyzer)
        sizes(model, talk, runs)
