"""The assembly kernels against the host, and `rtspk budget`."""

import dataclasses
import json

import boards
import msgspec
import numpy as np
import pytest
import soundfile
from conftest import invoke, need, rtspk
from hypothesis import given
from hypothesis import strategies as st

from firmware_sim import boards as profiles
from firmware_sim import lowering
from firmware_sim.budget import budget
from firmware_sim.c31.firmware import Firmware
from firmware_sim.cortex import emulator
from firmware_sim.program import DELAY
from firmware_sim.trace import trace
from rtspk import config
from rtspk.config import Features
from rtspk.encoders import builtin, network
from rtspk.errors import InputError
from rtspk.identifier import Identifier, Model
from rtspk.scoring.neural import Neural

DS1102 = profiles.load("ds1102")


@pytest.fixture(scope="module")
def talk(household):
    return boards.conversation(household)


@pytest.fixture(scope="module")
def crowd(household):
    """A function that gives `compact` with the household's voices repeated to any number."""
    trio = boards.load(household, "compact")
    voices = [Model.profile(household.store, trio.method, v) for v in household.store.voices()]

    def model(count):
        arrays = trio.method.combine([voices[n % 3] for n in range(count)], count)
        names, rules = list(map(str, range(count))), trio.rules._replace(members=count)
        return dataclasses.replace(trio, names=names, arrays=arrays, rules=rules)

    return model


@pytest.mark.parametrize(("method", "seconds"), [("fuzzy", 30), ("knn", 8), ("compact", 8)])
def test_the_c31_agrees_with_the_host_within_its_budget(household, talk, method, seconds):
    model = boards.load(household, method)
    samples = boards.pcm(talk, model, seconds)
    traced, promised = trace(model, DS1102, samples), budget(model, DS1102)
    assert len({event.status for event in boards.identities(model, samples)}) > 1
    assert traced.feature_error < 2e-5
    assert traced.frames_agree >= 0.995 and traced.identity_agrees >= 0.995
    assert traced.missed_deadlines == traced.lost_samples == 0
    assert 0.9 * promised.cycles < traced.cycles < 1.002 * promised.cycles
    assert promised.fits and promised.mean_cycles < promised.cycles == sum(promised.stages.values())


@pytest.mark.parametrize("room", [False, True])
@pytest.mark.parametrize("method", ["fuzzy", "compact"])
def test_the_c31s_tracker_gives_the_hosts_events_from_its_evidence(household, method, room):
    model = boards.load(household, method)
    samples = boards.pcm(boards.conversation(household, room), model)
    p = lowering.lower(model, c31=True)
    p.phases = [[call for call in phase if call.stage == "tracker"] for phase in p.phases]
    chip, shown = Firmware(p, samples, 20e6), [-2]
    machine, front, matcher = (
        chip.machine,
        model.method.front_end(),
        model.method.matcher(model.arrays),
    )
    evidence = machine.words(machine.symbols["evidence"])[0]
    chip.step()

    def run(half_frames):
        for _ in range(half_frames):
            chip.step()
            shown.append(chip.read("shown")[0])

    run(next(call.delay for call in p.calls(4) if call.kernel == "gather"))
    for rows in front.blocks((samples / np.float32(2**15), p.rate)):
        matcher.weigh(front, rows)
        for row, speech in zip(matcher.evidence[:rows], front.speech, strict=False):
            machine.write(evidence, np.r_[row[: p["shape"]], row[matcher.shape :][:3], 1])
            machine.write(machine.symbols["speech"], int(speech))
            run(4 // front.rows)
    run(DELAY)
    answers = [*model.names, "silence", "unknown"]
    changes = [
        (round(0.016 * (i + 2 - DELAY), 3), answers[shown[i + 1]])
        for i in np.flatnonzero(np.diff(shown))
    ]
    events = Identifier(model, p.rate).push(samples)
    assert changes == [
        (round(e.t, 3), e.speaker or e.status) for e in events if e.type == "identity"
    ]


@pytest.mark.parametrize(("frame", "count"), [(128, 2), (512, 20), (1024, 31)])
def test_other_features(household, talk, frame, count):
    radii = tuple(np.linspace(0.5, 2, count).tolist())
    features = Features(frame=frame, coefficients=tuple(range(count)), radii=radii)
    model = boards.load(household, "knn-fcm", features=features)
    traced = trace(model, DS1102, boards.pcm(talk, model, 4))
    assert traced.feature_error < 2e-5 and traced.frames_agree >= 0.995


@pytest.mark.parametrize("method", ["fuzzy", "compact"])
def test_silence_and_the_loudest_sound(household, method):
    square = np.tile(np.repeat(np.array([32767, -32768], np.int16), 37), 100)
    samples = np.concatenate([np.zeros(4000, np.int16), square, np.full(4000, -32768, np.int16)])
    traced = trace(boards.load(household, method), DS1102, samples)
    assert traced.feature_error < 2e-3 and traced.identity_agrees == 1


def network_of(shapes, crowd):
    random, layers, height, width = np.random.default_rng(0), [], 64, 2
    model = crowd(1)
    shapes = [(*shape, True) for shape in shapes]
    last = [(1, 64, 1, 1, 96, False), (2, 1, 1, 2, 1, False)]  # and so on, for each of `Outputs`
    last += [(1, 1, 1, 1, width, False) for width in (32, 32, 64)]
    for n, (taps, tall, stride, dilation, channels, relu) in enumerate(shapes + last):
        size = (taps, min(tall, height), width, channels)
        weights = random.normal(0, np.prod(size[:3]) ** -0.5, size).astype("f4")
        weights = np.multiply(*network.integers(weights))
        layers.append(
            network.Layer(weights, random.normal(size=channels), n, stride, dilation, relu)
        )
        height, width = (height - size[1]) // stride + 1, channels
    method = Neural("compact", {"compact": builtin.build(layers)})
    return dataclasses.replace(model, method=method), random.integers(-9000, 9000, 256 * 9, "i2")


@given(
    shapes=st.lists(
        st.tuples(*[st.integers(1, most) for most in (3, 6, 3, 3, 20)]),
        min_size=1,
        max_size=3,
    )
)
def test_a_network_of_any_shape_needs_no_new_assembly(crowd, shapes):
    model, samples = network_of(shapes, crowd)
    fast = msgspec.structs.replace(DS1102, megahertz=400, ram_kb=4096)
    assert trace(model, fast, samples).feature_error < 2e-5


def test_nor_any_new_c(crowd):
    """With odd numbers of positions and channels, and a layer too deep for all 16 bits."""
    need(emulator.available(), "arm-none-eabi-gcc and unicorn")
    model, samples = network_of([(3, 5, 3, 2, 7), (1, 2, 1, 1, 161), (3, 6, 2, 3, 18)], crowd)
    assert trace(model, profiles.load("stm32f4"), samples).feature_error < 5e-4


def test_fuzzy_with_75_rules_takes_about_4_percent(household):
    model = boards.load(household, "fuzzy")
    paper = {name: array[model.arrays["owners"] >= 0] for name, array in model.arrays.items()}
    assert len(paper["owners"]) == 75
    cost = budget(dataclasses.replace(model, arrays=paper), DS1102)
    assert cost.cycles - cost.stages["tracker"] <= 0.037 * 320_000  # the paper's own pipeline
    assert cost.cycles <= 0.04 * 320_000
    assert budget(model, DS1102).cycles <= 0.08 * 320_000


def test_compact_with_five_speakers_fits_every_board(crowd):
    model = crowd(5)
    dsp, stm32, rp2350 = (budget(model, profiles.load(n)) for n in ("ds1102", "stm32f4", "rp2350"))
    assert dsp.fits and dsp.cycles <= 0.55 * 320_000 and dsp.memory_bytes <= 4 * 128 * 1024
    assert stm32.fits and stm32.cycles <= 0.15 * 168e6 * 0.016
    assert stm32.memory_bytes <= 31.25 * 1024  # which leaves stack to finish an enrolment in 32 KB
    assert stm32.flash_bytes <= 192 * 1024
    assert rp2350.fits and rp2350.memory_bytes == stm32.memory_bytes + stm32.flash_bytes
    small = msgspec.structs.replace(DS1102, ram_kb=dsp.memory_bytes // 1024 + 40)
    most = budget(model, small).speakers_that_fit  # rough, as buffers leave the chip when they grow
    assert budget(crowd(most - 1), small).fits
    over = budget(crowd(most + 2), small)
    assert not over.fits and f"keep at most {over.speakers_that_fit}" in over.advice[0]


def test_a_huge_model_is_judged_from_a_part_of_it(crowd):
    model = crowd(400)
    result = budget(model, profiles.load("stm32f4"))
    assert result.extrapolated and not result.fits
    assert result.flash_bytes == pytest.approx(lowering.lower(model).constant_bytes, rel=0.02)


def test_a_slow_board_misses_deadlines(household, talk):
    model = boards.load(household, "fuzzy")
    samples = boards.pcm(talk, model, 5)
    worst = budget(model, DS1102).cycles
    clocks = [
        msgspec.structs.replace(DS1102, megahertz=40 * worst * x / 320_000) for x in (0.9, 1.05)
    ]
    assert [budget(model, board).fits for board in clocks] == [False, True]
    assert [trace(model, board, samples).missed_deadlines > 0 for board in clocks] == [True, False]


def test_every_kernel_has_its_constants(household):
    for method in ("fuzzy", "compact"):
        program = lowering.lower(boards.load(household, method), c31=True)
        symbols = Firmware(program, np.zeros(0), 20e6).machine.symbols
        assert set(program.constants | program.household | program.variables) <= {*symbols, "room"}


def test_the_command_shows_bars_and_a_trace(household):
    where = "--store", household.store.path, "--method", "fuzzy"
    shown = invoke("budget", *where, "--trace", household.clips["Ada"][0])
    assert shown.exit_code == 0, shown.stderr
    for words in ("spectrum", "#...", "of 320,000", "It fits", "hardware", "missed deadlines"):
        assert words in shown.stdout


def test_a_board_takes_robust_to_mean_compact(household, tmp_path):
    where = "--store", household.store.path
    judged = invoke("budget", *where, "--board", "stm32f4", "--json")
    exported = invoke("export", tmp_path, *where, "--method", "robust")
    assert json.loads(judged.stdout)["method"] == "compact"
    assert "`compact`" in (tmp_path / "rtspk.h").read_text()
    assert "a board runs compact" in judged.stderr and "a board runs compact" in exported.stderr
    assert invoke("export", tmp_path, *where, "--method", "compact").stderr == ""


def test_a_board_with_no_flash_is_told_how_to_keep_its_weights_in_ram(household):
    where = "--store", household.store.path, "--method", "fuzzy"
    assert "-DRTSPK_TABLES_IN_RAM" in invoke("budget", *where, "--board", "rp2350").stdout
    assert "-DRTSPK_TABLES_IN_RAM" not in invoke("budget", *where, "--board", "stm32f4").stdout


def test_a_core_with_no_simulator_gets_memory_alone(household):
    where = "--store", household.store.path, "--method", "compact", "--board", "esp32s3"
    shown, judged = invoke("budget", *where), invoke("budget", *where, "--json")
    assert (
        "flash" in shown.stdout and "no simulator" in shown.stdout and "16 ms" not in shown.stdout
    )
    result = json.loads(judged.stdout)
    assert (result["cycles"], result["mean_cycles"], result["stages"]) == (None, None, {})
    assert result["fits"] and result["memory_bytes"] and "no simulator" in judged.stderr
    traced = invoke("budget", *where, "--trace", household.clips["Ada"][0])
    assert traced.exit_code == 2 and "no simulator" in traced.stderr


def test_a_users_board_that_is_too_small(household, tmp_path):
    (tmp_path / "tiny.yaml").write_text("core: cortex-m4f\nmegahertz: 16\nram_kb: 8\nflash_kb: 64")
    done = rtspk(
        "budget", "--store", household.store.path, "--board", tmp_path / "tiny.yaml", "--json"
    )
    result = json.loads(done.stdout)
    assert done.returncode == 1 and result["board"] == "tiny" and result["fits"] is False
    assert result["cycles"] > result["budget_cycles"] == 256_000 and result["memory_bytes"] > 8192
    for words in (
        "--method fuzzy",
        "names far fewer",
        "docs/methods.md",
        "MHz",
        "KB of RAM",
        "KB of flash",
    ):
        assert words in done.stderr


def test_boards_cite_sources_and_users_can_add_one(monkeypatch, tmp_path):
    assert all(profiles.load(name).sources for name in profiles.known())
    monkeypatch.setattr(config, "default_file", lambda: tmp_path / "config.yaml")
    (tmp_path / "boards").mkdir()
    (tmp_path / "boards/later.yaml").write_text("core: c31\nmegahertz: 60\nram_kb: 512")
    assert profiles.load("later").budget_cycles == 480_000
    with pytest.raises(InputError, match="did you mean 'stm32f4'"):
        profiles.load("stm32")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Expected `object`"),
        ("core: z80\nmegahertz: 4\nram_kb: 64", "not one of"),
        ("core: c31\nmegahertz: 40", "ram_kb"),
        ("core: c31\nmegahertz: .nan\nram_kb: 1", "megahertz"),
        ("core: c31\nmegaherz: 40\nram_kb: 1", "did you mean 'megahertz'"),
        ("core: c31\nmegahertz: 40\nram_kb: 1\nflash_kb: 1", "runs from RAM"),
    ],
)
def test_a_wrong_board_file_is_explained(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        profiles.load(str(tmp_path / "mine.yaml"))


def test_a_recording_too_short_to_trace(household, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(10), 16000)
    done = invoke("budget", "--store", household.store.path, "--trace", tmp_path / "a.wav")
    assert done.exit_code == 2 and "too short" in done.stderr
