"""Decoders that let each codevector vary as its cell did in training.

A source is its cell's mean + z @ loadings + independent noise. With the mixing model linearized at
the current estimates of the sources, the mixture is Gaussian (after ALGONQUIN).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import (
    Array,
    Codebook,
    CodebookSearch,
    Decoding,
    DecodingContext,
    Model,
    Range,
    TrainingSet,
    linearize_mixing,
    tags,
)
from vqbench_plugins import citations
from vqbench_plugins.decoders.posterior import PairCount, Posterior
from vqbench_plugins.memberships import compute_memberships
from vqbench_plugins.trainers.mfa import (
    DEFAULT_FACTOR_COUNT,
    MEMBERSHIP_SHARPNESS,
    fit_factor_analysers,
)

UNEXPLAINED_VARIANCE = 0.1  # fraction added, because the factors fit new speech less well
NOISE_FLOOR = 0.01  # of the mixture's variance, relative to the cells' mean variance
DEGREES_OF_FREEDOM = 5  # of the Student t distribution of the errors
DIVERSITY_EXPONENT = 0.25
MIN_RELATIVE_WEIGHT = 0.02  # pairs below this fraction of their frame's best are not adapted
MIN_RELATIVE_LEVEL = 0.2  # a positive value stays above this fraction of its cell's mean
MAX_BATCH_VALUES = 1 << 15  # so that temporary arrays stay in the processor's cache


@dataclass(frozen=True)
class FactorLearner:
    """Supplies variances and loadings if the trainer did not."""

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        if codebook.loadings is not None and codebook.variances is not None:
            return {}
        rng = np.random.default_rng(0)
        memberships = compute_memberships(data, codebook.vectors, MEMBERSHIP_SHARPNESS)
        analysers = fit_factor_analysers(data, memberships, DEFAULT_FACTOR_COUNT, rng)
        assert analysers.loadings is not None and analysers.variances is not None
        variances = analysers.variances if codebook.variances is None else codebook.variances
        scales = np.sqrt(variances / analysers.variances)[:, None]
        return {"variances": variances, "loadings": analysers.loadings * scales}


class PairModel:
    """The factor analysers of both sources at their gains, and the frames that they explain."""

    def __init__(self, context: DecodingContext, models: Sequence[Model]) -> None:
        from vqbench_plugins.decoders.factor_kernel import transpose_loadings

        arrays = [codebook.to_model() for codebook in context.scale_codebooks(models)]
        factor_count = min(source["loadings"].shape[1] for source in arrays)
        self.means = np.concatenate([source["vectors"] for source in arrays], dtype=np.float32)
        loadings = np.concatenate([source["loadings"][:, :factor_count] for source in arrays])
        self.loadings = transpose_loadings(loadings)
        variances = np.concatenate([source["variances"] for source in arrays])
        self.variances = (1 + UNEXPLAINED_VARIANCE) * variances
        explained = np.einsum("kfd,kfd->kd", loadings, loadings)
        self.noise_variances = np.maximum(self.variances - explained, 0)
        self.noise_floors = NOISE_FLOOR * variances.mean(axis=0)
        # A band without energy in training, as above a resampler's cutoff, has almost no variance.
        # Without this minimum, any energy there would decide every likelihood.
        level_floors = self.noise_floors[: context.feature.levels(variances.shape[1])]
        np.maximum(level_floors, np.median(level_floors), out=level_floors)
        self.first_size, self.observation = len(arrays[0]["vectors"]), context.observation
        self.mixing = context.feature.combine(context.mixing)
        feature = context.feature
        self.is_positive = bool(feature.exponent) and tags.MAGNITUDE in tags.get_provided_tags(
            feature
        )

    def iterate_batches(self, first: Array, second: Array) -> Iterator[tuple[slice, Array]]:
        """Yield ranges of the pairs, and their cells as rows (2, pairs) of the joined arrays."""
        cells = np.stack([first, self.first_size + second]).astype(np.int64)
        batch_size = MAX_BATCH_VALUES // self.means.shape[1] + 1
        for start in range(0, len(first), batch_size):
            batch = slice(start, start + batch_size)
            yield batch, cells[:, batch].copy()

    def get_means(self, frame_indices: Array, cells: Array) -> Array:
        """Return the means (2, pairs, dims) of `cells` (2, pairs), with their frames' offsets."""
        means: Array = self.means[cells]
        if self.observation.offsets is not None:
            means += self.observation.offsets[:, frame_indices]
        return means

    def fit_pairs(
        self, frame_indices: Array, first: Array, second: Array, step_count: int
    ) -> Iterator[tuple[Array, Array]]:
        """Fit pairs of cells to frames, given three index arrays of shape (pairs,).

        Yields, in batches, the log likelihoods (pairs,) up to a constant, and the sources' vectors
        (2, pairs, dims) after `step_count` Gauss-Newton steps.
        """
        for batch, cells in self.iterate_batches(first, second):
            yield self._fit_batch(frame_indices[batch], cells, step_count)

    def linearize(
        self, frame_indices: Array, cells: Array, means: Array, sources: Array
    ) -> tuple[Array, Array, Array]:
        """Linearize the mixing model at `sources` (2, pairs, dims).

        Returns the slopes (2, pairs, dims) and the errors at `means` (pairs, dims), both divided by
        the deviation of the independent noise, and that noise's variances (pairs, dims).
        """
        mixed, *slope_pair, mixing_variances = linearize_mixing(self.mixing, *sources)
        slopes = np.stack(slope_pair, dtype=np.float32)
        errors = self.observation.frames[frame_indices].astype(np.float32, copy=False) - mixed
        if sources is not means:
            errors -= np.sum(slopes * (means - sources), axis=0)
        noise = np.sum(slopes * slopes * self.noise_variances[cells], axis=0) + mixing_variances
        noise += self.noise_floors
        scales = 1 / np.sqrt(noise)
        slopes *= scales
        return slopes, (errors * scales).astype(np.float32, copy=False), noise

    def _fit_batch(
        self, frame_indices: Array, cells: Array, step_count: int
    ) -> tuple[Array, Array]:
        from vqbench_plugins.decoders.factor_kernel import solve_pairs

        sources = means = self.get_means(frame_indices, cells)
        for step in range(max(step_count, 1)):
            slopes, errors, noise = self.linearize(frame_indices, cells, means, sources)
            shifts = np.zeros(means.shape if step_count else (0, 0, 0), np.float32)
            log_determinants, forms = solve_pairs(self.loadings, cells, slopes, errors, shifts)
            if not step:
                log_determinants += np.log(noise).sum(axis=1)
                tails = (errors.shape[1] + DEGREES_OF_FREEDOM) * np.log1p(
                    forms / DEGREES_OF_FREEDOM
                )
                log_likelihoods = -(log_determinants + tails) / 2
            if step == step_count - 1:  # The noise is added last: it is a poor linearization point.
                shifts += self.noise_variances[cells] * slopes * errors
            if step_count:
                sources = means + shifts
                if self.is_positive:
                    sources = np.maximum(sources, MIN_RELATIVE_LEVEL * means)
        return log_likelihoods, sources


@dataclass(frozen=True)
class Rescore:
    """Recompute the top pairs' likelihoods, with both cells' factors integrated out."""

    citation: ClassVar = citations.ALGONQUIN
    trained_by: ClassVar = FactorLearner()
    uses_search: ClassVar = True

    rescored: Annotated[int, Range(0, 1024)] = 48  # pairs per frame; 0 disables this decoder
    independent_dims: Annotated[float, Range(1, 10_000)] = 30  # tempers the likelihood

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        return self.refine(search, models, Posterior(max(self.rescored, 512))(search, models))

    def refine(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Decoding:
        if not self.rescored:
            return decoding
        shortlist = diversify_shortlist(decoding).select_top(self.rescored)
        first, second = shortlist.first, shortlist.second
        frame_indices = np.indices(first.shape)[0].ravel()
        batches = PairModel(search.context, models).fit_pairs(
            frame_indices, first.ravel(), second.ravel(), step_count=0
        )
        scores = np.concatenate([scores for scores, _ in batches]).reshape(first.shape)
        scores *= min(1, self.independent_dims / search.frames.shape[1])
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return Decoding(first, second, weights).select_top(None)


@dataclass(frozen=True)
class Adapt:
    """Move the top pairs' codevectors along their factors, to fit the frame."""

    citation: ClassVar = citations.ALGONQUIN
    trained_by: ClassVar = FactorLearner()
    uses_search: ClassVar = True

    adaptation: Annotated[int, Range(0, 100)] = 2  # Gauss-Newton steps
    adapted_pairs: PairCount = 12  # per frame

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        return self.refine(search, models, Posterior(self.adapted_pairs)(search, models))

    def refine(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Decoding:
        top = decoding.select_top(self.adapted_pairs)
        is_adapted = top.weights > MIN_RELATIVE_WEIGHT * top.weights[:, :1]
        batches = PairModel(search.context, models).fit_pairs(
            np.nonzero(is_adapted)[0],
            top.first[is_adapted],
            top.second[is_adapted],
            self.adaptation,
        )
        sources = np.concatenate([sources for _, sources in batches], axis=1)
        # A pair that is not adapted has weight 0, and repeats the previous pair's vectors.
        rows = np.cumsum(is_adapted).reshape(is_adapted.shape) - 1
        weights = top.weights * is_adapted
        weights /= weights.sum(axis=1, keepdims=True)
        return replace(top, weights=weights, vectors=sources[:, rows])


def diversify_shortlist(decoding: Decoding) -> Decoding:
    """Lower the weights of pairs whose cells have high marginals.

    Otherwise one loud cell, paired with many quiet ones, would fill a frame's shortlist.
    """
    weights = np.array(decoding.weights, float)
    for first, second, row in zip(decoding.first, decoding.second, weights, strict=True):
        marginals = np.bincount(first, row)[first] * np.bincount(second, row)[second]
        row /= (marginals + 1e-200) ** DIVERSITY_EXPONENT
    return Decoding(decoding.first, decoding.second, weights)
