"""The decisions of `robust` and `compact`, on real speech."""

import numpy as np
import pytest
import soundfile
import soxr
from conftest import MEMBERS

from rtspk.config import Config
from rtspk.encoders import builtin
from rtspk.identifier import Identifier, Model
from rtspk.scoring.neural import Neural

RATE = 16000
TAKEN_FOR_SPEECH = {"western-fps-2d-theme-2", "western-fps-2d-theme-5"}  # a known limit


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def telephone(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def answer(model, samples):
    return Identifier(model).identify(samples)


def follow(model, samples, kind):
    identifier = Identifier(model)
    return [e for e in identifier.push(samples) + identifier.flush() if e.type == kind]


def fit(voices, **settings):
    return Model.fit({name: [(x, RATE)] for name, x in voices.items()}, Config(**settings))


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 3e-4, int(seconds * RATE)).astype(np.float32)


def level(samples, decibels=0):
    return samples / samples.std() * np.float32(0.05 * 10 ** (decibels / 20))


@pytest.fixture(scope="module", params=["robust", "compact"])
def model(request, household):
    return Model.load(household.store, Config(method=request.param))


@pytest.fixture(scope="module")
def guests(readers):
    """15 s of each reader who is no member."""
    return [speech for name, (speech, _) in readers.items() if name not in MEMBERS.values()]


@pytest.fixture
def profiles_are_kept(monkeypatch):
    """Each array is enrolled once, however many households it joins."""
    profile, kept = Neural.profile, {}

    def once(method, recordings):
        if (key := (method.name, id(recordings[0][0]))) not in kept:
            kept[key] = profile(method, recordings), recordings
        return kept[key][0]

    monkeypatch.setattr(Neural, "profile", once)


def test_compact_fits_the_boards_allowance():
    network = builtin.shipped("compact")
    plan, widths = network.plan[1:], [len(layer.bias) for layer in network.layers]
    assert (plan["positions"] * plan["depth"] * widths).sum() < 200_000
    assert sum(layer.weights.size + layer.bias.size for layer in network.layers) < 115_000


@pytest.mark.parametrize("channel", ["wide", "narrow enrolment", "narrow test", "narrow", "room"])
@pytest.mark.parametrize("method", ["robust", "compact"])
@pytest.mark.usefixtures("profiles_are_kept")
def test_few_strangers_are_named_at_any_size_or_bandwidth(readers, room, method, channel):
    enrol, test = {
        "wide": (np.copy, np.copy),
        "narrow enrolment": (telephone, np.copy),
        "narrow test": (np.copy, telephone),
        "narrow": (telephone, telephone),
        "room": (room, room),
    }[channel]
    voices = {name: enrol(speech) for name, (speech, _) in readers.items()}
    heard = {name: [test(clip) for clip in clips] for name, (_, clips) in readers.items()}
    rng, shares = np.random.default_rng(0), {}
    for size in 1, 5, 20:
        named = []
        while len(named) < 500:
            members = rng.choice(list(heard), size, replace=False).tolist()
            model = fit({name: voices[name] for name in members}, method=method)
            clips = [clip for name in heard if name not in members for clip in heard[name]]
            named += [bool(answer(model, x).speaker) for x in clips[:: 3 if size < 20 else 2]]
        shares[size] = np.mean(named)
    assert max(shares.values()) <= 0.05, shares


@pytest.mark.parametrize("method", ["robust", "compact"])
def test_answers_at_a_confidence_of_0_9_are_right_nine_times_in_ten(readers, room, method):
    """All share one room. A confidence takes a guest to be as likely as a member."""
    names, sure, right = list(readers), [], []
    for members in names[:1], names[1:3], names[3:7], names[7:11]:
        model = fit({name: room(readers[name][0]) for name in members}, method=method)
        own = [(name, clip) for name in members for clip in readers[name][1]]
        others = [(None, readers[n][1][len(members)]) for n in names if n not in members]
        for trials in own, others:
            found = [(who, answer(model, room(clip))) for who, clip in trials]
            sure.append(np.mean([a.confidence >= 0.9 for _, a in found]))
            right.append(np.mean([a.confidence >= 0.9 and a.speaker == who for who, a in found]))
    assert np.mean(sure) > 0.25
    assert sum(right) >= 0.9 * sum(sure)


@pytest.mark.usefixtures("profiles_are_kept")
def test_a_looser_stranger_rate_names_more(readers):
    members = {name: readers[name][0] for name in list(readers)[:5]}
    clips = [clip for name in list(readers)[5:] for clip in readers[name][1]]
    models = [fit(members, stranger_rate=rate) for rate in (0.002, 0.2)]
    strict, loose = (np.mean([bool(answer(m, clip).speaker) for clip in clips]) for m in models)
    assert strict <= 0.01
    assert 0.05 <= loose <= 0.3


def test_a_change_of_voice_with_no_pause_ends_the_turn(model, household):
    ada, ben = (read(household.clips[name][0])[RATE // 2 :][: 4 * RATE] for name in ("Ada", "Ben"))
    samples = np.concatenate([ada, ben])
    turns = follow(model, samples, "turn")
    assert len(turns) == 2 or model.config.method == "compact"  # it also cuts some turns in two
    assert any(turn.end == pytest.approx(4, abs=0.5) for turn in turns)
    assert {turn.speaker for turn in turns if turn.start < 3.5} - {None} == {"Ada"}
    assert {turn.speaker for turn in turns if turn.end > 4.5} - {None} == {"Ben"}
    let_go = next(e.t for e in follow(model, samples, "identity") if e.t > 4 and e.speaker != "Ada")
    assert let_go < 4.8


@pytest.mark.parametrize("pause", [0, 0.4])
@pytest.mark.parametrize("guest_first", [True, False], ids=["before", "after"])
def test_a_guest_beside_a_member_does_not_get_the_name(
    model, household, guests, guest_first, pause
):
    """A turn that holds most of the guest's 4 s has no name, and the member's own keeps theirs."""
    guest_named, member_named = [], []

    def names(turns, start):
        return {t.speaker for t in turns if min(t.end, start + 4) - max(t.start, start) > 2}

    for number, guest in enumerate(guests[:18]):
        name = list(MEMBERS)[number % 3]
        member = read(household.clips[name][number // 3 % 3])[RATE // 2 :]
        first, second = (guest[RATE:], member) if guest_first else (member, guest[RATE:])
        parts = level(first[: 4 * RATE]), hiss(pause), level(second[: 4 * RATE])
        turns = follow(model, np.concatenate(parts), "turn")
        guest_named.append(name in names(turns, 0 if guest_first else 4 + pause))
        member_named.append(name in names(turns, 4 + pause if guest_first else 0))
    assert sum(guest_named) <= 1
    assert np.mean(member_named) > 0.5


def test_a_guest_who_talks_for_minutes_is_not_named(model, shared):
    folders = sorted((shared / "corpus/test/speech").iterdir())
    named = []
    for folder in [folder for folder in folders if folder.name not in MEMBERS.values()][:4]:
        speech = np.concatenate([read(file) for file in sorted(folder.glob("*/*"))[:20]])
        turns = follow(model, np.resize(speech, 150 * RATE), "turn")
        assert sum(turn.end - turn.start for turn in turns) > 100
        named.append(sum(turn.end - turn.start for turn in turns if turn.speaker) / 150)
    assert np.mean(named) <= 0.025


@pytest.mark.parametrize("name", MEMBERS)
def test_a_command_wins_over_a_quieter_television_around_it(model, household, name):
    """The television has nearly three times the speech, and its voice is never the answer."""
    command, television = read(household.clips[name][0]), read(household.stranger[0])
    other = read(household.clips["Ben" if name == "Ada" else "Ada"][1])

    def speaker(loud, quiet):
        around = level(quiet[RATE // 2 :][: 4 * RATE], -15)
        loud = level(loud[RATE // 2 :][: 3 * RATE])
        return answer(model, np.concatenate([around, hiss(0.3), loud, hiss(0.3), around])).speaker

    allowed = {name, None} if model.config.method == "compact" else {name}  # it names fewer
    assert {speaker(command, television), speaker(command, other)} <= allowed
    assert speaker(television, command) is None


def test_a_member_who_says_the_least_does_not_lend_guests_a_name(model, household, guests):
    named = []
    for name, clips in household.clips.items():
        member = level(read(clips[0])[RATE // 2 :][: 3 * RATE])
        for guest in guests[:10]:
            mix = np.concatenate([level(guest[: 6 * RATE]), hiss(0.5), member])
            alone = answer(model, guest[: 6 * RATE]).scores[name]
            named.append(alone < -1 and answer(model, mix).speaker == name)
    assert not any(named)


def test_a_near_tie_is_unknown_and_does_not_flicker(household):
    ada = read(household.enrolment["Ada"])
    twins = fit({"Ada": ada, "twin": ada[800:], "Ben": read(household.enrolment["Ben"])})
    for clip in household.clips["Ada"]:
        assert {event.speaker for event in follow(twins, read(clip), "identity")} == {None}


def test_a_longer_enrolment_attracts_no_more_strangers(shared, readers):
    folder = shared / "corpus/test/speech"
    raised = []  # in LLRs
    for name in list(readers)[:6]:
        speech = np.concatenate([read(file) for file in sorted((folder / name).glob("*/*"))[:12]])
        clips = [readers[other][1][0] for other in readers if other != name]
        short, long = (fit({name: speech[: seconds * RATE]}) for seconds in (8, 90))
        raised += [answer(long, x).scores[name] - answer(short, x).scores[name] for x in clips]
    assert np.mean(raised) < 0.5


def test_voices_enrolled_as_strangers_are_never_named(store, readers, tmp_path, household):
    loose = Config(stranger_rate=0.5)
    before = Model.load(store, loose)
    others = [name for name in readers if name not in MEMBERS.values()]
    named = {n: sum(bool(answer(before, clip).speaker) for clip in readers[n][1]) for n in others}
    television = sorted(named, key=named.get)[-3:]
    assert all(named[name] >= 2 for name in television)
    soundfile.write(tmp_path / "tv.wav", np.concatenate([readers[n][0] for n in television]), RATE)
    store.enroll(None, [tmp_path / "tv.wav"])
    after = Model.load(store, loose)
    assert not any(answer(after, clip).speaker for n in television for clip in readers[n][1])
    member = answer(after, read(household.clips["Ada"][0]))
    assert (member.speaker, list(member.scores)) == ("Ada", ["Ada", "Ben", "Cleo"])


def test_noise_and_music_are_seldom_speech_and_name_nobody(shared, model):
    files = [*(shared / "corpus/test/noise").iterdir(), *(shared / "corpus/test/music").iterdir()]
    sounds = [read(file)[: 5 * RATE] for file in files]
    taken = sum(builtin.speech_seconds((sound, RATE)) for sound in sounds)
    assert taken < 0.06 * sum(map(len, sounds)) / RATE
    assert not any(event.speaker for sound in sounds for event in follow(model, sound, "identity"))


@pytest.mark.parametrize("pattern", ["music/*", "noise/dog*", "noise/rooster*"])
def test_music_and_animals_make_no_turn(shared, model, pattern):
    files = sorted((shared / "corpus/test").glob(pattern))
    assert files
    turns = {file.stem: follow(model, read(file)[: 10 * RATE], "turn") for file in files}
    assert not any(turn.speaker for found in turns.values() for turn in found)
    assert {name for name, found in turns.items() if found} <= TAKEN_FOR_SPEECH


def test_speech_is_found_through_noise(shared, household):
    speech = read(household.enrolment["Ben"])
    noise = np.resize(read(min((shared / "corpus/test/noise").glob("rain*"))), len(speech))
    noisy = speech + noise * speech.std() / noise.std() * 10 ** (-10 / 20)
    clean, found = (builtin.detector().speech_ticks((x, RATE)) for x in (speech, noisy))
    assert found[clean].mean() > 0.8
