"""The exported C: on this machine under the sanitizers, and on an emulated Cortex-M4F."""

import dataclasses
import json
import shutil
import stat
import subprocess

import boards
import pytest
from conftest import need, rtspk

from firmware_sim import boards as profiles
from firmware_sim import budget, export, lowering
from firmware_sim.cortex import costs, emulator
from firmware_sim.program import DELAY
from firmware_sim.trace import trace
from rtspk.config import Config, Features
from rtspk.errors import InputError

STRICT = "-std=c99 -pedantic -Wall -Wextra -Werror -Wshadow -Wdouble-promotion -O1"
SANITIZE = "-fsanitize=address,undefined,float-divide-by-zero -fno-sanitize-recover=all"


@pytest.fixture(scope="module")
def talks(household):
    return [boards.conversation(household, room) for room in (False, True)]


def build(folder):
    """A function from samples to the example's events."""
    need(shutil.which("cc"), "a C compiler")
    command = f"cc {STRICT} {SANITIZE} example.c rtspk.c -lm -o example"
    subprocess.run(command.split(), cwd=folder, check=True)

    def run(samples):
        done = subprocess.run(folder / "example", input=bytes(samples), capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return [json.loads(line) for line in done.stdout.split(b"\n")[:-1]]

    return run


def same(events, expected):
    assert [(e["status"], e["speaker"]) for e in events] == [
        (e.status, e.speaker) for e in expected
    ]
    assert [e["t"] for e in events] == pytest.approx([e.t for e in expected], abs=1e-9)
    assert [e["confidence"] for e in events] == pytest.approx(
        [e.confidence for e in expected], abs=0.02
    )


@pytest.mark.parametrize(("method", "seconds"), [("compact", None), ("fuzzy", None), ("knn", 40)])
def test_the_c_gives_the_hosts_events(household, talks, method, seconds, tmp_path):
    done = rtspk("export", tmp_path, "--store", household.store.path, "--method", method)
    assert done.returncode == 0, done.stderr
    run, model, statuses = build(tmp_path), boards.load(household, method), set()
    for talk in [*talks, boards.roll_call(household)]:
        samples = boards.pcm(talk, model, seconds)[:-3]
        same(run(samples.tobytes() + b"x"), expected := boards.identities(model, samples))
        statuses |= {event.status for event in expected}
    assert statuses == {"known", "unknown", "silence"}
    assert run(b"") == run(bytes(32000)) == []


def test_an_answer_that_is_due_when_the_audio_ends_is_printed(household, talks, tmp_path):
    model = boards.load(household, "compact")
    export.write(program := lowering.lower(model), tmp_path)
    run, samples = build(tmp_path), boards.pcm(talks[0], model, 8)
    due = round(boards.identities(model, samples)[0].t * program.rate)
    for end in range(due - 1, due + (DELAY + 1) * program["hop"], program["hop"] // 2):
        same(run(samples[:end].tobytes()), boards.identities(model, samples[:end]))


def test_a_stranger_who_is_enrolled_is_never_named(household, tmp_path):
    model = boards.load(household, "compact")
    model = dataclasses.replace(model, names=["Ada", "Ben"], rules=model.rules._replace(members=2))
    export.write(lowering.lower(model), tmp_path)
    samples = boards.pcm(boards.roll_call(household), model)
    same(events := build(tmp_path)(samples.tobytes()), boards.identities(model, samples))
    assert {event["speaker"] for event in events} == {"Ada", "Ben", None}


def test_any_name_stays_a_string(household, tmp_path):
    names = ['"}; */ #error ??/ %s%n $rate \\', "Zoë\n\x1b[0m\x007 李\u2028🎤", "null"]
    model = dataclasses.replace(boards.load(household, "compact"), names=names)
    export.write(lowering.lower(model), tmp_path)
    events = build(tmp_path)(boards.pcm(boards.roll_call(household), model).tobytes())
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
        "logf",
        "sqrtf",
        "memcpy",
        "memset",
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
    assert stat.S_IMODE((tmp_path / "rtspk_model.h").stat().st_mode) == 0o600
    (tmp_path / "example.c").write_text("mine")
    assert len(export.write(program, tmp_path)) == 3
    (tmp_path / "rtspk.c").write_text("mine")
    with pytest.raises(InputError, match="rtspk.c is not from"):
        export.write(program, tmp_path)
    with pytest.raises(InputError, match="is a file"):
        export.write(program, tmp_path / "rtspk.c")
    assert (tmp_path / "example.c").read_text() == (tmp_path / "rtspk.c").read_text() == "mine"


@pytest.mark.parametrize("flags", [("--method", "gmm"), ("--verifier", "model.onnx")])
def test_a_method_that_cannot_be_exported_says_so(household, flags, tmp_path):
    done = rtspk("export", tmp_path / "c", "--store", household.store.path, *flags)
    assert done.returncode == 2 and "cannot be exported" in done.stderr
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


@pytest.mark.parametrize("method", ["compact", "fuzzy"])
def test_the_cortex_m4f_gives_the_hosts_events(household, talks, method):
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    model = boards.load(household, method)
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
