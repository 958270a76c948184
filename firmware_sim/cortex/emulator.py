"""Builds the exported C for a Cortex-M4F, runs it in Unicorn, and counts its cycles."""

import importlib.util
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from firmware_sim import export
from firmware_sim.program import Program
from rtspk.errors import RtspkError

FLAGS = "-std=c99 -O2 -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
FLAGS += " -Wall -Wextra -Werror -Wdouble-promotion"
_LINK = "-nostartfiles --specs=nano.specs -Wl,-e,rtspk_push,-Ttext=0x1000,-Tdata=0x20000000"
_RAM, _STACK, _SAMPLES, _STATE = 0x20000000, 0x20004000, 0x20004000, 0x20005000
_RETURN = 0x100  # where a call from outside returns to
_TAKEN = 2  # more cycles for a branch that is taken
_CYCLES = {  # of the instructions that take more than one; lists of registers take one more each
    r"vdiv|vsqrt": 14, r"[su]div": 12, r"vn?ml[as]|vfn?m[as]|ldrd|strd": 3,
    r"v?ldr|v?str|ml[as]|tb[bh]": 2,
}  # fmt: skip


def available() -> bool:
    return bool(shutil.which("arm-none-eabi-gcc") and importlib.util.find_spec("unicorn"))


def cycles(name: str, operands: str, before: tuple[str, str] = ("", "")) -> int:
    """The cycles of one instruction, as objdump prints it, after the instruction `before`."""
    registers = set(
        re.findall(r"\bs\d+", operands.partition(",")[2] if "str" not in name else operands)
    )
    late = re.match(r"v(add|sub|n?mul|n?ml|fn?m|div|sqrt|cvt)", before[0])
    stall = bool(late and before[1].partition(",")[0] in registers)  # its result is a cycle late
    if re.match(r"v?(ldm|stm|push|pop)", name):
        listed = re.findall(r"([a-z]+)(\d*)(?:-[a-z](\d+))?", operands.partition("{")[2])
        sizes = [(int(b) - int(a) + 1 if b else 1) * (1 + (bank == "d")) for bank, a, b in listed]
        return 1 + sum(sizes)
    return stall + next((n for pattern, n in _CYCLES.items() if re.match(pattern, name)), 1)


class Emulator:
    """One stream. Without `counting` it is far faster, and `step` gives no cycles."""

    late, lost = False, 0  # nothing here keeps time, and DMA takes the samples

    def __init__(self, program: Program, samples: np.ndarray, counting: bool = True) -> None:
        if not available():
            raise RtspkError(
                "running Cortex-M code needs `pip install unicorn`, and arm-none-eabi-gcc "
                "(on Debian, the packages gcc-arm-none-eabi and libnewlib-arm-none-eabi)"
            )
        import unicorn
        from unicorn import arm_const

        self.program, self._samples, self._arm = program, samples.astype("<i2"), arm_const
        code, data, listing = _build(program)
        self.code_bytes = len(code) + len(data) - program.constant_bytes
        self._read_listing(listing)
        self._cpu = cpu = unicorn.Uc(
            unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS
        )
        cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        cpu.mem_map(0, (len(code) + 0x2000) & ~0xFFF, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(_RAM, _STATE - _RAM + (program.state_bytes + 0x1000 & ~0xFFF))
        cpu.mem_write(0x1000, code)
        cpu.mem_write(_RAM, data)
        cpu.mem_write(_STACK - 0x1000, b"\xa5" * 0x1000)
        self._blocks: list[tuple[int, int]] = []
        if counting:
            cpu.hook_add(
                unicorn.UC_HOOK_BLOCK, lambda _, at, size, log: log((at, size)), self._blocks.append
            )
        self._call("rtspk_init")

    def step(self) -> list[int]:
        """Take a half-frame. Returns the cycles of taking it, and then of each call."""
        hop = self.program["hop"]
        self._cpu.mem_write(_SAMPLES, self._samples[:hop].tobytes())
        self._samples = self._samples[hop:]
        self._call("rtspk_push")
        if not self._blocks:
            return []
        start, size = np.array(self._blocks).T
        cost = self._before[(start + size) // 2] - self._before[start // 2]
        cost += _TAKEN * (start + size != np.roll(start, -1))
        outside = (start < self._push[0]) | (start >= self._push[1])
        calls = np.cumsum(outside & ~np.roll(outside, 1))
        return np.bincount(np.maximum(calls - 1, 0), cost).astype(int).tolist()

    def read(self, name: str) -> np.ndarray:
        """A buffer or a variable."""
        at = _STATE
        variables = self.program.variables.items()
        words = {n: np.array([x], "f4" if isinstance(x, float) else "i4") for n, x in variables}
        for field, like in (self.program.buffers | words).items():
            if field == name:
                return np.frombuffer(self._cpu.mem_read(at, like.nbytes), like.dtype)
            at += like.nbytes
        raise KeyError(name)

    @property
    def stack_bytes(self) -> int:
        """The deepest that the stack has been."""
        return len(self._cpu.mem_read(_STACK - 0x1000, 0x1000).lstrip(b"\xa5"))

    def _call(self, function: str) -> None:
        arm: Any = self._arm
        self._blocks.clear()
        for register, value in (
            ("R0", _STATE),
            ("R1", _SAMPLES),
            ("SP", _STACK),
            ("LR", _RETURN | 1),
        ):
            self._cpu.reg_write(getattr(arm, f"UC_ARM_REG_{register}"), value)
        self._cpu.emu_start(self._functions[function] | 1, _RETURN)

    def _read_listing(self, listing: str) -> None:
        found = re.findall(r"^(\w+) <(.+)>:", listing, re.MULTILINE)
        self._functions = {name: int(address, 16) for address, name in found}
        push = self._functions["rtspk_push"]
        self._push = push, min(at for at in self._functions.values() if at > push)
        lines = re.findall(r"^ +(\w+):\t(\S+)[ \t]*([^@\n]*)", listing, re.MULTILINE)
        each = np.zeros(int(lines[-1][0], 16) // 2 + 4, int)
        for (address, name, operands), before in zip(lines, [("", "", ""), *lines], strict=False):
            each[int(address, 16) // 2 + 1] = cycles(name, operands, before[1:])
        self._before = np.cumsum(each)  # the cycles of all instructions before each halfword


def _build(program: Program) -> tuple[bytes, bytes, str]:
    """The contents of flash and of RAM, and the disassembly."""
    with tempfile.TemporaryDirectory() as work:

        def tool(command: str) -> str:
            done = subprocess.run(
                f"arm-none-eabi-{command}".split(), cwd=work, capture_output=True, text=True
            )
            if done.returncode:
                raise RtspkError(f"arm-none-eabi-{command.split()[0]} failed: {done.stderr[:500]}")
            return done.stdout

        export.write(program, Path(work))
        tool(f"gcc {FLAGS} {_LINK} rtspk.c -lm -o elf")
        tool("objcopy -O binary -j .text -j .rodata elf code")
        tool("objcopy -O binary -j .data elf data")
        listing = tool("objdump -d --no-show-raw-insn elf")
        return Path(work, "code").read_bytes(), Path(work, "data").read_bytes(), listing
