"""Endless training examples: made-up voices that take turns behind random channels.

The teacher hears each voice clean, and the students hear it behind the channel.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from rtspk.encoders import bands
from rtspk.encoders.builtin import FRAMES, tables
from rtspk.kernels import levels, linear, spectrum
from rtspk.scoring import channels
from training import teacher
from training.corpus import RATE, Corpus, is_loud, without_pauses

STEP = FRAMES * bands.HOP  # samples
TURNS, TURN_STEPS = 4, 48  # a scene has this many turns, of 1.5 s
TURN = TURN_STEPS * STEP
TAKES = 4  # turns that the teacher hears of each voice; they go into several scenes
DELAY = 1  # steps from the teacher's frame to the student's, which cannot look ahead
SPEEDS, WIDEST = 7, 0.27  # classes of speed, whose logarithm is within this much of 0
WEIGHT = {"libri": 2.5, "commands": 0.6}  # of a set's speakers; the others have 1

_QUEFRENCY = np.cos(np.pi * np.outer(np.linspace(0, 1, channels.FRAME // 2 + 1), np.arange(26)))
_TO_CEPSTRUM = np.linalg.pinv(_QUEFRENCY).T * np.hanning(53)[26:-1] ** 0.5
_RIPPLES = np.cos(np.pi * np.outer(np.arange(1, 19), np.linspace(0, 1, bands.BANDS)))
_RIPPLES /= 1 + np.arange(1, 19)[:, None] / 4


class Scenes(NamedTuple):
    """Each field starts with an axis of scenes."""

    bands: torch.Tensor  # [frames, bands]: power, behind the channel
    speech: torch.Tensor  # [turns, steps]: whether the voice is speaking
    frames: torch.Tensor  # [turns, steps, channels]: the teacher's last narrow layer
    turns: torch.Tensor  # [turns, width]: the teacher's embedding of each turn
    voices: torch.Tensor  # the same of all the voice's takes
    labels: torch.Tensor  # [turns]: the speaker's number, times `SPEEDS`, plus that of the speed
    clean: torch.Tensor  # whether it had no channel


def band_powers(samples: np.ndarray) -> np.ndarray:
    """[frames, bands], through the runtime's own kernel."""
    table, bank = tables()
    power = np.empty(((len(samples) - bands.FRAME) // bands.HOP + 1, len(bank) - 1), np.float32)
    spectrum.spectra(samples, bands.HOP, table, linear.zeros(2 * bands.FRAME), power)
    return power @ bank[:-1]


def warp_formants(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move the spectral envelope along a random curve, and leave the pitch."""
    place = np.linspace(0, 1, len(_QUEFRENCY))
    shifts = rng.normal(0, 0.05) + rng.normal(0, 0.035, 6)
    moved = np.minimum(place * np.exp(np.interp(np.sqrt(place), np.linspace(0, 1, 6), shifts)), 1)
    change = np.cos(np.pi * np.outer(np.arange(_QUEFRENCY.shape[1]), moved)) - _QUEFRENCY.T
    spectra = channels.stft(samples)
    cepstra = np.log(np.abs(spectra) + 1e-3) @ _TO_CEPSTRUM.astype(np.float32)
    return channels.istft(spectra * np.exp(cepstra @ change.astype(np.float32)), len(samples))


class Stage:
    """Makes scenes from a corpus. The share `warped` of voices get other formants."""

    def __init__(self, corpus: Corpus, model: teacher.Teacher, warped: float) -> None:
        self.teacher, self.rooms, self.warped = model, corpus.rooms, warped
        self.rng = rng = np.random.default_rng(0)
        self.speech = [
            np.concatenate([without_pauses(session) for session in sessions]).astype(np.float16)
            for sessions in corpus.speech.values()
        ]
        weights = [WEIGHT.get(name.split("-")[0], 1) for name in corpus.speech]
        odds = np.array([*map(len, self.speech)]) ** 0.6 * weights
        self.shares = odds / odds.sum()
        others = [self.speech[n][: 8 * RATE] for n in rng.choice(len(odds), 40, p=self.shares)]
        sounds = [*corpus.noises, *(music[: 10 * RATE] for music in corpus.music)]
        self.noises = [*sounds, *(other.astype(np.float32) for other in others)]

    def voice(self) -> tuple[np.ndarray, int]:
        """[TAKES, TURN] of some speaker at some speed, often with other formants; and its label."""
        rng = self.rng
        speaker, shift = rng.choice(len(self.speech), p=self.shares), rng.triangular(-1, 0, 1)
        speech, speed = self.speech[speaker], round(float(np.exp(WIDEST * shift)), 2)
        length = int(TURN * speed) + 2
        starts = rng.integers(max(1, len(speech) - length), size=(TAKES, 1))
        takes = speech.take(starts + np.arange(length), mode="wrap").astype(np.float32)
        samples = channels.at_speed(takes.ravel(), speed)[: TAKES * TURN]
        if rng.random() < self.warped:
            samples = warp_formants(samples, rng)
        label = speaker * SPEEDS + int((shift + 1) / 2 * SPEEDS)
        return samples.reshape(TAKES, TURN) / (samples.std() + 1e-9), label

    def scenes(self) -> Scenes:
        """`TAKES` scenes among `TURNS` new voices."""
        rng, (takes, labels) = self.rng, zip(*(self.voice() for _ in range(TURNS)), strict=True)
        # Often a voice has several turns in a row, so that the running mean settles on it.
        runs = np.arange(TURNS * TAKES) // rng.choice([1, 2, 4], p=[0.35, 0.45, 0.2])
        order = np.argsort(rng.random(len(runs))[runs], kind="stable").reshape(TAKES, TURNS)
        clean, owners = np.concatenate(takes), order // TAKES
        frames, last = self.teacher.frames(clean)
        means, squares = last.mean(dim=1).float(), last.square().mean(dim=1).float()
        voices = self.teacher.embed(*(x.view(TURNS, TAKES, -1).mean(1) for x in (means, squares)))
        frames = torch.nn.functional.adaptive_avg_pool2d(frames, (TURN_STEPS, None))
        power = clean.reshape(-1, TURN_STEPS, STEP).var(axis=2)
        speech = ndimage.maximum_filter1d([*map(is_loud, power)], 2)
        heard, harshness = [], rng.choice([0, 0.5, 1], TAKES, p=[0.45, 0.2, 0.35])
        for turns, harsh in zip(clean[order], harshness, strict=True):
            gains = 10 ** rng.uniform(-0.25, 0.25, (TURNS, 1)).astype(np.float32)
            samples = np.pad((turns * gains).ravel(), (0, bands.HOP))
            if harsh:
                samples = channels.Channel(rng, self.rooms, self.noises, harsh)(samples)
            heard.append(band_powers(samples))
        return Scenes(
            torch.from_numpy(np.stack(heard)).bfloat16(),
            torch.from_numpy(speech[order]),
            frames[order],
            self.teacher.embed(means, squares)[order],
            voices[owners],
            torch.tensor(labels)[owners],
            torch.from_numpy(harshness == 0),
        )


def inputs(power: torch.Tensor, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """What the small and the large network see of some scenes: [scenes, steps, planes, bands].

    Each scene gets one more random microphone. Some turns start cold, as a clip does.
    """
    count, frames = len(power), FRAMES * TURN_STEPS
    decibels = (
        rng.normal(size=(count, len(_RIPPLES))) * rng.uniform(-1, 2, (count, 1)).clip(0) @ _RIPPLES
    )
    heard = power.float().numpy() * (10 ** (decibels / 10)).astype(np.float32)[:, None]
    small = np.empty((count, TURNS, TURN_STEPS, FRAMES, bands.BANDS), np.float32)
    large = np.empty((count, TURNS, TURN_STEPS, FRAMES + 1, bands.BANDS), np.float32)
    for scene, turn in np.ndindex(count, TURNS):
        if turn == 0 or rng.random() < 0.45:
            level, mean = linear.zeros(1), linear.zeros(bands.BANDS + 2)
        part = heard[scene, turn * frames :]
        levels.relative_log(part, frames, level, small[scene, turn].reshape(-1))
        levels.subtract_mean(part, TURN_STEPS, mean, large[scene, turn].reshape(-1))
    return torch.from_numpy(small).flatten(1, 2), torch.from_numpy(large).flatten(1, 2)
