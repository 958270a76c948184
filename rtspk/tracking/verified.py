"""A tracker that also asks the verifier, which is too slow to hear every tick.

The opening of a turn is embedded again as it grows, until the speaker is clear. After that the
turn is embedded in pieces, each once.
"""

import logging
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rtspk.encoders.base import TICK, FrontEnd, Matcher
from rtspk.encoders.fbank import RATE
from rtspk.errors import RtspkError
from rtspk.kernels import tracker as kernel
from rtspk.kernels import turns
from rtspk.scoring.calibration import Pair
from rtspk.scoring.verifier import Fusion
from rtspk.tracking.clusters import SECONDS
from rtspk.tracking.memory import Memory
from rtspk.tracking.tracker import Report, Rules, Tracker

log = logging.getLogger(__name__)
FIRST, GROWTH = 0.35, 1.35  # an opening is embedded at so many seconds, and at each such multiple
PIECE, WHOLE_PIECE = 2.0, 4.0  # seconds in a piece: when following, and for the pooled answer alone
REST = 0.4  # seconds of speech at a turn's end that are worth a piece of their own
LOOKS = 0.5  # the share of the live margin that fused LLRs need, as they change only when asked
ONSET = 0.064  # seconds before a piece that go with it, as speech is found a little late
TAPE = 8 * RATE  # samples that are kept, besides the latest


def _yield_to_capture() -> None:
    if sys.platform == "linux":  # only there is a priority the thread's own
        os.nice(5)


_worker = ThreadPoolExecutor(1, "verifier", _yield_to_capture)  # starts on the first live ask


class Embedded(NamedTuple):
    """Some speech: the sum of its pieces' unit embeddings, each times its seconds."""

    total: np.ndarray | float = 0.0
    seconds: float = 0.0

    def plus(self, other: "Embedded", weight: float = 1) -> "Embedded":
        return Embedded(self.total + weight * other.total, self.seconds + weight * other.seconds)


class VerifiedTracker(Tracker):
    """With `live` it never waits for the verifier, and asks again only once it has answered.

    Without `follow`, it asks only for what the pooled answer needs.
    """

    def __init__(
        self, front: FrontEnd, matcher: Matcher, rules: Rules, memory: Memory | None,
        fusion: Fusion, live: bool, follow: bool,
    ) -> None:  # fmt: skip
        super().__init__(front, matcher, rules, memory)
        self._rules, self._fusion, self._live, self._follow = rules, fusion, live, follow
        self._period, self._overlap = TICK / front.rows, front.overlap * RATE // front.rate
        self._tape = np.zeros(0, np.float32)  # the last samples,
        self._taped = 0  # and how many there have been
        self._pool, self._loudest, self._turns = Embedded(), 0.0, 0
        self._asked: tuple[int, bool, Future[Embedded]] | None = None
        self._failed = False
        self._begin_turn()

    def record(self, samples: np.ndarray, last: bool) -> np.ndarray:
        """Keep 16 kHz audio on its way to the front end, a few seconds at a time."""
        self._tape = np.concatenate([self._tape[-TAPE:], samples])
        self._taped += len(samples)
        return samples

    def track(self, ticks: int) -> list[Report]:
        s = self.state
        for tick in range(ticks):
            self._collect()
            speech = kernel.advance(*self.arrays, *self.inputs, tick)
            self._remember()
            if s["count"]:
                self._consider((s["now"] - s["end"]) * self._period)
            if speech:
                kernel.decide(*self.arrays)
        return self._read()

    def finish(self) -> list[Report]:
        self._collect()
        if self.state["count"]:
            self._consider(np.inf)
        reports = super().finish()
        self._tape, self._taped = self._tape[:0], 0
        return reports

    def pooled(self) -> Report:
        self._fuse(self._pool)
        return super().pooled()

    def judge(self, stretch: np.ndarray, shift: np.ndarray | float = 0) -> Report:
        total = stretch[-self._fusion.encoder.width :]
        self._fuse(Embedded(total, float(stretch[SECONDS]) * total.any()))
        report = super().judge(stretch, shift)
        self._require(self._rules.clip)
        return report

    def _ended(self) -> np.ndarray:
        total = np.zeros(self._fusion.encoder.width, np.float32) + self._turn.total
        return np.concatenate([super()._ended(), total], dtype=np.float32)

    def _begin_turn(self) -> None:
        self._require(self._rules.clip)
        self._turn, self._opening = Embedded(), self._follow
        self._done: int | None = None  # the row where `_turn` ends,
        self._counted = 0  # and its rows of speech

    def _remember(self) -> None:
        """If the turn has ended, also pool it as the kernel does."""
        s = self.state
        if s["turns"] == self._turns:
            super()._remember()
            return
        if not self._turn.seconds and not self._live and self._done is not None:
            rows = s["ended"] - self._done  # it was cut before the verifier heard any of it
            self._turn = self._embed(self._audio(self._done, s["ended"]), rows * self._period)
        loudest = float(s["loudest"])
        older = Embedded().plus(self._pool, self._loudest / loudest)
        self._pool = older.plus(self._turn, float(s["loudness"]) / loudest)
        self._loudest, self._turns = loudest, int(s["turns"])
        super()._remember()
        self._begin_turn()

    def _consider(self, quiet: float) -> None:
        """Ask, if enough is unheard. It has been `quiet` for that many seconds."""
        s = self.state
        self._done = int(s["start"]) if self._done is None else self._done
        seconds, length = s["count"] * self._period, (s["end"] - self._done) * self._period
        fresh = (s["count"] - self._counted) * self._period
        self._opening &= (s["named"] < 0 and not s["guest"]) or not self._turn.seconds
        self._opening &= (s["end"] - s["start"]) * self._period < 1.5 * PIECE
        stopped = quiet >= turns.QUIET
        if self._opening:
            grown = seconds >= max(FIRST, GROWTH * self._turn.seconds)
            due = grown or (stopped and seconds >= turns.SHORTEST)
        else:  # a short rest is worth less than nothing, unless it is all that there is
            wanted = stopped and (s["named"] < 0 or not self._follow)
            due = wanted and (fresh >= REST or not self._counted)
            due |= length >= (PIECE if self._follow else WHOLE_PIECE)
        if not (due and fresh and self._asked is None):
            return
        first, seconds = (int(s["start"]), seconds) if self._opening else (self._done, fresh)
        job = self._audio(first, s["end"]), seconds
        self._done, self._counted = int(s["end"]), int(s["count"])
        if self._live:
            self._asked = self._turns, self._opening, _worker.submit(self._embed, *job)
        else:
            self._apply(self._embed(*job), self._opening)

    def _audio(self, first: int, last: int) -> np.ndarray:
        origin = self._taped - len(self._tape)
        start, stop = (
            round((first * self._period - ONSET) * RATE),
            round(last * self._period * RATE),
        )
        return self._tape[max(start - origin, 0) : stop + self._overlap - origin].copy()

    def _embed(self, samples: np.ndarray, seconds: float) -> Embedded:
        return Embedded(self._fusion.embed(samples) * seconds, seconds)

    def _collect(self) -> None:
        """Take a live answer that is ready, unless its turn is over."""
        if self._asked is None or not self._asked[2].done():
            return
        (turn, whole, future), self._asked = self._asked, None
        try:
            piece, self._failed = future.result(), False
            if turn == self._turns:
                self._apply(piece, whole)
        except RtspkError as error:
            if not self._failed:
                log.error("going on without its answers, as %s", error)
            self._failed = True

    def _apply(self, piece: Embedded, whole: bool) -> None:
        self._turn = piece if whole else self._turn.plus(piece)
        self._fuse(self._turn)
        if self.memory and (count := len(self.memory.clusters)):
            s, fusion = self.state, self.memory.clusters.fusion
            s["heard_weight"], s["heard_extra"][:count] = fusion.terms(*self._turn)

    def _require(self, clip: Pair, looks: float = 1) -> None:
        """Set the thresholds: the method's until the verifier answers, and then the fusion's."""
        margin = np.subtract(self._rules.live, self._rules.clip) * looks
        self.state["clip"], self.state["live"] = clip, margin + clip

    def _fuse(self, speech: Embedded) -> None:
        """Each encoder finds its own voices in strangers' recordings, so those share the best."""
        if speech.seconds:
            self._require(self._fusion.clip, LOOKS)
            self.state["weight"], terms = self._fusion.terms(*speech)
            extra, members = self._voices[turns.EXTRA], self._members
            extra[:members], extra[members:] = terms[:members], terms[members:].max(initial=-np.inf)
