"""One procedure that turns any encoder's scores into log-likelihood ratios, and finds thresholds.

A trial compares some speech with a member. Its terms are named numbers, such as a cosine or what
the cohort scores. Logistic regression weighs them into one raw score, which normalises and fuses
at once, and fits how that score's worth grows with the length of the speech.
"""

import functools
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rtspk.encoders.builtin import MODELS
from rtspk.kernels.turns import CROWDING

Pair = tuple[float, float]  # (a, b) stands for a + b / (1 + seconds of speech)
CONVERSATION = " heard"  # after a method's name: its calibration for the voices heard in one
LARGEST = 6  # members in a household of the trials
RATES = (0.01, 0.02, 0.05, 0.1, 0.2)  # of guests named, to which thresholds are fitted


class Trials(NamedTuple):
    """Some speech against one household."""

    terms: dict[str, np.ndarray]  # each is [speech, members]
    target: np.ndarray  # the same: whether the speech is that member's
    seconds: np.ndarray  # [speech]
    shared: bool  # whether the speech came through the enrolment's channel, as a guest's does


class Calibration(msgspec.Struct, frozen=True):
    """LLR = gain * (the weighted sum of the terms) + offset. The largest weight is 1 or -1."""

    weights: dict[str, float]
    gain: Pair
    offset: Pair
    level: Pair = (0, 0)  # a threshold is level + tail * `depth` + alone / members
    tail: Pair = (0, 0)
    alone: float = 0

    def llrs(self, trials: Trials) -> np.ndarray:
        raw = sum(weight * trials.terms[name] for name, weight in self.weights.items())
        return self.apply(raw, trials.seconds[:, None])

    def apply(self, raw: Any, seconds: Any) -> np.ndarray:
        """The LLRs for raw scores of speech of that length."""
        return at(self.gain, seconds) * raw + at(self.offset, seconds)

    def threshold(self, stranger_rate: float, members: int) -> Pair:
        """The LLR that this share of guests' clips reach, for any of the members.

        Past the largest household of any fit, it grows by `CROWDING`.
        """
        size = min(members or 1, LARGEST)
        a, b = np.add(self.level, np.multiply(self.tail, depth(stranger_rate, size)))
        return float(a + self.alone / size + CROWDING * np.log((members or 1) / size)), float(b)


def at(pair: Pair, seconds: Any) -> Any:
    """A pair's value, for one length of speech or an array of them."""
    return pair[0] + pair[1] / (1 + seconds)


def depth(rate: float, members: int) -> float:
    """How far out in a normal tail each member's threshold lies, for that rate in all."""
    return NormalDist().inv_cdf((1 - rate) ** (1 / members))


@functools.cache
def _shipped() -> dict[str, dict[int, Calibration]]:
    content = (MODELS / "calibration.json").read_bytes()
    return msgspec.json.decode(content, type=dict[str, dict[int, Calibration]])


def shipped(method: str, members: int = 1) -> Calibration:
    """A method whose raw scores depend on the size of the household has one for several sizes."""
    sizes = _shipped()[method]
    return sizes[min(sizes, key=lambda size: abs(np.log(size / (members or 1))))]


def logistic(x: np.ndarray, y: np.ndarray, weights: np.ndarray, ridge: float = 1e-6) -> np.ndarray:
    """The coefficients of a logistic regression on the columns of x, by Newton's method."""
    spread = np.where(x.std(axis=0) > 1e-6, x.std(axis=0), 1)
    x, weights = x / spread, weights / weights.sum()
    found, penalty = np.zeros(x.shape[1]), ridge * np.eye(x.shape[1])
    for _ in range(12):
        p = 1 / (1 + np.exp(-(x @ found).clip(-30, 30)))
        curvature = (x.T * (weights * p * (1 - p))) @ x + penalty
        found -= np.linalg.solve(curvature, x.T @ (weights * (p - y)) + penalty @ found)
    return found / spread


def fit(
    households: Sequence[Trials], ridge: float = 1e-6, safety: float = 0.9, prior: float = 0.1
) -> Calibration:
    """Thresholds aim at `safety` times a stated rate, as some channels are worse than the mean.

    `prior` is that of a target trial. A low one makes the fit attend to scores near the threshold.
    """
    names = list(households[0].terms)
    x = np.column_stack([np.concatenate([h.terms[n].ravel() for h in households]) for n in names])
    y = np.concatenate([h.target.ravel() for h in households])
    seconds = np.concatenate([np.repeat(h.seconds, h.target.shape[1]) for h in households])
    octave = np.unique(np.log2(seconds).round(), return_inverse=True)[1]
    odds = np.bincount(octave, y) / (np.bincount(octave, ~y) + 1)  # length itself must tell nothing
    shares = np.where(y, prior, (1 - prior) * odds[octave])
    lengths = np.column_stack([np.ones(len(y)), 1 / (1 + seconds)])
    weights = logistic(np.hstack([x - x.mean(axis=0), lengths]), y, shares, ridge)[:-2]
    weights /= np.abs(weights).max()
    scale = logistic(np.hstack([(x @ weights)[:, None] * lengths, lengths]), y, shares, 1e-10)
    scale[2] -= np.log(prior / (1 - prior))
    found = Calibration(dict(zip(names, weights.tolist(), strict=True)), *_pairs(scale))
    return _with_thresholds(found, [h for h in households if h.shared], safety)


def _with_thresholds(
    found: Calibration, households: Sequence[Trials], safety: float
) -> Calibration:
    """Fit a line to the quantiles of guests' best LLRs, by length and by size of household."""
    rows, heights = [], []
    for size in {h.target.shape[1] for h in households}:
        guests = [(h, ~h.target.any(axis=1)) for h in households if h.target.shape[1] == size]
        best = np.concatenate([found.llrs(h)[chosen].max(axis=1) for h, chosen in guests])
        brevity = np.concatenate([1 / (1 + h.seconds[chosen]) for h, chosen in guests])
        for group in np.array_split(np.argsort(brevity), 3):
            for rate in RATES:
                u, x = brevity[group].mean(), depth(rate, size)
                rows.append([1, u, x, x * u, 1 / size])
                heights.append(np.quantile(best[group], 1 - safety * rate))
    line = np.linalg.lstsq(np.subtract(rows, [0, 0, 0, 0, rows[0][4]]), heights)[0]
    line[0] -= line[4] * rows[0][4]  # with one size alone, the last term is left at 0
    level, tail = _pairs(line[:4])
    return msgspec.structs.replace(found, level=level, tail=tail, alone=float(line[4]))


def _pairs(values: np.ndarray) -> tuple[Pair, Pair]:
    a, b, c, d = values.tolist()
    return (a, b), (c, d)
