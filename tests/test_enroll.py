import contextlib
import os
import pty
import shutil
import signal
import subprocess

import live
import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, RTSPK, contents, invoke, need

from rtspk import config
from rtspk.errors import InputError
from rtspk.identifier import Identifier, Model
from rtspk.scoring import channels
from rtspk.store import Store, archive


@pytest.fixture
def empty(tmp_path):
    return Store(tmp_path / "new")


def enroll(store, *words):
    return invoke("enroll", *words, "--store", store.path)


def counts(store):
    return {voice.name: len(voice.recordings) for voice in store.voices()}


def test_several_people_under_one_name_get_a_warning(empty, household):
    ada = household.enrolment["Ada"], *household.clips["Ada"]
    assert "more than one person" not in enroll(empty, "Ada", *ada).stderr
    assert "more than one person" in enroll(empty, "Ada", household.enrolment["Ben"]).stderr


@pytest.mark.parametrize("people", [2, 4, 5])
@pytest.mark.parametrize("first", [0, 10])
def test_one_recording_of_several_people_gets_a_warning(empty, readers, tmp_path, first, people):
    voices = [speech for speech, _ in readers.values()][first : first + people]
    turns = [speech[start * 16000 :][:64000] for start in (0, 4) for speech in voices]
    soundfile.write(tmp_path / "all.wav", np.concatenate([x / x.std() / 20 for x in turns]), 16000)
    result = enroll(empty, "Ada", tmp_path / "all.wav")
    assert result.exit_code == 0 and "more than one person" in result.stderr


def test_one_voice_under_the_only_two_names_gets_a_warning(empty, household):
    assert "sounds much like" not in enroll(empty, "Ben", household.enrolment["Ben"]).stderr
    result = enroll(empty, "Dan", *household.clips["Ben"])
    assert result.exit_code == 0 and "Dan sounds much like Ben" in result.stderr


def too_poor(speech, rng):
    """Muffled and noisy, with a harsh denoiser and a telephone's codec."""
    heard = soxr.resample(soxr.resample(speech, 16000, 2500), 2500, 16000)
    heard = channels.denoise(heard + rng.normal(0, heard.std() / 2, len(heard)), 10, 0.02, 1)
    return channels.telephone(heard / abs(heard).max() / 2, "GSM610")


def test_a_microphone_that_is_too_poor_gets_a_warning_and_a_good_one_none(
    empty, household, tmp_path
):
    heard = too_poor(soundfile.read(household.enrolment["Ben"])[0], np.random.default_rng(0))
    soundfile.write(tmp_path / "poor.wav", heard, 16000)
    result = enroll(empty, "Ben", tmp_path / "poor.wav")
    assert result.exit_code == 0
    assert "Ben's microphone hides too much" in result.stderr and "speak closer" in result.stderr
    for name in "Ada", "Cleo":
        assert "warning" not in enroll(empty, name, household.enrolment[name]).stderr


def test_a_name_with_an_unquoted_space_enrols_nobody(empty):
    result = enroll(empty, "Ada", "Lovelace", DEMO / "Ada.flac")
    assert result.exit_code == 2 and '"Ada Lovelace"' in result.stderr
    assert counts(empty) == {}


def write_clips(folder, samples, seconds, number):
    folder.mkdir(exist_ok=True)
    size = round(seconds * 16000)
    for i in range(number):
        soundfile.write(folder / f"{i:02}.wav", samples[i * size :][:size], 16000)
    return folder


@pytest.mark.parametrize(("seconds", "number"), [(1.5, 12), (0.4, 50)], ids=["commands", "words"])
def test_short_clips_count_together(store, household, tmp_path, seconds, number):
    store.remove("Ben")
    samples = soundfile.read(household.enrolment["Ben"])[0]
    clips = write_clips(tmp_path / "clips", samples, seconds, number)
    result = enroll(store, "Ben", clips)
    assert result.exit_code == 0 and "Ben: added 1 recording" in result.stdout
    assert store.voices()[-1].seconds > 10
    answers = invoke("identify", *household.clips["Ben"], "--store", store.path).stdout
    assert answers.count(": Ben (") == 3
    result = enroll(store, "Ben", *sorted(clips.iterdir())[::-2])
    assert result.exit_code == 0 and "Ben: nothing new" in result.stdout


def test_only_the_new_clips_of_a_folder_are_added(empty, speech, tmp_path):
    for number in (4, 8):
        enroll(empty, "Ada", write_clips(tmp_path / "a", speech["Ada"], 1.5, number))
    recordings = empty.voices()[0].recordings
    assert [r.source for r in recordings] == ["00.wav and 3 more", "04.wav and 3 more"]
    empty.file(recordings[0]).write_text("damaged")
    assert enroll(empty, "Ada", tmp_path / "a").exit_code == 0
    assert [len(empty.read(r)[0]) for r in empty.voices()[0].recordings] == [96000] * 2


def test_clips_of_any_rate_and_level_count_together_and_can_be_exported(empty, speech, tmp_path):
    clips = []
    for i, clip in enumerate(np.split(speech["Ada"], 8)):
        rate = (8000, 16000, 48000)[i % 3]
        clips.append(tmp_path / f"{i}.wav")
        soundfile.write(clips[-1], soxr.resample(clip, 16000, rate) * 9 ** (i - 3), rate, "FLOAT")
    (recording,) = empty.enroll("Ada", clips)
    assert recording.seconds > 8 and empty.enroll("Ada", clips[::-1]) == []
    archive.export(empty, tmp_path / "a.zip")
    assert archive.restore(Store(tmp_path / "copy"), tmp_path / "a.zip") == empty.voices()


def test_silence_sneezes_and_one_word_over_and_over_are_refused(empty, shared, speech):
    sneezes = sorted((shared / "corpus/test/noise").glob("*sneeze*"))
    for clips in ([np.zeros(16000)] * 50, sneezes[:1], sneezes, [speech["Ada"][:24000]] * 50):
        with pytest.raises(InputError, match="silent|no speech|too short"):
            empty.enroll("Ada", clips, rate=16000)
    assert not empty.path.exists()


def test_bad_recordings_are_named_and_good_ones_kept(empty, speech, tmp_path):
    made = {"short": speech["Ada"][:32000], "mute": np.zeros(80000)}
    made |= {"loud": (20 * speech["Ada"]).clip(-1, 1), "good": speech["Ada"]}
    for name, samples in made.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, 16000)
    result = enroll(empty, "Ada", *(tmp_path / f"{name}.wav" for name in made))
    assert (result.exit_code, counts(empty)) == (0, {"Ada": 2})
    assert result.stdout.startswith("Ada: added 2 recordings;")
    for note in ("short.wav: too short", "mute.wav: it is silent", "loud.wav: it is clipped"):
        assert note in result.stderr
    assert "good.wav" not in result.stderr
    assert "Ada: nothing new" in enroll(empty, "Ada", tmp_path / "good.wav").stdout

    assert enroll(empty, "Ben", tmp_path / "short.wav").exit_code == 2
    result = enroll(empty, "Cleo", tmp_path / "absent.wav", DEMO / "Ben.flac")
    assert result.exit_code == 2 and "absent.wav" in result.stderr
    assert counts(empty) == {"Ada": 2, "Cleo": 1}


def test_a_folder_of_people_with_stray_files(empty, tmp_path):
    people = tmp_path / "people"
    for path in ("Zoë Q/day 1/A.FLAC", "Ben/b.flac", ".git/c.flac", "__MACOSX/Ben/b.flac"):
        (people / path).parent.mkdir(parents=True)
        shutil.copy(DEMO / ("Ben.flac" if "Ben" in path else "Ada.flac"), people / path)
    (people / "notes").mkdir()
    shutil.copy(DEMO / "Ada.flac", people / "loose.flac")
    for path in ("README", "Ben/._b.flac", "Ben/b.txt", "notes/plan.txt"):
        (people / path).write_text("stray")
    result = enroll(empty, "--from", people)
    assert (result.exit_code, counts(empty)) == (0, {"Ben": 1, "Zoë Q": 1})
    assert "loose.flac is in no speaker's subfolder" in result.stderr
    assert "notes holds no audio" in result.stderr and "sounds much like" not in result.stderr


def test_a_voice_much_like_another_is_reported(store, household):
    result = enroll(store, "Dan", *household.clips["Ben"])
    assert result.exit_code == 0 and "Dan sounds much like Ben" in result.stderr
    assert "sounds" not in enroll(store, "Eli", *household.stranger).stderr
    assert "sounds" not in enroll(store, "Ada", *household.clips["Ada"]).stderr


def test_a_voice_enrolled_as_a_stranger_is_never_named(empty, household):
    assert enroll(empty, "--stranger", household.enrolment["Ada"]).exit_code == 0
    enroll(empty, "Cleo", household.enrolment["Cleo"])
    identifier = Identifier(empty)
    identifier.push(soundfile.read(household.clips["Ada"][0])[0])
    answer = identifier.answer()
    assert (answer.status, list(answer.scores)) == ("unknown", ["Cleo"])


@pytest.mark.parametrize("method", ["robust", "knn"])
def test_enrolling_leaves_the_cache_warm(empty, method, monkeypatch):
    enroll(empty, "Ada", DEMO / "Ada.flac", "--method", method)
    monkeypatch.delattr(Store, "read")
    assert Model.load(empty, config.load(method=method)).names == ["Ada"]


@pytest.mark.parametrize(
    "words",
    [
        [],
        [DEMO / "Ada.flac"],
        ["x" * 65, DEMO / "Ada.flac"],
        ["Ada", "--from", DEMO],
        ["--from", DEMO],
        ["Ada", DEMO / "Ada.flac", "--device", "USB"],
        ["Ada", DEMO / "Ada.flac", "--method", "best"],
        ["Ada", DEMO / "Ada.flac", "--verifier", DEMO / "absent.onnx"],
        ["Ada", DEMO / "Ada.flac", "--verifier", DEMO / "Ben.flac"],
    ],
)
def test_a_wrong_call_never_touches_the_store(empty, words):
    assert enroll(empty, *words).exit_code == 2
    assert not empty.path.exists()


@pytest.fixture
def recorder(empty):
    """`enroll` at a terminal, with a virtual microphone. Yields once it offers the text."""
    need(live.HAS_PULSE, "PulseAudio and PortAudio")
    pulse, (screen, terminal) = live.Pulse(), pty.openpty()
    process = subprocess.Popen(
        [*RTSPK, "enroll", "Ben", "--device", "vmic", "--store", empty.path],
        stdin=terminal, stdout=terminal, stderr=terminal,
        env=os.environ | pulse.env | {"TERM": "xterm"},
    )  # fmt: skip
    os.close(terminal)

    def shown(until=None):
        text = b""
        with contextlib.suppress(OSError):  # the terminal has closed
            while not (until and until in text):
                text += os.read(screen, 9999)
        return text.decode(errors="replace")

    try:
        assert "Read this aloud" in shown(b"fresh bread")
        yield pulse, process, shown
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        pulse.close()


def test_enrolling_from_the_microphone(recorder, empty, household, tmp_path):
    pulse, process, shown = recorder
    talk = [household.enrolment["Ben"], *household.clips["Ben"][1:]]
    soundfile.write(tmp_path / "a.wav", np.concatenate([soundfile.read(f)[0] for f in talk]), 16000)
    pulse.play(tmp_path / "a.wav")
    screen = shown()
    assert process.wait() == 0
    assert "Level" in screen and " of 15 s" in screen and "Ben: added 1 recording" in screen
    assert 15 <= empty.voices()[0].seconds < 16.5
    assert (
        "Ben"
        in invoke("identify", household.clips["Ben"][0], "--store", empty.path).stdout.split(": ")[
            -1
        ]
    )


def test_ctrl_c_while_recording_keeps_nothing(recorder, empty):
    _, process, shown = recorder
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in shown()
    assert process.wait() == 1 and contents(empty.path) == {}


def test_a_microphone_that_is_too_poor_names_no_guest(empty, household):
    rng = np.random.default_rng(0)
    empty.enroll("Ben", too_poor(soundfile.read(household.enrolment["Ben"])[0], rng), rate=16000)
    guests = [*household.stranger, *household.clips["Ada"], *household.clips["Cleo"]]
    answers = [Identifier(empty).identify(too_poor(soundfile.read(x)[0], rng)) for x in guests]
    assert {answer.speaker for answer in answers} == {None}
