"""`rtspk budget` and `rtspk export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from rtspk import config
from rtspk.cli.common import complain, model_options, printable, progress
from rtspk.errors import InputError, RtspkError
from rtspk.store import Store

if TYPE_CHECKING:
    from firmware_sim.boards import Board
    from firmware_sim.budget import Budget
    from firmware_sim.trace import Trace
    from rtspk.identifier import Model

_BAR = 30  # characters
_UNTIMED = "rtspk has no simulator of this core, so it counts no cycles; time it on the board"


@click.command()
@click.option(
    "--board",
    "name",
    metavar="NAME",
    default="ds1102",
    help="ds1102 (the default), stm32f4, rp2350, esp32s3, or a YAML file that describes one.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@click.option(
    "--trace",
    "recording",
    metavar="FILE",
    help="Also run a recording on the simulated board, and compare it with the host.",
)
@model_options
def budget(name: str, as_json: bool, recording: str | None, **flags: str | None) -> None:
    """Show the cycles and memory that the enrolled voices need on a board.

    Exits with 1 if they do not fit, or if a traced recording misses a deadline.

    \b
    Examples:
      rtspk budget --board stm32f4
      rtspk budget --method fuzzy --trace speech.wav
    """
    from firmware_sim import boards
    from firmware_sim.budget import budget

    board, model = boards.load(name), _model(flags)
    traced = None if recording is None else _trace(model, board, recording)
    result = budget(model, board)
    if as_json:
        extra = {"trace": traced} if traced else {}
        click.echo(msgspec.json.encode(msgspec.structs.asdict(result) | extra))
        if result.cycles is None:
            complain(_UNTIMED, "note")
    else:
        click.echo("\n".join(_table(result, board) + (_trace_table(traced) if traced else [])))
    if not result.fits:
        raise RtspkError(f"the model does not fit {board.name}: {'; or '.join(result.advice)}")
    if traced and (traced.missed_deadlines or traced.lost_samples):
        raise RtspkError(f"{board.name} fell behind the recording; it needs a faster clock")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@model_options
def export(folder: Path, **flags: str | None) -> None:
    """Write the enrolled voices and the whole pipeline as a C99 library, with examples.

    With compact, the store may be empty, for a board that enrols its own voices.

    \b
    Example:
      rtspk export firmware
      cc -std=c99 -O2 firmware/*.c -lm -o example
    """
    from firmware_sim import export, lowering

    model = _model(flags, empty=True)
    for path in export.write(lowering.lower(model), folder):
        click.echo(printable(path))
    if model.store and not model.names:
        complain(f"nobody is enrolled in {model.store.path}, so no voice is compiled in", "note")


def _model(flags: dict[str, str | None], empty: bool = False) -> Model:
    """With `empty`, a method that can enrol on the board needs no voices."""
    settings = config.load(**flags)
    if flags["verifier"]:
        raise InputError("the verifier cannot be exported or run on a board; leave --verifier out")
    if settings.verifier:
        complain("a board runs without the verifier that the settings name", "note")
        settings = msgspec.structs.replace(settings, verifier=None)
    if settings.method == "robust":
        complain(
            "a board runs compact, the smaller of robust's two networks; "
            "--method compact gives a board's answers in the other commands",
            "note",
        )
        settings = msgspec.structs.replace(settings, method="compact")
    from firmware_sim import lowering
    from rtspk.identifier import Model

    lowering.check(settings)
    return Model.load(Store(settings.store), settings, empty and settings.method == "compact")


def _trace(model: Model, board: Board, recording: str) -> Trace:
    import numpy as np
    import soxr

    from firmware_sim.trace import LONGEST, trace
    from rtspk.audio import files

    blocks, count = [np.zeros(0, np.float32)], 0
    with files.stream(recording) as stream:
        for block in stream:
            blocks.append(block.copy())
            if (count := count + len(block)) > LONGEST * stream.rate:
                raise InputError(f"--trace takes up to {LONGEST // 60} minutes; cut {recording}")
    samples = soxr.resample(np.concatenate(blocks), stream.rate, model.method.front_end().rate)
    samples = np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16)
    with progress("Simulating", 1) as advance:
        return trace(model, board, samples, advance)


def _table(b: Budget, board: Board) -> list[str]:
    def row(label: str, used: int, limit: int, whole: bool = True) -> str:
        bar = "#" * min(_BAR, -(-_BAR * used // limit))
        of = f"  of {limit:,}" * whole
        return f"{label:<12}{used:>11,} {used / limit:>7.1%}  {bar:.<{_BAR}}{of}"

    cycles, fits = [], "Its memory fits"
    if b.cycles is not None:
        stages = [row(f"  {name}", n, b.budget_cycles, False) for name, n in b.stages.items() if n]
        cycles = ["Cycles in the worst 16 ms", *stages, row("  in all", b.cycles, b.budget_cycles)]
        fits = "It fits"
    lines = [
        f"{b.method} with {b.speakers} enrolled, on the {printable(board.title)}",
        "",
        *cycles,
        "Bytes",
        row("  RAM", b.memory_bytes, b.budget_memory_bytes),
        *([row("  flash", b.flash_bytes, b.budget_flash_bytes)] if board.flash_kb else []),
        "",
        f"{fits}, with {b.headroom:.0%} to spare." if b.fits else "It does not fit.",
        f"Speakers that would fit: about {b.speakers_that_fit:,}.",
        "The counts come from simulation, and are not validated on hardware."
        if cycles
        else f"This is memory alone: {_UNTIMED}.",
    ]
    if board.core != "c31" and not board.flash_kb:
        lines.append("They need the weights in RAM: compile the export with -DRTSPK_TABLES_IN_RAM.")
    if b.extrapolated:
        lines.append("The model is so large that they are scaled up from some of its speakers.")
    return lines + [f"Unconfirmed: {printable(doubt)}." for doubt in board.unconfirmed]


def _trace_table(t: Trace) -> list[str]:
    figures = {
        "worst cycles": f"{t.cycles:,}",
        "missed deadlines": f"{t.missed_deadlines:,}",
        "lost samples": f"{t.lost_samples:,}",
        "largest error in a feature": f"{t.feature_error:.1e}",
        "frames decided as on the host": f"{t.frames_agree:.2%}",
        "time with the host's identity": f"{t.identity_agrees:.2%}",
    }
    rows = [f"  {label:<30}{value:>10}" for label, value in figures.items()]
    return ["", f"The recording, in {t.half_frames:,} half-frames", *rows]
