"""The corpus in memory, split by what each speaker may be used for."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import ndimage

RATE = 16000
ASIDE = {"libri": 0.08, "ocean": 0.14, "an4": 0.15, "commands": 0.04}  # share of each set


@dataclass
class Corpus:
    """Mono 16 kHz audio. Speech is int16, by speaker and then by session."""

    speech: dict[str, list[np.ndarray]] = field(default_factory=dict)
    rooms: list[np.ndarray] = field(default_factory=list)
    noises: list[np.ndarray] = field(default_factory=list)
    music: list[np.ndarray] = field(default_factory=list)


def dev_halves(folder: Path) -> tuple[list[Path], list[Path]]:
    """The readers of dev/ that calibration may use, and those kept out of all fitting."""
    readers = sorted(
        (folder / "dev/speech").iterdir(), key=lambda p: (len([*p.iterdir()]) > 1, p.name)
    )
    return readers[::2], readers[1::2]


def load(folder: Path) -> tuple[Corpus, Corpus]:
    """What the networks learn from, and what is set aside to calibrate them."""
    parts, train = (Corpus(), Corpus()), folder / "train"
    for speaker in sorted((train / "speech").iterdir()):
        share = ASIDE.get(speaker.name.split("-")[0], 0)
        parts[_aside(speaker.name, share)].speech[speaker.name] = sessions(speaker)
    for speaker in dev_halves(folder)[0]:
        parts[1].speech[f"libri-{speaker.name}"] = sessions(speaker)
    for path in sorted((train / "rooms").iterdir()):
        response = _read(path)
        direct = max(0, int(np.abs(response).argmax()) - 16)
        parts[_aside(path.stem, 0.2)].rooms.append(response[direct : direct + RATE])
    for path in sorted((train / "noise").iterdir()):
        source = path.stem.rsplit("-", 1)[0]  # cuts of one recording stay together
        parts[_aside(source, 0.15)].noises.append(_read(path))
    for path in sorted((train / "music").iterdir()):
        parts[_aside(path.stem, 0.15)].music.append(_read(path))
    return parts


def sessions(speaker: Path) -> list[np.ndarray]:
    joined = (
        np.concatenate([_read(path) for path in sorted(session.iterdir())])
        for session in sorted(speaker.iterdir())
    )
    return [(samples.clip(-1, 1) * 32767).astype(np.int16) for samples in joined]


def is_loud(power: np.ndarray) -> np.ndarray:
    """Which blocks of a clean recording hold speech."""
    level = 10 * np.log10(power + 1e-9)
    floor, peak = np.percentile(level, [8, 97])
    return level > min(max(peak - 28, floor + 7), peak - 10)


def without_pauses(speech: np.ndarray, keep: int = 10) -> np.ndarray:
    """Speech of unit variance, with at most `keep` 10 ms blocks on each side of a pause."""
    blocks = speech[: len(speech) // 160 * 160].reshape(-1, 160).astype(np.float32)
    kept = blocks[ndimage.maximum_filter1d(is_loud(blocks.var(axis=1)), 2 * keep + 1)].ravel()
    return kept / (kept.std() + 1e-9)


def _aside(name: str, share: float) -> bool:
    return zlib.crc32(name.encode()) % 1000 < 1000 * share


def _read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return samples[:, 0] if rate == RATE else soxr.resample(samples[:, 0], rate, RATE)
