"""Slices of both yardsticks, which hold the stranger rate to its floor. They take minutes."""

import importlib
import json
import os
import zlib

import pytest
from conftest import REPO

from rtspk.encoders.onnx import Encoder

pytestmark = pytest.mark.skipif(
    os.environ.get("CI") != "true", reason="the yardsticks take minutes; set CI=true to run them"
)
FLOOR = 2.5  # percent of strangers named
CLIPS, TALKS = ("1s", "2s", "2s-room"), ("talk", "talk-room")
GUARDS = {  # against getting worse: the most `eer` and the least `named_at_2pct` for CLIPS
    "robust": ((8.5, 6.5, 12), (67, 77, 50)),
    "compact": ((10, 7.5, 14.5), (55, 70, 39)),
}
each_method = pytest.mark.parametrize("method", ["robust", "compact"])


@pytest.fixture(scope="module")
def script(shared):
    """Imports a module of the yardstick, or of the benchmarks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(shared / "yardstick")
        patch.syspath_prepend(REPO / "benchmarks")
        yield importlib.import_module


@pytest.fixture(scope="module")
def own_microphones(script, shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own_microphones")
    script("trials").build(shared / "corpus/test", folder)
    return folder


@pytest.fixture(scope="module")
def one_microphone(script, shared, tmp_path_factory):
    """The first 21 homes, which have every microphone at every size."""
    folder, module = tmp_path_factory.mktemp("one_microphone"), script("one_microphone")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "SIZES", module.SIZES[:3])
        module.build(shared / "corpus/test", folder, module.MICROPHONES)
    return folder


def thinned(folder, index, key, step, out):
    """The same trials in `out`, with only every so many of one list in their index."""
    for path in folder.iterdir():
        if path.name != index:
            (out / path.name).symlink_to(path)
    answers = json.loads((folder / index).read_text())
    (out / index).write_text(json.dumps(answers | {key: answers[key][::step]}))
    return out


def check_own_microphones(figures):
    assert all(figures[clips]["strangers_named"] <= FLOOR for clips in CLIPS), figures
    assert all(figures[talk]["guest_time"] <= 4 for talk in TALKS), figures
    assert all(figures[talk]["wrong_time"] <= 3 for talk in TALKS), figures
    assert figures["non-speech"]["named"] <= 1


@each_method
def test_strangers_on_their_own_microphones(script, own_microphones, method):
    figures = script("yardstick").measure(
        script("in_process").InProcess(f"--method {method}"), own_microphones
    )
    check_own_microphones(figures)
    for clips, eer, named in zip(CLIPS, *GUARDS[method], strict=True):
        assert figures[clips]["eer"] <= eer, figures
        assert figures[clips]["named_at_2pct"] >= named, figures
    assert figures["talk"]["right_time"] >= {"robust": 62, "compact": 42}[method], figures
    assert figures["talk-room"]["right_time"] >= {"robust": 38, "compact": 22}[method], figures


def test_strangers_on_their_own_microphones_with_the_verifier(
    script, own_microphones, campp, tmp_path, monkeypatch
):
    embed, kept = Encoder.embed, {}

    def once(encoder, samples):
        """All households hear the same clips."""
        if (key := (len(samples), zlib.crc32(samples.tobytes()))) not in kept:
            kept[key] = embed(encoder, samples)
        return kept[key]

    monkeypatch.setattr(Encoder, "embed", once)
    folder = thinned(own_microphones, "trials.json", "clips", 2, tmp_path)
    figures = script("yardstick").measure(
        script("in_process").InProcess(f"--verifier {campp}"), folder
    )
    check_own_microphones(figures)
    assert figures["2s"]["named"] >= 85, figures
    assert figures["talk"]["right_time"] >= 70, figures


@pytest.mark.parametrize(("method", "named"), [("robust", 33), ("compact", 15)])
def test_guests_on_the_members_microphone(script, one_microphone, method, named):
    figures = script("one_microphone").measure(
        script("in_process").InProcess(f"--method {method}"), one_microphone
    )
    assert figures["all"]["strangers_named"] <= FLOOR, figures
    assert figures["all"]["named"] >= named, figures


def test_guests_on_the_members_microphone_with_the_verifier(
    script, one_microphone, campp, tmp_path
):
    """Every third home, which still leaves every microphone and every size."""
    folder = thinned(one_microphone, "households.json", "households", 3, tmp_path)
    figures = script("one_microphone").measure(
        script("in_process").InProcess(f"--verifier {campp}"), folder
    )
    assert figures["all"]["strangers_named"] <= FLOOR, figures
    assert figures["all"]["named"] >= 55, figures
