"""What each method costs on one core, and fuzzy c-means beside scikit-fuzzy.

python benchmarks/methods.py [--quick] [--speakers N]
"""

import argparse
import functools
import typing

import numpy as np
import readers
import skfuzzy
from fuzzy import race
from threadpoolctl import threadpool_limits

from rtspk import methods
from rtspk.config import Config, MethodName
from rtspk.identifier import Identifier, Model
from rtspk.papers import clusters


def speed(name: str, speakers: int, runs: int) -> str:
    few, talk = readers.household(speakers, 16000)
    recordings = list(few.values())  # past the corpus, voices are enrolled again under new names
    voices = {str(i): recordings[i % len(recordings)] for i in range(speakers)}
    fit = functools.partial(Model.fit, voices, Config(method=name))
    identifier, halves = Identifier(fit(), 16000), list(talk.reshape(-1, 256))
    identifier.push(talk[:16000])
    enrol, whole, live = race(
        runs, fit, lambda: identifier.push(talk), lambda: [*map(identifier.push, halves)]
    )
    seconds = len(talk) / 16000
    return f"| `{name}` | {seconds / whole:,.0f} | {seconds / live:,.0f} | {enrol:.2f} s |"


def c_means(frames: np.ndarray, m: float, runs: int) -> str:
    start, rounds = clusters.lbg(frames, 25), 20
    shares = skfuzzy.cmeans_predict(frames.T, start, m, 0, 2, seed=0)[0]

    def ours() -> np.ndarray:
        return clusters.fuzzy_c_means(frames, start, m, rounds)

    def theirs() -> np.ndarray:
        return skfuzzy.cmeans(frames.T, len(start), m, 0, rounds, init=shares)[0]

    assert np.allclose(ours(), theirs(), atol=1e-2), "the centres differ"
    us, them = 1000 * race(runs, ours, theirs)
    return f"| {len(frames):,} frames, m = {m} | {us:.1f} ms | {them:.1f} ms | {them / us:.1f} |"


def main(speakers: int, runs: int) -> None:
    print(f"| {speakers} speakers | x real time, a file | 16 ms a call | to enrol them |")
    print("|---|---|---|---|")
    for name in typing.get_args(MethodName):
        print(speed(name, speakers, runs), flush=True)
    print("\n| 25 centres, 20 rounds | rtspk | scikit-fuzzy | times as fast |\n|---|---|---|---|")
    front = methods.create(Config(method="fuzzy")).front_end()
    frames = front.speech_rows((readers.household(5, 8000)[1], 8000))[:, :14]
    for count, m in (750, 1.2), (750, 2.0), (3000, 2.0):
        print(c_means(frames[:count], m, runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--speakers", type=int, default=5)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main(arguments.speakers, 1 if arguments.quick else 5)
