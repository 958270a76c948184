"""A pipeline as a board runs it: constants, arrays, and the kernels to call in each half-frame.

The C31's loader and the C export both read this, and their kernels have the same names.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PHASES = 4  # half-frames in a tick of the tracker
DELAY = 2  # half-frames by which an answer follows its tick, so that the work can be spread
LOOP = range(DELAY, DELAY + PHASES)  # the half-frames that repeat; earlier ones have less to do
FAR = 1e30  # stands for infinity, which the C31 lacks
Number = int | float


class Place(NamedTuple):
    array: str
    offset: int = 0

    def at(self, offset: int) -> "Place":
        return Place(self.array, self.offset + offset)


class Call(NamedTuple):
    stage: str
    kernel: str
    arguments: tuple[Number | Place, ...]
    delay: int = 0  # half-frames since the one whose audio it works on


@dataclass
class Program:
    """Every value is a word of 32 bits, except that the C keeps its samples in 16.

    A program for the C31 has the enrolled voices in its tables. One for the C has them in `block`.
    """

    method: str
    names: list[str]
    rate: int
    c31: bool
    block: bytes = b""
    constants: dict[str, Number] = field(default_factory=dict)
    household: dict[str, Number] = field(default_factory=dict)  # these depend on who is enrolled
    variables: dict[str, Number] = field(default_factory=dict)  # with their first values
    tables: dict[str, np.ndarray] = field(default_factory=dict)  # never written, so they suit flash
    buffers: dict[str, np.ndarray] = field(default_factory=dict)
    per_voice: dict[str, int] = field(default_factory=dict)  # words of a buffer that a voice takes
    phases: list[list[Call]] = field(default_factory=lambda: [[] for _ in range(PHASES)])
    stages: list[str] = field(default_factory=lambda: ["sampling"])

    def table(self, name: str, values: ArrayLike) -> Place:
        values = np.ravel(values)
        kind = values.dtype.kind
        self.tables[name] = (values.clip(-FAR, FAR) if kind == "f" else values).astype(f"{kind}4")
        return Place(name)

    def buffer(
        self, name: str, size: int, fill: Number | np.integer = 0.0, per_voice: int = 0
    ) -> Place:
        """`size` values, and `per_voice` more for each voice that the state has room for."""
        self.per_voice[name] = per_voice
        size += per_voice * self["room"]
        kind = fill.dtype if isinstance(fill, np.integer) else f"{np.asarray(fill).dtype.kind}4"
        self.buffers[name] = np.full(size, fill, kind)
        return Place(name)

    def call(
        self, when: slice, stage: str, kernel: str, *arguments: Number | Place, delay: int = 0
    ) -> None:
        """Add a call for some of a tick's half-frames, which runs `delay` half-frames later."""
        for phase in range(PHASES)[when]:
            self.phases[(phase + delay) % PHASES].append(Call(stage, kernel, arguments, delay))
        if stage not in self.stages:
            self.stages.append(stage)

    def __getitem__(self, name: str) -> int:
        return int(self.constants[name] if name in self.constants else self.household[name])

    @property
    def warm_up(self) -> int:
        """Half-frames that arrive before the one that completes the first frame."""
        return self["hops"] - 1

    def calls(self, phase: int) -> list[Call]:
        """All the work of a half-frame, counted from the one that completes the first frame.

        The work on older audio comes first, before newer audio overwrites what it needs.
        """
        due = [call for call in self.phases[phase % PHASES] if call.delay <= phase]
        return [Call("sampling", "take", ()), *sorted(due, key=lambda call: -call.delay)]

    @property
    def constant_bytes(self) -> int:
        return 4 * sum(map(len, self.tables.values())) + len(self.block)

    @property
    def state_bytes(self) -> int:
        """The size of the C's `rtspk_state` on a 32-bit core."""
        return sum(x.nbytes for x in self.buffers.values()) + 4 * (len(self.variables) + 1)
