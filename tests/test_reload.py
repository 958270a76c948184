"""A running daemon follows the store and the settings."""

import signal
import subprocess

import soundfile
from conftest import rtspk
from live import Run, free_port, until

from rtspk.store import Store


class Fed(Run):
    """A daemon on stdin, which counts the samples that it was given."""

    def __init__(self, *arguments, **options):
        super().__init__("--stdin", *arguments, stdin=subprocess.PIPE, **options)
        self.samples = 0

    def say(self, path):
        data = soundfile.read(path, dtype="int16")[0].tobytes() + bytes(48000)
        self.samples += len(data) // 2
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def turn(self, sub, path):
        """Say a clip, and return its first turn once all of it has been taken."""
        start = len(sub.seen)
        self.say(path)
        until(lambda: sub.status()["t"] > self.samples / 16000 - 0.3, "the clip to be taken")
        return next((event for event in sub.seen[start:] if event["type"] == "turn"), None)


def test_enrolling_renaming_and_removing_take_effect_and_lose_no_audio(household, tmp_path):
    store, clips = Store(tmp_path / "store"), household.clips
    store.enroll("Ada", [household.enrolment["Ada"]])
    with Fed("--store", store.path) as run:
        sub = run.sub()
        sub.next(type="status")
        assert list(run.turn(sub, clips["Ben"][0])["scores"]) == ["Ada"]
        store.enroll("Ben", [household.enrolment["Ben"]])
        run.logs("the store has changed")
        assert run.turn(sub, clips["Ben"][0])["speaker"] == "Ben"
        store.rename("Ben", "Bén")
        store.remove("Ada")
        run.logs("voices: 1")
        turn = run.turn(sub, clips["Ben"][0])
        assert (turn["speaker"], list(turn["scores"])) == ("Bén", ["Bén"])
        store.remove("Bén")
        run.logs("naming nobody")
        assert run.turn(sub, clips["Ben"][0]) is None
        store.enroll("Cleo", [household.enrolment["Cleo"]])
        run.logs("voices: 1", times=2)
        assert run.turn(sub, clips["Cleo"][0])["speaker"] == "Cleo"
        (store.path / "manifest.json").write_text("{")
        run.logs("keeping the old voices")
        assert run.turn(sub, clips["Cleo"][0])["speaker"] == "Cleo"
        run.process.stdin.close()
        last = sub.rest()[-1]
    assert (last["t"], last["dropped"]) == (run.samples / 16000, 0)


def test_sighup_takes_good_settings_and_keeps_the_old_after_bad_ones(store, household, tmp_path):
    first, second = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    settings = tmp_path / "config.yaml"
    settings.write_text(f"store: store\nendpoint: {first}")
    with Fed("--config", settings, endpoint=False) as run:
        sub = run.sub(first)
        sub.next(type="status")
        for times, bad in enumerate(["methd: knn", "store: empty", "endpoint: nowhere"], 1):
            settings.write_text(bad)
            run.process.send_signal(signal.SIGHUP)
            run.logs("keeping the old settings", times)
        turn = run.turn(sub, household.clips["Ada"][0])
        assert turn["speaker"] == "Ada"
        before = turn["scores"]
        settings.write_text(f"store: store\nendpoint: {second}\nmethod: fuzzy")
        run.process.send_signal(signal.SIGHUP)
        moved = run.sub(second)
        assert moved.next(type="status")["seq"] > sub.seen[-1]["seq"]
        scores = run.turn(moved, household.clips["Ada"][0])["scores"]
        assert list(scores) == list(before) and abs(scores["Ada"] - before["Ada"]) > 0.5


def test_check_only_validates(store, tmp_path):
    settings = tmp_path / "config.yaml"
    settings.write_text(f"store: store\nendpoint: ipc://{tmp_path}/e\nmethod: vq")
    before = sorted(tmp_path.rglob("*"))
    assert rtspk("run", "--check", "--config", settings).returncode == 0
    assert sorted(tmp_path.rglob("*")) == before
    settings.write_text("inputs: [{source: hall}, {source: hall}]")
    done = rtspk("run", "--check", "--config", settings)
    assert done.returncode == 2
    assert "`source` of its own" in done.stderr
