"""The store's folder. A change writes recordings, replaces the manifest, then sweeps.

Only the replacement changes what a reader sees, so readers need no lock, and a writer may be
killed at any moment. A recording that the manifest does not list may be someone's only copy, so it
stays until it is claimed or discarded.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from rtspk.errors import InputError, RtspkError
from rtspk.store import disk, manifest
from rtspk.store.manifest import Recording, Voice
from rtspk.validation import nearest

if TYPE_CHECKING:
    from rtspk.audio.sources import Source
    from rtspk.encoders.base import Arrays, Audio
    from rtspk.store.takes import Take

log = logging.getLogger(__name__)
FilePath = str | os.PathLike[str]
_RECORDING = re.compile(r"[0-9a-f]{32}\.flac")
_FITTED = re.compile(r"[0-9a-f]{32}-[0-9a-f]{16}\.fit")
_PATIENCE = 120  # seconds to wait for another writer


class Store:
    """Enrolled voices in a folder, by default in the user's data folder.

    Example:
        store = rtspk.Store("voices")
        store.enroll("Ada", ["ada.wav"])
        print([voice.name for voice in store.voices()])
    """

    def __init__(self, path: FilePath | None = None) -> None:
        default = platformdirs.user_data_path("rtspk") / "voices"
        self.path = default if path is None else Path(os.path.expanduser(path)).absolute()
        self._manifest = self.path / "manifest.json"
        self._recordings = self.path / "recordings"
        self._cache = self.path / "cache"
        self._digests: tuple[object, set[str]] = (None, set())

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def voices(self) -> list[Voice]:
        """Speakers in order of enrolment, then strangers. A store not yet made is empty."""
        try:
            # A manifest precedes every recording, so this order of checks is safe from writers.
            if self._manifest.exists() or disk.names(self._recordings, _RECORDING):
                return manifest.decode(self._manifest.read_bytes(), self._manifest)
            if self.path.exists() and not self.path.is_dir():
                raise InputError(f"{self.path} is a file, and a store is a folder")
        except FileNotFoundError:
            raise InputError(f"{self._manifest} is missing; restore it from a copy") from None
        except OSError as error:
            raise RtspkError(f"cannot read {error.filename}: {error.strerror}") from None
        return []

    def revision(self) -> object:
        """A cheap token that differs after any change."""
        try:
            status = self._manifest.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def file(self, recording: Recording) -> Path:
        return self._recordings / f"{recording.id}.flac"

    def read(self, recording: Recording) -> Audio:
        """A recording's float32 samples, and their rate."""
        from rtspk.store import takes

        try:
            if audio := takes.decode(self.file(recording).read_bytes(), recording):
                return audio
            fault = "is damaged"
        except OSError as error:
            fault = f"cannot be read ({error.strerror})"
        for voice in self.voices():
            if recording in voice.recordings:
                owner = "a stranger" if voice.name is None else repr(voice.name)
                raise InputError(
                    f"{self.file(recording)}, a recording of {owner}, {fault}; restore it, enrol "
                    f"{recording.source!r} again, or remove the voice with `rtspk speakers remove`"
                )
        raise RtspkError(f"a voice was removed from {self.path} while it was in use; try again")

    def enroll(
        self, name: str | None, sources: Source | Iterable[Source], rate: float | None = None
    ) -> list[Recording]:
        """Add recordings to a speaker, or with no name as strangers, and return the new ones.

        Each source is an array, 16-bit mono PCM bytes, an open file or a path, and `rate` is that
        of the first two. Short clips count together, and become one recording. Whatever has too
        little speech is logged and left out. If nothing is left, or a source cannot be read,
        `InputError` is raised and nothing changes.
        """
        from rtspk.audio.sources import several
        from rtspk.store import takes

        if name is not None:
            manifest.canonical(name)
        found, refused = [], []
        for source in several(sources):
            try:
                found.append(takes.from_source(source, rate))
            except takes.TooLittleSpeech as error:
                refused.append(str(error))
        usable: list[Take | None] = [take for take in found if not take.short]
        if clips := [take for take in found if take.short]:
            try:
                usable.append(self.joined(name, clips))
            except takes.TooLittleSpeech as error:
                refused.append(str(error))
        if not usable:
            raise InputError("\n".join(refused) or "there is no file to enrol")
        for reason in refused:
            log.warning("%s", reason)
        added = self.add((name, take) for take in usable if take)
        return [recording for voice in added for recording in voice.recordings]

    def joined(self, name: str | None, clips: Sequence[Take]) -> Take | None:
        """One take of the short clips that this voice lacks, or None if it has them all."""
        from rtspk.store import takes

        owner, earlier = name and manifest.canonical(name), []
        for voice in self.voices():
            if (voice.name and manifest.canonical(voice.name)) == owner:
                for recording in voice.recordings:
                    if takes.JOINED.search(recording.source):
                        with contextlib.suppress(InputError):  # its clips mend a damaged one
                            earlier.append(self.read(recording))
        return takes.together(clips, earlier)

    def add(self, takes: Iterable[tuple[str | None, Take]]) -> list[Voice]:
        """Add all these named takes or none, and return what was not there before."""
        with self._changing() as (voices, created):
            offered = []
            for name, take in takes:
                if not (path := self.file(take.recording)).exists():
                    created.add(path)
                with disk.replacing(path) as file:
                    file.write(take.flac)
                offered.append(Voice(name, (take.recording,)))
            old = {(voice.name, r.id) for voice in voices for r in voice.recordings}
            voices[:] = manifest.merge(voices + offered)
        fresh = [(v.name, [r for r in v.recordings if (v.name, r.id) not in old]) for v in voices]
        return [Voice(name, tuple(recordings)) for name, recordings in fresh if recordings]

    def unclaimed(self) -> list[Path]:
        """The recordings that belong to nobody, as an older manifest leaves them."""
        present = {self._recordings / name for name in disk.names(self._recordings, _RECORDING)}
        return sorted(present - self._files(self.voices()))

    def claim(self, name: str | None, ids: Iterable[str]) -> None:
        """Give unclaimed recordings, each by the start of its id, to a speaker or to strangers."""
        from rtspk.store import takes

        def recovered(path: Path) -> tuple[str | None, Take]:
            if take := takes.recovered(path.read_bytes(), path.stem):
                return name, take
            raise InputError(f"{path} is damaged; see `rtspk speakers remove --unclaimed`")

        self.add([recovered(self._unclaimed(start)) for start in ids])

    def discard(self, start: str) -> None:
        """Delete an unclaimed recording, by the start of its id."""
        with self._changing(create=False):
            self._unclaimed(start).unlink()

    def rename(self, old: str, new: str) -> None:
        wanted = manifest.canonical(new)
        with self._changing(create=False) as (voices, _):
            index = self.index(voices, old)
            others = voices[:index] + voices[index + 1 :]
            if any(v.name is not None and manifest.canonical(v.name) == wanted for v in others):
                raise InputError(f"{new!r} is already enrolled; choose another name")
            voices[index] = Voice(new, voices[index].recordings)

    def remove(self, name: str) -> None:
        """Delete a speaker's recordings, and all that was fitted from them."""
        with self._changing(create=False) as (voices, _):
            del voices[self.index(voices, name)]

    def remove_recording(self, name: str | None, label: str) -> None:
        """Delete one of a speaker's or of strangers', by its file's name or the start of its id."""
        with self._changing(create=False) as (voices, _):
            strangers = [voice for voice in voices if voice.name is None]
            owners = strangers if name is None else [voices[self.index(voices, name)]]
            among = [(voice, r) for voice in owners for r in voice.recordings]
            found = [
                (voice, r)
                for voice, r in among
                if label and (r.source == os.path.basename(label) or r.id.startswith(label))
            ]
            if len(found) != 1:
                choices = ", ".join(f"{r.id[:8]} ({r.source})" for _, r in (found or among)[:20])
                raise InputError(
                    f"{label!r} matches {len(found)} recordings; give an id: {choices or 'none'}"
                )
            (voice, unwanted), place = found[0], voices.index(found[0][0])
            rest = tuple(r for r in voice.recordings if r != unwanted)
            voices[place : place + 1] = [Voice(voice.name, rest)] if rest else []

    def cached(self, label: str, voices: Sequence[Voice], compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` gives for this label and these voices, kept if the store is writable."""
        from rtspk import cache

        key = hashlib.sha256(os.fsencode(label)).hexdigest()[:16]
        path = self._cache / f"{manifest.digest(voices)}-{key}.fit"
        with contextlib.suppress(OSError):
            if (arrays := cache.unpack(path.read_bytes())) is not None:
                return arrays
        arrays = compute()
        with contextlib.suppress(OSError):
            self._cache.mkdir(0o700, exist_ok=True)
            with self._lock(patience=1):
                # Under the lock, so that nothing is left of a voice removed during the fit.
                if {manifest.digest([voice]) for voice in voices} <= self._enrolled():
                    with disk.replacing(path, durable=False) as file:
                        file.write(cache.pack(arrays))
        return arrays

    def _enrolled(self) -> set[str]:
        if (revision := self.revision()) != self._digests[0]:
            self._digests = revision, {manifest.digest([voice]) for voice in self.voices()}
        return self._digests[1]

    def index(self, voices: list[Voice], name: str) -> int:
        """Where a speaker is among this store's voices."""
        places = {manifest.canonical(v.name): i for i, v in enumerate(voices) if v.name is not None}
        if (wanted := manifest.canonical(name)) not in places:
            hint = nearest(wanted, places) or "; see `rtspk speakers list`"
            raise InputError(f"nobody called {name!r} is enrolled in {self.path}{hint}")
        return places[wanted]

    def _unclaimed(self, start: str) -> Path:
        found = [path for path in self.unclaimed() if start and path.name.startswith(start)]
        if len(found) != 1:
            raise InputError(
                f"{start!r} matches {len(found)} unclaimed recordings; "
                "give an id from `rtspk speakers list --unclaimed`"
            )
        return found[0]

    def _files(self, voices: list[Voice]) -> set[Path]:
        return {self.file(recording) for voice in voices for recording in voice.recordings}

    def _lock(self, patience: float) -> contextlib.AbstractContextManager[object]:
        import filelock

        return filelock.FileLock(self.path / "lock", timeout=patience, mode=0o600)

    @contextlib.contextmanager
    def _changing(self, create: bool = True) -> Iterator[tuple[list[Voice], set[Path]]]:
        """Lock the store and give its voices. What the caller makes of the list is committed.

        The caller puts the files that it creates in the set, so that a failure leaves none.
        """
        self.voices()  # a damaged, newer or foreign folder is refused before it is touched
        if not create and self.revision() is None:
            raise InputError(f"nobody is enrolled in {self.path}")
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            with self._lock(_PATIENCE):
                before = self.voices()
                if self.revision() is None:
                    self._commit([])
                self._recordings.mkdir(0o700, exist_ok=True)
                after, created = list(before), set[Path]()
                try:
                    yield after, created
                    if after != before:
                        self._commit(after)
                finally:
                    self._sweep(self._files(before) | created, self.voices())
        except TimeoutError:
            raise RtspkError(f"another program is changing {self.path}; try again") from None
        except OSError as error:
            raise RtspkError(
                f"cannot change the store {self.path}: {error.strerror}; "
                "make room or allow writing there, or choose another with --store"
            ) from None

    def _commit(self, voices: list[Voice]) -> None:
        with disk.replacing(self._manifest) as file:
            file.write(manifest.encode(voices))
        os.utime(self._manifest, ns=(time.time_ns(),) * 2)  # finer than the file system's clock

    def _sweep(self, touched: set[Path], after: list[Voice]) -> None:
        """Delete those of these recordings that no voice needs now, stale fits and half files."""
        doomed = list(touched - self._files(after))
        valid = {manifest.digest(after), *(manifest.digest([voice]) for voice in after)}
        doomed += [self._cache / n for n in disk.names(self._cache, _FITTED) if n[:32] not in valid]
        for folder in (self.path, self._recordings, self._cache):
            doomed += [folder / name for name in disk.names(folder, disk.PARTIAL)]
        for path in doomed:
            path.unlink(missing_ok=True)
