"""The simulated chip, against TI's figures and against GNU as."""

import math
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import need
from hypothesis import given
from hypothesis import strategies as st

from firmware_sim.c31 import cpu, firmware, floats, isa
from firmware_sim.c31.assembler import AssemblyError, assemble
from firmware_sim.c31.machine import Fault, Machine

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
GNU_AS = CACHE / "rtspk-tools/tic4x-coff-as"
AR0, AR1, BOARD = 8, 9, 0x400
FLOATS = st.floats(2.0**-30, 2.0**30, width=32).flatmap(lambda x: st.sampled_from([x, -x]))


def machine(code):
    """AR0 and AR1 point into the chip, and AR2 and AR3 into the board. A `/` ends a line."""
    head = ".word start / .space 5 / .word handler / handler: retiu / start:"
    chip = Machine(assemble(f"{head} {code} / end: nop".replace(" / ", "\n")), 0x800)
    chip.registers[8:12] = cpu.CHIP + 0x100, cpu.CHIP + 0x500, BOARD, BOARD + 0x100
    chip.registers[[cpu.DP, cpu.SP, cpu.ST]] = 0x80, cpu.CHIP, cpu.CACHE
    chip.write(cpu.BUS_CONTROL, 0)
    return chip


def cycles(code):
    """Of a second run, which finds the code in the cache."""
    chip = machine(code)
    start = chip.state.pc
    chip.run("end")
    chip.state.pc, chip.state.stores = start, 0
    chip.state.cycles += 10
    return chip.run("end")


def compute(code, *values):
    """R0, after code that finds these floats in R0 and R1."""
    chip = machine(code)
    chip.registers[: len(values)] = floats.encode(values, 8, 31)
    chip.run("end")
    return float(floats.decode(chip.registers[0], 8, 31))


@pytest.mark.parametrize(
    ("word", "value", "bits"),
    [
        (0x80000000, 0, (8, 23)),
        (0x00000000, 1, (8, 23)),
        (0xFF800000, -1, (8, 23)),
        (0x01C00000, -3, (8, 23)),
        (0x7F7FFFFF, 3.4028234e38, (8, 23)),
        (0x81000000, 5.8774717e-39, (8, 23)),
        (0x81FFFFFF, -5.8774724e-39, (8, 23)),
        (0x7F800000, -3.4028236e38, (8, 23)),
        (0x8000, 0, (4, 11)),
        (0x77FF, 2.5594e2, (4, 11)),
        (0x9000, 7.8125e-3, (4, 11)),
        (0x9FFF, -7.8163e-3, (4, 11)),
        (0x7800, -2.56e2, (4, 11)),
    ],
)
def test_floats_have_the_manuals_values(word, value, bits):
    decoded = floats.decode(word, *bits)
    assert decoded == pytest.approx(value, rel=4e-8 if bits == (8, 23) else 2e-5, abs=0)
    assert floats.encode(decoded, *bits) % 2 ** (sum(bits) + 1) == word


@given(st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False))
def test_every_float32_has_a_word(x):
    assert floats.decode(floats.encode(x)) == x


@given(FLOATS, FLOATS)
def test_arithmetic_truncates_to_a_registers_32_bits(x, y):
    assert 0 <= x * y - compute("mpyf r1, r0", x, y) <= abs(x * y) * 2**-31
    for name, exact in (("addf", x + y), ("subf", x - y), ("subrf", y - x)):
        assert abs(exact - compute(f"{name} r1, r0", x, y)) <= max(abs(x), abs(y)) * 2**-29
    assert compute("negf r1, r0", x, y) == -y
    assert compute("fix r0, r2 / float r2, r0", x) == math.floor(x)


def test_memory_and_the_multiplier_take_24_bits_of_a_register():
    x = 1 + 2**-30
    assert compute("addf 1.0, r0", x) == 2 + 2**-30
    assert compute("stf r0, *ar0 / ldf *ar0, r0", x) == compute("mpyf 1.0, r0", x) == 1
    assert compute("stf r0, *ar0 / ldf *ar0, r0", -x) == -1 - 2**-23


def test_overflow_saturates_and_underflow_is_zero():
    assert compute("mpyf r0, r0", 1e30) == (2 - 2**-31) * 2.0**127
    assert compute("mpyf r1, r0", 1e30, -1e30) == -(2.0**128)
    assert compute("mpyf r0, r0", 1e-30) == 0


def test_an_integer_leaves_a_registers_exponent():
    assert compute("ldi 0, r0", 12.0) == 8


def test_a_pair_reads_before_it_writes():
    assert compute("stf r1, *ar0 / ldf *ar0, r0 || stf r0, *ar0 / addf *ar0, r0", 1, 2) == 3
    pair = "stf r1, *ar0 / ldf 0.0, r2 / mpyf3 *ar0, *ar0, r0 || addf3 r0, r2, r2"
    assert compute(f"{pair} / addf r2, r0", 1, 3) == 10


@pytest.mark.parametrize(
    ("operand", "addresses"),
    [
        ("*ar0", [0, 0, 0]),
        ("*+ar0(3)", [3, 3, 3]),
        ("*-ar0(ir1)", [-2, -2, -2]),
        ("*++ar0", [1, 2, 3]),
        ("*--ar0(ir0)", [-4, -8, -12]),
        ("*ar0++(5)", [0, 5, 10]),
        ("*ar0--", [0, -1, -2]),
        ("*ar0++(ir0)%", [0, 4, 2, 0]),
        ("*ar0--(1)%", [0, 5, 4]),
        ("*ar0++(ir0)b", [0, 4, 2, 6, 1, 5, 3, 7]),
    ],
)
def test_addressing_modes(operand, addresses):
    chip = machine(" / ".join([f"ldi {operand}, r0 / sti r0, *ar1++"] * len(addresses)))
    chip.registers[[cpu.IR0, cpu.IR1, cpu.BK]] = 4, 2, 6
    chip.write(chip.registers[AR0] - 16, np.arange(-16, 16))
    first = chip.registers[AR1]
    chip.run("end")
    assert chip.words(first, len(addresses)).tolist() == addresses


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("addf r1, r0", 1),
        ("mpyf3 *ar0, *ar1, r0 || addf3 r0, r2, r2", 1),
        ("br end / nop", 4),
        ("ldi 1, r0 / bz end", 1 + 4),
        ("call there / br end / there: retsu", 4 + 4 + 4),
        ("brd end / nop / nop / nop / nop", 1 + 3),
        ("rpts 9 / nop", 4 + 10),
        ("ldi 9, rc / rptb last / nop / last: nop", 1 + 4 + 20),
        ("ldi ar1, ar4 / ldi *ar4, r0", 2 + 2),  # written, then used to address
        ("ldi ar1, ar4 / nop / ldi *ar4, r0", 3 + 1),
        ("ldi ar1, ar4 / nop / nop / ldi *ar4, r0", 4),
        ("ldi 1, ir0 / ldi *ar0, r0", 2 + 2),  # one register holds up its whole group
        ("ldi 1, ir0 / ldi @0x9800, r0", 2),
        ("ldi ar1, r1 / ldi *ar0, r0", 2 + 1),  # read, then used to address
        ("ldi *ar0++, r0 / ldi *ar0, r0", 2),
        ("ldi *ar2, r0", 1),  # the board's memory
        ("sti r0, *ar2", 2),
        ("addf3 *ar2, *ar0, r0", 1),
        ("addf3 *ar2, *ar3, r0", 2),
        ("ldf *ar2, r0 || stf r1, *ar3", 3),
        ("stf r0, *ar0 / addf *ar1, r0", 2),  # a cycle has two data accesses
        ("stf r0, *ar0 / addf3 *ar0, *ar1, r0", 2 + 1),
    ],
)
def test_timing(code, expected):
    assert cycles(code) == expected


def test_a_fetch_that_misses_the_cache_shares_the_bus():
    assert machine("ldi *ar2, r0").run("end") == 2
    assert machine("rpts 9 / ldi *ar2, r0").run("end") == 4 + 2 + 9
    assert cycles(" / ".join(["ldi *ar2, r0"] * 50)) == 50
    assert cycles(" / ".join(["ldi *ar2, r0"] * 100)) == 200


def test_the_bus_waits_after_a_reset_until_it_is_told_not_to():
    chip = machine("ldi *ar2, r0")
    chip.write(cpu.BUS_CONTROL, cpu.BUS_AT_RESET)
    assert chip.run("end") == 2 * (1 + 7)  # the fetch and the read
    chip = Machine(firmware.image(), 0x800)
    assert chip.words(cpu.BUS_CONTROL) == cpu.BUS_AT_RESET
    chip.run("next")
    assert chip.words(cpu.BUS_CONTROL) == 0


def test_the_slots_of_a_delayed_branch_run():
    assert compute("brd end / addf 1.0, r0 / addf 2.0, r0 / addf 4.0, r0 / addf 8.0, r0", 0) == 7


@pytest.mark.parametrize(("repeat", "lost"), [("rptb last", 0), ("rpts rc", 9)])
def test_interrupts_are_charged_and_rpts_blocks_them(repeat, lost):
    chip = machine(f"ldi 1000, rc / {repeat} / last: nop / nop")
    chip.registers[cpu.IE], chip.registers[cpu.ST] = cpu.SAMPLE, cpu.ENABLE
    chip.listen(np.zeros(20), 100)
    assert chip.run("end") == 1 + 4 + 1001 + 1
    assert chip.state.lost == lost
    assert chip.state.handled == (chip.state.taken - lost) * (5 + 4) > 0


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (".word 0x11e30001", "unknown instruction"),  # ROL, which no kernel needs
        ("br 0x700", "unknown instruction"),
        ("addf3 *ar0++, *ar0--, r0", "unknown instruction"),
        ("ldi @0xa000, r0", "0x80a000 is out of range"),
        ("ldi 0x800, ar0 / sti r0, *ar0", "0x800 is out of range"),
        ("sti r0, @0x804c", "out of range"),
        ("ldi 0, sp / call end", "out of range"),
        ("brd end / br end / nop / nop", "delay slot"),
        ("br start", "not reached"),
    ],
)
def test_what_the_chip_does_not_define_is_a_fault(code, message):
    with pytest.raises(Fault, match=message):
        machine(code).run("end", 1000)


@pytest.mark.parametrize(
    "line",
    [
        "divf r0, r1",
        "addf r0, ar0",
        "ldi 40000, r0",
        "ldf 0.1, r0",
        "ldi *+ar0(256), r0",
        "addf3 *+ar0(2), r0, r0",
        "mpyf3 *ar0, *ar1, r4 || addf3 r0, r2, r2",
        "br nowhere",
    ],
)
def test_the_assembler_refuses_what_it_cannot_encode_exactly(line):
    with pytest.raises(AssemblyError):
        assemble(line)


def every_form():
    examples = {
        "register": "r1", "direct": "@0x1234", "signed": "-5", "unsigned": "5", "float": "-1.5",
        "relative": "top",
    }  # fmt: skip
    special = {"s": "r6", "t": "r5", "h": "r4", "k": "r7", "m": "r3", "a": "ar5", "j": "top"}
    special |= {"*": "*++ar3(7)", "x": "*ar1--(ir1)%", "y": "*+ar6(1)"}
    yield "top: nop"
    for form in isa.FORMS:
        operands = [
            [special.get(c) or examples[isa.FIELDS[c][0]] for c in p.fields] for p in form.parts
        ]
        pairs = zip(form.parts, operands, strict=True)
        yield "\n|| ".join(f" {part.name} {', '.join(texts)}" for part, texts in pairs)
        yield " nop\n" * 3
    for mode in isa.MODES:
        yield f" ldi {mode.replace('a', 'ar2').replace('n', '9')}, r0"


@pytest.mark.parametrize(
    "source", [firmware.source(), "\n".join(every_form())], ids=["kernels", "table"]
)
def test_gnu_as_gives_the_same_words(source, tmp_path):
    need(GNU_AS.exists(), "GNU as for the C31, which .ci/tic4x-as builds")
    (tmp_path / "a.s").write_text(source + "\n")
    subprocess.run([GNU_AS, "-m31", "--fatal-warnings", "a.s"], cwd=tmp_path, check=True)
    coff, image = (tmp_path / "a.out").read_bytes(), assemble(source, data_origin=0)
    for section, words in enumerate((image.text, image.data)):
        size, start = struct.unpack_from("<II", coff, 38 + 48 * section)
        assert np.frombuffer(coff, "<u4", size, start).tolist() == words
