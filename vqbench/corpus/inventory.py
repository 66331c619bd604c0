"""The usable audio of a corpus, with each recording once, and a list of what is unusable."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vqbench.corpus.audio_metadata import AudioFile, AudioMetadata, scan_files
from vqbench.corpus.deduplication import Duplicate, remove_duplicates
from vqbench.corpus.model import Clip, Corpus
from vqbench.corpus.utterance import Utterance
from vqbench.errors import InputError
from vqbench.files import compute_digest

# Annotations are rounded. Kaldi accepts a segment that ends this far past its recording.
_MAX_OVERSHOOT_SECONDS = 0.5


@dataclass
class Inventory:
    """The decoded and deduplicated content of a corpus."""

    root: Path
    """The deepest directory that contains all the files."""
    metadata: Mapping[AudioFile, AudioMetadata]
    problems: list[str]
    notes: list[str]
    speakers: dict[str, list[Utterance]] = field(default_factory=dict)
    duplicates: list[Duplicate] = field(default_factory=list)

    def add_clips(
        self, clips: Iterable[Clip], reserved: Sequence[Utterance] = (), *, use_cache: bool = True
    ) -> None:
        """Fill `speakers` from scanned `clips`, without any audio that `reserved` contains."""
        utterances = [u for clip in clips if (u := self._create_utterance(clip)) is not None]
        distinct, self.duplicates = remove_duplicates(utterances, reserved, use_cache=use_cache)
        speakers = defaultdict(list)
        for utterance in distinct:
            if utterance.frame_energy_db.any():
                speakers[utterance.clip.speaker].append(utterance)
        self.speakers = dict(sorted(speakers.items()))

    def list_utterances(self) -> list[Utterance]:
        """Return the utterances of all speakers."""
        return [utterance for utterances in self.speakers.values() for utterance in utterances]

    def format_path(self, path: Path) -> str:
        """Return `path` relative to `root`, or only its name if it is elsewhere."""
        depth = len(self.root.parts)
        return "/".join(path.parts[depth:]) if path.parts[:depth] == self.root.parts else path.name

    def describe_duplicates(self) -> list[str]:
        """Return one line for each file that repeats audio, and each file that it repeats."""
        lines = (
            f"{self.format_path(copy.path)} repeats audio of "
            + ("itself" if copy == original else self.format_path(original.path))
            for copy, original in self.duplicates
        )
        return list(dict.fromkeys(lines))

    def compute_fingerprint(self, mixture_keys: Sequence[object] = ()) -> str:
        """Return a digest of all that determines the split, but not of the directory's location."""
        clips = [
            (u.clip.speaker, u.clip.path.stem, u.span.content_key, u.clip.split, u.clip.sentence)
            for u in self.list_utterances()
        ]
        return compute_digest(clips, mixture_keys)

    def _create_utterance(self, clip: Clip) -> Utterance | None:
        metadata = self.metadata[AudioFile(clip.path, clip.channel)]
        if metadata.error:
            return None
        seconds = metadata.sample_count / metadata.rate
        end = seconds if clip.end is None else clip.end
        if not 0 <= clip.start < min(end, seconds) or not end <= seconds + _MAX_OVERSHOOT_SECONDS:
            cause = f"has no segment from {clip.start:g} to {end:g} s: it is {seconds:.2f} s long."
        else:
            utterance = Utterance.from_clip(clip, metadata)
            if utterance.span.sample_count and utterance.frame_energy_db.any():
                return utterance
            cause = f"is silent from {clip.start:g} to {end:g} s."
        self.problems.append(f"{self.format_path(clip.path)}: {cause}")
        return None


def scan_corpus(
    corpus: Corpus, extra_files: Collection[AudioFile] = (), *, use_cache: bool = True
) -> Inventory:
    """Decode the clips' files and `extra_files`. The result has no speakers until `add_clips`."""
    files = [*(AudioFile(clip.path, clip.channel) for clip in corpus.clips), *extra_files]
    root = Path(os.path.commonpath({file.path.parent for file in files} or ["."]))
    metadata = scan_files(files, use_cache=use_cache)
    inventory = Inventory(root, metadata, list(corpus.problems), list(corpus.notes))
    inventory.problems += [
        f"{inventory.format_path(file.path)}: {entry.error}"
        for file, entry in metadata.items()
        if entry.error
    ]
    return inventory


def create_inventory(
    corpus: Corpus, reserved: Sequence[Utterance] = (), *, use_cache: bool = True
) -> Inventory:
    """Decode and deduplicate the clips of a validated corpus. `reserved` audio is removed too."""
    inventory = scan_corpus(corpus, use_cache=use_cache)
    inventory.add_clips(corpus.clips, reserved, use_cache=use_cache)
    return inventory


def require_no_problems(name: str, problems: Sequence[str], skip_bad: bool) -> None:
    """Raise an InputError that lists `problems`, unless there are none or `skip_bad` is set."""
    if problems and not skip_bad:
        listing = "".join(f"\n  {problem}" for problem in problems)
        raise InputError(f"Bad files in {name}. Fix them, or go on with --skip-bad:{listing}")
