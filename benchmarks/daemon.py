"""The daemon's cost, delay and recovery, on a 48 kHz PulseAudio microphone.

python benchmarks/daemon.py [--quick] [--method NAME] [cost] [delay] [recovery]
"""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import soundfile
import soxr
from stage import Pulse, Run, Sub, household, table

from rtspk.audio.microphone import Microphone
from rtspk.store import Store

MB = 1e6
RELAY = """
import os, zmq
socket = zmq.Context().socket(zmq.XPUB)
print(socket.bind_to_random_port("tcp://127.0.0.1"), flush=True)
socket.recv()
while os.read(0, 1):
    socket.send_multipart([b"x", b'{"type": "x"}'])
"""  # the least that any program must do, which shows how promptly this machine wakes one


def cpu_seconds(process: psutil.Process) -> float:
    """To the nanosecond, over all threads."""
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def cost(options: list, talk: Path, quick: bool) -> None:
    with Pulse() as pulse, Run(*options, env=pulse.env) as run:
        sub = run.sub()
        sub.next(state="listening")
        family, seconds = run.family(), 10 if quick else 60
        hiss = np.random.default_rng(0).normal(0, 1e-3, 16000 * (seconds + 2))
        soundfile.write(quiet := talk.with_name("quiet.wav"), hiss, 16000)
        for scene, sound in ("in a quiet room", quiet), ("during speech", talk):
            pulse.play(sound)
            time.sleep(2)
            before = [cpu_seconds(process) for process in family]
            time.sleep(seconds)
            shares = (np.array([cpu_seconds(process) for process in family]) - before) / seconds
            figure = f"{shares[0]:.2%} + {shares[1:].sum():.2%} = {shares.sum():.2%} of a core"
            table({f"CPU {scene}: daemon + microphone process": figure})
        resident = [process.memory_info().rss / MB for process in family]
        starts = []
        for _ in range(5):
            began = time.perf_counter()
            words = [Path(sys.executable).with_name("rtspk"), "listen", "--json"]
            with subprocess.Popen(
                [*words, "--endpoint", run.endpoint], stdout=subprocess.PIPE
            ) as listen:
                listen.stdout.readline()
                starts.append(time.perf_counter() - began)
                listen.kill()
            time.sleep(0.1)
    table({
        "Resident memory: the same":
            f"{resident[0]:.0f} + {sum(resident[1:]):.0f} = {sum(resident):.0f} MB",
        "`listen`, from its start to its first event": f"{np.median(starts):.3f} s",
    })  # fmt: skip


def delay(options: list, talk: Path, quick: bool) -> None:
    """A half-frame goes into --stdin only when the daemon is idle, so each event has one cause."""
    audio = soundfile.read(talk, dtype="int16")[0]
    with Run(*options, "--replay", talk, "--speed", 0, "--subscribers", 1) as run:
        events = [event for event in run.sub().rest() if event["type"] != "status"]
    deciding = sorted({-(-round(16000 * event["t"]) // 128) * 128 for event in events})[:-1]
    delays, bare, sent, pipe = [], [], 0, subprocess.PIPE
    with (
        Run(*options, "--stdin", stdin=pipe) as run,
        subprocess.Popen([sys.executable, "-c", RELAY], stdin=pipe, stdout=pipe) as relay,
    ):
        sub, echo = run.sub(), Sub(f"tcp://127.0.0.1:{int(relay.stdout.readline())}")
        sub.next(type="status")
        for end in deciding[: 100 if quick else 1000]:
            os.write(run.process.stdin.fileno(), audio[sent : end - 128].tobytes())
            time.sleep(0.03)
            began = time.perf_counter()
            os.write(run.process.stdin.fileno(), audio[end - 128 : end].tobytes())
            sub.next(scores=lambda _: True, t=lambda t, end=end: round(16000 * t) > end - 128)
            delays.append(1000 * (time.perf_counter() - began))
            sent = end
            time.sleep(0.03)
            began = time.perf_counter()
            os.write(relay.stdin.fileno(), b"x")
            echo.next()
            bare.append(1000 * (time.perf_counter() - began))
    for label, times in (
        (f"Deciding half-frame to subscriber, {len(delays)} events", delays),
        ("The same for a bare relay from stdin to ZeroMQ, in turn with it", bare),
    ):
        median, worst = np.percentile(times, [50, 99])
        table({label: f"median {median:.2f} ms, 99th percentile {worst:.2f} ms"})

    resampler, held = soxr.ResampleStream(48000, 16000, 1), []
    for _ in range(100):
        resampler.resample_chunk(np.zeros(3072, np.float32))
        held.append(resampler.delay() / 16)
    with Pulse() as pulse:
        os.environ.update(pulse.env)
        with Microphone() as microphone:
            arrivals = [(time.perf_counter(), len(x)) for x in itertools.islice(microphone, 80)]
    times, lengths = np.transpose(arrivals[10:])
    late = times - np.cumsum(lengths) / 16000
    table({
        "Sound server: a block's wait, beyond the promptest block's":
            f"mean {1000 * (late - late.min()).mean():.0f} ms, most {1000 * np.ptp(late):.0f} ms",
        "Resampler, 48 to 16 kHz": f"mean {np.mean(held):.0f} ms, most {max(held):.0f} ms",
    })  # fmt: skip


def recovery(options: list, talk: Path, quick: bool) -> None:
    took: dict[str, list[float]] = {}

    def timed(what: str, fault: Callable, sign: Callable) -> None:
        fault()
        began = time.perf_counter()
        sign()
        took.setdefault(what, []).append(time.perf_counter() - began)

    def gone() -> None:
        sub.next(state="no-input")

    def back() -> None:
        sub.next(state="listening")

    def freeze() -> None:
        pulse.server.send_signal(signal.SIGSTOP)

    def thaw() -> None:
        pulse.server.send_signal(signal.SIGCONT)

    def reloaded() -> None:
        run.logs("store has changed", len(took.get("Enrolment to its use", [])) + 1)

    store = Store(options[1])
    soundfile.write(short := talk.with_name("short.wav"), soundfile.read(talk, 240000)[0], 16000)
    with Pulse() as pulse, Run(*options, env=pulse.env) as run:
        sub = run.sub()
        back()
        for round_ in range(1 if quick else 4):
            timed("Sound server dies or freezes, to `no-input`", pulse.kill, gone)
            time.sleep(round_ / 2)
            timed("It returns, to `listening`", pulse.start, back)
            timed("Sound server dies or freezes, to `no-input`", freeze, gone)
            time.sleep(round_)
            timed("It returns, to `listening`", thaw, back)
            timed("Enrolment to its use", lambda n=round_: store.enroll(f"{n}", [short]), reloaded)
        timed("SIGTERM to exit, with the sound server frozen", freeze, run.stop)
    table({what: f"at most {max(seconds):.2f} s" for what, seconds in took.items()})


def main() -> None:
    parts = {part.__name__: part for part in (cost, delay, recovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--method", default="robust")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        store, talk = household(Path(folder), 300 if arguments.quick else 3000)
        options = ["--store", store, "--method", arguments.method]
        with Run(*options, "--replay", talk, "--speed", 0) as warm:  # compile and fit beforehand
            warm.wait()
        for name in arguments.parts:
            parts[name](options, talk, arguments.quick)


if __name__ == "__main__":
    main()
