"""Wyoming connections that wait only so long and read only so much. The library does neither."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Iterator
from typing import cast

from wyoming.event import Event, async_read_event, async_write_event

from rtspk.config import address

STALL = 10.0  # seconds that a peer may take to send or accept an event
CONNECT = 4.0  # seconds; Home Assistant waits 5 for a description
LARGEST = 1 << 22  # bytes of an event's data or payload


class Fault(Exception):
    """It ends a connection, and the client is told why."""


class Peer:
    """Whatever goes wrong with it is a `Fault` that says who failed."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, name: str
    ) -> None:
        self._reader, self._writer, self._name = reader, writer, name
        self.silent_since = math.inf  # while it is being waited for

    async def read(self, patience: float | None) -> Event | None:
        """None once the peer has closed the connection."""
        with _blaming(self._name):
            self.silent_since = time.monotonic()
            async with asyncio.timeout(patience):
                event = await async_read_event(cast(asyncio.StreamReader, self))
            self.silent_since = math.inf
            await asyncio.sleep(0)  # a flood of events must let the other connections in
            if event is None and self._reader.at_eof():
                return None
            if not (event and isinstance(event.type, str) and isinstance(event.data, dict)):
                raise TypeError
            return event

    async def expect(self, patience: float | None) -> Event:
        if event := await self.read(patience):
            return event
        raise Fault(f"{self._name} closed the connection too soon")

    async def write(self, event: Event) -> None:
        with _blaming(self._name):
            async with asyncio.timeout(STALL):
                await async_write_event(event, self._writer)

    async def finish(self) -> None:
        """Let the peer read all that was written: closing on unread input would reset it."""
        with contextlib.suppress(OSError):
            self._writer.write_eof()
            async with asyncio.timeout(1):
                while await self._reader.read(1 << 16):
                    pass

    def close(self) -> None:
        self._writer.transport.abort()

    async def readline(self) -> bytes:
        """The library reads through this and `readexactly`."""
        return await self._reader.readline()

    async def readexactly(self, size: int) -> bytes:
        if size > LARGEST:
            raise Fault(f"{self._name} announced an event of over {LARGEST >> 20} MiB")
        return await self._reader.readexactly(size)


@contextlib.asynccontextmanager
async def connect(uri: str) -> AsyncIterator[Peer]:
    name = f"the speech-to-text server at {uri}"
    with _blaming(name):
        async with asyncio.timeout(CONNECT):
            peer = Peer(*await asyncio.open_connection(*address(uri)), name)
    with contextlib.closing(peer):
        yield peer


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Fault(f"{name} took too long") from None
    except EOFError:
        raise Fault(f"{name} closed the connection within an event") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise Fault(f"{name} cannot be reached: {reason}") from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise Fault(f"{name} sent something that is not a Wyoming event") from None
