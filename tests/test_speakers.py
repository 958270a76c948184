import io
import json
import os
import random
import signal
import subprocess
import sys
import zipfile

import pytest
from conftest import DEMO, RTSPK, contents, invoke

from rtspk.store import Store


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """The bytes of an export of Ada, Ben and a stranger."""
    store = Store((folder := tmp_path_factory.mktemp("export")) / "store")
    for name, file in [("Ada", "Ada"), ("Ben", "Ben"), (None, "conversation")]:
        store.enroll(name, DEMO / f"{file}.flac")
    assert speakers(store, "export", folder / "all.zip").exit_code == 0
    return (folder / "all.zip").read_bytes()


@pytest.fixture
def store(export, tmp_path):
    (tmp_path / "all.zip").write_bytes(export)
    store = Store(tmp_path / "store")
    result = speakers(store, "import", tmp_path / "all.zip")
    assert result.stdout == "Imported 2 speakers and 1 recording of strangers.\n"
    return store


def speakers(store, *words):
    return invoke("speakers", *words, "--store", store.path)


def listed(store, *words):
    return json.loads(speakers(store, "list", "--json", *words).stdout)


def repacked(export, change, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(io.BytesIO(export)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, content in (entries | change(entries)).items():
            if content is not None:
                archive.writestr(name, content)
    return file.getvalue()


def edited(old, new):
    return lambda entries: {"manifest.json": entries["manifest.json"].replace(old, new)}


def test_list_rename_and_remove(store):
    assert [list(row) for row in listed(store)] == [["name", "seconds"]] * 2
    assert 10 < listed(store)[0]["seconds"] < 20
    assert speakers(store, "rename", "Ada", "Zoë\x1b[2J").exit_code == 0
    assert "Zoë\\x1b[2J\n" in speakers(store, "list").stdout
    result = speakers(store, "remove", "ben")
    assert result.exit_code == 2 and "did you mean 'Ben'?" in result.stderr
    assert speakers(store, "remove", "Ben").exit_code == 0
    assert [row["name"] for row in listed(store)] == ["Zoë\x1b[2J"]


@pytest.mark.parametrize("label", ["id", "file"])
def test_strangers_are_listed_and_removed_apart(store, label):
    (row,) = listed(store, "--strangers")
    assert row["file"] == "conversation.flac"
    assert speakers(store, "remove", "--stranger", "Ada").exit_code == 2
    assert speakers(store, "remove", "--stranger", row[label]).exit_code == 0
    assert [voice.name for voice in store.voices()] == ["Ada", "Ben"]


def test_looking_at_an_absent_store_makes_nothing(tmp_path):
    store = Store(tmp_path / "store")
    assert listed(store) == []
    assert "rtspk enroll" in speakers(store, "list").stderr
    assert speakers(store, "remove", "Ada").exit_code == 2
    assert speakers(store, "export", tmp_path / "a.zip").exit_code == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "words", [["--help"], ["speakers", "list"], ["identify", "--help"], ["enroll", "-h"]]
)
def test_light_commands_load_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "rtspk", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rsplit("|", 1)[-1].strip() for line in log.splitlines()}
    assert "click" in loaded and not loaded & {"numpy", "numba", "rich", "filelock", "yaml"}


def test_importing_again_adds_nothing(store, tmp_path):
    before = contents(store.path)
    assert "nothing new" in speakers(store, "import", tmp_path / "all.zip").stdout
    assert contents(store.path) == before


def test_a_namesake_is_merged_only_on_request(store, tmp_path):
    speakers(store, "export", tmp_path / "ada.zip", "Ada")
    assert (tmp_path / "ada.zip").stat().st_mode & 0o077 == 0
    store.remove("Ada")
    store.rename("Ben", "Ada")
    result = speakers(store, "import", tmp_path / "ada.zip")
    assert result.exit_code == 2 and "--merge" in result.stderr
    assert speakers(store, "import", tmp_path / "ada.zip", "--merge").exit_code == 0
    assert [len(voice.recordings) for voice in store.voices()] == [2, 1]


def test_an_export_replaces_only_an_export_and_only_with_good_recordings(store, tmp_path):
    (tmp_path / "thesis.zip").write_text("mine")
    assert speakers(store, "export", tmp_path / "all.zip").exit_code == 0
    store.file(store.voices()[1].recordings[0]).write_text("damaged")
    before = contents(tmp_path)
    assert "not an export" in speakers(store, "export", tmp_path / "thesis.zip").stderr
    assert "'Ben', is damaged" in speakers(store, "export", tmp_path / "all.zip").stderr
    assert contents(tmp_path) == before


def test_an_export_never_loses_an_earlier_ones_voices_unasked(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    assert "--force" in speakers(store, "export", "all.zip", "Ben").stderr
    assert "the file comes first" in speakers(store, "export", "Ada").stderr
    assert contents(tmp_path) == before
    assert "1 speaker " in speakers(store, "export", "all.zip", "Ben", "--force").stdout


def test_one_recording_is_removed(store):
    store.enroll("Ada", [DEMO / "Ben.flac"])
    result = speakers(store, "remove", "Ada", "--recording", "absent.wav")
    assert result.exit_code == 2 and "(Ada.flac), " in result.stderr
    assert speakers(store, "remove", "Ada", "--recording", DEMO / "Ben.flac").exit_code == 0
    sources = [[r.source for r in voice.recordings] for voice in store.voices()]
    assert sources == [["Ada.flac"], ["Ben.flac"], ["conversation.flac"]]
    assert speakers(store, "remove", "Ada", "--recording", "Ada.flac").exit_code == 0
    assert [voice.name for voice in store.voices()] == ["Ben", None]


def test_recordings_of_nobody_are_shown_and_can_be_claimed_or_removed(store):
    ada, ben, stranger = (voice.recordings[0] for voice in store.voices())
    (store.path / "manifest.json").write_text('{"format": 1, "voices": []}')
    assert "3 recordings of nobody" in speakers(store, "list").stderr
    rows = listed(store, "--unclaimed")
    assert {row["path"] for row in rows} == {str(store.file(r)) for r in (ada, ben, stranger)}
    assert ada.id[:8] in speakers(store, "list", "--unclaimed").stdout
    for words in (["Ada"], ["Ada", ada.id, "x"], ["Ada", ""], [" ", ada.id]):
        assert speakers(store, "claim", *words).exit_code == 2
    assert speakers(store, "claim", "Ada", ada.id[:8]).exit_code == 0
    assert speakers(store, "claim", "--stranger", stranger.id[:8]).exit_code == 0
    assert listed(store) == [{"name": "Ada", "seconds": pytest.approx(ada.seconds, abs=0.2)}]
    assert ": Ada (" in invoke("identify", DEMO / "Ada.flac", "--store", store.path).stdout

    store.file(ben).write_text("damaged")
    assert "is damaged" in speakers(store, "claim", "Ben", ben.id[:8]).stderr
    assert speakers(store, "remove", "--unclaimed", ada.id[:8]).exit_code == 2
    assert speakers(store, "remove", "--unclaimed", ben.id[:8]).exit_code == 0
    assert not store.file(ben).exists() and "nobody" not in speakers(store, "list").stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGKILL])
def test_a_stopped_export_leaves_no_hidden_copy(store, tmp_path, number):
    (out := tmp_path / "out").mkdir()
    slow = store.file(store.voices()[1].recordings[0])
    slow.unlink()
    os.mkfifo(slow)
    command = [*RTSPK, "speakers", "export", out / "voices.zip", "--store", store.path]
    unignored = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=unignored) as process:
        with open(slow, "wb"):  # the export has come this far
            process.send_signal(number)
        assert b"Traceback" not in process.stderr.read() and process.wait()
    left = [path.name[:11] for path in out.iterdir()]
    assert left == (["voices.zip."] if number == signal.SIGKILL else [])


@pytest.mark.parametrize(
    ("top", "slash", "litter"),
    [
        ("", "/", ["recordings/", ".DS_Store", "__MACOSX/._manifest.json"]),
        ("my voices/", "/", ["my voices/", "my voices/.DS_Store", "__MACOSX/my voices/._x"]),
        ("voices\\", "\\", ["voices\\recordings\\", "voices\\desktop.ini", "voices\\Thumbs.db"]),
        ("./", "/", ["./"]),
    ],
    ids=["macOS files", "macOS folder", "Windows", "tar"],
)
def test_an_export_that_was_zipped_again_is_imported(export, store, tmp_path, top, slash, litter):
    def moved(entries):
        inside = {top + name.replace("/", slash): content for name, content in entries.items()}
        return dict.fromkeys(entries) | inside | dict.fromkeys(litter, b"")

    (tmp_path / "again.zip").write_bytes(repacked(export, moved))
    copy = Store(tmp_path / "copy")
    assert speakers(copy, "import", tmp_path / "again.zip").exit_code == 0
    assert copy.voices() == store.voices()


BAD = {
    "cut off": lambda z: z[: len(z) // 2],
    "not an export": lambda z: b"voices",
    "not made by": lambda z: repacked(z, lambda e: {"manifest.json": None}),
    "too large": lambda z: repacked(z, lambda e: {list(e)[1]: bytes(201 << 20)}),
    "does not hold": lambda z: repacked(z, lambda e: {"../outside": b"x"}),
    "its manifest lists": lambda z: repacked(z, lambda e: {list(e)[-1]: None}),
    "flac is damaged": lambda z: repacked(z, lambda e: {list(e)[-1]: e[list(e)[1]]}),
    "matching regex": lambda z: repacked(z, edited(b'"id":"', b'"id":"../../')),
    "same name": lambda z: repacked(z, edited(b'"Ben"', b'"Ada"')),
    "64 characters": lambda z: repacked(z, edited(b'"Ben"', b'""')),
    "newer release": lambda z: repacked(z, edited(b'"format":1', b'"format":2')),
    "no speech": lambda z: repacked(z, edited(b'"exponent":0', b'"exponent":-60')),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_archive_changes_nothing(export, tmp_path, message):
    (tmp_path / "bad.zip").write_bytes(BAD[message](export))
    result = speakers(Store(tmp_path / "deep/store"), "import", tmp_path / "bad.zip")
    assert result.exit_code == 2
    assert "bad.zip" in result.stderr and message in result.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "bad.zip"]


def test_random_damage_to_an_archive_imports_all_or_nothing(export, tmp_path):
    chance = random.Random(0)
    for trial in range(40):
        content = bytearray(export)
        for _ in range(3):
            content[chance.randrange(-400, 60)] = chance.randrange(256)  # headers and directory
        (tmp_path / "a.zip").write_bytes(content)
        store = Store(tmp_path / str(trial))
        code = speakers(store, "import", tmp_path / "a.zip").exit_code
        assert (code, len(store.voices())) in [(0, 3), (2, 0)]
