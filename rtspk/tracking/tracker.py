"""One stream's tracker: the state that `kernels.tracker` works on, and its parameters."""

import functools
import math
from typing import NamedTuple

import msgspec
import numpy as np

from rtspk.encoders.base import BLOCK, TICK, FrontEnd, Matcher
from rtspk.encoders.builtin import MODELS
from rtspk.kernels import linear, recall, turns
from rtspk.kernels import tracker as kernel
from rtspk.scoring.calibration import Calibration, Pair
from rtspk.tracking.clusters import SECONDS, SUMS
from rtspk.tracking.memory import Memory


class Tracking(msgspec.Struct, frozen=True, omit_defaults=True):
    """How turns are followed, in log odds. The first two are fitted for each method."""

    changes: dict[str, list[float]]  # the weight of each cue for a change of voice, at each lag
    margin: Pair  # added to a clip's threshold, as a turn is judged at every tick
    cut: float = -0.6  # the odds of a change that end a turn,
    hide: float = -0.8  # that hide a name,
    show: float = -1.8  # and under which a new name may show
    slack: float = 2.0  # a name stays until its score is this far under the threshold
    tie: float = 1.0  # the lead over the next voice that a name needs


@functools.cache
def shipped() -> dict[str, Tracking]:
    return msgspec.json.decode((MODELS / "tracking.json").read_bytes(), type=dict[str, Tracking])


class Rules(NamedTuple):
    """All that the decision rule needs for one household."""

    members: int
    gain: Pair  # LLR = gain * raw score + offset
    offset: Pair
    clip: Pair  # the LLR that names a voice, when judged once
    live: Pair  # the same, when judged at every tick of a turn
    prior: float  # the log odds of one member against a guest
    pause: float  # seconds without speech that end a turn
    changes: np.ndarray  # [lags, cues]; this and the rest are those of `Tracking`
    cut: float
    hide: float
    show: float
    slack: float
    tie: float

    @classmethod
    def of(
        cls, scale: Calibration, tracking: Tracking, clip: Pair, members: int, pause: float
    ) -> "Rules":
        t, live = tracking, (clip[0] + tracking.margin[0], clip[1] + tracking.margin[1])
        changes = np.array([t.changes[cue] for cue in turns.CUES], np.float32).T
        return cls(
            members, scale.gain, scale.offset, clip, live, -math.log(members or 1), pause,
            changes, t.cut, t.hide, t.show, t.slack, t.tie,
        )  # fmt: skip


class Report(NamedTuple):
    """What the tracker decided. Times count rows of features."""

    kind: int
    answer: int
    now: int
    start: int
    end: int
    confidence: float
    guest: int  # or 0
    scores: list[float]


class Tracker:
    """With a `memory`, it judges each voice on all that it has said lately, and numbers guests."""

    def __init__(
        self, front: FrontEnd, matcher: Matcher, rules: Rules, memory: Memory | None = None
    ) -> None:
        settings = rules._asdict() | {"rows": front.rows, "period": TICK / front.rows}
        settings |= {"shape": matcher.shape, "voices": len(matcher.bias), "expiry": np.inf}
        settings |= {"named": turns.UNKNOWN, "shown": turns.SILENCE}
        settings |= {"weight": 1, "heard_weight": 1, "remembers": memory is not None}
        if memory:
            scale = memory.clusters.scale
            settings |= {"heard_gain": scale.gain, "heard_offset": scale.offset}
        state = np.zeros(1, turns.STATE)
        for name, value in settings.items():
            state[name] = value
        self.state, self.memory, self._members = state[0], memory, rules.members
        self._voices = np.zeros((turns.SCORES + 2 * BLOCK + 2, len(matcher.bias)), np.float32)
        self._voices[turns.BIAS] = matcher.bias
        self._reports = np.zeros(2 * BLOCK + 1, turns.REPORT)
        self._width, heard = matcher.evidence.shape[1], turns.HEARD if memory else 0
        self._sums = linear.zeros(turns.DIRECTIONS + heard, self._width + heard)
        self.arrays = state, self._sums, self._voices, self._reports
        self.inputs = matcher.evidence, front.speech, front.power

    def track(self, ticks: int) -> list[Report]:
        """Decide on the ticks that the matcher has just weighed."""
        found = kernel.track(*self.arrays, *self.inputs, 0, ticks)
        while found < 0:
            self._remember()
            found = kernel.track(*self.arrays, *self.inputs, -found, ticks)
        return self._read() if found else []

    def finish(self) -> list[Report]:
        """End the turn, because the audio has ended or has a gap. Rows then count from 0 again."""
        kernel.finish(*self.arrays)
        self._remember()
        self.state["now"] = self.state["end"] = 0
        return self._read()

    def skip(self, seconds: float) -> None:
        """Let the memory age over a gap."""
        self.state["clock"] += round(seconds / TICK)

    def pooled(self) -> Report:
        """The answer from all the speech so far. Call `finish` first, and nothing afterwards."""
        return self._judge(turns.POOLED, float(self.state["pooled"]))

    def llrs(self, stretch: np.ndarray) -> np.ndarray:
        """Every enrolled voice's, for a stretch of speech as `clusters` describes it."""
        if self.judge(stretch).answer == turns.SILENCE:  # one of the papers' gates found no speech
            return np.full(self._voices.shape[1], recall.FAINT, np.float32)
        return self._voices[turns.SCORES + self.state["reports"]].copy()

    def judge_voices(
        self, stretches: np.ndarray, pairs: np.ndarray
    ) -> tuple[list[Report], np.ndarray]:
        """The answers for a conversation's voices, and their LLRs, given that a member is only one.

        `pairs` has the log odds that each two of them are one person.
        """
        shape = len(stretches), self._voices.shape[1]
        alone = np.array([*map(self.llrs, stretches)], np.float32).reshape(shape)
        recall.contest(self.state, alone, pairs.astype(np.float32), llrs := alone.copy())
        return [*map(self.judge, stretches, llrs - alone)], llrs

    def judge(self, stretch: np.ndarray, shift: np.ndarray | float = 0) -> Report:
        """The answer for a stretch, with `shift` added to its LLRs. Call it between turns."""
        self._sums[turns.ENDED, : self._width] = stretch[SUMS : SUMS + self._width]
        self._voices[turns.EXTRA] += shift
        report = self._judge(turns.ENDED, float(stretch[SECONDS]))
        self.state["weight"], self._voices[turns.EXTRA] = 1, 0
        return report

    def _judge(self, row: int, seconds: float) -> Report:
        kernel.judge(*self.arrays, row, seconds)
        return self._read(self.state["reports"] - 1)[0]

    def _ended(self) -> np.ndarray:
        """The turn that has just ended, as a stretch."""
        sums = self._sums[turns.ENDED, : self._width]
        return np.concatenate([[self.state["ended_seconds"]], sums])

    def _remember(self) -> None:
        """Give the memory a turn that has ended or let it fade, and show it to the kernel."""
        s, memory = self.state, self.memory
        if memory is None or not (s["to_remember"] or s["clock"] >= s["expiry"]):
            return

        if s["to_remember"]:
            turn, s["to_remember"] = self._reports[s["to_remember"] - 1], 0
            guest = memory.add(self._ended(), int(s["clock"]), self)
            if guest is not None and turn["answer"] == turns.UNKNOWN:
                turn["guest"] = guest
        else:
            memory.fade(int(s["clock"]), self)
        s["heard"], s["expiry"] = (count := len(memory.clusters)), memory.expiry
        if count:
            model = memory.clusters.model
            s["heard_prior"] = memory.clusters.prior
            self._sums[turns.DIRECTIONS :][:count, : s["shape"]] = model["directions"]
            self._voices[turns.REMEMBERED :][:count] = memory.llrs
            s["heard_bias"][:count] = model["bias"]
            s["heard_seconds"][:count] = memory.clusters.sums[:, SECONDS]
            s["guests"][:count] = memory.guests
            recall.relate(s, self._sums, 0, turns.WHOLE + 1)

    def _read(self, first: int = 0) -> list[Report]:
        """Take the reports from that one on."""
        rows, self.state["reports"] = slice(first, self.state["reports"]), first
        scores = self._voices[turns.SCORES :][rows, : self._members].tolist()
        pairs = zip(self._reports[rows].tolist(), scores, strict=True)
        return [Report._make((*fields, row)) for fields, row in pairs]
