"""From the corpus flags of an experiment to its Design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vqbench.components.registry import Registry
from vqbench.config import Experiment
from vqbench.corpus.design import SCENARIOS, Design, design
from vqbench.corpus.resolver import open_corpus, resolve_corpus
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.experiments.flag_effects import check_scenario_flags
from vqbench.scoring import Scorer, require_transcripts

REMIX_FLAGS = ("mixtures", "ssr", "max_seconds")
"""Any of these requests cropped, remixed excerpts of a published set, instead of the set."""
DEFAULT_SNR_DB = 0.0


@dataclass(frozen=True)
class DesignedExperiment:
    experiment: Experiment
    """With the defaults that depend on the corpus filled in, and without those that are unused."""
    design: Design
    loaders: list[tuple[str, str]]
    """The kind and the name of each corpus loader that was used."""
    is_corpus_path: bool


def build_design(
    experiment: Experiment, registry: Registry, scorers: Sequence[Scorer], needs_training: bool
) -> DesignedExperiment:
    """Read the corpus and design the mixtures. Raises InputError if the request cannot be met.

    `needs_training` says whether any method trains, and thus whether training audio is required.
    """
    for scenario in experiment.scenario:
        if scenario not in SCENARIOS:
            raise make_unknown_name_error("scenario", scenario, SCENARIOS)
    loaders = registry.get_factories("corpus")
    noise_path = _to_path(experiment.noise)
    corpus = open_corpus(
        experiment.corpus,
        loaders,
        mixture_metadata=_to_path(experiment.mixture_metadata),
        length_mode=experiment.length_mode,
        noise=noise_path,
        rate=experiment.rate,
    )
    train_corpus = experiment.train_corpus
    speakers = {str(clip.speaker) for clip in corpus.clips}
    speakers.update(speaker for mixture in corpus.mixtures for speaker in mixture.speakers)
    is_uncropped = not experiment.is_explicit("max_seconds") and any(
        scorer.needs_transcripts for scorer in scorers
    )
    result = design(
        corpus,
        rate=experiment.rate,
        seed=experiment.seed,
        pairs=experiment.resolve_pairs(speakers),
        mixtures=experiment.mixtures,
        max_seconds=experiment.max_seconds,
        noise=noise_path,
        skip_bad=experiment.skip_bad,
        train_minutes=experiment.max_train_minutes,
        num_speakers=experiment.num_speakers,
        split=experiment.split,
        channel=experiment.channel,
        train_corpus=open_corpus(train_corpus, loaders) if train_corpus else None,
        rir=experiment.rir_directories,
        remix=any(map(experiment.is_explicit, REMIX_FLAGS)),
        uncropped=is_uncropped,
    )

    changes = _resolve_levels(experiment, result)
    changes["scenario"] = experiment.scenario or (result.get_default_scenario(needs_training),)
    # A stored experiment must not list these defaults, which would then request cropping.
    if result.as_published:
        changes |= {"mixtures": None, "max_seconds": None}
    elif is_uncropped:
        changes["max_seconds"] = None
    experiment = replace(experiment, **changes)
    result.validate_conditions(experiment.conditions)
    check_scenario_flags(experiment, result.has_noise)
    require_transcripts(scorers, result.has_transcripts, result.is_cropped)
    sources = [resolve_corpus(text, loaders) for text in (experiment.corpus, train_corpus) if text]
    return DesignedExperiment(
        experiment, result, [("corpus", name) for name, _ in sources], sources[0][1] is not None
    )


def _resolve_levels(experiment: Experiment, corpus_design: Design) -> dict[str, Any]:
    """Return the values of `ssr` and `snr` that differ from those in `experiment`."""
    if corpus_design.as_published:
        return {"ssr": ()}
    if not corpus_design.has_noise:
        if experiment.snr:
            raise InputError("--snr has no effect without --noise. For speakers, use --ssr.")
        return {}
    if corpus_design.speaker_count > 1:
        return {"snr": experiment.snr or (DEFAULT_SNR_DB,)}
    if experiment.snr and experiment.is_explicit("ssr") and experiment.snr != experiment.ssr:
        raise InputError(
            "With one speaker, snr and ssr both set the level over the noise, and here they "
            "differ. Give only --ssr, or add --num-speakers 2."
        )
    return {"ssr": experiment.snr or experiment.ssr, "snr": ()}


def _to_path(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None
