"""The audio of an experiment, divided into what models may train on and what is tested."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vqbench.corpus.audio_metadata import AudioFile
from vqbench.corpus.inventory import Inventory
from vqbench.corpus.spans import AudioSpan
from vqbench.corpus.speaker_groups import SpeakerGroup
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.split import TrainTestSplit
from vqbench.corpus.utterance import Utterance


@dataclass(frozen=True)
class SplitAudio:
    """The split of each speaker of a corpus, or of each noise."""

    inventory: Inventory
    splits: dict[str, TrainTestSplit]
    folds: Mapping[str, Mapping[Path, int]] = field(default_factory=dict)
    """For each source of a premixed set, the cross-validation fold of each of its tested files.

    Those files are in the training split, and a model leaves out the fold of the file it is
    tested on.
    """

    def get_fold(self, name: str, path: Path) -> int | None:
        """Return the fold in which source `name` is tested on the file `path`, if there is one."""
        return self.folds.get(name, {}).get(path)

    def list_folds(self, name: str) -> list[int]:
        """Return the folds of source `name`, sorted."""
        return sorted(set(self.folds.get(name, {}).values()))

    def list_training(self, name: str, fold: int | None = None) -> list[Utterance]:
        """Return the training utterances of source `name` that are not in `fold`."""
        utterances = self.splits[name].train if name in self.splits else []
        return [u for u in utterances if fold is None or self.get_fold(name, u.span.path) != fold]

    def is_trainable(self, name: str) -> bool:
        """Return whether source `name` has training audio, whichever fold is left out."""
        folds: list[int | None] = [*self.list_folds(name)] or [None]
        return all(self.list_training(name, fold) for fold in folds)

    def serialise_spans(self, spans: Iterable[AudioSpan]) -> list[dict[str, Any]]:
        """Return each span's relative path, and its start and end in seconds."""
        return [
            {
                "path": self.inventory.format_path(span.path),
                "start": span.start / span.rate,
                "end": span.stop / span.rate,
            }
            for span in spans
        ]

    def serialise_splits(self) -> dict[str, Any]:
        """Return each source's relative paths. A part of a file is `path#t=start,end`."""
        return {
            name: {
                "train": sorted(self._format_span(utterance.span) for utterance in split.train),
                "test": sorted(self._format_span(utterance.span) for utterance in split.test),
            }
            for name, split in self.splits.items()
        }

    def _format_span(self, span: AudioSpan) -> str:
        path = self.inventory.format_path(span.path)
        metadata = self.inventory.metadata[AudioFile(span.path, span.channel)]
        if span.sample_count == metadata.sample_count:
            return path
        return f"{path}#t={span.start / span.rate:.3f},{span.stop / span.rate:.3f}"


@dataclass(frozen=True)
class Partition:
    """The split speech and noise, and the test mixtures."""

    speech: SplitAudio
    noise: SplitAudio | None
    groups: list[SpeakerGroup]
    mixtures: list[MixtureSpec]
    fingerprint: str
    """A digest of the speech corpus."""
    notes: list[str] = field(default_factory=list)

    @property
    def parts(self) -> list[SplitAudio]:
        """The speech, and then the noise if there is any."""
        return [self.speech, self.noise] if self.noise else [self.speech]

    def get_tested_speakers(self) -> set[str]:
        """Return the speakers of all groups."""
        return {speaker for group in self.groups for speaker in group}

    def get_part(self, mixture: MixtureSpec, source_index: int) -> SplitAudio:
        """Return the audio that source `source_index` of `mixture` belongs to."""
        return self.speech if source_index < len(mixture.speakers) else self.parts[-1]
