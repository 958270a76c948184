"""Simulated homes: people who are alike, enrolled and tested behind one channel."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from rtspk.scoring import profiles, verifier
from rtspk.scoring.channels import Channel, Effect
from rtspk.scoring.homes import Home
from training.corpus import RATE, Corpus, without_pauses
from training.faults import FAULTS

PEOPLE = verifier.PEOPLE
GROUPS = ("libri", "libri", "ocean", "libri")  # the sets that homes are drawn from, in turn
SHIPPED = {"libri": 17, "ocean": 6, "an4": 1, "emodb": 1}  # homes in the package
COMPRESSION = 0.943  # about 20 kbit/s


class Person(NamedTuple):
    enrolment: np.ndarray
    speech: np.ndarray  # from other days, if there are any


class Setting(NamedTuple):
    people: list[Person]
    at_enrolment: Effect
    afterwards: Effect
    shared: bool  # whether guests and enrolments have one microphone


def settings(corpus: Corpus, count: int, channels: bool = True) -> Iterator[Setting]:
    """Of five homes, three have one channel, one has it only after enrolment, and one has none.

    Of those with none, every fourth is enrolled over a telephone, and every fourth tested over one.
    """
    rng, groups = np.random.default_rng(0), dict[str, list[tuple[Person, int]]]()
    for name, sessions in corpus.speech.items():
        if (group := name.split("-")[0]) in GROUPS:
            first, *others = (without_pauses(session[: 60 * RATE], 20) for session in sessions)
            if not others:
                first, *others = np.split(first, [min(15 * RATE, len(first) * 6 // 10)])
            if len(first) > 5 * RATE:
                person = Person(first[: 30 * RATE], np.concatenate(others))
                groups.setdefault(group, []).append((person, 1 + 5 * (len(sessions) > 1)))
    for number in range(count):
        group = GROUPS[number % len(GROUPS)]
        people, odds = zip(*groups[group], strict=True)
        chosen = rng.choice(len(people), PEOPLE, replace=False, p=np.divide(odds, sum(odds)))
        channel = Channel(rng, corpus.rooms, corpus.noises, rng.choice([0.3, 0.8, 1, 1.4]))
        kind = number % 5 if channels else 4
        effects: tuple[Effect, Effect]
        effects = (channel if kind < 3 else np.asarray), (channel if kind < 4 else np.asarray)
        if channels and number % 10 == 9:
            telephone = Channel(rng, harshness=0, narrow=True)
            effects = (telephone, np.asarray) if number % 20 == 9 else (np.asarray, telephone)
        shared = kind < 3 or (kind == 4 and (group != "libri" or not channels))
        yield Setting([people[n] for n in chosen], *effects, shared)


def faulty(corpus: Corpus, count: int) -> Iterator[Setting]:
    """Homes whose one channel ends in a fault."""
    rng = np.random.default_rng(1)

    def behind(channel: Effect, fault: Effect) -> Effect:
        return lambda samples: fault(channel(samples))

    for setting, fault in zip(settings(corpus, count, False), itertools.cycle(FAULTS)):
        effect = behind(Channel(rng, corpus.rooms, corpus.noises, 0.5), fault(rng))
        yield Setting(setting.people, effect, effect, True)


def homes(
    chosen: Iterable[Setting], pieces: tuple[int, ...], tests: tuple[float, ...]
) -> Iterator[Home]:
    """With up to one of the numbers of `pieces` to enrol, and `tests` of those seconds."""
    rng = np.random.default_rng(0)
    for people, at_enrolment, afterwards, shared in chosen:
        enrolments, heard = [], []
        for enrolment, speech in people:
            enrolment = at_enrolment(enrolment[: round(rng.choice(pieces) * profiles.PIECE * RATE)])
            enrolments.append(profiles.pieces((enrolment, RATE)))
            edges = (np.cumsum(tests) * RATE).astype(int)
            start = rng.integers(max(1, len(speech) - edges[-1]))
            heard.append(np.split(afterwards(np.resize(speech[start:], edges[-1])), edges[:-1]))
        yield Home(enrolments, heard, shared)


def write_cohort_speech(corpus: Corpus) -> None:
    """The speech that calibrates a verifier. Speakers are in order of name, which in
    speechocean762 follows age and sex, so each of its homes has voices that are alike.
    """
    length, voices = round(verifier.SECONDS * RATE), []
    for group, count in SHIPPED.items():
        ours = (without_pauses(s[0]) for n, s in corpus.speech.items() if n.startswith(group))
        long = [samples[:length] for samples in ours if len(samples) >= length]
        chosen = np.linspace(0, len(long) - 1, count * PEOPLE).round().astype(int)
        voices += [long[n] for n in chosen]
    order = np.random.default_rng(0).permutation(len(voices) // PEOPLE)
    with soundfile.SoundFile(
        verifier.SPEECH, "w", RATE, 1, "OPUS", format="OGG", compression_level=COMPRESSION
    ) as file:
        for samples in np.reshape(voices, (len(order), -1))[order].reshape(-1, length):
            file.write(0.7 * samples / np.abs(samples).max())
