"""The subscriber's side."""

import re
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator

import msgspec
import zmq

from rtspk.config import ENDPOINT
from rtspk.daemon import keys
from rtspk.errors import InputError, RtspkError
from rtspk.events import Identity, Status, Turn

AnyEvent = Identity | Turn | Status
_TYPES = {kind.type.encode() for kind in (Identity, Turn, Status)}
_DECODER = msgspec.json.Decoder(AnyEvent)


def subscribe(
    endpoint: str = ENDPOINT,
    *,
    timeout: float | None = None,
    until_stopped: bool = False,
    key: keys.File | None = None,
    server_key: keys.File | None = None,
) -> "Subscription":
    """A daemon's events, for `for` or `async for`. It waits for a daemon to start or restart.

    With `until_stopped` it ends after the daemon's last event. After `timeout` seconds without an
    event it raises `RtspkError`. For CURVE, `key` is this client's secret key file, and
    `server_key` the daemon's public one.

    Example:
        for event in rtspk.subscribe("tcp://127.0.0.1:5560"):
            print(event.type, event.t, event.speaker)
    """
    return Subscription(lambda: Subscriber(endpoint, key, server_key), timeout, until_stopped)


class Subscription(Iterator[AnyEvent]):
    """It connects when the first event is asked for."""

    def __init__(
        self, connect: Callable[[], "Subscriber"], timeout: float | None, until_stopped: bool
    ) -> None:
        self._connect, self._timeout, self._until_stopped = connect, timeout, until_stopped
        self._events = _follow(connect, timeout, until_stopped)

    def __next__(self) -> AnyEvent:
        return next(self._events)

    async def __aiter__(self) -> AsyncIterator[AnyEvent]:
        with self._connect() as subscriber:
            while event := await subscriber.receive_async(self._timeout):
                yield event
                if self._until_stopped and subscriber.stopped:
                    return
        raise _silence(subscriber, self._timeout)

    def close(self) -> None:
        self._events.close()


def _follow(
    connect: Callable[[], "Subscriber"], timeout: float | None, until_stopped: bool
) -> Generator[AnyEvent, None, None]:
    with connect() as subscriber:
        while event := subscriber.receive(timeout):
            yield event
            if until_stopped and subscriber.stopped:
                return
    raise _silence(subscriber, timeout)


def _silence(subscriber: "Subscriber", seconds: float | None) -> RtspkError:
    return RtspkError(
        f"no event came from {subscriber.endpoint} in {seconds:g} s: is `rtspk run` running?"
    )


class Subscriber:
    """A SUB socket that decodes events."""

    def __init__(
        self, endpoint: str, key: keys.File | None = None, server_key: keys.File | None = None
    ) -> None:
        if (key is None) != (server_key is None):
            raise InputError(
                "CURVE needs both this client's secret key and the daemon's public key"
            )
        if (port := re.search(r"^tcp://.*:(\d+)$", endpoint)) and int(port[1]) > 65535:
            raise InputError(f"{endpoint!r} has a port over 65535")  # ZeroMQ would wrap it round
        curve = (*keys.pair(key), keys.public(server_key)) if key and server_key else None
        self.endpoint = endpoint
        self.stopped = False  # whether every input that was heard of has stopped
        self._running: set[str] = set()
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket = socket
        socket.linger = 0
        socket.maxmsgsize = 1 << 24
        socket.ipv6 = "[" in endpoint
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 30  # notice a machine that lost power
        if curve:
            socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = curve
        socket.subscribe(b"")
        try:
            socket.connect(endpoint)
        except zmq.ZMQError:
            socket.close()
            raise InputError(f"{endpoint!r} is not an endpoint such as {ENDPOINT}") from None

    def __enter__(self) -> "Subscriber":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def receive(self, timeout: float | None = None) -> AnyEvent | None:
        """The next event, or None after `timeout` seconds. Types it does not know are skipped."""
        end = None if timeout is None else time.monotonic() + timeout
        while self._socket.poll(
            None if end is None else max(0, round(1000 * (end - time.monotonic())))
        ):
            frames = self._socket.recv_multipart()
            if frames[0] in _TYPES:
                try:
                    return self._note(_DECODER.decode(frames[-1]))
                except msgspec.DecodeError as error:
                    raise RtspkError(f"a message is not an rtspk event: {error}") from None
        return None

    async def receive_async(self, timeout: float | None = None) -> AnyEvent | None:
        """The same, while the event loop goes on."""
        import asyncio

        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._socket, changed.set)  # ZeroMQ signals only once it has been drained
        try:
            async with asyncio.timeout(timeout):
                while not (event := self.receive(0)):
                    changed.clear()
                    await changed.wait()
                return event
        except TimeoutError:
            return None
        finally:
            loop.remove_reader(self._socket)

    def _note(self, event: AnyEvent) -> AnyEvent:
        self._running.add(event.source)
        if isinstance(event, Status) and event.state == "stopped":
            self._running.remove(event.source)
        self.stopped = not self._running
        return event
