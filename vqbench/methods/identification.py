"""Separation when the models of the active speakers are not given: closed set, or one target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vqbench.arrays import Model
from vqbench.errors import PluginError
from vqbench.methods.multi_source import Separation, group_sources, separate_sources
from vqbench.protocols import Mixture, RanksModels

# The errors made with different background speakers are partly independent, and average out.
BACKGROUND_MODEL_COUNT = 3


def can_identify(method: object) -> bool:
    """Return whether the method can rank models by their fit to a mixture."""
    return isinstance(method, RanksModels)


def rank_candidates(
    method: Any, mixture: Mixture, candidates: Sequence[Model], known: Sequence[Model] = ()
) -> list[int]:
    """Return every index into `candidates`, the best fit first. `known` models are active.

    Raises `PluginError` if the method cannot rank models, or returns no permutation.
    """
    if not can_identify(method):
        raise PluginError("the method has no rank_models, so it cannot identify speakers")
    ranking = method.rank_models(replace(mixture, audio=mixture.audio.copy()), candidates, known)
    if ranking is None or sorted(ranking) != list(range(len(candidates))):
        raise PluginError(
            f"rank_models must return each index from 0 to {len(candidates) - 1} once, "
            f"not {ranking}"
        )
    return [int(index) for index in ranking]


def identify_speakers(
    method: Any, mixture: Mixture, candidates: Sequence[Model], noise_models: Sequence[Model] = ()
) -> list[int]:
    """Return the index into `candidates` of each speaker in the mixture, the best fit first.

    `mixture.source_count` counts the speakers and the `noise_models`. Noise favours speakers who
    were recorded in noise, so it is removed with the best candidate before the final ranking.
    """
    speaker_count = mixture.source_count - len(noise_models)
    ranking = rank_candidates(method, mixture, candidates, noise_models)
    if noise_models:
        single_sources = [[index] for index in range(mixture.source_count)]
        speech_and_noise = group_sources(
            mixture, range(speaker_count), *single_sources[speaker_count:]
        )
        models = [candidates[ranking[0]], *noise_models]
        speech = separate_sources(method, speech_and_noise, models, speaker_count=1).estimates[0]
        speakers = group_sources(mixture, *single_sources[:speaker_count])
        ranking = rank_candidates(method, replace(speakers, audio=speech.astype(float)), candidates)
    return ranking[:speaker_count]


def separate_closed_set(
    method: Any,
    mixture: Mixture,
    candidate_models: Sequence[Model],
    speaker_count: int,
    *,
    noise_model: Model | None = None,
) -> Separation:
    """Identify `speaker_count` speakers among `candidate_models`, and separate them.

    `mixture.source_count` counts the speakers, and the noise if there is a `noise_model`. The
    estimates are in the order of `Separation.identified`, with the noise last.
    """
    noise_models = [] if noise_model is None else [noise_model]
    identified = identify_speakers(method, mixture, candidate_models, noise_models)
    models = [*(candidate_models[index] for index in identified), *noise_models]
    separation = separate_sources(method, mixture, models, speaker_count=speaker_count)
    return Separation(separation.estimates, ordered=False, identified=tuple(identified))


def separate_target(
    method: Any,
    mixture: Mixture,
    target_model: Model,
    background_models: Sequence[Model],
    *,
    noise_model: Model | None = None,
) -> Separation:
    """Extract source 1, when only its speaker has a model.

    All other speakers count as one source. It is represented in turn by each of the
    `BACKGROUND_MODEL_COUNT` background models that fit best, and the estimates are averaged.
    Several `background_models` need a method that `can_identify`.

    Returns the estimates (2, samples): the target, and everything else.
    """
    noise_models = [] if noise_model is None else [noise_model]
    speaker_count = mixture.source_count - len(noise_models)
    groups = [[0], range(1, speaker_count), range(speaker_count, mixture.source_count)]
    groups = [group for group in groups if group]
    if speaker_count == 1:
        model_sets = [[target_model, *noise_models]]
    else:
        ranking = [0]
        if len(background_models) > 1:
            known = [target_model, *noise_models]
            ranking = rank_candidates(
                method, group_sources(mixture, *groups), background_models, known
            )
        model_sets = [
            [target_model, background_models[index], *noise_models]
            for index in ranking[:BACKGROUND_MODEL_COUNT]
        ]
    separations = [
        separate_sources(method, group_sources(mixture, *groups), models, speaker_count=1)
        for models in model_sets
    ]
    estimates = np.mean([separation.estimates for separation in separations], axis=0)
    return Separation(np.stack([estimates[0], estimates[1:].sum(axis=0)]), separations[0].ordered)
