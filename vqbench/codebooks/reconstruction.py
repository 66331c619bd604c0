"""Averaging masks or vectors over the decoded pairs."""

from collections.abc import Iterator

import numpy as np

from vqbench.arrays import Array
from vqbench.codebooks.decoding import CodebookSearch, Decoding
from vqbench.codebooks.feature import SpectralFeature
from vqbench.codebooks.protocols import Reconstruction


def average_vectors(search: CodebookSearch, decoding: Decoding) -> Array:
    """Return both sources' posterior mean vectors, shape (2, frames, dims)."""
    pairs = _iterate_pairs(search, decoding, None)
    return np.asarray(sum(weights * np.stack(pair) for weights, pair in pairs))


def average_masks(
    search: CodebookSearch,
    decoding: Decoding,
    feature: SpectralFeature,
    reconstruction: Reconstruction,
) -> Array:
    """Return the posterior mean of the pairs' masks, shape (2, frames, bins)."""
    pairs = _iterate_pairs(search, decoding, feature)
    return np.asarray(sum(weights * reconstruction(*pair) for weights, pair in pairs))


def interpolate_frames(values: Array, stride: int, frame_count: int) -> Array:
    """Linearly interpolate every `stride`-th frame (2, count, dims) to (2, frame_count, dims)."""
    if stride == 1:
        return values
    previous, remainders = np.divmod(np.arange(frame_count), stride)
    following = np.minimum(previous + 1, values.shape[1] - 1)
    fractions = (remainders / stride).astype(values.dtype)[:, None]
    interpolated: Array = (1 - fractions) * values[:, previous] + fractions * values[:, following]
    return interpolated


def _iterate_pairs(
    search: CodebookSearch, decoding: Decoding, feature: SpectralFeature | None
) -> Iterator[tuple[Array, list[Array]]]:
    """For each rank, yield the weights (frames, 1) and both sources' vectors (frames, dims).

    With `feature`, the vectors are converted to magnitudes.
    """

    def convert(vectors: Array) -> Array:
        if feature is None:
            return vectors
        return feature.magnitudes(vectors, search.context.mixture.rate).astype(np.float32)

    all_weights = decoding.weights.T.astype(np.float32)[..., None]
    all_vectors = decoding.vectors
    if all_vectors is None and search.sub_codebooks:
        all_vectors = search.select_entries(decoding.first, decoding.second)
    if all_vectors is not None:
        for rank, weights in enumerate(all_weights):
            yield weights, [convert(vectors[:, rank]) for vectors in all_vectors]
        return

    dim_count, offsets = search.frames.shape[1], search.context.observation.offsets
    tables = [search.first[:, :dim_count], search.second[:, :dim_count]]
    indices = [decoding.first, decoding.second]
    if offsets is None:  # Convert each distinct codevector once.
        for source in (0, 1):
            used_indices, indices[source] = np.unique(indices[source], return_inverse=True)
            tables[source] = convert(tables[source][used_indices])
    for rank, weights in enumerate(all_weights):
        pair = [table[index[:, rank]] for table, index in zip(tables, indices, strict=True)]
        yield weights, pair if offsets is None else list(map(convert, pair + offsets))
