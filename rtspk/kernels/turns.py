"""What the tracker keeps of a turn and reports of it, and arithmetic on its rows of sums."""

from typing import Any

import numpy as np

from rtspk.kernels.jit import inner
from rtspk.kernels.simd import LANES, fma, load, store, total

SILENCE, UNKNOWN = -2, -1  # answers; a voice's answer is its number
IDENTITY, TURN = 0, 1  # kinds of report
PAST = 32  # ticks of speech that are kept apart, so that a turn can be cut among them
WHOLE, RECENT, POOLED = PAST, PAST + 1, PAST + 2  # further rows of `sums`
HEARD = 16  # remembered voices, each with a row of `sums` for its direction and a column
ENDED, DIRECTIONS = POOLED + 1, POOLED + 2  # rows for the last turn, and the first of those
LAGS = (1, 2, 3, 4, 6, 8, 11, 14, 18, 24)  # ticks of speech ago that the voice may have changed
CUES = ("constant", "pause", "likeness", "brevity", "brief_likeness", "conflict", "support")

QUIET = 0.5  # seconds without speech before the answer is silence
SHORTEST = 0.2  # seconds of speech that make a turn, or can be named
PATIENCE = 1.2  # seconds of speech without a name before the answer is unknown
SHORTEST_CUT = 4  # ticks of speech that each side of a cut must have
USUAL_TURN = 64  # ticks; a turn that has lasted n times as long is n times less likely to end now
# The log odds from which two stretches of a conversation are one person's. A name asks for more
# than a number does, because a guest who is joined to a member gets that member's name.
SAME, ALIKE = 2.7, -1.0
CROWDING = 1.6  # n times the members need n to this power times the odds; perfect LLRs would need n
FAMILIAR = 8.0  # seconds of speech past which a voice is likelier than the others to speak next
LIFT = 1.0  # the most that a remembered voice adds to an LLR; an alike guest resembles both
LIKE = 1.0  # the LLR under which speech gives a voice no support
OPENING = 2.5  # seconds that a member may need to reach that
CALMING = 0.5  # by how much the odds of a change that was suspected fall in a tick
SURE = 6.0  # an LLR beyond this is no stronger a cue

STATE = np.dtype(
    [(name, "f4", 2) for name in ("gain", "offset", "clip", "live")]
    + [(name, "f4") for name in ("slack", "tie", "cut", "hide", "show", "pause", "period", "prior")]
    + [
        (name, "f4")
        for name in ("change", "doubt", "weight", "energy", "loudness", "loudest", "pooled")
    ]
    + [(name, "i8") for name in ("rows", "shape", "voices", "members", "reports", "turns")]
    + [(name, "i8") for name in ("now", "start", "end", "count", "ticks", "head", "ended")]
    + [("named", "i8"), ("shown", "i8")]  # the turn's answer, and the one last reported
    + [(name, "i8", PAST) for name in ("counts", "starts", "pauses")]  # of each past tick
    + [("energies", "f4", PAST)]
    + [(name, "i8") for name in ("heard", "guest", "shown_guest", "clock", "to_remember")]
    + [(name, "f4") for name in ("heard_prior", "heard_weight", "ended_seconds", "judged")]
    + [("remembers", "?"), ("expiry", "f8"), ("guests", "i8", HEARD)]
    + [(name, "f4", 2) for name in ("heard_gain", "heard_offset")]
    + [(name, "f4", HEARD) for name in ("heard_bias", "heard_extra", "heard_seconds", "matches")]
    + [(name, "f4", (len(LAGS), len(CUES))) for name in ("cues", "changes")],  # and their weights
    align=True,
)
REPORT = np.dtype(
    [(name, "i8") for name in ("kind", "answer", "now", "start", "end")]
    + [("confidence", "f8"), ("guest", "i8")]
)
# Rows of `voices`. Each remembered voice has a row of LLRs, and each report a row of scores.
# `LEAD` is the pooled speech that is likelier that voice's than a guest's, less the rest.
# `UNLIKE` is the seconds of the longest start of the turn that was not `LIKE` that voice.
BIAS, EXTRA, LEAD, UNLIKE, POSTERIOR, REMEMBERED, SCORES = *range(6), 5 + HEARD


@inner
def add(target: Any, row: int, source: Any, source_row: int, factor: float) -> None:
    first, width = row * target.shape[1], source.shape[1]
    for k in range(0, width, LANES):
        term = load(source, source_row * width + k, LANES)
        store(target, first + k, fma(term, factor, load(target, first + k, LANES)))


@inner
def scale(sums: Any, row: int, factor: float) -> None:
    for k in range(row * sums.shape[1], (row + 1) * sums.shape[1], LANES):
        store(sums, k, load(sums, k, LANES) * factor)


@inner
def dot(s: Any, sums: Any, a: int, b: int) -> float:
    """The inner product of the shapes in two rows."""
    a, b = a * sums.shape[1], b * sums.shape[1]
    partial = load(sums, a, LANES) * load(sums, b, LANES)
    for k in range(LANES, s.shape, LANES):
        partial = fma(load(sums, a + k, LANES), load(sums, b + k, LANES), partial)
    return total(partial)


@inner
def at(pair: Any, seconds: float) -> float:
    return pair[0] + pair[1] / (1 + seconds)
