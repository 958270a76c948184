"""The exported C: on this machine under the sanitizers, and on an emulated Cortex-M4F."""

import dataclasses
import shutil
import stat
import subprocess
from functools import partial

import boards
import numpy as np
import pytest
import soundfile
from boards import same
from conftest import invoke, need

from firmware_sim import boards as profiles
from firmware_sim import budget, export, lowering
from firmware_sim.cortex import costs, emulator
from firmware_sim.program import DELAY
from firmware_sim.trace import trace
from rtspk.config import Config, Features
from rtspk.errors import InputError
from rtspk.identifier import Identifier


@pytest.fixture(scope="module")
def talks(household):
    return [boards.conversation(household, room) for room in (False, True)]


@pytest.mark.parametrize(("method", "seconds"), [("compact", 60), ("fuzzy", None), ("knn", 20)])
def test_the_c_gives_the_hosts_events(household, talks, method, seconds):
    run = partial(boards.run, boards.built(household, method))
    model, statuses = boards.load(household, method), set()
    for talk in [*talks, boards.roll_call(household)]:
        samples = boards.pcm(talk, model, seconds)[:-3]
        same(run(samples.tobytes() + b"x"), expected := boards.identities(model, samples))
        statuses |= {event.status for event in expected}
    assert statuses == {"known", "unknown", "silence"}
    assert run(b"") == run(bytes(32000)) == []


@pytest.mark.parametrize("method", ["compact", "fuzzy"])
def test_a_whole_utterance_gets_the_hosts_answer(household, talks, method):
    example, model = boards.built(household, method), boards.load(household, method)
    identifier = Identifier(model, rate := model.method.front_end().rate)
    ada, ben, _ = np.array_split(boards.pcm(boards.roll_call(household), model), 3)
    utterances = [ada[: rate + n * rate // 64] for n in range(4)]  # they end all over a tick
    utterances += [np.r_[ada // 8, ben], np.r_[ada, ben // 8], ada[:1000], ada[:0], ada * 0]
    utterances += [np.r_[ada, ben, ada // 2], np.r_[ben[: len(ben) // 2], ada]]
    utterances += [boards.pcm(talk, model, 12) for talk in talks]
    utterances.append(boards.pcm(soundfile.read(household.stranger[0])[0], model))
    statuses = set()
    for samples in utterances:
        (answer,), host = boards.run(example, samples, "--answer"), identifier.identify(samples)
        assert (answer["status"], answer["speaker"]) == (host.status, host.speaker)
        assert answer["scores"] == pytest.approx(host.scores, abs=0.01)
        assert answer["confidence"] == pytest.approx(host.confidence, abs=0.01)
        statuses.add(host.status)
    assert statuses == {"known", "unknown", "silence"}


def test_an_answer_that_is_due_when_the_audio_ends_is_printed(household, talks):
    model, run = (
        boards.load(household, "compact"),
        partial(boards.run, boards.built(household, "compact")),
    )
    program, samples = lowering.lower(model), boards.pcm(talks[0], model, 8)
    due = round(boards.identities(model, samples)[0].t * program.rate)
    for end in range(due - 1, due + (DELAY + 1) * program["hop"], program["hop"] // 2):
        same(run(samples[:end].tobytes()), boards.identities(model, samples[:end]))


def test_a_stranger_who_is_enrolled_is_never_named(household, tmp_path):
    model = boards.load(household, "compact")
    model = dataclasses.replace(model, names=["Ada", "Ben"], rules=model.rules._replace(members=2))
    export.write(lowering.lower(model), tmp_path)
    samples = boards.pcm(boards.roll_call(household), model)
    same(
        events := boards.run(boards.built(household, "compact"), samples, tmp_path / "voices.bin"),
        boards.identities(model, samples),
    )
    assert {event["speaker"] for event in events} == {"Ada", "Ben", None}


def test_any_name_stays_a_string(household, tmp_path):
    names = ['"}; */ #error ??/ %s%n $rate \\', "Zoë\n\x1b[0m\x007 李\u2028🎤", "null"]
    model = dataclasses.replace(boards.load(household, "compact"), names=names)
    export.write(lowering.lower(model), tmp_path)
    events = boards.run(boards.build(tmp_path), boards.pcm(boards.roll_call(household), model))
    assert {event["speaker"] for event in events} == {*names, None}


def test_it_needs_no_heap_and_its_constants_are_read_only(household, tmp_path):
    need(shutil.which("cc"), "a C compiler")
    export.write(lowering.lower(boards.load(household, "compact")), tmp_path)
    subprocess.run(
        ["cc", "-c", "-fno-pic", "-fno-stack-protector", "rtspk.c"], cwd=tmp_path, check=True
    )
    symbols = [
        line.split()[-2:]
        for line in subprocess.check_output(["nm", tmp_path / "rtspk.o"], text=True).splitlines()
    ]
    assert {kind.upper() for kind, _ in symbols} == {"T", "R", "U"}
    assert {name for kind, name in symbols if kind == "U"} <= {
        "expf",
        "sqrtf",
        "memcpy",
        "memset",
        "memmove",
        "strcmp",
        "strlen",
    }


def test_its_tables_can_be_put_in_ram(household, tmp_path):
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    export.write(program := lowering.lower(boards.load(household, "fuzzy")), tmp_path)
    command = f"arm-none-eabi-gcc {emulator.FLAGS} -DRTSPK_TABLES_IN_RAM -c rtspk.c"
    done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    symbols = subprocess.check_output(["arm-none-eabi-nm", tmp_path / "rtspk.o"], text=True)
    assert all(f" d {name}\n" in symbols for name in program.tables)


def test_a_second_export_keeps_what_the_user_wrote(household, tmp_path):
    program = lowering.lower(boards.load(household, "fuzzy"))
    export.write(program, tmp_path)
    for name in ("rtspk_model.h", "voices.bin"):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    (tmp_path / "example.c").write_text("mine")
    assert len(export.write(program, tmp_path)) == 4
    (tmp_path / "voices.bin").write_text("mine")
    with pytest.raises(InputError, match="voices.bin is not from"):
        export.write(program, tmp_path)
    (tmp_path / "rtspk.c").write_text("mine")
    with pytest.raises(InputError, match="rtspk.c is not from"):
        export.write(program, tmp_path)
    with pytest.raises(InputError, match="is a file"):
        export.write(program, tmp_path / "rtspk.c")
    assert (tmp_path / "example.c").read_text() == (tmp_path / "rtspk.c").read_text() == "mine"


@pytest.mark.parametrize("flags", [("--method", "gmm"), ("--verifier", "model.onnx")])
def test_a_method_that_cannot_be_exported_says_so(household, flags, tmp_path):
    done = invoke("export", tmp_path / "c", "--store", household.store.path, *flags)
    assert done.exit_code == 2 and "cannot be exported" in done.stderr
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("features", [Features("mfcc"), Features(frame=320), Features(rasta=True)])
def test_so_do_features(features):
    with pytest.raises(InputError, match="cannot be exported"):
        lowering.check(Config(method="fuzzy", features=features))


@pytest.mark.parametrize(
    ("name", "operands", "before", "cycles"),
    [
        ("adds", "r0, #1", ("", ""), 1),
        ("ldr.w", "r0, [r1]", ("", ""), 2),
        ("vmul.f32", "s0, s1, s2", ("vadd.f32", "s0, s1, s2"), 1),
        ("vmul.f32", "s0, s1, s2", ("vadd.f32", "s2, s1, s2"), 2),
        ("vfma.f32", "s0, s1, s2", ("", ""), 3),
        ("vdiv.f32", "s0, s1, s2", ("", ""), 14),
        ("push", "{r4, r5, lr}", ("", ""), 4),
        ("vpush", "{d8-d10}", ("", ""), 7),
        ("vldmia", "r3!, {s15}", ("", ""), 2),
    ],
)
def test_cortex_timing(name, operands, before, cycles):
    assert emulator.cycles(name, operands, before) == cycles


def test_the_cortex_m4f_gives_the_hosts_events(household, talks):
    """tests/test_builds.py does this for `compact`, in QEMU."""
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    model = boards.load(household, "fuzzy")
    program, samples = lowering.lower(model), boards.pcm(talks[0], model, 15)
    chip, changes = emulator.Emulator(program, samples, counting=False), [(0, -2)]
    for done in range(program["hop"], len(samples) + 1, program["hop"]):
        chip.step()
        if chip.read("shown")[0] != changes[-1][1]:
            changes.append(((done - DELAY * program["hop"]) / program.rate, chip.read("shown")[0]))
    answers = [*((name, "known") for name in model.names), (None, "silence"), (None, "unknown")]
    decided = (done - DELAY * program["hop"]) / program.rate
    events = boards.identities(model, samples)
    expected = [(e.t, (e.speaker, e.status)) for e in events if e.t <= decided]
    assert [(t, answers[shown]) for t, shown in changes[1:]] == expected != []


@pytest.mark.parametrize("method", ["compact", "fuzzy", "knn-condensed"])
def test_the_cortex_budget_is_what_executed_code_takes(household, method):
    """If this fails after a change to the C, run benchmarks/cortex_costs.py."""
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    model = boards.load(household, method)
    program = lowering.stressed(lowering.lower(model))
    samples = budget.probe(program)
    chip = emulator.Emulator(program, samples)
    steps = [chip.step() for _ in range(len(samples) // program["hop"])]
    executed = max(cycles.sum() for cycles in budget.worst_calls(program, steps))
    assert budget.budget(model, profiles.load("rp2350")).cycles == pytest.approx(executed, rel=0.03)
    assert chip.code_bytes <= 1.1 * costs.measured()["code_bytes"]
    assert chip.stack_bytes <= 1.1 * costs.measured()["stack_bytes"]


def test_a_trace_on_a_cortex_board(household, talks):
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    model, board = boards.load(household, "fuzzy"), profiles.load("stm32f4")
    traced = trace(model, board, boards.pcm(talks[0], model, 3))
    assert traced.feature_error < 2e-5 and traced.frames_agree >= 0.995
    assert traced.cycles == pytest.approx(budget.budget(model, board).cycles, rel=0.1)
