"""Kaldi's log mel bands, as each family of encoders expects them."""

import functools
from typing import NamedTuple

import numpy as np

from rtspk.encoders.filters import mel_bank
from rtspk.encoders.network import Product
from rtspk.kernels import linear, spectrum

RATE, FRAME, HOP, SIZE, BANDS = 16000, 400, 160, 512, 80
EMPHASIS, LOW = 0.97, 20.0


class Family(NamedTuple):
    scale: float  # of samples
    window: np.ndarray


FAMILIES = {  # as each maker's own code has them
    "wespeaker": Family(32768.0, np.hamming(FRAME)),
    "3d-speaker": Family(1.0, np.hanning(FRAME) ** 0.85),
}


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    bank = mel_bank(spectrum.bins(SIZE) * RATE / SIZE, BANDS, LOW, RATE / 2)
    return spectrum.tables(np.ones(SIZE)), linear.padded(np.vstack([bank, np.zeros(BANDS)]))


def fbank(samples: np.ndarray, family: Family) -> np.ndarray:
    """[frames, BANDS] from at least a frame of 16 kHz audio, with each band's mean removed."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    count = len(frames)
    padded, power = linear.zeros(count, SIZE), linear.zeros(count, SIZE // 2)
    padded[:, 0] = (1 - EMPHASIS) * frames[:, 0]
    padded[:, 1:FRAME] = frames[:, 1:] - EMPHASIS * frames[:, :-1]
    padded[:, :FRAME] *= (family.scale * family.window).astype(np.float32)
    table, bank = _tables()
    spectrum.spectra(padded.reshape(-1), SIZE, table, linear.zeros(2 * SIZE), power)
    bands = Product(power, bank)
    bands(count)
    logs = np.log(np.maximum(bands.out, np.finfo(np.float32).eps))
    return logs - logs.mean(axis=0)
