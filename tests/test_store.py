import itertools
import json
import os
import resource
import shutil
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from conftest import DEMO, REPO, contents, invoke, rtspk
from hypothesis import given
from hypothesis import strategies as st

from rtspk.errors import InputError, RtspkError
from rtspk.store import Store, archive, manifest, takes


@pytest.fixture(scope="module")
def cuts(speech):
    """Different recordings, ready to add."""
    return [takes.from_blocks([speech["Ada"][i : i + 96000]], 16000, f"{i}.wav") for i in range(8)]


@pytest.fixture
def store(tmp_path, cuts):
    store = Store(tmp_path / "store")
    store.add([("Ada", cuts[0]), ("Ben", cuts[1])])
    return store


def names(store):
    return [voice.name for voice in store.voices()]


def fit(store, voices, value=1):
    return store.cached("test", voices, lambda: {"x": np.full(3, value)})["x"][0]


def in_child(function):
    """The exit status of a function that runs in a copy of this process."""
    if not (pid := os.fork()):
        status = 1
        try:
            function()
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize(
    ("gain", "subtype"), [(1, "PCM_16"), (0.9, "PCM_24"), (2**-9, "FLOAT"), (2**15, "FLOAT")]
)
def test_recordings_are_lossless_at_any_level(speech, tmp_path, gain, subtype):
    soundfile.write(path := tmp_path / "a.wav", speech["Ada"] * gain, 16000, subtype)
    store = Store(tmp_path / "store")
    (recording,) = store.enroll("Ada", [path])
    assert np.array_equal(store.read(recording)[0], soundfile.read(path)[0])


@pytest.mark.parametrize(("rate", "kept"), [(8000, 8000), (48000, 16000)])
def test_recordings_keep_16_khz_or_their_own_lower_rate(speech, store, tmp_path, rate, kept):
    soundfile.write(tmp_path / "a.wav", soxr.resample(speech["Ben"], 16000, rate), rate)
    samples, stored = store.read(*store.enroll("Cleo", tmp_path / "a.wav"))
    assert (stored, len(samples)) == (kept, 12 * kept)


def test_a_recording_is_not_enrolled_twice(store, tmp_path):
    soundfile.write(tmp_path / "copy.wav", *soundfile.read(DEMO / "Ada.flac"))
    for name in ("Ada", None):
        assert len(store.enroll(name, [DEMO / "Ada.flac", DEMO / "Ada.flac"])) == 1
        assert store.enroll(name, [tmp_path / "copy.wav"]) == []
    assert [len(voice.recordings) for voice in store.voices()] == [2, 1, 1]


def test_too_little_speech_or_a_bad_file_changes_nothing(store, speech, tmp_path):
    soundfile.write(short := tmp_path / "short.wav", speech["Ada"][:40000], 16000)
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(80000), 16000)
    soundfile.write(
        hiss := tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 160000), 16000
    )
    before = contents(store.path)
    for files, message in [
        ([short], "too short"),
        ([silent], "silent"),
        ([hiss], "no speech"),
        ([DEMO / "Ada.flac", tmp_path / "absent.wav"], "absent.wav"),
        ([], "no file"),
    ]:
        with pytest.raises(InputError, match=message):
            store.enroll("Cleo", files)
    assert contents(store.path) == before


def test_a_recording_past_the_limit_is_refused():
    with pytest.raises(InputError, match="60 minutes"):
        takes.from_blocks(itertools.repeat(np.zeros(8000 * 600, np.float32)), 8000, "endless")


@given(
    st.one_of(st.sampled_from(["../x", "a/b", "\0", "CON", "李"]), st.text(max_size=64)).filter(
        str.strip
    )
)
def test_any_text_is_a_name_and_never_a_path(tmp_path_factory, cuts, name):
    store = Store((folder := tmp_path_factory.mktemp("names")) / "store")
    store.add([(name, cuts[0])])
    assert names(store) == [name]
    expected = {"lock", "manifest.json", f"{cuts[0].recording.id}.flac"}
    assert {path.name for path in contents(folder)} == expected


@pytest.mark.parametrize("name", ["", " ", "x" * 65, "\udcff", "Ben"])
def test_a_bad_or_taken_name_is_refused(store, name):
    with pytest.raises(InputError):
        store.rename("Ada", name)
    assert names(store) == ["Ada", "Ben"]


def test_an_accent_typed_either_way_is_one_name(store, cuts):
    store.add([("Zoë", cuts[2]), (unicodedata.normalize("NFD", "Zoë"), cuts[3])])
    assert names(store) == ["Ada", "Ben", "Zoë"]


def test_only_the_owner_can_read(store):
    fit(store, store.voices())
    assert [p for p in [store.path, *store.path.rglob("*")] if p.stat().st_mode & 0o077] == []


def test_every_change_is_a_new_revision(store):
    seen = [store.revision()]
    for old, new in [("Ada", "Eve"), ("Eve", "Ada")] * 5:
        store.rename(old, new)
        seen.append(store.revision())
    assert len(set(seen)) == len(seen)


def test_the_cache_follows_recordings_and_not_names(store, cuts):
    assert (fit(store, store.voices(), 1), fit(store, store.voices()[1:], 2)) == (1, 2)
    store.rename("Ada", "Eve")
    assert fit(store, store.voices(), 3) == 1
    store.add([("Eve", cuts[2])])
    assert (fit(store, store.voices(), 4), fit(store, store.voices()[1:], 5)) == (4, 2)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"\7", lambda b: bytes(len(b))]
)
def test_a_damaged_cache_is_rebuilt(store, damage):
    fit(store, store.voices(), 1)
    (path,) = (store.path / "cache").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (fit(store, store.voices(), 2), fit(store, store.voices(), 3)) == (2, 2)


def test_removing_leaves_no_trace_even_during_a_fit(store):
    ada, ben = store.voices()
    fit(store, [ben])
    others = set(contents(store.path)) - {store.file(ada.recordings[0])}
    fit(store, [ada]), fit(store, [ada, ben])

    def interrupted():
        Store(store.path).remove("Ada")
        return {}

    store.cached("slow", [ada, ben], lambda: store.cached("slow", [ada], interrupted))
    assert set(contents(store.path)) == others
    assert not any(b"Ada" in content for content in contents(store.path).values())
    with pytest.raises(RtspkError, match="removed"):
        store.read(ada.recordings[0])


def test_a_recording_that_two_speakers_share_outlives_one(store, cuts):
    store.add([("Cleo", cuts[0])])
    store.remove("Ada")
    assert len(store.read(cuts[0].recording)[0]) == 96000


def test_files_of_others_are_left_alone(store):
    (own := store.path / "recordings/holiday.flac").write_text("mine")
    store.remove("Ada")
    assert own.read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "damaged"), (b'{"format":1,"voi', "damaged"), (b'{"name":"my app"}', "damaged"),
     (b'{"format":2,"people":{}}', "newer release"), (None, "missing")],
)  # fmt: skip
def test_a_bad_manifest_is_named_and_nothing_is_overwritten(store, cuts, content, message):
    path = store.path / "manifest.json"
    path.unlink() if content is None else path.write_bytes(content)
    before = contents(store.path)
    for act in (store.voices, lambda: store.add([("Cleo", cuts[2])]), lambda: store.remove("Ada")):
        with pytest.raises(InputError, match=f"manifest.json.*{message}"):
            act()
    assert contents(store.path) == before


def test_a_wrong_id_in_the_manifest_costs_no_recording(store, cuts):
    path = store.path / "manifest.json"
    path.write_text(path.read_text().replace(cuts[0].recording.id, "0" * 32))
    store.rename("Ben", "Bob")
    assert store.file(cuts[0].recording).read_bytes() == cuts[0].flac


def test_no_change_deletes_what_an_older_manifest_does_not_list(store, cuts, monkeypatch):
    backup = (store.path / "manifest.json").read_bytes()
    store.add([("Cleo", cuts[2]), ("Ada", cuts[3])])
    (store.path / "manifest.json").write_bytes(backup)
    store.rename("Ada", "Eve")
    store.add([("Dan", cuts[4])])
    store.remove("Eve")
    monkeypatch.setattr(manifest, "MOST_VOICES", 2)
    with pytest.raises(InputError, match="at most"):
        store.add([("Cleo", cuts[2])])
    assert {path.read_bytes() for path in store.unclaimed()} == {cuts[2].flac, cuts[3].flac}


@pytest.mark.parametrize("damage", [lambda b: b[:999], lambda b: b[:999] + bytes(9) + b[1008:]])
def test_a_damaged_recording_is_named_and_can_be_mended(store, cuts, damage):
    path = store.file(cuts[0].recording)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name}, a recording of 'Ada', is damaged"):
        store.read(cuts[0].recording)
    store.add([("Ada", cuts[0])])
    assert len(store.read(cuts[0].recording)[0]) == 96000


def test_enrolments_at_once_lose_nobody(tmp_path, cuts):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: Store(tmp_path / "new").add([(str(i), cuts[i])]), range(8)))
    store = Store(tmp_path / "new")
    assert sorted(names(store)) == list("01234567")
    assert all(store.read(voice.recordings[0]) for voice in store.voices())


@pytest.mark.parametrize("change", ["add", "rename", "remove"])
def test_a_kill_at_any_step_leaves_the_old_or_the_new_store(store, cuts, tmp_path, change):
    fit(store, store.voices())
    arguments = {"add": [[("Cleo", cuts[2])]], "rename": ["Ada", "Eve"], "remove": ["Ada"]}[change]
    outcomes = set()
    for step in itertools.count():
        copy = Store(shutil.copytree(store.path, tmp_path / str(step)))

        def doomed(copy=copy, left=iter(range(step, -1, -1))):  # noqa: B008
            def hook(event, _):
                if event.startswith(("open", "os.")) and not next(left):
                    os._exit(9)

            sys.addaudithook(hook)
            getattr(copy, change)(*arguments)

        status = in_child(doomed)
        outcomes.add(tuple(names(copy)))
        copy.rename("Ben", "Ben")  # the lock is free, and this sweeps
        kept = {copy.file(v.recordings[0]) for v in copy.voices() if copy.read(v.recordings[0])}
        assert set((copy.path / "recordings").iterdir()) == kept | set(copy.unclaimed())
        if status != 9:
            break
    assert (status, outcomes) == (0, {("Ada", "Ben"), tuple(names(copy))})
    assert len(outcomes) == 2


@pytest.mark.parametrize("room", [100, 10_000])
def test_a_full_disk_changes_nothing(store, room):
    before = contents(store.path)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    words = ["enroll", "Cleo", DEMO / "Ben.flac"] if room > 100 else ["speakers", "remove", "Ada"]
    result = rtspk(*words, "--store", store.path, preexec_fn=limit)
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot change the store")
    assert contents(store.path) == before


def test_the_store_holds_no_more_than_its_limit(store, cuts, monkeypatch):
    monkeypatch.setattr(manifest, "MOST_VOICES", 2)
    before = contents(store.path)
    with pytest.raises(InputError, match="at most 2 voices"):
        store.add([("Cleo", cuts[2])])
    assert contents(store.path) == before


def test_a_store_of_release_0_1_0_opens_whole(tmp_path, speech):
    store = Store(shutil.copytree(REPO / "tests/stores/0.1.0", tmp_path / "old"))
    before = contents(store.path)
    voices = store.voices()
    assert [(voice.name, [r.source for r in voice.recordings]) for voice in voices] == [
        ("Ada", ["ada.wav"]), ("Bén B", ["ben.wav", "call.wav"]), (None, ["tv.wav"]),
    ]  # fmt: skip
    ada, ben, call, tv = (store.read(r) for voice in voices for r in voice.recordings)
    assert np.array_equal(ada[0], speech["Ada"][:96000])
    assert np.array_equal(ben[0], speech["Ben"][:96000])
    assert [(len(samples), rate) for samples, rate in (call, tv)] == [(40000, 8000)] * 2
    answers = invoke("identify", DEMO / "Ada.flac", DEMO / "Ben.flac", "--store", store.path).stdout
    assert "Ada.flac: Ada (" in answers and "Ben.flac: Bén B (" in answers
    assert store.enroll("Ada", speech["Ada"][:96000], 16000) == store.unclaimed() == []
    archive.export(store, tmp_path / "a.zip")
    assert archive.restore(Store(tmp_path / "copy"), tmp_path / "a.zip") == voices
    assert all(path.read_bytes() == before[path] for path in before if path.suffix != ".fit")


def test_format_1_is_as_documented(store, cuts):
    content = json.loads((store.path / "manifest.json").read_text())
    assert content["format"] == 1
    assert list(content["voices"][0]) == ["name", "recordings"]
    assert list(content["voices"][0]["recordings"][0]) == ["id", "exponent", "seconds", "source"]
    assert (
        soundfile.info(store.path / f"recordings/{cuts[0].recording.id}.flac").subtype == "PCM_24"
    )
