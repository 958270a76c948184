"""The voices of a conversation: the live memory, and the labels of a whole recording."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from rtspk import Identifier, InputError
from rtspk.config import Config
from rtspk.identifier import Model
from rtspk.kernels import clustering, recall
from rtspk.kernels.turns import CROWDING, HEARD, SAME, STATE
from rtspk.scoring import profiles
from rtspk.tracking import diarization
from rtspk.tracking.clusters import SUMS
from rtspk.tracking.memory import SEGMENTS

RATE = 16000
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@pytest.fixture(scope="module")
def people(readers):
    """Each reader's speech with no long pause, and other speech to enrol on."""
    return [
        (np.concatenate(profiles.pieces((speech, RATE))), np.concatenate(clips))
        for speech, clips in readers.values()
    ]


@pytest.fixture(scope="module")
def model(people):
    return Model.fit({name: [(people[n][1], RATE)] for n, name in enumerate("AB")}, Config())


def talk(people, order, pause=1.0):
    """Each person of `order` says their next 3 s. Returns the samples and the turns' middles."""
    said, parts = dict.fromkeys(order, 0), []
    for person in order:
        speech = np.resize(people[person][0], (4, 3 * RATE))[said[person]]
        said[person] = (said[person] + 1) % 4
        parts += [speech * (0.05 / speech.std()), np.zeros(int(pause * RATE))]
    samples = np.concatenate(parts)
    samples += np.random.default_rng(0).normal(0, 3e-4, len(samples))
    return samples.astype(np.float32), 1.5 + (3 + pause) * np.arange(len(order))


def voices_at(events, times):
    turns = [event for event in events if event.type == "turn"]
    nearest = (min(turns, key=lambda t: max(t.start - time, time - t.end)) for time in times)
    return [turn.speaker or turn.guest for turn in nearest]


def play(identifier, samples):
    return identifier.push(samples) + identifier.flush()


@given(seeds, st.integers(1, 6), st.integers(1, 3))
def test_the_best_path_is_the_best_of_all(rng, steps, voices):
    scores, costs = rng.normal(size=(steps, voices)).astype(np.float32), rng.uniform(0, 2, steps)

    def worth(path):
        return scores[np.arange(steps), path].sum() - costs[1:] @ (np.diff(path) != 0)

    clustering.best_path(scores.copy(), costs, found := np.zeros(steps, np.int64))
    best = max(map(worth, itertools.product(range(voices), repeat=steps)))
    assert worth(found) == pytest.approx(best, abs=1e-4)


@given(seeds, st.integers(2, 12))
def test_linkage_agrees_with_scipy(rng, count):
    distances, labels = rng.random(count * (count - 1) // 2), np.arange(count)
    clustering.link(-squareform(distances), np.ones(count), -0.45, labels)
    wanted = hierarchy.fcluster(hierarchy.average(distances), 0.45, "distance")
    np.testing.assert_array_equal(labels[:, None] == labels, wanted[:, None] == wanted)


def contested(claims, matches, members=None):
    """The LLRs of a conversation's voices, once each has given way to the others."""
    claims, state = np.float32(claims), np.zeros(1, STATE)
    members = members or claims.shape[1]
    state["members"], state["voices"], state["prior"] = members, claims.shape[1], -np.log(members)
    matches = np.full((len(claims), len(claims)), matches, np.float32)
    recall.contest(state[0], claims, matches, llrs := claims.copy())
    return llrs


def test_a_member_is_only_one_voice():
    member, alike = contested([[12], [5]], matches=-20).ravel()
    assert alike < 0 < 6 < member


def test_one_person_in_two_clusters_keeps_the_name_in_both():
    np.testing.assert_allclose(
        contested([[12], [5]], matches=SAME + recall.DOUBT), [[12], [5]], atol=1e-5
    )


def test_the_last_member_to_speak_needs_no_more_than_a_lone_one():
    llrs = contested([[15, -9, -9], [-9, 15, -9], [-9, -9, 3]], matches=-20)
    assert llrs[2, 2] == pytest.approx(3 + CROWDING * np.log(3), abs=0.01)


def test_an_enrolled_stranger_may_be_many_voices():
    llrs = contested([[-9, 12], [-9, 5]], matches=-20, members=1)
    np.testing.assert_allclose(llrs, [[-9, 12], [-9, 5]], atol=1e-5)


@given(seeds, st.integers(1, 6), st.integers(1, 6))
def test_other_voices_never_add_more_than_a_household_costs(rng, voices, members):
    claims = rng.normal(0, 15, (voices, members))
    llrs = contested(claims, rng.normal(0, 8, (voices, voices)))
    assert np.isfinite(llrs).all() and (llrs <= claims + CROWDING * np.log(members) + 1e-4).all()
    np.testing.assert_allclose(contested(claims[:1], 0), claims[:1], atol=1e-4)


def test_a_guest_keeps_one_number_live(model, people):
    samples, times = talk(people, [2, 0, 3, 2, 1, 3, 2])
    events = play(Identifier(model), samples)
    assert voices_at(events, times) == [1, "A", 2, 1, "B", 2, 1]
    shown = [event for event in events if event.type == "identity" and event.guest]
    assert [guest for guest, _ in itertools.groupby(event.guest for event in shown)] == [1, 2, 1]
    assert all(event.status == "unknown" for event in events if event.guest)


def test_one_guest_alone_keeps_one_number_live(model, people):
    for person in range(2, 8):
        events = play(Identifier(model), talk(people, [person] * 12)[0])
        assert {event.guest for event in events if event.guest} == {1}


def test_a_member_who_speaks_alone_loses_little_to_the_memory(model, people, room):
    def named(events):
        return sum(e.end - e.start for e in events if e.type == "turn" and e.speaker)

    for member in range(2):
        samples = room(talk(people, [member] * 12)[0])
        forgetful = named(play(Identifier(model, follow=False), samples))
        assert named(play(Identifier(model), samples)) >= 0.85 * forgetful > 0
        assert named(Identifier(model).label(samples)) >= 0.85 * forgetful


def test_a_guest_who_is_split_for_names_keeps_one_number_live(model, people, monkeypatch):
    monkeypatch.setattr("rtspk.tracking.memory.SAME", np.inf)
    samples, times = talk(people, [2, 0, 3, 2, 1, 3, 2])
    assert voices_at(play(Identifier(model), samples), times) == [1, "A", 2, 1, "B", 2, 1]


def test_a_voice_that_was_heard_lately_is_named_sooner(people, room):
    model = Model.fit({str(n): [(people[n][1], RATE)] for n in range(5)}, Config())
    samples, times = talk(people, order := [*range(5)] * 4)

    def mean_delay(follow):
        events, delays = play(Identifier(model, follow=follow), room(samples)), []
        for person, start in zip(order[5:], times[5:] - 1.5, strict=True):
            named = (e.t - start for e in events if e.speaker == str(person) and e.t > start)
            delays.append(min(next(named, 3), 3))
        return np.mean(delays)

    assert mean_delay(follow=True) < 0.9 * mean_delay(follow=False)


@pytest.mark.parametrize(("minutes", "number"), [(29, 1), (31, 2)])
def test_a_voice_is_forgotten_after_half_an_hour(model, people, minutes, number):
    identifier, (first, second) = Identifier(model), np.split(talk(people, [2, 2])[0], 2)
    assert play(identifier, first)[-1].guest == 1
    identifier.gap(minutes * 60 * RATE)
    assert play(identifier, second)[-1].guest == number


def test_a_cluster_loses_a_name_that_its_speech_does_not_bear_out(model, people):
    identifier = Identifier(model)
    play(identifier, talk(people, [2])[0])
    memory = identifier._tracker.memory
    sums = memory.segments[0, SUMS:]
    sums[model.method.width] += 0.7 * np.linalg.norm(sums[: model.method.width])  # a mistake
    play(identifier, talk(people, [2])[0])
    assert memory.guests == [0]
    turns = [e for e in play(identifier, talk(people, [2] * 12)[0]) if e.type == "turn"]
    assert (turns[-1].speaker, turns[-1].guest, set(memory.guests)) == (None, 1, {1})


def test_a_turn_that_a_guest_began_gets_no_name_even_if_it_is_never_cut(model, people):
    uncut = dataclasses.replace(model, rules=model.rules._replace(cut=np.inf))
    for first, name in (0, "A"), (2, None):
        events = play(Identifier(uncut), talk(people, [first, first, 0, 0, 0, 0], pause=0)[0])
        assert "A" in [event.speaker for event in events]
        assert [event.speaker for event in events if event.type == "turn"] == [name]


def test_a_name_that_was_withdrawn_does_not_come_back_for_the_next_voice(model, people, room):
    returned = []
    for member, guest in itertools.product(range(2), range(2, len(people))):
        events = play(Identifier(model), room(talk(people, [member, guest], pause=0.3)[0]))
        later = [e.speaker for e in events if e.type == "identity" and e.t > 3.5]
        returned.append(any(later))
    assert np.mean(returned) <= 0.03


def test_the_memory_is_bounded(model, people):
    identifier = Identifier(model)
    play(identifier, talk(people, [*range(len(people)), *[0, 1, 2] * 12])[0])
    memory = identifier._tracker.memory
    assert len(memory.clusters) <= HEARD < len(people)
    assert len(memory.segments) == SEGMENTS


@given(seeds)
def test_events_do_not_depend_on_how_the_audio_is_pushed(model, people, rng):
    samples = talk(people, [2, 0, 2, 0], pause=0.3)[0]
    identifier, cuts = Identifier(model), np.sort(rng.integers(len(samples), size=8))
    events = [event for part in np.split(samples, cuts) for event in identifier.push(part)]
    assert events + identifier.flush() == play(Identifier(model), samples)


def test_pushing_bytes_says_what_to_do(model):
    with pytest.raises(InputError, match="frombuffer"):
        Identifier(model).push(bytes(3200))


def test_identify_and_label_leave_the_memory_alone(model, people):
    identifier, samples = Identifier(model), talk(people, [2, 3])[0]
    identifier.identify(samples[::-1]), identifier.label(samples[len(samples) // 2 :])
    assert play(identifier, samples) == play(Identifier(model), samples)


@pytest.mark.parametrize("pause", [0, 0.5])
def test_labels_follow_the_voices(model, people, pause):
    samples, times = talk(people, [3, 0, 2, 1, 3, 0, 4, 2, 4, 1], pause)
    turns = Identifier(model).label(samples)
    assert voices_at(turns, times) == [1, "A", 2, "B", 1, "A", 3, 2, 3, "B"]
    assert len(turns) <= len(times) + 2
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(turns))
    assert np.median([min(abs(turn.end - time - 1.5) for turn in turns) for time in times]) < 0.2


def test_a_guests_turn_in_a_members_cluster_gets_no_name(model, people, monkeypatch):
    samples, times = talk(people, [0, 1, 2, 1, 0, 1, 0, 1, 0])
    diarize = diarization.diarize

    def joining_the_guest_to_the_first_voice(speech, *more):
        persons, voices = diarize(speech, *more)
        first, _, guest = voices[np.searchsorted(speech.ends, times[:3])]
        return persons, np.unique(np.where(voices == guest, first, voices), return_inverse=True)[1]

    monkeypatch.setattr(diarization, "diarize", joining_the_guest_to_the_first_voice)
    assert voices_at(Identifier(model).label(samples), times) == ["A", "B", 1, *"BABABA"]


def test_a_guest_whom_caution_splits_keeps_one_number(model, people, monkeypatch):
    samples, times = talk(people, [2, 0, 3, 2, 1, 3, 2])
    monkeypatch.setattr(diarization, "SAME", np.inf)
    monkeypatch.setattr(diarization, "ABSORB_WARILY", np.inf)
    assert voices_at(Identifier(model).label(samples), times) == [1, "A", 2, 1, "B", 2, 1]


def test_one_voice_alone_is_one_guest(model, people):
    for person in range(2, 8):
        turns = Identifier(model).label(talk(people, [person] * 8)[0])
        assert sum(turn.end - turn.start for turn in turns if turn.guest != 1) < 1


def test_a_long_recording_is_clustered_in_windows(model, people, monkeypatch):
    samples, times = talk(people, [2, 0, 3, 1] * 6)
    monkeypatch.setattr(diarization, "WINDOW", 12)
    monkeypatch.setattr(diarization, "CHUNK", 50)
    assert voices_at(Identifier(model).label(samples), times) == [1, "A", 2, "B"] * 6


@pytest.mark.parametrize("method", ["robust", "compact", "fuzzy"])
def test_an_empty_store_labels_guests_and_does_nothing_else(tmp_path, people, method):
    identifier, (samples, times) = Identifier(tmp_path, method=method), talk(people, [0, 1, 0, 1])
    assert voices_at(identifier.label(samples), times) == [1, 2, 1, 2]
    assert identifier.label(np.zeros(RATE, np.float32)) == []
    for call in identifier.push, identifier.identify:
        with pytest.raises(InputError, match="nobody is enrolled"):
            call(samples)
