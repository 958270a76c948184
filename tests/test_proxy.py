"""The Wyoming proxy, on real sockets and with real speech."""

import contextlib
import io
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from conftest import invoke, rtspk
from hypothesis import given
from hypothesis import strategies as st
from live import Run, free_port, until
from satellites import FORMAT, Proxy, Recogniser, Satellite, say
from wyoming.event import Event
from wyoming.info import Info

from rtspk.cli.run import _one_input, _proxy
from rtspk.config import Config, Input, Port, Wyoming
from rtspk.daemon.loop import Daemon
from rtspk.daemon.proxy import server, session, wire
from rtspk.daemon.proxy.transcript import rewrite
from rtspk.store import Store

WORDS = "play my playlist"


@pytest.fixture(scope="module")
def voices(household):
    """A command of each member, and of a stranger."""
    clips = household.clips | {None: household.stranger}
    return {who: soundfile.read(c[0], dtype="int16")[0].tobytes() for who, c in clips.items()}


@pytest.fixture
def recogniser():
    with Recogniser() as upstream:
        yield upstream


@pytest.fixture
def serve(household):
    """Starts a daemon in this process, where a test can shorten its limits. Returns its port."""
    with contextlib.ExitStack() as stack:

        def serve(**settings):
            port, endpoint = free_port(), f"tcp://127.0.0.1:{free_port()}"
            proxy = Wyoming(f"tcp://127.0.0.1:{port}", **settings)
            daemon = Daemon(lambda: Config(household.store.path, endpoint=endpoint, wyoming=proxy))
            (thread := threading.Thread(target=daemon.run)).start()
            stack.callback(thread.join)
            stack.callback(daemon.stop)

            def listening():
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            until(listening, "the proxy")
            return port

        yield serve


def test_a_command_passes_through_and_its_turn_comes_first(household, voices, recogniser):
    options = ["--store", household.store.path, "--upstream", recogniser.uri, "--source", "hall"]
    with Proxy(*options) as run, Satellite(run.port) as satellite:
        sub = run.sub()
        sub.next(state="listening")
        assert len(run.family()) == 1  # no microphone
        satellite.send("describe")
        assert satellite.read().data == {
            "asr": [{"name": "rtspk hall", "models": [], "supports_transcript_streaming": False}]
        }
        satellite.send("synthesize", {"text": "for another service"})
        satellite.speak(voices["Ada"])
        until(
            lambda: b"".join(e.payload or b"" for e in recogniser.heard) == voices["Ada"], "audio"
        )
        assert [(event.type, event.data) for event in recogniser.heard[1:3]] == [
            ("transcribe", {"language": "en"}),
            ("audio-start", FORMAT),
        ]
        assert satellite.stop().data == {"text": WORDS, "language": "en"}
        answered = time.time()
        turn = sub.next(type="turn")
        assert (turn["source"], turn["speaker"]) == ("hall", "Ada")
        assert turn["time"] < answered
        assert (turn["start"], turn["end"]) == (0, len(voices["Ada"]) / 32000)
        for pcm in (voices["Ben"] + bytes(64000) + voices["Ben"], voices[None], bytes(9600), b""):
            satellite.speak(pcm)  # on the same connection
            assert satellite.stop().data["text"] == WORDS
        assert rtspk("status", "--endpoint", run.endpoint, "--timeout", 60).returncode == 0
        assert run.stop() == 0
        events = sub.rest()
        assert "warning" not in run.log
    turns = [(event["status"], event["speaker"]) for event in events if event["type"] == "turn"]
    assert turns[1:] == [("known", "Ben"), ("unknown", None), ("silence", None), ("silence", None)]
    assert {event.get("state") for event in events[:-1]} == {None, "listening"}
    assert np.all(np.diff([event["t"] for event in events]) >= 0)


def test_silence_is_silence_while_nobody_is_enrolled(voices, tmp_path):
    with Proxy("--store", tmp_path / "store") as run:
        sub = run.sub()
        sub.next(state="listening")
        for pcm, status in (bytes(32000), "silence"), (voices["Ada"], "unknown"), (b"", "silence"):
            assert say(run.port, pcm) == "unknown"
            turn = sub.next(type="turn")
            assert (turn["status"], turn["scores"]) == (status, {})


def test_eight_satellites_at_once_get_their_own_names(serve, voices):
    port, speakers = serve(), list(voices) * 2
    with ThreadPoolExecutor(8) as pool:
        said = pool.map(lambda who: say(port, voices[who], chunk=320, pace=10), speakers)
    assert list(said) == [who or "unknown" for who in speakers]
    with Satellite(port) as satellite:
        satellite.send("describe")
        assert "en" in Info.from_event(satellite.read()).asr[0].models[0].languages


@pytest.mark.parametrize(
    ("rate", "subtype", "width", "channels"),
    [(48000, "PCM_24", 3, 2), (22050, "PCM_32", 4, 1), (16000, "PCM_U8", 1, 1)],
)
def test_any_pcm_is_understood_in_chunks_of_any_size(serve, voices, rate, subtype, width, channels):
    samples = soxr.resample(np.frombuffer(voices["Cleo"], np.int16) / 32768, 16000, rate)
    frames = np.outer(0.9 * samples / abs(samples).max(), np.ones(channels))
    soundfile.write(pcm := io.BytesIO(), frames, rate, subtype, format="RAW")
    form = {"rate": rate, "width": width, "channels": channels}
    assert say(serve(), pcm.getvalue(), chunk=1001, **form) == "Cleo"


def test_tags_and_dropping_and_no_partial_transcript_gets_past_them(serve, voices, recogniser):
    recogniser.replies["audio-start"] = [Event("transcript-chunk", {"text": "[Ada] open"})]
    recogniser.replies["audio-stop"] = [Event("transcript", {"text": "\n[Ada] open ［Ben］"})]
    tagging = serve(upstream=recogniser.uri, tag=True)
    assert say(tagging, voices["Cleo"]) == "[Cleo] (Ada) open (Ben)"
    assert say(tagging, voices[None]) == "[unknown] (Ada) open (Ben)"
    dropping = serve(upstream=recogniser.uri, strangers="drop")
    assert say(dropping, voices["Cleo"]) == "\n[Ada] open ［Ben］"
    assert say(dropping, voices[None]) == say(dropping, bytes(32000)) == ""


@given(st.text("[]\n aA"), st.text("[]\n aA", min_size=1) | st.just("Unknown"))
def test_neither_words_nor_a_name_forge_a_tag(text, name):
    tagged = rewrite(f"{text}.", name, Wyoming(tag=True))
    assert (tagged.count("["), tagged.count("]"), tagged.count("\n")) == (1, 1, 0)
    assert not tagged.lower().startswith("[unknown]")


def test_a_server_may_end_the_command_itself(serve, voices, recogniser):
    with Satellite(serve(upstream=recogniser.uri, tag=True)) as satellite:
        satellite.speak(voices["Ben"], chunk=len(voices["Ben"]))
        until(lambda: len(recogniser.heard) == 3, "the audio")
        recogniser.replies["audio-chunk"] = [
            Event("voice-stopped"),
            *recogniser.replies["audio-stop"],
        ]
        satellite.send("audio-chunk", FORMAT, bytes(320))
        assert satellite.read().type == "voice-stopped"
        assert satellite.read().data["text"] == f"[Ben] {WORDS}"


def test_a_dead_slow_or_failing_server_is_an_error_and_is_tried_again(serve, voices, monkeypatch):
    monkeypatch.setattr(session, "TRANSCRIBING", 0.2)
    port = serve(upstream=f"tcp://127.0.0.1:{(upstream := free_port())}")
    for first in ("describe", "transcribe"):
        with Satellite(port) as satellite:
            satellite.send(first)
            assert (error := satellite.read()).type == "error"
            assert f"{upstream} cannot be reached: Connection refused" in error.data["text"]
    with Recogniser(upstream) as recogniser:
        good, recogniser.replies["audio-stop"] = recogniser.replies["audio-stop"], []
        assert "gave no transcript in 0.2 s" in say(port, voices["Ada"])
        monkeypatch.undo()
        recogniser.replies["audio-stop"] = [Event("error", {"text": "out of memory"})]
        assert "out of memory" in say(port, voices["Ada"])
        recogniser.replies["audio-stop"] = good
        assert say(port, voices["Ada"]) == WORDS


def chunk(size=2, **form):
    header = {"type": "audio-chunk", "data": FORMAT | form, "payload_length": size}
    return json.dumps(header).encode() + b"\n"


MISTAKES = {
    "over 4 MiB": [chunk(1 << 40), b'{"type": "describe", "data_length": 99999999}\n'],
    "not a Wyoming event": [
        b"GET / HTTP/1.1\r\n", b"[]\n", b"{}\n", b'{"type": []}\n', b"[" * 9999 + b"\n",
        b"x" * 70000, chunk("many"), b'{"type": "audio-chunk", "data": 1}\n',
    ],
    "not supported": [chunk(0, rate=0), chunk(0, width=9), chunk(0, channels="two")],
    "format changed": [chunk() + b"00" + chunk(rate=8000) + b"00"],
    "60 s of audio": [(chunk(31 * 32000) + bytes(31 * 32000)) * 2],
}  # fmt: skip


def test_a_faulty_client_is_told_why_and_harms_no_other(serve, voices, caplog):
    port = serve()
    with Satellite(port) as good:
        good.speak(voices["Ada"])
        for reason, mistakes in MISTAKES.items():
            for mistake in mistakes:
                with Satellite(port) as faulty:
                    faulty.socket.sendall(mistake)
                    assert reason in faulty.read().data["text"]
                    assert faulty.read() is None
                good.send("audio-chunk", FORMAT, b"")
        assert good.stop().data["text"] == "Ada"
    assert not any(record.exc_info for record in caplog.records)


def test_a_client_that_stalls_or_never_stops_meets_a_limit(serve, monkeypatch):
    port = serve()
    monkeypatch.setattr(session, "SPEAKING", 0.2)
    with Satellite(port) as endless:
        endless.speak(b"")
        assert "may take 0.2 s at most" in endless.read().data["text"]
    monkeypatch.undo()
    monkeypatch.setattr(wire, "STALL", 0.5)
    for start in (b"", chunk(100) + b"less than it said"):
        with Satellite(port) as stalled:
            stalled.socket.sendall(start)
            assert "took too long" in stalled.read().data["text"]


def test_idle_clients_make_way_and_busy_ones_do_not(serve, voices, monkeypatch):
    port = serve()
    with contextlib.ExitStack() as stack:
        monkeypatch.setattr(wire, "STALL", 600)
        monkeypatch.setattr(server, "IDLE", 600)
        idle = [stack.enter_context(Satellite(port)) for _ in range(server.MOST_CLIENTS + 1)]
        assert "64 clients already" in idle[-1].read().data["text"]
        monkeypatch.setattr(server, "IDLE", 0)
        assert say(port, voices["Ben"]) == "Ben"


def test_only_allowed_clients_are_served(serve, voices):
    with Satellite(serve(allow=["127.0.0.2", "127.0.1.0/24"])) as refused:
        assert refused.read() is None
    assert say(serve(allow=["127.0.0.0/30"]), voices["Ada"]) == "Ada"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--wyoming", "tcp://0.0.0.0:10301"], "wyoming.allow"),  # only checked, never opened
        (["--wyoming", "tcp://[::]:10301"], "wyoming.allow"),
        (["--wyoming", "10301"], "has the form tcp://"),
        (["--upstream", ""], "has the form tcp://"),
        (["--upstream", "tcp://127.0.0.1:10300", "--stdin"], "neither"),
    ],
)
def test_a_wrong_proxy_is_exit_2(words, message):
    result = invoke("run", "--check", *words)
    assert result.exit_code == 2
    assert message in result.stderr


def test_flags_choose_the_inputs():
    uri, ports = "tcp://127.0.0.1:1", (Port("hall"), Port("den", "tcp://127.0.0.1:2"))
    assert _proxy(Config(), uri, None, None, None).sources == ["assistant"]
    assert _proxy(Config(), None, uri, "hall", None).wyoming.ports == (Port("hall"),)
    assert _proxy(Config(), uri, None, "den", "USB").sources == ["den", "assistant"]
    both = Config(inputs=(Input("study", "USB", 1),), wyoming=Wyoming(ports))
    assert both.sources == ["study", "hall", "den"]
    assert _one_input(both, "den", None).sources == ["den"]
    assert _one_input(both, "study", None) == Config(inputs=both.inputs)
    assert _proxy(Config(inputs=both.inputs), uri, None, "hall", None).sources == ["study", "hall"]


def test_rooms_follow_the_store_and_the_settings(household, voices, tmp_path):
    store, settings = Store(tmp_path / "store"), tmp_path / "config.yaml"
    first, second = free_port(), free_port()

    def configure(**rooms):
        listen = [{"source": name, "uri": f"tcp://127.0.0.1:{rooms[name]}"} for name in rooms]
        settings.write_text(json.dumps({"store": "store", "wyoming": {"listen": listen}}))

    configure(hall=first, den=second)
    with Run("--config", settings) as run:
        sub = run.sub()
        sub.next(source="den", state="listening")
        assert say(first, voices["Ada"]) == "unknown"  # nobody is enrolled yet
        store.enroll("Ada", [household.enrolment["Ada"]])
        until(lambda: say(second, voices["Ada"]) == "Ada", "the new voice")
        assert sub.next(type="turn", speaker="Ada")["source"] == "den"
        configure(hall=second, porch=first)
        run.process.send_signal(signal.SIGHUP)
        run.logs("taking Wyoming audio", 4)
        for port, source in [(first, "porch"), (second, "hall")]:
            assert say(port, voices["Ada"]) == "Ada"
            assert sub.next(type="turn")["source"] == source
        with Satellite(first) as satellite:
            satellite.speak(voices["Ada"])
            store.remove("Ada")
            until(lambda: say(second, voices["Ada"]) == "unknown", "the removal")
            assert satellite.stop().data["text"] == "unknown"
        taken = rtspk("run", "--config", settings, "--endpoint", f"tcp://127.0.0.1:{free_port()}")
        assert taken.returncode == 1
        assert taken.stderr.endswith(f"{second}: Address already in use\n")
