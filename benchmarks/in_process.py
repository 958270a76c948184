"""Either yardstick, with rtspk in this process, which spares it the start of many commands.

python benchmarks/in_process.py yardstick|one_microphone --trials DIR [--options='--method M']

The arguments are those of the yardstick's own scripts.
"""

import argparse
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

import soundfile

from rtspk.config import Config
from rtspk.identifier import Identifier, Model


class InProcess:
    """What the yardsticks ask of a system."""

    def __init__(self, options: str) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--method", default="robust")
        parser.add_argument("--verifier")
        self.config = Config(**vars(parser.parse_args(shlex.split(options))))

    def enrol(self, folders: list[Path]) -> None:
        voices = {f.name: [soundfile.read(f / "enrol.wav", dtype="float32")] for f in folders}
        self.model = Model.fit(voices, self.config)

    def identify(self, clips: list[Path]) -> list[tuple[str | None, dict[str, float]]]:
        return [(x.speaker, x.scores) for x in map(Identifier(self.model).identify, clips)]

    def follow(self, talk: Path) -> list[tuple[float, str | None]]:
        identifier = Identifier(self.model)
        events = identifier.push(soundfile.read(talk, dtype="float32")[0]) + identifier.flush()
        return [(event.t, event.speaker) for event in events if event.type == "identity"]


if __name__ == "__main__":
    from yardsticks import FOLDER, systems

    with mock.patch.object(systems, "Rtspk", InProcess):
        runpy.run_path(str(FOLDER / f"{sys.argv.pop(1)}.py"), run_name="__main__")
