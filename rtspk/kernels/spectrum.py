"""Power spectra of real frames.

A frame of N = 16 R samples is read as R rows of 16 lanes. A real transform down the rows, then an
FFT across the lanes, gives bins 1 to N/2 in the order of `bins(N)`. One frame fills the vector
lanes, so a live frame costs what a frame of a file does. Whatever follows is a matrix, and takes
the order into its rows.
"""

from typing import Any

import numpy as np

from rtspk.kernels.jit import inner, kernel, plain
from rtspk.kernels.linear import aligned
from rtspk.kernels.simd import LANES, choose, fma, load, peek, store, swap, total

_LANE = np.arange(LANES)
_REVERSED = np.array([int(f"{lane:04b}"[::-1], 2) for lane in _LANE])
TURN = 3 * LANES  # in the table, a turn is a vector of cosines, one of sines and one of signs
PAIR = 2 * LANES  # two vectors, such as a real and an imaginary one


def bins(size: int) -> np.ndarray:
    """The FFT bin at each place of a spectrum. `size` is a multiple of 64."""
    rows = size // LANES
    order = np.arange(rows // 2)[:, None] + rows * _REVERSED
    order[0, ::2] += rows // 2  # rows 0 and R/2 are real, so half of each is enough
    return np.minimum(order, size - order).ravel()


def tables(window: np.ndarray) -> np.ndarray:
    """All that `spectra` needs for frames under this window, in one flat array."""
    size, rows = len(window), len(window) // LANES
    turns = []
    for distance in (8, 4, 2, 1):  # the butterflies
        upper = _LANE & distance > 0
        turns.append((-np.pi * upper * (_LANE % distance) / distance, 1 - 2 * upper))
    turns += [(-2 * np.pi * row * _LANE / size, _LANE * 0) for row in range(rows // 2 + 1)]
    across = [(np.cos(angle), np.sin(angle), signs) for angle, signs in turns]
    angle = -2 * np.pi / rows * np.outer(np.arange(rows // 4 + 1), np.arange(rows // 2 + 1))
    down = np.hstack([np.cos(angle), np.sin(angle[:, 1:-1])])
    return aligned(np.concatenate([np.ravel(across), window, down.ravel()]))


@inner
def _turn(re: Any, im: Any, table: Any, number: int) -> tuple[Any, Any]:
    cos, sin = load(table, number * TURN, LANES), load(table, number * TURN + LANES, LANES)
    return fma(re, cos, im * (sin * -1.0)), fma(im, cos, re * sin)


@inner
def _keep(work: Any, at: int, pair: tuple[Any, Any]) -> None:
    store(work, at, pair[0])
    store(work, at + LANES, pair[1])


@inner
def _pair(work: Any, at: int) -> tuple[Any, Any]:
    return load(work, at, LANES), load(work, at + LANES, LANES)


@inner
def _far(work: Any, at: int, table: Any) -> tuple[Any, Any]:
    """The first two butterflies across the lanes of one row."""
    re, im = _pair(work, at)
    sign = load(table, 2 * LANES, LANES)
    re, im = _turn(fma(re, sign, swap(re, 8)), fma(im, sign, swap(im, 8)), table, plain(0))
    sign = load(table, TURN + 2 * LANES, LANES)
    return _turn(fma(re, sign, swap(re, 4)), fma(im, sign, swap(im, 4)), table, plain(1))


@inner
def _near(work: Any, at: int, table: Any) -> Any:
    """The last two, and the power of the bins."""
    re, im = _pair(work, at)
    sign = load(table, 2 * TURN + 2 * LANES, LANES)
    re, im = _turn(fma(re, sign, swap(re, 2)), fma(im, sign, swap(im, 2)), table, plain(2))
    sign = load(table, 3 * TURN + 2 * LANES, LANES)
    re, im = fma(re, sign, swap(re, 1)), fma(im, sign, swap(im, 1))
    return fma(re, re, im * im)


@inner
def _windowed(samples: Any, start: int, offset: float, table: Any, window: int, n: int) -> Any:
    return (load(samples, start + n, LANES) - offset) * load(table, window + n, LANES)


@kernel
def spectra(
    samples: np.ndarray, hop: int, table: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Fill each row of `out` [frames, size / 2] with the power of one frame, less its mean.

    `work` holds two frames: the even and odd parts of the rows, and then the transformed rows.
    Each step is a loop over all the rows, since the CPU overlaps short chains and not long ones.
    """
    middle = out.shape[1]
    size, half = 2 * middle, middle // LANES
    window, rows = (5 + half) * TURN, size - PAIR
    for frame in range(len(out)):
        start = frame * hop
        mean = load(samples, start, LANES) + load(samples, start + middle, LANES)
        for n in range(start + LANES, start + middle, LANES):
            mean = mean + (load(samples, n, LANES) + load(samples, n + middle, LANES))
        offset = total(mean) / np.float32(size)
        first = _windowed(samples, start, offset, table, window, plain(0))
        centre = _windowed(samples, start, offset, table, window, middle)
        for n in range(1, half):  # cosines see the even part, and sines the odd
            a = _windowed(samples, start, offset, table, window, n * LANES)
            b = _windowed(samples, start, offset, table, window, size - n * LANES)
            _keep(work, (n - 1) * PAIR, (a + b, a - b))
        for row in range(half // 2 + 1):  # rows k and R/2 - k differ in the sign of odd terms
            cos = window + size + 2 * half * row
            sin = cos + half
            a, b = _pair(work, plain(0))
            odd_re, odd_im = a * peek(table, cos + 1), b * peek(table, sin + 1)
            even_re, even_im = fma(centre, peek(table, cos + half), first), odd_im * 0.0
            for n in range(2, half, 2):
                (a, b), (c, d) = _pair(work, (n - 1) * PAIR), _pair(work, n * PAIR)
                even_re = fma(a, peek(table, cos + n), even_re)
                even_im = fma(b, peek(table, sin + n), even_im)
                odd_re = fma(c, peek(table, cos + n + 1), odd_re)
                odd_im = fma(d, peek(table, sin + n + 1), odd_im)
            high = _turn(even_re - odd_re, odd_im - even_im, table, 4 + half - row)
            low = _turn(even_re + odd_re, odd_im + even_im, table, 4 + row)
            _keep(work, rows + (half - row) * PAIR, high)
            _keep(work, rows + row * PAIR, low)
        for at in range(rows, 2 * size, PAIR):
            _keep(work, at, _far(work, at, table))
        for row in range(1, half):
            store(out, frame * middle + row * LANES, _near(work, rows + row * PAIR, table))
        a, b = _near(work, rows, table), _near(work, rows + half * PAIR, table)
        store(out, frame * middle, choose(load(table, 3 * TURN + 2 * LANES, LANES), 0.0, a, b))
