"""What holds for the way from samples to events, on real speech."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import rtspk
from rtspk.config import Config
from rtspk.identifier import Identifier, Model

RATE = 16000


def read(path):
    return soundfile.read(path, dtype="float32")[0]


@pytest.fixture(scope="module", params=["robust", "fuzzy"])
def model(request, household):
    return Model.load(household.store, Config(method=request.param))


@pytest.fixture(scope="module")
def talk(household):
    """Ada, a pause, then Ben and Cleo with none."""
    ada, ben, cleo = (read(clips[0])[: 4 * RATE] for clips in household.clips.values())
    samples = np.concatenate([ada, np.zeros(RATE, np.float32), ben, cleo])
    return samples + np.random.default_rng(0).normal(0, 3e-4, len(samples)).astype(np.float32)


def events(model, samples, rate=RATE, cuts=()):
    identifier = Identifier(model, rate)
    found = [event for part in np.split(samples, cuts) for event in identifier.push(part)]
    return found + identifier.flush()


def outline(found):
    return [(event.type, event.t, event.status, event.speaker) for event in found]


@settings(max_examples=12)
@given(st.sampled_from([8000, 16000, 44100]), st.integers(0, 999), st.integers(1, 3000))
def test_events_do_not_depend_on_how_audio_is_cut(model, talk, rate, seed, pieces):
    samples = soxr.resample(talk, RATE, rate)
    cuts = np.sort(np.random.default_rng(seed).integers(len(samples), size=pieces))
    whole = events(model, samples, rate)
    assert len(whole) > 3
    assert events(model, samples, rate, cuts) == whole


@pytest.mark.parametrize("rate", [8000, 16000])
def test_audio_gathered_until_the_earliest_event_delays_none(model, talk, household, rate):
    hiss = np.random.default_rng(0).normal(0, 3e-4, 3 * RATE).astype(np.float32)
    guest = read(household.stranger[0])[: 4 * RATE]
    samples = np.concatenate([hiss, talk, hiss, talk, hiss, guest, hiss, guest, hiss])
    blocks = soxr.resample(samples, RATE, rate).reshape(-1, rate // 100)
    prompt, lazy, held, pushes = Identifier(model, rate), Identifier(model, rate), [], []
    for block in blocks:
        found = prompt.push(block)
        held.append(block)
        if prompt.t < lazy.earliest - 1e-9:
            assert not found
        else:
            assert lazy.push(np.concatenate(held)) == found
            pushes.append(lazy.t)
            held.clear()
    assert sum(t < 3 for t in pushes) < 20  # of 47 ticks


@given(st.floats(-3, 1), st.floats(-0.3, 0.3))
def test_gain_and_offset_change_no_answer(model, talk, exponent, offset):
    rate = model.method.front_end().rate
    samples = soxr.resample(talk, RATE, rate)
    changed = events(model, (samples + offset) * np.float32(10**exponent), rate)
    assert outline(changed) == outline(events(model, samples, rate))


def test_an_offset_changes_no_answer_through_the_resampler(model, talk):
    samples = soxr.resample(talk, RATE, 48000)
    assert outline(events(model, samples + 0.2, 48000)) == outline(events(model, samples, 48000))


def test_int16_gives_the_events_of_its_floats(model, talk):
    whole = (talk * 32767).astype(np.int16)
    assert events(model, whole) == events(model, whole / np.float32(32768))


def test_an_event_needs_no_audio_after_its_time(model, talk):
    rate = model.method.front_end().rate
    samples = soxr.resample(talk, RATE, rate)
    for event in events(model, samples, rate)[:4]:
        assert event in Identifier(model, rate).push(samples[: round(event.t * rate)])


def test_events_keep_their_contract(model, talk):
    found = events(model, talk)
    assert [event.seq for event in found] == list(range(1, len(found) + 1))
    assert [event.t for event in found] == sorted(event.t for event in found)
    shown = [("silence", None)] + [(e.status, e.speaker) for e in found if e.type == "identity"]
    assert all(a != b for a, b in zip(shown, shown[1:], strict=False))
    assert shown[-1] == ("silence", None)
    bounds = [t for e in found if e.type == "turn" for t in (e.start, e.end)]
    assert bounds == sorted(bounds)
    for event in found:
        assert 0 <= event.confidence <= 1
        assert (event.speaker is not None) == (event.status == "known")
        assert list(event.scores) == ([] if event.status == "silence" else model.names)
        assert np.isfinite(list(event.scores.values())).all()


@pytest.mark.parametrize("samples", [0, 1, 300, 2000, 5000])
def test_very_short_audio_names_nobody(model, talk, samples):
    identifier = Identifier(model)
    identifier.push(talk[RATE : RATE + samples // 2])
    answer = identifier.answer()
    assert answer.speaker is None
    assert np.isfinite([answer.confidence, *answer.scores.values()]).all()


def test_a_gap_ends_the_turn_and_keeps_the_clock(model, talk):
    identifier = Identifier(model)
    identifier.push(talk[: 3 * RATE])
    assert identifier.gap(2**33)[-1].type == "turn"
    later = identifier.push(talk) + identifier.flush()
    assert identifier.t == (3 * RATE + 2**33 + len(talk)) / RATE
    assert all(3 + 2**33 / RATE < event.t <= identifier.t for event in later)


@pytest.mark.parametrize(
    "bad", [np.full(9, np.nan), np.full(9, 1e30), np.zeros((9, 2)), np.zeros(9, np.int32), b"12"]
)
def test_bad_samples_are_refused_and_spoil_nothing(model, talk, bad):
    identifier = Identifier(model)
    with pytest.raises(rtspk.InputError):
        identifier.push(bad)
    assert identifier.push(talk) + identifier.flush() == events(model, talk)


def test_a_folder_serves_for_a_store(household):
    assert Identifier(household.store.path).model.names == list(household.clips)


def test_each_answer_starts_afresh(model, household):
    identifier = Identifier(model)
    for path in household.enrolment["Ada"], household.stranger[0], household.enrolment["Ben"]:
        identifier.push(read(path))
        assert identifier.answer() == Identifier(model).identify(path)
    assert identifier.answer().status == "silence"
    identifier.push(read(household.enrolment["Ada"]))
    assert identifier.answer().speaker == "Ada"
    identifier.push(read(household.stranger[0]))
    assert identifier.answer().status == "unknown"


def pickled(identifier):
    return pickle.loads(pickle.dumps(identifier))


each_way_to_copy = pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])


@each_way_to_copy
def test_a_copy_hears_speech_and_leaves_the_original_alone(model, talk, duplicate):
    original, expected = Identifier(model), events(model, talk)
    begun = original.push(talk[: 2 * RATE])
    twin = duplicate(original)
    assert twin.push(talk) + twin.flush() == expected
    assert any(event.speaker for event in expected)
    assert begun + original.push(talk[2 * RATE :]) + original.flush() == expected


def test_identify_takes_whatever_holds_the_audio(household):
    identifier, path = Identifier(household.store), household.clips["Ben"][0]
    whole, expected = soundfile.read(path, dtype="int16")[0], identifier.identify(path)
    stereo, high = np.c_[read(path), read(path)], soxr.resample(read(path), RATE, 48000)
    assert expected.speaker == "Ben"
    with open(path, "rb") as file:
        sources = [str(path), file, io.BytesIO(path.read_bytes()), path.read_bytes()]
        sources += [whole, whole.tobytes(), whole / 32768, whole[:, None], stereo, stereo.T]
        found = [identifier.identify(source) for source in sources]
        assert not file.closed
    for answer in found:
        assert answer.speaker == "Ben"
        assert answer.scores == pytest.approx(expected.scores, abs=0.05)
    for answer in (
        identifier.identify(high, 48000.0),
        identifier.identify(np.int16(high * 30000).tobytes(), rate=48000.0),
        Identifier(household.store, 48000.0).identify(np.c_[high, high]),
        Identifier(household.store, 48000.0).identify(path),  # a file keeps its own rate
    ):
        assert answer.speaker == "Ben"
        assert answer.scores == pytest.approx(expected.scores, abs=1)


@pytest.mark.parametrize(
    ("source", "rate"),
    [(np.zeros((9, 2, 2)), None), (np.zeros(9), 16000.5), (np.full(9, np.nan), None), (7, None)],
)
def test_identify_refuses_what_is_no_audio(household, source, rate):
    with pytest.raises(rtspk.InputError):
        Identifier(household.store).identify(source, rate)


def test_identify_leaves_the_stream_alone(model, household, talk):
    identifier = Identifier(model)
    found = identifier.push(talk[: 2 * RATE])
    assert identifier.identify(household.enrolment["Ben"]).speaker == "Ben"
    assert found + identifier.push(talk[2 * RATE :]) + identifier.flush() == events(model, talk)


def test_threads_may_call_identify_at_once(household):
    identifier = Identifier(household.store)
    paths = [clips[0] for clips in (*household.clips.values(), household.stranger)]
    alone = [identifier.identify(path) for path in paths]
    assert [answer.speaker for answer in alone] == ["Ada", "Ben", "Cleo", None]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(identifier.identify, paths * 4)) == alone * 4


def test_identify_follows_the_store_until_it_is_empty_and_beyond(store, household):
    identifier, ada = Identifier(store), household.clips["Ada"][0]
    assert identifier.identify(ada).speaker == "Ada"
    for name, left in ("Ada", ["Ben", "Cleo"]), ("Ben", ["Cleo"]), ("Cleo", []):
        store.remove(name)
        answer = identifier.identify(household.clips[name][0])
        assert (answer.status, list(answer.scores)) == ("unknown", left)
    store.enroll("Ada L", [household.enrolment["Ada"]])
    assert identifier.identify(ada).speaker == "Ada L"


@pytest.mark.parametrize("removed", [["Ada"], ["Ada", "Ben", "Cleo"]], ids=["one", "everyone"])
def test_someone_removed_while_speaking_is_not_named_again(store, household, removed):
    stream, command, ada = Identifier(store), Identifier(store), read(household.clips["Ada"][0])
    assert "Ada" in {event.speaker for event in stream.push(ada[: 4 * RATE])}
    command.push(ada)
    for name in removed:
        store.remove(name)
    later = stream.push(ada) + stream.flush()
    assert "unknown" in {event.status for event in later}
    assert not any(event.speaker for event in later)
    assert command.answer().speaker is None


def test_a_change_to_someone_else_does_not_lose_an_answer(store, household):
    identifier = Identifier(store)
    identifier.push(read(household.clips["Ada"][0]))
    store.remove("Ben")
    assert identifier.answer().speaker == "Ada"


@each_way_to_copy
def test_a_copy_follows_the_store_too(store, household, duplicate):
    twin = duplicate(Identifier(store))
    assert twin.identify(household.clips["Ada"][0]).speaker == "Ada"
    store.remove("Ada")
    assert twin.identify(household.clips["Ada"][0]).status == "unknown"
