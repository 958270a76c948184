"""From several channels to one."""

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from rtspk.audio.convert import Mixer


@given(st.lists(st.sampled_from([0, 1, -1]), min_size=2, max_size=8).filter(any), st.data())
def test_mixing_recovers_the_voice_whatever_the_blocks(speech, wiring, data):
    voice = speech["Ada"][:32000]
    frames = np.outer(voice, wiring).astype(np.float32)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(voice)), max_size=9)))
    mixer = Mixer(len(wiring))
    mono = np.concatenate([mixer.push(block) for block in np.split(frames, cuts)])
    assert np.array_equal(mono, Mixer(len(wiring)).push(frames))
    first = next(filter(None, wiring))
    assert np.allclose(mono[64:], first * voice[64:], atol=1e-7)


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("hiss", [0.03, 0.2])
@pytest.mark.parametrize("wiring", [(0, 1), (1, 0), (0, 0, 1, 0), "speech under the hiss"])
def test_hissing_channels_are_left_out(household, rate, hiss, wiring):
    voice = soxr.resample(soundfile.read(household.clips["Ben"][0])[0], 16000, rate)
    voiced, clean = ((1, 1), (0, 1)) if isinstance(wiring, str) else (wiring, wiring)
    noise = np.random.default_rng(0).normal(0, hiss, (len(voice), len(clean)))
    frames = (np.outer(voice, voiced) + noise * np.logical_not(clean)).astype(np.float32)
    mixer = Mixer(len(clean))
    mono = np.concatenate([mixer.push(block) for block in np.array_split(frames, 97)])
    assert np.array_equal(mono, Mixer(len(clean)).push(frames))
    assert np.allclose(np.abs(mono[rate:]), np.abs(voice[rate:]), atol=1e-6)


def test_a_noisy_channel_is_heard_when_it_alone_has_speech(household):
    ada, ben = (soundfile.read(household.clips[name][0])[0] for name in ("Ada", "Ben"))
    noisy = np.r_[0 * ada, ben] + np.random.default_rng(0).normal(0, 0.005, len(ada) + len(ben))
    mono = Mixer(2).push(np.c_[np.r_[ada, 0 * ben], noisy])
    assert np.corrcoef(mono[: len(ada)], ada)[0, 1] > 0.99
    assert np.corrcoef(mono[len(ada) :], noisy[len(ada) :])[0, 1] > 0.98


def test_two_people_on_a_channel_each_are_both_heard(speech):
    mono = Mixer(2).push(np.c_[speech["Ada"], speech["Ben"]])[16000:]
    assert np.allclose(np.abs(mono), np.abs(speech["Ada"] + speech["Ben"])[16000:] / 2, atol=1e-6)
