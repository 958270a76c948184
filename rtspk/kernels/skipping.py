"""Running a network for some steps only. A step needs the few before it, and no others."""

import numpy as np

from rtspk.kernels.jit import inner, kernel
from rtspk.kernels.simd import LANES, load, peek, poke, store


@inner
def _copy(source: np.ndarray, start: int, target: np.ndarray, to: int, count: int) -> None:
    for k in range(0, count, LANES):
        store(target, to + k, load(source, start + k, LANES))


@kernel
def pick(
    inputs: np.ndarray, context: int, wanted: np.ndarray, steps: int, places: np.ndarray,
    out: np.ndarray,
) -> int:  # fmt: skip
    """Copy to `out` each wanted step, after what was skipped of its context. Return the count.

    `inputs` has `context` old steps and then the new ones, of which the last become the old.
    places[step] gets the step's row in `out`, and places[-1] counts the steps just skipped.
    """
    width, last, count = inputs.shape[1], len(places) - 1, 0
    skipped = peek(places, last)
    for step in range(steps):
        if wanted[step]:
            _copy(
                inputs,
                (context + step - skipped) * width,
                out,
                count * width,
                (skipped + 1) * width,
            )
            poke(places, step, count + skipped)
            count, skipped = count + skipped + 1, 0
        else:
            skipped += skipped < context
    poke(places, last, skipped)
    _copy(inputs, steps * width, inputs, 0, context * width)
    return count


@kernel
def place(
    picked: np.ndarray, wanted: np.ndarray, steps: int, places: np.ndarray, out: np.ndarray
) -> None:
    """Put the results for the picked steps back in their rows. The other rows get zeros."""
    width = out.shape[1]
    for step in range(steps):
        if wanted[step]:
            _copy(picked, peek(places, step) * width, out, step * width, width)
        else:
            for k in range(step * width, (step + 1) * width):
                poke(out, k, np.float32(0))
