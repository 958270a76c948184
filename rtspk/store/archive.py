"""Voices as one file: a ZIP of the manifest and the recordings. Nothing is ever extracted."""

import contextlib
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from rtspk.audio.files import hidden
from rtspk.errors import InputError, RtspkError
from rtspk.store import disk, manifest, takes
from rtspk.store.folder import FilePath, Store
from rtspk.store.manifest import Recording, Voice

LARGEST = 16 << 30  # bytes, unpacked
_LARGEST_ENTRY = 200 << 20  # an hour of 24-bit noise is 173 MB
_MANIFEST = "manifest.json"
_COMMENT = b"rtspk voices"
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)

Step = Callable[[float], None]  # is told each share of the work that is done


def export(
    store: Store,
    path: FilePath,
    names: Sequence[str] = (),
    force: bool = False,
    step: Step = lambda _: None,
) -> list[Voice]:
    """Write these speakers, or every voice.

    Only an earlier export is ever replaced, and without `force` only if none of it is lost.
    """
    voices = store.voices()
    if any(voice.name == os.fspath(path) for voice in voices):
        raise InputError(f"{path} is a speaker; the file comes first: `export FILE [NAMES]`")
    if names:
        voices = manifest.merge(voices[store.index(voices, name)] for name in names)
    if not voices:
        raise InputError(f"nobody is enrolled in {store.path}, so there is nothing to export")
    recordings = {_entry(r): r for voice in voices for r in voice.recordings}
    if os.path.lexists(path) and _entries(path) - {_MANIFEST, *recordings} and not force:
        raise InputError(f"{path} holds recordings that would be lost; rename it, or add --force")
    try:
        with disk.replacing(Path(path).resolve()) as file, zipfile.ZipFile(file, "w") as archive:
            archive.comment = _COMMENT
            archive.writestr(_MANIFEST, manifest.encode(voices))
            for entry, recording in recordings.items():
                store.read(recording)  # a damaged recording must not replace a good copy
                archive.writestr(entry, store.file(recording).read_bytes())
                step(1 / len(recordings))
            if file.tell() > LARGEST:
                raise InputError(f"an export holds {LARGEST >> 30} GiB; name fewer speakers")
    except OSError as error:
        raise RtspkError(f"cannot write {path}: {error.strerror}") from None
    return voices


def restore(
    store: Store, path: FilePath, merge: bool = False, step: Step = lambda _: None
) -> list[Voice]:
    """Add an export's voices, all or none, and return what was new.

    A name that is enrolled from wholly different recordings may be another person, and is refused
    without `merge`.
    """
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        entries = _contents(archive, path)

        def read(entry: str) -> bytes:
            with _reading(path), archive.open(entries[entry]) as file:
                return file.read(entries[entry].file_size)

        voices = manifest.decode(read(_MANIFEST), path)
        listed = [(voice.name, r) for voice in voices for r in voice.recordings]
        if {_MANIFEST, *(_entry(r) for _, r in listed)} != set(entries):
            raise InputError(f"{path} does not hold what its manifest lists; export it again")
        if sum(entries[_entry(r)].file_size for _, r in listed) > LARGEST:
            raise InputError(f"{path} is too large: an export holds {LARGEST >> 30} GiB")
        if not merge:
            _refuse_namesakes(store.voices(), voices)
        for _, recording in listed:
            audio = takes.decode(read(_entry(recording)), recording)
            if audio is None or takes.speech_seconds(audio) < takes.LEAST_SPEECH / 3:
                raise InputError(f"{path}: {_entry(recording)} is damaged or holds no speech")
            step(1 / len(listed))
        return store.add((name, takes.Take(r, read(_entry(r)))) for name, r in listed)


def _entry(recording: Recording) -> str:
    return f"recordings/{recording.id}.flac"


def _entries(path: FilePath) -> set[str]:
    """Of an earlier export."""
    with contextlib.suppress(OSError, *_BROKEN):
        if os.path.isfile(path):
            with zipfile.ZipFile(path) as archive:
                if archive.comment == _COMMENT:
                    return set(archive.namelist())
    raise InputError(f"{path} exists and is not an export of voices; choose another name")


def _contents(archive: zipfile.ZipFile, path: FilePath) -> dict[str, zipfile.ZipInfo]:
    """By their paths from the manifest. Zipping an export again adds a folder, and litter."""
    named = {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}
    paths = {PurePosixPath(name): entry for name, entry in named.items() if not name.endswith("/")}
    paths = {name: entry for name, entry in paths.items() if not any(map(hidden, name.parts))}
    tops = [f"{name.parent}/" for name in paths if name.name == _MANIFEST]
    # zipfile bounds the output of these two methods only.
    packed = {e.compress_type for e in paths.values()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
    if len(tops) != 1 or packed:
        raise InputError(f"{path} was not made by `rtspk speakers export`")
    if max(entry.file_size for entry in paths.values()) > _LARGEST_ENTRY:
        raise InputError(f"{path} is too large: no file in it may pass {_LARGEST_ENTRY >> 20} MiB")
    return {str(name).removeprefix(tops[0]): entry for name, entry in paths.items()}


def _refuse_namesakes(enrolled: list[Voice], offered: list[Voice]) -> None:
    known = {manifest.canonical(v.name): {r.id for r in v.recordings} for v in enrolled if v.name}
    for voice in offered:
        ids = known.get(manifest.canonical(voice.name)) if voice.name else None
        if ids and ids.isdisjoint(recording.id for recording in voice.recordings):
            raise InputError(
                f"{voice.name!r} is already enrolled, from other recordings; "
                "add --merge if it is the same person, or rename the enrolled one first"
            )


@contextlib.contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _BROKEN:
        raise InputError(f"{path} is cut off, or is not an export of voices") from None
