"""The verifier with a real encoder, on real speech.

It is calibrated twice, with `robust` and with no method, and then found in the tests' own home.
"""

import copy
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
import soundfile
import soxr
from conftest import MEMBERS, contents, invoke
from hypothesis import given, settings
from hypothesis import strategies as st

from rtspk.config import Config
from rtspk.encoders.onnx import Encoder, load
from rtspk.errors import RtspkError
from rtspk.identifier import Identifier, Model
from rtspk.scoring import calibration, neural, verifier
from rtspk.store import Store
from rtspk.tracking import verified

RATE, TICK = 16000, 1024


def read(path, seconds=None):
    samples = soundfile.read(path, dtype="float32")[0]
    return samples if seconds is None else samples[RATE // 2 : RATE // 2 + int(seconds * RATE)]


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, int(seconds * RATE)).astype(np.float32)


def events(model, samples, rate=RATE, cuts=(), **options):
    identifier = Identifier(model, rate, **options)
    found = [event for part in np.split(samples, cuts) for event in identifier.push(part)]
    return found + identifier.flush()


def answer(model, samples, rate=RATE):
    identifier = Identifier(model, rate, follow=False)
    identifier.push(samples)
    return identifier.answer()


def named(found, kind="turn"):
    names = [event.speaker for event in found if event.type == kind and event.speaker]
    return [name for name, last in zip(names, [None, *names], strict=False) if name != last]


def wait_for_the_verifier():
    """Its one thread takes its jobs in order."""
    verified._worker.submit(int).result()


def as_in_a_new_process(campp, link):
    """Settings with the same encoder under a new path, of which nothing is held in memory."""
    link.symlink_to(campp)
    load(str(link))
    return Config(verifier=str(link))


def fit(household, **settings):
    voices = {name: [(read(path), RATE)] for name, path in household.enrolment.items()}
    return Model.fit(voices, Config(**settings))


@pytest.fixture(scope="module")
def model(household, campp):
    return fit(household, verifier=campp)


@pytest.fixture(scope="module")
def talk(household):
    """Ada, a pause, then Ben, Cleo and a stranger with none."""
    clips = [*household.clips.values(), household.stranger]
    ada, *others = (read(paths[0], 4) for paths in clips)
    samples = np.concatenate([ada, np.zeros(RATE, np.float32), *others])
    return samples + hiss(len(samples) / RATE)


@pytest.fixture
def asks(monkeypatch, model):
    """The seconds of audio in each call of the encoder."""
    seconds, embed = [], Encoder.embed

    def counting(encoder, samples):
        seconds.append(len(samples) / RATE)
        return embed(encoder, samples)

    monkeypatch.setattr(Encoder, "embed", counting)
    return seconds


def test_a_clip_is_named_with_one_call(model, household, asks):
    clips = [(name, path) for name, paths in household.clips.items() for path in paths]
    for name, path in [*clips, *((None, path) for path in household.stranger)]:
        found = answer(model, read(path, 2))
        assert (found.speaker, list(found.scores)) == (name, model.names)
        assert found.confidence > 0.7
    assert len(asks) == 12


def test_the_stranger_rate_holds_and_follows_the_setting(household, campp, model, shared):
    readers = sorted((shared / "corpus/test/speech").iterdir())
    strangers = [r for r in readers if r.name not in MEMBERS.values()]
    clips = [read(path, 1) for r in strangers for path in sorted(r.glob("*/*"))[:5]]
    loose = fit(household, verifier=campp, stranger_rate=0.45)
    named_loosely = [clip for clip in clips if answer(loose, clip).speaker]
    named_by_default = sum(bool(answer(model, clip).speaker) for clip in named_loosely)
    assert named_by_default < len(named_loosely) <= 0.35 * len(clips)
    assert named_by_default <= 0.025 * len(clips)


def test_a_conversation_is_followed_for_a_few_calls(model, talk, asks):
    found = events(model, talk)
    assert named(found) == named(found, "identity") == ["Ada", "Ben", "Cleo"]
    assert [event.speaker for event in found if event.type == "turn"][-1] is None
    assert min(event.t for event in found if event.speaker) < 2  # well before her turn ends
    assert sum(asks) < 1.5 * len(talk) / RATE
    assert [event.t for event in found] == sorted(event.t for event in found)
    shown = [("silence", None)] + [(e.status, e.speaker) for e in found if e.type == "identity"]
    assert all(a != b for a, b in zip(shown, shown[1:], strict=False))
    assert shown[-1] == ("silence", None)
    bounds = [t for e in found if e.type == "turn" for t in (e.start, e.end)]
    assert bounds == sorted(bounds)
    for event in found:
        assert 0 <= event.confidence <= 1
        assert list(event.scores) == ([] if event.status == "silence" else model.names)
        msgspec.json.encode(event)


@pytest.fixture(scope="module")
def fuzzy(household, campp):
    return fit(household, verifier=campp, method="fuzzy")


@settings(max_examples=6)
@given(st.sampled_from([8000, 16000, 44100]), st.integers(0, 999), st.integers(1, 2000))
def test_replay_does_not_depend_on_how_audio_is_cut(model, fuzzy, talk, rate, seed, pieces):
    samples, chosen = soxr.resample(talk[: 8 * RATE], RATE, rate), (model, fuzzy)[seed % 2]
    cuts = np.sort(np.random.default_rng(seed).integers(len(samples), size=pieces))
    whole = events(chosen, samples, rate)
    assert named(whole)
    assert events(chosen, samples, rate, cuts) == whole


def test_the_encoder_hears_wideband_audio_beside_a_telephone_band_method(fuzzy, talk, monkeypatch):
    heard, embed = [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda encoder, x: heard.append(x) or embed(encoder, x))
    assert answer(fuzzy, talk[: 3 * RATE]).speaker == "Ada"
    assert heard and all(samples.tobytes() in talk.tobytes() for samples in heard)


def test_threads_share_a_model(model, talk):
    with ThreadPoolExecutor(3) as pool:
        first, *rest = pool.map(lambda _: events(model, talk[: 7 * RATE]), range(3))
    assert rest == [first, first]


def test_a_gap_starts_afresh(model, talk):
    identifier = Identifier(model)
    identifier.push(talk[: 2 * RATE + 77])
    assert identifier.gap(10 * RATE)[-1].speaker == "Ada"
    assert identifier.decided == identifier.t
    assert named(identifier.push(talk[5 * RATE : 8 * RATE]) + identifier.flush()) == ["Ben"]


def test_quiet_asks_nothing(model, asks):
    for live in (False, True):
        assert events(model, hiss(20), live=live) == []
    assert answer(model, np.zeros(RATE, np.float32)).status == "silence"
    assert asks == []


@pytest.mark.parametrize("follow", [False, True])
def test_long_speech_is_heard_in_bounded_pieces(model, household, asks, follow):
    identifier = Identifier(model, follow=follow)
    identifier.push(np.concatenate([read(path) for path in household.clips["Ben"]]))
    assert identifier.answer().speaker == "Ben"
    assert max(asks) <= 8


def test_little_audio_is_kept(model):
    identifier, minute = Identifier(model), hiss(60)
    tracemalloc.start()
    identifier.push(minute)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < minute.nbytes / 3


def test_each_answer_starts_afresh_and_copies_hear_speech(model, household):
    ada, stranger = read(household.clips["Ada"][0], 3), read(household.stranger[0], 2)
    first = Identifier(model, follow=False)
    for identifier in first, copy.deepcopy(first), pickle.loads(pickle.dumps(first)):
        identifier.push(ada)
        assert identifier.answer().speaker == "Ada"
        identifier.push(stranger)
        assert identifier.answer() == answer(model, stranger)


def test_a_command_wins_over_a_quieter_television_around_it(model, household):
    def speaker(loud, quiet):
        loud, around = loud / loud.std() / 20, quiet / quiet.std() / 120
        return answer(model, np.concatenate([around, hiss(0.3), loud, hiss(0.3), around])).speaker

    ada, stranger = household.clips["Ada"][0], household.stranger[0]
    assert speaker(read(ada, 2), read(stranger, 3)) == "Ada"
    assert speaker(read(stranger, 2), read(ada, 3)) is None


@pytest.mark.parametrize("pause", [0, 0.4])
def test_a_guest_beside_a_member_does_not_get_the_name(model, household, pause):
    before, after = (read(path, 4) for path in household.stranger[:2])
    ben = read(household.clips["Ben"][0], 4)
    found = events(model, np.concatenate([before, hiss(pause), ben, hiss(pause), after]))
    turns = [event for event in found if event.type == "turn" and event.speaker]
    assert named(turns) == ["Ben"]
    assert all(3 + pause < turn.start and turn.end < 9 + pause for turn in turns)


def test_an_emptied_store_names_nobody(campp, household, tmp_path):
    store, ben = Store(tmp_path / "store"), read(household.clips["Ben"][0], 3)
    store.enroll("Ben", [household.enrolment["Ben"]])
    identifier = Identifier(store, verifier=campp)
    assert identifier.identify(ben).speaker == "Ben"
    store.remove("Ben")
    assert identifier.identify(ben).status == "unknown"
    assert not named(identifier.push(ben) + identifier.flush())


def test_live_gives_the_names_of_replay_on_a_quick_host(model, talk):
    identifier, found = Identifier(model, live=True), []
    for first in range(0, len(talk), TICK):
        found += identifier.push(talk[first : first + TICK])
        wait_for_the_verifier()
    assert named(found + identifier.flush()) == ["Ada", "Ben", "Cleo"]


def test_live_never_waits_and_a_late_answer_names_nobody_else(model, household, monkeypatch):
    """The encoder is stuck on Ada's turn until a stranger's has begun."""
    calls, begun, released, embed = [], threading.Event(), threading.Event(), Encoder.embed
    ada = read(household.clips["Ada"][0], 3)

    def stuck(encoder, samples):
        calls.append(samples)
        begun.set()
        assert released.wait(120)
        return embed(encoder, ada if len(calls) == 1 else samples)

    monkeypatch.setattr(Encoder, "embed", stuck)
    identifier, stranger = Identifier(model, live=True), read(household.stranger[0], 3)
    try:
        found = identifier.push(ada)
        assert begun.wait(120)
        found += identifier.push(np.concatenate([hiss(1.5), stranger[:RATE]]))
        assert any(event.type == "turn" for event in found)
        assert len(calls) == 1
    finally:
        released.set()
    later = []
    for first in range(RATE, len(stranger), TICK):
        wait_for_the_verifier()
        later += identifier.push(stranger[first : first + TICK])
    assert len(calls) > 1
    assert not any(event.speaker for event in later + identifier.flush())


def test_live_outlasts_a_failing_encoder(model, talk, monkeypatch, caplog):
    def broken(*_):
        raise RtspkError("the verifier failed")

    monkeypatch.setattr(Encoder, "embed", broken)
    identifier, found = Identifier(model, live=True), []
    for part in np.array_split(talk, 40):
        found += identifier.push(part)
        wait_for_the_verifier()
    assert any(event.type == "turn" for event in found)
    assert caplog.text.count("the verifier failed") == 1


def test_an_enrolled_stranger_is_never_named(campp, household, tmp_path):
    """Ben is a member, but is also on a television that is heard on the day of the test."""
    store, television = Store(tmp_path / "store"), tmp_path / "television.wav"
    store.enroll("Ben", [household.enrolment["Ben"]])
    clip = read(household.clips["Ben"][0], 3)
    assert answer(Model.load(store, Config(verifier=campp)), clip).speaker == "Ben"
    soundfile.write(television, np.concatenate([read(household.stranger[0]), clip, clip]), RATE)
    store.enroll(None, [television])
    found = answer(Model.load(store, Config(verifier=campp)), clip)
    assert (found.status, list(found.scores)) == ("unknown", ["Ben"])


def test_nothing_is_fitted_twice_and_removal_leaves_no_trace(
    campp, store, household, asks, home, tmp_path
):
    options = "--store", store.path, "--verifier", campp
    outside = contents(home)
    assert ": Ada" in invoke("identify", household.clips["Ada"][0], *options).stdout
    settings = as_in_a_new_process(campp, tmp_path / "same.onnx")
    asks.clear()
    assert Model.load(store, settings).fusion
    assert asks == []
    assert contents(home) == outside
    for name in household.enrolment:
        store.remove(name)
    assert {path.name for path in contents(store.path)} <= {"manifest.json", "lock"}


def test_a_damaged_or_unwritable_calibration_is_made_again(campp, monkeypatch, tmp_path):
    made, scale = [], calibration.shipped("compact", 1)

    def calibrate(*_):
        made.append(True)
        return verifier.Fitted(neural.shipped_cohort("compact"), scale, scale)

    def calibrations_after(step):
        config = as_in_a_new_process(campp, tmp_path / f"{step}.onnx")
        found = verifier.Verifier(config, neural.Neural("robust"))
        assert found.fusion({"directions": None, "bias": None}, 0.02, 1).scale == scale
        return len(made)

    monkeypatch.setattr(verifier, "calibrate", calibrate)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert calibrations_after("first use") == calibrations_after("second use") == 1
    (path,) = (tmp_path / "cache").rglob("*.fit")
    path.write_bytes(path.read_bytes()[:-9])
    assert calibrations_after("damage") == 2
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))  # a file, so no folder can be made there
    assert calibrations_after("losing the folder") == 3


def test_the_cohorts_speech_is_whole_and_small():
    home = round(verifier.PEOPLE * verifier.SECONDS * RATE)
    homes, rest = divmod(soundfile.info(verifier.SPEECH).frames, home)
    assert homes >= verifier.FOLDS and rest == 0
    assert verifier.SPEECH.stat().st_size < 4e6
