"""How well guests stay unknown where the yardsticks do not look. Figures are in percent.

    python benchmarks/guests.py --trials DIR [--method NAME] [--verifier MODEL] [PART ...]

    channels    one_microphone.py's homes, through odd microphones, some of them unheard
    monologues  guests who talk for ten minutes, with no pause, on the members' microphone
    neighbours  a guest's 4 s turn just before or after a member's
    confidence  how often answers at 0.9 or more are right, in one_microphone.py's homes
    sounds      noises and music that make a turn
    commands    members enrolled from eight 2 s commands, and from one 15 s recording

Each takes up to about a minute, once its trials are built. The verifier gets a third of the work.
"""

import argparse
import functools
import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import odd_microphones
from scipy.signal import oaconvolve
from yardsticks import (
    FOLDER,
    Channel,
    cutter,
    enrol,
    follow,
    heading,
    microphones,
    one_microphone,
    play,
    row,
    tally,
)

from rtspk import config
from rtspk.evaluation import conversations, metrics, trials
from rtspk.evaluation.conversations import Spoken
from rtspk.evaluation.recordings import RATE
from rtspk.identifier import Model
from rtspk.store import Store

SIZES = (1, 2, 4)  # of households, in turn
HOMES = 24  # in the parts that make their own
SNR = 25  # in those homes, in dB


@dataclass(frozen=True)
class Bench:
    settings: config.Config
    corpus: Path
    trials: Path
    step: int  # only every so many homes are visited

    @functools.cached_property
    def readers(self) -> list[Path]:
        return sorted((self.corpus / "speech").iterdir())

    @functools.cached_property
    def regulars(self) -> list[Path]:
        """The readers who can be members, as they have a second session."""
        return [reader for reader in self.readers if len(list(reader.iterdir())) > 1]

    @functools.cached_property
    def sounds(self) -> cutter.Room:
        return cutter.Room(self.corpus, np.random.default_rng(0))

    def homes(self) -> Iterator[tuple[list[Path], list[Path], Channel]]:
        """Each home's members, its guests and its microphone. They are the same in every run."""
        sizes = np.repeat(SIZES, HOMES // len(SIZES))
        for number in range(0, HOMES, self.step):
            rng = np.random.default_rng(number)
            members = rng.choice(self.regulars, sizes[number], replace=False).tolist()
            guests = [reader for reader in rng.permutation(self.readers) if reader not in members]
            yield members, guests, self._microphone(rng)

    def _microphone(self, rng: np.random.Generator) -> Channel:
        response = self.sounds.responses[rng.integers(len(self.sounds.responses))]
        noise = self.sounds.noises[rng.integers(len(self.sounds.noises))]

        def record(samples: np.ndarray) -> np.ndarray:
            wet = oaconvolve(samples, response)[: len(samples)]
            hum = np.resize(np.roll(noise, rng.integers(len(noise))), len(wet))
            wet += hum * wet.std() / (hum.std() + 1e-9) * 10 ** (-SNR / 20)
            return (wet / np.abs(wet).max() / 2).astype(np.float32)

        return record

    def household(self, members: list[Path], microphone: Channel) -> Model:
        return enrol([microphone(recording(member)) for member in members], self.settings)

    def one_microphone(self, folder: Path, kinds: Mapping) -> Iterator[tuple[dict, np.ndarray]]:
        """A home of each size for each kind of microphone, and its trials."""
        if not (folder / "households.json").exists():
            with mock.patch.object(one_microphone, "SIZES", SIZES):
                one_microphone.build(self.corpus, folder, kinds)
        index = json.loads((folder / "households.json").read_text())
        if index["corpus"] != str(self.corpus.resolve()):
            raise SystemExit(f"{folder} holds the trials of {index['corpus']}")
        for home in index["households"][: len(SIZES) * len(kinds)]:
            members, enrolments = home["members"], folder / f"{home['id']}/enrol"
            voices = [cutter.read(enrolments / name / "enrol.wav") for name in members]
            numbers = {name: number for number, name in enumerate(members)}
            chosen = home["clips"][:: self.step]
            clips = [(numbers.get(who, len(members)), cutter.read(folder / x)) for x, who in chosen]
            yield home, play(enrol(voices, self.settings), clips)


@functools.cache
def utterances(reader: Path, enrolling: bool) -> list[np.ndarray]:
    """Up to 16 of 2 s or more, equally loud: from the first session, or from the last."""
    session = sorted(reader.iterdir())[0 if enrolling else -1]
    trimmed = (cutter.trim(cutter.read(path)) for path in cutter.audio_in(session)[:16])
    return [x / x.std() / 20 for x in trimmed if len(x) >= 2.1 * RATE]


def recording(reader: Path) -> np.ndarray:
    return np.concatenate(utterances(reader, True))[: 15 * RATE]


def four_seconds(reader: Path, number: int) -> np.ndarray:
    spoken = utterances(reader, False)
    return np.resize(np.concatenate(spoken[number % len(spoken) :] + spoken), 4 * RATE)


def channels(bench: Bench) -> None:
    homes, groups = [], {}
    for label, kinds in ("studied", odd_microphones.STUDIED), ("unheard", odd_microphones.UNHEARD):
        homes += bench.one_microphone(bench.trials / label, kinds)
        groups |= {kind: [kind] for kind in kinds} | {f"all the {label}": list(kinds)}
    heading("Microphone", "`named`", "`misnamed`", "`strangers_named`", "in the worst home")
    for label, kinds in groups.items():
        found = [played for home, played in homes if home["microphone"] in kinds]
        rates = metrics.rates(np.concatenate(found))
        worst = max(metrics.percent(x["named"][~x["enrolled"]] != trials.NOBODY) for x in found)
        row(label, rates.named, rates.misnamed, rates.strangers_named, worst)


def monologues(bench: Bench) -> None:
    """A name in the last turn, however short that is, counts as one at the end."""
    ever, last, tallies = [], [], []
    for members, (guest, *_), microphone in bench.homes():
        speech = np.concatenate([cutter.trim(cutter.read(p)) for p in cutter.audio_in(guest)[:90]])
        model = bench.household(members, microphone)
        events = follow(model, microphone(np.resize(speech, 600 * RATE)))
        ever.append(any(event.speaker for event in events))
        last.append(any([event.speaker for event in events if event.type == "turn"][-1:]))
        tallies.append(tally(model, [Spoken(0, 600, len(members))], events))
    heading("Guests who talk for ten minutes", "ever named", "named at the end", "`guest_time`")
    time = 100 * conversations.shares(tallies)["guest_time"]
    row(len(ever), metrics.percent(np.array(ever)), metrics.percent(np.array(last)), time)


def neighbours(bench: Bench) -> None:
    cases = {(order, pause): [] for order in ("before", "after") for pause in (0, 0.4)}
    for members, guests, microphone in bench.homes():
        model = bench.household(members, microphone)
        for number, guest in enumerate(guests[:8]):
            member = number % len(members)
            pair = [(len(members), guest), (member, members[member])]
            for (order, pause), tallies in cases.items():
                (first, a), (second, b) = pair if order == "before" else pair[::-1]
                parts = (
                    four_seconds(a, number),
                    np.zeros(int(pause * RATE)),
                    four_seconds(b, number),
                )
                events = follow(model, microphone(np.concatenate(parts)))
                spoken = [Spoken(0, 4, first), Spoken(4 + pause, 8 + pause, second)]
                tallies.append(tally(model, spoken, events))
    heading("A guest's turn", "turns", "named", "`guest_time`", "the member's `right_time`")
    for (order, pause), tallies in cases.items():
        shares = conversations.shares(tallies)
        figures = (100 * shares[name] for name in ("guests_named", "guest_time", "right_time"))
        row(f"{pause} s {order} a member's", len(tallies), *figures)


def confidence(bench: Bench) -> None:
    """Guests and members weigh the same, as a confidence assumes. The last row has no weights."""
    homes = bench.one_microphone(bench.trials / "usual", microphones.MICROPHONES)
    found = np.concatenate([played for _, played in homes])
    heading("Confidence", "answers", "stated", "right")
    for stated, right, count in metrics.reliability(found):
        row(f"from {min(stated // 10 / 10, 0.9)}", count, stated, right)
    names = found[(found["named"] != trials.NOBODY) & (found["confidence"] >= 0.9)]
    right = metrics.percent(names["named"] == names["speaker"])
    row("names at 0.9 or more", len(names), metrics.percent(names["confidence"]), right)


def sounds(bench: Bench) -> None:
    model, kinds = enrol([*map(recording, bench.regulars[:4])], bench.settings), {}
    for folder in "noise", "music":
        for path in cutter.audio_in(bench.corpus / folder):
            events = follow(model, cutter.read(path)[: 60 * RATE])
            outcome = any(e.type == "turn" for e in events), any(e.speaker for e in events)
            kinds.setdefault(path.stem.split("-")[0] if folder == "noise" else folder, []).append(
                outcome
            )
    kinds["all"] = [outcome for outcomes in kinds.values() for outcome in outcomes]
    heading("Sound", "recordings", "make a `turn`", "get a name")
    for kind, outcomes in kinds.items():
        row(kind, len(outcomes), *map(metrics.percent, np.transpose(outcomes)))


def commands(bench: Bench) -> None:
    """Through a store, which joins short clips. Both ways are tested on the same clips."""

    def two_seconds(reader: Path, enrolling: bool) -> list[np.ndarray]:
        """The first of each utterance, and then the second."""
        pieces = [[*trials.clips(x, 2, 2)] for x in utterances(reader, enrolling)]
        return [own[0] for own in pieces] + [own[1] for own in pieces if len(own) > 1]

    ways = {
        "eight 2 s commands": lambda reader: two_seconds(reader, True)[:8],
        "one 15 s recording": lambda reader: [recording(reader)],
    }
    found = {way: [] for way in ways}
    for members, guests, microphone in bench.homes():
        clips = [
            (n, x) for n, member in enumerate(members) for x in two_seconds(member, False)[:12]
        ]
        clips += [(len(members), two_seconds(guest, False)[0]) for guest in guests[:16]]
        clips = [(who, microphone(clip)) for who, clip in clips]
        for way, speech in ways.items():
            with tempfile.TemporaryDirectory() as folder:
                store = Store(Path(folder, "store"))
                for number, member in enumerate(members):
                    store.enroll(str(number), [*map(microphone, speech(member))], rate=RATE)
                found[way].append(play(Model.load(store, bench.settings), clips))
    heading("Enrolled from", "members' clips", "`named`", "`strangers_named`")
    for way, played in found.items():
        every = np.concatenate(played)
        rates = metrics.rates(every)
        row(way, every["enrolled"].sum(), rates.named, rates.strangers_named)


PARTS = {f.__name__: f for f in (channels, monologues, neighbours, confidence, sounds, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="all of them by default")
    parser.add_argument("--method", default="robust")
    parser.add_argument("--verifier")
    parser.add_argument("--corpus", type=Path, default=FOLDER.parent / "corpus/test")
    parser.add_argument(
        "--trials", type=Path, help="keeps them; one_microphone.py's own may be linked as DIR/usual"
    )
    parser.add_argument("--quick", action="store_true", help="a twelfth of the work")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    settings = config.load(config.Config(), method=arguments.method, verifier=arguments.verifier)
    step = 12 if arguments.quick else 3 if arguments.verifier else 1
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(settings, arguments.corpus, arguments.trials or Path(scratch), step)
        for name in arguments.parts or PARTS:
            PARTS[name](bench)


if __name__ == "__main__":
    main()
