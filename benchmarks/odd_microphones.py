"""More microphones for one_microphone.py.

Designs were compared on the kinds in `STUDIED`, and rtspk/scoring/channels.py imitates most.
Those in `UNHEARD` are in neither the cohort nor any fitting.
"""

import contextlib
import io
from fractions import Fraction
from functools import partial

import av
import numpy as np
import soxr
from scipy import signal
from yardsticks import microphones

RATE = 16000


def frame(samples: np.ndarray) -> av.AudioFrame:
    made = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    made.sample_rate, made.time_base, made.pts = RATE, Fraction(1, RATE), 0
    return made


def recoded(samples: np.ndarray, container: str, codec: str, rate: int, bits: int) -> np.ndarray:
    """Through one of FFmpeg's codecs, at so many samples and bits a second."""
    with av.open(file := io.BytesIO(), "w", container) as out:
        stream = out.add_stream(codec, rate, layout="mono", bit_rate=bits)
        out.mux([*stream.encode(frame(samples)), *stream.encode(None)])
    file.seek(0)
    with av.open(file, "r", container) as coded:
        decoded = np.concatenate([part.to_ndarray()[0] for part in coded.decode(audio=0)])
    return soxr.resample(np.float32(decoded - decoded.mean()), rate, RATE)  # it may be unsigned


def filtered(samples: np.ndarray, name: str, options: str) -> np.ndarray:
    """Through one of FFmpeg's filters."""
    graph, parts = av.filter.Graph(), []
    source = graph.add_abuffer(
        sample_rate=RATE, format="flt", layout="mono", time_base=Fraction(1, RATE)
    )
    graph.link_nodes(source, graph.add(name, options), graph.add("abuffersink")).configure()
    graph.push(frame(samples))
    graph.push(None)
    with contextlib.suppress(av.EOFError):
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    return np.concatenate(parts)


def tin_can(samples: np.ndarray) -> np.ndarray:
    """A tube that rings, three sharp resonances, and a little overload."""
    ringing = signal.lfilter([1], [1, *np.zeros(22), -0.6], samples)
    peaks = (signal.iirpeak(hertz, 6, RATE) for hertz in (700, 1600, 3100))
    heard = 0.1 * ringing + sum(signal.lfilter(*peak, ringing) for peak in peaks)
    return np.tanh(2 * heard / np.abs(heard).max())


def lost_packets(samples: np.ndarray) -> np.ndarray:
    """One packet of 20 ms in eight is lost, and the one before it is played again."""
    packets = samples[: len(samples) // 320 * 320].reshape(-1, 320)
    arrived = np.random.default_rng(len(packets)).random(len(packets)) > 1 / 8
    return packets[np.maximum.accumulate(np.arange(len(packets)) * arrived)].ravel()


_MP3 = partial(recoded, container="mp3", codec="libmp3lame", rate=RATE, bits=16000)
_G726 = partial(recoded, container="wav", codec="g726", rate=8000, bits=16000)
_DENOISER = partial(filtered, name="afftdn", options="nr=30:nf=-30")
_COMPRESSOR = partial(
    filtered, name="acompressor", options="threshold=0.01:ratio=20:attack=2:release=60"
)
_GATE = partial(
    filtered, name="agate", options="threshold=0.05:ratio=20:range=0.001:attack=2:release=40"
)
STUDIED = {
    "MP3 at 16 kbit/s": microphones.Microphone(25, _MP3),
    "G.726 at 16 kbit/s": microphones.Microphone(25, _G726),
    "afftdn": microphones.Microphone(15, _DENOISER),
    "compressor": microphones.Microphone(25, _COMPRESSOR),
    "tin can": microphones.Microphone(25, tin_can),
    "noise gate": microphones.Microphone(20, _GATE),
}
_STUDIED = {
    "AAC at 12 kbit/s": partial(recoded, container="adts", codec="aac", rate=RATE, bits=12000),
    "G.723.1": partial(recoded, container="g723_1", codec="g723_1", rate=8000, bits=6300),
    "RealAudio 14.4": partial(recoded, container="rm", codec="real_144", rate=8000, bits=8000),
    "wavelet denoiser": partial(filtered, name="afwtdn", options="sigma=0.01"),
    "phaser": partial(filtered, name="aphaser", options="decay=0.6"),
    "exciter": partial(filtered, name="aexciter", options="freq=2000:amount=3"),
    "Nellymoser": partial(recoded, container="flv", codec="nellymoser", rate=8000, bits=16000),
    "MP2 at 8 kbit/s": partial(recoded, container="mp2", codec="mp2", rate=RATE, bits=8000),
    "Bluetooth's SBC": partial(recoded, container="sbc", codec="sbc", rate=RATE, bits=24000),
    "non-local means": partial(filtered, name="anlmdn", options="strength=0.5"),
    "bit crusher": partial(filtered, name="acrusher", options="bits=5:mix=1:samples=2"),
    "flanger": partial(filtered, name="flanger", options="delay=1:regen=50"),
    "WMA": partial(recoded, container="asf", codec="wmav2", rate=8000, bits=24000),
    "G.722": partial(recoded, container="g722", codec="g722", rate=RATE, bits=64000),
    "one-bit DFPWM": partial(recoded, container="wav", codec="dfpwm", rate=48000, bits=48000),
    "tremolo": partial(filtered, name="tremolo", options="f=12:d=0.7"),
    "chorus": partial(filtered, name="chorus", options="0.7:0.9:40:0.4:0.25:2"),
    "frequency shift": partial(filtered, name="afreqshift", options="shift=30"),
}
STUDIED |= {name: microphones.Microphone(25, process) for name, process in _STUDIED.items()}
_UNHEARD = {
    "Yamaha's ADPCM": partial(
        recoded, container="wav", codec="adpcm_yamaha", rate=8000, bits=32000
    ),
    "AC-3": partial(recoded, container="ac3", codec="ac3", rate=48000, bits=32000),
    "lost packets": lost_packets,
    "slap echo": partial(filtered, name="aecho", options="0.8:0.8:120:0.5"),
    "speech normaliser": partial(filtered, name="speechnorm", options="e=25:r=0.01"),
    "sharpener": partial(filtered, name="crystalizer", options="i=6"),
}
UNHEARD = {name: microphones.Microphone(25, process) for name, process in _UNHEARD.items()}
