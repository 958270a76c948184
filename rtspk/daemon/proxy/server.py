"""A listening port, on a thread of its own: who may connect, and how many."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import socket
import threading
import time
from typing import TYPE_CHECKING

from wyoming.error import Error

from rtspk.config import address
from rtspk.daemon.endpoint import is_loopback
from rtspk.daemon.proxy.discovery import announce
from rtspk.daemon.proxy.session import Session
from rtspk.daemon.proxy.wire import Fault, Peer
from rtspk.errors import RtspkError

if TYPE_CHECKING:
    from rtspk.daemon.proxy.room import Room

MOST_CLIENTS = 64
IDLE = 1.0  # seconds of silence after which a client must make way for a newcomer


class Server:
    """It raises `RtspkError` if the port cannot be taken."""

    def __init__(self, room: Room, uri: str) -> None:
        self._room, self.uri = room, uri
        host, port = address(uri)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            raise RtspkError(f"cannot take Wyoming audio on {uri}: {reason}") from None
        self._clients: set[Peer] = set()
        self._loop = asyncio.new_event_loop()
        self._stopping, self._closed = asyncio.Event(), threading.Event()
        threading.Thread(target=self._run, name=f"wyoming {room.name}", daemon=True).start()

    def stop(self) -> None:
        """Returns once the port is free."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._closed.wait(1)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._accept, sock=self._socket)
        host, port = self._socket.getsockname()[:2]
        if not is_loopback(host):
            self._announcing = asyncio.create_task(announce(self._room.name, host, port))
        await self._stopping.wait()
        server.close()
        self._closed.set()

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        link = writer.get_extra_info("socket")
        client = Peer(reader, writer, "the client")
        with (
            contextlib.closing(client),
            contextlib.suppress(Fault, OSError, asyncio.CancelledError),
        ):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if not self._allows(host := link.getpeername()[0]):
                self._room.complain(f"refused {host}, which is not in `wyoming.allow`")
            elif not self._make_room():
                self._room.complain(full := f"there are {MOST_CLIENTS} clients already")
                await client.write(Error(f"rtspk: {full}").event())
            else:
                self._clients.add(client)
                try:
                    await Session(self._room, client).run()
                finally:
                    self._clients.discard(client)

    def _allows(self, host: str) -> bool:
        networks = [ipaddress.ip_network(text, strict=False) for text in self._room.settings.allow]
        if not networks:
            return is_loopback(host)
        return any(ipaddress.ip_address(host) in network for network in networks)

    def _make_room(self) -> bool:
        if len(self._clients) >= MOST_CLIENTS:
            quietest = min(self._clients, key=lambda client: client.silent_since)
            if time.monotonic() - quietest.silent_since < IDLE:
                return False
            self._clients.remove(quietest)
            quietest.close()
        return True
