"""Other exact searches of all pairs. Each returns the best pairs as flat indices (frames,)."""

import numpy as np

TILE_PAIR_COUNT, TILE_FRAME_COUNT = 2048, 1024  # the fastest sizes of those tried


def search_squared_error(frames, first, second, mix, weights=None):
    """Compute |m|^2 - 2 x.m as one float32 product, on tiles that stay in cache."""
    if weights is None:
        frame_factors = np.hstack([-2 * frames, np.ones((len(frames), 1))])
    else:
        frame_factors = np.hstack([-2 * weights * frames, weights])

    def factor_mixed(mixed):
        squares = np.vecdot(mixed, mixed)[:, None] if weights is None else mixed * mixed
        return np.hstack([mixed, squares])

    return search_products(frame_factors, factor_mixed, first, second, mix)


def search_products(frame_factors, factor_mixed, first, second, mix):
    """Minimise frame_factors @ factor_mixed(mix(a, b)) with float32 BLAS."""
    frame_factors, first, second = map(np.float32, (frame_factors, first, second))
    min_costs = np.full(len(frame_factors), np.inf, np.float32)
    best_pairs = np.zeros(len(frame_factors), int)
    row_count = max(1, TILE_PAIR_COUNT // len(second))
    for first_row in range(0, len(first), row_count):
        mixed = mix(first[first_row : first_row + row_count, None], second[None])
        pair_factors = np.asarray(factor_mixed(mixed.reshape(-1, first.shape[1])), np.float32).T
        for start in range(0, len(frame_factors), TILE_FRAME_COUNT):
            rows = slice(start, start + TILE_FRAME_COUNT)
            costs = frame_factors[rows] @ pair_factors
            columns = costs.argmin(axis=1)
            tile_minima = costs[np.arange(len(costs)), columns]
            pairs = first_row * len(second) + columns
            best_pairs[rows] = np.where(tile_minima < min_costs[rows], pairs, best_pairs[rows])
            min_costs[rows] = np.minimum(tile_minima, min_costs[rows])
    return best_pairs
