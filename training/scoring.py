"""Fit what turns the frozen networks' and the papers' scores into LLRs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rtspk import methods
from rtspk.config import Config
from rtspk.encoders import builtin
from rtspk.encoders.base import TICK, Method
from rtspk.encoders.network import Layer
from rtspk.scoring import calibration
from rtspk.scoring.calibration import Calibration, Trials
from rtspk.scoring.cohort import Cohort, EmbeddedHome, Home
from rtspk.scoring.neural import Neural
from rtspk.scoring.profiles import unit
from training.corpus import RATE, Corpus
from training.homes import homes, settings

WHITENING = 0.35  # embeddings are divided by their variance to this power; 0.5 would be in full
TESTS = (0.5, 1, 2, 3)  # seconds
SAFETY = {"robust": 0.68, "compact": 0.4}  # other voices and microphones let more guests in
PAPERS_SIZES = (1, 2, 5)


def whiten(layers: dict[str, list[Layer]], corpus: Corpus) -> dict[str, list[Layer]]:
    """Centre and whiten each network's embedding, and bring its mean length to 1."""
    method = Neural("robust", {name: builtin.build(net) for name, net in layers.items()})
    people = ((s.afterwards, person) for s in settings(corpus, 300) for person in s.people)
    pieces = (channel(person.speech[: 2 * RATE]) for channel, person in people)
    embeddings, whitened = np.array([*map(method.embed, pieces)]), {}
    for name, columns in method.parts.items():
        mean = embeddings[:, columns].mean(axis=0)
        centred = embeddings[:, columns] - mean
        variances, axes = np.linalg.eigh(np.cov(unit(centred).T))
        turn = axes * (variances + 0.1 * variances.mean()) ** -WHITENING
        turn = np.float32(turn / np.linalg.norm(centred @ turn, axis=1).mean())
        last = layers[name][builtin.embedding_layer(method.networks[name]) - 1]
        new = replace(last, weights=last.weights @ turn, bias=(last.bias - mean) @ turn)
        whitened[name] = [new if layer is last else layer for layer in layers[name]]
    return whitened


def cohort(method: Neural, corpus: Corpus) -> Cohort:
    return Cohort.fit([EmbeddedHome.of(h, method.embed) for h in homes(corpus, 200, (2,), (2,))])


def neural(method: Neural, others: Cohort, aside: Corpus) -> dict[int, Calibration]:
    embedded = (
        EmbeddedHome.of(home, method.embed) for home in homes(aside, 200, (2, 6, 6, 12), TESTS)
    )
    trials = [t for home in embedded for t in others.trials(home, method.parts)]
    return {1: calibration.fit(trials, safety=SAFETY[method.name])}


def papers(name: str, aside: Corpus) -> dict[int, Calibration]:
    """With no added channel, behind which these methods could name nobody."""
    method = methods.create(Config(method=name))
    found = [[*_trials(method, home)] for home in homes(aside, 60, (6,), TESTS, channels=False)]
    return dict(zip(PAPERS_SIZES, map(calibration.fit, zip(*found, strict=True)), strict=True))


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
