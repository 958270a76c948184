"""One command, identified as its audio arrives."""

import asyncio
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from wyoming.event import Event

from rtspk.audio.convert import Mixer
from rtspk.daemon.proxy.wire import Fault
from rtspk.events import Answer
from rtspk.identifier import Identifier, Model

LONGEST = 60  # seconds of audio
STEP = 0.064  # seconds of audio that are worth waking the identifier for
BACKLOG = 1 << 18  # bytes that may wait for it before the client is held back


class Format(msgspec.Struct):
    rate: Annotated[int, Meta(ge=8000, le=192000)] = 16000
    width: Annotated[int, Meta(ge=1, le=4)] = 2
    channels: Annotated[int, Meta(ge=1, le=16)] = 1


class Utterance:
    """It has a thread of its own, so a slow identifier delays neither the audio nor other clients.

    With `keep`, its audio stays in `kept`, for an enrolment.
    """

    def __init__(self, model: Model, keep: bool) -> None:
        self._model, self._keep = model, keep
        self.format = Format()
        self.kept: list[np.ndarray] = []
        self.energy = self.busy = 0.0
        self._received, self._waiting = 0, bytearray()
        self._identifier: Identifier  # made with the mixer, once the format is known
        self._mixer: Mixer | None = None
        self._worker = ThreadPoolExecutor(1, "utterance")
        self._job: Future[None] | None = None

    @property
    def seconds(self) -> float:
        return self._received // self._frame / self.format.rate

    @property
    def _frame(self) -> int:
        return self.format.width * self.format.channels

    async def add(self, chunk: Event) -> None:
        try:
            form = msgspec.convert(chunk.data, Format, strict=False)
        except msgspec.ValidationError as error:
            raise Fault(f"the audio's format is not supported: {error}") from None
        if self._received and form != self.format:
            raise Fault("the audio's format changed within a command")
        self.format = form
        self._waiting += chunk.payload or b""
        self._received += len(chunk.payload or b"")
        if self.seconds > LONGEST:
            raise Fault(f"a command may hold {LONGEST} s of audio at most")
        if self._job and (self._job.done() or len(self._waiting) > BACKLOG):
            await self._catch_up()
        if not self._job and len(self._waiting) >= STEP * form.rate * self._frame:
            self._job = self._worker.submit(self._push, self._take())

    async def answer(self) -> Answer:
        await self._catch_up()
        return await asyncio.wrap_future(self._worker.submit(self._answer, self._take()))

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def _catch_up(self) -> None:
        if job := self._job:
            if not job.done():
                await asyncio.shield(asyncio.wrap_future(job))
            self._job = None
            job.result()

    def _take(self) -> bytes:
        """The whole frames that wait."""
        size = len(self._waiting) // self._frame * self._frame
        pcm, self._waiting = bytes(self._waiting[:size]), self._waiting[size:]
        return pcm

    def _push(self, pcm: bytes) -> None:
        began, form = time.perf_counter(), self.format
        if not self._mixer:
            self._mixer = Mixer(form.channels)
            self._identifier = Identifier(self._model, form.rate, follow=False)
        samples = self._mixer.push(_decode(pcm, form.width))
        self.energy += float(samples.dot(samples))
        if self._keep:
            self.kept.append(samples)
        self._identifier.push(samples)
        self.busy += time.perf_counter() - began

    def _answer(self, pcm: bytes) -> Answer:
        self._push(pcm)
        return self._identifier.answer()


def _decode(pcm: bytes, width: int) -> np.ndarray:
    """Little-endian PCM as float32. The library's converter is pure Python from 3.13 on."""
    words = np.zeros((len(pcm) // width, 4), np.uint8)
    words[:, 4 - width :] = np.frombuffer(pcm, np.uint8).reshape(-1, width)
    if width == 1:
        words[:, 3] ^= 0x80  # it is unsigned
    return np.multiply(words.view("<i4").ravel(), 2**-31, dtype=np.float32)
