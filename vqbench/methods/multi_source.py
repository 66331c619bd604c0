"""Applying any method to any number of sources.

A method that accepts the number of sources is called once. A two-source method is extended by
one-versus-rest: source k is the first output for the models (source k, sum of the other sources).
Each pair of sources is then separated again, after the other sources' estimates are subtracted.
Where nothing distinguishes the speakers, the mixture is split recursively instead.

Sources are ordered with the speakers first, and any noise last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from vqbench.arrays import Array, Model, compute_rms
from vqbench.methods.invocation import separate_mixture, validate_model
from vqbench.protocols import CombinesModels, Mixture, get_max_sources, has_ordered_outputs
from vqbench.stft import Stft

PAIRWISE_WINDOW_MS, PAIRWISE_HOP_MS = 64, 16


@dataclass(frozen=True)
class Separation:
    """The result of separating one mixture."""

    estimates: Array
    """Float32, (sources, samples)."""
    ordered: bool
    """Whether estimate k belongs to source k. If not, estimates are paired before scoring."""
    identified: tuple[int, ...] = ()
    """In closed-set separation, the index of each speaker's model among the candidates."""


def uses_one_versus_rest(method: object, source_count: int) -> bool:
    """Return whether `source_count` exceeds the number of sources that the method accepts."""
    max_sources = get_max_sources(method)
    return max_sources is not None and source_count > max_sources


def build_rest_models(
    method: object, models: Sequence[Model], count: int, rate: int, seed: int = 0
) -> list[Model] | None:
    """Return the model of the sum of the other sources, for each of the first `count` sources.

    Returns None if the method cannot combine models. Each model costs about one training.
    """
    if not isinstance(method, CombinesModels):
        return None
    return [
        validate_model(
            method.combine_models([*models[:index], *models[index + 1 :]], rate, seed),
            "combine_models",
        )
        for index in range(count)
    ]


def separate_sources(
    method: Any,
    mixture: Mixture,
    models: Sequence[Model],
    *,
    speaker_count: int | None = None,
    rest_models: Sequence[Model] | None = None,
    pair_models: Sequence[Sequence[Model]] | None = None,
) -> Separation:
    """Separate `mixture.source_count` sources, whatever number the method itself accepts.

    Args:
        method: The method. It is called once, or several times with two sources.
        mixture: Its `shared_model` says whether one model represents every speaker.
        models: One model for each source. Empty for a method that is not trained.
        speaker_count: The number of leading sources that are speakers. The default is all.
        rest_models: For each source, a model trained on the sum of the other sources. Trailing
            sources without one share the residual. By default the method combines `models` or, if
            it cannot, separates every pair of sources.
        pair_models: For each source, the jointly trained (source, rest) models.

    Raises:
        PluginError: The method broke its contract.
    """
    ordered = has_ordered_outputs(method, mixture.shared_model)
    if not uses_one_versus_rest(method, mixture.source_count):
        return Separation(separate_mixture(method, mixture, models), ordered)

    speaker_count = speaker_count or mixture.source_count
    if pair_models and not models:
        models = [pair[0] for pair in pair_models]
    if mixture.sources is None and (mixture.shared_model or not models):
        return Separation(_split_recursively(method, mixture, models, speaker_count), False)
    if pair_models or not models:
        pair_models = pair_models or [()] * mixture.source_count
        return Separation(_separate_one_versus_rest(method, mixture, pair_models), ordered)

    if not rest_models:
        # Only the cancellation between speakers needs an estimate of the noise.
        rest_count = mixture.source_count if speaker_count > 1 else 1
        rest_models = build_rest_models(method, models, rest_count, mixture.rate, mixture.seed)
    if rest_models:
        pair_models = list(zip(models, rest_models, strict=False))
        estimates = _separate_one_versus_rest(method, mixture, pair_models)
    else:
        estimates = _separate_pairwise(method, mixture, models)
    if ordered and speaker_count > 1:
        estimates = _refine_by_cancellation(method, mixture, models, estimates)
    return Separation(estimates, ordered)


def group_sources(mixture: Mixture, *groups: Sequence[int]) -> Mixture:
    """Return a copy of `mixture` in which each group of source indices is one source.

    Oracle inputs follow: a group's sources are summed, and so are their powers.
    """
    sources, levels = mixture.sources, mixture.levels
    if sources is not None:
        sources = np.stack([sources[list(group)].sum(axis=0) for group in groups])
    if levels is not None:
        levels = np.array([np.linalg.norm(levels[list(group)]) for group in groups])
    return replace(
        mixture,
        audio=mixture.audio.copy(),
        sources=sources,
        levels=levels,
        source_count=len(groups),
        shared_model=False,
    )


def _separate_one_versus_rest(
    method: Any, mixture: Mixture, pair_models: Sequence[Sequence[Model]]
) -> Array:
    estimates = np.zeros((mixture.source_count, len(mixture.audio)), np.float32)
    for index, models in enumerate(pair_models):
        other_indices = [other for other in range(mixture.source_count) if other != index]
        outputs = separate_mixture(method, group_sources(mixture, [index], other_indices), models)
        # Of two unordered outputs, one source is expected to have less power than all the others.
        estimates[index] = (
            outputs[0] if has_ordered_outputs(method) else min(outputs, key=compute_rms)
        )
    if remaining_count := mixture.source_count - len(pair_models):
        estimates[len(pair_models) :] = (mixture.audio - estimates.sum(axis=0)) / remaining_count
    return estimates


def _refine_by_cancellation(
    method: Any, mixture: Mixture, models: Sequence[Model], estimates: Array
) -> Array:
    """Separate each pair of sources again, from the mixture minus the other sources' estimates.

    A source's own model fits better than a model of a sum. Each estimate is the mean over
    its pairs.
    """
    consistent_estimates = estimates + (mixture.audio - estimates.sum(axis=0)) / len(estimates)
    sums = np.zeros_like(estimates)
    for first, second in combinations(range(len(estimates)), 2):
        pair_audio = consistent_estimates[first] + consistent_estimates[second]
        pair_mixture = replace(group_sources(mixture, [first], [second]), audio=pair_audio)
        pair_models = [models[first], models[second]]
        sums[[first, second]] += separate_mixture(method, pair_mixture, pair_models)
    return sums / (len(estimates) - 1)


def _separate_pairwise(method: Any, mixture: Mixture, models: Sequence[Model]) -> Array:
    """Separate with every pair of models, for a method that has no model of a sum.

    With Y_kj the STFT of source k's output against source j, the mask of source k is proportional
    to min_j |Y_kj|^2: a source keeps only the bins that it wins against every other source.
    """
    stft = Stft.from_milliseconds(mixture.rate, PAIRWISE_WINDOW_MS, PAIRWISE_HOP_MS)
    spectrum = stft(mixture.audio)
    powers = np.full((mixture.source_count, *spectrum.shape), np.inf)
    for first, second in combinations(range(mixture.source_count), 2):
        pair_mixture = group_sources(mixture, [first], [second])
        outputs = separate_mixture(method, pair_mixture, [models[first], models[second]])
        pair = [first, second]
        powers[pair] = np.minimum(powers[pair], np.abs(stft(outputs.astype(float))) ** 2)
    powers += np.finfo(float).tiny
    masks = powers / powers.sum(axis=0)
    return stft.inverse(masks * spectrum, len(mixture.audio)).astype(np.float32)


def _split_recursively(
    method: Any, mixture: Mixture, models: Sequence[Model], speaker_count: int
) -> Array:
    """Remove any noise that has a model, then split the loudest estimate until there are enough."""
    estimates, noise_estimates = [mixture.audio], []
    if models and speaker_count < len(models):
        speakers, noises = range(speaker_count), range(speaker_count, mixture.source_count)
        speech_and_noise = group_sources(mixture, speakers, noises)
        speech, noise = separate_mixture(method, speech_and_noise, [models[0], models[-1]])
        estimates, noise_estimates = [speech], [noise]
    while len(estimates) + len(noise_estimates) < mixture.source_count:
        estimates.sort(key=compute_rms)
        audio = np.array(estimates.pop(), float)
        # The true levels do not apply to an estimate, whose sources are unknown.
        levels = None if mixture.levels is None else np.full(2, compute_rms(audio) / np.sqrt(2))
        pair_mixture = replace(mixture, audio=audio, levels=levels, source_count=2)
        estimates.extend(separate_mixture(method, pair_mixture, [*models[:1], *models[:1]]))
    return np.stack([*estimates, *noise_estimates]).astype(np.float32)
