"""Loads a program into a simulated C31, and runs it against the sampling clock."""

import functools
from importlib import resources

import numpy as np

from firmware_sim import tables
from firmware_sim.c31 import cpu, floats
from firmware_sim.c31.assembler import Image, assemble
from firmware_sim.c31.machine import Machine
from firmware_sim.program import LOOP, Number, Place, Program

_FILES = (
    "main", "maths", "spectrum", "neighbours", "network", "packed", "gate", "changes", "tracker",
)  # fmt: skip
_GUARD = 4  # free words on each side of an array
_BLOCK = cpu.CHIP_WORDS // 2


def source() -> str:
    folder = resources.files("firmware_sim.c31") / "kernels"
    return "\n".join((folder / f"{name}.asm").read_text() for name in _FILES)


@functools.cache
def image() -> Image:
    return assemble(source())


class Firmware:
    """The board has as much memory as the program needs, so that it can be judged against less."""

    def __init__(self, program: Program, samples: np.ndarray, cycles_a_second: float) -> None:
        self.program, self._done = program, 0
        self.late, self.lost = False, 0  # whether the last half-frame was; samples lost so far
        slopes, intercepts = tables.log_pieces()
        self._phases = [program.calls(phase) for phase in range(-program.warm_up, LOOP.stop)]
        length = sum(1 + len(call.arguments) for calls in self._phases for call in calls) + 2
        fixed = program.tables | {"slopes": slopes, "intercepts": intercepts}
        fixed["schedule"] = np.zeros(length, int)
        arrays = fixed | program.buffers | {"totals": np.zeros(program["hops"])}
        self._lay_out({name: len(array) for name, array in arrays.items()}, set(fixed))
        self.machine = machine = Machine(image(), self._end)
        words = program.constants | program.household | program.variables
        for name, value in (words | self._address).items():
            if name in machine.symbols:
                machine.write(machine.symbols[name], value)
        for name, array in (arrays | {"schedule": self._schedule()}).items():
            machine.write(self._address[name], array)
        machine.listen(samples, cycles_a_second / program.rate)
        machine.run("next")

    def step(self) -> list[int]:
        """Take a half-frame. Returns the cycles of sampling it, and then of each call."""
        machine, phase = self.machine, self._done - self.program.warm_up
        machine.run("arrived")
        cycles = [machine.run("next") for _ in self.program.calls(phase)]
        self._done += 1
        self.late = bool(machine.state.taken >= (self._done + 1) * self.program["hop"])
        self.lost = int(machine.state.lost)
        interrupt = machine.state.handled / machine.state.served
        cycles[0] += round(self.program["hop"] * interrupt)
        return cycles

    def read(self, name: str) -> np.ndarray:
        """A buffer or a variable."""
        if name in self.program.variables:
            like, address = np.ravel(self.program.variables[name]), self.machine.symbols[name]
        else:
            like, address = self.program.buffers[name], self._address[name]
        words = self.machine.words(address, len(like))
        return floats.decode(words) if like.dtype.kind == "f" else words.copy()

    def _lay_out(self, sizes: dict[str, int], fixed: set[str]) -> None:
        """Buffers go on the chip while there is room: the FFT's first, and then the smallest."""
        ring = self.program["frame"] + self.program["hop"]
        free = [
            [cpu.CHIP + len(image().data), cpu.CHIP + cpu.CHIP_WORDS],
            [len(image().text), cpu.CHIP],
        ]
        if ring < _BLOCK and len(image().data) + sizes["scratch"] + 2 * _GUARD <= _BLOCK:
            self._address = {"ring": cpu.CHIP + _BLOCK}  # a ring starts at a round address
            free.insert(1, [cpu.CHIP + _BLOCK + ring, free[0][1]])
            free[0][1] = cpu.CHIP + _BLOCK
        else:
            round_ = 1 << ring.bit_length()
            self._address = {"ring": -(-free[1][0] // round_) * round_}
            free[1][0] = self._address["ring"] + ring
        first = ("scratch", "bins") if "features" in sizes else ("scratch",)
        for name in sorted(sizes, key=lambda name: (name not in first, sizes[name])):
            size = sizes[name] + 2 * _GUARD
            room = next(r for r in free[-1 if name in fixed else 0 :] if r[0] + size <= r[1])
            self._address[name] = room[0] + _GUARD
            room[0] += size
        self._end = free[-1][0] + self.program["frame"]  # a pass of butterflies reads ahead
        self.words = self._end + cpu.CHIP_WORDS - sum(end - start for start, end in free[:-1])

    def _schedule(self) -> list[int]:
        def word(value: Number | Place) -> int:
            if isinstance(value, Place):
                return self._address[value.array] + value.offset
            return int(floats.encode(value)) if isinstance(value, float) else value

        symbols = image().symbols
        words: list[int] = []
        starts = []
        for calls in self._phases:
            starts.append(self._address["schedule"] + len(words))
            for call in calls:
                words += [symbols[call.kernel], *map(word, call.arguments)]
        return [*words, symbols["again"], starts[-len(LOOP)]]
