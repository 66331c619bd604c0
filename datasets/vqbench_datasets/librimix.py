"""The published Libri2Mix and Libri3Mix test sets, rendered from LibriSpeech and their metadata."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from vqbench import Corpus, InputError, PremixedOptions
from vqbench_datasets.download import RemoteFile, fetch_corpus
from vqbench_datasets.librispeech import LibriSpeech
from vqbench_datasets.premixed import LibriMixTree

_METADATA_URL = "https://raw.githubusercontent.com/JorisCos/LibriMix/b898ca375c03/metadata"


@dataclass(frozen=True)
class Libri2Mix:
    """The 3,000 test mixtures of Libri2Mix. By name alone, 347 MB is downloaded."""

    name: ClassVar = "libri2mix"
    speech_file: ClassVar = RemoteFile(
        "https://www.openslr.org/resources/12/test-clean.tar.gz",
        "sha256:39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    )
    metadata_file: ClassVar = RemoteFile(
        f"{_METADATA_URL}/Libri2Mix/libri2mix_test-clean.csv",
        "sha256:e3d4dc64a03fbbb00ba807a821df2994dbc0c3a9c6fe6a176cfa14949bd8624e",
    )

    def load(self, path: Path | None) -> Corpus:
        return self.load_premixed(path, PremixedOptions())

    def load_premixed(self, path: Path | None, options: PremixedOptions) -> Corpus:
        """Load the set. `path` is a copy of LibriSpeech, which replaces the download of speech."""
        if options.mixture_metadata:
            raise InputError(
                f"'{self.name}' has its own metadata. With --mixture-metadata, give the "
                "LibriSpeech directory as the corpus."
            )
        if path and LibriMixTree().recognises(path):
            raise InputError(f"{path} holds generated mixtures. Give it without '{self.name}:'.")
        metadata_directory = fetch_corpus(self.name, [self.metadata_file], f"{self.name}-metadata")
        root = path or fetch_corpus(self.name, [self.speech_file], "librispeech-test-clean")
        # Other subsets of a user's copy would change the training data, and take hours to scan.
        subsets = (root / "test-clean", root / "LibriSpeech" / "test-clean")
        corpus = LibriSpeech().load_premixed(
            next((subset for subset in subsets if subset.is_dir()), root),
            replace(options, mixture_metadata=metadata_directory / self.metadata_file.name),
        )
        return replace(corpus, name=self.name)


@dataclass(frozen=True)
class Libri3Mix(Libri2Mix):
    """The 3,000 test mixtures of Libri3Mix. By name alone, 347 MB is downloaded."""

    name: ClassVar = "libri3mix"
    metadata_file: ClassVar = RemoteFile(
        f"{_METADATA_URL}/Libri3Mix/libri3mix_test-clean.csv",
        "sha256:83c7e053c6741b2d6268a4b03ca8344c5a23c51ea5560450baeed574fd59cbb8",
    )
