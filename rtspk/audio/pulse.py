"""The program that records from PulseAudio or PipeWire: one process for all microphones.

A sound server takes only 64 connections in all, and moves a stream to another microphone unless
told not to. PortAudio can neither share a connection nor tell it, so this calls libpulse.
"""

import contextlib
import ctypes
import math
import socket
import time
from ctypes import POINTER, Structure, byref, c_char_p, c_int, c_uint8, c_uint32, c_void_p
from typing import Any

from rtspk.audio import capture
from rtspk.audio.capture import BLOCK, HEADER, Device

FLOAT32 = 5
NO_AUTOSPAWN, CONTEXT_READY = 1, 4
STREAM_READY = 2
NO_REMAP, DONT_MOVE, ADJUST_LATENCY = 0x10, 0x200, 0x2000
LARGEST = 1 << 17  # bytes at which a block is sent, even if it is short
# Half of the server's. PipeWire starves a connection's third stream if they share a clock.
MOST_CONNECTIONS = 32
SILENT = 5.0  # seconds without a block; the parent has given up on such a stream
UNSET, READABLE = 0xFFFFFFFF, 1


class Format(Structure):
    _fields_ = [("sample", c_int), ("rate", c_uint32), ("channels", c_uint8)]


class Layout(Structure):
    _fields_ = [("channels", c_uint8), ("positions", c_int * 32)]


class SourceInfo(Structure):
    """The first fields of `pa_source_info`."""

    _fields_ = [
        ("name", c_char_p), ("index", c_uint32), ("description", c_char_p),
        ("format", Format), ("layout", Layout),
    ]  # fmt: skip


OnChange = ctypes.CFUNCTYPE(None)  # its arguments are of no use here
Watch = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int, c_int, OnChange, c_void_p)
OnAudio = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_size_t, c_void_p)
OnSource = ctypes.CFUNCTYPE(None, c_void_p, POINTER(SourceInfo), c_int, c_void_p)


class Server:
    """It raises `OSError` if there is no server, or no libpulse."""

    def __init__(self, parent: socket.socket) -> None:
        self.pa = ctypes.CDLL("libpulse.so.0")
        self._loop = self.new("pa_mainloop_new")
        self._api = self.new("pa_mainloop_get_api", self._loop)
        self._stirred, self.stir = False, OnChange(self._stir)
        self._parent, self._on_request = parent, OnChange(self._take_request)
        self.requests: list[tuple[socket.socket, str | None, list[str]]] = []
        self._contexts: list[c_void_p] = []
        self._streams: list[Stream] = []
        self._connect()
        if not self._contexts:
            raise ConnectionError
        io_new = Watch(ctypes.cast(self._api, POINTER(c_void_p))[1])  # in `pa_mainloop_api`
        io_new(self._api, parent.fileno(), READABLE, self._on_request, None)

    def new(self, name: str, *arguments: Any) -> c_void_p:
        """Call a function that returns a pointer."""
        function = getattr(self.pa, name)
        function.restype = c_void_p
        if not (pointer := function(*arguments)):
            raise OSError(f"{name} failed")
        return c_void_p(pointer)

    def step(self) -> None:
        """Pass audio on, until anything else happens. Then tend the streams."""
        if self._contexts and not self._ready(self._contexts[0]):
            raise ConnectionError
        iterate, loop = self.pa.pa_mainloop_iterate, self._loop
        while not self._stirred:
            if iterate(loop, 1, None) < 0:
                raise ConnectionError
        self._stirred = False
        self._streams[:] = [stream for stream in self._streams if stream.tend()]

    def answer(self, link: socket.socket, wanted: str | None, others: list[str]) -> None:
        default = [device.source for device in self._sources("by_name", b"@DEFAULT_SOURCE@")]
        found = {
            device._replace(default=device.source in default): layout
            for device, layout in self._sources("list").items()
        }
        chosen = capture.matches(list(found), wanted, others)
        device = chosen[0] if len(chosen) == 1 else None
        try:
            capture.tell(link, device=device, devices=list(found))
        except OSError:
            return  # the parent has given up
        if device:
            self._streams.append(Stream(self, link, device, found[device], bool(wanted)))

    def context(self) -> c_void_p:
        """The connection for a new stream: one of its own, as long as there are enough."""

        def load(context: c_void_p) -> int:
            return sum(stream.context is context for stream in self._streams)

        self._contexts[1:] = filter(self._ready, self._contexts[1:])
        if all(map(load, self._contexts)) and len(self._contexts) < MOST_CONNECTIONS:
            self._connect()
        return min(self._contexts, key=load)

    def _stir(self) -> None:
        self._stirred = True

    def _take_request(self) -> None:
        self.requests.append(capture.request(self._parent))
        self._stir()

    def _ready(self, context: c_void_p) -> bool:
        return self.pa.pa_context_get_state(context) == CONTEXT_READY

    def _connect(self) -> None:
        context = self.new("pa_context_new", self._api, b"rtspk")
        self.pa.pa_context_set_state_callback(context, self.stir, None)
        self.pa.pa_context_connect(context, None, NO_AUTOSPAWN, None)
        while 0 < self.pa.pa_context_get_state(context) < CONTEXT_READY:
            self.step()
        if self._ready(context):
            self._contexts.append(context)
        else:
            self.pa.pa_context_unref(context)

    def _sources(self, how: str, *name: bytes) -> dict[Device, Layout]:
        found, ended = {}, []

        def keep(_: Any, pointer: Any, last: int, __: Any) -> None:
            if last:
                ended.append(last)
                return self._stir()
            info = pointer.contents
            source = info.name.decode(errors="replace")
            title = (info.description or info.name).decode(errors="replace")
            device = Device(title, info.format.rate, info.format.channels, False, source)
            found[device] = Layout.from_buffer_copy(info.layout)
            return None

        callback = OnSource(keep)
        asked = self.new(
            f"pa_context_get_source_info_{how}", self._contexts[0], *name, callback, None
        )
        while not ended:
            self.step()
        self.pa.pa_operation_unref(asked)
        return found


class Stream:
    """A source's own channels, unmixed. A `pinned` one ends rather than hear another source."""

    def __init__(
        self, server: Server, link: socket.socket, device: Device, layout: Layout, pinned: bool
    ) -> None:
        self._pa, self._link, self._frame = server.pa, link, 4 * device.channels
        self._block = self._frame * round(BLOCK * device.rate)
        self._position = 0
        self._sent = time.monotonic()
        self.context = server.context()
        form = Format(FLOAT32, device.rate, device.channels)
        self._stream = server.new(
            "pa_stream_new", self.context, b"who is speaking", byref(form), byref(layout)
        )
        self._callback, self._stir = OnAudio(self._read), server.stir
        self._data, self._size = c_void_p(), ctypes.c_size_t()
        self._peek = self._stream, byref(self._data), byref(self._size)
        self._pa.pa_stream_set_state_callback(self._stream, server.stir, None)
        self._pa.pa_stream_set_read_callback(self._stream, self._callback, None)
        self._pa.pa_stream_connect_record(
            self._stream,
            device.source.encode() if pinned else None,
            (c_uint32 * 5)(UNSET, UNSET, UNSET, UNSET, self._block),  # the last is `fragsize`
            NO_REMAP | ADJUST_LATENCY | DONT_MOVE * pinned,
        )

    def tend(self) -> bool:
        """False once the stream has ended, on either side."""
        state = self._pa.pa_stream_get_state(self._stream)
        wanted = time.monotonic() - self._sent < SILENT
        if state < STREAM_READY or (state == STREAM_READY and wanted):
            return True
        self._pa.pa_stream_set_read_callback(self._stream, None, None)
        self._pa.pa_stream_disconnect(self._stream)
        self._pa.pa_stream_unref(self._stream)
        with self._link, contextlib.suppress(OSError):
            self._link.send(b"", socket.MSG_DONTWAIT)
        return False

    def _read(self, _: object, waiting: int, __: object) -> None:
        """The audio stays with libpulse until it reaches the end of a block."""
        if waiting < min(self._block - self._position * self._frame % self._block, LARGEST):
            return
        samples, data, size = bytearray(), self._data, self._size
        while len(samples) < waiting and not self._pa.pa_stream_peek(*self._peek) and size.value:
            samples += ctypes.string_at(data, size.value) if data else bytes(size.value)
            self._pa.pa_stream_drop(self._stream)
        self._sent = time.monotonic()
        header = HEADER.pack(self._position, self._sent)
        try:
            self._link.sendmsg([header, samples], [], socket.MSG_DONTWAIT)
        except BlockingIOError:
            pass  # the parent is behind, and will see the jump in position
        except OSError:
            self._sent = -math.inf  # the parent has closed its end
            self._stir()
        self._position += len(samples) // self._frame


def serve(parent: socket.socket) -> None:
    """Until the server is gone."""
    server = Server(parent)
    while True:
        while server.requests:
            server.answer(*server.requests.pop(0))
        server.step()


if __name__ == "__main__":
    capture.main(serve)
