"""Faults that stand for every channel which nobody foresaw.

Neither the networks nor the cohort ever hear them. Only the calibration does, and so it learns
what to make of an enrolment whose channel the cohort cannot explain.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from rtspk.scoring.channels import FRAME, RATE, Effect, istft, stft


def _wave(hertz: float, length: int) -> np.ndarray:
    return np.sin(2 * np.pi * hertz / RATE * np.arange(length), dtype=np.float32)


def flutter(rng: Generator) -> Effect:
    """The gain goes up and down, as behind a fan or with a poor power supply."""
    hertz, depth = 4 * 75 ** rng.random(), rng.uniform(0.3, 0.9)
    return lambda samples: samples * (1 + depth * _wave(hertz, len(samples)))


def warble(rng: Generator) -> Effect:
    """The clock goes faster and slower."""
    hertz, depth = 3 * 30 ** rng.random(), rng.uniform(0.005, 0.03)

    def effect(samples: np.ndarray) -> np.ndarray:
        times = np.arange(len(samples))
        delays = depth * RATE / (2 * np.pi * hertz) * _wave(hertz, len(samples))
        return np.interp(times + delays, times, samples).astype(np.float32)

    return effect


def bend(rng: Generator) -> Effect:
    """Each half of the waveform is raised to a power of its own."""
    powers = 2 ** rng.uniform(-1.2, 1, 2).astype(np.float32)
    return lambda samples: np.sign(samples) * np.abs(samples) ** np.where(samples > 0, *powers)


def gap(rng: Generator) -> Effect:
    """A band of one or two octaves is lost."""
    low, hertz = 60 * 40 ** rng.random(), np.fft.rfftfreq(FRAME, 1 / RATE)
    kept = (hertz < low) | (hertz > max(low * rng.uniform(2, 4), 700))
    return lambda samples: istft(stft(samples) * kept, len(samples))


FAULTS: tuple[Callable[[Generator], Effect], ...] = flutter, warble, bend, gap
