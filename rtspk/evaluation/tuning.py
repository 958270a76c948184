"""Jang and Chen's future work: the frame size, the features and their radii, by random search."""

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from rtspk import methods
from rtspk.config import Config, Features
from rtspk.evaluation import metrics, trials
from rtspk.evaluation.recordings import RATE, Speaker
from rtspk.kernels import linear
from rtspk.papers import cepstra, classic, clusters, mixture
from rtspk.papers.search import random_search

PIECE = 32  # frames that are scored together: about half a second
PIECES, SPEAKERS = 48, 24  # of each speaker, and in all, at most
CHOICES = np.arange(1, cepstra.COEFFICIENTS)  # c0 follows the gain, so it is never offered
LEAST = 4  # features


@dataclasses.dataclass(frozen=True)
class Outcome:
    features: Features
    searched: float  # the equal error rate on the speech of the search
    unseen: float  # and on the speech that was kept from it
    rates: metrics.Rates  # on the latter


@dataclasses.dataclass(frozen=True)
class Result:
    start: Outcome
    tuned: Outcome
    tried: int

    @property
    def best(self) -> Outcome:
        return self.tuned if self.tuned.unseen < self.start.unseen else self.start


def halves(speakers: Sequence[Speaker]) -> tuple[list[Speaker], list[Speaker]]:
    """The speakers twice: with half of their test speech to search on, and half to judge on."""
    first, second = (
        [dataclasses.replace(s, test=np.array_split(s.test, 2)[half]) for s in speakers]
        for half in (0, 1)
    )
    return first, second


class ErrorRate:
    """The equal error rate of a method on pieces of the speakers' test speech, for any features."""

    def __init__(self, speakers: Sequence[Speaker], config: Config) -> None:
        self._speakers = [speakers[i] for i in clusters.spread(np.arange(len(speakers)), SPEAKERS)]
        self._config = config
        self._extracted = functools.lru_cache(maxsize=6)(self._extract)

    def __call__(self, features: Features) -> float:
        method = methods.create(replace(self._config, features=features))
        assert isinstance(method, classic.Classic)
        settings, own, others = method.settings, [], []
        heard = self._extracted(replace(settings, coefficients=(0, *CHOICES.tolist()), radii=()))

        def pick(frames: np.ndarray) -> np.ndarray:
            return frames[:, settings.coefficients] / np.array(settings.radii, np.float32)

        model = method.combine([{"frames": pick(enrolment)} for enrolment, _ in heard], len(heard))
        matcher = method.matcher(model)
        assert isinstance(matcher, classic.FrameMatcher)
        for number, (_, test) in enumerate(heard):
            for first in range(0, len(test), classic.CAPACITY):
                block = linear.padded(pick(test[first : first + classic.CAPACITY]))
                matcher.compare(block, np.ones(len(block), np.bool_), len(block))
                scores = matcher.scores[: len(block)].reshape(-1, PIECE, len(heard)).mean(axis=1)
                own.append(scores[:, number])
                others.append(np.delete(scores, number, axis=1).ravel())
        return metrics.equal_error_rate(np.concatenate(own), np.concatenate(others))

    def _extract(self, settings: Features) -> list[tuple[np.ndarray, np.ndarray]]:
        """Every coefficient of each speaker's frames, to enrol and to test."""
        method, heard = methods.create(replace(self._config, features=settings)), []
        for speaker in self._speakers:
            enrolment = method.profile([(speaker.enrolment, RATE)])["frames"]
            test = method.front_end().speech_rows((speaker.test, RATE))
            pieces = test[: len(test) // PIECE * PIECE].reshape(-1, PIECE, test.shape[1])
            heard.append((enrolment, clusters.spread(pieces, PIECES).reshape(-1, test.shape[1])))
        return heard


class Space:
    """Points for the search, with the starting features at 0.

    A point holds the octaves by which the frame grows, how many more coefficients to take, and
    how far radii follow each coefficient's spread. Those three move all features at once, which
    finds most of the gain in a few steps. Then each feature has a vote to stay and its own radius.
    """

    steps = np.concatenate([[0.3, 4.0, 0.25], np.repeat([0.4, 0.08], len(CHOICES))])

    def __init__(self, start: Features) -> None:
        self._start, self._last = start, max(start.coefficients)
        plain = replace(start, coefficients=tuple(CHOICES.tolist()), radii=(1.0,) * len(CHOICES))
        speech = mixture.background(plain)
        self._spread = np.log(speech.weights @ speech.variances) / 2
        order = np.argsort(start.coefficients)
        given = np.take(start.coefficients, order), np.log(start.radii)[order]
        self._radii = np.interp(CHOICES, *given)

    def __call__(self, point: np.ndarray) -> Features:
        (octaves, more, whitening), (votes, radii) = point[:3], np.split(point[3:], 2)
        frame = 64 * round(np.clip(self._start.frame * 2**octaves, 128, 1024) / 64)
        wanted = np.isin(CHOICES, self._start.coefficients) | (self._last < CHOICES)
        votes = votes + np.where(wanted & (self._last + more + 0.5 > CHOICES), 1, -1)
        chosen = votes >= min(0, np.sort(votes)[-LEAST])
        radii = np.exp(self._radii + whitening * (self._spread - self._spread.mean()) + radii)
        return replace(
            self._start,
            frame=frame,
            coefficients=tuple(CHOICES[chosen].tolist()),
            radii=tuple(radii[chosen].clip(1e-3, 1e3).round(4).tolist()),
        )


def search(
    error_rate: ErrorRate, start: Features, seconds: float, advance: Callable[[float], None]
) -> tuple[Features, int]:
    """The best features found in that time, and how many were tried."""
    space, clock = Space(start), [time.monotonic()]

    def cost(point: np.ndarray) -> float:
        error = error_rate(space(point))
        clock.append(time.monotonic())
        advance(clock[-1] - clock[-2])
        return error

    def more(_: int) -> bool:  # whether there is time for a step and its reverse
        return clock[-1] + 2 * (clock[-1] - clock[-2]) < clock[0] + seconds

    best = random_search(cost, np.zeros(len(space.steps)), space.steps, more)
    return space(best), len(clock) - 1


def tune(
    speakers: Sequence[Speaker],
    config: Config,
    seconds: float,
    advance: Callable[[float], None] = lambda _: None,
) -> Result:
    """Search from the features of `config` for that many seconds, and judge what was found."""
    method, (searched, unseen) = methods.create(config), halves(speakers)
    assert isinstance(method, classic.Classic)
    errors = ErrorRate(searched, config), ErrorRate(unseen, config)

    def outcome(features: Features) -> Outcome:
        found = trials.run(unseen, replace(config, features=features), [metrics.JUDGED])
        return Outcome(features, errors[0](features), errors[1](features), metrics.rates(found))

    start = outcome(method.settings)  # first, so that compiling takes none of the search's time
    features, tried = search(errors[0], method.settings, seconds, advance)
    return Result(start, outcome(features), tried)
