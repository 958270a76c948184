"""`rtspk enroll`."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtspk import config
from rtspk.cli import common
from rtspk.cli.common import audio_files, complain, count, model_options, printable, progress
from rtspk.errors import InputError
from rtspk.store import Store, Voice, manifest

if TYPE_CHECKING:
    from rtspk.store.takes import Take

Job = tuple[str | None, str]  # a name, or None for strangers, and a file
_BATCH = 32 << 20  # bytes of recordings in one change of the store
_ADVISED = 10  # seconds of speech


@click.command()
@click.argument("words", metavar="[NAME] [FILES]...", nargs=-1)
@click.option("--from", "folder", metavar="DIR", help="One speaker for each subfolder of DIR.")
@click.option("--stranger", is_flag=True, help="FILES hold voices that must never be named.")
@click.option("--device", metavar="NAME", help="Part of a name from `rtspk devices`.")
@click.option("--source", "heard_by", metavar="NAME", help="An input of the running daemon.")
@click.option(
    "--guest", type=click.IntRange(1), metavar="N",
    help="Only the speech that `identify --rttm` calls guest-N, from one file.",
)  # fmt: skip
@model_options
@common.tidy_exit()
def enroll(
    words: tuple[str, ...],
    folder: str | None,
    stranger: bool,
    device: str | None,
    heard_by: str | None,
    guest: int | None,
    **flags: str | None,
) -> None:
    """Add recordings to a speaker. With no FILES, record from the microphone.

    About 15 s of one person's speech is enough, and more from another day or room helps.
    Short clips, such as commands or single words, count together.

    \b
    Examples:
      rtspk enroll Ada
      rtspk enroll Ada monday.wav kitchen.mp3
      rtspk enroll Ada --source kitchen
      rtspk enroll Ada meeting.flac --guest 2
      rtspk enroll --from people/
      rtspk enroll --stranger television.wav
    """
    if bool(words) == (folder is not None) or (stranger and folder):
        raise click.UsageError("give NAME [FILES], or --from DIR, or --stranger FILES")
    live = len(words) == 1 and not stranger
    if (device is not None) + (heard_by is not None) > live:
        raise click.UsageError("give only one of --device and --source, with a NAME and no files")
    settings = config.load(**flags)
    if folder is not None:
        jobs = list(_subfolders(folder))
    else:
        name, paths = (None, words) if stranger else (words[0], words[1:])
        _check_name(name, paths)
        jobs = [(name, file) for file in audio_files(paths)]
    if guest and (folder or len(jobs) != 1):
        raise click.UsageError("--guest takes a NAME and one file")
    store = Store(settings.store)
    store.voices()
    if heard_by is not None:
        from rtspk.daemon import tap

        tap.check(store.path, heard_by)  # before anything is compiled
    from rtspk.identifier.model import prepare

    prepare(settings)  # a bad method or verifier fails before any voice is touched
    intake = _Intake(store)
    if live:
        intake.keep([(words[0], _record(words[0], store, settings.inputs, device, heard_by))])
    elif guest:
        from rtspk.cli import excerpt

        name, file = jobs[0]
        intake.keep([(name, excerpt.of_guest(file, guest, name, store, settings))])
    else:
        intake.keep(intake.read(jobs))
    intake.report(settings)
    if guest:
        print("The other guests may have new numbers now; `rtspk identify --rttm` shows them.")
    sys.exit(InputError.exit_code if intake.failed else 0)


def _record(
    name: str, store: Store, inputs: tuple[config.Input, ...], device: str | None,
    source: str | None,
) -> Take:  # fmt: skip
    from rtspk.cli import recording

    if source is not None:
        return recording.record_through(name, store.path, source)
    own = next((entry for entry in inputs if not device or entry.device == device), None)
    return recording.record(name, own.device if own else device, own.channel if own else None)


def _check_name(name: str | None, paths: tuple[str, ...]) -> None:
    from rtspk.audio import files

    if name is None:
        return
    if files.is_audio(name) and os.path.isfile(name):
        raise InputError(f"{name} is a file; the name comes first: `rtspk enroll NAME FILES`")
    if paths and paths[0].isalpha() and not os.path.lexists(paths[0]):
        raise InputError(
            f'there is no file {paths[0]}; quote a name with spaces: "{name} {paths[0]}"'
        )
    manifest.canonical(name)


def _subfolders(folder: str) -> Iterator[Job]:
    from rtspk.audio import files

    if not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder")
    people = [p for p in sorted(Path(folder).iterdir()) if p.is_dir() and not files.hidden(p.name)]
    found = {person: files.find(person) for person in people}
    if not any(found.values()):
        raise InputError(f"{folder} needs a subfolder of audio files for each speaker")
    common.warn_of_loose_files(folder)
    for person, paths in found.items():
        if paths:
            manifest.canonical(person.name)
        else:
            complain(f"{person} holds no audio, and is left out", "warning")
        yield from ((person.name, str(path)) for path in paths)


class _Intake:
    """Keeps the good recordings, and names the bad ones."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._fresh: list[Voice] = []
        self._heard: set[str | None] = set()  # canonical names that had a usable recording
        self.failed = False

    def read(self, jobs: list[Job]) -> Iterator[tuple[str | None, Take]]:
        from rtspk import parallel
        from rtspk.store import takes

        with progress("Reading", len(jobs)) as advance:
            results = parallel.in_order(takes.from_source, (file for _, file in jobs))
            for name, own in itertools.groupby(jobs, lambda job: job[0]):
                clips = []
                for _, take in zip(own, results, strict=False):
                    advance(1)
                    if isinstance(take, InputError):
                        self._refuse(take)
                    elif take.short:
                        clips.append(take)
                    else:
                        yield name, take
                try:
                    if clips and (joined := self._store.joined(name, clips)):
                        yield name, joined
                    elif clips:  # they were enrolled before
                        self._heard.add(name and manifest.canonical(name))
                except InputError as error:
                    self._refuse(error)
                if (name and manifest.canonical(name)) not in self._heard:
                    self._refuse(InputError(f"nothing was enrolled for {name or 'strangers'}"))

    def _refuse(self, error: InputError) -> None:
        from rtspk.store.takes import TooLittleSpeech

        harmless = isinstance(error, TooLittleSpeech)
        complain(error, "refused" if harmless else "error")
        self.failed |= not harmless

    def keep(self, takes: Iterable[tuple[str | None, Take]]) -> None:
        batch, size = [], 0
        for name, take in takes:
            if take.clipped:
                advice = "it is clipped; one with less gain would serve better"
                complain(f"{take.recording.source}: {advice}", "warning")
            self._heard.add(name and manifest.canonical(name))
            batch.append((name, take))
            size += len(take.flac)
            if size > _BATCH:
                self._fresh += self._store.add(batch)
                batch, size = [], 0
        if batch:
            self._fresh += self._store.add(batch)

    def report(self, settings: config.Config) -> None:
        from rtspk import advice
        from rtspk.identifier import Model

        voices = self._store.voices()
        fresh = manifest.merge(self._fresh)
        self._summarise(voices, fresh)
        if not self._heard or not any(voice.name for voice in voices):
            return
        with progress("Learning the voices", None):
            Model.load(self._store, settings)  # so that the next command starts at once
        with progress("Comparing the voices", len(fresh)) as advance:
            for voice, other, mixed, poor in advice.review(self._store, fresh):
                advance(1)
                if mixed:
                    complain(
                        f"{voice.name}'s recordings sound like more than one person, and each will "
                        "get that name; see `rtspk speakers remove --help` and `enroll --from`",
                        "warning",
                    )
                if poor:
                    complain(
                        f"{voice.name}'s microphone hides too much of the voice to tell it from a "
                        "guest's, so expect `unknown`; speak closer to it, turn off its noise "
                        "suppression, quieten the room or try another microphone",
                        "warning",
                    )
                if other is not None:
                    complain(
                        f"{voice.name or voice.recordings[0].source} sounds much like {other}, so "
                        "the two may be confused; if it is one person, remove one of them",
                        "warning",
                    )

    def _summarise(self, voices: list[Voice], fresh: list[Voice]) -> None:
        added: dict[str | None, list[Voice]] = {}
        for voice in fresh:
            added.setdefault(voice.name, []).append(voice)
        totals: dict[str | None, float] = {}
        for voice in voices:
            if (voice.name and manifest.canonical(voice.name)) in self._heard:
                totals[voice.name] = totals.get(voice.name, 0) + voice.seconds
        for name, seconds in totals.items():
            number = sum(len(voice.recordings) for voice in added.get(name, []))
            change = f"added {count(number, 'recording')}" if number else "nothing new"
            print(printable(f"{name or 'Strangers'}: {change}; {seconds:.1f} s of speech in all"))
            if name and seconds < _ADVISED:
                complain(f"{name} has little speech; add more, for about 15 s in all", "warning")
