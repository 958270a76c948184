"""`Identifier.push` with `fuzzy`, beside tuned NumPy and SciPy, on one thread.

    python benchmarks/fuzzy.py [--quick]

The peer stops at each frame's vote. It has no gate, tracker or events to pay for.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import readers
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from rtspk.config import Config
from rtspk.identifier import Identifier, Model
from rtspk.papers import cepstra
from rtspk.papers.neighbours import Election

F = np.float32


class Peer:
    """float32 throughout, blocks that stay in the cache, and distances as one matrix product."""

    def __init__(self, model: Model) -> None:
        centres, scales = model.arrays["centres"], model.arrays["radii"] ** -2
        self.window = np.hamming(256).astype(F)
        self.basis = cepstra.matrices(model.method.settings)[1].astype(F)
        rows = [-2 * centres.T, np.ones(len(centres)), (centres**2).sum(axis=1)]
        self.rules = (np.vstack(rows) * scales).astype(F)  # for [x, |x|², 1]
        self.owners, self.limits = model.arrays["owners"], model.arrays["limits"]
        self.mean, self.floor = np.full(256, 1 / 256, F), np.full(128, 1e-6 / 128, F)
        self.frame, self.x = np.zeros(256, F), np.ones((512, 16), F)
        self.one, self.spectrum = np.ones(16, F), np.zeros(129, np.complex64)

    def whole(self, samples: np.ndarray) -> np.ndarray:
        votes, every = [], sliding_window_view(samples, 256)[::128]
        for first in range(0, len(every), 512):
            frames = np.array(every[first : first + 512])
            frames -= (frames @ self.mean)[:, None]
            frames *= self.window
            power = np.abs(scipy.fft.rfft(frames, overwrite_x=True)[:, 1:])
            power *= power
            power += (power @ self.floor + F(1e-18))[:, None]
            x = self.x[: len(frames)]
            x[:, :14] = features = np.log(power, out=power) @ self.basis
            x[:, 14] = np.einsum("ij,ij->i", features, features)
            apart = x @ self.rules
            best = apart.argmin(axis=1)
            near = apart[np.arange(len(best)), best] <= self.limits[best]
            votes.append(np.where(near, self.owners[best], -1))
        return np.concatenate(votes)

    def step(self, half: np.ndarray) -> int:
        frame, x = self.frame, self.one
        frame[:128], frame[128:] = frame[128:], half
        np.fft.rfft((frame - frame.dot(self.mean)) * self.window, out=self.spectrum)
        power = np.abs(self.spectrum[1:])
        power *= power
        power += power.dot(self.floor) + 1e-18
        x[:14] = features = np.log(power, out=power).dot(self.basis)
        x[14] = features.dot(features)
        apart = x.dot(self.rules)
        best = apart.argmin()
        return self.owners[best] if apart[best] <= self.limits[best] else -1


def race(runs: int, *jobs: Callable[[], object]) -> np.ndarray:
    """The least CPU time of each job, taking turns."""
    times = np.zeros((runs, len(jobs)))
    for run, number in np.ndindex(times.shape):
        start = time.process_time()
        jobs[number]()
        times[run, number] = time.process_time() - start
    return times.min(axis=0)


def main(runs: int) -> None:
    voices, talk = readers.household(5, 8000)
    model = Model.fit(voices, Config(method="fuzzy"))
    peer, halves = Peer(model), list(talk.reshape(-1, 128))
    front = model.method.front_end()
    features = np.concatenate([front.features[:n].copy() for n in front.blocks((talk, 8000))])
    ours = Election(model.arrays, 1).classify(features)
    for theirs in peer.whole(talk), [peer.step(half) for half in halves][1:]:
        assert np.mean(ours == theirs[: len(ours)]) > 0.995, "the peer's votes differ"

    identifier, long = Identifier(model, 8000), np.tile(talk, 5)
    cases = {
        "whole file": (len(long), lambda: identifier.push(long), lambda: peer.whole(long)),
        "one half-frame a call": (
            len(talk),
            lambda: [*map(identifier.push, halves)],
            lambda: [*map(peer.step, halves)],
        ),
    }
    print(
        "| µs a frame, five speakers | rtspk | NumPy and SciPy | times as fast |\n|---|---|---|---|"
    )
    for name, (samples, *jobs) in cases.items():
        us, them = race(runs, *jobs) * 1e6 / (samples / 128)
        print(f"| {name} | {us:.3f} | {them:.3f} | {them / us:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    with threadpool_limits(1):
        main(5 if parser.parse_args().quick else 30)
