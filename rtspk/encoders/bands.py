"""What the built-in networks hear: 64 mel bands of 32 ms frames, every 16 ms, at 16 kHz."""

import numpy as np

from rtspk.encoders.filters import mel, mel_bank

RATE, FRAME, HOP, BANDS = 16000, 512, 256, 64
LOW, HIGH = 55.0, 7600.0
CENTRES = 700 * np.expm1(np.linspace(mel(LOW), mel(HIGH), BANDS + 2)[1:-1] / 1127)
WINDOW = np.hanning(FRAME + 1)[:-1]  # Hamming's side lobes would fill a telephone's empty bands


def bank(bins: np.ndarray) -> np.ndarray:
    """[bins, BANDS]: each band's mean power, tilted so that speech is about level across them."""
    weights = mel_bank(bins * RATE / FRAME, BANDS, LOW, HIGH)
    return weights / weights.sum(axis=0) * (1 + (CENTRES / 500) ** 2) ** 0.75
