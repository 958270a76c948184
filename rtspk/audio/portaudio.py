"""The program that records through PortAudio: one process for each microphone.

PortAudio can freeze, and sees new devices only when it starts again, so its parent kills and
restarts this program instead.
"""

import contextlib
import socket
import threading
import time
from typing import Any

from rtspk.audio import capture
from rtspk.audio.capture import BLOCK, HEADER, Device, tell

MOST_CHANNELS = 16  # a device that offers more is a plug-in, which mixes what it really has


def inputs(portaudio: Any) -> dict[Device, int]:
    """Every input, with PortAudio's number for it."""
    devices = {}
    for found in portaudio.query_devices():
        channels, rate = found["max_input_channels"], int(found["default_samplerate"])
        if channels:
            channels = channels if channels <= MOST_CHANNELS else 1
            default = found["index"] == portaudio.default.device[0]
            devices[Device(found["name"], rate, channels, default)] = found["index"]
    return devices


def record(portaudio: Any, devices: dict[Device, int], device: Device, link: socket.socket) -> None:
    position, last = 0, time.monotonic()

    def callback(samples: Any, frames: int, _: Any, status: Any) -> None:
        nonlocal position, last
        now = time.monotonic()
        if status.input_overflow:  # PortAudio does not say how much it lost, but the clock does
            position += max(1, round((now - last) * rate) - frames)
        with contextlib.suppress(OSError):  # a parent that is behind sees the jump in position
            link.sendmsg([HEADER.pack(position, now), samples], [], socket.MSG_DONTWAIT)
        position, last = position + frames, now

    number, rate = devices[device], device.rate
    if rate == 44100:  # PortAudio's guess, where nearly all run at 48 kHz
        with contextlib.suppress(portaudio.PortAudioError):
            portaudio.check_input_settings(number, device.channels, samplerate=48000)
            rate = 48000
    stream = portaudio.RawInputStream(
        rate, round(rate * BLOCK), number, device.channels, "float32", 2 * BLOCK,
        callback=callback, finished_callback=lambda: link.send(b""),
    )  # fmt: skip
    tell(link, device=device._replace(rate=rate), devices=list(devices))
    last = time.monotonic()
    stream.start()
    threading.Event().wait()  # to be killed: closing a stream can hang


def serve(parent: socket.socket) -> None:
    link, wanted, others = capture.request(parent)
    try:
        import sounddevice

        devices = inputs(sounddevice)
        if len(chosen := capture.matches(list(devices), wanted, others)) == 1:
            record(sounddevice, devices, chosen[0], link)
        tell(link, device=None, devices=list(devices))
    except OSError:  # sounddevice raises it only on import
        tell(link, error="library")
    except Exception as error:
        tell(link, error=str(error))


if __name__ == "__main__":
    capture.main(serve)
