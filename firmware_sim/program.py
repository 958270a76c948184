"""A pipeline as every board runs it: constants, arrays, and the kernels to call in each half-frame.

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
    """Every value is an int32 or a float32."""

    method: str
    names: list[str]
    rate: int
    constants: dict[str, Number] = field(default_factory=dict)
    variables: dict[str, Number] = field(default_factory=dict)  # with their first values
    tables: dict[str, np.ndarray] = field(default_factory=dict)  # never written, so they suit flash
    buffers: dict[str, np.ndarray] = field(default_factory=dict)
    phases: list[list[Call]] = field(default_factory=lambda: [[] for _ in range(PHASES)])
    stages: list[str] = field(default_factory=lambda: ["sampling"])

    def table(self, name: str, values: ArrayLike) -> Place:
        values = np.ravel(values)
        real = values.dtype.kind == "f"
        self.tables[name] = values.clip(-FAR, FAR).astype("f4") if real else values.astype("i4")
        return Place(name)

    def buffer(self, name: str, size: int, fill: Number = 0.0) -> Place:
        self.buffers[name] = np.full(
            size, fill, np.float32 if isinstance(fill, float) else np.int32
        )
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
        return int(self.constants[name])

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
    def state_bytes(self) -> int:
        """The size of the C's `rtspk_state`."""
        return 4 * (sum(map(len, self.buffers.values())) + len(self.variables) + self["frame"] + 2)
