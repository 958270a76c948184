"""From power spectra to cepstra. Rows come in whole fours."""

from typing import Any

import numpy as np

from rtspk.kernels.jit import inner, kernel, plain
from rtspk.kernels.levels import TINY
from rtspk.kernels.linear import log
from rtspk.kernels.simd import LANES, fma, load, peek, store, total

DEPTH = 1e-6  # bands this far under their frame's mean all look alike, whatever the gain
POLE = 0.98  # of the RASTA filter, as Hermansky and Morgan set it
ORDER = 14  # of linear prediction


@inner
def _terms(x: Any, first: int, matrix: Any, column: int, parity: int) -> tuple[Any, Any, Any, Any]:
    """The sum of every other term, for four rows. More sums would not fit AVX2's registers."""
    depth, width = matrix.shape
    a = b = c = d = load(matrix, column, LANES) * 0.0
    for k in range(parity, depth, 2):
        w, i = load(matrix, k * width + column, LANES), first * depth + k
        a, b = fma(peek(x, i), w, a), fma(peek(x, i + depth), w, b)
        c, d = fma(peek(x, i + 2 * depth), w, c), fma(peek(x, i + 3 * depth), w, d)
    return a, b, c, d


@inner
def transform(x: Any, first: int, matrix: Any, out: Any) -> None:
    """Four rows of `x` times a narrow matrix, with the even and odd terms summed apart."""
    width = matrix.shape[1]
    for column in range(0, width, LANES):
        a, b, c, d = _terms(x, first, matrix, column, plain(0))
        e, f, g, h = _terms(x, first, matrix, column, plain(1))
        store(out, first * width + column, a + e)
        store(out, (first + 1) * width + column, b + f)
        store(out, (first + 2) * width + column, c + g)
        store(out, (first + 3) * width + column, d + h)


@kernel
def multiply(x: np.ndarray, rows: int, matrix: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, rows, 4):
        transform(x, first, matrix, out)


@kernel
def cepstra(
    bands: np.ndarray, rows: int, matrix: np.ndarray, out: np.ndarray, power: np.ndarray
) -> None:
    """The logarithm of each row of `bands`, times the matrix. `power` gets each row's mean."""
    width = bands.shape[1]
    for first in range(0, rows, 4):
        for row in range(first, first + 4):
            partial = load(bands, row * width, LANES)
            for k in range(row * width + LANES, (row + 1) * width, LANES):
                partial = partial + load(bands, k, LANES)
            power[row] = total(partial) / np.float32(width)
        for row in range(first, first + 4):
            floor = np.float32(DEPTH) * max(power[row], np.float32(TINY))
            for k in range(row * width, (row + 1) * width, LANES):
                store(bands, k, log(load(bands, k, LANES) + floor))
        transform(bands, first, matrix, out)


@kernel
def predict(lags: np.ndarray, rows: int, power: np.ndarray, work: np.ndarray) -> None:
    """Replace each row of autocorrelations by the cepstrum of its all-pole model.

    Levinson's recursion finds the predictor in work[0], with work[1] as its last value.
    """
    a, old = work[0], work[1]
    for row in range(rows):
        r = lags[row]
        power[row] = r[0]
        error = max(r[0], TINY) * (1 + 10 * DEPTH)
        for order in range(1, ORDER + 1):
            reflection: Any = np.float64(r[order])
            for k in range(1, order):
                reflection -= a[k] * r[order - k]
                old[k] = a[k]
            a[order] = reflection = min(max(reflection / error, -0.9999), 0.9999)
            for k in range(1, order):
                a[k] -= reflection * old[order - k]
            error *= 1 - reflection * reflection
        r[0] = np.log(error) / 2
        for n in range(1, len(r)):
            weighted = n * a[n] if n <= ORDER else 0.0
            for k in range(max(1, n - ORDER), n):
                weighted += k * r[k] * a[n - k]
            r[n] = weighted / n


@kernel
def rasta(features: np.ndarray, rows: int, past: np.ndarray) -> None:
    """Band-pass each feature over time, which removes a microphone's fixed colour.

    past[:4] are the last inputs, the newest first, and past[4] is the last output. It starts
    as NaN, for which the first row stands in.
    """
    width = features.shape[1]
    if rows and np.isnan(past[0, 0]):
        for k in range(width):
            past[0, k] = past[1, k] = past[2, k] = past[3, k] = features[0, k]
            past[4, k] = 0
    for row in range(rows):
        for k in range(0, width, LANES):
            now, x1 = load(features, row * width + k, LANES), load(past, k, LANES)
            x2, x3 = load(past, width + k, LANES), load(past, 2 * width + k, LANES)
            slope = fma(now - load(past, 3 * width + k, LANES), 0.2, (x1 - x3) * 0.1)
            out = fma(load(past, 4 * width + k, LANES), POLE, slope)
            for age, value in enumerate((now, x1, x2, x3, out)):
                store(past, age * width + k, value)
            store(features, row * width + k, out)
