"""The shared kernels against NumPy and SciPy, and their cache."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from rtspk.encoders import builtin
from rtspk.encoders.network import Layer, Network
from rtspk.kernels import gate, levels, linear, spectrum

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(seeds, st.integers(2, 16), st.integers(1, 200))
def test_spectra_match_numpy(rng, blocks, hop):
    size = 64 * blocks
    samples = rng.normal(0.3, 1, size + 2 * hop).astype(np.float32)
    window, out = np.hamming(size), linear.zeros(3, size // 2)
    spectrum.spectra(samples, hop, spectrum.tables(window), linear.zeros(2 * size), out)
    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[::hop].astype(float)
    expected = abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)) ** 2
    assert sorted(spectrum.bins(size)) == list(range(1, size // 2 + 1))
    np.testing.assert_allclose(out, expected[:, spectrum.bins(size)], rtol=1e-4, atol=1e-3)


@given(seeds, st.integers(1, 9), st.integers(1, 40), st.integers(1, 9), st.booleans())
def test_product_matches_numpy_and_stays_in_its_rows(rng, rows, depth, vectors, relu):
    x = rng.normal(size=(rows, depth)).astype(np.float32)
    weights = linear.aligned(rng.normal(size=(depth + 1, 16 * vectors)))
    out, floor = linear.zeros(rows + 1, 16 * vectors), 0.0 if relu else linear.NO_FLOOR
    starts, offsets = np.arange(rows) * depth, np.arange(depth)
    linear.product(x.ravel(), starts, rows, offsets, weights, floor, out.ravel())
    np.testing.assert_allclose(
        out[:-1], np.maximum(floor, x @ weights[:-1] + weights[-1]), atol=1e-4
    )
    assert not out[-1].any()


@given(seeds, st.floats(-4, 4))
def test_relative_log_matches_numpy_at_any_gain(rng, exponent):
    bands = np.exp(rng.normal(0, 3, (20, 64)))
    out = linear.zeros(20 * 64)
    levels.relative_log(linear.aligned(bands * 10**exponent), 20, linear.zeros(1), out)
    level = signal.lfilter([1 - levels.MEMORY], [1, -levels.MEMORY], bands.mean(axis=1))
    np.testing.assert_allclose(
        out, np.log(bands / level[:, None] + levels.DEPTH).ravel(), atol=1e-4
    )


def less_the_mean(bands, calls):
    """[steps, 3, bands] from `subtract_mean`, with so many steps in each call."""
    state, out = linear.zeros(66), []
    for part in np.split(bands, 2 * np.cumsum(calls)[:-1]):
        out.append(linear.zeros(len(part) // 2 * 3 * 64))
        levels.subtract_mean(linear.aligned(part), len(part) // 2, state, out[-1])
    return np.concatenate(out).reshape(-1, 3, 64)


@given(seeds, st.floats(-4, 4), st.lists(st.integers(1, 8), min_size=1, max_size=5))
def test_subtract_mean_matches_scipy_at_any_gain_however_it_is_stepped(rng, exponent, calls):
    bands = np.exp(rng.normal(0, 2, (2 * sum(calls), 64)) + rng.normal(0, 2, (2 * sum(calls), 1)))
    power = bands.mean(axis=1, keepdims=True)

    def running_mean(x):
        sums = signal.lfilter([1], [1, -levels.MEAN_MEMORY], [x * power**0.5, x**0 * power**0.5], 1)
        return sums[0] / sums[1]

    level = running_mean(power)
    logs = np.log(bands + levels.MEAN_DEPTH * level)
    mean, found = running_mean(logs), less_the_mean(bands * 10**exponent, calls)
    np.testing.assert_allclose(found[:, :2].reshape(-1, 64), logs - mean, atol=1e-3)
    np.testing.assert_allclose(found[:, 2], (mean - np.log(level))[1::2], atol=1e-3)


def test_subtract_mean_takes_out_a_microphones_response_and_outlasts_digital_silence():
    rng = np.random.default_rng(0)
    bands, response = np.exp(rng.normal(0, 1, (400, 64))), np.exp(rng.normal(0, 1, 64))
    plain, coloured = (less_the_mean(x, [200])[100:, :2] for x in (bands, bands * response))
    assert abs(plain - coloured).max() < 0.15
    assert np.isfinite(less_the_mean(np.vstack([0 * bands, bands, 0 * bands]), [600])).all()


@given(seeds, st.lists(st.integers(1, 8), min_size=1, max_size=5))
def test_network_matches_scipy_however_it_is_stepped(rng, calls):
    def layer(shape, source, stride, dilation):
        return Layer(
            rng.normal(size=shape), rng.normal(size=shape[-1]), source, stride, dilation, True
        )

    layers = [
        layer((2, 4, 2, 16), 0, 2, 1),
        layer((1, 7, 16, 5), 1, 1, 1),
        layer((3, 3, 16, 32), 1, 2, 3),
        layer((2, 3, 32, 112), 3, 1, 1),  # wide and deep, and so sparse in several panels and spans
    ]
    x = rng.normal(size=(sum(calls), 2, 16))
    expected = [x.transpose(0, 2, 1)]
    for each in layers:
        spread = np.zeros((each.reach + 1, *each.weights.shape[1:]))
        spread[:: each.dilation] = each.weights
        source = np.pad(expected[each.source], [(each.reach, 0), (0, 0), (0, 0)])
        maps = [signal.correlate(source, w, "valid") for w in np.moveaxis(spread, -1, 0)]
        expected.append(np.maximum(0, np.concatenate(maps, axis=2)[:, :: each.stride] + each.bias))
    network = Network(layers, bands=16, planes=2, block=8)
    values = network.fresh()
    for first, steps in zip(np.cumsum([0, *calls]), calls, strict=False):
        network.output(values, 0)[:steps] = x[first : first + steps].reshape(steps, -1)
        network.run(values, steps)
        for n in (2, 3, 4):
            want = expected[n][first : first + steps].reshape(steps, -1)
            np.testing.assert_allclose(
                network.output(values, n)[:steps, : want.shape[1]], want, rtol=1e-4, atol=2e-2
            )


@given(seeds, st.lists(st.integers(1, 12), min_size=1, max_size=8), st.floats(0, 1))
def test_a_network_that_rests_gives_speech_the_same_bits(rng, calls, share):
    net, speech = builtin.shipped("large"), rng.random(sum(calls)) < share
    values, resting = net.fresh(), builtin.OnSpeech(net)
    x = rng.normal(size=(len(speech), net.plan[0]["size"]))
    net.output(values, 0)[: len(x)] = x
    net.run(values, len(speech))
    expected = net.output(values, -1)[: len(speech)] * speech[:, None]
    for part in np.split(np.arange(len(speech)), np.cumsum(calls)[:-1]):
        resting.input[: x[part].size] = x[part].ravel()
        resting.run(speech[part], len(part))
        np.testing.assert_array_equal(resting.output[: len(part)], expected[part])


def passed(power):
    speech = np.ones(len(power), bool)
    gate.gate(np.float32(power), len(power), 32, 8.0, gate.fresh(), speech)
    return speech


def test_the_gate_follows_a_floor_that_rises_and_falls():
    syllables = np.tile([1] * 10 + [100] * 10, 10)
    speech = passed(np.concatenate([syllables, np.full(200, 1000), syllables * 1000, syllables]))
    assert (speech[:200] == (syllables > 1)).all()
    assert not speech[330:400].any()
    assert (speech[400:600] == (syllables > 1)).all()
    assert (speech[740:] == (syllables > 1)[140:]).all()


def test_digital_silence_does_not_make_noise_into_speech():
    assert not passed([1] * 20 + [0] * 300 + [1] * 20).any()


PROGRAM = """
import logging, numpy
from rtspk.kernels.levels import in_range
logging.basicConfig(level="INFO")
print(in_range(numpy.ones(3, "f4")))
"""


def compiles(cache):
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
    return "Compiling" in done.stderr


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbi", lambda b: b""), ("nbc", lambda b: b[:-900] + bytes(900))]
)
def test_a_damaged_kernel_cache_is_rebuilt(tmp_path, suffix, damage):
    assert compiles(tmp_path)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert compiles(tmp_path)
    assert not compiles(tmp_path)


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file/cache")


@pytest.mark.parametrize(("folder", "said"), [("new", "it is kept"), ("file/x", "every start")])
def test_compiling_says_whether_the_result_is_kept(tmp_path, folder, said):
    (tmp_path / "file").touch()  # no folder can be made below it, even by root
    code = """
import logging, numpy
from rtspk.kernels.levels import in_range
logging.basicConfig(level="INFO")
in_range(numpy.zeros(1, "f4"))"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0 and said in done.stderr.decode()
