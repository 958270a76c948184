"""Repeat Jang and Chen's experiment on the test corpus, over seeded trios of men.

    python benchmarks/jang_chen.py [--quick] [--plot docs/images/jang-chen.svg]

As in the paper: 8 kHz and 8 bits, c0 to c13 of every frame, no gate, and someone is always named.
One utterance of each man trains, and two more from the same chapter test.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import readers
import soundfile
import soxr
from matplotlib.figure import Figure

from rtspk.config import Features
from rtspk.papers import cepstra, clusters, neighbours
from rtspk.papers.neighbours import Election, design_set

_SEXES = map(str.split, (readers.CORPUS / "speakers.tsv").read_text().splitlines())
MEN = sorted(int(reader) for reader, sex in _SEXES if sex == "M")
TRAIN, TEST, POINTS = (148, 280, 150), (256, 457, 350), 75
WINDOWS = np.arange(1, 126)  # frames that vote together; m frames last 16 (m + 1) ms
PAPER = {  # frames right, and seconds until voting is always right
    "every frame, 4 nearest": (77.9, 0.6),
    "edited and condensed": (63.0, np.inf),
    "fuzzy c-means, 4 nearest": (73.6, 1.2),
    "fuzzy rules, tuned radii": (75.4, 0.9),
}


def frames(path: Path, count: int) -> np.ndarray:
    """From the first loud sample on."""
    samples = soxr.resample(soundfile.read(path, dtype="float32")[0], 16000, 8000)
    samples = np.round(128 * samples) / 128
    samples = samples[np.argmax(np.abs(samples) > 0.1 * np.abs(samples).max()) :]
    front = cepstra.Cepstra(cepstra.settle(Features(coefficients=tuple(range(14))), "cepstrum"))
    rows = [front.features[:n, :14].copy() for n in front.blocks((samples, 8000))]
    return np.concatenate(rows)[:count]


def trio(random: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each man's frames to train and to test."""
    men = [readers.CORPUS / "speech" / str(reader) for reader in MEN]
    for number, train, test in zip(random.permutation(len(men)), TRAIN, TEST, strict=False):
        chapter = max(sorted(men[number].iterdir()), key=lambda p: len(list(p.iterdir())))
        long = [p for p in sorted(chapter.iterdir()) if soundfile.info(p).duration > 5.2]
        first, second, third = random.choice(long, 3, replace=False)
        yield (
            frames(first, train),
            np.vstack([frames(second, test // 2), frames(third, -(-test // 2))]),
        )


def classifiers(train: list[np.ndarray]) -> Iterator[tuple[str, Election]]:
    whole, names = design_set(train), iter(PAPER)
    quotas = np.diff(np.round(POINTS * np.cumsum([0, *TRAIN]) / sum(TRAIN))).astype(int)
    yield next(names), Election(whole, 4)
    yield next(names), Election(design_set(neighbours.thin(train, quotas)), 4)
    for m in 2.0, neighbours.FUZZINESS:
        pairs = zip(train, quotas, strict=True)
        rules = design_set(
            [clusters.fuzzy_c_means(x, clusters.lbg(x, n), m, 100) for x, n in pairs]
        )
        tuned = rules | {"radii": neighbours.tune_radii(rules, whole)}
        yield next(names, f"fuzzy c-means, 4 nearest, m = {m}"), Election(rules, 4)
        yield next(names, f"fuzzy rules, tuned radii, m = {m}"), Election(tuned, 1)
        yield "fuzzy rules, equal radii" + f", m = {m}" * (m != 2), Election(rules, 1)


def voting(votes: np.ndarray, speaker: int) -> list[float]:
    """For each of `WINDOWS`, how often the speaker has the most votes. A tie is shared."""
    counts, rates = np.vstack([[0, 0, 0], np.eye(3)[votes].cumsum(axis=0)]), []
    for window in WINDOWS:
        inside = counts[window:] - counts[:-window]
        leading = inside == inside.max(axis=1, keepdims=True)
        rates.append(100 * np.mean(leading[:, speaker] / leading.sum(axis=1)))
    return rates


def plot(curves: dict[str, np.ndarray], path: str) -> None:
    figure = Figure((10, 3), layout="constrained")
    seconds = 0.016 * (WINDOWS + 1)
    for axes, (name, (first, sure)) in zip(
        figure.subplots(1, 4, sharey=True), PAPER.items(), strict=True
    ):
        each = axes.plot(seconds, curves[name].mean(axis=0).T, color="#9bc", linewidth=1)
        mean = axes.plot(seconds, np.average(curves[name].mean(axis=0), 0, TEST), color="black")
        paper = axes.plot([seconds[0], sure], [first, 100], "o", color="#d52", clip_on=False)
        axes.set(title=name, xlabel="seconds of speech", xlim=(0, 2), ylim=(20, 100))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("recognised, %")
    figure.axes[0].legend(
        [*mean, each[0], *paper], ["overall", "each speaker", "the paper's points"]
    )
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main(trios: int, picture: str | None) -> None:
    found: dict[str, list] = {}
    for seed in range(trios):
        train, test = map(list, zip(*trio(np.random.default_rng(seed)), strict=True))
        for name, election in classifiers(train):
            rates = [voting(election.classify(x), speaker) for speaker, x in enumerate(test)]
            measure = neighbours.representativeness(election, design_set(train))
            found.setdefault(name, []).append((rates, 100 * measure))
    print(f"{trios} trios of {sum(map(len, train))} frames, and {sum(map(len, test))} to test\n")
    print(
        "| Design set | Frames right | Paper | Right after 1 s | Until always right | Paper | MOR |"
    )
    print("|---|---|---|---|---|---|---|")
    curves = {name: np.array([rates for rates, _ in rows]) for name, rows in found.items()}

    def until(seconds: float) -> str:
        return f"{seconds:.1f} s" if seconds < 3 else "over 2 s"

    for name, rows in found.items():
        overall = np.average(curves[name], 1, TEST)  # every frame counts alike, as in the paper
        sure = np.where(overall > 99.999, 0.016 * (WINDOWS + 1), np.inf).min(axis=1)
        first, paper = (f"{PAPER[name][0]}%", until(PAPER[name][1])) if name in PAPER else ("", "")
        print(
            f"| {name} | {overall[:, 0].mean():.1f}% | {first} | {overall[:, 60].mean():.1f}% "
            f"| {until(np.median(sure))} | {paper} | {np.mean([m for _, m in rows]):.1f}% |"
        )
    if picture:
        plot(curves, picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--plot", metavar="FILE")
    arguments = parser.parse_args()
    main(3 if arguments.quick else 24, arguments.plot)
