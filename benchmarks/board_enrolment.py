"""one_microphone.py's trials through the exported C, with every voice enrolled by the C itself.

    python benchmarks/board_enrolment.py --trials DIR [--host]

DIR holds the trials that ../shared/yardstick/one_microphone.py made. It needs `cc`.
With --host, it also measures the host's `compact`, and exits with 1 if the C misses a floor.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import soundfile
from yardsticks import cutter, heading, one_microphone, row, systems

from firmware_sim import export, lowering
from rtspk.config import Config
from rtspk.identifier import Identifier, Model

COMPILE = "cc -std=c99 -O3 -march=native example.c rtspk.c -lm -o example"
MOST_STRANGERS, MOST_LOST = 2.5, 8  # percent of guests' clips named; points of `named`


class Host:
    def enrol(self, folders: list[Path]) -> None:
        voices = {f.name: [(cutter.read(f / "enrol.wav"), cutter.RATE)] for f in folders}
        self.identifier = Identifier(Model.fit(voices, Config(method="compact")))

    def identify(self, clips: list[Path]) -> list[systems.Answer]:
        answers = (self.identifier.identify(cutter.read(clip)) for clip in clips)
        return [(answer.speaker, answer.scores) for answer in answers]


class Board:
    """A member whose enrolment is refused is never named."""

    def __init__(self, folder: Path) -> None:
        export.write(lowering.lower(Model.fit({}, Config(method="compact"))), folder)
        subprocess.run(COMPILE.split(), cwd=folder, check=True)
        self.example, self.voices = folder / "example", folder / "home.bin"
        self.outcomes = Counter[str]()

    def enrol(self, folders: list[Path]) -> None:
        self.voices.unlink(missing_ok=True)
        for folder in folders:
            done = self._run(folder / "enrol.wav", "--enroll", folder.name)
            self.outcomes[done.stderr.decode().partition(": ")[2].strip() or "enrolled"] += 1

    def identify(self, clips: list[Path]) -> list[systems.Answer]:
        if not self.voices.exists():
            return [(None, {})] * len(clips)
        answers = (json.loads(self._run(clip, "--answer").stdout) for clip in clips)
        return [(answer["speaker"], answer["scores"]) for answer in answers]

    def _run(self, recording: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        samples = soundfile.read(recording, dtype="int16")[0].astype("<i2").tobytes()
        command = [str(self.example), *arguments, str(self.voices)]
        return subprocess.run(command, input=samples, capture_output=True)


def show(title: str, figures: dict[str, dict[str, float]]) -> dict[str, float]:
    heading(title, *figures["all"])
    for group, values in figures.items():
        row(group, *(f"{value:.2f}" for value in values.values()))
    return figures["all"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=Path, required=True)
    parser.add_argument("--host", action="store_true")
    parser.add_argument("--households", type=int, help="the first few only, which is faster")
    options = parser.parse_args()
    trials = options.trials, options.households
    with tempfile.TemporaryDirectory() as work:
        board = Board(Path(work))
        own = show("Enrolled in C", one_microphone.measure(board, *trials))
    print("", *(f"{count} x {outcome}" for outcome, count in board.outcomes.items()), sep="\n")
    if options.host:
        host = show("The host's `compact`", one_microphone.measure(Host(), *trials))
        if own["strangers_named"] > MOST_STRANGERS or own["named"] < host["named"] - MOST_LOST:
            sys.exit("the C misses a floor")


if __name__ == "__main__":
    main()
