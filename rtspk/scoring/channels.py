"""Random channels: what a room, a microphone and its software do to everyone who speaks there.

The cohort is heard through them, and the built-in networks are trained behind them.
"""

import io
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

RATE = 16000
FRAME = 512
Effect = Callable[[np.ndarray], np.ndarray]


def at_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """The samples played faster or slower, which moves the pitch and the formants together."""
    return samples if speed == 1 else soxr.resample(samples, RATE * speed, RATE, "MQ")


def _window(frame: int) -> np.ndarray:
    return np.sin(np.pi * np.arange(frame, dtype=np.float32) / frame)  # its square adds up to 1


def stft(samples: np.ndarray, frame: int = FRAME) -> np.ndarray:
    padded = np.pad(samples, (frame // 2, frame))
    return np.fft.rfft(sliding_window_view(padded, frame)[:: frame // 2] * _window(frame))


def istft(spectra: np.ndarray, length: int) -> np.ndarray:
    half = spectra.shape[1] - 1
    frames = np.fft.irfft(spectra) * _window(2 * half)
    return (frames[1:, :half] + frames[:-1, half:]).ravel()[:length]


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = -(-(len(samples) + len(response)) // 16384) * 16384
    spectrum = np.fft.rfft(samples, size) * np.fft.rfft(response, size)
    return np.fft.irfft(spectrum)[: len(samples)]


def room(rng: Generator, measured: Sequence[np.ndarray] = ()) -> np.ndarray:
    """An impulse response: a measured one, resized and damped, or else a synthetic one."""
    time = np.arange(RATE * 3 // 4) / RATE
    if measured and rng.random() < 0.7:
        echo = at_speed(measured[int(rng.integers(len(measured)))], rng.uniform(0.8, 1.25))[
            : len(time)
        ]
        echo = echo * np.exp(-time[: len(echo)] * rng.uniform(0, 9))
    else:
        decay, noise = 6.9 / rng.uniform(0.15, 0.8), rng.normal(size=len(time))
        low = np.convolve(noise, 0.3 * 0.7 ** np.arange(16))[: len(time)]
        echo = (low + (noise - low) * np.exp(-time * decay * rng.random())) * np.exp(-time * decay)
        echo[rng.integers(20, 500, 8)] += rng.normal(0, 5, 8)  # early reflections
    echo /= np.linalg.norm(echo)
    if rng.random() < 0.45:  # the speaker is near, so the direct sound is strong
        echo[16] += 10 ** (rng.uniform(-12, 8) / 20)
    return (echo / np.linalg.norm(echo)).astype(np.float32)


def equaliser(rng: Generator, decibels: float, low: float = 1, high: float = 1e5) -> np.ndarray:
    """A filter that wanders by about `decibels`, and passes from `low` to `high` hertz."""
    hertz, order = np.linspace(1, RATE / 2, FRAME // 2 + 1), np.arange(1, 13)
    ripples = np.cos(np.pi * np.outer(np.log1p(hertz / 700) / 2.52, order)) / (1 + order / 4)
    gain = 10 ** (ripples @ rng.normal(0, decibels, len(order)) / 20)
    gain /= np.sqrt(1 + (low / hertz) ** rng.choice([2, 4, 8]))
    gain /= np.sqrt(1 + (hertz / high) ** rng.choice([4, 8, 16, 40]))
    cepstrum = np.fft.irfft(np.log(gain + 1e-5))  # folding it gives a filter with no delay
    cepstrum[1 : FRAME // 2] *= 2
    return np.fft.irfft(np.exp(np.fft.rfft(cepstrum[: FRAME // 2], FRAME))).astype(np.float32)


def housing(rng: Generator) -> np.ndarray:
    """The impulse response of a case or a duct: an echo that repeats, and some sharp resonances."""
    response, delay = np.zeros(FRAME), int(8 * 12 ** rng.random())
    response[::delay] = rng.uniform(-0.7, 0.7) ** np.arange(len(response[::delay]))
    hertz = np.linspace(1, RATE / 2, FRAME // 2 + 1)[:, None]
    centres = 300 * 18 ** rng.random(rng.integers(1, 6))
    detuning = rng.uniform(2, 10, len(centres)) * (hertz / centres - centres / hertz)
    gain = 10 ** rng.uniform(-1.1, 0.3) + (1 / (1 + 1j * detuning)).sum(axis=1)
    return np.fft.irfft(np.fft.rfft(response) * gain).astype(np.float32)


def overload(samples: np.ndarray, limit: float, soft: bool) -> np.ndarray:
    return limit * np.tanh(samples / limit) if soft else samples.clip(-limit, limit)


def compress(samples: np.ndarray, power: float, blocks: int) -> np.ndarray:
    """Automatic gain, which follows the level over some blocks of 10 ms."""
    level = np.convolve(_levels(samples), np.ones(blocks) / blocks)[: len(samples) // 160 + 1]
    squeezed = _scaled(samples, (level + 0.03 * samples.std() + 1e-9) ** -power)
    return squeezed * (0.5 / (np.abs(squeezed).max() + 1e-9))


def modulate(samples: np.ndarray, share: float, rng: Generator) -> np.ndarray:
    """Add noise that follows the signal, as a waveform codec with too few bits does."""
    return samples * (1 + share * rng.standard_normal(len(samples), np.float32))


def alias(samples: np.ndarray, rate: int, bits: int) -> np.ndarray:
    """A crude converter or resampler: it holds each sample with no filter, and has few bits."""
    held = samples[np.arange(len(samples)) * rate // RATE * RATE // rate]
    return np.round(held * 2.0**bits) / 2.0**bits


def quantise(samples: np.ndarray, step: float) -> np.ndarray:
    """Round each spectrum coarsely, which leaves holes as a transform codec does."""
    spectra = stft(samples)
    size = np.abs(spectra) + 1e-9
    steps = step * np.sqrt(size.mean(axis=1, keepdims=True) * size.mean(axis=0))
    return istft(spectra * (np.round(size / steps) * steps / size), len(samples))


def vocode(samples: np.ndarray, share: float, sharpness: float, rng: Generator) -> np.ndarray:
    """As a speech codec does, put noise for a share of the fine structure, and sharpen formants."""
    spectra = stft(samples, FRAME // 2)
    hertz = np.linspace(0, RATE / 2, spectra.shape[1], dtype=np.float32)
    blur = np.exp(-(((hertz - hertz[:, None]) / 250) ** 2))
    envelope = (np.abs(spectra) + 1e-9) @ (blur / blur.sum(axis=0))
    noise = rng.standard_normal((*spectra.shape, 2), np.float32).view(np.complex64)[..., 0]
    gain = (envelope / envelope.max(axis=1, keepdims=True)) ** sharpness
    return istft((spectra + share * envelope * noise) * gain, len(samples))


def shrink(samples: np.ndarray, threshold: float, frame: int, soft: bool) -> np.ndarray:
    """A denoiser that drops every coefficient under one level, whatever the noise."""
    spectra = stft(samples, frame)
    size = np.abs(spectra) + 1e-9
    kept = np.maximum(1 - threshold * size.std() / size, 0)
    return istft(spectra * (kept if soft else np.sign(kept)), len(samples))


def denoise(samples: np.ndarray, strength: float, floor: float, exponent: float) -> np.ndarray:
    """Spectral subtraction, with each bin's lower quartile for the noise."""
    spectra = stft(samples)
    power = spectra.real**2 + spectra.imag**2 + 1e-20
    noise = np.quantile(power[::3], 0.25, axis=0)
    gain = np.maximum(np.maximum(1 - strength * noise / power, 0) ** exponent, floor)
    return istft(spectra * gain.astype(np.float32), len(samples))


def gate(samples: np.ndarray, threshold: float, floor: float, hold: int) -> np.ndarray:
    """A noise gate, which shuts `hold` blocks of 10 ms after the level falls under a threshold."""
    level = _levels(samples)
    loud = np.convolve(level > threshold * samples.std(), np.ones(hold))[: len(level)] > 0
    return _scaled(samples, np.maximum(loud, floor))


def _levels(samples: np.ndarray) -> np.ndarray:
    return np.pad(samples, (0, -len(samples) % 160)).reshape(-1, 160).std(axis=1)


def _scaled(samples: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The samples times a gain for each 10 ms."""
    smooth = np.interp(np.arange(len(samples)) / 160, np.arange(len(gains)), gains)
    return samples * smooth.astype(np.float32)


def telephone(samples: np.ndarray, codec: str) -> np.ndarray:
    """Through 8 kHz, and one of libsndfile's codecs."""
    file, sent = io.BytesIO(), soxr.resample(samples, RATE, 8000)
    soundfile.write(file, sent, 8000, codec, format="WAV")
    file.seek(0)
    received = soundfile.read(file, len(sent), dtype="float32")[0]
    return np.resize(soxr.resample(received, 8000, RATE), len(samples))


def opus(samples: np.ndarray, bit_rate: int) -> np.ndarray:
    """Through Opus, whose encoder is set to its fastest."""
    import av  # 17 MB that a daemon can do without

    encoder, decoder = (av.Codec("libopus", mode).create("audio") for mode in ("w", "r"))
    encoder.sample_rate, encoder.layout, encoder.format = RATE, "mono", "flt"
    encoder.bit_rate, encoder.options, decoder.layout = bit_rate, {"compression_level": "0"}, "mono"
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate = RATE
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    parts = [part.to_ndarray()[0] for packet in packets for part in decoder.decode(packet)]
    return soxr.resample(np.concatenate(parts) / np.float32(32768), 48000, RATE)[: len(samples)]


class Channel:
    """One random room, noise, microphone and chain of software.

    `rooms` are measured impulse responses and `noises` are recordings; with none, both are
    synthetic. A `harshness` of 0 changes only the microphone's response, and 1 is a usual mix.
    With `narrow` it is always a telephone, and else only sometimes.
    """

    def __init__(
        self,
        rng: Generator,
        rooms: Sequence[np.ndarray] = (),
        noises: Sequence[np.ndarray] = (),
        harshness: float = 1,
        narrow: bool = False,
    ) -> None:
        def has(share: float) -> bool:
            return rng.random() < share * harshness

        self._rng, self._effects = rng, list[Effect]()
        self._room = room(rng, rooms) if has(0.7) else np.ones(1, np.float32)
        if noises and rng.random() < 0.75:
            self._noise = at_speed(
                noises[int(rng.integers(len(noises)))], 2 ** rng.uniform(-0.4, 0.4)
            )
        else:
            self._noise = convolve(rng.standard_normal(2 * RATE, np.float32), equaliser(rng, 6))
        self._snr = rng.uniform(6, 32) if has(0.75) else rng.uniform(35, 70)
        low, high = 250 * rng.random() ** 2 + 1, rng.uniform(7000, 20000)
        if has(0.14):  # muffled
            high = 1500 * 4 ** rng.random()
        if narrow := has(0.16) or narrow:
            low, high = rng.choice([low, rng.uniform(200, 400)]), rng.uniform(3300, 5000)
        self._microphone = equaliser(rng, rng.uniform(0, 3), low, high)
        if has(0.15):
            self._microphone = np.convolve(self._microphone, housing(rng))[:FRAME]
        if has(0.1):
            limit, soft = rng.uniform(0.1, 0.4), rng.random() < 0.6
            self._effects.append(partial(overload, limit=limit, soft=soft))
        if has(0.06):
            power, blocks = rng.uniform(0.4, 0.95), int(rng.integers(2, 20))
            self._effects.append(partial(compress, power=power, blocks=blocks))
        if has(0.1):
            self._effects.append(partial(modulate, share=10 ** rng.uniform(-1.1, -0.4), rng=rng))
        if has(0.18):
            strength, floor = 12 ** rng.random(), 10 ** rng.uniform(-1.8, -0.6)
            exponent = rng.uniform(0.5, 1)
            self._effects.append(
                partial(denoise, strength=strength, floor=floor, exponent=exponent)
            )
        elif has(0.1):
            threshold, frame = 10 ** rng.uniform(-1.3, -0.3), 2 ** int(rng.integers(4, 10))
            soft = rng.random() < 0.7
            self._effects.append(partial(shrink, threshold=threshold, frame=frame, soft=soft))
        if has(0.1):
            threshold, floor = 10 ** rng.uniform(-1.2, -0.2), rng.choice([0, 0.03])
            hold = int(rng.integers(1, 10))
            self._effects.append(partial(gate, threshold=threshold, floor=floor, hold=hold))
        if has(0.35 if narrow else 0.04):
            share, sharpness = rng.uniform(0.2, 0.7), rng.uniform(0, 0.25)
            self._effects.append(partial(vocode, share=share, sharpness=sharpness, rng=rng))
        if narrow:
            codec = str(rng.choice(["GSM610", "GSM610", "ULAW", "IMA_ADPCM", "PCM_16"]))
            self._effects.append(partial(telephone, codec=codec))
        elif has(0.12):
            self._effects.append(partial(opus, bit_rate=int(6000 * 2.5 ** rng.random())))
        elif has(0.08):
            self._effects.append(partial(quantise, step=0.7 * 6 ** rng.random()))
        elif has(0.12):
            rate, bits = int(rng.choice([6000, 8000, 8000, 11025])), int(rng.integers(4, 10))
            self._effects.append(partial(alias, rate=rate, bits=bits))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Float32 samples at `RATE`, with another stretch of the noise each time."""
        wet = convolve(samples, convolve(np.pad(self._room, (0, FRAME)), self._microphone))
        noise = np.resize(np.roll(self._noise, self._rng.integers(len(self._noise))), len(wet))
        wet += noise * float(wet.std() / (noise.std() + 1e-9) * 10 ** (-self._snr / 20))
        wet *= 0.5 / (np.abs(wet).max() + 1e-9)
        for effect in self._effects:
            wet = effect(wet)
        return wet.astype(np.float32)
