"""Guided enrolment from a microphone, or through an input of the running daemon."""

import contextlib
import itertools
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soxr
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from rtspk.audio.microphone import Microphone
from rtspk.cli.common import count, printable
from rtspk.daemon import tap
from rtspk.errors import RtspkError
from rtspk.store import takes

WANTED = 15  # seconds of speech
PATIENCE = 10  # seconds without more speech, after which the recording ends
APPROACH = 30  # the same before the first speech: the microphone may be in another room
LONGEST = 90  # seconds
TEXT = """\
  When the storm had passed, we carried the garden chairs back outside and
  counted what was missing. One yellow cushion turned up in the neighbour's
  hedge, and the other was floating in the pond. My brother made a huge pot of
  soup, the children argued about who should choose the music, and just before
  midnight the power came on again. It was, by any measure, a very good evening.
  Next morning the sky was clear, so we walked to the village for fresh bread."""


def record(name: str, device: str | None, channel: int | None) -> takes.Take:
    """Record until there is enough speech. Ctrl-C keeps nothing."""
    console = _prepare()
    with Microphone(device, channel) as microphone:
        console.print(printable(f"Recording {name} from {microphone.name}. Ctrl-C cancels."))
        return _reading(console, microphone, microphone.rate, "microphone")


def record_through(name: str, store: Path, source: str) -> takes.Take:
    """The same from an input of the daemon that uses this store."""
    console = _prepare()
    with contextlib.closing(tap.listen(store, source)) as pieces:
        greeting = next(pieces, None)
        console.print(printable(f"Recording {name} from {source}. Ctrl-C cancels."))
        if greeting and greeting.whole:
            return _commands(console, pieces, source)
        if first := next(pieces, None):
            blocks = (piece.samples for piece in itertools.chain([first], pieces))
            return _reading(console, blocks, first.rate, source)
    raise RtspkError(f"no audio came from {source}; see `rtspk status`")


def _prepare() -> Console:
    takes.speech_seconds((np.zeros(takes.RATE, np.float32), takes.RATE))  # compile before speech
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _reading(console: Console, stream: Iterable[np.ndarray], rate: int, label: str) -> takes.Take:
    console.print("Read this aloud, or say anything in any language, in your usual voice:")
    console.print(f"\n{TEXT}\n", style="bold")
    blocks: list[np.ndarray] = []
    t = counted = grown = speech = 0.0
    with Live(console=console, auto_refresh=False) as live:
        for block in stream:
            blocks.append(block)
            t += len(block) / rate
            if t - counted >= 0.4:
                counted, seconds = t, takes.speech_seconds((np.concatenate(blocks), rate))
                if seconds > speech:
                    speech, grown = seconds, t
            live.update(_meters(block, speech, t - grown), refresh=True)
            if speech >= WANTED or t - grown > (PATIENCE if speech else APPROACH) or t > LONGEST:
                break
    console.print()
    return takes.from_blocks(blocks, rate, label)


def _commands(console: Console, pieces: Iterable[tap.Piece], label: str) -> takes.Take:
    console.print("Give the assistant any commands, one after another, in your usual voice.")
    commands: list[np.ndarray] = []
    speech = 0.0
    for samples, rate, _ in pieces:
        if not (seconds := takes.speech_seconds((samples, rate))):
            console.print("No speech was heard in that one.")
            continue
        commands.append(soxr.resample(samples, rate, takes.RATE))
        speech += seconds
        console.print(f"{count(len(commands), 'command')}: {speech:.1f} of {WANTED} s of speech")
        if speech >= WANTED:
            break
    if not commands:
        raise RtspkError(f"no command came from {label}; does your assistant use this proxy?")
    return takes.from_blocks(commands, takes.RATE, label)


def _meters(block: np.ndarray, speech: float, idle: float) -> Table:
    peak = float(np.abs(block - block.mean()).max()) if len(block) else 0.0
    level = 20 * math.log10(max(peak, 1e-3))
    hint = "too loud" if peak > 0.98 else "no speech heard: come closer" if idle > 3 else ""
    bar = ProgressBar(60, 60 + level, 30, complete_style="green", finished_style="red")
    table = Table.grid(padding=(0, 1))
    table.add_row("Level", bar, f"{level:3.0f} dB  {hint}")
    table.add_row("Speech", ProgressBar(WANTED, speech, 30), f"{speech:4.1f} of {WANTED} s")
    return table
