"""The directory walker, and the file name suffixes that it treats as audio."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vqbench.errors import InputError

LOSSY_SUFFIXES = frozenset(
    {".3gp", ".aac", ".ac3", ".amr", ".m4a", ".m4b", ".mka", ".mkv", ".mov", ".mp2", ".mp3"}
    | {".mp4", ".oga", ".ogg", ".opus", ".spx", ".weba", ".webm", ".wma"}
)
"""Suffixes of files that usually hold a lossy codec."""
AUDIO_SUFFIXES = (
    LOSSY_SUFFIXES
    | {".aif", ".aifc", ".aiff", ".ape", ".au", ".caf", ".flac", ".nist", ".rf64", ".shn"}
    | {".sph", ".w64", ".wav", ".wave", ".wv", ".wv1", ".wv2"}
)
"""A suffix only decides whether a file is listed. Its content selects the decoder."""


@dataclass(frozen=True)
class DirectoryListing:
    """The visible entries of one directory, sorted by name.

    Attributes:
        path: The directory.
        subdirectories: Remove entries from this list to exclude them from the walk.
        audio_files: The files whose suffix is in `AUDIO_SUFFIXES`, in any letter case.
    """

    path: Path
    subdirectories: list[Path]
    audio_files: list[Path]


def walk_directories(root: Path | str) -> Iterator[DirectoryListing]:
    """Lazily list `root` and every directory below it, top-down.

    Hidden entries and `__MACOSX` are skipped. Symbolic links are followed, and a directory that
    has several paths is listed once, under its real path if that is below `root`.

    Raises:
        InputError: A directory cannot be listed.
    """
    visited = set()
    pending = deque([Path(root)])
    while pending:
        directory = pending.popleft()
        try:
            status = directory.stat()
            # Some network file systems report inode 0 for every entry.
            identity = (status.st_dev, status.st_ino or directory.resolve())
            if identity in visited:
                continue
            visited.add(identity)
            listing = _list_directory(directory)
        except OSError as error:
            raise InputError(f"{directory}: cannot be listed ({error.strerror}).") from error
        yield listing
        links = [path for path in listing.subdirectories if path.is_symlink()]
        pending.extendleft(path for path in reversed(listing.subdirectories) if path not in links)
        pending.extend(links)


def audio_files(directory: Path | str) -> list[Path]:
    """Return every audio file below a directory, sorted by path.

    Hidden entries and `__MACOSX` are skipped, and a linked directory is listed once.

    Raises:
        InputError: A directory cannot be listed.
    """
    paths = (path for listing in walk_directories(directory) for path in listing.audio_files)
    return sorted(paths, key=lambda path: path.parts)


def _list_directory(directory: Path) -> DirectoryListing:
    listing = DirectoryListing(directory, [], [])
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        path = directory / entry.name
        if entry.is_dir():
            listing.subdirectories.append(path)
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            listing.audio_files.append(path)
    return listing
