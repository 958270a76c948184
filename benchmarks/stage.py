"""What the daemon's benchmarks share: a household, its talk, and the real parts of the tests."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from rtspk.store import Store

REPO = Path(__file__).parent.parent
sys.path.insert(0, str(REPO / "tests"))

from live import Pulse, Run, Sub  # noqa: E402
from satellites import Proxy, Recogniser, Satellite, say  # noqa: E402

__all__ = ["Proxy", "Pulse", "Recogniser", "Run", "Satellite", "Sub", "household", "say", "table"]


def household(folder: Path, seconds: float) -> tuple[Path, Path]:
    """A store of five voices, and a WAV in which they and a stranger talk with short pauses."""
    store, clips = Store(folder / "store"), []
    for number, reader in enumerate(
        sorted((REPO.parent / "shared/corpus/test/speech").iterdir())[:6]
    ):
        chapters = sorted(reader.iterdir())
        if number < 5:
            long = [f for f in sorted(chapters[0].iterdir()) if soundfile.info(f).duration > 5]
            store.enroll(reader.name, long[:3])
        clips.append([soundfile.read(f)[0][:64000] for f in sorted(chapters[-1].iterdir())[:4]])
    pause = np.random.default_rng(0).normal(0, 1e-3, 8000)
    parts = [part for turn in zip(*clips, strict=False) for clip in turn for part in (clip, pause)]
    talk = np.resize(np.concatenate(parts), round(16000 * seconds))
    soundfile.write(folder / "talk.wav", talk, 16000)
    return store.path, folder / "talk.wav"


def table(rows: dict[str, str]) -> None:
    for what, figure in rows.items():
        print(f"| {what} | {figure} |", flush=True)
