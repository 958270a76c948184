"""The boards' budgets, and their agreement with the host on the yardstick's conversations.

    python benchmarks/firmware.py --trials DIR [--quick]

DIR holds the trials that ../shared/yardstick/yardstick.py made. It needs `cc`.
"""

import argparse
import dataclasses
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

from firmware_sim import boards, export, lowering
from firmware_sim.budget import budget
from firmware_sim.trace import trace
from rtspk.config import Config
from rtspk.identifier import Identifier, Model

COMPILE = ["cc", "-std=c99", "-O2", "example.c", "rtspk.c", "-lm"]
METHODS = ("fuzzy", "knn", "compact")


def fit(trials: Path, members: list[str], method: str) -> Model:
    voices = {
        n: [soundfile.read(trials / f"enrol/{n}/enrol.wav", dtype="float32")] for n in members
    }
    return Model.fit(voices, Config(method=method))


def pcm(path: Path, model: Model) -> np.ndarray:
    samples = soxr.resample(*soundfile.read(path), model.method.front_end().rate)
    return np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2")


def budgets(trials: Path, members: list[str]) -> None:
    trio = fit(trials, members[:3], "fuzzy")
    paper = {name: array[trio.arrays["owners"] >= 0] for name, array in trio.arrays.items()}
    models = {
        "`fuzzy`, 75 rules": dataclasses.replace(trio, arrays=paper),
        "`fuzzy`, 3 speakers": trio,
    }
    models |= {f"`{method}`, 5 speakers": fit(trials, members, method) for method in METHODS}
    print(
        "| Board | Model | Cycles | Of 16 ms | RAM, KB | Flash, KB | Speakers that fit |\n"
        + "|---" * 7
        + "|"
    )
    for name in ("ds1102", "stm32f4", "rp2350"):
        for label, model in list(models.items())[2 * (name != "ds1102") :]:
            b = budget(model, boards.load(name))
            print(
                f"| `{name}` | {label} | {b.cycles:,} | {b.cycles / b.budget_cycles:.1%} | "
                f"{b.memory_bytes / 1024:.0f} | {b.flash_bytes / 1024:.0f} | "
                f"{b.speakers_that_fit:,} |"
            )


def simulate(trials: Path, members: list[str], seconds: int) -> None:
    print(
        "\n| C31 | Feature error | Frames alike | Identity alike | Missed | Times real time |\n"
        + "|---" * 6
        + "|"
    )
    for method in METHODS:
        model = fit(trials, members, method)
        samples = pcm(trials / "talk/0.wav", model)[: seconds * model.method.front_end().rate]
        began = time.process_time()
        t = trace(model, boards.load("ds1102"), samples)
        speed = t.half_frames * boards.DEADLINE / (time.process_time() - began)
        print(
            f"| `{method}` | {t.feature_error:.0e} | {t.frames_agree:.2%} | "
            f"{t.identity_agrees:.2%} | {t.missed_deadlines} | {speed:.0f} |"
        )


def compare(trials: Path, households: list[dict]) -> None:
    print("\n| C | The host's events | The same in C | Only in C |\n" + "|---" * 4 + "|")
    for method in METHODS:
        counts = np.zeros(3, int)
        for household in households:
            model = fit(trials, household["members"], method)
            with tempfile.TemporaryDirectory() as work:
                export.write(program := lowering.lower(model), Path(work))
                subprocess.run(COMPILE, cwd=work, check=True)
                for talk in ("talk", "talk-room"):
                    samples = pcm(trials / f"{talk}/{household['id']}.wav", model)
                    lines = subprocess.check_output(f"{work}/a.out", input=samples.tobytes())
                    found = map(json.loads, lines.splitlines())
                    own = {(round(e["t"], 6), e["status"], e["speaker"]) for e in found}
                    identifier = Identifier(model, program.rate)
                    events = identifier.push(samples) + identifier.flush()
                    host = {
                        (round(e.t, 6), e.status, e.speaker) for e in events if e.type == "identity"
                    }
                    counts += len(host), len(host & own), len(own - host)
        print(f"| `{method}` | " + " | ".join(f"{count:,}" for count in counts) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=Path, required=True)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    households = json.loads((options.trials / "trials.json").read_text())["households"]
    budgets(options.trials, households[0]["members"])
    simulate(options.trials, households[0]["members"], 8 if options.quick else 60)
    compare(options.trials, households[: 1 if options.quick else None])


if __name__ == "__main__":
    main()
