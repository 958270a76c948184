"""Random search with a bias and a reverse step (Solis and Wets), as Jang and Chen give it."""

from collections.abc import Callable

import numpy as np


def random_search(
    cost: Callable[[np.ndarray], float],
    start: np.ndarray,
    step: np.ndarray | float,
    more: Callable[[int], bool],
    seed: int = 0,
) -> np.ndarray:
    """The point of lowest cost found, while `more` holds for the number of evaluations so far.

    `step` is the deviation of each random step, for all coordinates or for each.
    """
    random = np.random.default_rng(seed)
    x, bias, lowest, evaluations = start, np.zeros_like(start), cost(start), 1
    while more(evaluations):
        dx = step * random.standard_normal(len(x))
        for move, next_bias in ((dx, 0.2 * bias + 0.4 * dx), (-dx, bias - 0.4 * dx)):
            evaluations += 1
            if (found := cost(x + bias + move)) < lowest:
                x, bias, lowest = x + bias + move, next_bias, found
                break
        else:
            bias = bias / 2
    return x
