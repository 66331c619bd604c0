"""The base class of published corpora whose file names identify the speakers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeAlias

from vqbench import Clip, Corpus, InputError, is_generated_file, list_recordings, walk_directories
from vqbench_datasets.download import RemoteFile, fetch_corpus
from vqbench_datasets.listing import format_names, require_path
from vqbench_datasets.speakers import read_speakers_csv

Matches: TypeAlias = Sequence[tuple[Path, re.Match[str]]]
"""Audio files, each with the match of a layout's `pattern` against its path."""


@dataclass(frozen=True)
class NamedLayout:
    """A loader that is defined by a regular expression for paths.

    Attributes:
        name: The registered name.
        pattern: Matches the end of each recording's path, in any letter case. It has the group
            `speaker`, and may have `sentence`.
        remote_files: What to download when no path is given.
        exclusion_reason: Why `build_clips` omits a matching file, for the note that lists them.
    """

    name: ClassVar[str]
    pattern: ClassVar[str]
    remote_files: ClassVar[Sequence[RemoteFile]] = ()
    exclusion_reason: ClassVar[str] = "another version of a recording"
    credit: ClassVar[str] = ""
    citation: ClassVar[str] = ""

    def build_clips(self, matches: Matches) -> list[Clip]:
        """Return the clips of the files that are to be used."""
        return [
            Clip(path, match["speaker"], sentence=match.groupdict().get("sentence"))
            for path, match in matches
        ]

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        """Return "F" or "M" for each speaker for whom the corpus states it."""
        raise NotImplementedError

    def get_default_path(self) -> Path:
        """Return the corpus's directory when the user gives only its name."""
        if not self.remote_files:
            return require_path(None, self.name)
        return fetch_corpus(self.name, self.remote_files)

    def recognises(self, path: Path) -> bool:
        """Return whether every recording matches, so that a mixed directory loses no speaker."""
        if not path.is_dir():
            return False
        has_match = False
        for listing in walk_directories(path):
            for audio_path in listing.audio_files:
                if self._match_path(audio_path):
                    has_match = True
                elif not is_generated_file(audio_path, path):
                    return False
        return has_match

    def load(self, path: Path | None) -> Corpus:
        root = path or self.get_default_path()
        paths, notes = list_recordings(root)
        matches = [(path, match) for path in paths if (match := self._match_path(path))]
        if not matches:
            raise InputError(f"{root} holds no audio in the layout of '{self.name}'.")
        clips = self.build_clips(matches)
        matched_paths = {path for path, _ in matches}
        for reason, excluded_paths in (
            (f"not in the layout of '{self.name}'", set(paths) - matched_paths),
            (self.exclusion_reason, matched_paths - {clip.path for clip in clips}),
        ):
            if names := sorted(path.relative_to(root).as_posix() for path in excluded_paths):
                notes.append(f"Left out, as {reason}: {format_names(names)}.")
        listed_sexes, _ = read_speakers_csv(root, {clip.speaker for clip in clips})
        sexes = self.get_sexes(matches) | listed_sexes
        return Corpus(
            self.name, clips, sexes, credit=self.credit, citation=self.citation, notes=notes
        )

    def _match_path(self, path: Path) -> re.Match[str] | None:
        return re.search(f"/{self.pattern}$", path.as_posix(), re.IGNORECASE)


def select_first_versions(matches: Iterable[tuple[Path, re.Match[str]]]) -> Matches:
    """Return the first of `matches` for each (speaker, sentence), ignoring letter case."""
    first_matches: dict[tuple[str, str], tuple[Path, re.Match[str]]] = {}
    for path, match in matches:
        key = (match["speaker"].lower(), match["sentence"].lower())
        first_matches.setdefault(key, (path, match))
    return list(first_matches.values())
