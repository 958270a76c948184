"""What a model costs on a board, at its worst, and whether it fits."""

from collections.abc import Sequence

import msgspec
import numpy as np

from firmware_sim import lowering
from firmware_sim.boards import Board
from firmware_sim.c31.firmware import Firmware
from firmware_sim.cortex import costs
from firmware_sim.program import LOOP, PHASES, Program
from rtspk.identifier import Model
from rtspk.kernels.turns import LAGS, SHORTEST_CUT

_MOST_BYTES = 1_600_000  # of constants that are simulated; a larger model is judged from a part
_ANY_CLOCK = 20e6  # cycles do not depend on it, and at this rate no sample is lost
_TRY_FUZZY = "try --method fuzzy, which needs the least but names far fewer (see docs/methods.md)"


class Budget(msgspec.Struct):
    """Cycles are those of the worst half-frame. Memory is RAM.

    A core with no simulator gets no cycles and no stages, and is judged on memory alone.
    """

    board: str
    method: str
    speakers: int
    cycles: int | None
    budget_cycles: int
    mean_cycles: int | None  # while someone speaks
    stages: dict[str, int]
    memory_bytes: int
    budget_memory_bytes: int
    flash_bytes: int
    budget_flash_bytes: int
    fits: bool
    headroom: float  # the share that is left of whichever is scarcest
    speakers_that_fit: int
    extrapolated: bool
    advice: list[str]


def budget(model: Model, board: Board) -> Budget:
    """Every cost is linear in the number of voices, so two sizes give all the others."""
    c31, timed = board.core == "c31", board.core != "other"
    whole = lowering.lower(model, c31=c31)
    voices, speakers = whole["voices"], len(model.names)
    tried = max(1, min(voices, voices * _MOST_BYTES // whole.constant_bytes))
    sizes = [range(tried), [*range(tried), *[0] * 8]]
    cost, more = (_cost(lowering.lower(model, chosen, c31), board) for chosen in sizes)
    each = (more - cost) / 8
    cost = np.rint(cost + each * (voices - tried)).astype(int)

    def demands(cost: np.ndarray) -> np.ndarray:
        return np.array([*cost[:-2].reshape(PHASES, -1).sum(axis=1), *cost[-2:]])

    limits = np.array([*[board.budget_cycles] * PHASES, 1024 * board.ram_kb, 1024 * board.flash_kb])
    used, growth = demands(cost), demands(each)
    counted = slice(0 if timed else PHASES, None if board.flash_kb else -1)
    spare = np.floor((limits - used) / np.maximum(growth, 1e-3))[counted].min()
    worst = int(used[:PHASES].argmax())
    stages = cost[:-2].reshape(PHASES, -1)[worst].tolist()
    result = Budget(
        board=board.name,
        method=whole.method,
        speakers=speakers,
        cycles=int(used[worst]) if timed else None,
        budget_cycles=board.budget_cycles,
        mean_cycles=round(used[:PHASES].mean()) if timed else None,
        stages=dict(zip(whole.stages, stages, strict=True)) if timed else {},
        memory_bytes=int(used[-2]),
        budget_memory_bytes=int(limits[-2]),
        flash_bytes=int(used[-1]),
        budget_flash_bytes=int(limits[-1]),
        fits=bool(spare >= 0),
        headroom=round(float(1 - (used[counted] / limits[counted]).max()), 4),
        speakers_that_fit=max(0, speakers + int(spare)),
        extrapolated=tried < voices,
        advice=[],
    )
    return msgspec.structs.replace(result, advice=_advice(result, board))


def probe(program: Program) -> np.ndarray:
    """Enough samples for a stressed program to reach its worst, which hardly depends on them."""
    ticks = LAGS[-1] + SHORTEST_CUT + 2
    half_frames = program.warm_up + PHASES * ticks
    return np.random.default_rng(0).integers(-3000, 3000, half_frames * program["hop"], np.int16)


def worst_calls(program: Program, steps: Sequence[list[int]]) -> list[np.ndarray]:
    """For each half-frame of `LOOP`, the most cycles that sampling and each call ever took."""
    return [np.max(steps[program.warm_up + phase :: PHASES], axis=0) for phase in LOOP]


def _cost(program: Program, board: Board) -> np.ndarray:
    """The cycles of each stage in each half-frame of a tick; and then bytes of RAM and of flash."""
    calls = [program.calls(phase) for phase in LOOP]
    if board.core == "c31":
        samples = probe(program)
        firmware = Firmware(lowering.stressed(program), samples, _ANY_CLOCK)
        steps = [firmware.step() for _ in range(len(samples) // program["hop"])]
        cycles, memory = worst_calls(program, steps), [4 * firmware.words, 0]
    else:
        cycles = [
            np.array([costs.cycles(program, c, board.flash_wait) for c in phase]) for phase in calls
        ]
        measured = costs.measured()
        fixed = measured["code_bytes"] + program.constant_bytes
        ram = program.state_bytes + measured["stack_bytes"] + 4 * program["hop"]  # and a DMA buffer
        memory = [ram, fixed] if board.flash_kb else [ram + fixed, 0]
    stages = [
        sum(n for call, n in zip(phase, counts, strict=True) if call.stage == stage)
        for phase, counts in zip(calls, cycles, strict=True)
        for stage in program.stages
    ]
    return np.array(stages + memory, float)


def _advice(b: Budget, board: Board) -> list[str]:
    if b.fits:
        return []
    advice, needs = [], []
    if b.speakers_that_fit:
        advice.append(f"keep at most {b.speakers_that_fit} of the {b.speakers} speakers")
    if b.method != "fuzzy":
        advice.append(_TRY_FUZZY)
    if b.cycles and b.cycles > b.budget_cycles:
        needs.append(f"{np.ceil(board.megahertz * b.cycles / b.budget_cycles):.0f} MHz")
    if b.memory_bytes > b.budget_memory_bytes:
        needs.append(f"{-(-b.memory_bytes // 1024)} KB of RAM")
    if b.flash_bytes > b.budget_flash_bytes:
        needs.append(f"{-(-b.flash_bytes // 1024)} KB of flash")
    return [*advice, f"use a board with {' and '.join(needs)}"]
