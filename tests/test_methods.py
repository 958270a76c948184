"""Each of the papers' methods, through the identifier and on real speech."""

import functools

import numpy as np
import pytest
import soundfile
from conftest import MEMBERS, STRANGER, invoke
from hypothesis import given, settings
from hypothesis import strategies as st

from rtspk.config import Config, Features
from rtspk.errors import InputError
from rtspk.identifier import Identifier, Model
from rtspk.methods import PAPERS
from rtspk.scoring import calibration

RATE = 16000
each_method = pytest.mark.parametrize("method", PAPERS)


@pytest.fixture(scope="module")
def chapters(shared):
    """A minute or so of one chapter from each reader."""

    def chapter(reader):
        folders = sorted((shared / "corpus/test/speech" / reader).iterdir())
        paths = max((sorted(folder.iterdir()) for folder in folders), key=len)[:10]
        return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])

    return {name: chapter(reader) for name, reader in (MEMBERS | {"stranger": STRANGER}).items()}


@pytest.fixture(scope="module")
def fit(chapters):
    @functools.cache
    def model(method, **features):
        voices = {name: [(chapters[name][: 15 * RATE], RATE)] for name in MEMBERS}
        return Model.fit(voices, Config(method=method, features=Features(**features)))

    return model


def events(model, *pieces):
    identifier = Identifier(model)
    return [event for piece in pieces for event in identifier.push(piece)] + identifier.flush()


def answer(model, clip):
    identifier = Identifier(model)
    identifier.push(clip)
    return identifier.answer()


def clips(samples, seconds):
    """Those that follow the enrolment."""
    rest, length = samples[16 * RATE : 48 * RATE], seconds * RATE
    return rest[: len(rest) // length * length].reshape(-1, length)


@each_method
def test_members_are_named_and_a_stranger_is_not(fit, chapters, method):
    found = {
        name: [answer(fit(method), clip).speaker for clip in clips(samples, 4)]
        for name, samples in chapters.items()
    }
    assert set(found.pop("stranger")) == {None}
    assert np.mean([given == name for name in found for given in found[name]]) > 0.4
    for name in MEMBERS:
        shown = {event.speaker for event in events(fit(method), chapters[name][16 * RATE :])}
        assert set(found[name]) | shown <= {name, None}


@pytest.mark.parametrize("method", ["fuzzy", "vq", "gmm", "choquet"])
@pytest.mark.parametrize(
    "features",
    [{"kind": "lpc"}, {"kind": "mfcc", "rasta": True}, {"kind": "cepstrum", "frame": 384}],
    ids=str,
)
def test_any_front_end_goes_with_any_matcher(fit, chapters, method, features):
    model = fit(method, **features)
    found = [(n, answer(model, clip).scores) for n in MEMBERS for clip in clips(chapters[n], 4)]
    assert np.mean([max(scores, key=scores.get) == name for name, scores in found]) > 0.7


@each_method
def test_gain_and_offset_change_no_answer(fit, chapters, method):
    clip = chapters["Ben"][16 * RATE : 24 * RATE]
    plain = answer(fit(method), clip)
    for changed in clip / 300, clip * 40, clip + 0.2:
        found = answer(fit(method), changed)
        assert found.speaker == plain.speaker == "Ben"
        assert found.scores == pytest.approx(plain.scores, abs=0.25)


@each_method
@settings(max_examples=4)
@given(cuts=st.lists(st.integers(0, 7 * RATE), max_size=40))
def test_events_do_not_depend_on_how_audio_is_cut(fit, chapters, method, cuts):
    model = fit(method, kind="mfcc", rasta=True) if method == "vq" else fit(method)
    talk = np.concatenate([chapters[name][16 * RATE : 20 * RATE] for name in ("Ada", "Ben")])
    assert events(model, *np.split(talk, sorted(cuts))) == events(model, talk) != []


@each_method
def test_sounds_that_are_no_voice_name_nobody(fit, method):
    time, random = np.arange(6 * RATE) / RATE, np.random.default_rng(0)
    bursts = time % 0.5 < 0.3
    for sound in random.normal(size=len(time)), np.sin(2765 * time), np.sign(np.sin(628 * time)):
        for heard in sound, sound * bursts + random.normal(0, 1e-3, len(time)):
            assert not any(event.speaker for event in events(fit(method), heard))


@each_method
def test_a_longer_enrolment_gives_no_edge(chapters, method):
    """Two voices take turns at having eight times the speech. Others must not follow it."""
    heard = [clip for name in ("Ben", "stranger") for clip in clips(chapters[name], 2)]
    longer_won = []
    for long, short in ("Ada", "Cleo"), ("Cleo", "Ada"):
        voices = {n: [(chapters[n][: s * RATE], RATE)] for n, s in ((long, 40), (short, 5))}
        model = Model.fit(voices, Config(method=method))
        scores = [answer(model, clip).scores for clip in heard]
        longer_won += [s[long] > s[short] for s in scores if s]
    assert np.mean(longer_won) < 0.7


@pytest.mark.parametrize("method", [*PAPERS, "compact", "robust"])
def test_a_lower_stranger_rate_asks_for_more(method):
    for members in 1, 3, 12, 5000:
        scale = calibration.shipped(method, members)
        for seconds in 0.5, 2, 600:
            pairs = [scale.threshold(rate, members) for rate in (0.5, 0.05, 0.02, 0.001)]
            needed = [calibration.at(pair, seconds) for pair in pairs]
            assert needed == sorted(needed) and needed[0] < needed[-1]


def test_a_voice_with_no_speech_is_refused():
    with pytest.raises(InputError, match="enrol more"):
        Model.fit({"Ada": [(np.zeros(5 * RATE, np.float32), RATE)]}, Config(method="fuzzy"))


@each_method
def test_a_voice_enrolled_as_a_stranger_is_never_named(store, household, method):
    options = "--store", store.path, "--method", method
    assert invoke("enroll", *options, "--stranger", *household.stranger).exit_code == 0
    for _ in "fitted", "from the cache":
        result = invoke("identify", *options, household.stranger[0], household.enrolment["Ben"])
        stranger, member = result.stdout.splitlines()
        assert "unknown" in stranger and "Ben" in member.replace("Ben.wav", "")
