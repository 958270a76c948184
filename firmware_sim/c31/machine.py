"""A chip on a board: it decodes machine words, holds the memory, and runs the processor."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from firmware_sim.c31 import cpu, floats
from firmware_sim.c31.assembler import Image
from firmware_sim.c31.isa import FIELDS, FORMS, MODES, POP, PUSH
from rtspk.errors import RtspkError

_MASKS, _WORDS = np.array([(form.mask, form.word) for form in FORMS]).T
_GROUPS = dict.fromkeys([*range(8, 16), cpu.IR0, cpu.IR1, cpu.BK], 1) | {cpu.DP: 2, cpu.SP: 4}
_NONE = (cpu.NOTHING, 0, 0)


class Fault(RtspkError):
    """The program did something that the chip does not define, or the simulator does not know."""


class Machine:
    """`words` is the size of the board's memory, which starts at address 0."""

    def __init__(self, image: Image, words: int) -> None:
        self.symbols = image.symbols
        self.registers = np.zeros(cpu.RC + 1, np.int64)
        self._state = np.zeros(1, cpu.STATE)
        self.state = self._state.view(np.recarray)[0]
        # The converter, the chip's memory, the board's, and the bus's control register.
        self._memory = np.zeros(1 + cpu.CHIP_WORDS + words + 1, np.int32)
        self.write(cpu.BUS_CONTROL, cpu.BUS_AT_RESET)
        self._pipeline = np.full((5, 2), -1, np.int64)
        self._samples = np.zeros(0, np.int16)
        self.write(0, image.text)
        self.write(cpu.CHIP, image.data)
        self._instructions = np.zeros(len(image.text), cpu.INSTRUCTION)
        self._operands = np.zeros((len(image.text), 6), cpu.OPERAND)
        for address, word in enumerate(image.text):
            if decoded := _decode(word, address):
                self._instructions[address], self._operands[address] = decoded
        self.state.pc = image.text[0]  # the reset vector

    def words(self, address: int, count: int = 1) -> np.ndarray:
        """A view of memory."""
        if address == cpu.BUS_CONTROL:
            return self._memory[-1:]
        start = 1 + (address - cpu.CHIP if address >= cpu.CHIP else cpu.CHIP_WORDS + address)
        return self._memory[start : start + count]

    def read(self, address: int, count: int = 1) -> np.ndarray:
        return floats.decode(self.words(address, count))

    def write(self, address: int, values: ArrayLike) -> None:
        """Floats are converted to the chip's format."""
        values = np.ravel(values)
        values = floats.encode(values) if values.dtype.kind == "f" else values
        self.words(address, len(values))[:] = values.astype(np.int32)

    def listen(self, samples: np.ndarray, period: float) -> None:
        """Interrupt with the next sample every `period` cycles, and with zeros after the last."""
        self._samples = np.ascontiguousarray(samples, np.int16)
        self.state.period = round(1000 * period)
        self.state.due = 1000 * self.state.cycles + self.state.period

    def run(self, label: str, limit: int = 10**9) -> int:
        """Execute up to a label, and return the cycles that took, less those of interrupts."""
        state = self._state[0]
        began, handled = int(state["cycles"]), int(state["handled"])
        why = cpu.run(
            self._state, self._instructions, self._operands, self.registers, self._memory,
            self._pipeline, self._samples, self.symbols[label], began + limit,
        )  # fmt: skip
        if why != cpu.STOPPED:
            cause = {
                cpu.BAD_INSTRUCTION: "unknown instruction",
                cpu.BAD_ADDRESS: f"address {state['fault']:#x} is out of range",
                cpu.BAD_SLOT: "a branch in a delay slot or at the end of a repeat",
                cpu.TOO_LONG: f"{label} was not reached in {limit} cycles",
            }[why]
            raise Fault(f"{cause}, at {state['pc']:#x} in the simulated C31")
        return int(state["cycles"]) - began - (int(state["handled"]) - handled)


@functools.cache
def _decode(word: int, address: int) -> tuple[tuple[int, ...], list[tuple[int, ...]]] | None:
    """A row of `cpu.INSTRUCTION` and six of `cpu.OPERAND`, or None for a word we do not know."""
    matches = np.flatnonzero(word & _MASKS == _WORDS)
    if not len(matches):
        return None
    form = FORMS[matches[0]]
    here = address + (3 if form.delayed else 1)
    operands: list[tuple[int, ...]] = []
    moved, uses, reads, writes = [], 0, 0, 0
    for part in form.parts:
        for place, letter in enumerate(part.roles):
            found = _operand(letter, word, here)
            if not found:
                return None
            mode, register, value = found
            operands.append((*found, part.types[place == 2] == "f", 0, 0, 0))
            group = _GROUPS.get(register, 0)
            if mode < cpu.REGISTER or mode == cpu.DIRECT or letter == "a":
                uses |= group
                if mode < cpu.REGISTER and ("++" in MODES[mode] or "--" in MODES[mode]):
                    moved.append(register)
            elif place == 2:
                writes |= group
            elif register not in (cpu.IR0, cpu.IR1, cpu.BK, cpu.DP):  # these are read freely
                reads |= group
    if len(set(moved)) < len(moved):  # the chip does not define two moves of one register
        return None
    mode, register = operands[2][:2]
    flags = cpu.KEEP if mode == cpu.REGISTER and register > 7 else form.flags
    ops = form.parts[0].op, form.parts[-1].op
    instruction = (*ops, len(form.parts), form.when, flags, form.delayed, uses, reads, writes)
    return instruction, operands + [(*_NONE, 0, 0, 0, 0)] * (6 - len(operands))


def _operand(letter: str, word: int, here: int) -> tuple[int, int, int] | None:
    """A mode, a register and a value."""
    if letter in (PUSH, POP):
        return MODES.index("*++a(n)" if letter == PUSH else "*a--(n)"), cpu.SP, 1
    if letter == "-":
        return _NONE
    kind, shift, bits, base = FIELDS[letter]
    value = word >> shift & (1 << bits) - 1
    if kind == "register":
        return (cpu.REGISTER, base + value, 0) if value <= cpu.RC else None
    if kind == "indirect":
        mode, step = (value, 1) if bits == 8 else divmod(value, 256)
        return (mode >> 3, 8 + mode % 8, step) if mode >> 3 < len(MODES) else None
    if kind == "direct":
        return cpu.DIRECT, cpu.DP, value
    if kind == "float":
        value = int(floats.encode(floats.decode(value, 4, 11), 8, 31))
    elif kind != "unsigned":
        value = (value ^ 0x8000) - 0x8000 + here * (kind == "relative")
    return cpu.IMMEDIATE, 0, value
