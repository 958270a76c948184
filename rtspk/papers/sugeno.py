"""Sugeno's λ-measure and the Choquet integral, with densities learned by gradient descent.

`h` is [patterns, sources], and `densities` is [sources], each between 0 and 1.
"""

import numpy as np

from rtspk.kernels import choquet, linear

BOUNDS = 1e-3, 0.99  # of a density


def lam(densities: np.ndarray) -> float:
    """The λ at which the measure of all the sources is 1 (equation 3.1), by bisection."""
    values = densities.tolist()

    def whole(candidate: float) -> float:
        measure = 0.0
        for density in values:
            measure += density * (1 + candidate * measure)
        return measure

    low, high = -1.0, 1.0
    while whole(high) < 1:
        low, high = high, 2 * high
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if whole(middle) < 1 else (low, middle)
    return (low + high) / 2


def weights(h: np.ndarray, densities: np.ndarray, root: float) -> np.ndarray:
    """Each source's weight g(A_i) - g(A_i+1) in each pattern, where `root` is λ."""
    wide = linear.padded(h)
    shares = np.empty_like(wide)
    choquet.integrals(wide, len(densities), linear.padded(densities), root, shares)
    return shares[:, : len(densities)]


def integral(h: np.ndarray, densities: np.ndarray) -> np.ndarray:
    """Equation 3.2, for each pattern."""
    return (h * weights(h, densities, lam(densities))).sum(axis=1)


class Node:
    """One output node's integral over fixed patterns, as a function of its densities."""

    def __init__(self, h: np.ndarray) -> None:
        self._h = np.vstack([h, np.ones(h.shape[1], h.dtype)])  # the last integral is always 1
        self._rising = np.argsort(self._h, axis=1, kind="stable")
        self._rising += h.shape[1] * np.arange(len(self._h))[:, None]

    def __call__(self, densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The integrals, and their gradients [patterns, sources]."""
        root = lam(densities)
        terms = self._h * weights(self._h, densities, root)
        rising, below = terms.take(self._rising), np.empty_like(terms)
        below.put(self._rising, rising.cumsum(axis=1) - rising)  # the terms of lower sources
        lifted = below / (1 + root * densities)
        by_density, by_root = terms / densities + root * lifted, lifted @ densities
        root_by_density = -by_density[-1] / by_root[-1]  # λ moves so as to keep the last at 1
        return terms[:-1].sum(axis=1), (by_density + np.outer(by_root, root_by_density))[:-1]


def train(h: np.ndarray, wanted: np.ndarray, start: float, rate: float, cycles: int) -> np.ndarray:
    """Densities that lower the squared error (equations 3.3 to 3.6), from `start` for each.

    `rate` is η for the mean error of a pattern. It is halved whenever a step overshoots.
    """
    node, densities = Node(h), np.full(h.shape[1], start)
    trial, lowest, slope = densities, np.inf, np.zeros(h.shape[1])
    for _ in range(cycles):
        found, gradients = node(trial)
        if (error := np.mean((found - wanted) ** 2)) < lowest:
            densities, lowest, slope = trial, error, 2 * (found - wanted) @ gradients / len(h)
        else:
            rate /= 2
        trial = np.clip(densities - rate * slope, *BOUNDS)
    return densities
