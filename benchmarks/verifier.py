"""The verifier on the yardstick, beside sherpa-onnx with the same encoder.

    python benchmarks/verifier.py ENCODER.onnx --trials DIR [--quick]

It takes about three minutes on two cores, one for each. `rtspk` must be on the PATH.
"""

import argparse
import json
import shlex
import subprocess
import sys
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from yardsticks import FOLDER, cutter, systems, yardstick

from rtspk import config
from rtspk.encoders.onnx import Encoder
from rtspk.identifier import Identifier, Model
from rtspk.store import Store

ROWS = [
    *((figure, cutter.CONDITIONS) for figure in ("eer", "named_at_2pct")),
    ("named", (*cutter.CONDITIONS, "non-speech")),
    ("strangers_named", cutter.CONDITIONS),
    *((figure, cutter.TALKS) for figure in ("right_time", "wrong_time", "turns_named")),
    *((figure, cutter.TALKS) for figure in ("median_delay_s", "cpu_pct")),
]


class Verified(systems.Rtspk):
    """Conversations, which give the CPU figure, go through the command as the yardstick has it.

    Every household hears the same clips, so here the encoder runs on each of them only once.
    """

    def __init__(self, encoder: Path) -> None:
        super().__init__(f"--verifier {shlex.quote(str(encoder))}")
        self._settings = config.load(verifier=str(encoder))
        self._embeddings: dict[tuple[int, int], np.ndarray] = {}

    def identify(self, clips: list[Path]) -> list[systems.Answer]:
        model, embed = Model.load(Store(self.store), self._settings), Encoder.embed

        def once(encoder: Encoder, samples: np.ndarray) -> np.ndarray:
            if (key := (len(samples), zlib.crc32(samples))) not in self._embeddings:
                self._embeddings[key] = embed(encoder, samples)
            return self._embeddings[key]

        with mock.patch.object(Encoder, "embed", once):
            return [(x.speaker, x.scores) for x in map(Identifier(model).identify, clips)]

    def daemon_megabytes(self, talk: Path) -> float:
        """The most that the daemon holds while it replays a conversation."""
        words = ["rtspk", "run", "--store", self.store, *self.options, "--replay", talk]
        words += ["--speed", "0", "--endpoint", f"ipc://{self.scratch.name}/events"]
        daemon, most = psutil.Popen(words, stderr=subprocess.DEVNULL), 0
        while True:
            most = max(most, daemon.memory_info().rss)
            try:
                if daemon.wait(0.02):
                    raise SystemExit("the daemon failed")
                return most / 1e6
            except psutil.TimeoutExpired:
                continue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("--trials", type=Path, required=True, help="keeps them between runs")
    parser.add_argument("--quick", action="store_true", help="two households")
    arguments = parser.parse_args()
    folder, households = arguments.trials.resolve(), 2 if arguments.quick else cutter.HOUSEHOLDS
    if not (folder / "trials.json").exists():
        cutter.build(FOLDER.parent / "corpus/test", folder)
    corpus = json.loads((folder / "trials.json").read_text())["corpus"]
    words = [sys.executable, FOLDER / "yardstick.py", "--json", "--trials", folder]
    words += ["--corpus", corpus]
    words += ["--households", str(households), "--peer", arguments.encoder]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as peer:
        system = Verified(arguments.encoder)
        columns = yardstick.measure(system, folder, households), json.loads(peer.communicate()[0])
    print("| Figure | rtspk | sherpa-onnx |\n|---|---|---|")
    for figure, conditions in ROWS:
        digits = 2 if figure in ("median_delay_s", "cpu_pct") else 1
        cells = (", ".join(f"{x[c][figure]:.{digits}f}" for c in conditions) for x in columns)
        print(f"| `{figure}`: {', '.join(conditions)} | {' | '.join(cells)} |")
    print(f"| The daemon's memory, MB | {system.daemon_megabytes(folder / 'talk/0.wav'):.0f} | |")


if __name__ == "__main__":
    main()
