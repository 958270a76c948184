"""`Identifier.label`: keep a recording's statistics, find its voices, and name each of them."""

import itertools

import numpy as np

from rtspk.audio.stream import Stream
from rtspk.encoders.base import TICK
from rtspk.events import VERSION, Turn
from rtspk.identifier.model import Model
from rtspk.identifier.stream import Identifier
from rtspk.scoring.neural import Neural
from rtspk.tracking import diarization
from rtspk.tracking.clusters import SECONDS, SUMS
from rtspk.tracking.diarization import Speech
from rtspk.tracking.memory import SHORTEST_SEGMENT, Memory
from rtspk.tracking.tracker import Report, Tracker

TICKS = 4  # in a block
BRIDGE = 2.0  # seconds of pause that a voice's turn goes on over
LEAD = 0.05  # seconds by which a turn starts early, as speech is found a little late


class _Log(Memory):
    """A memory that also keeps the verifier's embedding of every turn, for a second of speech."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.clusters(), itertools.count(1))
        self.width = model.fusion.encoder.width if model.fusion else 0
        self.embedded: list[np.ndarray] = []

    def add(self, turn: np.ndarray, now: int, tracker: Tracker) -> int | None:
        self.embedded.append(turn[len(turn) - self.width :] / turn[SECONDS])
        return super().add(turn, now, tracker)


class _Recorder(Identifier):
    """Follows a recording, and keeps its evidence in blocks."""

    def __init__(self, model: Model, rate: int) -> None:
        super().__init__(model, rate, follow=False)
        self.ends: list[float] = []  # of the tracker's turns
        self._blocks, self._times = bytearray(), bytearray()  # they grow without being copied
        self._width = SUMS + self._matcher.evidence.shape[1]
        self._rest, self._done = np.zeros((0, self._width), np.float32), 0  # rows in no block yet

    def _memory(self) -> Memory | None:
        self.log = _Log(self.model) if isinstance(self.model.method, Neural) else None
        return self.log

    def _decide(self, ticks: int) -> list[Report]:
        reports, front = super()._decide(ticks), self._front
        speech, evidence = (x[: ticks * front.rows] for x in (front.speech, self._matcher.evidence))
        rows = np.column_stack([np.full(len(speech), TICK / front.rows, np.float32), evidence])
        self._keep(np.where(speech[:, None], rows, 0))
        return reports

    def _keep(self, rows: np.ndarray) -> None:
        rows, size = np.concatenate([self._rest, rows]), TICKS * self._front.rows
        whole, self._rest = np.split(rows, [len(rows) // size * size])
        blocks = whole.reshape(-1, size, self._width)
        speech, firsts = blocks[..., SECONDS] > 0, self._done + size * np.arange(len(blocks))
        edges = np.column_stack([speech.argmax(axis=1), size - speech[:, ::-1].argmax(axis=1)])
        kept, self._done = speech.any(axis=1), self._done + len(whole)
        self._blocks += blocks.sum(axis=1)[kept].astype(np.float16).tobytes()
        self._times += ((firsts[:, None] + edges)[kept] * TICK / self._front.rows).tobytes()

    def take(self, samples: np.ndarray | None) -> None:
        """More audio, or None at its end."""
        events = self.flush() if samples is None else self.push(samples)
        self.ends += [event.end for event in events if isinstance(event, Turn)]

    def speech(self) -> Speech:
        self._keep(np.zeros((TICKS * self._front.rows - 1, self._width), np.float32))
        starts, ends = np.frombuffer(self._times).reshape(-1, 2).T
        turns = np.searchsorted(self.ends[:-1], (starts + ends) / 2)
        embedded = np.array(self.log.embedded) if self.log else np.zeros((len(self.ends) + 1, 0))
        blocks = np.frombuffer(self._blocks, np.float16).reshape(-1, self._width)
        return Speech(blocks, starts, ends, turns, embedded)


def label(model: Model, stream: Stream, source: str) -> list[Turn]:
    """The papers' methods cannot find voices, so they name those that the default finds."""
    finder = model if isinstance(model.method, Neural) else Model.fit({}, model.config)
    models = [model] if finder is model else [finder, model]
    recorders = [_Recorder(each, stream.rate) for each in models]
    for samples in itertools.chain(stream, [None]):
        for recorder in recorders:
            recorder.take(samples)
    if not recorders[0].ends:
        return []
    speech, namer = recorders[0].speech(), recorders[-1]
    theirs = speech if finder is model else namer.speech()

    def stretches(labels: np.ndarray) -> np.ndarray:
        """The namer's sums for each label of the finder's blocks."""
        if theirs is speech:
            return speech.sums(labels)
        found = np.zeros((labels.max() + 1, theirs.blocks.shape[1]), np.float32)
        np.add.at(found, labels[np.searchsorted(speech.ends[:-1], theirs.starts)], theirs.blocks)
        return found

    people, voices = diarization.diarize(speech, finder.clusters())
    pairs = finder.clusters().of(speech.sums(voices), speech.sums(people)).among_themselves()
    reports = namer._tracker.judge_voices(stretches(voices), pairs)[0]
    _set_apart(voices, stretches(diarization.runs(voices)), reports, namer._tracker)
    shared = np.zeros((len(reports), people.max() + 1), np.int32)
    np.add.at(shared, (voices, people), 1)
    return _turns(speech, voices, shared.argmax(axis=1), reports, namer, source)


def _set_apart(
    voices: np.ndarray, runs: np.ndarray, reports: list[Report], tracker: Tracker
) -> None:
    """Make a voice of each run of a member's blocks whose own speech is likelier a guest's."""
    firsts = np.flatnonzero(np.diff(voices, prepend=-1))
    for stretch, first, last in zip(runs, firsts, [*firsts[1:], len(voices)], strict=True):
        member = reports[voices[first]].answer
        long = stretch[SECONDS] >= SHORTEST_SEGMENT
        if member >= 0 and long and tracker.llrs(stretch)[member] < 0:
            voices[first:last] = len(reports)
            reports.append(tracker.judge(stretch))


def _turns(
    speech: Speech, voices: np.ndarray, people: np.ndarray, reports: list[Report],
    namer: Identifier, source: str,
) -> list[Turn]:  # fmt: skip
    """Blocks joined into turns. Voices with one name are one, and so are guests in `people`."""
    guests: dict[int, int] = {}
    turns: list[Turn] = []
    for voice, start, end in zip(voices, speech.starts.tolist(), speech.ends.tolist(), strict=True):
        _, speaker, confidence, scores = namer._explain(reports[voice])
        guest = None if speaker else guests.setdefault(people[voice], len(guests) + 1)
        start, end = max(start - LEAD, turns[-1].end if turns else 0), min(end, namer.t)
        same = turns and (turns[-1].speaker, turns[-1].guest) == (speaker, guest)
        if same and start - turns[-1].end <= BRIDGE:
            turns[-1].end = end
            continue
        turn = Turn(
            v=VERSION, source=source, seq=len(turns) + 1, t=namer.t,
            status="known" if speaker else "unknown", speaker=speaker, guest=guest,
            confidence=confidence, scores=scores, start=start, end=end,
        )  # fmt: skip
        turns.append(turn)
    return turns
