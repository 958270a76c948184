"""Fit the background mixtures of the papers' methods, one for each kind of feature.

    python -m training.background ../shared/corpus/train

Run `python -m training` afterwards, because every score moves with the background.
"""

import itertools
import sys
import zlib
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter

from rtspk.audio import files
from rtspk.config import Features
from rtspk.papers import cepstra, clusters, mixture

OTHER, OTHER_WEIGHT = 32, 0.25  # the components for sounds other than speech, and their share
ROUNDS = 15
SPEAKERS, FRAMES = 80, 200  # of each set of speakers, at most, and of each speaker


def sets(corpus: Path) -> dict[str, list[Path]]:
    """The speakers' folders, by the set that they come from. Single words are left out.

    Each set is shuffled, because the order of names follows sex and age.
    """
    folders = sorted(p for p in (corpus / "speech").iterdir() if "commands" not in p.name)
    groups = itertools.groupby(folders, lambda folder: folder.name.split("-")[0])
    return {
        name: sorted(group, key=lambda p: zlib.crc32(p.name.encode())) for name, group in groups
    }


def speech(speaker: Path, seconds: int) -> np.ndarray:
    """The start of a speaker's recordings, at the methods' rate."""
    parts: list[np.ndarray] = []
    for path in sorted(speaker.glob("*/*")):
        if (wanted := seconds * 16000 - sum(map(len, parts))) > 0:
            parts.append(soundfile.read(path, wanted, dtype="float32")[0])
    return soxr.resample(np.concatenate(parts), 16000, cepstra.RATE)


def sounds(corpus: Path) -> list[np.ndarray]:
    """Every other noise and piece of music, and bursts of hiss in several colours."""
    paths = sorted([*(corpus / "noise").iterdir(), *(corpus / "music").iterdir()])[::2]
    found = [soxr.resample(*files.read(path), cepstra.RATE)[: 20 * cepstra.RATE] for path in paths]
    bursts = np.where(np.arange(3 * cepstra.RATE) % 4000 > 1500, 0.01, 1e-5)
    hiss = np.random.default_rng(0).normal(size=len(bursts)) * bursts
    return found + [lfilter([1], [1, -pole], hiss) for pole in np.linspace(-0.6, 0.98, 10)]


def fit(audio: list[np.ndarray], settings: Features, components: int, weight: float) -> np.ndarray:
    """A row for each component: its weight, its means and its variances."""
    heard = (cepstra.Cepstra(settings).speech_rows((x, cepstra.RATE)) for x in audio)
    frames = np.concatenate([clusters.spread(rows, FRAMES) for rows in heard])
    usual = frames[:, 1 : 1 + cepstra.USUAL[f"{settings.kind}"]]  # the others follow these
    found = mixture.Mixture.estimate(
        frames, mixture.Mixture.fit(usual, components, ROUNDS).shares(usual)
    )
    return np.column_stack([weight * found.weights, found.means, found.variances])


def main(corpus: Path) -> None:
    voices = [speech(folder, 12) for group in sets(corpus).values() for folder in group[:SPEAKERS]]
    parts = (voices, mixture.SPEECH, 1 - OTHER_WEIGHT), (sounds(corpus), OTHER, OTHER_WEIGHT)
    every, stored = tuple(range(cepstra.COEFFICIENTS)), {}
    for kind, rasta in itertools.product(cepstra.USUAL, (False, True)):
        settings = cepstra.settle(Features(coefficients=every, rasta=rasta), kind)
        rows = [fit(audio, settings, count, weight) for audio, count, weight in parts]
        stored[mixture.label(settings)] = np.vstack(rows, dtype=np.float32)
    np.savez(mixture.BACKGROUND, **stored)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
