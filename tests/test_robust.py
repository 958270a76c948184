"""The default method's decisions, on real speech."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from rtspk.config import Config
from rtspk.identifier import Identifier, Model
from rtspk.papers import robust

RATE = 16000


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def telephone(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def answer(model, samples):
    identifier = Identifier(model)
    identifier.push(samples)
    return identifier.answer()


def follow(model, samples, kind):
    identifier = Identifier(model)
    return [e for e in identifier.push(samples) + identifier.flush() if e.type == kind]


def fit(voices, **settings):
    return Model.fit({name: [(x, RATE)] for name, x in voices.items()}, Config(**settings))


@pytest.fixture(scope="module")
def model(household):
    return Model.load(household.store, Config())


@pytest.fixture(scope="module")
def readers(shared):
    """For each reader of corpus/test: 15 s to enrol, and six other clips of 2 s."""
    found = {}
    for folder in sorted((shared / "corpus/test/speech").iterdir()):
        files = sorted(sorted(folder.iterdir())[0].iterdir())[:12]
        samples = np.concatenate([read(file) for file in files])
        starts = np.linspace(16 * RATE, len(samples) - 2 * RATE, 6).astype(int)
        found[folder.name] = samples[: 15 * RATE], [samples[k : k + 2 * RATE] for k in starts]
    return found


def test_a_slice_of_the_yardstick(shared, tmp_path):
    """These two households are harder than the mean. The bounds are just under what they get."""
    command = [sys.executable, shared / "yardstick/yardstick.py", "--households", "2", "--json"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "TMPDIR": str(tmp_path)}
    figures = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    for condition, eer, named in (("1s", 11.7, 57), ("2s", 9.5, 69), ("2s-room", 14, 43)):
        assert figures[condition]["eer"] <= eer
        assert figures[condition]["named_at_2pct"] >= named
        assert figures[condition]["strangers_named"] <= 3
    for condition, right in (("talk", 40), ("talk-room", 16)):
        assert figures[condition]["right_time"] >= right
        assert figures[condition]["wrong_time"] <= 4
    assert figures["non-speech"]["named"] <= 1


def test_it_fits_the_boards_allowance(model):
    plan = model.method.network.plan[1:]
    widths = [len(layer.bias) for layer in model.method.network.layers]
    assert (plan["positions"] * plan["depth"] * widths).sum() < 190_000
    assert sum(array.size for array in robust.shipped().values()) < 100_000


@pytest.mark.parametrize("channel", ["wide", "narrow enrolment", "narrow test", "narrow", "room"])
@pytest.mark.parametrize("size", [1, 5, 20])
def test_few_strangers_are_named_at_any_size_or_bandwidth(shared, readers, channel, size):
    echo = read(shared / "corpus/test/rooms/old_home_living_room.flac")
    echo = echo[abs(echo).argmax() :][:RATE]

    def room(x):
        return signal.oaconvolve(x, echo)[: len(x)]

    enrol, test = {
        "wide": (np.copy, np.copy),
        "narrow enrolment": (telephone, np.copy),
        "narrow test": (np.copy, telephone),
        "narrow": (telephone, telephone),
        "room": (room, room),
    }[channel]
    method = robust.Robust(Config())
    profiles = {name: method.profile([(enrol(x), RATE)]) for name, (x, _) in readers.items()}
    heard = {name: [test(clip) for clip in clips] for name, (_, clips) in readers.items()}
    rng, named = np.random.default_rng(0), []
    while len(named) < 500:
        members = rng.choice(list(heard), size, replace=False).tolist()
        model = Model(Config(), method, members, method.combine([profiles[m] for m in members]))
        clips = [clip for name in heard if name not in members for clip in heard[name]]
        named += [answer(model, clip).speaker is not None for clip in clips[:: 1 + (size < 20)]]
    assert np.mean(named) <= 0.05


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
    first, second = follow(model, samples, "turn")
    assert (first.speaker, second.speaker) == ("Ada", "Ben")
    assert first.end == pytest.approx(4, abs=0.5)
    let_go = next(e.t for e in follow(model, samples, "identity") if e.t > 4 and e.speaker != "Ada")
    assert let_go < 4.8


def test_a_near_tie_is_unknown_and_does_not_flicker(household):
    ada = read(household.enrolment["Ada"])
    twins = fit({"Ada": ada, "twin": ada[800:], "Ben": read(household.enrolment["Ben"])})
    for clip in household.clips["Ada"]:
        assert {event.speaker for event in follow(twins, read(clip), "identity")} == {None}


def test_a_longer_enrolment_attracts_no_more_strangers(shared, readers):
    folder = shared / "corpus/test/speech"
    raised = []
    for name in list(readers)[:6]:
        speech = np.concatenate([read(file) for file in sorted((folder / name).glob("*/*"))[:12]])
        clips = [readers[other][1][0] for other in readers if other != name]
        short, long = (fit({name: speech[: seconds * RATE]}) for seconds in (8, 90))
        raised += [answer(long, x).scores[name] - answer(short, x).scores[name] for x in clips]
    assert np.mean(raised) < 0.15


def test_voices_enrolled_as_strangers_are_never_named(store, readers, tmp_path, household):
    loose = Config(stranger_rate=0.5)
    before = Model.load(store, loose)
    others = [name for name in readers if name not in ("1988", "2428", "6313")]
    named = {n: sum(bool(answer(before, clip).speaker) for clip in readers[n][1]) for n in others}
    television = sorted(named, key=named.get)[-3:]
    assert all(named[name] >= 3 for name in television)
    soundfile.write(tmp_path / "tv.wav", np.concatenate([readers[n][0] for n in television]), RATE)
    store.enroll(None, [tmp_path / "tv.wav"])
    after = Model.load(store, loose)
    assert not any(answer(after, clip).speaker for n in television for clip in readers[n][1])
    member = answer(after, read(household.clips["Ada"][0]))
    assert (member.speaker, list(member.scores)) == ("Ada", ["Ada", "Ben", "Cleo"])


def test_noise_and_music_are_seldom_speech(shared, model):
    files = [*(shared / "corpus/test/noise").iterdir(), *(shared / "corpus/test/music").iterdir()]
    sounds = [read(file)[: 5 * RATE] for file in files]
    taken = sum(len(model.method.speech((sound, RATE)).drift) * 512 for sound in sounds)
    assert taken < 0.06 * sum(map(len, sounds))
    assert not any(event.speaker for sound in sounds for event in follow(model, sound, "identity"))


def test_speech_is_found_through_noise(shared, model, household):
    speech = read(household.enrolment["Ben"])
    noise = np.resize(read(min((shared / "corpus/test/noise").glob("rain*"))), len(speech))
    noisy = speech + noise * speech.std() / noise.std() * 10 ** (-10 / 20)
    clean, found = (model.method.speech((x, RATE), pauses=True).drift != 0 for x in (speech, noisy))
    assert found[clean].mean() > 0.8
