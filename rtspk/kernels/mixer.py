"""Channels to mono, with no delay."""

import numpy as np

from rtspk.kernels.jit import inner, kernel

STRIDE = 8  # the statistics look at one frame in this many
WINDOW = 512  # frames from one choice of channels to the next
# The columns of a channel's state.
SIGN, WEIGHT, WANTED, LIVE, MEAN, POWER, OTHERS, SHARED, ENERGY, FLOOR, SNR, AGE, HOLD = range(13)
_MEMORY = 1 / 8192  # a few seconds
_ALIKE = 0.25  # the squared correlation at which an opposed channel is turned over
_FADE = 1 / 32  # of a weight, at each stride
_SETTLING = 4  # windows; a codec fades in, so they say nothing of the noise floor
_RISE, _DEPTH = 1.05, 1e-5  # of a noise floor at each window, and its lowest share of the energy
_SPEECH = 10  # the signal-to-noise ratio from which a window holds speech
_HELD = 100  # windows of speech for which a channel stays after it was among the clearest


@inner
def _choose(state: np.ndarray) -> None:
    """End a window. During speech, want no channel that adds noise and is less clear."""
    best = 0
    for c in range(len(state)):
        own = state[c]
        energy, own[ENERGY], own[SNR] = own[ENERGY], 0, 0
        if energy > 1e-20:  # digital silence tells nothing about the floor
            own[AGE] += 1
            floor = max(own[FLOOR] * _RISE, energy * _DEPTH)
            own[FLOOR] = min(floor, energy) if own[AGE] > _SETTLING else energy
            own[SNR] = energy / own[FLOOR]
        if own[SNR] > state[best, SNR]:
            best = c
    if state[best, SNR] > _SPEECH:
        for c in range(len(state)):
            own = state[c]
            clear = own[SNR] > max(_SPEECH, state[best, SNR] / 2)
            own[HOLD] = _HELD if clear else own[HOLD] - 1
            noisy = own[FLOOR] > state[best, FLOOR] / 4 and own[SNR] < state[best, SNR] / 2
            own[WANTED] = 0 if noisy and own[HOLD] < 0 else 1


@kernel
def mix(frames: np.ndarray, seen: int, state: np.ndarray, out: np.ndarray) -> None:
    """Average the wanted channels that have ever sounded, turning over any that opposes the rest.

    `frames` is [n, channels], `seen` counts the frames before them, and `state` is [channels, 13].
    """
    channels = frames.shape[1]
    live = 0.0
    for c in range(channels):  # `sum` would load 17 MB of numba's NumPy support
        live += state[c, LIVE] * state[c, WEIGHT]
    live = max(1.0, live)
    for i in range(len(frames)):
        if (seen + i) % STRIDE == 0:
            if (seen + i) % WINDOW == 0:
                _choose(state)
            others = live = 0.0
            settle = max(STRIDE / (seen + i + STRIDE), 16 * _MEMORY)
            for c in range(channels):
                sample, own = frames[i, c], state[c]
                if not abs(sample) < 1e30:  # NaN must not stay in the statistics
                    sample = np.float32(0)
                if sample != 0:
                    own[LIVE] = 1
                own[MEAN] += settle * (sample - own[MEAN]) + 1e-30  # never denormal, so never slow
                wave = sample - own[MEAN]
                own[ENERGY] += wave * wave
                own[POWER] += _MEMORY * (wave * wave - own[POWER])
                own[OTHERS] += _MEMORY * (others * others - own[OTHERS])
                own[SHARED] += _MEMORY * (wave * others - own[SHARED])
                if own[SHARED] ** 2 > _ALIKE * own[POWER] * own[OTHERS] + 1e-60:
                    own[SIGN] = 1.0 if own[SHARED] > 0 else -1.0
                own[WEIGHT] += min(_FADE, max(-_FADE, own[WANTED] - own[WEIGHT]))
                others += own[SIGN] * own[WEIGHT] * wave
                live += own[LIVE] * own[WEIGHT]
            live = max(1.0, live)
        total = 0.0
        for c in range(channels):
            total += state[c, SIGN] * state[c, WEIGHT] * frames[i, c]
        out[i] = total / live
