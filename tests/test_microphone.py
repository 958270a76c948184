"""The daemon on real PortAudio streams from a real PulseAudio, and all that can befall them."""

import contextlib
import signal
import time

import numpy as np
import psutil
import pytest
import soundfile
import soxr
from conftest import need, rtspk
from live import HAS_PIPEWIRE, HAS_PULSE, PipeWire, Pulse, Run, until

from rtspk.audio.capture import Device, matches
from rtspk.audio.microphone import Microphone
from rtspk.errors import InputError, RtspkError

either_server = pytest.mark.parametrize("pulse", [Pulse, PipeWire], indirect=True)


@pytest.fixture
def pulse(monkeypatch, request):
    kind = getattr(request, "param", Pulse)
    need(HAS_PULSE, "PulseAudio and PortAudio")
    need(kind is Pulse or HAS_PIPEWIRE, "PipeWire, WirePlumber and D-Bus")
    with kind() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def hears(sub, pulse, household, name, into="mic", **fields):
    player = pulse.play(household.clips[name][0], into)
    assert sub.next(type="identity", status="known", **fields)["speaker"] == name
    return player


def gone(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(running, processes))


def test_real_speech_gets_the_right_names_while_another_program_records(pulse, household):
    with Run("--store", household.store.path, "--device", "VMI") as run:
        sub = run.sub()
        assert sub.next(muted=True)["state"] == "listening"
        with Microphone() as other:
            player = hears(sub, pulse, household, "Ada")
            until(lambda: np.abs(other.read()[1]).max(initial=0) > 0.01, "speech")
        player.kill()
        assert sub.next(type="turn")["speaker"] == "Ada"
        hears(sub, pulse, household, "Ben")
        family = run.family()
        assert run.stop() == 0
        assert sub.rest()[-1]["speaker"] is None
    until(lambda: gone(family), "the children to end")


@pytest.mark.parametrize("device", [[], ["--device", "vmic"]], ids=["libpulse", "portaudio"])
def test_it_outlives_a_sound_server_that_dies_or_freezes(pulse, household, device):
    with Run("--store", household.store.path, *device) as run:
        sub = run.sub()
        sub.next(state="listening")
        hears(sub, pulse, household, "Ada")
        pulse.kill()
        assert sub.next(state="no-input")["speaker"] is None
        assert [e for e in sub.seen if e["type"] == "identity"][-1]["status"] == "silence"
        pulse.alsa.write_text("pcm.first { type pulse }\n" + pulse.alsa.read_text())  # renumbers
        pulse.start()
        sub.next(state="listening")
        pulse.server.send_signal(signal.SIGSTOP)
        sub.next(state="no-input")
        pulse.server.send_signal(signal.SIGCONT)
        sub.next(state="listening")
        hears(sub, pulse, household, "Cleo")
        pulse.server.send_signal(signal.SIGSTOP)
        family = run.family()
        assert run.stop() == 0
        sub.rest()
    until(lambda: gone(family), "the frozen child to end")


def test_rooms_come_and_go_without_disturbing_each_other(pulse, household, tmp_path):
    settings = tmp_path / "config.yaml"
    settings.write_text("inputs: [{source: hall, device: vmic}, {source: den, device: den-mic}]")
    clip = soxr.resample(soundfile.read(household.clips["Ben"][0])[0], 16000, 44100)
    soundfile.write(tmp_path / "inverted.wav", np.stack([clip, -clip], 1), 44100)
    with Run("--store", household.store.path, "--config", settings) as run:
        sub = run.sub()
        sub.next(source="hall", state="listening")
        run.logs("there is no microphone named 'den-mic'; the inputs are")
        unplug = pulse.plug("den", rate=44100, layout="left,right")
        sub.next(source="den", state="listening")
        listing = rtspk("devices").stdout
        assert "den-microphone  [44100 Hz, 2 ch, default]" in listing
        assert "--device den.monitor]" in listing  # both monitors have the same name
        pulse.play(tmp_path / "inverted.wav", "den")
        assert sub.next(type="identity", status="known", source="den")["speaker"] == "Ben"
        unplug()  # the server would now hand it the hall's microphone
        sub.next(source="den", state="no-input")
        hears(sub, pulse, household, "Ada", source="hall")
        settings.write_text("inputs: [{source: hall, device: vmic}, {source: all, device: vmic}]")
        run.process.send_signal(signal.SIGHUP)
        sub.next(source="den", state="stopped")
        sub.next(source="all", state="listening")
        hall = [e["state"] for e in sub.seen if e["type"] == "status" and e["source"] == "hall"]
        assert set(hall[hall.index("listening") :]) == {"listening"}
        family = run.family()
        run.process.kill()
    until(lambda: gone(family), "the children of a killed daemon to end")


def loudest(microphone):
    """The pitch in Hz of a quarter of a second of sound, from now on."""
    pause = time.monotonic() + 0.5
    until(lambda: microphone.read() and time.monotonic() > pause, "the backlog")
    blocks = []
    while sum(map(len, blocks)) < 4000:
        blocks.append(until(lambda: [b] if (b := microphone.read()[1]).any() else [], "sound")[0])
    spectrum = np.abs(np.fft.rfft(np.concatenate(blocks), 16000))
    return round(int(spectrum.argmax()), -2)


@pytest.fixture
def room(pulse, tmp_path):
    """Plugs in a microphone with a tone on each channel, and returns a function to unplug it."""

    def room(name, *pitches):
        layout = ",".join(f"aux{i}" for i in range(len(pitches))) if pitches[1:] else "mono"
        unplug = pulse.plug(name, 16000, layout)
        tones = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(16000) / 16000, pitches))
        soundfile.write(tmp_path / f"{name}.wav", np.tile(tones, (120, 1)), 16000)
        player = pulse.play(tmp_path / f"{name}.wav", name, f"--channel-map={layout}")
        return lambda: (player.kill(), unplug())

    return room


@either_server
def test_a_named_input_hears_its_own_microphone_or_none(pulse, room):
    unplug = room("den", 500)
    room("garden", 1000)
    pulse.pactl("set-default-source", "den.in")
    den = Microphone("den-microphone")  # which is part of the garden's name too
    with Microphone("garden") as garden, Microphone() as default:
        with den:
            assert (loudest(den), loudest(default)) == (500, 500)
            pulse.pactl("set-default-source", "garden.in")
            until(lambda: loudest(default) == 1000, "the default input to follow")
            assert loudest(den) == 500
            unplug()
            with pytest.raises(RtspkError, match="stopped sending"):
                for block in den:
                    assert np.abs(np.fft.rfft(block, 16000)[1000]) < 0.1 * len(block) + 1
        with pytest.raises(InputError, match="no microphone named"), den:
            pass
        room("den", 700)
        pulse.pactl("set-default-source", "den.in")
        with den:
            assert (loudest(den), loudest(garden)) == (700, 1000)
    with pytest.raises(InputError, match="give one of .*'den.in'"), Microphone("microphone"):
        pass


@either_server
def test_an_array_is_heard_whole_or_by_one_channel(pulse, room):
    room("array", 0, 0, 900, 0)
    room("other", 300, 600, 900, 1200)
    pulse.pactl("set-default-source", "array.in")
    for device, channel, pitch in [("array", None, 900), (None, None, 900), ("other", 3, 1200)]:
        with Microphone(device, channel) as microphone:
            assert loudest(microphone) == pitch
    with pytest.raises(InputError, match="no channel 4; its last is 3"), Microphone("other", 4):
        pass


@either_server
def test_64_inputs_all_hear_and_leave_the_sound_server_half_its_connections(pulse):
    pulse.plug("hall", 8000)
    with contextlib.ExitStack() as stack:
        microphones = [stack.enter_context(Microphone("hall")) for _ in range(64)]
        assert all(microphone.read() for _ in range(10) for microphone in microphones)
        assert pulse.pactl("list", "clients").count('application.name = "rtspk"') == 32


def test_blocks_are_joined_while_more_is_wanted_and_none_is_lost(pulse):
    with Microphone() as microphone:
        microphone.read()
        reads = [microphone.read(lambda: 8000) for _ in range(3)]
    assert all(lost == 0 and 7000 < len(block) < 12000 for lost, block in reads)


def test_a_starved_daemon_drops_the_oldest_audio_and_says_so(pulse, household):
    with Run("--store", household.store.path) as run:
        sub = run.sub()
        sub.next(state="listening")
        before = sub.next(muted=True)
        run.process.send_signal(signal.SIGSTOP)
        time.sleep(4)
        run.process.send_signal(signal.SIGCONT)
        assert sub.next(dropped=lambda samples: samples > 16000)
        run.logs("dropped")
        after = until(lambda: (now := sub.status())["t"] > before["t"] + 4 and now, "fresh audio")
        assert after["t"] - before["t"] == pytest.approx(after["time"] - before["time"], abs=1)


def test_without_portaudio_there_is_one_helpful_line(household, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/absent")
    with Run("--store", household.store.path) as run:
        assert run.wait() == 1
        assert "apt install libportaudio2" in run.log.splitlines()[-1]
    listing = rtspk("devices")
    assert (listing.returncode, len(listing.stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize(
    ("wanted", "numbers"),
    [("", [2]), ("usb", [1]), ("monitor of usb", [0]), ("Array: - (hw:2,0)", [4])]
    + [("Cam: - (hw:1,0)", [5]), ("Array", [3, 4]), ("attic", [])],
)
def test_a_device_is_chosen_by_part_of_its_name(wanted, numbers):
    names = ["Monitor of USB", "USB Mic", "default"]
    names += ["Array: - (hw:1,0)", "Array: - (hw:2,0)", "Cam: - (hw:3,0)"]
    sources = ["usb.monitor", "usb", "", "", "", ""]
    devices = [Device(name, 48000, 1, i == 2, sources[i]) for i, name in enumerate(names)]
    assert matches(devices, wanted, ()) == [devices[number] for number in numbers]
