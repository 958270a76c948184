"""A folder of labelled recordings, split into speech to enrol and speech to test."""

import hashlib
import logging
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from rtspk.audio import files
from rtspk.config import Features
from rtspk.encoders.base import TICK
from rtspk.errors import InputError
from rtspk.papers import cepstra

RATE = 16000
FEWEST, MOST = 3, 500  # speakers
ENROL, LEAST_ENROL = 15, 6  # seconds of speech
TEST, ALL_TESTS = 120, 3600  # seconds of speech that are read, at most: of each, and of everyone
APART = 0.5  # seconds left out between the two, where one recording must give both
MARGIN = 2  # ticks that are kept on each side of speech; the rest of a pause is cut
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Speaker:
    """Audio is float32 at `RATE`, with long pauses cut out."""

    name: str
    enrolment: np.ndarray
    test: np.ndarray
    other_day: bool  # whether the test comes from other days than the enrolment


def subfolders(folder: str | os.PathLike[str]) -> list[Path]:
    """A folder for each speaker."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: not a folder; give one with a subfolder for each speaker")
    found = sorted(p for p in Path(folder).iterdir() if p.is_dir() and not files.hidden(p.name))
    if not FEWEST <= len(found) <= MOST:
        raise InputError(
            f"{folder}: {FEWEST} to {MOST} speakers are needed, each in a subfolder, so that some "
            f"can play strangers; there are {len(found)}"
        )
    return found


def load(
    folders: list[Path], least_test: float, advance: Callable[[float], None] = lambda _: None
) -> list[Speaker]:
    """The speakers who have enough speech to enrol, and `least_test` seconds more."""
    speakers, short = [], []
    test = max(least_test + 1, min(TEST, ALL_TESTS / len(folders)))
    for folder in folders:
        name = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in folder.name)
        days = _days(folder, ENROL + APART + test)
        if split := _split(days, least_test, test):
            speakers.append(Speaker(name, *split, other_day=len(days) > 1))
        else:
            short.append(f"{name} has {' + '.join(f'{_seconds(d):.1f}' for d in days) or 0} s")
        advance(1)
    need = (
        f"{math.ceil(LEAST_ENROL + APART + least_test)} s of speech, or with a subfolder a day, "
        f"{LEAST_ENROL} s on one day and {least_test:g} s on the others"
    )
    few = ", ".join(short[:10]) + (f", and {len(short) - 10} more" if len(short) > 10 else "")
    if len(speakers) < FEWEST:
        raise InputError(f"too little speech: {FEWEST} speakers each need {need}; {few}")
    if short:
        log.warning("Left out, because a speaker needs %s: %s", need, few)
    return speakers


def _seconds(samples: np.ndarray) -> float:
    return len(samples) / RATE


def _split(
    days: list[np.ndarray], least: float, most: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Enrolment and test, which never share a sample, nor a day if there are several."""
    if len(days) == 1:
        whole = _seconds(days[0])
        enrol = min(ENROL, max(LEAST_ENROL, whole / 2), whole - APART - least)
        cut = max(0, int(enrol * RATE))
        days = [days[0][:cut], days[0][cut + int(APART * RATE) :]]
        choices: Iterable[int] = [0]
    else:
        choices = sorted(range(len(days)), key=lambda i: -min(ENROL, _seconds(days[i])))
    for chosen in choices:
        others = days[:chosen] + days[chosen + 1 :]
        each = int(max(least, most / len(others)) * RATE)
        test = np.concatenate([day[:each] for day in others])
        if _seconds(days[chosen]) >= LEAST_ENROL and _seconds(test) >= least:
            return days[chosen][: ENROL * RATE].copy(), test[: int(most * RATE)]
    return None


def _days(folder: Path, seconds: float) -> list[np.ndarray]:
    """The first speech of each subfolder, and of the loose files. A copy of a file counts once."""
    days: dict[tuple[str, ...], list[np.ndarray]] = {}
    seen = set()
    for path in files.find(folder):
        parts = days.setdefault(path.relative_to(folder).parts[:-1][:1], [])
        if (wanted := seconds - sum(map(_seconds, parts))) > 0:
            samples = _without_pauses(_read(path, 4 * max(wanted, ENROL)))
            if (mark := hashlib.sha256(samples[: 5 * RATE].tobytes()).digest()) not in seen:
                seen.add(mark)
                parts.append(samples[: math.ceil(wanted * RATE)])
    return [np.concatenate(parts) for parts in days.values() if sum(map(len, parts))]


def _read(path: Path, seconds: float) -> np.ndarray:
    blocks, length = [np.zeros(0, np.float32)], 0
    with files.stream(path) as stream:
        for block in stream:
            blocks.append(block)
            if (length := length + len(block)) > seconds * stream.rate:
                break
    samples = np.concatenate(blocks)
    return samples if stream.rate == RATE else soxr.resample(samples, stream.rate, RATE)


def _without_pauses(samples: np.ndarray) -> np.ndarray:
    front = cepstra.Cepstra(cepstra.settle(Features(), "cepstrum"))
    loud = front.speech_ticks((samples, RATE))
    if not len(loud):
        return samples[:0]
    kept = np.convolve(loud, np.ones(2 * MARGIN + 1))[MARGIN:-MARGIN] > 0
    return samples[: len(kept) * round(TICK * RATE)].reshape(len(kept), -1)[kept].ravel()
