"""One stream's tracker: the state that `kernels.tracker` works on, and its parameters."""

import functools
import math
from typing import NamedTuple

import msgspec
import numpy as np

from rtspk.encoders.base import BLOCK, TICK, FrontEnd, Matcher
from rtspk.encoders.builtin import MODELS
from rtspk.kernels import linear
from rtspk.kernels import tracker as kernel
from rtspk.scoring.calibration import Calibration, Pair


class Tracking(msgspec.Struct, frozen=True):
    """How turns are followed, in log odds. It is fitted for each method on simulated talk."""

    changes: dict[str, list[float]]  # the weight of each cue for a change of voice, at each lag
    cut: float  # the odds of a change that end a turn,
    hide: float  # that hide a name,
    show: float  # and under which a new name may show
    margin: Pair  # added to a clip's threshold, as a turn is judged at every tick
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
        changes = np.array([t.changes[cue] for cue in kernel.CUES], np.float32).T
        return cls(
            members, scale.gain, scale.offset, clip, live, -math.log(members), pause,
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
    scores: list[float]


class Tracker:
    def __init__(self, front: FrontEnd, matcher: Matcher, rules: Rules) -> None:
        settings = rules._asdict() | {"rows": front.rows, "period": TICK / front.rows}
        settings |= {"shape": matcher.shape, "voices": len(matcher.bias), "weight": 1}
        settings |= {"named": kernel.UNKNOWN, "shown": kernel.SILENCE}
        state = np.zeros(1, kernel.STATE)
        for name, value in settings.items():
            state[name] = value
        self.state, self._members = state[0], rules.members
        self._voices = np.zeros((kernel.SCORES + 2 * BLOCK + 1, len(matcher.bias)), np.float32)
        self._voices[kernel.BIAS] = matcher.bias
        self._reports = np.zeros(2 * BLOCK, kernel.REPORT)
        sums = linear.zeros(kernel.POOLED + 1, matcher.evidence.shape[1])
        self.memory = state, sums, self._voices, self._reports
        self.inputs = matcher.evidence, front.speech, front.power

    def track(self, ticks: int) -> list[Report]:
        """Decide on the ticks that the matcher has just weighed."""
        return self._read() if kernel.track(*self.memory, *self.inputs, ticks) else []

    def finish(self) -> list[Report]:
        """End the turn, because the audio has ended or has a gap. Rows then count from 0 again."""
        kernel.finish(*self.memory)
        self.state["now"] = self.state["end"] = 0
        return self._read()

    def pooled(self) -> Report:
        """The answer from all the speech so far. Call `finish` first, and nothing afterwards."""
        kernel.pool(*self.memory)
        return self._read()[0]

    def _read(self) -> list[Report]:
        count, self.state["reports"] = self.state["reports"], 0
        scores = self._voices[kernel.SCORES :][:count, : self._members].tolist()
        pairs = zip(self._reports[:count].tolist(), scores, strict=True)
        return [Report._make((*fields, row)) for fields, row in pairs]
