"""`rtspk enroll NAME --source SOURCE`, through a daemon that goes on running."""

import contextlib
import os
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from conftest import RTSPK, contents, invoke, rtspk
from live import PATIENCE, Run, named, until
from satellites import Proxy, say

from rtspk.daemon import tap
from rtspk.store import Store


@contextlib.contextmanager
def enrolling(name, store, source):
    words = [*RTSPK, "enroll", name, "--source", source, "--store", store.path]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Recording") for line in process.stderr)
            yield process
        finally:
            process.kill()


def pcm(*paths):
    return b"".join(soundfile.read(path, dtype="int16")[0].tobytes() for path in paths)


def test_commands_enrol_the_first_voice_and_only_then_is_audio_kept(household, tmp_path):
    store = Store(tmp_path / "store")
    speech = pcm(household.enrolment["Ben"], *household.clips["Ben"][1:])
    commands = [speech[first : first + 64000] for first in range(0, len(speech), 64000)]
    with Proxy("--store", store.path, "--source", "../hall") as run:
        say(run.port, pcm(household.stranger[0]))
        with enrolling("Ben", store, "../hall") as cancelled:
            say(run.port, commands[0])
            cancelled.send_signal(signal.SIGINT)
            assert cancelled.wait(PATIENCE) == 1
        assert not list(store.path.iterdir())
        with enrolling("Ben", store, "../hall") as process:
            for command in [bytes(32000), *commands]:
                say(run.port, command)
            assert process.wait(PATIENCE) == 0
            progress = process.stderr.read()
        assert "No speech was heard" in progress and "2 commands: " in progress
        (voice,) = store.voices()
        assert 14 < voice.seconds < 18
        kept = np.rint(store.read(voice.recordings[0])[0] * 32768).astype(np.int16)
        assert speech.startswith(kept.tobytes())
        until(lambda: say(run.port, pcm(household.clips["Ben"][0])) == "Ben", "the new voice")
        before = contents(store.path)
        assert say(run.port, pcm(household.stranger[0])) == "unknown"
        assert contents(store.path) == before


def test_a_stream_teaches_a_known_voice_a_new_room(household, store):
    with Run("--store", store.path, "--stdin", "--source", "den", stdin=subprocess.PIPE) as run:
        sub = run.sub()
        sub.next(type="status")
        with enrolling("Ada", store, "den") as process:
            run.process.stdin.write(pcm(*household.clips["Ada"], household.enrolment["Ada"]))
            run.process.stdin.flush()
            assert process.wait(PATIENCE) == 0
        run.logs("the store has changed")
        run.process.stdin.close()
        assert named(sub.rest()) == ["Ada"]
    assert store.voices()[0].recordings[-1].source == "den"


def test_without_such_an_input_there_is_one_line(store, monkeypatch):
    monkeypatch.setattr(tap, "ANSWER", 0.1)
    before = sorted(store.path.iterdir())
    result = invoke("enroll", "Dan", "--source", "attic", "--store", store.path)
    assert result.exit_code == 1
    assert "has an input named 'attic'" in result.stderr
    assert sorted(store.path.iterdir()) == before
    assert invoke("enroll", "Dan", "a.wav", "--source", "attic").exit_code == 2


def test_a_wrong_input_is_refused_before_anything_is_compiled(store, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(kernels := tmp_path / "kernels"))
    done = rtspk("enroll", "Dan", "--source", "attic", "--store", store.path)
    assert done.returncode == 1
    assert "has an input named 'attic'" in done.stderr
    assert not list(kernels.rglob("*.nb?"))


@pytest.mark.parametrize("kind", ["private", "open", "foreign", "file", "link"])
def test_only_the_owners_private_pipe_gets_audio_and_only_for_a_time(tmp_path, kind, monkeypatch):
    path = tmp_path / ("elsewhere" if kind == "link" else ".enroll-hall")
    path.touch(0o600) if kind == "file" else os.mkfifo(path, 0o600)
    if kind == "open":
        path.chmod(0o644)
    elif kind == "link":
        (tmp_path / ".enroll-hall").symlink_to(path)
    elif kind == "foreign":
        if os.geteuid():
            pytest.skip("needs root, to give a file away")
        os.chown(path, 12345, -1)
    monkeypatch.setattr(tap, "LONGEST", -1)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        ours = tap.Tap("hall", commands=False)
        ours.tend(tmp_path)
        assert ours.open == (kind == "private")
        ours.tend(tmp_path)
        assert not ours.open
