"""The decoder that keeps each unknown speaker in one output, when both have the same model.

One model explains a frame equally well with its sources exchanged. Let y be the cepstrum of a
source's estimate, whitened by its covariance within a training utterance. The speakers' means are
+v and -v, and a sign for each frame says whether its sources are in order. The signs form a Markov
chain, which rarely changes where an exchange would break the continuity of the spectra. EM
alternates between v and the signs' posteriors. An uncertain frame keeps both orders, so its masks
tend to 1/2.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import (
    Array,
    Codebook,
    CodebookSearch,
    DecoderChain,
    Decoding,
    DecodingContext,
    Model,
    Range,
    TrainingSet,
    expand,
    tags,
)
from vqbench_plugins.decoders.posterior import Posterior

COVARIANCE_KEY = "cepstral_covariance"
CEPSTRUM_LENGTH = 24
PAIR_COUNT = 12  # per frame, from which the sources are estimated
POWER_FLOOR = 1e-8
QUIET_POWER = 0.5  # relative to a source's mean; a frame at this power has half the weight
INDEPENDENT_MS = 160  # of speech that count as one observation of the speaker
PRIOR_COUNT = 6  # observations at 0 that shrink v
ORDER_BIAS = 0.1  # log odds per frame for the order that the earlier decoder chose
MIN_COUPLING, BASE_COUPLING, CONTINUITY_SCALE = 0.1, 0.5, 2  # log odds that a sign is repeated


@dataclass(frozen=True)
class Regroup:
    """With a shared model, exchange sources where that keeps each timbre in one output."""

    needs: ClassVar = {tags.MAGNITUDE}

    regrouping: Annotated[int, Range(0, 100)] = 8  # EM iterations; 0 disables this decoder

    @property
    def trained_by(self) -> "Regroup":
        return Regroup()

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        """Estimate the covariance of the cepstrum within an utterance."""
        powers = expand(data.vectors[:, : data.levels], data.exponent) ** 2
        weights, cepstra = compute_audibility(powers, powers.mean()), compute_cepstra(powers)
        for rows in np.split(np.arange(len(data)), np.cumsum(data.lengths, dtype=int)[:-1]):
            cepstra[rows] -= weights[rows] @ cepstra[rows] / weights[rows].sum()
        return {COVARIANCE_KEY: cepstra.T * weights @ cepstra / weights.sum()}

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        return DecoderChain((Posterior(), self))(search, models)

    def refine(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Decoding:
        context = search.context
        if not (self.regrouping and context.is_symmetric):
            return decoding
        powers = estimate_source_powers(context, models, decoding.select_top(PAIR_COUNT))
        frame_ms = context.feature.hop_ms * context.feature.frame_stride
        in_order = self._infer_order(powers, models[0][COVARIANCE_KEY], frame_ms / INDEPENDENT_MS)
        return exchange_sources(decoding, in_order[:, None])

    def _infer_order(self, powers: Array, covariance: Array, frame_weight: float) -> Array:
        """Return the probability (frames,) that the sources (2, frames, bands) are in order."""
        totals = powers.mean(axis=2)
        weights = compute_audibility(powers, powers.mean()) * (totals / totals.sum(axis=0)) ** 2
        regularised = covariance + 1e-6 * (np.trace(covariance) + 1) * np.eye(len(covariance))
        cepstra = compute_cepstra(powers) @ np.linalg.inv(np.linalg.cholesky(regularised)).T
        cepstra -= np.tensordot(weights, cepstra) / weights.sum()
        differences = frame_weight * np.subtract(*(weights[..., None] * cepstra))
        observation_count = frame_weight * weights.sum() + PRIOR_COUNT

        compressed_powers = (powers / powers.mean()) ** 0.125
        kept_distances, exchanged_distances = (
            np.sqrt(np.mean((compressed_powers[:, :-1] - following[:, 1:]) ** 2, axis=2)).sum(
                axis=0
            )
            for following in (compressed_powers, compressed_powers[::-1])
        )
        couplings = np.maximum(
            BASE_COUPLING + CONTINUITY_SCALE * (exchanged_distances - kept_distances), MIN_COUPLING
        )

        signs = np.ones(len(differences))
        for _ in range(self.regrouping):
            log_odds = 2 * differences @ (signs @ differences) / observation_count
            signs = compute_mean_signs(log_odds + ORDER_BIAS * weights.sum(axis=0), couplings)
        return (1 + signs) / 2


def compute_audibility(powers: Array, mean_power: float) -> Array:
    """Return a weight between 0 and 1 for each frame of `powers` (..., bands)."""
    totals = powers.mean(axis=-1, dtype=float) + POWER_FLOOR
    audibility: Array = totals / (totals + QUIET_POWER * mean_power)
    return audibility


def compute_cepstra(powers: Array) -> Array:
    """Convert powers (..., bands) to cepstra, without the coefficient of the level."""
    band_count = powers.shape[-1]
    orders = np.arange(1, min(CEPSTRUM_LENGTH + 1, band_count))
    cosines = np.cos(np.pi * np.outer(np.arange(band_count) + 0.5, orders) / band_count)
    cepstra: Array = np.log(powers + POWER_FLOOR) @ cosines / band_count
    return cepstra


def estimate_source_powers(
    context: DecodingContext, models: Sequence[Model], decoding: Decoding
) -> Array:
    """Return the powers (2, frames, bands) of the mixture under the mean Wiener masks."""
    frames, feature = context.observation.frames, context.feature

    def convert_to_powers(vectors: Array) -> Array:
        levels = vectors[..., : feature.levels(frames.shape[1])].astype(float)
        return np.asarray(expand(levels, feature.exponent) ** 2 + POWER_FLOOR)

    first, second = (convert_to_powers(x.vectors) for x in context.scale_codebooks(models))
    mask = np.zeros((len(frames), first.shape[1]))
    for rows, columns, weights in zip(
        decoding.first.T, decoding.second.T, decoding.weights.T, strict=True
    ):
        mask += weights[:, None] * first[rows] / (first[rows] + second[columns])
    return np.asarray(np.stack([mask, 1 - mask]) ** 2 * convert_to_powers(frames))


def compute_mean_signs(log_odds: Array, couplings: Array) -> Array:
    """Return the posterior means (frames,) of a Markov chain of signs, by forward-backward.

    `log_odds` (frames,) favour +1, and `couplings` (frames - 1,) favour equal neighbours.
    """

    def pass_messages(log_odds: Array, couplings: Array) -> Array:
        messages = [0.0]
        for evidence, correlation in zip(log_odds, np.tanh(couplings / 2), strict=False):
            mean = correlation * math.tanh((messages[-1] + evidence) / 2)
            messages.append(2 * math.atanh(mean * (1 - 1e-12)))
        return np.array(messages)

    forward = pass_messages(log_odds, couplings)
    backward = pass_messages(log_odds[::-1], couplings[::-1])[::-1]
    signs: Array = np.tanh((forward + log_odds + backward) / 2)
    return signs


def exchange_sources(decoding: Decoding, in_order: Array) -> Decoding:
    """Add each pair in the other order, with 1 - `in_order` (frames, 1) of its weight."""
    vectors = decoding.vectors
    return Decoding(
        np.hstack([decoding.first, decoding.second]),
        np.hstack([decoding.second, decoding.first]),
        np.hstack([decoding.weights * in_order, decoding.weights * (1 - in_order)]),
        vectors=None if vectors is None else np.concatenate([vectors, vectors[::-1]], axis=2),
    ).select_top(None)
