"""The figures of docs/accuracy.md that the yardstick does not print itself.

    python benchmarks/accuracy.py --trials DIR [--quick] [METHOD ...]

DIR holds the trials that ../shared/yardstick/yardstick.py made. The methods are `robust` and
`compact` by default. Figures are in percent.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import soxr
from yardsticks import FOLDER, PERIOD, Channel, cutter, enrol, follow, heading, play, row, tally

from rtspk.config import Config
from rtspk.evaluation import conversations, metrics, trials
from rtspk.evaluation.recordings import RATE
from rtspk.identifier import Identifier

HOP = round(PERIOD * RATE)


def narrow(samples: np.ndarray) -> np.ndarray:
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def room(corpus: Path, seed: int) -> Channel:
    """One of the yardstick's rooms and noises, the same for every recording."""
    through = cutter.Room(corpus, np.random.default_rng(seed))
    through.responses = [through.responses[seed * 2 % len(through.responses)]]
    through.noises = [through.noises[seed * 10 % len(through.noises)]]
    return lambda samples: np.float32(through(samples))


def enrolments(folder: Path, names: list[str]) -> list[np.ndarray]:
    return [cutter.read(folder / f"enrol/{name}/enrol.wav") for name in names]


def open_set_eer(found: np.ndarray) -> float:
    """Members' clips against strangers', by their best score. Another member's is a miss."""
    members = found[found["enrolled"]]
    own = np.where(members["best"] == members["speaker"], members["score"], -np.inf)
    return metrics.equal_error_rate(own, found["score"][~found["enrolled"]])


def channels(folder: Path, config: Config, step: int) -> None:
    """The 2 s clips, at other bandwidths, in the enrolment's room, and with other households."""
    answers = json.loads((folder / "trials.json").read_text())
    homes = [home["members"] for home in answers["households"]][::step]
    everyone = sorted(path.name for path in (folder / "enrol").iterdir())
    chosen = [(who, path) for path, who, kind in answers["clips"] if kind == "2s"][::step]
    clips = [(who, cutter.read(folder / path)) for who, path in chosen]
    fifteens = [(everyone * 2)[k : k + 15] for k in range(0, len(everyone), 5 * step)]
    rooms = [room(Path(answers["corpus"]), n) for n in range(len(homes))]
    cases = {
        "1 enrolled": [([name], np.copy, np.copy) for name in everyone[::step]],
        "15 enrolled": [(home, np.copy, np.copy) for home in fifteens],
        "8 kHz at test": [(home, np.copy, narrow) for home in homes],
        "8 kHz at enrolment": [(home, narrow, np.copy) for home in homes],
        "8 kHz at both": [(home, narrow, narrow) for home in homes],
        "one room at both": list(zip(homes, rooms, rooms, strict=True)),
    }
    heading("2 s clips", "open-set EER", "`named`", "`misnamed`", "`strangers_named`")
    for label, households in cases.items():
        played = []
        for home, before, after in households:
            model = enrol([*map(before, enrolments(folder, home))], config)
            played.append(play(model, [([*home, who].index(who), after(x)) for who, x in clips]))
        rates = metrics.rates(found := np.concatenate(played))
        row(label, open_set_eer(found), rates.named, rates.misnamed, rates.strangers_named)


def strangers(folder: Path, config: Config, step: int) -> None:
    """How often a stranger's whole utterance gets a name at any point, live, and when pooled."""
    answers, rows = json.loads((folder / "trials.json").read_text()), []
    speech = {
        reader.name: [cutter.read(path) for path in cutter.audio_in(reader)[:: 3 * step]]
        for reader in sorted(Path(answers["corpus"], "speech").iterdir())
    }
    for members in [home["members"] for home in answers["households"]][::step]:
        model = enrol(enrolments(folder, members), config)
        for samples in (x for name in speech if name not in members for x in speech[name]):
            identifier = Identifier(model)
            live = any(event.speaker for event in identifier.push(samples) + identifier.flush())
            rows.append((len(samples) / RATE, live, identifier.answer().speaker is not None))
    seconds, *named = np.transpose(rows)
    heading("A stranger's utterance", "trials", "named at any point", "named when pooled")
    for label, chosen in ("under 5 s", seconds < 5), ("5 s or more", seconds >= 5):
        row(label, chosen.sum(), *(metrics.percent(x[chosen]) for x in named))


def who_talks(path: Path, ticks: int) -> np.ndarray:
    """[people, ticks], from an RTTM file."""
    times, talking = np.arange(ticks) * PERIOD, {}
    for words in map(str.split, path.read_text().splitlines()):
        during = (times >= float(words[3])) & (times < float(words[3]) + float(words[4]))
        talking[words[7]] = talking.get(words[7], False) | during
    return np.array([*talking.values()])


def meetings(config: Config, step: int) -> None:
    """Enrol on the first 4 s that each person speaks alone, and judge the rest of such speech."""
    heading("Meeting", "enrolled", "seconds judged", "right name", "wrong name", "speech found")
    for path in sorted((FOLDER.parent / "corpus/meetings").glob("*.opus"))[::step]:
        samples = cutter.read(path)
        ticks = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
        talking = who_talks(path.with_suffix(".rttm"), len(ticks))
        alone, voices = talking & (talking.sum(axis=0) == 1), []
        speakers = np.where(alone.any(axis=0), len(talking), trials.NOBODY)  # all guests so far
        for own in map(np.flatnonzero, alone):
            if len(own) >= 400:
                speakers[own[:400]], speakers[own[400:]] = trials.NOBODY, len(voices)
                voices.append(ticks[own[:400]].ravel())
        if not voices:
            row(path.stem, 0, *[""] * 4)
            continue
        edges = [0, *np.flatnonzero(np.diff(speakers)) + 1, len(ticks)]
        spoken = [
            conversations.Spoken(first * PERIOD, last * PERIOD, speakers[first])
            for first, last in itertools.pairwise(edges)
            if speakers[first] != trials.NOBODY
        ]
        model = enrol(voices, config)
        events = [event for event in follow(model, samples) if event.type == "identity"]
        shares = conversations.shares([tally(model, spoken, events)])
        latest = np.searchsorted([e.t for e in events], np.arange(len(ticks)) * PERIOD, "right")
        heard = np.array([False] + [event.status != "silence" for event in events])[latest]
        row(
            path.stem,
            f"{len(voices)} of {len(talking)}",
            round(sum(end - start for start, end, _ in spoken)),
            100 * shares["right_time"],
            100 * shares["wrong_time"],
            metrics.percent(heard[talking.any(axis=0)]),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["robust", "compact"])
    parser.add_argument("--trials", type=Path, required=True)
    parser.add_argument("--quick", action="store_true", help="every eighth household and clip")
    arguments = parser.parse_args()
    for method in arguments.methods:
        print(f"\n## `{method}`")
        settings, step = Config(method=method), 8 if arguments.quick else 1
        channels(arguments.trials, settings, step)
        strangers(arguments.trials, settings, step)
        meetings(settings, step)
