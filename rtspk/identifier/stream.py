"""The way from a sample to an event: front end, gate, matcher, tracker."""

import itertools
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import soxr

from rtspk import config as settings
from rtspk.audio import sources
from rtspk.config import Config
from rtspk.encoders.base import BLOCK, TICK
from rtspk.errors import InputError
from rtspk.events import VERSION, Answer, Identity, Turn, Verdict
from rtspk.identifier.model import Model, nobody
from rtspk.kernels import linear
from rtspk.kernels.levels import in_range
from rtspk.kernels.turns import IDENTITY, SHORTEST, SILENCE
from rtspk.store import Store
from rtspk.tracking.memory import Memory
from rtspk.tracking.tracker import Report, Tracker

_FLOAT = np.dtype(np.float32)
Said = TypeVar("Said", bound=Answer | Identity | Turn)
Stage = Callable[[np.ndarray, bool], np.ndarray]  # takes samples, and whether they are the last


class Identifier:
    """Says who is speaking in one stream of mono audio. Threads may share `identify` and `label`.

    `store` is a `Store` or its folder, or a `Model` to share with other identifiers. Made from a
    store, it follows the store's changes; until someone is enrolled there, it can only `label`.
    `config` is a `Config` or the path of a settings file, and `method` and `verifier` override it.
    With `live`, a push never waits for the verifier, so the events depend on how fast the host is.
    Without `follow`, no voice is remembered and the verifier serves `answer` alone, which is much
    cheaper.

    Example:
        identifier = rtspk.Identifier(rtspk.Store("voices"), rate=16000)
        for event in identifier.push(samples) + identifier.flush():
            print(event.type, event.t, event.speaker)
    """

    def __init__(
        self,
        store: Store | str | os.PathLike[str] | Model,
        rate: float = 16000,
        *,
        method: str | None = None,
        verifier: str | os.PathLike[str] | None = None,
        config: Config | str | os.PathLike[str] | None = None,
        source: str = "audio",
        live: bool = False,
        follow: bool = True,
    ) -> None:
        self._watching = not isinstance(store, Model)
        if not isinstance(store, Model):
            store = store if isinstance(store, Store) else Store(store)
            encoder = None if verifier is None else os.fspath(verifier)
            store = Model.load(store, settings.load(config, method=method, verifier=encoder), True)
        self._unused = self._watching and not store.names  # so it is likely the wrong store
        self.model, self.rate, self.source, self.live = store, sources.hertz(rate), source, live
        self._follow, self._latest = follow, store  # `identify` may have seen a newer model
        self._received = 0  # samples pushed or skipped
        self._seq, self._guests = 0, itertools.count(1)
        self._begin()

    @property
    def t(self) -> float:
        """Seconds of audio so far, gaps included."""
        return self._received / self.rate

    @property
    def decided(self) -> float:
        """How much of `t` has been judged. No later event has a smaller `t`."""
        now = int(self._tracker.state["now"])
        return self._time(now, self._front.overlap) if now else self._origin

    @property
    def earliest(self) -> float:
        """No push gives an event with a smaller `t`, so audio may be gathered until then.

        Silence ends only after the shortest turn.
        """
        s, front, ticks = self._tracker.state, self._front, 1
        if int(s["shown"]) == SILENCE:
            missing = SHORTEST / TICK - int(s["count"]) / front.rows
            unchanged = float(s["expiry"]) - int(s["clock"])  # ticks until the memory fades
            ticks = max(1, math.ceil(min(missing, unchanged)))
        return self._time(int(s["now"]) + ticks * front.rows, front.overlap)

    def push(self, samples: np.ndarray) -> list[Identity | Turn]:
        """Take float or int16 samples, any number, and return the events that they decide."""
        if type(samples) is not np.ndarray or samples.dtype is not _FLOAT or samples.ndim != 1:
            samples = _as_float(samples)
        if not in_range(samples):
            raise InputError("the audio has NaN, infinite or huge samples; none of it was taken")
        events = self._refresh() if self._watching else []
        self._received += len(samples)
        if not self._stages:
            return events + self._take(samples)
        for first in range(0, len(samples), 4 * self.rate):
            events += self._convert(samples[first : first + 4 * self.rate], last=False)
        return events

    def flush(self) -> list[Identity | Turn]:
        """End the turn, because the audio has ended. More audio may be pushed afterwards."""
        events = self._convert(np.zeros(0, _FLOAT), last=True)
        events += [self._event(report, self.t) for report in self._tracker.finish()]
        self._restart()
        return events

    def gap(self, samples: int) -> list[Identity | Turn]:
        """Account for lost audio: the turn ends, and `t` moves on by that many samples."""
        events = self.flush()
        self._received += samples
        self._tracker.skip(samples / self.rate)
        self._restart()
        return events

    def use(self, model: Model) -> list[Identity | Turn]:
        """Go on with other voices or settings. The turn ends, and `t` and `seq` carry on."""
        events = self.flush()
        self.model = model
        self._begin()
        return events

    def answer(self) -> Answer:
        """Flush, and give one answer from the speech that was pushed since the last answer."""
        answer = self._pooled()
        if self._watching:
            self.model = self._latest.refreshed()
        self._begin()
        return self._as_enrolled(answer)

    def identify(self, utterance: sources.Source, rate: float | None = None) -> Answer:
        """Who speaks in an array, PCM bytes, an open file or a path. Nothing of it is remembered.

        `rate` is that of an array or of PCM, and by default the identifier's own.
        """
        if self._watching:
            self._latest = self._current()
        with sources.opened(utterance, self.rate if rate is None else rate) as stream:
            fresh = Identifier(self._latest, stream.rate, follow=False)
            for block in stream:
                fresh.push(block)
        return fresh._pooled()

    def label(self, recording: sources.Source, rate: float | None = None) -> list[Turn]:
        """Who spoke when, judged on the whole recording. Nothing of it is remembered.

        It takes what `identify` takes. Guests are numbered from 1, in order of appearance.
        """
        from rtspk.identifier.labels import label

        if self._watching:
            self._latest = self._latest.refreshed()
        with sources.opened(recording, self.rate if rate is None else rate) as stream:
            return label(self._latest, stream, self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the same voices and settings, and starts a stream of its own."""
        options: dict[str, Any] = {"source": self.source, "live": self.live, "follow": self._follow}
        return (
            partial(Identifier, **options),
            (self.model, self.rate),
            {"_watching": self._watching},
        )

    def _pooled(self) -> Answer:
        self.flush()
        return Answer(*self._explain(self._tracker.pooled()))

    def _current(self) -> Model:
        latest = self._latest.refreshed()
        self._unused &= not latest.names
        if self._unused and latest.store:
            raise nobody(latest.store)
        return latest

    def _refresh(self) -> list[Identity | Turn]:
        """Take up a change of the store."""
        if (latest := self._current()) is self.model:
            return []
        return [*map(self._as_enrolled, self.use(latest))]

    def _as_enrolled(self, said: Said) -> Said:
        """Without the names that have left the store since the speech began."""
        if gone := said.scores.keys() - set(self.model.names):
            said.scores = {name: x for name, x in said.scores.items() if name not in gone}
            if said.speaker in gone:
                said.status, said.speaker = "unknown", None
        return said

    def _begin(self) -> None:
        model = self._latest = self.model
        self._front = front = model.method.front_end()
        self._matcher = model.method.matcher(model.arrays)
        if model.fusion is None:
            self._tracker = Tracker(front, self._matcher, model.rules, self._memory())
            self._stages = _resampling(self.rate, front.rate)  # from a push to the front end
        else:
            from rtspk.tracking.verified import RATE, VerifiedTracker

            self._tracker = tracker = VerifiedTracker(
                front,
                self._matcher,
                model.rules,
                self._memory(),
                model.fusion,
                self.live,
                self._follow,
            )
            self._stages = [
                *_resampling(self.rate, RATE), tracker.record, *_resampling(RATE, front.rate),
            ]  # fmt: skip
        self._buffer = linear.zeros(BLOCK * front.tick + front.overlap)
        self._due = front.tick + front.overlap
        self._restart()

    def _memory(self) -> Memory | None:
        """`compact` has none, so that it gives a board's answers."""
        model = self.model
        if self._follow and model.config.method == "robust":
            return Memory(model.clusters(), self._guests)
        return None

    def _restart(self) -> None:
        """Frames start afresh from the present sample."""
        self._fill, self._origin = 0, self.t

    def _convert(self, samples: np.ndarray, last: bool) -> list[Identity | Turn]:
        for stage in self._stages:
            samples = stage(samples, last)
        return self._take(samples)

    def _take(self, samples: np.ndarray) -> list[Identity | Turn]:
        """Buffer samples at the method's rate, and decide on every whole tick."""
        buffer, fill = self._buffer, self._fill + len(samples)
        if fill > len(buffer):
            events = []
            while len(samples):
                room = len(buffer) - self._fill
                events += self._take(samples[:room])
                samples = samples[room:]
            return events
        buffer[self._fill : fill] = samples
        self._fill = fill
        if fill < self._due:
            return []
        front = self._front
        ticks = (fill - front.overlap) // front.tick
        reports = self._decide(ticks)
        self._fill -= ticks * front.tick
        buffer[: self._fill] = buffer[fill - self._fill : fill]
        return (
            [self._event(r, self._time(r.now, front.overlap)) for r in reports] if reports else []
        )

    def _decide(self, ticks: int) -> list[Report]:
        self._front.process(self._buffer, ticks)
        self._matcher.weigh(self._front, ticks * self._front.rows)
        return self._tracker.track(ticks)

    def _time(self, row: int, extra: int = 0) -> float:
        front = self._front
        return self._origin + (row * front.tick // front.rows + extra) / front.rate

    def _explain(self, report: Report) -> tuple[Verdict, str | None, float, dict[str, float]]:
        if report.answer == SILENCE:
            return "silence", None, report.confidence, {}
        names = self.model.names
        scores = dict(zip(names, report.scores, strict=True))
        if report.answer < 0:
            return "unknown", None, report.confidence, scores
        return "known", names[report.answer], report.confidence, scores

    def _event(self, report: Report, t: float) -> Identity | Turn:
        status, speaker, confidence, scores = self._explain(report)
        self._seq += 1
        if report.kind == IDENTITY:
            return Identity(
                v=VERSION, source=self.source, seq=self._seq, t=t, guest=report.guest or None,
                status=status, speaker=speaker, confidence=confidence, scores=scores,
            )  # fmt: skip
        return Turn(
            v=VERSION, source=self.source, seq=self._seq, t=t, guest=report.guest or None,
            status=status, speaker=speaker, confidence=confidence, scores=scores,
            start=self._time(report.start), end=self._time(report.end),
        )  # fmt: skip


def _resampling(rate: int, target: int) -> list[Stage]:
    if rate == target:
        return []
    stream, offset = soxr.ResampleStream(rate, target, 1), None

    def resample(samples: np.ndarray, last: bool) -> np.ndarray:
        nonlocal offset  # the first sample; without it, a constant offset starts with a click
        if offset is None and len(samples):
            offset = samples[0]
        samples = stream.resample_chunk(samples - offset if offset else samples, last)
        if last:
            stream.clear()
            offset = None
        return samples

    return [resample]


def _as_float(samples: np.ndarray) -> np.ndarray:
    if isinstance(samples, bytes):
        raise InputError("push takes an array; for PCM, give it numpy.frombuffer(pcm, 'int16')")
    samples = np.asarray(samples)
    if samples.ndim == 2 and samples.shape[1] == 1:
        samples = samples[:, 0]
    if samples.ndim != 1:
        raise InputError(f"push takes mono samples, not an array of shape {samples.shape}")
    if samples.dtype == np.int16:
        return samples * np.float32(2**-15)
    if samples.dtype.kind != "f":
        raise InputError(f"push takes float or int16 samples, not {samples.dtype}")
    return samples.astype(_FLOAT, copy=False)
