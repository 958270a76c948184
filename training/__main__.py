"""Rebuild rtspk/models/, in about two and a half hours on two cores that have bfloat16:

    python -m training ../shared/corpus ../shared/teacher/weights.npz --work WORK

It needs PyTorch and SciPy. A network that is already in WORK is not taught again.
"""

import argparse
import multiprocessing
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from rtspk import methods
from rtspk.encoders import network
from rtspk.encoders.builtin import MODELS
from rtspk.encoders.network import Layer
from rtspk.scoring.calibration import Calibration
from rtspk.scoring.neural import NETWORKS, Neural
from rtspk.tracking.tracker import Tracking
from training import corpus, detector, distil, homes, readouts, scoring, tracking
from training.corpus import Corpus
from training.teacher import Teacher

fitted: Corpus  # the workers inherit these two
aside: Corpus


def teach(teacher: Path, work: Path, name: str) -> list[Layer]:
    if not (path := work / f"{name}.npz").exists():
        np.savez(path, **network.pack(distil.train(fitted, Teacher(teacher), distil.RECIPES[name])))
    layers = network.unpack(np.load(path))
    return layers + detector.train(fitted, aside, layers) if name == "compact" else layers


def read_out(taught: dict[str, list[Layer]], work: Path) -> None:
    layers = readouts.fit(taught, fitted)
    np.savez(work / "unrounded.npz", **network.pack(layers["compact"]))  # for a benchmark
    np.savez(MODELS / "compact.npz", **network.pack(readouts.quantised(layers["compact"], fitted)))
    np.savez(MODELS / "large.npz", **network.pack(layers["large"]))


def calibrate(name: str) -> dict[str, dict[int, Calibration]]:
    if name in methods.PAPERS:
        return {name: scoring.papers(name, aside)}
    cohort = scoring.cohort(Neural(name), fitted)
    halved = cohort._replace(impostors=cohort.impostors.astype(np.float16))
    np.savez(MODELS / f"{name}-cohort.npz", **halved._asdict())
    return scoring.neural(Neural(name), cohort, aside)


def track(name: str) -> Tracking:
    return tracking.fit(
        [*tracking.talks(name, aside, 60 if name in NETWORKS else 16, name in NETWORKS)]
    )


def save(name: str, by_method: dict[str, object]) -> None:
    (MODELS / name).write_bytes(
        msgspec.json.format(msgspec.json.encode(by_method), indent=0) + b"\n"
    )


def main() -> None:
    global fitted, aside
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("teacher", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    fitted, aside = corpus.load(args.corpus)

    def each(function: Callable[[str], Any], names: Iterable[str]) -> dict[str, Any]:
        """Two at a time, in new processes that read what has been saved so far."""
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return dict(zip(names, pool.map(function, names, 1), strict=True))

    read_out(each(partial(teach, args.teacher, args.work), distil.RECIPES), args.work)
    calibrations = each(calibrate, [*NETWORKS, *methods.PAPERS]).values()
    save("calibration.json", {name: x for found in calibrations for name, x in found.items()})
    save("tracking.json", each(track, [*NETWORKS, *methods.PAPERS]))
    homes.write_cohort_speech(fitted)


if __name__ == "__main__":
    main()
