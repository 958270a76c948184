"""Both ends of the Wyoming proxy, for its tests and its benchmark."""

import contextlib
import socket
import socketserver
import threading
import time

from live import PATIENCE, Closing, Run, free_port
from wyoming.event import Event, read_event, write_event

FORMAT = {"rate": 16000, "width": 2, "channels": 1}


class Proxy(Run):
    """A daemon that is taking Wyoming audio on `port`."""

    def __init__(self, *arguments, **options):
        self.port = free_port()
        super().__init__("--wyoming", f"tcp://127.0.0.1:{self.port}", *arguments, **options)
        self.logs("taking Wyoming audio")


class Satellite(Closing):
    """One connection, used as Home Assistant uses it."""

    def __init__(self, port, address="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE, (address, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._file = self.socket.makefile("rwb")

    def send(self, kind, data=None, payload=None):
        write_event(Event(kind, data or {}, payload), self._file)

    def read(self):
        return read_event(self._file)

    def speak(self, pcm, chunk=2048, pace=0, **form):
        """All of a command but its end. A `pace` of 1 is real time."""
        form, began = FORMAT | form, time.perf_counter()
        self.send("transcribe", {"language": "en"})
        self.send("audio-start", form)
        for first in range(0, len(pcm), chunk):
            if pace:
                time.sleep(max(0, began + (first + chunk) / 32000 / pace - time.perf_counter()))
            self.send("audio-chunk", form, pcm[first : first + chunk])

    def stop(self):
        self.send("audio-stop")
        return self.read()

    def close(self):
        with contextlib.suppress(OSError):
            self._file.close()
        self.socket.close()


def say(port, pcm, **options):
    """The transcript of one command, or the text of its error."""
    with Satellite(port) as satellite:
        satellite.speak(pcm, **options)
        return satellite.stop().data["text"]


class Recogniser(Closing):
    """A speech-to-text server that answers an event with the `replies` to its type, at once."""

    def __init__(self, port=0):
        self.heard = []
        self.replies = {
            "describe": [Event("info", {"asr": [{"name": "x", "models": []}], "tts": [{}]})],
            "audio-stop": [Event("transcript", {"text": "play my playlist", "language": "en"})],
        }
        recogniser = self

        class Handler(socketserver.StreamRequestHandler):
            wbufsize, disable_nagle_algorithm = -1, True

            def handle(self):
                with contextlib.suppress(OSError):
                    while event := read_event(self.rfile):
                        recogniser.heard.append(event)
                        for reply in recogniser.replies.get(event.type, []):
                            write_event(reply, self.wfile)

        class Server(socketserver.ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True
            request_queue_size = 128

        self._server = Server(("127.0.0.1", port), Handler)
        self.port = self._server.server_address[1]
        self.uri = f"tcp://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
