"""Fit how turns are followed, on simulated conversations that go through the real tracker."""

import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rtspk import methods
from rtspk.config import Config
from rtspk.encoders.base import BLOCK, TICK
from rtspk.evaluation import conversations
from rtspk.evaluation.conversations import Spoken
from rtspk.identifier import Model
from rtspk.kernels import tracker as kernel
from rtspk.kernels.turns import CUES, LAGS
from rtspk.scoring import calibration
from rtspk.tracking.clusters import Clusters
from rtspk.tracking.memory import Memory
from rtspk.tracking.tracker import Rules, Tracker, Tracking
from training.corpus import RATE, Corpus
from training.homes import settings

SIZES = (1, 3, 5)  # of the households that each conversation is played to
# Guests are held to two thirds of the stated rate, as other voices and microphones let more in.
LIMITS = {"wrong_time": 0.02, "guest_time": 0.012, "guests_named": Config().stranger_rate * 2 / 3}
# For a method that remembers voices. It regains a name soon, and so may let go of one sooner.
SLACK = 1.0
HOPELESS = 0.05  # the share of homes whose channel defeats the encoder, which no margin mends


class Talk(NamedTuple):
    """A conversation as evidence for one household."""

    method: str
    members: int
    front: Any  # these two stand in for a front end and a matcher, and hold all the rows
    matcher: Any
    spoken: list[Spoken]
    clusters: Clusters | None  # if the method remembers voices

    def tracker(self, tracking: Tracking) -> Tracker:
        scale, config = calibration.shipped(self.method, self.members), Config()
        clip = scale.threshold(config.stranger_rate, self.members)
        rules = Rules.of(scale, tracking, clip, self.members, config.pause)
        memory = None
        if self.clusters is not None:
            memory = Memory(self.clusters, itertools.count(1))
        return Tracker(self.front, self.matcher, rules, memory)

    def tally(self, tracking: Tracking) -> dict[str, np.ndarray]:
        tracker, rows, reports = self.tracker(tracking), self.front.rows, []
        whole = tracker.inputs
        for first in range(0, len(self.front.speech) - BLOCK * rows, BLOCK * rows):
            tracker.inputs = tuple(array[first:] for array in whole)
            reports += tracker.track(BLOCK)
        return conversations.tally(self.spoken[:-2], reports, self.members, TICK / rows)

    def examples(self) -> Iterator[tuple[int, np.ndarray, bool]]:
        """A lag's number, its cues, and whether the voice changed there and not nowhere."""
        never = Tracking(dict.fromkeys(CUES, [0.0] * len(LAGS)), (0, 0), cut=np.inf)
        tracker = self.tracker(never)
        state, sums = tracker.arrays[:2]
        for turn, following in zip(self.spoken, self.spoken[1:-1], strict=False):
            since, change = 0, round(following.start / TICK)
            for tick in range(round(turn.start / TICK), round(following.end / TICK)):
                if tick == change:
                    alone = state.copy(), sums.copy()
                if not kernel.advance(*tracker.arrays, *tracker.inputs, tick):
                    continue
                since += tick >= change
                ticks, cues = tracker.state["ticks"], tracker.state["cues"].copy()
                if since > LAGS[-1] or since >= ticks:
                    break
                for n, lag in enumerate(LAGS):
                    if lag < ticks and (since == lag or (not since and tick % 3 == 0)):
                        yield n, cues[n], since > 0
            state[:], sums[:] = alone  # the turn is remembered without the next one's start
            tracker.finish()


def talks(name: str, corpus: Corpus, count: int, channels: bool) -> Iterator[Talk]:
    method, rng = methods.create(Config(method=name)), np.random.default_rng(0)
    clusters = Model.fit({}, Config()).clusters() if name == "robust" else None
    for people, at_enrolment, afterwards, _ in settings(corpus, count, channels):
        enrolments = (at_enrolment(p.enrolment[: 15 * RATE]) for p in people[: max(SIZES)])
        voices = [method.profile([(samples, RATE)]) for samples in enrolments]
        samples, spoken = conversations.converse([p.speech for p in people[:-1]], 24, rng)
        matchers = [method.matcher(method.combine(voices[:size], size)) for size in SIZES]
        front, blocks = method.front_end(), []
        for rows in front.blocks((afterwards(samples), RATE)):
            for matcher in matchers:
                matcher.weigh(front, rows)
            arrays = front.speech, front.power, *(matcher.evidence for matcher in matchers)
            blocks.append([array[:rows].copy() for array in arrays])
        speech, power, *evidence = map(np.concatenate, zip(*blocks, strict=True))
        heard = SimpleNamespace(rows=front.rows, speech=speech, power=power)
        for size, matcher, rows in zip(SIZES, matchers, evidence, strict=True):
            weighed = SimpleNamespace(shape=matcher.shape, bias=matcher.bias, evidence=rows)
            yield Talk(name, size, heard, weighed, spoken, clusters)


def fit(found: list[Talk]) -> Tracking:
    """The cues' weights by logistic regression, and then the least margin that keeps `LIMITS`."""
    examples = [example for talk in found for example in talk.examples()]
    lags, cues, changed = map(np.array, zip(*examples, strict=True))
    weights = [
        calibration.logistic(cues[rows], changed[rows], np.ones(rows.sum()), 1e-5)
        for rows in (lags == n for n in range(len(LAGS)))
    ]
    changes = dict(zip(CUES, np.transpose(weights).round(3).tolist(), strict=True))
    remembers, low, high = found[0].clusters is not None, 0.0, 4.0

    def tracking(margin: float) -> Tracking:
        """Where a guest's cluster stands in for a long turn's margin, only its start needs one."""
        if remembers:
            return Tracking(changes, (0, margin), slack=SLACK)
        return Tracking(changes, (margin, 0))

    strangers = [talk._replace(clusters=None) for talk in found]  # no memory helps in a first turn
    for _ in range(6):
        shares = _shares(strangers, tracking(margin := (low + high) / 2))
        kept = all(shares[name] <= limit for name, limit in LIMITS.items())
        low, high = (low, margin) if kept else (margin, high)
    print(found[0].method, high, {name: round(share, 3) for name, share in shares.items()})
    return tracking(high)


def _shares(found: list[Talk], tracking: Tracking) -> dict[str, float]:
    """Over all homes but the `HOPELESS` ones."""
    tallies = [talk.tally(tracking) for talk in found]
    homes = [tallies[n : n + len(SIZES)] for n in range(0, len(tallies), len(SIZES))]
    homes.sort(key=lambda home: -conversations.shares(home)["guests_named"])
    return conversations.shares([x for home in homes[int(HOPELESS * len(homes)) :] for x in home])
