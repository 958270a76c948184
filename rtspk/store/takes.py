"""A recording on its way into the store, and out of it again."""

import hashlib
import io
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import soundfile
import soxr

from rtspk.audio import files
from rtspk.encoders.base import Audio
from rtspk.encoders.builtin import speech_seconds
from rtspk.errors import InputError
from rtspk.store.manifest import LONGEST_RECORDING, Recording

RATE = 16000
LEAST_SPEECH = 3.0  # seconds
_FULL_SCALE = 1 << 23
_CLIPPED = 0.002  # the share of samples at the very peak that deserves a warning


class TooLittleSpeech(InputError):
    """The recording could be read, but a voice cannot be learned from it."""


@dataclass(frozen=True)
class Take:
    """A recording that is fit to enrol."""

    recording: Recording
    flac: bytes
    clipped: bool = False


def from_file(path: str | os.PathLike[str]) -> Take:
    with files.stream(path) as stream:
        return from_blocks(stream, stream.rate, stream.name)


def from_blocks(blocks: Iterable[np.ndarray], rate: int, label: str) -> Take:
    """Check mono float32 audio, and encode it at 16 kHz or its own lower rate."""
    samples, clipped = _gather(blocks, rate, label)
    rate = min(rate, RATE)
    if not len(samples) or samples.min() == samples.max():
        raise TooLittleSpeech(f"{label}: it is silent; check the microphone and record again")
    seconds = speech_seconds((samples, rate))
    if not seconds:
        raise TooLittleSpeech(f"{label}: no speech was heard in it; record closer to the speaker")
    if seconds < LEAST_SPEECH:
        raise TooLittleSpeech(
            f"{label}: too short, with {math.floor(seconds * 10) / 10} s of speech; "
            f"a recording needs {LEAST_SPEECH:g} s, and about 15 s is best"
        )
    # 24 bits below the peak, by a power of two: exact for 16 and 24-bit audio, at any level.
    exponent = max(-64, math.frexp(max(samples.max(), -samples.min()))[1])
    samples *= np.float32(_FULL_SCALE * 2.0**-exponent)
    whole = np.rint(samples, out=samples).clip(max=_FULL_SCALE - 1, out=samples).astype("<i4")
    whole <<= 8
    flac = io.BytesIO()
    soundfile.write(flac, whole, rate, "PCM_24", format="FLAC")
    source = os.path.basename(label).encode(errors="replace").decode()[:255]
    recording = Recording(_identify(whole, rate), exponent, round(seconds, 2), source)
    return Take(recording, flac.getvalue(), clipped)


def decode(flac: bytes, recording: Recording) -> Audio | None:
    """The samples of a stored recording. None if they are not the ones that were enrolled."""
    try:
        with soundfile.SoundFile(io.BytesIO(flac)) as file:
            rate = file.samplerate
            usual = file.format == "FLAC" and file.channels == 1
            if not (usual and files.LOWEST_RATE <= rate <= RATE):
                return None
            if not rate <= file.frames <= (LONGEST_RECORDING + 1) * rate:
                return None
            whole = file.read(dtype="int32")
    except soundfile.LibsndfileError:
        return None
    if _identify(whole, rate) != recording.id:
        return None
    return np.multiply(whole, 2.0 ** (recording.exponent - 31), dtype=np.float32), rate


def _gather(blocks: Iterable[np.ndarray], rate: int, label: str) -> tuple[np.ndarray, bool]:
    """All the samples at the store's rate, and whether they were clipped before that."""
    resampler = soxr.ResampleStream(rate, RATE, 1) if rate > RATE else None
    parts, length, peak, at_peak = [np.zeros(0, np.float32)], 0, 0.0, 0
    for block in blocks:
        length += len(block)
        if length > LONGEST_RECORDING * rate:
            raise InputError(f"{label}: over {LONGEST_RECORDING // 60} minutes; enrol a part of it")
        size = np.abs(block)
        if (top := size.max(initial=0)) > peak * 1.001:
            peak, at_peak = top, 0
        at_peak += int(np.count_nonzero(size >= peak * 0.999))
        parts.append(resampler.resample_chunk(block) if resampler else block)
    if resampler:
        parts.append(resampler.resample_chunk(parts[0], last=True))
    return np.concatenate(parts), at_peak > _CLIPPED * length


def _identify(whole: np.ndarray, rate: int) -> str:
    digest = hashlib.sha256(rate.to_bytes(4, "little"))
    digest.update(whole.astype("<i4", copy=False).data)
    return digest.hexdigest()[:32]
