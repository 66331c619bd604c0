"""Partitioning a corpus of clips: a held-out test split, and mixtures drawn from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vqbench.corpus.impulse_responses import ImpulseResponses
from vqbench.corpus.inventory import Inventory, create_inventory, require_no_problems
from vqbench.corpus.mixtures import MixtureSampler
from vqbench.corpus.model import Corpus
from vqbench.corpus.noise import MIN_NOISE_SECONDS, list_noise_corpus, split_noise, split_noises
from vqbench.corpus.partition import Partition, SplitAudio
from vqbench.corpus.segments import (
    MIN_SEGMENT_SECONDS,
    Segment,
    extract_speech_segments,
    extract_transcribed_segments,
)
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.spans import truncate_spans
from vqbench.corpus.speaker_groups import (
    SpeakerGroup,
    choose_default_groups,
    count_default_groups,
    validate_groups,
)
from vqbench.corpus.split import TrainTestSplit, split_by_files, split_by_sessions
from vqbench.corpus.utterance import Utterance
from vqbench.errors import InputError
from vqbench.files import derive_seed

_MAX_LISTED_SPEAKERS = 10


def partition_clips(
    corpus: Corpus, settings: DesignSettings, responses: ImpulseResponses
) -> Partition:
    """Split a validated corpus and the noise, and draw the mixtures.

    Raises:
        InputError: A file is bad, or the audio cannot provide what `settings` asks for.
    """
    noise_corpus = (
        responses.exclude_from(list_noise_corpus(settings.noise)) if settings.noise else None
    )
    inventory = create_inventory(corpus)
    problems = list(inventory.problems)
    noise = None
    if noise_corpus:
        clips = [replace(clip, channel=settings.channel) for clip in noise_corpus.clips]
        noises = create_inventory(replace(noise_corpus, clips=clips), inventory.list_utterances())
        noise = SplitAudio(noises, split_noises(noises, settings.max_seconds, settings.seed))
        problems += noises.problems
    name = f"{corpus.name} or the noise" if noise and noise.inventory.problems else corpus.name
    require_no_problems(name, problems, settings.skip_bad)
    if noise and not noise.splits:
        raise InputError("No noise is left: each file is bad, or repeats the corpus's own audio.")
    _require_speakers(corpus, inventory, settings.get_speaker_count())

    notes = []
    if settings.split == "sessions":
        notes = _validate_sessions(corpus, inventory, settings)
    split_speaker = split_by_sessions if settings.split == "sessions" else split_by_files
    splits = {
        speaker: split_speaker(speaker, utterances, settings.seed)
        for speaker, utterances in inventory.speakers.items()
    }
    partition = _draw_mixtures(corpus, SplitAudio(inventory, splits), noise, settings)
    return replace(partition, notes=notes)


def partition_training_split(
    corpus: Corpus, partition: Partition, settings: DesignSettings
) -> Partition:
    """Return validation mixtures and training audio that both come from the training split.

    Raises:
        InputError: The training split is too small.
    """
    seed = derive_seed(settings.seed, "validation")
    speech, is_premixed = partition.speech, bool(corpus.mixtures)
    tested_speakers = partition.get_tested_speakers()
    splits = {}
    for speaker, split in speech.splits.items():
        untested = [u for u in split.train if speech.get_fold(speaker, u.span.path) is None]
        if is_premixed or speaker in tested_speakers:
            splits[speaker] = _split_again(speaker, untested, settings, seed)
        else:
            splits[speaker] = TrainTestSplit(untested, [])
    noise = None
    if partition.noise and not is_premixed:
        noise = _split_noise_again(partition.noise, settings.max_seconds, seed)
    if is_premixed:
        settings = replace(settings, pairs=(), num_speakers=max(2, len(partition.groups[0])))
    else:
        settings = replace(settings, pairs=partition.groups)
    speech = SplitAudio(speech.inventory, splits)
    return _draw_mixtures(corpus, speech, noise, settings, allow_fewer=True)


def _split_again(
    speaker: str, utterances: Sequence[Utterance], settings: DesignSettings, seed: int
) -> TrainTestSplit:
    has_sessions = len({utterance.clip.session for utterance in utterances}) > 1
    if settings.split == "sessions" and has_sessions:
        return split_by_sessions(speaker, utterances, seed, use_prescribed=False)
    return split_by_files(speaker, utterances, seed, use_prescribed=False)


def _split_noise_again(noise: SplitAudio, max_seconds: float, seed: int) -> SplitAudio:
    splits = {}
    for name, split in noise.splits.items():
        recording = split.train[0].with_range(split.train[0].span.start, split.train[-1].span.stop)
        if validation_split := split_noise(name, recording, max_seconds, seed):
            splits[name] = validation_split
    if not splits:
        raise InputError(f"No noise has {MIN_NOISE_SECONDS:g} s of training audio.")
    return SplitAudio(noise.inventory, splits)


def _draw_mixtures(
    corpus: Corpus,
    speech: SplitAudio,
    noise: SplitAudio | None,
    settings: DesignSettings,
    *,
    allow_fewer: bool = False,
) -> Partition:
    groups, segments = _select_speakers(corpus, speech.splits, settings)
    noise_segments = {
        name: [Segment(truncate_spans([part.span], settings.max_seconds)) for part in split.test]
        for name, split in (noise.splits.items() if noise else ())
    }
    sampler = MixtureSampler(
        segments, noise_segments, settings.get_speaker_count(), settings.rate, settings.uncropped
    )
    mixtures = sampler.sample_mixtures(groups, settings.mixtures, allow_fewer=allow_fewer)
    if not mixtures:
        raise InputError("The held-out audio gives no mixture of different sentences.")
    return Partition(speech, noise, groups, mixtures, speech.inventory.compute_fingerprint())


def _select_speakers(
    corpus: Corpus, splits: Mapping[str, TrainTestSplit], settings: DesignSettings
) -> tuple[list[SpeakerGroup], dict[str, list[Segment]]]:
    """Return the groups, and the test segments of at least their speakers."""
    speaker_count = settings.get_speaker_count()
    sizes = (1, 2) if speaker_count == 1 else (speaker_count,)
    groups = validate_groups(settings.pairs, {clip.speaker for clip in corpus.clips}, sizes)
    requested = list(dict.fromkeys(speaker for group in groups for speaker in group))
    if emptied := [speaker for speaker in requested if speaker not in splits]:
        raise InputError(f"All audio of '{emptied[0]}' is bad, or repeats another speaker's.")
    segments = {
        speaker: extract_transcribed_segments(splits[speaker].test)
        if settings.uncropped
        else extract_speech_segments(splits[speaker].test, settings.max_seconds)
        for speaker in requested or splits
    }
    untestable = [speaker for speaker in segments if not segments[speaker]]
    if not groups:
        testable = [speaker for speaker in segments if segments[speaker]]
        trainable = [speaker for speaker in testable if splits[speaker].train]
        size = speaker_count if speaker_count > 1 or len(testable) < 2 else 2
        candidates = trainable if len(trainable) >= size else testable
        count = count_default_groups(len(splits), size)
        groups = choose_default_groups(candidates, corpus.sexes, count, size, settings.seed)
    if not groups or (requested and untestable):
        requirement = f"at least {MIN_SEGMENT_SECONDS:g} s of speech"
        if settings.uncropped:
            requirement = "a complete utterance with a transcript"
        raise InputError(
            f"Too little audio to test on for {', '.join(untestable[:_MAX_LISTED_SPEAKERS])}: "
            f"each speaker of a mixture needs {requirement} that is held out."
        )
    return groups, segments


def _require_speakers(corpus: Corpus, inventory: Inventory, speaker_count: int) -> None:
    names = [f"'{name}'" for name in inventory.speakers]
    if len(names) >= speaker_count:
        return
    descriptions = {0: "no speaker", 1: f"only one speaker, {''.join(names)},"}
    description = descriptions.get(len(names), f"only {len(names)} speakers")
    qualifier = " that is not a copy of another's" if inventory.duplicates else ""
    raise InputError(
        f"{corpus.name} has {description} with usable audio{qualifier}, and each mixture needs "
        f"{speaker_count}. In a plain directory, each speaker has a subdirectory."
    )


def _validate_sessions(corpus: Corpus, inventory: Inventory, settings: DesignSettings) -> list[str]:
    """Return a note on the speakers who have one session, unless the request needs them."""
    single = [
        speaker
        for speaker, utterances in inventory.speakers.items()
        if len({utterance.clip.session for utterance in utterances}) == 1
    ]
    requested = [speaker for group in settings.pairs for speaker in group if speaker in single]
    usable_count = len(inventory.speakers) - len(single)
    if requested or usable_count < settings.get_speaker_count():
        names = ", ".join(list(dict.fromkeys(requested or single))[:_MAX_LISTED_SPEAKERS])
        raise InputError(
            f"--split sessions needs two sessions of each tested speaker, but in {corpus.name} "
            f"these have only one: {names}. A session is a LibriSpeech chapter, a value of a "
            "manifest's session column, or a subdirectory of a speaker's directory."
        )
    if single and not settings.pairs:
        return [f"Speakers with one session, who are not tested: {len(single)}."]
    return []
