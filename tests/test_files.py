"""Reading audio in every format, from files, folders and pipes."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from conftest import invoke, need
from media import encoded, heard, piped, with_sizes

from rtspk.audio import files
from rtspk.audio.convert import Mixer
from rtspk.errors import InputError


def ffmpeg(*words):
    need(shutil.which("ffmpeg"), "ffmpeg")
    command = ["ffmpeg", "-nostdin", "-v", "error", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def forms(x):
    """One clip, in the ways that people have it."""
    hiss = np.random.default_rng(0).normal(0, 1e-4, len(x))
    loud = x / np.abs(x).max()
    at = {r: soxr.resample(x, 16000, r) for r in (8000, 11025, 44100, 48000, 192000)}
    return {f"{rate}.wav": encoded(y, rate) for rate, y in at.items()} | {
        "8-bit.wav": encoded(loud, subtype="PCM_U8"),
        "24-bit.wav": encoded(x, form="WAVEX", subtype="PCM_24"),
        "float.wav": encoded(x * 32768, subtype="FLOAT"),
        "mu-law.wav": encoded(at[8000], 8000, subtype="ULAW"),
        "quiet.wav": encoded(x / 100, subtype="PCM_24"),
        "SHOUTED.FLAC": encoded(x, form="FLAC"),
        "vorbis.Ogg": encoded(x, form="OGG"),
        "lossy.mp3": encoded(at[44100], 44100, "MP3"),
        "misnamed-mp3.wav": encoded(at[44100], 44100, "MP3"),
        "dead-left.wav": encoded(np.c_[0 * x, x]),
        "hissing-left.wav": encoded(np.c_[hiss, x]),
        "loudly-hissing-left.wav": encoded(np.c_[1500 * hiss, x]),
        "nine.aiff": encoded(np.tile(x[:, None], 9), form="AIFF"),
        "adpcm.wav": encoded(x, subtype="IMA_ADPCM"),
        "no suffix": encoded(x, form="FLAC"),
        "upload.bin": encoded(x),
        "inverted.wav": encoded(np.c_[at[48000], -at[48000]], 48000),
        "array.wav": encoded(np.c_[0 * x, x, -x, 0 * x + 0.2, x, -x]),
        "cut-off.wav": with_sizes(encoded(x), 0, 0),
    }


def test_every_form_gives_the_clean_files_answer(household, tmp_path):
    made = forms(soundfile.read(household.clips["Ben"][0])[0])
    for name, content in made.items():
        (tmp_path / name).write_bytes(content)
    for stray in ("notes.txt", "._8000.wav", ".DS_Store", "cover.jpg"):
        (tmp_path / stray).write_text("stray")
    (settings := tmp_path / ".settings").write_text("stranger_rate: 0.1")  # for the harsh codecs
    options = "--store", household.store.path, "--config", settings
    result = invoke("identify", "--json", tmp_path, *options)
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert {os.path.basename(a["file"]): a["speaker"] for a in answers} == dict.fromkeys(
        made, "Ben"
    )


def test_what_phones_and_browsers_record_is_read(household, tmp_path):
    clip = household.clips["Ben"][0]
    names = ["memo.m4a", "memo.aac", "browser.webm", "voice.opus", "old.wma", "memo.caf"]
    ffmpeg("-i", clip, *(tmp_path / name for name in names))
    ffmpeg("-i", clip, "-c:a", "alac", "-metadata", b"title=\xe9".decode(errors="surrogateescape"),
           tmp_path / "lossless.m4a")  # fmt: skip
    ffmpeg("-f", "lavfi", "-i", "color=s=32x32:r=2:d=5", "-i", clip, tmp_path / "video.mp4")
    (tmp_path / "saved.wav").write_bytes(ffmpeg("-i", clip, "-rf64", "always", "-f", "wav", "-"))
    result = invoke("identify", "--json", tmp_path, "--store", household.store.path)
    assert (result.exit_code, result.stderr) == (0, "")
    assert [json.loads(line)["speaker"] for line in result.stdout.splitlines()] == ["Ben"] * 9
    for path in tmp_path.iterdir():
        stream = files.stream(piped(path.read_bytes()))
        seconds = sum(map(len, stream)) / stream.rate
        assert seconds == pytest.approx(soundfile.info(clip).duration, abs=0.2), path


def test_amr_is_read():
    stream = files.stream(piped(b"#!AMR\n", (b"\x3c" + bytes(range(31))) * 50))
    assert (stream.rate, sum(map(len, stream))) == (8000, 8000)


def test_a_video_with_no_sound_is_named(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=32x32:r=2:d=1", tmp_path / "mute.mp4")
    with pytest.raises(InputError, match="mute.mp4: it has no audio track"):
        files.read(tmp_path / "mute.mp4")


def test_a_playlist_opens_nothing_else(speech, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", speech["Ada"], 16000)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        lists = {
            "radio.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
            "list.mp3": "ffconcat version 1.0\nfile a.wav\n",
        }
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="not audio"):
                files.read(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_wav_does_not_load_pyav(speech, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech["Ada"], 16000)
    code = "from rtspk.audio.sources import *; files.read('a.wav'); import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "av" not in loaded.split()


def test_a_folder_passes_over_no_media_in_silence(speech, tmp_path, caplog):
    (people := tmp_path / "people").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (people / "link").symlink_to(tmp_path / "elsewhere")
    (people / "link/loop").symlink_to(people)
    media = ["a.MOV", "b.webm", "link/c.mp4"]
    for name in [*media, "notes.txt", "cover.jpg", "Thumbs.db", "dictation.dss"]:
        (people / name).write_bytes(b"stray")
    (people / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic")
    assert files.find(people) == [people / name for name in media]
    assert "passed over: 'dictation.dss'" in caplog.text and "notes" not in caplog.text


def test_an_mp3_read_in_blocks_is_the_mp3_read_whole(speech, tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", soxr.resample(speech["Ada"], 16000, 44100), 44100)
    assert np.allclose(files.read(path)[0], soundfile.read(path)[0], atol=1e-6)


def test_a_pipe_hands_over_what_has_arrived(speech):
    out, into = os.pipe()
    with open(out, "rb") as reader, open(into, "wb", 0) as writer:
        writer.write(with_sizes(encoded(speech["Ada"]), 2**31, 2**31)[: 44 + 201])
        blocks = iter(files.stream(reader))
        assert np.array_equal(next(blocks), speech["Ada"][:100])


def test_a_pipe_with_no_header_is_raw(speech):
    raw = encoded(speech["Ada"])[44:]
    stream = files.stream(piped(raw), files.Pcm(8000))
    assert stream.rate == 8000
    assert np.array_equal(np.concatenate(list(stream)), speech["Ada"])
    for form in ("FLAC", "OGG", "MP3"):
        samples = heard(piped(encoded(speech["Ada"], form=form)), files.Pcm(8000))
        assert np.allclose(samples[: len(speech["Ada"])], speech["Ada"], atol=0.2)
    with pytest.raises(InputError, match="empty"):
        files.stream(piped(b""))


def test_each_unusual_wav_opens_or_is_explained(shared):
    refused = {}
    for path in files.find(shared / "corpus/wav_formats"):
        try:
            mono = files.read(path)[0]
            if "64bit" in path.name:  # libsndfile cannot read it
                continue
            frames = soundfile.read(path, dtype="float32", always_2d=True)[0]
            assert np.array_equal(mono, Mixer(frames.shape[1]).push(frames))
        except InputError as error:
            refused[path.stem.rsplit("-", 1)[1]] = str(error)
    assert set(refused) == {"extra", "data", "chunk", "36bit", "45bit", "53bit"}
    assert "1234 Hz" in refused["extra"] and "damaged" in refused["chunk"]
