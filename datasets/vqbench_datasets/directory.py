"""A plain directory: [<split>/]<speaker>/[<session>/]**/<audio>, with an optional speakers.csv."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from vqbench import (
    Clip,
    Corpus,
    InputError,
    PremixedOptions,
    is_generated_file,
    list_recordings,
    walk_directories,
)
from vqbench_datasets.librispeech import LibriSpeech
from vqbench_datasets.listing import find_entry, format_names, require_path
from vqbench_datasets.speakers import read_speakers_csv
from vqbench_datasets.splits import DEV, SPLIT_NAMES


@dataclass(frozen=True)
class SpeakerDirectories:
    """A directory with one subdirectory of recordings for each speaker."""

    last_resort: ClassVar = True

    def recognises(self, path: Path) -> bool:
        return path.is_dir()

    def load_premixed(self, path: Path | None, options: PremixedOptions) -> Corpus:
        """A LibriSpeech directory that also holds other audio is recognised by this loader."""
        if path and options.mixture_metadata:
            return LibriSpeech().load_premixed(path, options)
        return self.load(path)

    def load(self, path: Path | None) -> Corpus:
        root = require_path(path, "folder")
        paths, notes = list_recordings(root)
        relative_parts = {path: path.parts[len(root.parts) :] for path in paths}
        nested_parts = [parts for parts in relative_parts.values() if len(parts) > 1]
        if paths and not nested_parts:
            raise InputError(
                f"{root} holds audio but no subdirectories, as if of only one speaker. Give each "
                "of at least two speakers a subdirectory, or list the files in a manifest."
            )
        has_splits = _has_split_directories(root, nested_parts)
        clips, unassigned_names, dev_count = [], [], 0
        for audio_path, parts in relative_parts.items():
            split = _get_split(parts) if has_splits else None
            if len(parts) == 1 or (has_splits and not split):
                unassigned_names.append("/".join(parts))
            elif split == DEV:
                dev_count += 1
            else:
                speaker, *subdirectories = parts[1:-1] if split else parts[:-1]
                session = subdirectories[0] if subdirectories else None
                clips.append(Clip(audio_path, speaker, split=split, session=session))

        if dev_count:
            notes.append(f"Files left out, as neither train nor test: {dev_count}.")
        if unassigned_names:
            notes.append(
                f"Left out, as in no speaker's directory: {format_names(unassigned_names)}."
            )
        if empty_names := _find_empty_speakers(root, nested_parts, has_splits):
            notes.append(f"Directories without audio files: {format_names(empty_names)}.")
        sexes, sex_notes = read_speakers_csv(root, {clip.speaker for clip in clips})
        notes += sex_notes
        if manifest := find_entry(root, "manifest.csv"):
            notes.append(f"Speakers are the subdirectories. To use {manifest.name}, give its path.")
        return Corpus(root.name, clips, sexes, notes=notes)


def _get_split(parts: Sequence[str]) -> str | None:
    """Return the split of a relative path <split>/<speaker>/**/<file>, or None for another path."""
    return SPLIT_NAMES.get(parts[0].lower()) if len(parts) > 2 else None


def _has_split_directories(root: Path, paths: Collection[tuple[str, ...]]) -> bool:
    """Return whether the tree is <split>/<speaker>/, or raise InputError if that is ambiguous."""
    top_names = {parts[0] for parts in paths}
    split_names = {parts[0] for parts in paths if _get_split(parts)}
    if split_names and all(name.lower() in SPLIT_NAMES for name in top_names):
        return True
    # Dev and Val are also personal names, so they are splits only if they contain other speakers.
    reserved_names = {name for name in top_names if SPLIT_NAMES.get(name.lower(), DEV) != DEV}
    reserved_names |= {parts[0] for parts in paths if _get_split(parts) and parts[1] in top_names}
    if reserved_names & split_names and len(split_names) > 1:
        return True
    if reserved_names:
        raise InputError(
            f"{root}: '{min(reserved_names)}' could be a speaker or a split. Arrange the audio as "
            "train/<speaker>/ and test/<speaker>/, rename that directory, or list the files in a "
            "manifest."
        )
    return False


def _find_empty_speakers(
    root: Path, paths: Collection[tuple[str, ...]], has_splits: bool
) -> list[str]:
    """Return the directories at the speakers' depth that hold neither recordings nor results."""
    depth = 2 if has_splits else 1
    used_directories = {root.joinpath(*parts[:depth]) for parts in paths}
    parents = {directory.parent for directory in used_directories}
    return sorted(
        directory.relative_to(root).as_posix()
        for parent in parents
        for directory in next(walk_directories(parent)).subdirectories
        if directory not in used_directories and not _holds_generated_files(directory, root)
    )


def _holds_generated_files(directory: Path, root: Path) -> bool:
    return any(
        (listing.path / "experiment.toml").exists()
        or any(is_generated_file(path, root) for path in listing.audio_files)
        for listing in walk_directories(directory)
    )
