"""The input of a decoder, `CodebookSearch`, and its output, `Decoding`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

import numpy as np
from numpy.typing import DTypeLike

from vqbench.arrays import Array, Model
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.feature import Feature, Observation
from vqbench.codebooks.gaussians import adapt_to_gaussians, uses_variances
from vqbench.errors import PluginError
from vqbench.protocols import Mixture
from vqbench.search.dispatch import Pairs
from vqbench.search.protocols import Distance, Mixing, ProjectedDistance, WeightedDistance
from vqbench.search.two_stage import SubCodebooks, TwoStageSearch


@dataclass(frozen=True)
class Decoding:
    """The pairs of codevectors that explain each frame, the most probable first.

    Attributes:
        first: Indices into the first codebook, shape (frames, pairs).
        second: Indices into the second codebook, shape (frames, pairs).
        weights: Shape (frames, pairs). Each row sums to 1.
        likelihoods: Each pair's likelihood given its frame alone, up to a factor per frame, shape
            (frames, pairs). None if `weights` is proportional to it.
        vectors: Both sources' vectors at the mixture's level, shape (2, frames, pairs, dims). If
            set, they are reconstructed instead of the codevectors.
    """

    first: Array
    second: Array
    weights: Array
    likelihoods: Array | None = None
    vectors: Array | None = None

    def select_top(self, count: int | None) -> "Decoding":
        """Return each frame's `count` highest-weight pairs (None: all), sorted and normalised."""
        order = np.argsort(-self.weights, axis=1, kind="stable")[:, :count]
        selection = np.arange(len(order))[:, None], order
        weights = self.weights[selection]
        return Decoding(
            self.first[selection],
            self.second[selection],
            weights / weights.sum(axis=1, keepdims=True),
            None if self.likelihoods is None else self.likelihoods[selection],
            None if self.vectors is None else self.vectors[:, *selection],
        )


@dataclass(frozen=True)
class DecodingContext:
    """A mixture and the slots that model it, in the domain of the feature.

    Attributes:
        mixture: The normalised mixture.
        feature: The feature.
        mixing: The mixing model of the feature's levels. `feature.combine` extends it.
        distance: The distance.
        observation: The frames that are decoded: every `feature.frame_stride`-th one.
        gains: Each source's amplitude relative to the training level, shape (2,).
    """

    mixture: Mixture
    feature: Feature
    mixing: Mixing
    distance: Distance
    observation: Observation
    gains: Array

    @property
    def is_symmetric(self) -> bool:
        """Whether the pairs (i, j) and (j, i) have equal costs in every frame."""
        has_equal_gains = bool(self.gains[0] == self.gains[1])
        return self.mixture.shared_model and has_equal_gains and self.observation.offsets is None

    def scale_codebooks(self, models: Sequence[Model]) -> list[Codebook]:
        """Return each model's codebook at its source's gain."""
        return [
            scale_codebook(Codebook.from_model(model), self.feature, float(gain))
            for model, gain in zip(models, self.gains, strict=True)
        ]


@dataclass
class SearchUsage:
    """How a decoder used a search and the searches derived from it."""

    call_count: int = 0
    reused_seconds: float = 0  # the original duration of results that were served from memory


@dataclass(frozen=True, kw_only=True)
class CodebookSearch(TwoStageSearch):
    """The search that a decoder receives: `best`, `cost` and `tiles`, with their `context`.

    `frames`, `first`, `second` and `mixing` are in the domain of the distance, which may be
    projected or hold variances. `context` has them in the domain of the feature.
    """

    context: DecodingContext
    usage: SearchUsage = field(default_factory=SearchUsage)
    _results: dict[int, tuple[Pairs, float]] = field(default_factory=dict, init=False, repr=False)

    def best(self, count: int = 1) -> Pairs:
        """Return each frame's `count` lowest-cost pairs: `first`, `second` and `costs`.

        Each has shape (frames, count), in order of increasing cost. Ties go to the lower first
        index, and then to the lower second index.
        """
        self.usage.call_count += 1
        if count in self._results:
            self.usage.reused_seconds += self._results[count][1]
        else:
            start = perf_counter()
            self._results[count] = super().best(count), perf_counter() - start
        return Pairs(*(array.copy() for array in self._results[count][0]))

    def cost(self, first: Array, second: Array) -> Array:
        """Return the float64 costs of pairs, for indices that broadcast to (frames, ...)."""
        self.usage.call_count += 1
        return super().cost(first, second)

    def tiles(self, dtype: DTypeLike = np.float32) -> Iterator[tuple[slice, slice, Array]]:
        """Yield every cost in bounded memory, as `PairSearch.tiles` does."""
        self.usage.call_count += 1
        return super().tiles(dtype)


@dataclass(frozen=True)
class ProjectedMixing:
    """mixing(first, second) @ projection."""

    mixing: Mixing
    projection: Array  # (dims, dims)

    def __call__(self, first: Array, second: Array) -> Array:
        mixed = np.asarray(self.mixing(first, second))
        projected: Array = mixed.reshape(-1, mixed.shape[-1]) @ self.projection
        return projected.reshape(mixed.shape)


def scale_codebook(codebook: Codebook, feature: Feature, gain: float) -> Codebook:
    """Return the codebook of a source whose amplitude is multiplied by `gain`."""
    dim_count = codebook.vectors.shape[1]
    level_scale = gain**feature.exponent
    scales = np.ones(dim_count, np.float32)
    scales[: feature.levels(dim_count)] = level_scale
    entries, distortions = codebook.entries, codebook.distortions
    if entries is not None:
        entries = feature.candidates(entries.reshape(-1, dim_count), gain).reshape(entries.shape)
    return replace(
        codebook,
        vectors=feature.candidates(codebook.vectors, gain),
        entries=entries,
        variances=None if codebook.variances is None else codebook.variances * scales**2,
        loadings=None if codebook.loadings is None else codebook.loadings * scales,
        distortions=None if distortions is None else distortions * level_scale**2,
    )


def compute_weights(vectors: Array, feature: Feature, distance: object, rate: int) -> Array | None:
    """Return the weights of a `WeightedDistance`, shaped as `vectors`; None for other distances."""
    if not isinstance(distance, WeightedDistance):
        return None
    weights = distance.weights(feature.information(vectors, rate))
    if weights.shape != vectors.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise PluginError("Weights must be finite, at least 0, and of shape (frames, dims).")
    return weights


def compute_block_projection(
    distance: ProjectedDistance, feature: Feature, models: Sequence[Model]
) -> Array:
    """Return the projection (dims, dims). Levels and carried coordinates are separate blocks."""
    dim_count = models[0]["vectors"].shape[1]
    projection, level_count = np.zeros((dim_count,) * 2, np.float32), feature.levels(dim_count)
    for dims in (slice(level_count), slice(level_count, None)):
        if projection[dims].size:
            projection[dims, dims] = distance.compute_projection(models, dims)
    return projection


def create_search(context: DecodingContext, models: Sequence[Model]) -> CodebookSearch:
    """Build the search of `context.observation` over the codebooks of two models."""
    feature, distance = context.feature, context.distance
    frames, offsets = context.observation.frames, context.observation.offsets
    weights = compute_weights(frames, feature, distance, context.mixture.rate)
    level_count = feature.levels(frames.shape[1])
    level_mixing, mixing = context.mixing, feature.combine(context.mixing)
    first, second = context.scale_codebooks(models)

    if isinstance(distance, ProjectedDistance):
        projection = compute_block_projection(distance, feature, models)
        frames, mixing = frames @ projection, ProjectedMixing(mixing, projection)
        level_mixing = ProjectedMixing(level_mixing, projection[:level_count, :level_count])

    search = CodebookSearch(
        frames, first.vectors, second.vectors, mixing, distance, weights, offsets, context=context
    )
    if uses_variances(distance):
        if first.variances is None or second.variances is None:
            raise PluginError("The distance needs variances, but the trainer returned none.")
        return adapt_to_gaussians(search, first.variances, second.variances)
    if first.entries is not None and second.entries is not None:
        sub_codebooks = SubCodebooks(first.entries, second.entries, level_count, level_mixing)
        return replace(search, sub_codebooks=sub_codebooks)
    return search
