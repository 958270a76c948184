"""The verifier's encoder: its features, its family, the hub, and what it refuses."""

import hashlib
import os
import re
import socket
import sys
from pathlib import Path

import kaldi_native_fbank as kaldi
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
from conftest import DEMO, contents, invoke, need, rtspk
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from rtspk import config
from rtspk.encoders import hub
from rtspk.encoders import onnx as encoder
from rtspk.encoders.fbank import FAMILIES, fbank
from rtspk.errors import InputError, RtspkError

SMALL_HUB_FILE = ("Xenova/all-MiniLM-L6-v2", "config.json")


def toy(path, shape=("batch", "frames", 80), operation="ReduceMax", options=None, **metadata):
    """An ONNX model of one operation."""
    over_time = {"axes": [1], "keepdims": 0} if operation.startswith("Reduce") else {}
    graph = helper.make_graph(
        [helper.make_node(operation, ["feats"], ["embs"], **options or over_time)],
        "toy",
        [helper.make_tensor_value_info("feats", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("embs", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return str(path)


def makers_features(samples, family):
    """Both makers call torchaudio's `kaldi.fbank`, which cuts the edges and goes up to 8 kHz.

    WeSpeaker gives it 16-bit numbers and a Hamming window. 3D-Speaker leaves it the defaults.
    """
    scale, window = {"wespeaker": (32768, "hamming"), "3d-speaker": (1, "povey")}[family]
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, True
    options.frame_opts.window_type = window
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 80, 20, 0
    oracle = kaldi.OnlineFbank(options)
    oracle.accept_waveform(16000, samples * scale)
    oracle.input_finished()
    features = np.array([oracle.get_frame(i) for i in range(oracle.num_frames_ready)])
    return features - features.mean(axis=0)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("family", FAMILIES)
@given(start=st.integers(0, 100_000), length=st.integers(4000, 30_000))
def test_features_match_kaldi_with_their_makers_settings(speech, family, start, length):
    samples = speech["Ada"][start : start + length]
    samples = samples + np.random.default_rng(0).normal(0.01, 1e-3, length).astype(np.float32)
    found = fbank(samples, FAMILIES[family])
    np.testing.assert_allclose(found, makers_features(samples, family), atol=5e-3)


def test_embeddings_match_those_of_the_makers_features(campp, household):
    ours, session = encoder.load(campp), onnxruntime.InferenceSession(campp)
    for clips, length in zip(household.clips.values(), (32_000, 31_930, 64_000), strict=True):
        samples = soundfile.read(clips[0], length, 16000, dtype="float32")[0]
        samples *= encoder.LEVEL / samples.std()  # its embeddings follow the gain, and ours do not
        features = makers_features(samples, "3d-speaker")[None]
        expected = session.run(None, {session.get_inputs()[0].name: features})[0][0]
        for gain in (1, 0.001):
            assert cosine(ours.embed(samples * gain), expected) > 0.9999


def test_onnxruntime_averages_a_last_partial_window_as_pytorch_does(tmp_path):
    """CAM++ pools in windows of 2 s, so an older onnxruntime spoils all speech that is shorter."""
    pooling = {"kernel_shape": [100], "strides": [100], "ceil_mode": 1, "count_include_pad": 1}
    path = toy(tmp_path / "pool.onnx", (1, 1, 28), "AveragePool", pooling)
    found = onnxruntime.InferenceSession(path).run(None, {"feats": np.ones((1, 1, 28), np.float32)})
    assert found[0].item() == pytest.approx(1)


@pytest.mark.parametrize("samples", [0, 1, 500, 16000])
def test_silence_and_scraps_give_finite_embeddings(campp, samples):
    assert np.isfinite(encoder.load(campp).embed(np.zeros(samples, np.float32))).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_family_comes_from_metadata_or_the_setting(tmp_path, family):
    assert encoder.load(toy(tmp_path / "stated.onnx", framework=family)).family == family
    assert encoder.load(toy(tmp_path / "bare.onnx"), family).family == family


@pytest.mark.parametrize(
    ("model", "family", "message"),
    [
        ({}, None, "set `verifier_family`"),  # though its tensors have WeSpeaker's names
        ({"framework": "wespeaker"}, "3d-speaker", "says it is 'wespeaker'"),
        ({"framework": "nemo"}, None, "its family is 'nemo'"),
        ({"sample_rate": "8000"}, "wespeaker", "16000 Hz"),
        ({"shape": ("batch", "frames", 40)}, "wespeaker", "frames, 80"),
        ({"shape": ("batch", "samples")}, "wespeaker", "frames, 80"),
        ({"shape": (1, 200, 80)}, "wespeaker", "any length"),
        ({"operation": "Relu"}, "wespeaker", "one vector"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, model, family, message):
    with pytest.raises(InputError, match=message):
        encoder.load(toy(tmp_path / "model.onnx", **model), family)


def test_no_bad_verifier_touches_the_store(campp, store, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(Path(campp).read_bytes()[:100_000])
    (tmp_path / "empty.onnx").touch()
    before = contents(store.path)
    for verifier, message in [
        ("camplus", "did you mean 'campplus'"),
        (tmp_path, "neither a file nor a short name"),
        (tmp_path / "cut.onnx", "as an ONNX model"),
        (tmp_path / "empty.onnx", "as an ONNX model"),
        (toy(tmp_path / "deaf.onnx", operation="ReduceMean", framework="wespeaker"), "cannot tell"),
    ]:
        for command in (["enroll", "Dan"], ["identify"]):
            options = "--store", store.path, "--method", "vq", "--verifier", verifier
            result = invoke(*command, DEMO / "Ben.flac", *options)
            assert result.exit_code == 2
            assert message in result.stderr
    assert contents(store.path) == before


@pytest.mark.parametrize("module", ["onnxruntime", "huggingface_hub"])
def test_a_missing_extra_is_named(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(RtspkError, match=r"rtspk\[verifier\]"):
        encoder.load("campplus")


def test_an_old_onnxruntime_is_refused(monkeypatch):
    monkeypatch.setattr(onnxruntime, "__version__", "1.28.2")
    with pytest.raises(RtspkError, match="before 1.29"):
        encoder.load("campplus")


def test_a_file_is_found_beside_the_settings_and_a_short_name_is_kept(tmp_path):
    for value, expected in [("mine.onnx", str(tmp_path / "mine.onnx")), ("campplus", "campplus")]:
        (tmp_path / "config.yaml").write_text(f"verifier: {value}")
        assert config.load(tmp_path / "config.yaml").verifier == expected


@pytest.mark.parametrize(
    ("name", "family", "other"),
    [("campplus", "3d-speaker", "wespeaker"), ("resnet34", "wespeaker", "3d-speaker")],
)
def test_a_short_name_is_pinned_and_has_a_family(monkeypatch, tmp_path, name, family, other):
    assert re.fullmatch("[0-9a-f]{40}", hub.MODELS[name].revision)
    assert re.fullmatch("[0-9a-f]{64}", hub.MODELS[name].sha256)
    monkeypatch.setattr(hub, "download", lambda _: Path(toy(tmp_path / "bare.onnx")))
    assert encoder.load(name).family == family
    with pytest.raises(InputError, match=f"is a {family} encoder"):
        encoder.load(name, other)


@pytest.mark.parametrize("name", hub.MODELS)
def test_a_cached_file_needs_no_network_but_must_have_the_checksum(monkeypatch, tmp_path, name):
    model = hub.MODELS[name]
    folder = tmp_path / f"models--{model.repository.replace('/', '--')}/snapshots/{model.revision}"
    folder.mkdir(parents=True)
    path = Path(toy(folder / model.file))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.get_session", None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    with pytest.raises(RtspkError, match="wrong checksum"):
        encoder.load(name)
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(hub.MODELS, name, model._replace(sha256=checksum))
    assert encoder.load(name).path == path


def test_a_hub_file_is_downloaded_once_and_then_used_offline(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    small = hub.Pinned("wespeaker", *SMALL_HUB_FILE, "main", "0" * 64)
    with pytest.raises(RtspkError) as refusal:
        hub.download(small)
    need("cannot download" not in str(refusal.value), f"the Hugging Face hub ({refusal.value})")
    assert "wrong checksum" in str(refusal.value)
    (path,) = tmp_path.glob("*/snapshots/*/config.json")
    assert b"hidden_size" in path.read_bytes()
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    small = small._replace(sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setitem(hub.MODELS, "small", small)
    assert hub.download(small) == path
    with pytest.raises(InputError, match="as an ONNX model"):
        encoder.load("small")


@pytest.mark.parametrize("silent", [False, True], ids=["closed", "silent"])
def test_no_network_is_a_clear_error(tmp_path, silent):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{port.getsockname()[1]}"}
        nowhere |= {"NO_PROXY": "*", "no_proxy": "*", "HF_HUB_CACHE": str(tmp_path)}
        done = rtspk(
            "enroll", "Ada", DEMO / "Ada.flac", "--store", tmp_path / "store",
            "--verifier", "campplus", env=os.environ | nowhere,
        )  # fmt: skip
    assert done.returncode == 1
    assert f"cannot download {hub.MODELS['campplus'].file}" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "store").exists()
