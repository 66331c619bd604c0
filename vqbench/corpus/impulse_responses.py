"""Directories of measured room impulse responses, for `--rir`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vqbench.corpus.audio_metadata import AudioFile, scan_files
from vqbench.corpus.generated_files import list_recordings
from vqbench.corpus.model import Corpus
from vqbench.corpus.spans import AudioSpan
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError
from vqbench.files import compute_digest, derive_seed


@dataclass
class ImpulseResponses:
    """The distinct impulse responses for each value of `Condition.rir`."""

    spans: dict[str, list[AudioSpan]] = field(default_factory=dict)
    paths: set[Path] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def scan(cls, directories: Mapping[str, Path], speaker_count: int) -> "ImpulseResponses":
        """Read the first channel of every file in `directories`.

        Raises:
            InputError: A directory is missing, or has fewer responses than `speaker_count`.
        """
        responses = cls()
        for name, directory in directories.items():
            root = Path(directory).expanduser().absolute()
            if not root.is_dir():
                raise InputError(f"--rir {directory} is not a directory.")
            paths, _ = list_recordings(root)
            responses.paths.update(paths)
            distinct = {}
            for file, metadata in scan_files(AudioFile(path, 1) for path in paths).items():
                if metadata.error:
                    responses.problems.append(
                        f"{file.path.relative_to(root.parent)}: {metadata.error}"
                    )
                else:
                    distinct[metadata.digest] = metadata.create_span(file)
            if len(distinct) < speaker_count:
                causes = "".join(f"\n  {problem}" for problem in responses.problems)
                raise InputError(
                    f"--rir {directory} has {len(distinct)} usable, distinct impulse responses, "
                    f"and each of the {speaker_count} speakers needs their own.{causes}"
                )
            responses.spans[name] = [distinct[digest] for digest in sorted(distinct)]
        return responses

    def exclude_from(self, corpus: Corpus) -> Corpus:
        """Return `corpus` without the impulse responses, whose directory may lie inside it."""
        clips = [clip for clip in corpus.clips if clip.path not in self.paths]
        if not (excluded_count := len(corpus.clips) - len(clips)):
            return corpus
        note = f"Left out of {corpus.name}, as impulse responses: {excluded_count} files."
        return replace(corpus, clips=clips, notes=[*corpus.notes, note])

    def assign(self, mixtures: Sequence[MixtureSpec], seed: int) -> list[MixtureSpec]:
        """Return `mixtures` with a different response for each speaker, from each directory."""
        assigned = []
        for mixture in mixtures:
            selections = []
            for name, spans in self.spans.items():
                generator = np.random.default_rng(derive_seed(seed, "rir", mixture.id))
                indices = generator.choice(len(spans), len(mixture.speakers), replace=False)
                selections.append((name, tuple(spans[index] for index in indices)))
            assigned.append(replace(mixture, impulse_responses=tuple(selections)))
        return assigned

    def compute_fingerprints(self) -> dict[str, str]:
        """Return a digest of each directory's audio."""
        return {
            name: compute_digest([span.digest for span in spans])
            for name, spans in self.spans.items()
        }
