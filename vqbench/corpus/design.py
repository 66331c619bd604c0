"""The design of an experiment: its mixtures, and the training audio of each model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from vqbench.conditions import Condition
from vqbench.corpus.acoustics import validate_rt60
from vqbench.corpus.background import Background, load_train_corpus, select_untested_speakers
from vqbench.corpus.holdout import partition_clips, partition_training_split
from vqbench.corpus.impulse_responses import ImpulseResponses
from vqbench.corpus.inventory import Inventory, require_no_problems
from vqbench.corpus.model import Corpus
from vqbench.corpus.partition import Partition, SplitAudio
from vqbench.corpus.premixed import partition_premixed
from vqbench.corpus.serialisation import serialise_design, serialise_protocol
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.speaker_groups import SpeakerGroup
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.split import get_duration
from vqbench.corpus.training import TrainingSpec, select_training_spans
from vqbench.corpus.utterance import Utterance
from vqbench.corpus.validation import validate_corpus
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.files import derive_seed

SCENARIOS = ("dependent", "closed-set", "target-dependent", "independent")
POOLED_BACKGROUND_NAME = "other speakers"
MAX_BACKGROUND_MODELS = 32
_MAX_LISTED_SPEAKERS = 10


@dataclass(frozen=True, repr=False)
class Design:
    """The result of `design`. A `train_minutes` of None means the settings' maximum."""

    corpus: Corpus
    settings: DesignSettings
    partition: Partition
    background: Background
    responses: ImpulseResponses
    _training_specs: dict[tuple[object, ...], TrainingSpec] = field(default_factory=dict)

    @property
    def pairs(self) -> list[SpeakerGroup]:
        return self.partition.groups

    @cached_property
    def mixtures(self) -> list[MixtureSpec]:
        return self.responses.assign(self.partition.mixtures, self.settings.seed)

    @property
    def speaker_count(self) -> int:
        return len(self.mixtures[0].speakers)

    @property
    def has_noise(self) -> bool:
        return self.partition.noise is not None

    @property
    def as_published(self) -> bool:
        """Whether the mixtures are a premixed set's own, complete and at their own levels."""
        return self.mixtures[0].as_published

    @property
    def is_cropped(self) -> bool:
        """Whether a mixture may lack part of an utterance."""
        if self.as_published:
            return self.corpus.mixtures[0].length_mode != "max"
        return not self.mixtures[0].transcripts

    @property
    def has_transcripts(self) -> bool:
        """Whether the corpus has any, even if the mixtures are cropped."""
        if self.corpus.mixtures:
            return any(any(mixture.texts) for mixture in self.corpus.mixtures)
        return any(clip.text for clip in self.corpus.clips)

    @cached_property
    def protocol(self) -> dict[str, Any]:
        """The values that must be equal for two runs' results to be merged."""
        return serialise_protocol(self.corpus, self.settings, self.partition, self.background)

    @property
    def scenarios(self) -> list[str]:
        """The scenarios that have training audio."""
        return [scenario for scenario in SCENARIOS if not self._scenario_errors[scenario]]

    @property
    def skipped(self) -> list[str]:
        """One line for each bad file or entry."""
        problems = [problem for inventory in self._inventories for problem in inventory.problems]
        return problems + self.responses.problems

    @property
    def notes(self) -> list[str]:
        """Messages to show before the run."""
        notes = [note for inventory in self._inventories for note in inventory.notes]
        notes += [*self.partition.notes, *self.background.notes]
        if self.skipped:
            notes.append(f"Bad files skipped: {len(self.skipped)}. The manifest lists them.")
        if copies := {d.copy for inventory in self._inventories for d in inventory.duplicates}:
            notes.append(f"Clips that repeat other audio, which is used only once: {len(copies)}.")
        metadata, rate = self.partition.speech.inventory.metadata, self.settings.rate
        if (lowest := min(entry.rate for entry in metadata.values() if entry.rate)) < rate:
            notes.append(f"Audio recorded at {lowest} Hz is upsampled to {rate} Hz.")
        return notes

    def record(self) -> dict[str, Any]:
        """Return the manifest's entries on the corpus, the split and the mixtures, as JSON."""
        entries = serialise_design(self.corpus, self.settings, self.partition, self.background)
        entries["corpus"]["skipped"] = self.skipped
        entries["corpus"]["duplicates"] = [
            line for inventory in self._inventories for line in inventory.describe_duplicates()
        ]
        if self.responses.spans:
            entries["facts"]["impulse_responses"] = self.responses.compute_fingerprints()
        return entries

    def get_default_scenario(self, trains: bool = True) -> str:
        """Return the scenario of a run that names none. `trains` is whether any method does.

        Raises:
            InputError: `trains` is true, and no scenario has training audio.
        """
        preferences = ["dependent", "independent"]
        if self.corpus.mixtures:  # The published task is speaker-independent.
            preferences.reverse()
            if not trains:
                return preferences[0]
        available = [scenario for scenario in preferences if scenario in self.scenarios]
        if trains and not available:
            causes = "; ".join(f"{name}: {self._scenario_errors[name]}" for name in preferences)
            raise InputError(f"{self.corpus.name} leaves nothing to train on ({causes}).")
        return (available or preferences)[0]

    def validate_scenario(self, scenario: str) -> None:
        """Raise an InputError with the cause, unless `scenario` has training audio."""
        if scenario not in SCENARIOS:
            raise make_unknown_name_error("scenario", scenario, SCENARIOS)
        if cause := self._scenario_errors[scenario]:
            raise InputError(f"The {scenario} scenario is impossible: {cause}.")

    def validate_conditions(self, conditions: Iterable[Condition]) -> None:
        """Raise an InputError with the cause, unless all `conditions` can be rendered."""
        for condition in conditions:
            flags = {
                "--ssr": condition.ssr_db is not None,
                "--snr": condition.noise_snr_db is not None,
                "--rt60": condition.rt60_seconds,
                "--rir": condition.rir,
                "--channel-filter-db": condition.channel_filter_db,
            }
            if self.as_published and (applied := [flag for flag in flags if flags[flag]]):
                raise InputError(
                    f"{applied[0]} would change {self.corpus.name}, which is scored as published. "
                    "To remix its clean sources instead, give --ssr or --mixtures."
                )
            if flags["--snr"] and not self.has_noise:
                raise InputError("--snr needs --noise.")
            if condition.rt60_seconds and condition.rir:
                raise InputError("--rt60 and --rir each define the room. Give only one of them.")
            if condition.rt60_seconds:
                validate_rt60(condition.rt60_seconds)

    def get_training_specs(
        self, mixture: MixtureSpec, scenario: str, train_minutes: float | None = None
    ) -> tuple[TrainingSpec, ...]:
        """Return the training audio of each source's model: the speakers, then the noise.

        A speaker who is unknown in `scenario` gets the pooled background speakers.

        Raises:
            InputError: `scenario` has no training audio.
        """
        self.validate_scenario(scenario)
        speaker_count = len(mixture.speakers)
        known_count = {"independent": 0, "target-dependent": 1}.get(scenario, speaker_count)
        specs = []
        for index, name in enumerate(mixture.source_names):
            if known_count <= index < speaker_count:
                specs.append(self._get_background_spec(None, train_minutes))
            else:
                part = self.partition.get_part(mixture, index)
                fold = part.get_fold(name, mixture.sources[index][0].path)
                specs.append(self._get_source_spec(part, name, fold, train_minutes))
        return tuple(specs)

    def get_candidate_specs(
        self, mixture: MixtureSpec, train_minutes: float | None = None
    ) -> tuple[TrainingSpec, ...]:
        """Return the training audio of every speaker of the closed set, sorted by name.

        Raises:
            InputError: The closed-set scenario has no training audio.
        """
        own_specs = self.get_training_specs(mixture, "closed-set", train_minutes)
        active = dict(zip(mixture.speakers, own_specs, strict=False))
        specs = []
        for name, folds in self._candidate_folds.items():
            # An inactive speaker leaves out a fold too, or the amount of audio would reveal them.
            fold = folds[derive_seed(mixture.id, name) % len(folds)] if folds else None
            specs.append(
                active.get(name)
                or self._get_source_spec(self.partition.speech, name, fold, train_minutes)
            )
        return tuple(specs)

    def get_background_specs(self, train_minutes: float | None = None) -> tuple[TrainingSpec, ...]:
        """Return the training audio of each of the background speakers who have the most."""
        return tuple(self._get_background_spec(n, train_minutes) for n in self._background_names)

    def create_validation_design(self) -> "Design":
        """Return a design whose mixtures and training audio are all from this training split.

        Raises:
            InputError: The training split is too small.
        """
        try:
            partition = partition_training_split(self.corpus, self.partition, self.settings)
        except InputError as error:
            raise InputError(
                f"--tune cannot make validation mixtures from the training split. {error}"
            ) from error
        background = self.background
        if background.inventory is None:
            excluded = partition.get_tested_speakers() | self.partition.get_tested_speakers()
            background = Background(
                {name: audio for name, audio in background.speakers.items() if name not in excluded}
            )
        corpus = replace(self.corpus, mixtures=(), published=None)
        return Design(corpus, self.settings, partition, background, self.responses)

    @property
    def _inventories(self) -> list[Inventory]:
        inventories = [part.inventory for part in self.partition.parts]
        return (
            [*inventories, self.background.inventory] if self.background.inventory else inventories
        )

    @cached_property
    def _candidate_folds(self) -> dict[str, list[int]]:
        speech = self.partition.speech
        names = {name for mixture in self.corpus.mixtures for name in mixture.speakers}
        trainable = filter(speech.is_trainable, sorted(names or speech.splits))
        return {name: speech.list_folds(name) for name in trainable}

    @cached_property
    def _background_names(self) -> list[str]:
        speakers = self.background.speakers
        ranked = sorted(speakers, key=lambda name: -get_duration(speakers[name]))
        return sorted(ranked[:MAX_BACKGROUND_MODELS])

    @cached_property
    def _scenario_errors(self) -> dict[str, str]:
        """For each scenario, why it has no training audio, or an empty string."""
        known_error = self._find_untrainable(self.partition.get_tested_speakers())
        target_error = self._find_untrainable({mixture.speakers[0] for mixture in self.mixtures})
        background_error = noise_error = ""
        if not self.background.speakers:
            background_error = (
                "it trains on the speakers who are in no pair, and none is left (--train-corpus "
                "names others)"
            )
        noise = self.partition.noise
        if noise and not all(noise.is_trainable(m.source_names[-1]) for m in self.mixtures):
            noise_error = "all of the noise is in the mixtures, so none is left to train on"
        if self.speaker_count > 1:
            target_error = target_error or background_error
        return {
            "dependent": known_error or noise_error,
            "closed-set": known_error or noise_error,
            "target-dependent": target_error or noise_error,
            "independent": background_error or noise_error,
        }

    def _find_untrainable(self, speakers: set[str]) -> str:
        if self.corpus.anonymous_speakers and self.corpus.mixtures:
            return "the file names of the premixed mixtures identify no speakers"
        untrainable = sorted(s for s in speakers if not self.partition.speech.is_trainable(s))
        if not untrainable:
            return ""
        unit = "session" if self.settings.split == "sessions" else "utterance"
        names = ", ".join(untrainable[:_MAX_LISTED_SPEAKERS])
        return f"there is no training audio of {names} outside the tested {unit}"

    def _get_source_spec(
        self, part: SplitAudio, name: str, fold: int | None, train_minutes: float | None
    ) -> TrainingSpec:
        is_noise = part is self.partition.noise
        if (key := ("source", name, is_noise, fold, train_minutes)) not in self._training_specs:
            spec = self._create_spec(name, {name: part.list_training(name, fold)}, train_minutes)
            self._training_specs[key] = replace(spec, noise=is_noise, fold=fold)
        return self._training_specs[key]

    def _get_background_spec(self, name: str | None, train_minutes: float | None) -> TrainingSpec:
        """A `name` of None pools all background speakers."""
        if (key := ("background", name, train_minutes)) not in self._training_specs:
            speakers = self.background.speakers
            self._training_specs[key] = self._create_spec(
                name or POOLED_BACKGROUND_NAME,
                {name: speakers[name]} if name else speakers,
                train_minutes,
            )
        return self._training_specs[key]

    def _create_spec(
        self, name: str, audio: Mapping[str, Sequence[Utterance]], train_minutes: float | None
    ) -> TrainingSpec:
        seconds = 60 * (train_minutes or self.settings.train_minutes)
        spans = select_training_spans(audio, seconds, self.settings.seed)
        return TrainingSpec(name, spans, self.settings.rate)


def design(corpus: Corpus, **flags: Any) -> Design:
    """Validate every file of `corpus`, split it, and choose the mixtures.

    Args:
        corpus: A loader's output.
        **flags: The fields of `DesignSettings`.

    Raises:
        InputError: A file is bad and `skip_bad` is false, or the corpus cannot meet the request.
    """
    settings = DesignSettings(**flags)
    corpus = validate_corpus(corpus, settings.channel)
    speaker_count = (
        len(corpus.mixtures[0].speakers) if corpus.mixtures else settings.get_speaker_count()
    )
    responses = ImpulseResponses.scan(settings.rir, speaker_count)
    require_no_problems("--rir", responses.problems, settings.skip_bad)
    corpus = responses.exclude_from(corpus)
    if not any(clip.text for clip in corpus.clips):
        settings = replace(settings, uncropped=False)
    if corpus.mixtures:
        partition = partition_premixed(corpus, settings)
    else:
        partition = partition_clips(corpus, settings, responses)
    if settings.train_corpus is None:
        background = select_untested_speakers(partition)
    else:
        train_corpus = validate_corpus(settings.train_corpus, settings.channel)
        background = load_train_corpus(responses.exclude_from(train_corpus), partition, settings)
    result = Design(corpus, settings, partition, background, responses)
    if corpus.mixtures and settings.split == "sessions":
        result.validate_scenario("dependent")
    return result
