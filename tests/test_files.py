import io
import json
import os
import shutil
import socket
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from conftest import invoke, need
from hypothesis import given, settings
from hypothesis import strategies as st

from rtspk.audio import files
from rtspk.audio.convert import Mixer
from rtspk.errors import InputError


def encoded(samples, rate=16000, form="WAV", subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=form, **options)
    return file.getvalue()


def with_sizes(wav, riff, data):
    place = wav.index(b"data") + 4
    riff, data = struct.pack("<I", riff), struct.pack("<I", data)
    return wav[:4] + riff + wav[8:place] + data + wav[place + 4 :]


def holed(content):
    return content[:40000] + bytes(999) + content[40000:]


class Trickle(io.RawIOBase):
    """A pipe that gives these pieces one by one."""

    def __init__(self, pieces):
        self.pieces = [piece for piece in pieces if piece]

    def readable(self):
        return True

    def readinto(self, buffer):
        piece = self.pieces.pop(0) if self.pieces else b""
        self.pieces[:0] = filter(None, [piece[len(buffer) :]])
        buffer[: len(piece)] = piece = piece[: len(buffer)]
        return len(piece)


def piped(*pieces):
    return io.BufferedReader(Trickle(pieces))


def heard(source, raw=None):
    return np.concatenate([np.zeros(0, np.float32), *files.stream(source, raw)])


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


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("sizes", [(0, 0), (36, 0), (8, 0), (2**32 - 1,) * 2, (1236, 1200)])
def test_a_cut_off_wav_is_read_to_its_end(speech, tmp_path, subtype, sizes):
    wav = encoded(speech["Ada"], subtype=subtype)
    (tmp_path / "a.wav").write_bytes(with_sizes(wav, *sizes)[:-1])
    samples, rate = files.read(tmp_path / "a.wav")
    assert rate == 16000
    assert np.array_equal(samples, soundfile.read(io.BytesIO(wav), dtype="float32")[0][:-1])


@pytest.mark.parametrize("form", ["WAV", "RF64"])
@pytest.mark.parametrize("tail", [b"LIST\4\0\0\0INFO", b"TAG" + b"x" * 125])
def test_metadata_after_the_audio_is_not_audio(speech, tmp_path, form, tail):
    (tmp_path / "a.wav").write_bytes(content := encoded(speech["Ada"], form=form) + tail)
    assert np.array_equal(files.read(tmp_path / "a.wav")[0], speech["Ada"])
    assert np.array_equal(np.concatenate(list(files.stream(piped(content)))), speech["Ada"])


PARTS = st.tuples(
    st.integers(9, 301),
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24"]),
    st.sampled_from(["whole", "tagged", "piped", "unwritten", "stale", "RF64"]),
)


@given(st.lists(PARTS, min_size=1, max_size=4), st.integers(1, 99))
def test_joined_wavs_are_all_read_however_they_arrive(speech, parts, step):
    content, wanted = b"", []
    for length, subtype, kind in parts:
        form = "RF64" if kind == "RF64" else "WAV"
        length += length % 2 * (kind in ("piped", "unwritten", "stale"))  # these have no padding
        wav = encoded(speech["Ada"][20000:][:length], form=form, subtype=subtype)
        wanted.append(soundfile.read(io.BytesIO(wav), dtype="float32")[0])
        size = {"piped": 2**32 - 1, "unwritten": 0, "stale": 2}.get(kind)
        content += wav if size is None else with_sizes(wav, size, size)
        content += b"LIST\4\0\0\0INFO" * (kind == "tagged")
    pieces = [content[i : i + step] for i in range(0, len(content), step)]
    for source in (io.BytesIO(content), piped(*pieces)):
        assert np.array_equal(heard(source), np.concatenate(wanted))


def test_an_mp3_read_in_blocks_is_the_mp3_read_whole(speech, tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", soxr.resample(speech["Ada"], 16000, 44100), 44100)
    assert np.allclose(files.read(path)[0], soundfile.read(path)[0], atol=1e-6)


@pytest.mark.parametrize("tag", [b"", b"TAG" + bytes(125)])
def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end(speech, tmp_path, tag):
    samples = soxr.resample(speech["Ada"][16000:], 16000, 44100)
    content = encoded(samples, 44100, "MP3")
    (tmp_path / "a.mp3").write_bytes(content[content.index(b"\xff\xfb", 99) :] + tag)
    assert 0 <= len(files.read(tmp_path / "a.mp3")[0]) - len(samples) < 3000


@pytest.mark.parametrize("between", [b"", b"TAG" + bytes(125) + b"ID3\3\0\0\0\0\0\x0a" + bytes(10)])
def test_joined_mp3s_are_all_read(speech, tmp_path, between):
    (tmp_path / "a.mp3").write_bytes(between.join(encoded(x, form="MP3") for x in speech.values()))
    assert 0 <= len(files.read(tmp_path / "a.mp3")[0]) - 2 * len(speech["Ada"]) < 8000


def test_padding_after_an_mp3_does_no_harm(speech, tmp_path):
    (tmp_path / "a.mp3").write_bytes(encoded(speech["Ada"], form="MP3") + bytes(30000))
    assert 0 <= len(files.read(tmp_path / "a.mp3")[0]) - len(speech["Ada"]) < 576


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3", "OGG", "AIFF"])
@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_joined_file_is_never_cut_without_a_word(speech, caplog, form, rate):
    heard(io.BytesIO(first := encoded(speech["Ada"], form=form)))
    assert not caplog.text
    second = soxr.resample(speech["Ben"], 16000, rate)
    second = encoded(np.c_[second, second] if rate > 16000 else second, rate, form)
    seconds = len(heard(io.BytesIO(first + second))) / 16000
    cut = form == "AIFF" or (form, rate) == ("OGG", 48000)
    assert seconds == pytest.approx(12 if cut else 24, abs=1)
    assert caplog.text.count("only its first part") == cut


@pytest.mark.parametrize("form", ["FLAC", "MP3", "OGG"])
def test_a_damaged_part_is_skipped_with_a_warning(speech, caplog, form):
    samples = heard(io.BytesIO(holed(encoded(speech["Ada"], form=form))))
    assert 0 < len(speech["Ada"]) - len(samples) < 32000
    assert "damaged" in caplog.text


def test_a_flac_of_unknown_length_is_read(speech, tmp_path):
    content = bytearray(encoded(speech["Ada"], form="FLAC"))
    content[22:26] = bytes(4)  # as an encoder leaves it when it writes to a pipe
    (tmp_path / "a.flac").write_bytes(content)
    assert np.array_equal(files.read(tmp_path / "a.flac")[0], speech["Ada"])


@pytest.mark.parametrize("form", ["WAV", "OGG", "MP3", "FLAC"])
def test_a_truncated_file_gives_what_it_holds(speech, tmp_path, form):
    content = encoded(speech["Ada"], form=form)
    (tmp_path / "a").write_bytes(content[: len(content) // 2])
    samples, whole = files.read(tmp_path / "a")[0], soundfile.read(io.BytesIO(content))[0]
    assert 0.35 < len(samples) / len(whole) < 0.6
    assert np.allclose(samples, whole[: len(samples)], atol=1e-6)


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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "damaged"),
        (b"shopping list\n" * 9, "not audio"),
        (encoded(np.array([0, np.nan]), subtype="FLOAT"), "NaN"),
        (encoded(np.zeros(9), 4000), "4000 Hz"),
        (encoded(np.zeros((9, 65))), "65 channels"),
    ],
    ids=["empty", "m4a", "text", "nan", "rate", "channels"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, message):
    (tmp_path / "memo").write_bytes(content)
    descriptors = len(os.listdir("/dev/fd"))
    with pytest.raises(InputError, match=f"memo: .*{message}"):
        files.read(tmp_path / "memo")
    assert len(os.listdir("/dev/fd")) <= descriptors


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


@settings(max_examples=200)
@given(
    st.sampled_from(["WAV", "RF64", "FLAC", "OGG", "MP3", "AIFF"]),
    st.integers(0, 60),
    st.binary(max_size=4),
)
def test_a_damaged_header_gives_audio_or_a_message(tmp_path_factory, form, place, damage):
    content = encoded(np.sin(np.arange(4000)), form=form)
    content = content[:place] + damage + content[place + len(damage) :]
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(content)
    for source in (path, piped(content)):
        try:
            assert all(np.isfinite(block).all() for block in files.stream(source))
        except InputError as error:
            assert "\n" not in str(error)


@given(st.lists(st.sampled_from([0, 1, -1]), min_size=2, max_size=8).filter(any), st.data())
def test_mixing_recovers_the_voice_whatever_the_blocks(speech, wiring, data):
    voice = speech["Ada"][:32000]
    frames = np.outer(voice, wiring).astype(np.float32)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(voice)), max_size=9)))
    mixer = Mixer(len(wiring))
    mono = np.concatenate([mixer.push(block) for block in np.split(frames, cuts)])
    assert np.array_equal(mono, Mixer(len(wiring)).push(frames))
    first = next(filter(None, wiring))
    assert np.allclose(mono[64:], first * voice[64:], atol=1e-7)


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("hiss", [0.03, 0.2])
@pytest.mark.parametrize("wiring", [(0, 1), (1, 0), (0, 0, 1, 0), "speech under the hiss"])
def test_hissing_channels_are_left_out(household, rate, hiss, wiring):
    voice = soxr.resample(soundfile.read(household.clips["Ben"][0])[0], 16000, rate)
    voiced, clean = ((1, 1), (0, 1)) if isinstance(wiring, str) else (wiring, wiring)
    noise = np.random.default_rng(0).normal(0, hiss, (len(voice), len(clean)))
    frames = (np.outer(voice, voiced) + noise * np.logical_not(clean)).astype(np.float32)
    mixer = Mixer(len(clean))
    mono = np.concatenate([mixer.push(block) for block in np.array_split(frames, 97)])
    assert np.array_equal(mono, Mixer(len(clean)).push(frames))
    assert np.allclose(np.abs(mono[rate:]), np.abs(voice[rate:]), atol=1e-6)


def test_a_noisy_channel_is_heard_when_it_alone_has_speech(household):
    ada, ben = (soundfile.read(household.clips[name][0])[0] for name in ("Ada", "Ben"))
    noisy = np.r_[0 * ada, ben] + np.random.default_rng(0).normal(0, 0.005, len(ada) + len(ben))
    mono = Mixer(2).push(np.c_[np.r_[ada, 0 * ben], noisy])
    assert np.corrcoef(mono[: len(ada)], ada)[0, 1] > 0.99
    assert np.corrcoef(mono[len(ada) :], noisy[len(ada) :])[0, 1] > 0.98


def test_two_people_on_a_channel_each_are_both_heard(speech):
    mono = Mixer(2).push(np.c_[speech["Ada"], speech["Ben"]])[16000:]
    assert np.allclose(np.abs(mono), np.abs(speech["Ada"] + speech["Ben"])[16000:] / 2, atol=1e-6)
