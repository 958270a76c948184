"""The papers' front end: cepstra of Hamming frames at 8 kHz, one every 128 samples."""

import functools

import numpy as np

from rtspk.config import Features
from rtspk.encoders.base import BLOCK, FrontEnd
from rtspk.encoders.filters import dct, mel_bank
from rtspk.kernels import cepstrum, linear, spectrum

RATE, HOP, ROWS = 8000, 128, 4
WINDOW = np.hamming
COEFFICIENTS = 32  # c0 to c31 can be chosen
USUAL = {"cepstrum": 14, "mfcc": 20, "lpc": 14}  # how many are taken, from c1 on
BANDS, LOW, HIGH = 32, 60.0, 3800.0  # of the mel filters


def settle(features: Features, kind: str) -> Features:
    """These settings with every blank filled in. `kind` is the method's own."""
    kind = features.kind or kind
    usual = len(features.radii) if features.radii else USUAL[kind]
    chosen = features.coefficients or tuple(range(1, usual + 1))
    radii = features.radii or (1.0,) * len(chosen)
    return Features(kind, features.frame, chosen, radii, features.rasta)  # type: ignore[arg-type]


def cosines(frame: int) -> np.ndarray:
    """[frame / 2, COEFFICIENTS]: the inverse FFT of an even spectrum, from bins 1 to frame / 2.

    A frame has lost its mean, so bin 0 takes the value of bin 1.
    """
    bins = np.arange(1, frame // 2 + 1)
    matrix = 2 * np.cos(2 * np.pi / frame * np.outer(bins, np.arange(COEFFICIENTS)))
    matrix[-1] /= 2
    matrix[0] += 1
    return matrix / frame


def matrices(settings: Features) -> tuple[np.ndarray | None, np.ndarray]:
    """The matrix before the logarithm or predictor, if any, and the one after it.

    Rows that meet a spectrum are in rising order of bins. The second matrix also picks the
    coefficients, and divides each by its radius.
    """
    frame = settings.frame
    if settings.kind == "mfcc":
        first = mel_bank(np.arange(1, frame // 2 + 1) * RATE / frame, BANDS, LOW, HIGH)
        last = np.hstack([np.full((BANDS, 1), BANDS**-0.5), dct(BANDS, COEFFICIENTS - 1)])
    elif settings.kind == "lpc":
        first, last = cosines(frame), np.eye(COEFFICIENTS)
    else:
        first, last = None, cosines(frame) / 2  # the log of a magnitude is half that of a power
    return first, last[:, settings.coefficients] / np.array(settings.radii)


@functools.lru_cache(maxsize=8)
def _tables(settings: Features) -> tuple[np.ndarray, list[np.ndarray]]:
    steps = [matrix for matrix in matrices(settings) if matrix is not None]
    steps[0] = steps[0][spectrum.bins(settings.frame) - 1]
    return spectrum.tables(WINDOW(settings.frame)), [linear.padded(step) for step in steps]


class Cepstra(FrontEnd):
    """Real, mel or LPC cepstra, from settings that `settle` has filled in."""

    rate, rows, margin = RATE, ROWS, 8.0

    def __init__(self, settings: Features) -> None:
        self.overlap = settings.frame - HOP
        self._table, (*self._first, self._last) = _tables(settings)
        self._work = linear.zeros(2 * settings.frame)
        self._spectra = linear.zeros(BLOCK * ROWS, settings.frame // 2)
        self._bands = linear.zeros(BLOCK * ROWS, len(self._last)) if self._first else self._spectra
        super().__init__(linear.zeros(BLOCK * ROWS, self._last.shape[1]))
        self._predictor = np.zeros((2, COEFFICIENTS)) if settings.kind == "lpc" else None
        self._past = linear.zeros(5, self.features.shape[1]) * np.nan if settings.rasta else None

    def extract(self, samples: np.ndarray, ticks: int) -> None:
        rows = ticks * ROWS
        spectrum.spectra(samples, HOP, self._table, self._work, self._spectra[:rows])
        if self._first:
            cepstrum.multiply(self._spectra, rows, self._first[0], self._bands)
        if self._predictor is None:
            cepstrum.cepstra(self._bands, rows, self._last, self.features, self.power)
        else:
            cepstrum.predict(self._bands, rows, self.power, self._predictor)
            cepstrum.multiply(self._bands, rows, self._last, self.features)
        if self._past is not None:
            cepstrum.rasta(self.features, rows, self._past)
        self.speech.fill(True)
