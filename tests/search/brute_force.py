"""Random search problems, and their costs by brute force without any of the product's code."""

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st

SEEDS = st.integers(0, 2**32 - 1)
SIZES = st.sampled_from([(1, 1), (1, 9), (7, 3), (33, 64), (150, 139)])
DIMS = st.sampled_from([1, 5, 24, 33, 45])
# Shrinking a seed finds no simpler example, and repeats a failing compilation for minutes.
without_shrinking = settings(phases=[Phase.explicit, Phase.generate])


def compute_squared_errors(frame, mixed):
    return (frame - mixed) ** 2


def compute_itakura_saito_terms(frame, mixed):
    return frame / mixed - np.log(frame / mixed) - 1


def compute_all_costs(
    frames, first, second, mix, compute_terms=compute_squared_errors, weights=1, offsets=None
):
    """Return the cost of every pair, (frames, len(first), len(second))."""
    if offsets is None:
        mixed_pairs = [mix(first[:, None], second[None])] * len(frames)
    else:
        mixed_pairs = (
            mix(first[:, None] + first_offset, second[None] + second_offset)
            for first_offset, second_offset in zip(*offsets, strict=True)
        )
    rows = zip(frames, mixed_pairs, np.broadcast_to(weights, frames.shape), strict=True)
    return np.array([compute_terms(frame, mixed) @ weight for frame, mixed, weight in rows])


def assert_minimum_cost(indices, costs):
    selected_costs = costs[np.arange(len(costs)), *indices]
    tolerance = 1e-12 * abs(np.median(costs))
    np.testing.assert_allclose(selected_costs, costs.min(axis=(1, 2)), rtol=2e-5, atol=tolerance)


def assert_lowest_costs(pairs, costs, atol=1e-4):
    """Assert that `pairs` holds each frame's cheapest pairs in order, with their costs."""
    expected = np.sort(costs.reshape(len(costs), -1))[:, : pairs.costs.shape[1]]
    selected_costs = costs[np.arange(len(costs))[:, None], pairs.first, pairs.second]
    np.testing.assert_allclose(selected_costs, expected, rtol=1e-4, atol=atol)
    np.testing.assert_allclose(pairs.costs, expected, rtol=1e-3, atol=atol)


def generate_arrays(seed, dims, sizes, frame_count=12, rank=4):
    """Return frames, two codebooks and the generator.

    The codevectors are positive and near a subspace, as spectra are. The frames are near pairs.
    """
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(rank, dims)) / np.sqrt(rank)
    first, second = (np.exp(rng.normal(size=(size, rank)) @ basis) for size in sizes)
    mixed = np.maximum(rng.choice(first, frame_count), rng.choice(second, frame_count))
    return mixed * np.exp(rng.normal(0, 0.2, mixed.shape)), first, second, rng
