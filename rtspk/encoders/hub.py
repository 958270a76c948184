"""The verifiers that have a short name, and their download from the Hugging Face hub."""

import hashlib
import logging
import os
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from rtspk.errors import RtspkError

log = logging.getLogger(__name__)
EXTRA = "the verifier needs its extra: pip install 'rtspk[verifier]'"
PATIENCE = 1.8  # seconds for the hub's first answer


class Pinned(NamedTuple):
    family: str
    repository: str
    file: str
    revision: str
    sha256: str


MODELS = {
    "campplus": Pinned(
        "3d-speaker",
        "csukuangfj/speaker-embedding-models",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    ),
    "resnet34": Pinned(
        "wespeaker",
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "voxceleb_resnet34_LM.onnx",
        "f0c48c298fd835726c27956a5d617bad7115627e",
        "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
    ),
}


def download(model: Pinned) -> Path:
    """The model's file, checked. Once it is in the hub's cache, no network is used."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # it is read on import
    try:
        import huggingface_hub as hub
    except ImportError:
        raise RtspkError(EXTRA) from None
    where = model.repository, model.file
    if not isinstance(path := hub.try_to_load_from_cache(*where, revision=model.revision), str):
        try:
            _reach(hub.hf_hub_url(*where, revision=model.revision))
            log.info("Downloading %s from the Hugging Face hub; this happens once.", model.file)
            path = hub.hf_hub_download(*where, revision=model.revision)
        except Exception as error:  # its HTTP client's errors share no base with its own
            cause = str(error.__cause__ or error).strip().partition("\n")[0] or "no answer"
            raise RtspkError(
                f"cannot download {model.file} from huggingface.co/{model.repository} ({cause}); "
                "check the network, or fetch the file elsewhere and give its path as the verifier"
            ) from None
    with open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != model.sha256:
            raise RtspkError(
                f"{Path(path).resolve()} has the wrong checksum; delete it and try again"
            )
    return Path(path)


def _reach(url: str) -> None:
    """Fail quickly with no network. The download would retry, and a name look-up has no timeout."""
    from huggingface_hub import get_session

    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_session().head(url))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    answer.result(PATIENCE)
