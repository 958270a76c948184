"""`robust` and `compact` on one core: beside ONNX Runtime and other tools, and at many sizes.

    python benchmarks/robust.py [--quick] [--encoder campp.onnx] [--resemblyzer]

The last two need the packages that ../shared/yardstick/README.md lists.
"""

import argparse
import dataclasses
import functools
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
from yardsticks import heading, row, systems

from rtspk.config import Config
from rtspk.encoders import bands, builtin
from rtspk.encoders.base import BLOCK
from rtspk.encoders.builtin import FRAMES, ROWS
from rtspk.encoders.network import Network
from rtspk.identifier import Identifier, Model
from rtspk.kernels.levels import DEPTH, MEAN_DEPTH, MEAN_MEMORY, MEMORY, TINY

RATE, STEP = 16000, 512


class Peer:
    """The same layers in ONNX Runtime, as convolutions of [1, channels, steps, bands].

    A layer that looks back takes its past as an input, and gives the new past as an output.
    """

    def __init__(self, network: Network) -> None:
        """Its first output is the embedding."""
        outputs = dict.fromkeys(filter(None, builtin.Outputs.of(network.layers)))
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
        inputs = [tensor("x0", shape=[1, network.layers[0].weights.shape[2], "steps", bands.BANDS])]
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
    """Each network's input in tuned NumPy and SciPy, which ONNX Runtime needs before it can start.

    An input is [1, planes, steps, bands].
    """

    def __init__(self, networks: int) -> None:
        self.inputs = [self.relative, self.less_the_mean][:networks]
        self.window = np.float32(bands.WINDOW)
        self.bank = np.float32(bands.bank(np.arange(bands.FRAME // 2 + 1)))
        self.smooth = np.float32([1 - MEMORY]), np.float32([1, -MEMORY])
        self.fade = np.float32([1]), np.float32([1, -MEAN_MEMORY])
        self.level, self.weight, self.power = np.zeros((3, 1), "f")
        self.mean = np.zeros((1, bands.BANDS), "f")

    def __call__(self, samples: np.ndarray) -> list[np.ndarray]:
        frames = sliding_window_view(samples, bands.FRAME)[:: bands.HOP] * self.window
        spectra = np.abs(scipy.fft.rfft(frames, overwrite_x=True))
        spectra = np.square(spectra, out=spectra) @ self.bank
        power = spectra.mean(axis=1) + np.float32(TINY)
        return [make(spectra, power)[None].transpose(0, 2, 1, 3) for make in self.inputs]

    def relative(self, spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
        level, self.level = scipy.signal.lfilter(*self.smooth, power, zi=self.level)
        return np.log(spectra / level[:, None] + np.float32(DEPTH)).reshape(-1, FRAMES, bands.BANDS)

    def less_the_mean(self, spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
        size = np.sqrt(power)
        weight, self.weight = scipy.signal.lfilter(*self.fade, size, zi=self.weight)
        level, self.power = scipy.signal.lfilter(*self.fade, size * power, zi=self.power)
        level = (level / weight)[:, None]
        x = np.log(spectra + np.float32(MEAN_DEPTH) * level)
        mean, self.mean = scipy.signal.lfilter(*self.fade, x * size[:, None], 0, self.mean)
        mean /= weight[:, None]
        x -= mean
        return np.stack([x[::2], x[1::2], mean[1::2] - np.log(level[1::2])], axis=1)


def feed(network: Network, values: np.ndarray, blocks: list[np.ndarray]) -> None:
    first = network.output(values, 0)
    for block in blocks:
        first[: len(block)] = block
        network.run(values, len(block))


def against_onnx(model: Model, talk: np.ndarray, runs: int) -> None:
    """The method's networks alone, and then all of it from samples. Live, a call is one tick."""
    networks, front = model.method.networks, model.method.front_end()
    speech = np.concatenate([front.speech[:n].copy() for n in front.blocks((talk, RATE))])
    features, steps = model.method.front_end().speech_rows((talk, RATE)), len(speech)
    audio = talk[: steps * STEP + bands.HOP]
    inputs, peers = Bands(len(networks))(audio), [*map(Peer, networks.values())]
    theirs = np.hstack([peer(x)[0][0, :, :, 0].T for peer, x in zip(peers, inputs, strict=True)])
    compact, sound, *_ = model.method.parts.values()
    features = np.delete(features, slice(compact, compact + sound), axis=1)
    assert abs(features - theirs[speech]).mean() < 0.01 * abs(theirs).mean(), "embeddings differ"

    def networks_alone(size: int) -> np.ndarray:
        """The times of rtspk and of ONNX Runtime on every step, with so many in each call."""
        times, most = np.zeros(2), min(size, BLOCK * ROWS)
        for network, peer, x in zip(networks.values(), peers, inputs, strict=True):
            rows = x[0].transpose(1, 0, 2).reshape(steps, -1)
            blocks = [rows[k : k + most] for k in range(0, steps, most)]
            parts = [x[:, :, k : k + size].copy() for k in range(0, steps, size)]
            ours = functools.partial(feed, network, network.fresh(), blocks)
            times += race(runs, ours, lambda peer=peer, parts=parts: [*map(peer, parts)])
        return times

    def from_samples(size: int) -> np.ndarray:
        identifier, extract = Identifier(model), Bands(len(networks))
        pushes = [audio[k * STEP : (k + size) * STEP] for k in range(0, steps, size)]
        windows = [audio[k * STEP : (k + size) * STEP + bands.HOP] for k in range(0, steps, size)]

        def onnx_runtime() -> None:
            for window in windows:
                for peer, x in zip(peers, extract(window), strict=True):
                    peer(x)

        return race(runs, lambda: [*map(identifier.push, pushes)], onnx_runtime)

    print(f"\n{speech.mean():.0%} of the steps are speech.")
    heading("µs a 32 ms step", "rtspk", "ONNX Runtime", "times as fast")
    for part, measure in ("the networks alone", networks_alone), ("from samples", from_samples):
        whole = np.minimum(measure(steps), measure(BLOCK * ROWS))  # each at its better size
        for name, times in ("live", measure(ROWS)), ("whole file", whole):
            us, them = times * 1e6 / steps
            row(f"{name}, {part}", f"{us:.2f}", f"{them:.2f}", them / us)


def against_tools(model: Model, talk: np.ndarray, encoder: str | None, resemblyzer: bool) -> None:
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
        arrays = method.combine([profiles[n % 10] for n in range(speakers)], speakers)
        names, rules = [*map(str, range(speakers))], model.rules._replace(members=speakers)
        many, cells = dataclasses.replace(model, names=names, arrays=arrays, rules=rules), []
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
    talk, runs = (talk[: 20 * RATE], 3) if args.quick else (talk, 10)
    for method in "robust", "compact":
        print(f"\n### `{method}`")
        model = Model.fit(voices, Config(method=method))
        with threadpool_limits(1):
            against_onnx(model, talk, runs)
            against_tools(model, talk, args.encoder, args.resemblyzer)
            sizes(model, talk, runs)
