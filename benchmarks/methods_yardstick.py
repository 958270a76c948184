"""Every method on the yardstick, in one table. It takes about a minute a method.

    python benchmarks/methods_yardstick.py --trials DIR [--quick] [METHOD ...]

DIR keeps the yardstick's trials between runs. `rtspk` must be on the PATH.
"""

import argparse
import json
import subprocess
import sys
import typing
from pathlib import Path

import readers
from fuzzy import race

from rtspk.config import Config, MethodName
from rtspk.identifier import Identifier, Model

COLUMNS = {  # heading: the figure, and the conditions that it is shown for
    "`eer`: 1s, 2s, room": ("eer", "1s", "2s", "2s-room"),
    "`top1_error`: 2s, room": ("top1_error", "2s", "2s-room"),
    "`named`: 2s, room, non-speech": ("named", "2s", "2s-room", "non-speech"),
    "`strangers_named`: 1s, 2s, room": ("strangers_named", "1s", "2s", "2s-room"),
    "`right_time`": ("right_time", "talk"),
    "`wrong_time`: talk, room": ("wrong_time", "talk", "talk-room"),
}


def cpu(method: str) -> float:
    """Percent of a core for five speakers, live. The yardstick's own is lost in start-up time."""
    voices, talk = readers.household(5, 16000)
    identifier, halves = Identifier(Model.fit(voices, Config(method=method))), talk.reshape(-1, 256)
    return 100 * race(5, lambda: [*map(identifier.push, halves)])[0] / (len(talk) / 16000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=typing.get_args(MethodName))
    parser.add_argument("--trials", required=True)
    parser.add_argument("--quick", action="store_true", help="two households")
    arguments = parser.parse_args()
    yardstick = [sys.executable, readers.ROOT.parent / "shared/yardstick/yardstick.py", "--json"]
    yardstick += ["--trials", arguments.trials, *["--households", "2"] * arguments.quick]
    if (index := Path(arguments.trials, "trials.json")).exists():
        yardstick += ["--corpus", json.loads(index.read_text())["corpus"]]
    print(f"| Method | {' | '.join(COLUMNS)} | CPU, % |\n{'|---' * (len(COLUMNS) + 2)}|")
    for method in arguments.methods:
        found = json.loads(subprocess.check_output([*yardstick, f"--options=--method {method}"]))
        cells = [
            ", ".join(f"{found[condition][figure]:.1f}" for condition in conditions)
            for figure, *conditions in COLUMNS.values()
        ]
        print(f"| `{method}` | {' | '.join(cells)} | {cpu(method):.3f} |", flush=True)


if __name__ == "__main__":
    main()
