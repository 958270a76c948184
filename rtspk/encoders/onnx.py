"""Finds an ONNX speaker encoder, checks it and runs it."""

import functools
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rtspk.encoders import hub
from rtspk.encoders.fbank import BANDS, FAMILIES, RATE, fbank
from rtspk.errors import InputError, RtspkError
from rtspk.validation import nearest

LEVEL = 0.1  # audio is brought to this RMS, so that the gain changes no answer
FEWEST = RATE // 4  # samples; less is repeated up to this, since encoders pool over time


def load(name: str, family: str | None = None) -> "Encoder":
    """The encoder for the settings `verifier` and `verifier_family`. A process loads it once."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import
    try:
        import onnxruntime
    except ImportError:
        raise RtspkError(hub.EXTRA) from None
    onnxruntime.disable_telemetry_events()  # in case the program had imported it before
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 29):
        raise RtspkError(f"onnxruntime before 1.29 gets short speech wrong; {hub.EXTRA}")
    if model := hub.MODELS.get(name):
        if family not in (None, model.family):
            raise InputError(
                f"{name} is a {model.family} encoder, but `verifier_family` is {family}"
            )
        path, family = hub.download(model), model.family
    elif not os.path.isfile(path := Path(os.path.expanduser(name))):
        hint = nearest(name, hub.MODELS) or f"; the short names are {' and '.join(hub.MODELS)}"
        raise InputError(f"the verifier {name!r} is neither a file nor a short name{hint}")
    status = path.stat()
    return _load(path.absolute(), family, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=1)
def _load(path: Path, family: str | None, *version: int) -> "Encoder":
    return Encoder(path, family)


class Encoder:
    """Turns speech into a vector. Any number of threads can share one."""

    def __init__(self, path: Path, family: str | None) -> None:
        self.path, self._session = path, _session(path)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 3 or inputs[0].shape[2] != BANDS:
            raise self.refusal(f"its one input should be [batch, frames, {BANDS}]")
        self._input = inputs[0].name
        self.family = self._family(family)
        checksum = 0
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        self.key = f"{self.family}-{checksum:08x}-{path.stat().st_size}"
        noise = np.random.default_rng(0).standard_normal(RATE // 2, np.float32)
        try:
            short, long = self.embed(noise[:FEWEST]), self.embed(noise)
        except RtspkError:
            raise self.refusal("it does not take speech of any length") from None
        if short.shape != long.shape or not short.any():
            raise self.refusal("it does not give one vector for a stretch of speech")
        self.width = len(short)

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (str(self.path), self.family)

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} is not a speaker encoder that rtspk can use: {reason}")

    def embed(self, samples: np.ndarray) -> np.ndarray:
        """The embedding of 16 kHz speech, or zeros if the encoder makes nothing of it."""
        samples = np.resize(samples, max(len(samples), FEWEST))
        samples = np.float32(LEVEL / (samples.std() + 1e-12)) * samples.astype(np.float32)
        features = fbank(samples, FAMILIES[self.family])
        try:
            vector = self._session.run(None, {self._input: features[None]})[-1]
            vector = np.asarray(vector, np.float32).ravel()
        except Exception as error:  # onnxruntime's errors have no base of their own
            raise RtspkError(f"the verifier {self.path} failed: {error}") from None
        return vector if np.linalg.norm(vector) < np.inf else np.zeros_like(vector)

    def _family(self, given: str | None) -> str:
        """A wrong front end would raise no error and only lose accuracy, so none is guessed."""
        metadata = self._session.get_modelmeta().custom_metadata_map
        stated = metadata.get("framework", "").lower() or None
        if metadata.get("sample_rate", str(RATE)) != str(RATE):
            raise self.refusal(f"it is not made for {RATE} Hz")
        if stated and given and stated != given:
            raise InputError(f"{self.path} says it is {stated!r}, but `verifier_family` is {given}")
        if (family := stated or given) is None:
            raise InputError(
                f"{self.path} does not say which features it needs; "
                f"set `verifier_family` to {' or '.join(FAMILIES)} in the settings file"
            )
        if family not in FAMILIES:
            raise self.refusal(f"its family is {family!r}, not {' or '.join(FAMILIES)}")
        return family


def _session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # no pool of threads, so nothing spins between calls
    options.enable_mem_pattern = False  # it would keep a plan for each length of speech
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:
        cause = str(error).rpartition("failed:")[2].strip().partition("\n")[0]
        raise InputError(
            f"cannot load {path} as an ONNX model ({cause}); delete it and fetch it again"
        ) from None
