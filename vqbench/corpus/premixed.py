"""Partitioning a corpus that defines its own mixtures: as published, or cropped and remixed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vqbench.corpus.audio_metadata import AudioFile
from vqbench.corpus.folds import create_cross_validation
from vqbench.corpus.inventory import Inventory, require_no_problems, scan_corpus
from vqbench.corpus.model import Clip, Corpus, PremixedMixture
from vqbench.corpus.partition import Partition
from vqbench.corpus.segments import detect_speech
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.spans import AudioSpan, truncate_spans
from vqbench.corpus.speaker_groups import SpeakerGroup, count_default_groups, validate_groups
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.utterance import Utterance
from vqbench.errors import InputError
from vqbench.files import derive_seed, sanitise_filename

NOISE_NAME = "noise"


@dataclass(frozen=True)
class PremixedSet:
    """The scanned files of a corpus with premixed mixtures."""

    corpus: Corpus
    inventory: Inventory
    channel: int | None
    mixtures: list[PremixedMixture]
    """Those whose files are all usable."""

    @classmethod
    def scan(cls, corpus: Corpus, channel: int | None) -> "PremixedSet":
        """Decode every file of a validated corpus. Unusable ones become `inventory.problems`."""
        files = {mixture.name: _list_files(mixture, channel) for mixture in corpus.mixtures}
        inventory = scan_corpus(corpus, [file for group in files.values() for file in group])
        usable = []
        for mixture in corpus.mixtures:
            entries = [inventory.metadata[file] for file in files[mixture.name]]
            if any(entry.error for entry in entries):
                continue
            lengths = {(entry.sample_count, entry.rate) for entry in entries}
            if mixture.gains is None and len(lengths) > 1:
                problem = f"{mixture.name}: the files of this mixture differ in length or rate."
                inventory.problems.append(problem)
            else:
                usable.append(mixture)
        return cls(corpus, inventory, channel, usable)

    def get_span(self, path: Path, channel: int | None) -> AudioSpan:
        """Return the span of a complete file."""
        file = AudioFile(path, channel)
        return self.inventory.metadata[file].create_span(file)

    def compute_fingerprint(self) -> str:
        """Return a digest of the training audio and of all usable mixtures."""
        keys = []
        for mixture in self.mixtures:
            digests = [self.get_span(*file).digest for file in _list_files(mixture, self.channel)]
            levels = mixture.gains, mixture.noise_gain, mixture.length_mode
            keys.append((mixture.name, mixture.speakers, digests, levels))
        return self.inventory.compute_fingerprint(sorted(keys, key=lambda key: key[0]))

    def create_published_spec(self, mixture: PremixedMixture, rate: int) -> MixtureSpec:
        """Return `mixture` complete and at its own levels, at `rate` Hz."""
        spans = [self.get_span(path, self.channel) for path in mixture.sources]
        lengths = [-(-span.sample_count * rate // span.rate) for span in spans]
        is_padded = mixture.length_mode == "max"
        gains = mixture.gains or (1.0,) * len(spans)
        if mixture.noise:
            spans.append(self.get_span(mixture.noise, 1))
            gains = (*gains, mixture.noise_gain)
        return MixtureSpec(
            mixture.name,
            mixture.speakers,
            tuple((span,) for span in spans),
            max(lengths) if is_padded else min(lengths),
            rate,
            noise=NOISE_NAME if mixture.noise else None,
            transcripts=mixture.texts if is_padded else (),
            gains=gains,
            stored_mixture=self.get_span(mixture.mixture, self.channel)
            if mixture.mixture
            else None,
        )

    def create_cropped_spec(
        self, mixture: PremixedMixture, settings: DesignSettings
    ) -> MixtureSpec:
        """Return the window of `mixture` in which its least active speaker is most active."""
        sources = []
        for path in mixture.sources:
            clip = Clip(path, "", channel=self.channel)
            sources.append(
                Utterance.from_clip(clip, self.inventory.metadata[AudioFile(path, self.channel)])
            )
        first = sources[0]
        frame_count = min(len(source.frame_energy_db) for source in sources)
        window = int(settings.max_seconds * first.span.rate / first.metadata.hop_length) + 2
        window = min(frame_count, window)
        activities = [
            np.convolve(detect_speech(source)[:frame_count], np.ones(window), "valid")
            for source in sources
        ]
        start = int(np.argmax(np.min(activities, axis=0)))
        spans = [source.slice_frames(start, start + window).span for source in sources]
        seconds = min(settings.max_seconds, *(span.seconds for span in spans))
        return MixtureSpec(
            sanitise_filename(mixture.name),
            mixture.speakers,
            tuple(truncate_spans([span], seconds) for span in spans),
            round(seconds * settings.rate),
            settings.rate,
        )


def partition_premixed(corpus: Corpus, settings: DesignSettings) -> Partition:
    """Select the mixtures of a validated corpus, and assign their utterances to folds.

    Raises:
        InputError: A file is bad, or `settings` contradicts the set.
    """
    _validate_request(corpus, settings)
    premixed = PremixedSet.scan(corpus, settings.channel)
    require_no_problems(corpus.name, premixed.inventory.problems, settings.skip_bad)
    if not premixed.mixtures:
        raise InputError(f"None of the premixed mixtures of {corpus.name} can be read.")
    groups, selected = _select_mixtures(premixed, settings)
    notes = []
    if settings.remix:
        specs = [premixed.create_cropped_spec(mixture, settings) for mixture in selected]
        notes.append(
            f"The mixtures are cropped and remixed from the clean sources of {corpus.name}. To "
            "score the set as published, omit --mixtures, --ssr and --max-seconds."
        )
    else:
        specs = [premixed.create_published_spec(mixture, settings.rate) for mixture in selected]
        if len(specs) < len(corpus.mixtures):
            notes.append(f"This is a subset: {len(specs)} of {len(corpus.mixtures)} mixtures.")
        stored_rates = {spec.stored_mixture.rate for spec in specs if spec.stored_mixture}
        if other_rates := stored_rates - {settings.rate}:
            notes.append(
                f"The mixtures are stored at {max(other_rates)} Hz, and resampled to "
                f"{settings.rate} Hz. To score them as stored, give --rate {max(other_rates)}."
            )

    speech = create_cross_validation(
        premixed.inventory, _group_source_files(premixed, selected), corpus.clips, settings
    )
    noise = None
    if noise_paths := [spec.sources[-1][0].path for spec in specs if spec.noise]:
        inventory = Inventory(premixed.inventory.root, premixed.inventory.metadata, [], [])
        versions = [[Clip(path, NOISE_NAME, channel=1)] for path in dict.fromkeys(noise_paths)]
        noise = create_cross_validation(inventory, versions, [], replace(settings, split="files"))
    return Partition(speech, noise, groups, specs, premixed.compute_fingerprint(), notes)


def _list_files(mixture: PremixedMixture, channel: int | None) -> list[AudioFile]:
    files = [AudioFile(path, channel) for path in (*mixture.sources, mixture.mixture) if path]
    return [*files, AudioFile(mixture.noise, 1)] if mixture.noise else files


def _validate_request(corpus: Corpus, settings: DesignSettings) -> None:
    first = corpus.mixtures[0]
    layouts = {(len(mixture.sources), bool(mixture.noise)) for mixture in corpus.mixtures}
    if len(layouts) > 1:
        raise InputError(f"The mixtures of {corpus.name} differ in their number of sources.")
    if settings.num_speakers not in (None, len(first.sources)):
        raise InputError(
            f"--num-speakers {settings.num_speakers} does not fit {corpus.name}, whose premixed "
            f"mixtures have {len(first.sources)} speakers."
        )
    uses_noise_flag = first.noise is not None and first.gains is not None and not settings.remix
    if settings.noise is not None and not uses_noise_flag:
        raise InputError(
            f"{corpus.name} has premixed mixtures, so --noise applies only to the noise files "
            "that a metadata file names, and not with --mixtures, --ssr or --max-seconds."
        )
    if settings.remix and len(first.sources) == 1:
        raise InputError(
            f"{corpus.name} has one speaker in each mixture, so it cannot be remixed. Omit "
            "--mixtures, --ssr and --max-seconds."
        )


def _select_mixtures(
    premixed: PremixedSet, settings: DesignSettings
) -> tuple[list[SpeakerGroup], list[PremixedMixture]]:
    by_group = _group_by_speakers(
        sorted(premixed.mixtures, key=lambda m: derive_seed(settings.seed, "ready", m.name))
    )
    speakers = {speaker for group in by_group for speaker in group}
    group_size = len(premixed.mixtures[0].speakers)
    requested = validate_groups(settings.pairs, speakers, (group_size,))
    for group in requested:
        if frozenset(group) not in by_group:
            raise InputError(f"The corpus has no premixed mixture of {' and '.join(group)}.")
    groups = list({frozenset(group): group for group in requested}.values())
    if not settings.remix:
        keys = set(map(frozenset, groups)) or set(by_group)
        selected = [mixture for mixture in premixed.mixtures if frozenset(mixture.speakers) in keys]
        return groups or [m[0].speakers for m in _group_by_speakers(selected).values()], selected
    if not groups:
        for mixtures in sorted(by_group.values(), key=len, reverse=True):
            if all(set(group).isdisjoint(mixtures[0].speakers) for group in groups):
                groups.append(mixtures[0].speakers)
        speakers.update(clip.speaker for clip in premixed.corpus.clips)
        groups = groups[: count_default_groups(len(speakers), group_size)]
    return groups, [m for group in groups for m in by_group[frozenset(group)][: settings.mixtures]]


def _group_by_speakers(
    mixtures: Iterable[PremixedMixture],
) -> Mapping[frozenset[str], list[PremixedMixture]]:
    groups = defaultdict(list)
    for mixture in mixtures:
        groups[frozenset(mixture.speakers)].append(mixture)
    return groups


def _group_source_files(
    premixed: PremixedSet, selected: Sequence[PremixedMixture]
) -> list[list[Clip]]:
    """Return, for each utterance of the `selected` mixtures, all the files that contain it."""
    sessions = {clip.path: clip.session for clip in premixed.corpus.clips}
    selected_names = {mixture.name for mixture in selected}
    versions: dict[object, dict[Path, Clip]] = defaultdict(dict)
    tested_keys = []
    for mixture in premixed.mixtures:
        for index, (path, speaker) in enumerate(
            zip(mixture.sources, mixture.speakers, strict=True)
        ):
            key = speaker, mixture.utterances[index] if mixture.utterances else path
            versions[key][path] = Clip(
                path, speaker, session=sessions.get(path), channel=premixed.channel
            )
            if mixture.name in selected_names:
                tested_keys.append(key)
    return [list(versions[key].values()) for key in dict.fromkeys(tested_keys)]
