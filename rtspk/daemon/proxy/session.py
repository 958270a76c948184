"""One client's connection."""

from __future__ import annotations

import asyncio
import contextlib
import locale
from typing import TYPE_CHECKING

from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Info

from rtspk import __version__
from rtspk.daemon.proxy import transcript, wire
from rtspk.daemon.proxy.utterance import Utterance
from rtspk.daemon.proxy.wire import Fault, Peer

if TYPE_CHECKING:
    from rtspk.daemon.proxy.room import Room

SPEAKING = 90.0  # seconds by the clock for a client to send a command
TRANSCRIBING = 60.0  # seconds for the server to answer it
COMMAND = {"transcribe", "audio-start", "audio-chunk", "audio-stop"}  # all that is passed on


class Session:
    def __init__(self, room: Room, client: Peer) -> None:
        self._room, self._client = room, client

    async def run(self) -> None:
        try:
            await self._serve()
        except Fault as fault:
            self._room.complain(str(fault))
            with contextlib.suppress(Fault):
                await self._client.write(Error(f"rtspk: {fault}").event())
        await self._client.finish()

    async def _serve(self) -> None:
        while event := await self._client.read(wire.STALL):
            if event.type == "describe":
                await self._client.write(await self._describe())
            elif event.type == "ping":
                await self._client.write(Event("pong", event.data))
            elif event.type in COMMAND and not await self._command(event):
                return

    async def _describe(self) -> Event:
        """The server's speech-to-text and none of its other services, under this input's name."""
        if uri := self._room.settings.upstream:
            async with wire.connect(uri) as upstream:
                await upstream.write(Event("describe"))
                match (await upstream.expect(wire.STALL)).data:
                    case {"asr": [dict(program), *_]}:
                        pass
                    case _:
                        raise Fault(f"the server at {uri} offers no speech-to-text")
        else:
            about = Attribution("rtspk", ""), True, "Says who is speaking", __version__
            languages = [code for code in locale.locale_alias if len(code) == 2]
            info = Info([AsrProgram("rtspk", *about, [AsrModel("rtspk", *about, languages)])])
            program = info.event().data["asr"][0]
        ours = {"name": f"rtspk {self._room.name}", "supports_transcript_streaming": False}
        return Event("info", {"asr": [program | ours]})

    async def _command(self, first: Event) -> bool:
        """Answer one command. False if the server ended it while the client was still sending."""
        settings, upstream, reply = self._room.settings, None, None
        async with contextlib.AsyncExitStack() as stack:
            utterance = stack.enter_context(contextlib.closing(self._room.utterance()))
            if settings.upstream:
                upstream = await stack.enter_async_context(wire.connect(settings.upstream))
                reply = asyncio.create_task(self._transcript(upstream))
                stack.callback(_drop, reply)
            audio = asyncio.create_task(self._relay(first, utterance, upstream))
            stack.callback(_drop, audio)
            await asyncio.wait(filter(None, [audio, reply]), return_when=asyncio.FIRST_COMPLETED)
            whole = audio.done() and not audio.exception()
            (reply if reply and reply.done() else audio).result()  # raises its fault
            audio.cancel()
            speaker = await self._room.conclude(utterance)
            if reply and not (await asyncio.wait([reply], timeout=TRANSCRIBING))[0]:
                raise Fault(f"{settings.upstream} gave no transcript in {TRANSCRIBING:g} s")
            data = reply.result() if reply else {}
        text = transcript.rewrite(data.get("text"), speaker, settings)
        await self._client.write(Event("transcript", data | {"text": text}))
        return whole

    async def _relay(self, event: Event, utterance: Utterance, upstream: Peer | None) -> None:
        try:
            async with asyncio.timeout(SPEAKING):
                while True:
                    if event.type == "audio-chunk":
                        await utterance.add(event)
                    if upstream and event.type in COMMAND:
                        await upstream.write(event)
                    if event.type == "audio-stop":
                        return
                    event = await self._client.expect(wire.STALL)
        except TimeoutError:
            raise Fault(f"a command may take {SPEAKING:g} s at most") from None

    async def _transcript(self, upstream: Peer) -> dict:
        """Partial transcripts are held back, since the speaker is not known yet."""
        while True:
            event = await upstream.expect(None)
            if event.type == "transcript" and isinstance(event.data.get("text"), str):
                return event.data
            if event.type in ("error", "transcript"):
                raise Fault(f"the speech-to-text server failed: {event.data.get('text')!r:.300}")
            if event.type in ("voice-started", "voice-stopped"):
                await self._client.write(event)


def _drop(task: asyncio.Task) -> None:
    if not task.cancel() and not task.cancelled():
        task.exception()  # or asyncio would log it
