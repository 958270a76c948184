"""Round a network's weights to 8 bits, so that its outputs change as little as they can.

Each weight's error is made up for by the weights that are not yet rounded, as in GPTQ (E. Frantar
et al., 2022).
"""

from dataclasses import replace

import numpy as np

from rtspk.encoders.network import Layer, integers

DAMPING = 0.001  # of the mean variance, added to each input's


def rounded(layer: Layer, inputs: np.ndarray) -> Layer:
    """`inputs` is a sample of what the layer's flat weights meet: [examples, depth]."""
    exact = layer.weights.reshape(inputs.shape[1], -1)
    nearest, scales = integers(exact)
    covariance = np.atleast_2d(np.cov(inputs.T))
    covariance += DAMPING * covariance.diagonal().mean() * np.eye(len(exact))
    shares = np.linalg.cholesky(np.linalg.inv(covariance))  # of an error, over the later inputs
    whole = exact / scales.astype(float)
    for n, row in enumerate(whole):
        # A channel's largest weight stays, because its scale is found from that one.
        chosen = np.where(abs(nearest[n]) == 127, nearest[n], np.rint(row).clip(-127, 127))
        whole[n + 1 :] -= np.outer(shares[n + 1 :, n] / shares[n, n], row - chosen)
        row[:] = chosen
    weights = np.float32(whole * scales)
    bias = np.float32(layer.bias + inputs.mean(axis=0) @ (exact - weights))
    return replace(layer, weights=weights.reshape(layer.weights.shape), bias=bias)
