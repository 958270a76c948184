"""The `rtspk` command. Each command's module is imported only when that command is called."""

import importlib
import io
import logging
import os
import sys
from typing import Any

import click

from rtspk import __version__
from rtspk.errors import RtspkError

COMMANDS = {  # name: ("module:function" under rtspk.cli, its line in the help)
    "demo": ("demo:demo", "See it work on bundled voices, with no microphone."),
    "enroll": ("enroll:enroll", "Add a voice, from the microphone or from files."),
    "speakers": ("speakers:speakers", "List, rename, remove, export or import voices."),
    "run": ("run:run", "Listen to a microphone, and publish who is speaking."),
    "listen": ("listen:listen", "Watch what a running daemon publishes."),
    "status": ("listen:status", "Ask a running daemon how it is."),
    "devices": ("run:devices", "List the microphones."),
    "keys": ("run:keys", "Make a key pair, to publish to other machines."),
    "identify": ("identify:identify", "Say who speaks in audio files."),
    "evaluate": ("evaluate:evaluate", "Compare methods on your own labelled recordings."),
    "tune": ("evaluate:tune", "Search for the features that suit your recordings."),
    "budget": ("boards:budget", "Show the cycles and memory that the voices need on a board."),
    "export": ("boards:export", "Write the voices and the pipeline as C for a board."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            from rtspk.validation import nearest

            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no command {cmd_name!r}{nearest(cmd_name, COMMANDS)}")
        module, function = COMMANDS[cmd_name][0].split(":")
        return getattr(importlib.import_module(f"rtspk.cli.{module}"), function)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RtspkError as error:
            complain(error)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise  # click ends quietly, as `rtspk ... | head` should
        except OSError as error:
            complain(error)
            ctx.exit(1)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up for each line, so that lines pass above a live display."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


def printable(text: object) -> str:
    """Text that cannot steer a terminal or forge a line: control characters become escapes."""
    return "".join(
        c if c.isprintable() or c in "\u00a0\u200c\u200d\u3000" else ascii(c)[1:-1]
        for c in str(text)
    )


def complain(error: object, kind: str = "error") -> None:
    print(f"{kind}: {printable(error)}", file=sys.stderr, flush=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Tell other programs who is speaking, as they speak.

    \b
    Example:
      rtspk enroll Ada      # read aloud for about 15 s
      rtspk run             # publish who is speaking
      rtspk listen          # watch, from another terminal
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads cost start-up and memory
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Any name in any locale, and a closed pipe is met at once and not while Python exits.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    log = logging.getLogger("rtspk")
    if not log.handlers:
        log.addHandler(_Stderr())
        log.setLevel(logging.INFO)
