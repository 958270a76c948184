"""The papers' front ends, against NumPy, SciPy and Kaldi."""

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from rtspk import config
from rtspk.config import Features
from rtspk.errors import InputError
from rtspk.papers import cepstra

KINDS = list(cepstra.USUAL)


@pytest.fixture(scope="module")
def audio(speech):
    """Five seconds, which is more than one block, over a faint hiss."""
    samples = soxr.resample(speech["Ada"][: 5 * 16000], 16000, 8000)
    return (samples + np.random.default_rng(0).normal(0, 3e-3, len(samples))).astype(np.float32)


def features(samples, kind="cepstrum", **settings):
    settings = cepstra.settle(Features(**settings), kind)
    front = cepstra.Cepstra(settings)
    rows = [front.features[:n].copy() for n in front.blocks((samples, 8000))]
    return np.concatenate(rows)[:, : len(settings.coefficients)]


def spectra(samples, count, size=256):
    frames = sliding_window_view(samples.astype(float), size)[::128][:count]
    power = (
        np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hamming(size))) ** 2
    )
    power[:, 0] = power[:, 1]
    return power


@pytest.mark.parametrize("size", [128, 192, 256, 448, 1024])
def test_the_real_cepstrum_is_the_inverse_fft_of_the_log_magnitude(audio, size):
    found = features(audio, frame=size, coefficients=tuple(range(32)))
    power = spectra(audio, len(found), size)
    power += 1e-6 * power[:, 1:].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(found, np.fft.irfft(np.log(power) / 2)[:, :32], atol=2e-4)


def test_mfccs_agree_with_kaldi(audio):
    options = kaldi.MfccOptions()
    frame, mel = options.frame_opts, options.mel_opts
    frame.samp_freq, frame.frame_length_ms, frame.frame_shift_ms = 8000, 32, 16
    frame.dither, frame.preemph_coeff, frame.window_type = 0, 0, "hamming"
    mel.num_bins, mel.low_freq, mel.high_freq = 32, 60, 3800
    options.num_ceps, options.use_energy, options.cepstral_lifter = 21, False, 0
    oracle = kaldi.OnlineMfcc(options)
    oracle.accept_waveform(8000, audio.tolist())
    found = features(audio, "mfcc", coefficients=tuple(range(21)))
    wanted = np.array([oracle.get_frame(row) for row in range(len(found))])
    np.testing.assert_allclose(found, wanted, atol=0.2)  # the floor under loud frames differs
    assert np.median(np.abs(found - wanted)) < 1e-3


def test_lpc_cepstra_are_those_of_the_all_pole_model(audio):
    found = features(audio, "lpc", coefficients=tuple(range(1, 25)))
    for row, lags in zip(found, np.fft.irfft(spectra(audio, len(found))), strict=True):
        lags[0] *= 1 + 1e-5
        predictor = scipy.linalg.solve_toeplitz(lags[:14], lags[1:15])
        response = 1 / np.abs(np.fft.rfft([1, *-predictor], 8192))
        np.testing.assert_allclose(row, 2 * np.fft.irfft(np.log(response))[1:25], atol=0.01)


def test_rasta_is_the_published_filter(audio):
    plain = features(audio, "mfcc")
    wanted = scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], plain - plain[0], axis=0)
    np.testing.assert_allclose(features(audio, "mfcc", rasta=True), wanted, atol=1e-3)


def test_rasta_removes_a_fixed_colour(audio):
    coloured = scipy.signal.lfilter([1, -0.6], 1, audio).astype(np.float32)
    plain, filtered = (
        np.abs(features(audio, rasta=rasta) - features(coloured, rasta=rasta))[:, 0].mean()
        for rasta in (False, True)
    )
    assert filtered < plain / 10


def test_coefficients_are_picked_and_divided_by_their_radii(audio):
    found = features(audio, coefficients=(9, 2), radii=(0.5, 4.0))
    np.testing.assert_allclose(found, features(audio)[:, [8, 1]] / [0.5, 4], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_gain_and_offset_change_no_feature(audio, kind):
    plain = features(audio, kind)
    for changed in audio * 1e-3, audio * 300, audio + 0.3:
        np.testing.assert_allclose(features(changed, kind), plain, atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rasta", [False, True])
def test_silence_tones_and_extremes_give_finite_features(kind, rasta):
    time = np.arange(4000)
    sounds = [
        0 * time,
        1 + 0 * time,
        np.sin(time),
        (-1.0) ** time,
        time == 999,
        9e11 * np.sin(time),
    ]
    assert np.isfinite(features(np.concatenate(sounds, dtype="f4"), kind, rasta=rasta)).all()


@pytest.mark.parametrize(
    "wrong",
    [
        {"frame": 200},
        {"coefficients": [3]},
        {"radii": [1.0]},
        {"coefficients": [1, 32]},
        {"coefficients": [1, 2], "radii": [1.0, 2.0, 3.0]},
        {"radii": [1.0, 0.0]},
    ],
)
def test_wrong_features_are_refused(wrong):
    with pytest.raises(InputError, match="features"):
        config.load(features=wrong)
