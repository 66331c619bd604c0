"""Generated mixture sets: <split>/{s1,s2,s3,noise,mix,mix_clean,mix_both,mix_single}/<name>.wav.

The CSV files that LibriMix's script writes are not read, since their absolute paths go stale.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import ClassVar

from vqbench import (
    Clip,
    Corpus,
    InputError,
    PremixedMixture,
    PremixedOptions,
    PublishedSet,
    audio_files,
    is_generated_file,
    walk_directories,
)
from vqbench_datasets.listing import format_names, require_path
from vqbench_datasets.mixture_metadata import (
    LIBRIMIX_CITATION,
    LIBRISPEECH_UTTERANCE,
    PUBLISHED_MIXTURE_COUNTS,
    WHAM_CITATION,
)
from vqbench_datasets.speakers import read_speakers_csv

# Each in order of precedence.
MIXTURE_TYPES = ("mix_clean", "mix", "mix_both", "mix_single")
TEST_SPLITS = ("test", "tt", "dev", "cv")
TRAINING_SPLITS = ("train-100", "tr", "train", "train-360", "dev", "cv")
_NOISY_MIXTURE_TYPES = ("mix_both", "mix_single")
_WSJ_SPLITS = ("tr", "cv", "tt")
_MAX_DEPTH = 4
_LIBRIMIX_NAME = re.compile(rf"{LIBRISPEECH_UTTERANCE}(_{LIBRISPEECH_UTTERANCE})+")
# <utterance>_<gain in dB> for each source. An utterance ID's first 3 characters are its speaker.
_WSJ_NAME = re.compile(r"[0-9a-z]{8}_[-.\de]+(_[0-9a-z]{8}_[-.\de]+)+", re.IGNORECASE)
WSJ_MIX_CITATION = """@inproceedings{hershey2016deep,
  author = {Hershey, John R. and Chen, Zhuo and Le Roux, Jonathan and Watanabe, Shinji},
  title = {Deep clustering: Discriminative embeddings for segmentation and separation},
  booktitle = {Proc. ICASSP},
  pages = {31--35},
  doi = {10.1109/ICASSP.2016.7471631},
  year = {2016},
}"""
_CITATIONS = {"librimix": LIBRIMIX_CITATION, "wham": WHAM_CITATION, "wsj0-2mix": WSJ_MIX_CITATION}


@dataclass(frozen=True, order=True)
class MixtureDirectory:
    """One type of mixture of one split, such as wav8k/min/test/mix_clean."""

    path: Path
    first_name: str
    """The stem of one of its files."""

    @property
    def split(self) -> Path:
        return self.path.parent

    def list_source_directories(self) -> list[Path]:
        """Return s1, s2 and so on. mix_single holds only s1 and the noise."""
        directories = takewhile(Path.is_dir, (self.split / f"s{number}" for number in count(1)))
        if self.path.name == "mix_single":
            return [self.split / "s1"]
        # A missing directory is included, so that its files are reported.
        source_count = max(2, len(list(directories)), len(_parse_name(self.first_name)))
        return [self.split / f"s{number}" for number in range(1, source_count + 1)]

    def identify_family(self) -> str:
        """Return the name of the loader whose set has such file or split names."""
        if _LIBRIMIX_NAME.fullmatch(self.first_name):
            return "librimix"
        if _WSJ_NAME.fullmatch(self.first_name) or self.split.name.lower() in _WSJ_SPLITS:
            return "wsj0-2mix" if self.path.name == "mix" else "wham"
        return "premixed"

    def list_mixtures(self) -> Iterator[PremixedMixture]:
        """Yield a mixture for each name that the mixture directory or any source directory has."""
        source_directories = self.list_source_directories()
        relative_paths = {
            path.relative_to(directory)
            for directory in (self.path, *source_directories)
            if directory.is_dir()
            for path in audio_files(directory)
        }
        length_mode = self.split.parent.name if self.split.parent.name in ("min", "max") else None
        noise_directory = self.split / "noise"
        has_noise_files = self.path.name in _NOISY_MIXTURE_TYPES and noise_directory.is_dir()
        for relative_path in sorted(relative_paths):
            name = relative_path.with_suffix("").as_posix()
            identities = _parse_name(relative_path.stem)
            if len(identities) < len(source_directories):
                identities = [
                    (f"{self.split.name}-{source.name}", f"{self.split.name}/{source.name}/{name}")
                    for source in source_directories
                ]
            speakers, utterances = zip(*identities[: len(source_directories)], strict=True)
            yield PremixedMixture(
                name,
                tuple(directory / relative_path for directory in source_directories),
                speakers,
                mixture=self.path / relative_path,
                noise=noise_directory / relative_path if has_noise_files else None,
                length_mode=length_mode,
                utterances=utterances,
            )


@dataclass(frozen=True)
class PremixedTree:
    """Your own stored mixtures: mix/ beside s1/ and s2/, with equal file names."""

    name: ClassVar = "premixed"

    def recognises(self, path: Path) -> bool:
        directories = _find_mixture_directories(path) if path.is_dir() else []
        if not directories:
            return False
        return min(directories, key=_rank_for_testing).identify_family() == self.name

    def load(self, path: Path | None) -> Corpus:
        return self.load_premixed(path, PremixedOptions())

    def load_premixed(self, path: Path | None, options: PremixedOptions) -> Corpus:
        """Load the test split's mixtures, and the training split's sources as clips."""
        root = require_path(path, self.name)
        if options.mixture_metadata:
            raise InputError(
                f"{root} holds generated mixtures. Omit --mixture-metadata, or give the "
                "LibriSpeech directory as the corpus."
            )
        directories = _find_mixture_directories(root)
        test = _select_test_directory(root, directories, options)
        training = _select_training_directory(
            test, _find_mixture_directories(test.split.parent) if root == test.path else directories
        )
        mixtures = list(test.list_mixtures())
        clips = {
            utterance: Clip(source, speaker)
            for mixture in (training.list_mixtures() if training else mixtures)
            for utterance, source, speaker in zip(
                mixture.utterances, mixture.sources, mixture.speakers, strict=True
            )
        }
        speakers = {speaker for mixture in mixtures for speaker in mixture.speakers}
        sexes, _ = read_speakers_csv(root, speakers | {clip.speaker for clip in clips.values()})

        notes = [f"The test mixtures are those in {test.path}."]
        if training:
            notes.append(f"The training audio is the sources in {training.split}.")
        if unused_names := [
            directory.path.relative_to(root).as_posix()
            for directory in directories
            if directory not in (test, training)
        ]:
            notes.append(f"Not used: {format_names(unused_names)}. To use one, give its path.")
        if not _parse_name(test.first_name):
            notes.append("The file names identify no speakers: the splits are trusted to differ.")
        family = test.identify_family()
        family = self.name if family == "premixed" else family
        citations = [_CITATIONS.get(family, "")]
        if family == "librimix" and test.path.name in _NOISY_MIXTURE_TYPES:
            citations.append(WHAM_CITATION)
        name, published_set = _describe_set(family, test)
        return Corpus(
            name,
            list(clips.values()),
            sexes,
            citation="\n\n".join(citations),
            mixtures=mixtures,
            notes=notes,
            published=published_set,
            anonymous_speakers=not _parse_name(test.first_name),
        )


@dataclass(frozen=True)
class LibriMixTree(PremixedTree):
    """Your generated copy of Libri2Mix or Libri3Mix, clean or noisy."""

    name: ClassVar = "librimix"


@dataclass(frozen=True)
class WhamTree(PremixedTree):
    """Your generated copy of WHAM!, clean or noisy."""

    name: ClassVar = "wham"


@dataclass(frozen=True)
class WsjMixTree(PremixedTree):
    """Your generated copy of wsj0-2mix or wsj0-3mix."""

    name: ClassVar = "wsj0-2mix"


def _parse_name(stem: str) -> list[tuple[str, str]]:
    """Return each source's (speaker, utterance ID), or [] for an unknown naming scheme."""
    if _LIBRIMIX_NAME.fullmatch(stem):
        return [(utterance.partition("-")[0], utterance) for utterance in stem.split("_")]
    if _WSJ_NAME.fullmatch(stem):
        return [(utterance[:3], utterance) for utterance in stem.split("_")[::2]]
    return []


def _find_mixture_directories(root: Path) -> list[MixtureDirectory]:
    """Return those at or below `root` that have s1/ beside them, except vqbench's own output."""
    candidates = []
    if root.name in MIXTURE_TYPES and (root.parent / "s1").is_dir():
        candidates.append(root)
    for listing in walk_directories(root):
        names = {subdirectory.name for subdirectory in listing.subdirectories}
        mixture_types = names.intersection(MIXTURE_TYPES) if "s1" in names else set()
        candidates += [listing.path / mixture_type for mixture_type in mixture_types]
        if mixture_types or len(listing.path.parts) >= len(root.parts) + _MAX_DEPTH:
            listing.subdirectories.clear()
    directories = []
    for candidate in sorted(candidates):
        paths = (path for listing in walk_directories(candidate) for path in listing.audio_files)
        if (first_path := next(paths, None)) and not is_generated_file(first_path, root):
            directories.append(MixtureDirectory(candidate, first_path.stem))
    return directories


def _select_test_directory(
    root: Path, directories: Sequence[MixtureDirectory], options: PremixedOptions
) -> MixtureDirectory:
    if not directories:
        raise InputError(
            f"{root} holds no stored mixtures. Expected the directories s1 and s2 beside one of "
            f"{', '.join(MIXTURE_TYPES)}."
        )
    if options.length_mode:
        directories = [d for d in directories if d.split.parent.name == options.length_mode]
        if not directories:
            raise InputError(
                f"--length-mode {options.length_mode}: {root} has no mixtures in a directory "
                f"{options.length_mode}/<split>. Stored mixtures keep their length."
            )
    rate_directory = f"wav{(options.rate or 8000) // 1000}k"
    return min(directories, key=lambda directory: _rank_for_testing(directory, rate_directory))


def _rank_for_testing(
    directory: MixtureDirectory, rate_directory: str = "wav8k"
) -> tuple[int | Path, ...]:
    """Prefer a test split, then two speakers, the requested rate, 'min' and clean mixtures."""
    return (
        _get_rank(directory.split.name.lower(), TEST_SPLITS),
        (directory.split / "s3").is_dir(),
        rate_directory not in directory.split.parts[-3:],
        directory.split.parent.name != "min",
        _get_rank(directory.path.name, MIXTURE_TYPES),
        directory.path,
    )


def _select_training_directory(
    test: MixtureDirectory, directories: Sequence[MixtureDirectory]
) -> MixtureDirectory | None:
    candidates = [
        directory
        for directory in directories
        if directory.split.parent == test.split.parent
        and directory.split != test.split
        and directory.split.name.lower() in TRAINING_SPLITS
    ]
    return min(
        candidates,
        key=lambda directory: (
            _get_rank(directory.split.name.lower(), TRAINING_SPLITS),
            _get_rank(directory.path.name, MIXTURE_TYPES),
        ),
        default=None,
    )


def _get_rank(name: str, precedence: Sequence[str]) -> int:
    return precedence.index(name) if name in precedence else len(precedence)


def _describe_set(family: str, test: MixtureDirectory) -> tuple[str, PublishedSet | None]:
    """Return the corpus's name, and the published set that its mixtures belong to, if any."""
    source_count = max(len(test.list_source_directories()), len(_parse_name(test.first_name)))
    if family == "librimix":
        name, title = family, f"Libri{source_count}Mix"
    elif family == "wham":
        name, title = family, "WHAM!"
    elif family == "wsj0-2mix":
        name = title = f"wsj0-{source_count}mix"
    else:
        return test.split.name, None
    if (split := test.split.name.lower()) not in PUBLISHED_MIXTURE_COUNTS:
        return name, None
    mixture_type = "" if test.path.name == "mix" else f" ({test.path.name})"
    return name, PublishedSet(f"{title} {split}{mixture_type}", PUBLISHED_MIXTURE_COUNTS[split])
