"""Distances from frames to stored points, and the votes of the nearest.

Points lie side by side in the vector lanes: `table` is [features + 1, points], and its last row
scales each point's squared distance. Frames go four at a time, so arrays of them have whole fours.
"""

from typing import Any

import numpy as np

from rtspk.kernels.jit import inner, kernel
from rtspk.kernels.linear import padded
from rtspk.kernels.simd import LANES, choose, fma, least, load, peek, poke, store

FAR = 1e30
NOBODY = -1  # the owner of a point that stands for other voices
LANE = np.arange(LANES, dtype=np.float32)


def arrange(centres: np.ndarray, radii: np.ndarray | float = 1.0) -> np.ndarray:
    """The table of these centres [points, features]. Its padding is never the nearest."""
    return padded(np.vstack([centres.T, np.broadcast_to(radii, len(centres)) ** -2.0]), 1e9)


@inner
def measure(x: Any, row: int, table: Any, out: Any, at: int) -> None:
    """out[at + r] = the scaled squared distances from x[row + r] to every point, for r below 4."""
    depth, points, width = len(table) - 1, table.shape[1], x.shape[1]
    for p in range(0, points, LANES):
        scale = load(table, depth * points + p, LANES)
        a = b = c = d = scale * 0.0
        for k in range(depth):
            centre, i = load(table, k * points + p, LANES), row * width + k
            e, f = centre - peek(x, i), centre - peek(x, i + width)
            g, h = centre - peek(x, i + 2 * width), centre - peek(x, i + 3 * width)
            a, b, c, d = fma(e, e, a), fma(f, f, b), fma(g, g, c), fma(h, h, d)
        store(out, at * points + p, a * scale)
        store(out, (at + 1) * points + p, b * scale)
        store(out, (at + 2) * points + p, c * scale)
        store(out, (at + 3) * points + p, d * scale)


@inner
def smallest(values: Any, start: int, count: int) -> tuple[int, float]:
    """The place and value of the first smallest of `count` values from `start` on."""
    best, place = load(values, start, LANES), load(LANE, 0, LANES)
    here = place
    for k in range(start + LANES, start + count, LANES):
        value, here = load(values, k, LANES), here + LANES
        place, best = choose(value, best, here, place), choose(value, best, value, best)
    lowest = least(best)
    return int(least(choose(lowest, best, FAR, place))), lowest


@inner
def ballot(apart: Any, row: int, owners: Any, limits: Any) -> int:
    """Whom the nearest point in a row of distances votes for. It is then no longer the nearest."""
    start = row * apart.shape[1]
    point, distance = smallest(apart, start, apart.shape[1])
    poke(apart, start + point, FAR)
    return peek(owners, point) if distance <= peek(limits, point) else NOBODY


@inner
def majority(ballots: Any) -> int:
    """The earlier ballot wins a tie."""
    winner, most = ballots[0], 1
    for k in range(len(ballots) - 1):
        count = 1
        for other in range(k + 1, len(ballots)):
            count += ballots[other] == ballots[k]
        if count > most:
            winner, most = ballots[k], count
    return winner


@kernel
def distances(x: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """out[frame, point], for every frame of `x`."""
    for row in range(0, len(x), 4):
        measure(x, row, table, out, row)


@kernel
def elect(
    x: np.ndarray,
    speech: np.ndarray,
    rows: int,
    table: np.ndarray,
    owners: np.ndarray,
    limits: np.ndarray,
    ballots: np.ndarray,
    work: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Give each frame of speech one vote, in its row of `evidence`.

    The len(ballots) nearest points choose, and the nearer wins a tie. A point that is farther
    than its limit stands for nobody. `work` is [4, points].
    """
    width = evidence.shape[1]
    for first in range(0, rows, 4):
        if not (speech[first] | speech[first + 1] | speech[first + 2] | speech[first + 3]):
            continue
        measure(x, first, table, work, 0)
        for r in range(4):
            if len(ballots) == 1:
                winner = ballot(work, r, owners, limits)
            else:
                for k in range(len(ballots)):
                    ballots[k] = ballot(work, r, owners, limits)
                winner = majority(ballots)
            row = first + r
            for k in range(row * width, (row + 1) * width, LANES):
                store(evidence, k, load(LANE, 0, LANES) * 0.0)
            poke(evidence, row * width, 1)
            poke(evidence, row * width + LANES + winner, winner != NOBODY)


@kernel
def closest(
    x: np.ndarray,
    rows: int,
    tables: np.ndarray,
    work: np.ndarray,
    places: np.ndarray,
    apart: np.ndarray,
) -> None:
    """Each frame's nearest point in each of several tables, and its distance: [frame, table]."""
    points = tables.shape[2]
    for book in range(len(tables)):
        for first in range(0, rows, 4):
            measure(x, first, tables[book], work, 0)
            for r in range(4):
                places[first + r, book], apart[first + r, book] = smallest(work, r * points, points)
