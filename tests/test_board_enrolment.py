"""Voices that the exported C enrols and removes by itself, under the sanitizers."""

import dataclasses
import subprocess

import boards
import numpy as np
import pytest
from conftest import invoke
from scipy import signal

from firmware_sim import block, enrolment, lowering
from rtspk.config import Config
from rtspk.scoring import calibration, channels, profiles
from rtspk.scoring.homes import Household
from rtspk.scoring.neural import Neural, shipped_cohort

COMPACT = Neural("compact")


@pytest.fixture(scope="module")
def example(household):
    return boards.built(household, "compact")


@pytest.fixture(scope="module")
def takes(household):
    return {name: boards.read(path)[: 14 * 16000] for name, path in household.enrolment.items()}


def change(example, *arguments, samples=b""):
    """The exit code, and what it says on stderr."""
    done = subprocess.run([example, *arguments], input=bytes(samples), capture_output=True)
    return done.returncode, done.stderr


def enrol(example, path, takes):
    for name, take in takes.items():
        assert change(example, "--enroll", name, path, samples=take) == (0, b"")


def answer(example, path, samples):
    return boards.run(example, samples, "--answer", path)[0]


def heard(samples):
    """The shape of each step of speech, and the sum of their codebook statistics."""
    audio = samples / np.float32(2**15), 16000
    shapes = COMPACT.front_end().speech_rows(audio)
    return shapes, len(shapes) * COMPACT.embed(audio[0])[COMPACT.width :]


def profile(samples):
    shapes, statistics = heard(samples)
    count = len(shapes) // enrolment.PIECE
    pieces = shapes[: count * enrolment.PIECE].reshape(count, enrolment.PIECE, -1).mean(axis=1)
    found = {"own": profiles.unit(pieces).mean(axis=0), "codebook": statistics}
    found |= {"length": np.linalg.norm(pieces, axis=1).mean(), "brevity": 1 / count}
    return {name: np.array([value]) for name, value in found.items()}


def telephoned(samples):
    """As a telephone in a noisy place gives them."""
    noisy = samples + np.random.default_rng(0).normal(0, samples.std() / 4, len(samples))
    band = signal.sosfilt(signal.butter(4, (400, 3400), "bandpass", fs=16000, output="sos"), noisy)
    return (2**15 * channels.telephone(band / np.abs(band).max() / 2, "GSM610")).astype("<i2")


def test_its_scores_are_those_of_the_hosts_scorer_on_the_same_terms(
    household, example, takes, tmp_path
):
    takes = takes | {"Cleo": telephoned(takes["Cleo"])}  # which costs her a penalty
    for name, take in takes.items():
        take = np.pad(take, (0, 2048))  # so that the C has heard all that the host does
        assert change(example, "--enroll", name, tmp_path / "v", samples=take)[0] == 0
    voices = profiles.join([profile(np.pad(take, (0, 2048))) for take in takes.values()])
    cohort, scale = shipped_cohort("compact"), calibration.shipped(enrolment.CALIBRATION)
    p = lowering.lower(boards.load(household, "compact")).constants
    sound = np.linalg.norm((voices["own"] - cohort.centre)[:, p["sound_start"] :], axis=1)
    penalty = p["poor_slope"] * (sound * voices["length"] - p["poor_sound"]).clip(0)
    assert penalty[2] > 0 == penalty.min()

    random = np.random.default_rng(0)
    for path in [household.stranger[0], *(clips[0] for clips in household.clips.values())]:
        clip = boards.read(path)[random.integers(8000, 24000) :][:12000]  # too short to be cut
        shapes, statistics = heard(clip)
        test = profiles.unit(np.r_[shapes.sum(axis=0), statistics][None], COMPACT.width)
        seconds = np.array([0.032 * len(shapes)])
        trial = Household(voices, test, np.zeros((1, 3), bool), seconds, True)
        llrs = scale.llrs(cohort.trials(trial, COMPACT.parts))[0]
        llrs -= calibration.at(scale.gain, seconds) * penalty
        scores = answer(example, tmp_path / "v", clip)["scores"]
        assert scores == pytest.approx(dict(zip(takes, llrs, strict=True)), abs=0.03)

    head = np.frombuffer((tmp_path / "v").read_bytes(), block.HEAD, 1)[0]
    assert head["clip"] == pytest.approx(scale.threshold(Config().stranger_rate, 3))
    assert head["prior"] == pytest.approx(-np.log(3))


def test_a_stream_names_them_and_a_removal_leaves_no_trace(household, example, takes, tmp_path):
    two, three = tmp_path / "two", tmp_path / "three"
    enrol(example, three, takes)
    call = boards.pcm(boards.roll_call(household), boards.load(household, "compact"))
    assert {event["speaker"] for event in boards.run(example, call, three)} == {*takes, None}
    assert answer(example, three, boards.read(household.stranger[0]))["status"] == "unknown"

    assert change(example, "--remove", "Ben", three) == (0, b"")
    enrol(example, two, {name: takes[name] for name in ("Ada", "Cleo")})
    assert three.read_bytes() == two.read_bytes()


def test_it_adds_to_an_export_whose_voices_stay_as_they_were(household, example, takes, tmp_path):
    model, path = boards.load(household, "compact"), tmp_path / "voices.bin"
    model = dataclasses.replace(model, names=["Ada"])  # and Ben is an enrolled stranger
    path.write_bytes(exported := lowering.lower(model, [0, 1]).block)
    ada = answer(example, path, takes["Ada"][:48000])
    assert change(example, "--enroll", "Cleo", path, samples=takes["Cleo"])[0] == 0
    found = [answer(example, path, take[:48000]) for take in takes.values()]
    assert [x["speaker"] for x in found] == ["Ada", None, "Cleo"]
    assert found[0]["scores"]["Ada"] == pytest.approx(ada["scores"]["Ada"], abs=0.01)
    before, after = (np.frombuffer(x, block.HEAD, 1)[0] for x in (exported, path.read_bytes()))
    assert after["clip"][0] > before["clip"][0]  # two members give a guest two chances

    assert change(example, "--remove", "Cleo", path) == (0, b"")
    assert path.read_bytes()[block.HEAD.itemsize :] == exported[block.HEAD.itemsize :]


def test_an_export_of_nobody_enrols_as_any_other_does(example, takes, tmp_path):
    export = "export", tmp_path / "c", "--store", tmp_path / "empty"
    refused = invoke(*export, "--method", "fuzzy")
    assert refused.exit_code == 2 and "nobody is enrolled" in refused.stderr
    done = invoke(*export)
    assert done.exit_code == 0 and "nobody is enrolled" in done.stderr
    blank, path = boards.build(tmp_path / "c"), tmp_path / "c/voices.bin"
    (guest,) = boards.run(blank, takes["Ada"][:48000], "--answer")
    assert (guest["status"], guest["scores"]) == ("unknown", {})
    enrol(blank, path, {"Ada": takes["Ada"]})
    enrol(example, tmp_path / "other", {"Ada": takes["Ada"]})
    assert path.read_bytes() == (tmp_path / "other").read_bytes()


def test_silence_noise_and_a_few_words_enrol_nobody(example, takes, tmp_path):
    noise = np.random.default_rng(0).integers(-9000, 9000, 8 * 16000).astype("<i2")
    for samples in (b"", bytes(16 * 16000), noise, takes["Ada"][:48000]):
        code, said = change(example, "--enroll", "Ada", tmp_path / "v", samples=samples)
        assert code == 2 and b"too little speech" in said
    assert not (tmp_path / "v").exists()


def test_a_poor_microphone_is_told_of_and_names_no_guest(household, example, takes, tmp_path):
    code, said = change(
        example, "--enroll", "Ada", tmp_path / "v", samples=telephoned(takes["Ada"])
    )
    assert code == 0 and b"too poor" in said
    for take in (takes["Ben"], takes["Cleo"]):
        assert answer(example, tmp_path / "v", telephoned(take[:64000]))["status"] == "unknown"


def test_any_name_will_do(example, takes, tmp_path):
    take, path = takes["Ada"][: 8 * 16000], tmp_path / "v"
    names = ['"%s%n\\ Zoë\n李🎤', "--answer", "x" * 5000]
    for name in [*names, b"\xff\xc0"]:
        assert change(example, "--enroll", name, path, samples=take)[0] == 0
    done = subprocess.run([example, "--answer", path], input=take[:32000].tobytes(), stdout=-1)
    assert done.returncode == 0 and b'"\xff\xc0": ' in done.stdout
    assert change(example, "--remove", b"\xff\xc0", path) == (0, b"")
    assert [*answer(example, path, take[:32000])["scores"]] == names


def test_a_full_block_small_buffers_and_other_mistakes(household, takes):
    program = boards.built(household, "compact", boards.FIRMWARE / "changes.c")
    assert change(program, samples=takes["Ada"][: 8 * 16000]) == (0, b"")


def test_the_example_leaves_a_file_alone_if_it_cannot_change_it(household, example, tmp_path):
    (other := tmp_path / "other").write_bytes(b"mine")
    for program, arguments, words in [
        (example, ["--enroll", "Ada", other], b"not a block"),
        (example, ["--remove", "Ada", tmp_path / "missing"], b"cannot open"),
        (example, ["--remove", "Dan", example.with_name("voices.bin")], b"nobody has it"),
        (example, ["--enroll", "Ada"], b"usage"),
        (boards.built(household, "fuzzy"), ["--enroll", "Ada", other], b"compact"),
    ]:
        code, said = change(program, *arguments)
        assert code == 2 and words in said
    assert other.read_bytes() == b"mine"
