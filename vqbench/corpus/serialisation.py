"""The parts of a results manifest that describe the audio. They contain no absolute path."""

from typing import Any

from vqbench.corpus.background import Background
from vqbench.corpus.model import Corpus
from vqbench.corpus.partition import Partition
from vqbench.corpus.settings import DesignSettings
from vqbench.corpus.split import get_duration
from vqbench.files import compute_digest


def serialise_protocol(
    corpus: Corpus, settings: DesignSettings, partition: Partition, background: Background
) -> dict[str, Any]:
    """Return the values that determine the mixtures and the training audio.

    Keys that results format 1 lacks are omitted at their defaults, so that old results merge.
    """
    first_mixture = partition.mixtures[0]
    splits = partition.speech.splits.values()
    test_digest = compute_digest([u.span.content_key for split in splits for u in split.test])
    protocol = {
        "corpus": partition.fingerprint,
        "rate": settings.rate,
        "seed": settings.seed,
        "split": f"{test_digest[:12]}, training on at most {settings.train_minutes:g} minutes",
        "pairs": [list(group) for group in sorted(partition.groups)],
        "mixtures": settings.mixtures,
        "max_seconds": float(settings.max_seconds),
        "noise": partition.noise.inventory.compute_fingerprint() if partition.noise else None,
    }
    if first_mixture.as_published:
        protocol |= {"mixtures": None, "length_mode": corpus.mixtures[0].length_mode}
    if first_mixture.as_published or settings.uncropped:
        protocol["max_seconds"] = None
    if len(first_mixture.speakers) != (1 if partition.noise else 2):
        protocol["num_speakers"] = len(first_mixture.speakers)
    if settings.split != "files":
        protocol["split_by"] = settings.split
    if background.inventory:
        protocol["train_corpus"] = background.inventory.compute_fingerprint()
    return protocol


def serialise_design(
    corpus: Corpus, settings: DesignSettings, partition: Partition, background: Background
) -> dict[str, Any]:
    """Return the manifest's `corpus`, `split`, `noise_split`, `mixtures` and `facts`."""
    speakers = sorted({*partition.speech.splits, *partition.get_tested_speakers()})
    entries: dict[str, Any] = {
        "corpus": {
            "name": corpus.name,
            "synthesised": corpus.synthesised,
            "credit": corpus.credit,
            "citation": corpus.citation,
            "speakers": {speaker: corpus.sexes.get(speaker) for speaker in speakers},
        },
        "split": partition.speech.serialise_splits(),
        "mixtures": _serialise_mixtures(partition),
        "facts": _serialise_facts(corpus, settings, partition, background),
    }
    if partition.noise:
        entries["noise_split"] = partition.noise.serialise_splits()
    return entries


def _serialise_mixtures(partition: Partition) -> list[dict[str, Any]]:
    entries = []
    for mixture in partition.mixtures:
        parts = [partition.get_part(mixture, index) for index in range(mixture.source_count)]
        sources = list(zip(parts, mixture.source_names, mixture.sources, strict=True))
        entry = {
            "id": mixture.id,
            "speakers": list(mixture.source_names),
            "seconds": mixture.seconds,
            "noise": mixture.noise is not None,
            "sources": [part.serialise_spans(spans) for part, _, spans in sources],
        }
        if partition.speech.folds:
            entry["folds"] = [part.get_fold(name, spans[0].path) for part, name, spans in sources]
        entries.append(entry)
    return entries


def _serialise_facts(
    corpus: Corpus, settings: DesignSettings, partition: Partition, background: Background
) -> dict[str, Any]:
    speech, train_corpus = partition.speech, settings.train_corpus
    train_seconds = {}
    for speaker in sorted(partition.get_tested_speakers()):
        folds: list[int | None] = [*speech.list_folds(speaker)] or [None]
        train_seconds[speaker] = min(get_duration(speech.list_training(speaker, f)) for f in folds)
    published = None
    if corpus.mixtures:
        published = {
            "name": corpus.published.name if corpus.published else corpus.name,
            "mixture_count": corpus.published.mixture_count if corpus.published else None,
            "length_mode": corpus.mixtures[0].length_mode,
            "as_published": partition.mixtures[0].as_published,
        }
    return {
        "split": settings.split,
        "train_minutes": settings.train_minutes,
        "train_seconds": train_seconds,
        "background": {
            "corpus": train_corpus.name if train_corpus else None,
            "speaker_count": len(background.speakers),
        },
        "folds": max((len(speech.list_folds(speaker)) for speaker in speech.folds), default=None),
        "noise": settings.noise.name if settings.noise else None,
        "citations": [train_corpus.citation] if train_corpus and train_corpus.citation else [],
        "published": published,
    }
