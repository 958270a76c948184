"""Files that are cut off, joined or damaged: what is read of them, and what is said."""

import io
import os

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from media import encoded, heard, piped, with_sizes

from rtspk.audio import files
from rtspk.errors import InputError


def holed(content):
    return content[:40000] + bytes(999) + content[40000:]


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
