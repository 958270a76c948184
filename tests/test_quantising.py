"""Weights in 8 bits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rtspk.encoders import builtin, network
from training.rounding import rounded


def layer_of(weights):
    return network.Layer(weights, np.zeros(weights.shape[3]), 0, 1, 1, True)


@given(
    arrays("f4", array_shapes(min_dims=4, max_dims=4), elements=st.integers(-9999, 9999)),
    st.sampled_from([1e-9, 1e-3, 7.0]),
)
def test_rounded_weights_are_near_and_are_saved_exactly(weights, size):
    weights = weights * np.float32(size)
    inputs = np.random.default_rng(0).normal(size=(5000, weights[..., 0].size))
    layer = rounded(layer_of(weights), inputs)
    assert (abs(layer.weights - weights) <= abs(weights).max(axis=(0, 1, 2)) / 127).all()
    saved = network.pack([layer])
    assert saved["weights0"].dtype == np.int8
    assert np.array_equal(network.unpack(saved)[0].weights, layer.weights)


def test_rounding_errors_cancel_where_inputs_go_together():
    rng = np.random.default_rng(0)
    weights = np.float32(rng.normal(size=(200, 20)))
    inputs = 1 + rng.normal(size=(4000, 10)) @ rng.normal(size=(10, 200))
    sample, later = np.split(inputs + 0.1 * rng.normal(size=inputs.shape), 2)
    layer, nearest = (
        rounded(layer_of(weights[None, None]), sample),
        np.multiply(*network.integers(weights)),
    )
    error = later @ (layer.weights[0, 0] - weights) + layer.bias
    assert error.std() < 0.3 * (later @ (nearest - weights)).std()


def test_the_host_runs_the_weights_that_a_board_has():
    for layer in builtin.shipped("compact").layers:
        assert np.array_equal(layer.weights, np.multiply(*network.integers(layer.weights)))
