"""Supervised sparse non-negative matrix factorisation, under the Kullback-Leibler divergence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import (
    Array,
    Mixture,
    Model,
    Range,
    Stft,
    Training,
    normalise_mixture,
    rank_by_frame_costs,
)
from vqbench_plugins import citations
from vqbench_plugins.reconstructions.consistent_wiener import ConsistentWiener

MIN_FACTOR = 1e-9  # multiplicative updates cannot leave 0, and denormal numbers are slow
UPDATE_EXPONENT = 1.7  # accelerates the updates, which diverge from 2 on
FRAMES_PER_BASIS, MIN_SAMPLE_SIZE = 14, 3000  # of the sample that the bases are learned from
RANKING_ITERATIONS, MAX_RANKING_FRAMES = 6, 1000


@dataclass(frozen=True)
class Nmf:
    """Approximate the mixture with all sources' spectral bases, and mask it by their shares."""

    citation: ClassVar = citations.SPARSE_NMF
    max_sources: ClassVar = None

    codebook_size: Annotated[int, Range(1, 4096)] = 512  # the rank
    window_ms: Annotated[float, Range(1, 1024)] = 112
    exponent: Annotated[float, Range(0.1, 2)] = 1.15  # of the magnitudes
    sparsity: Annotated[float, Range(0, 1000)] = 2  # the weight of the activations' sum
    iterations: Annotated[int, Range(1, 10_000)] = 40
    training_sparsity: Annotated[float, Range(0, 1000)] = 3
    training_iterations: Annotated[int, Range(0, 10_000)] = 20  # with 0, the bases are frames
    mask_exponent: Annotated[float, Range(0.1, 8)] = 2
    consistency: Annotated[int, Range(0, 1000)] = 10  # iterations of `consistent-wiener`

    @property
    def minimum_seconds(self) -> float:
        return self.codebook_size * self.window_ms / 4000

    @property
    def trained_by(self) -> "Nmf":
        return replace(self, sparsity=0, iterations=1, mask_exponent=1, consistency=0)

    def stft(self, rate: int) -> Stft:
        return Stft.from_milliseconds(rate, self.window_ms, self.window_ms / 4, shape="hann")

    def fit(self, training: Training) -> Model:
        stft, rng = self.stft(training.rate), np.random.default_rng(training.seed)
        spectra = np.concatenate([self._compress(stft(audio)) for audio in training.utterances])
        # Draw frames in proportion to their norms, without replacement: loud ones decide the score.
        order = np.argsort(rng.exponential(size=len(spectra)) / np.linalg.norm(spectra, axis=1))
        spectra = spectra[order[: max(FRAMES_PER_BASIS * self.codebook_size, MIN_SAMPLE_SIZE)]]
        bases = _normalise_bases(rng.permutation(spectra)[: self.codebook_size])
        if self.training_iterations:
            bases = learn_bases(spectra, bases, self.training_sparsity, self.training_iterations)
        return {"bases": bases}

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        mixture, scale = normalise_mixture(mixture)
        stft, source_bases = self.stft(mixture.rate), [model["bases"] for model in models]
        spectra = stft(mixture.audio)
        activations = compute_activations(
            self._compress(spectra), np.concatenate(source_bases), self.sparsity, self.iterations
        )
        boundaries = np.cumsum([len(bases) for bases in source_bases])[:-1]
        source_spectra = list(map(np.matmul, np.split(activations, boundaries, 1), source_bases))
        reconstruction = ConsistentWiener(
            consistency=self.consistency, mask_exponent=self.mask_exponent
        )
        return scale * reconstruction.filter_mixture(
            np.array(source_spectra, float), stft, mixture, models
        )

    def rank_models(
        self, mixture: Mixture, candidates: Sequence[Model], known: Sequence[Model] = ()
    ) -> list[int]:
        """Rank by the objective that each model's bases reach on each frame alone."""
        spectra = self._compress(self.stft(mixture.rate)(normalise_mixture(mixture)[0].audio))
        spectra = spectra[:: len(spectra) // MAX_RANKING_FRAMES + 1]

        def compute_frame_costs(model: Model) -> Array:
            bases = model["bases"]
            activations = compute_activations(spectra, bases, self.sparsity, RANKING_ITERATIONS)
            fitted = activations @ bases
            divergences = np.sum(fitted - spectra * np.log(fitted), axis=1, dtype=float)
            costs: Array = divergences + self.sparsity * activations.sum(axis=1)
            return costs

        return rank_by_frame_costs(compute_frame_costs, mixture, candidates, known)

    def combine_models(self, models: Sequence[Model], rate: int, seed: int = 0) -> Model:
        """The sum of the sources is spanned by the union of their bases."""
        return {"bases": np.concatenate([model["bases"] for model in models])}

    def _compress(self, spectra: Array) -> Array:
        return np.abs(spectra).astype(np.float32) ** self.exponent + 1e-6


def compute_activations(spectra: Array, bases: Array, sparsity: float, iterations: int) -> Array:
    """Return the H (frames, rank) that minimises KL(spectra | H @ bases) + sparsity * sum(H)."""
    activations = _initialise_activations(spectra, bases, sparsity)
    for _ in range(iterations):
        _update_activations(spectra, activations, bases, sparsity)
    return activations


def learn_bases(spectra: Array, bases: Array, sparsity: float, iterations: int) -> Array:
    """Minimise the same objective over bases (rank, bins) of unit norm too (Le Roux et al. 2015).

    The gradient is taken through the normalisation. Otherwise the bases would grow and the
    activations shrink, until the penalty had no effect.
    """
    bases = _normalise_bases(bases + bases.mean() / 10)
    activations = _initialise_activations(spectra, bases, sparsity)
    for _ in range(iterations):
        _update_activations(spectra, activations, bases, sparsity)
        # The negative and the positive part of the gradient, and their components along the bases.
        negative = activations.T @ (spectra / (activations @ bases))
        positive = activations.sum(axis=0)[:, None]
        radial_negative, radial_positive = (
            bases * (bases * part).sum(axis=1, keepdims=True) for part in (negative, positive)
        )
        bases = _normalise_bases(
            bases * (negative + radial_positive) / (positive + radial_negative)
        )
    return bases


def _initialise_activations(spectra: Array, bases: Array, sparsity: float) -> Array:
    """Apply one unaccelerated update to equal activations, which sets each frame's level."""
    activations: Array = (spectra / bases.sum(axis=0)) @ bases.T / (bases.sum(axis=1) + sparsity)
    return activations


def _update_activations(spectra: Array, activations: Array, bases: Array, sparsity: float) -> None:
    ratios = (spectra / (activations @ bases)) @ (bases.T / (bases.sum(axis=1) + sparsity))
    activations *= np.power(ratios, UPDATE_EXPONENT, out=ratios)
    np.maximum(activations, MIN_FACTOR, out=activations)


def _normalise_bases(bases: Array) -> Array:
    normalised: Array = np.maximum(bases / np.linalg.norm(bases, axis=1, keepdims=True), MIN_FACTOR)
    return normalised
