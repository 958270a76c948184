"""Fit what turns the frozen networks' and the papers' scores into LLRs."""

from collections.abc import Iterator

import numpy as np

from rtspk import methods
from rtspk.config import Config
from rtspk.encoders.base import TICK, Method
from rtspk.scoring import calibration
from rtspk.scoring.calibration import Calibration, Trials
from rtspk.scoring.cohort import Cohort
from rtspk.scoring.homes import CASTS, EmbeddedHome, Home
from rtspk.scoring.neural import Neural
from training import boards
from training.corpus import RATE, Corpus
from training.homes import faulty, homes, settings

TESTS = (0.5, 1, 2, 3)  # seconds
# What thresholds aim at, in times the stated rate: other voices and microphones let more guests in.
SAFETY = {"robust": 0.8, "compact": 0.4, "papers": 0.6}
RIDGE = 5e-5
PAPERS_SIZES = (1, 2, 5)


def cohort(method: Neural, corpus: Corpus) -> Cohort:
    simulated = homes(settings(corpus, 200), (2,), (2,))
    return Cohort.fit([EmbeddedHome.of(home, method) for home in simulated])


def neural(method: Neural, others: Cohort, aside: Corpus) -> dict[str, dict[int, Calibration]]:
    """For enrolled voices, those that were heard in a conversation, and those of a board."""
    chosen = [*settings(aside, 200), *faulty(aside, 16)]
    embedded = [EmbeddedHome.of(home, method) for home in homes(chosen, (2, 6, 6, 12), TESTS)]
    found = {}
    for kind, cast in CASTS.items():
        trials = [others.trials(h, method.parts) for home in embedded for h in cast(home)]
        found[method.name + kind] = {1: calibration.fit(trials, RIDGE, SAFETY[method.name])}
    if method.name == "compact":
        found |= boards.fit(others, embedded, method.parts)
    return found


def papers(name: str, aside: Corpus) -> dict[int, Calibration]:
    """With no added channel, behind which these methods could name nobody."""
    method = methods.create(Config(method=name))
    simulated = homes(settings(aside, 60, channels=False), (6,), TESTS)
    found = [[*_trials(method, home)] for home in simulated]
    by_size = zip(PAPERS_SIZES, zip(*found, strict=True), strict=True)
    return {size: calibration.fit(trials, safety=SAFETY["papers"]) for size, trials in by_size}


def _trials(method: Method, home: Home) -> Iterator[Trials]:
    voices = [method.profile([(np.concatenate(pieces), RATE)]) for pieces in home.enrolments]
    tests = [(n, x) for n, own in enumerate(home.tests) for x in (*own, np.concatenate(own))]
    for size in PAPERS_SIZES:
        matcher, rows = method.matcher(method.combine(voices[:size], size)), []
        for speaker, samples in tests:
            front, total = method.front_end(), np.zeros(matcher.evidence.shape[1])
            for count in front.blocks((samples, RATE)):
                matcher.weigh(front, count)
                total += matcher.evidence[:count][front.speech[:count]].sum(axis=0)
            if frames := total[0]:
                rows.append((total[matcher.shape :][:size] / frames, speaker, frames))
        scores, speakers, frames = map(np.array, zip(*rows, strict=True))
        target = speakers[:, None] == np.arange(size)
        yield Trials({"mean": scores}, target, frames * TICK / front.rows, home.shared)
