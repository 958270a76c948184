"""A Wyoming port as an input on the audio loop: commands in, events and status out."""

import asyncio
import logging
import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Literal

import numpy as np

from rtspk.config import Wyoming
from rtspk.daemon.channel import QUIETEST, REPORT, decibels
from rtspk.daemon.proxy.server import Server
from rtspk.daemon.proxy.utterance import Utterance
from rtspk.daemon.reloader import Update
from rtspk.daemon.sources import RETRY
from rtspk.daemon.tap import Tap
from rtspk.errors import RtspkError
from rtspk.events import VERSION, Answer, Event, Identity, Status, Turn

log = logging.getLogger(__name__)
HOLD = 10.0  # seconds for which a command's speaker counts as speaking
_ANSWER = "status", "speaker", "confidence", "scores"
Wait = Callable[[], None]


class Room:
    """`settings`, `utterance`, `conclude` and `complain` are for the server's thread.

    `delivery` gives a function that waits for the events so far to arrive, if that takes time.
    """

    def __init__(
        self, name: str, update: Update, publish: Callable[[Event], None],
        delivery: Callable[[str], Wait | None], wake: Callable[[], object],
    ) -> None:  # fmt: skip
        self.name, self._update, self._publish, self._delivery = name, update, publish, delivery
        self._server: Server | None = None
        self._wake = wake
        self._ended: queue.SimpleQueue[tuple[Utterance, Answer, Future]] = queue.SimpleQueue()
        self._tap = Tap(name, commands=True)
        self._state: Literal["listening", "no-input", "stopped"] = "no-input"
        self._speaker: str | None = None
        self._t, self._level, self._load = 0.0, QUIETEST, 0.0
        self._held_until = self._retry_at = math.inf
        self._reported, self._complained = 0.0, -math.inf
        self._complaint = ""

    @property
    def settings(self) -> Wyoming:
        return self._update.config.wyoming

    def utterance(self) -> Utterance:
        return Utterance(self._update.model, self._tap.open)

    async def conclude(self, utterance: Utterance) -> str | None:
        """Have the turn published, and return its speaker."""
        published: Future[tuple[str | None, Wait | None]] = Future()
        self._ended.put((utterance, await utterance.answer(), published))
        self._wake()
        speaker, wait = await asyncio.shield(asyncio.wrap_future(published))
        if wait:
            await asyncio.to_thread(wait)
        return speaker

    def complain(self, fault: str) -> None:
        """A line a second at most, and the same line once a minute."""
        if time.monotonic() - self._complained > (60 if fault == self._complaint else 1):
            self._complaint, self._complained = fault, time.monotonic()
            log.warning("%r: %s", self.name, fault)

    def start(self, _: Callable[[], object]) -> None:
        self._retry_at = 0.0

    def open(self) -> None:
        """Take the port of the settings."""
        self._retry_at = time.monotonic() + RETRY
        self._server = Server(self, uri := self._uri())
        log.info("%r: taking Wyoming audio on %s", self.name, uri)
        self._state = "listening"
        self.report()

    def pump(self) -> bool:
        """Publish the commands that have ended. The input itself never does."""
        while not self._ended.empty():
            utterance, answer, published = self._ended.get()
            removed = answer.speaker not in (None, *self._update.names)  # while speaking
            if removed or (answer.scores and not self._update.naming):
                answer = Answer(status="unknown", speaker=None, confidence=0.0, scores={})
            self._turn(utterance, answer)
            published.set_result((answer.speaker, self._delivery(self.name)))
        return False

    def tend(self, now: float) -> None:
        """What is due by the clock."""
        self._tap.tend(self._update.store)
        if not self._server and now >= self._retry_at:
            try:
                self.open()
            except RtspkError as error:
                self._state = "no-input"
                self.complain(f"{error}; trying again")
        if now >= self._held_until:
            self._release()
        if now - self._reported >= REPORT:
            self.report()

    def use(self, update: Update) -> None:
        self._update = update
        if self._speaker not in (None, *update.names):
            self._release()
        if self._server and self._server.uri != self._uri():
            self._server.stop()
            self._server = None

    def stop(self) -> None:
        if self._server:
            self._server.stop()
        self._tap.close()
        self._release()
        self._state = "stopped"
        self.report()

    def report(self) -> None:
        self._reported = time.monotonic()
        status = Status(
            **self._envelope(), state=self._state, muted=False, speaker=self._speaker,
            level_db=self._level, dropped=0, load=self._load,
        )  # fmt: skip
        self._publish(status)

    def _uri(self) -> str:
        return next((port.uri for port in self.settings.ports if port.source == self.name), "")

    def _turn(self, utterance: Utterance, answer: Answer) -> None:
        seconds, rate, now = utterance.seconds, utterance.format.rate, time.time()
        start, self._t = self._t, self._t + seconds
        if seconds:
            self._level = decibels(utterance.energy / seconds / rate)
            self._load = round(utterance.busy / seconds, 5)
        self._speaker, self._held_until = answer.speaker, time.monotonic() + HOLD
        fields = self._envelope() | {name: getattr(answer, name) for name in _ANSWER}
        self._publish(Identity(**fields))
        self._publish(
            Turn(**fields, start=start, end=self._t, start_time=now - seconds, end_time=now)
        )
        if utterance.kept:
            self._tap.write(np.concatenate(utterance.kept), rate)

    def _release(self) -> None:
        if self._held_until < math.inf:
            self._speaker, self._held_until = None, math.inf
            silence = Identity(
                **self._envelope(), status="silence", speaker=None, confidence=1.0, scores={}
            )
            self._publish(silence)

    def _envelope(self) -> dict[str, Any]:
        return {"v": VERSION, "source": self.name, "seq": 0, "t": self._t}
