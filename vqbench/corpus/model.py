"""The types that a corpus loader returns.

A loader only lists files. The core decodes, validates, deduplicates and splits them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

LENGTH_MODES = ("min", "max")


@dataclass(frozen=True)
class Clip:
    """One speaker's recording, or the part of it from `start` to `end` seconds."""

    path: Path
    speaker: str
    start: float = 0.0
    end: float | None = None
    split: str | None = None
    """"train" or "test", if the corpus prescribes the split."""
    sentence: str | None = None
    """An identifier of the text, if speakers read the same ones. A mixture never repeats one."""
    session: str | None = None
    """The recording session, which `--split sessions` holds out as a unit."""
    text: str | None = None
    """The transcript, for the word error rate."""
    channel: int | None = None
    """The channel to read, counted from 1. None requires that all channels hold one signal."""

    def __post_init__(self) -> None:
        if self.split not in ("train", "test", None):
            raise ValueError(f"Clip.split must be 'train', 'test' or None, not {self.split!r}")


@dataclass(frozen=True)
class PremixedMixture:
    """A mixture that the corpus defines: stored files, or a row of a LibriMix metadata file.

    Without `gains`, the sources are aligned files at their level in the mixture. With `gains`,
    they are the original utterances, which are scaled, resampled and cut or padded on demand.
    """

    name: str
    sources: tuple[Path, ...]
    speakers: tuple[str, ...]
    mixture: Path | None = None
    """The stored mixture. None means the sum of the sources and the noise."""
    noise: Path | None = None
    """The noise in the mixture. Its first channel is read."""
    noise_gain: float = 1.0
    gains: tuple[float, ...] | None = None
    """The linear gain of each source."""
    length_mode: str | None = None
    """"min" cuts all sources to the shortest, and "max" pads them to the longest."""
    utterances: tuple[str, ...] = ()
    """An identifier of each source's utterance, equal in all mixtures that contain it."""
    texts: tuple[str | None, ...] = ()
    """The transcript of each source's complete utterance."""

    def __post_init__(self) -> None:
        source_count = len(self.sources)
        optional_fields = (self.gains, self.utterances, self.texts)
        if len(self.speakers) != source_count or any(
            values and len(values) != source_count for values in optional_fields
        ):
            raise ValueError(
                f"Mixture '{self.name}' has {source_count} sources: speakers, gains, utterances "
                "and texts must each have one entry for each source"
            )
        if self.length_mode not in (*LENGTH_MODES, None):
            raise ValueError(f"length_mode must be 'min', 'max' or None, not {self.length_mode!r}")


@dataclass(frozen=True)
class PublishedSet:
    """The published test set that a corpus's mixtures belong to."""

    name: str
    """As papers write it, such as "Libri2Mix test"."""
    mixture_count: int | None = None
    """The size of the complete set. Reports call any smaller number of mixtures a subset."""


@dataclass(frozen=True)
class Corpus:
    """A list of recordings, and what is known of their speakers."""

    name: str
    clips: Sequence[Clip]
    sexes: Mapping[str, str | None] = field(default_factory=dict)
    """"F" or "M" for each speaker whose sex is known."""
    synthesised: bool = False
    credit: str = ""
    citation: str = ""
    """BibTeX."""
    mixtures: Sequence[PremixedMixture] = ()
    """If not empty, these are the test set, and `clips` are only used for training."""
    problems: Sequence[str] = ()
    """Entries that cannot be used. Like bad files, they stop a run unless it has `--skip-bad`."""
    notes: Sequence[str] = ()
    """Messages for the user that do not stop a run."""
    published: PublishedSet | None = None
    anonymous_speakers: bool = False
    """True if the speaker names of `mixtures` are placeholders, which identify no one."""


@dataclass(frozen=True)
class PremixedOptions:
    """The flags that select among a loader's premixed sets. None means not given."""

    mixture_metadata: Path | None = None
    length_mode: str | None = None
    noise: Path | None = None
    rate: int | None = None


class CorpusLoader(Protocol):
    """A corpus or a directory layout, registered in `vqbench_corpora`.

    A loader with the attribute `last_resort = True` is chosen for a path only if no other loader
    recognises that path.
    """

    def load(self, path: Path | None) -> Corpus:
        """List the corpus at `path`, which is None if the user gave only the loader's name."""


@runtime_checkable
class RecognisesPaths(Protocol):
    """A loader that a path alone can select."""

    def recognises(self, path: Path) -> bool:
        """Return whether `path` has this loader's layout."""


@runtime_checkable
class PremixedLoader(Protocol):
    """A loader that accepts `--mixture-metadata` or `--length-mode`."""

    def load_premixed(self, path: Path | None, options: PremixedOptions) -> Corpus:
        """List the corpus at `path`. This is called in place of `load`."""
