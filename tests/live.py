"""Real parts for the daemon's tests and benchmarks: a sound server, the daemon, a subscriber."""

import ctypes.util
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import zmq

PATIENCE = 120  # seconds; a first run compiles
HAS_PULSE = all(
    [shutil.which("pulseaudio"), shutil.which("pactl"), ctypes.util.find_library("portaudio")]
)
HAS_PIPEWIRE = all(map(shutil.which, ["pipewire", "pipewire-pulse", "wireplumber", "dbus-daemon"]))


def until(condition, what):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def named(events):
    """The speakers of the turns that got a name, without repeats."""
    names = [event["speaker"] for event in events if event["type"] == "turn" and event["speaker"]]
    return [name for name, _ in itertools.groupby(names)]


class Closing:
    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if error:
            print(getattr(self, "log", ""), file=sys.stderr)
        self.close()


class Pulse(Closing):
    """A private PulseAudio. Processes that get `env` find its microphones.

    `vmic` is an ALSA device that PortAudio opens. `plug` adds one that only the server knows of.
    """

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        folder = Path(self._folder.name)
        self.alsa, self._socket = folder / "alsa.conf", folder / "s"
        self.alsa.write_text(
            'pcm.vmic { type pulse device "mic.monitor" }\n'
            "pcm.pulse { type pulse }\npcm.default vmic\n"
        )
        self.env = {"ALSA_CONFIG_PATH": str(self.alsa), "PULSE_SERVER": f"unix:{self._socket}"}
        self.env |= {"PULSE_RUNTIME_PATH": str(folder), "PULSE_STATE_PATH": str(folder)}
        self.env |= {"PULSE_COOKIE": str(folder / "cookie")}
        self._players = []  # and whatever else must end with the server
        self.start()

    def start(self):
        self._socket.unlink(missing_ok=True)
        self.server = self._spawn(
            "pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no",
            "--disable-shm=yes", "--realtime=no", "--high-priority=no",
            "-L", "module-null-sink sink_name=mic rate=48000 channels=1 format=s16le norewinds=1",
            "-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1 "
            "auth-cookie-enabled=0",
        )  # fmt: skip
        until(self._socket.exists, "PulseAudio")

    def kill(self):
        for process in [*self._players, self.server]:
            process.kill()
            process.wait()

    def close(self):
        self.kill()
        self._folder.cleanup()

    def play(self, path, into="mic", *options):
        self._players.append(
            self._spawn("paplay", "--latency-msec=500", "-d", into, *options, path)
        )
        return self._players[-1]

    def plug(self, name, rate=48000, layout="mono"):
        """Add a microphone described as `name`-microphone, and return a function to unplug it."""
        form = [f"rate={rate}", f"channels={layout.count(',') + 1}", f"channel_map={layout}"]
        sink = self.pactl(
            "load-module", "module-null-sink", f"sink_name={name}", *form, "norewinds=1"
        )
        source = self.pactl(
            "load-module", "module-remap-source", f"master={name}.monitor", *form[1:],
            f"master_channel_map={layout}", f"source_name={name}.in",
            f"source_properties=device.description={name}-microphone",
        )  # fmt: skip
        until(lambda: f"\t{name}.in\t" in self.pactl("list", "short", "sources"), name)
        return lambda: [self.pactl("unload-module", module) for module in (source, sink)]

    def pactl(self, *words):
        return subprocess.check_output(["pactl", *words], env=os.environ | self.env, text=True)[:-1]

    def _spawn(self, *words):
        env = os.environ | self.env | {"HOME": self._folder.name}
        return subprocess.Popen(words, env=env, stderr=subprocess.DEVNULL)


class PipeWire(Pulse):
    """The same with a private PipeWire, its session manager, and a D-Bus for that to talk to."""

    def start(self):
        folder = Path(self._folder.name)
        self._socket = folder / "pulse/native"
        bus = f"unix:path={folder}/bus"
        self.env = {name: self.env[name] for name in ("ALSA_CONFIG_PATH", "PULSE_COOKIE")}
        self.env |= {"PULSE_SERVER": f"unix:{self._socket}", "XDG_RUNTIME_DIR": str(folder)}
        self.env |= {"XDG_STATE_HOME": str(folder)}
        self.env |= {"DBUS_SESSION_BUS_ADDRESS": bus, "DBUS_SYSTEM_BUS_ADDRESS": bus}
        self._players.append(self._spawn("dbus-daemon", "--session", f"--address={bus}"))
        until((folder / "bus").exists, "D-Bus")
        self.server = self._spawn("pipewire")
        until((folder / "pipewire-0").exists, "PipeWire")
        self._players += [self._spawn("wireplumber"), self._spawn("pipewire-pulse")]
        until(self._socket.exists, "PipeWire's PulseAudio server")
        until(lambda: "WirePlumber" in self.pactl("list", "clients"), "WirePlumber")


class Sub:
    """A plain SUB socket, as any program would open it. It keeps all that it has `seen`."""

    def __init__(self, endpoint, topics=("",), **options):
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.linger = 0
        for name, value in options.items():
            setattr(self.socket, name, value)
        for topic in topics:
            self.socket.subscribe(topic)
        self.socket.connect(endpoint)
        self.seen = []

    def next(self, **wanted):
        """Read on to the next event with these fields. A function as a value is a test of it."""
        end = time.monotonic() + PATIENCE
        while self.socket.poll(1000 * max(0, end - time.monotonic())):
            topic, body = self.socket.recv_multipart()
            self.seen.append(event := json.loads(body))
            assert topic.decode() == event["type"]
            if all(
                name in event and (value(event[name]) if callable(value) else event[name] == value)
                for name, value in wanted.items()
            ):
                return event
        raise AssertionError(f"no event with {wanted}; the last were {self.seen[-5:]}")

    def status(self):
        """Subscribing again brings a fresh status."""
        self.socket.subscribe("status")
        return self.next(type="status")

    def rest(self):
        self.next(state="stopped")
        return self.seen


class Run(Closing):
    """`rtspk run` as a process, on a free port unless `endpoint` is given or False."""

    def __init__(self, *arguments, endpoint=None, env=None, stdin=subprocess.DEVNULL):
        self.endpoint = f"tcp://127.0.0.1:{free_port()}" if endpoint is None else endpoint
        self._folder = tempfile.TemporaryDirectory()
        self._log, self._subs = Path(self._folder.name, "log"), []
        words = [sys.executable, "-m", "rtspk", "run", *map(str, arguments)]
        words += ["--endpoint", self.endpoint] if self.endpoint else []
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                words, stdin=stdin, stdout=log, stderr=log, env=os.environ | (env or {})
            )

    @property
    def log(self):
        return self._log.read_text()

    def logs(self, text, times=1):
        until(lambda: self.log.count(text) >= times or self.process.poll() is not None, repr(text))
        assert self.log.count(text) >= times, self.log

    def sub(self, endpoint=None, **options):
        self._subs.append(Sub(endpoint or self.endpoint, **options))
        return self._subs[-1]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def wait(self):
        return self.process.wait(PATIENCE)

    def family(self):
        """The daemon's process, and all that it has started."""
        daemon = psutil.Process(self.process.pid)
        return [daemon, *daemon.children(recursive=True)]

    def close(self):
        self.process.kill()
        self.process.wait()
        for sub in self._subs:
            sub.socket.close()
        self._folder.cleanup()
