"""Filter banks and cosine transforms, as matrices over FFT bins."""

import numpy as np


def mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def mel_bank(hertz: np.ndarray, bands: int, low: float, high: float) -> np.ndarray:
    """[len(hertz), bands]: triangles of height 1, evenly spaced in mels."""
    edges = np.linspace(mel(low), mel(high), bands + 2)
    return np.maximum(0, 1 - np.abs(mel(hertz)[:, None] - edges[1:-1]) / (edges[1] - edges[0]))


def dct(bands: int, count: int) -> np.ndarray:
    """[bands, count]: the orthonormal DCT-II, without its first column, which is loudness."""
    angle = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, count + 1))
    return np.sqrt(2 / bands) * np.cos(angle)
