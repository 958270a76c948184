"""One input on the audio loop: its ring in, its events and status out."""

import logging
import math
import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from rtspk.audio.microphone import STALL
from rtspk.daemon.reloader import Update
from rtspk.daemon.sources import Source
from rtspk.daemon.tap import Tap
from rtspk.events import VERSION, Event, Identity, Status, Turn
from rtspk.identifier import Identifier

log = logging.getLogger(__name__)
REPORT = 3.0  # seconds between status events
MUTE = 1.0  # seconds of zeros that count as muted
QUIETEST = -120.0  # dB


def decibels(power: float) -> float:
    return max(QUIETEST, round(10 * math.log10(power), 1)) if power else QUIETEST


class Channel:
    def __init__(self, source: Source, update: Update, publish: Callable[[Event], None]) -> None:
        self.source, self._update, self._publish = source, update, publish
        self._identifier: Identifier | None = None  # made once there is a rate
        self._tap = Tap(source.name, commands=False)
        self._speaker: str | None = None
        self._zeros = self._dropped = 0  # samples
        self._warned, self._warned_at = 0, -math.inf
        self._energy, self._samples, self._busy = 0.0, 0, 0.0  # since the last measurement
        self._level, self._load = QUIETEST, 0.0
        self._heard, self._measured = math.inf, time.monotonic()
        self._state: Literal["listening", "no-input", "stopped"]
        self._state = "listening" if source.present else "no-input"
        self._muted = False

    def start(self, wake: Callable[[], object]) -> None:
        self._heard = time.monotonic()
        self.source.start(wake)

    def pump(self) -> bool:
        """Identify all that the ring holds. True if the source has ended."""
        ended = self.source.ended
        gap, samples = self.source.ring.read()
        if gap is not None or len(samples):
            self._take(gap, samples)
        if ended and self.source.error:
            raise self.source.error
        return ended

    def tend(self, now: float) -> None:
        """What is due by the clock."""
        self._tap.tend(self._update.store)
        if self.source.live and now - self._heard > STALL:
            self._enter("no-input")
        if now - self._measured >= REPORT:
            self._measure()
            self.report()
        lost = (self._dropped - self._warned) / self.source.rate
        if lost >= 0.01 and now - self._warned_at > 60:  # a device that goes away loses less
            log.warning("%r: dropped %.2f s of audio; is the CPU too busy?", self.source.name, lost)
            self._warned, self._warned_at = self._dropped, now

    def use(self, update: Update) -> None:
        self._update = update
        if identifier := self._identifier:
            self._emit(identifier.use(update.model))

    def stop(self) -> None:
        self.source.stop()
        self._tap.close()
        self._enter("stopped")

    def report(self) -> None:
        if self._samples:
            self._measure()
        t = self._identifier.decided if self._identifier else 0.0
        status = Status(
            v=VERSION, source=self.source.name, seq=0, t=t,
            state=self._state, muted=self._muted, speaker=self._speaker,
            level_db=self._level, dropped=self._dropped, load=self._load,
        )  # fmt: skip
        self._publish(status)

    def _take(self, gap: int | None, samples: np.ndarray) -> None:
        began, source, model = time.monotonic(), self.source, self._update.model
        if not self._identifier and (gap or len(samples)):
            self._identifier = Identifier(model, source.rate, source=source.name, live=source.live)
        if gap is not None:
            self._skip(gap)
        if len(samples):
            self._hear(samples)
            self._heard = time.monotonic()
            self._busy += self._heard - began
            self._enter("listening")
        elif not source.present:
            self._enter("no-input")

    def _hear(self, samples: np.ndarray) -> None:
        energy = float(samples.dot(samples))
        if not energy < 1e24:  # a broken driver's NaN
            self._skip(len(samples))
            return
        self._energy += energy
        self._samples += len(samples)
        self._zeros = 0 if energy else self._zeros + len(samples)
        self._tap.write(samples, self.source.rate)
        if (identifier := self._identifier) and self._update.names:
            self._emit(identifier.push(samples))
            self.source.ring.want(int((identifier.earliest - identifier.t) * identifier.rate))
        else:
            self._pass_over(len(samples))

    def _pass_over(self, count: int) -> None:
        if self._identifier:
            self._emit(self._identifier.gap(count))

    def _skip(self, lost: int) -> None:
        self._pass_over(lost)
        if lost:
            self._dropped += lost
            self.report()

    def _enter(self, state: Literal["listening", "no-input", "stopped"]) -> None:
        """Move to a state, and report that or a change of `muted`."""
        if state != "listening":
            self._zeros = 0
        muted = self._zeros >= MUTE * self.source.rate
        if state == self._state and muted == self._muted:
            return
        if state != "listening" and self._identifier:
            self._emit(self._identifier.flush())
        self._state, self._muted = state, muted
        self._measure()
        self.report()

    def _measure(self) -> None:
        self._level, self._load = QUIETEST, 0.0
        if self._samples and self._state != "no-input":
            self._load = round(self._busy * self.source.rate / self._samples, 5)
            if not self._muted:
                self._level = decibels(self._energy / self._samples)
        self._energy, self._samples, self._busy = 0.0, 0, 0.0
        self._measured = time.monotonic()

    def _emit(self, events: list[Identity | Turn]) -> None:
        for event in events:
            if isinstance(event, Identity):
                self._speaker = event.speaker
            elif self._identifier:
                origin = self.source.ring.written_at - self._identifier.t
                event.start_time, event.end_time = origin + event.start, origin + event.end
            self._publish(event)
