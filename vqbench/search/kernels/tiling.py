"""The traversal that `pruned` and `factored` share: tiles of similar pairs, the likeliest first.

Pairs are mixed one tile at a time and never stored. A coarse search of every fourth codevector runs
first, and gives each frame its initial threshold.
"""

from collections.abc import Callable

import numpy as np

from vqbench.arrays import Array
from vqbench.search.kernels import dense
from vqbench.search.problem import SearchProblem
from vqbench.search.top_k import NO_PAIR, Heaps

BLOCK_SIDE = 8  # a block has BLOCK_SIDE x BLOCK_SIDE pairs
TILE_SHAPE = (4, 8)  # in blocks
COARSE_STRIDE = 4
SMALL_PAIR_COUNT = 128 * 128
# If the coarse search does more than this share of the reference definition's work, BLAS on all
# pairs is faster. A small coarse search prunes little even on speech, so its limit is higher.
MAX_WORK_SHARE, MAX_SMALL_WORK_SHARE = 0.6, 1.8

OrderFunction = Callable[[Array], Array]
"""A codebook -> a permutation of its indices in which neighbours are similar."""
ScanFunction = Callable[[Heaps, Array, Array, Array], int]
"""Heaps, and a tile's mixed pairs, penalties and pair indices, by block -> terms summed."""


def is_worth_pruning(problem: SearchProblem) -> bool:
    """Return whether pruning can save more than its set-up costs. Few pairs need many frames."""
    pair_count = len(problem.first) * len(problem.second)
    if pair_count > SMALL_PAIR_COUNT:
        return True
    has_many_frames = pair_count * len(problem.frames) > 200 * SMALL_PAIR_COUNT
    return has_many_frames and pair_count > SMALL_PAIR_COUNT // 64


def scan_tiles(
    problem: SearchProblem, heaps: Heaps, order_codebook: OrderFunction, scan_tile: ScanFunction
) -> float:
    """Fill `heaps`. Returns the terms summed, as a share of the reference definition's."""
    sizes, dtype = (len(problem.first), len(problem.second)), problem.frames.dtype
    orders, coarse_winners = [np.arange(size) for size in sizes], np.zeros((2, 0), int)
    if is_worth_pruning(problem):
        orders = [order_codebook(problem.first), order_codebook(problem.second)]
        coarse = problem.restrict_candidates(*(order[::COARSE_STRIDE] for order in orders))
        coarse_heaps = Heaps.create(
            heaps.costs.shape[1], heaps.relative_tolerance, heaps.tolerances
        )
        work_share = scan_tiles(coarse, coarse_heaps, order_codebook, scan_tile)
        is_small = len(coarse.first) * len(coarse.second) <= SMALL_PAIR_COUNT
        if work_share > (MAX_SMALL_WORK_SHARE if is_small else MAX_WORK_SHARE):
            dense.search(problem, heaps)
            return work_share
        heaps.thresholds[:] = coarse_heaps.thresholds
        best_pairs = coarse_heaps.get_best_pairs()
        coarse_indices = np.divmod(best_pairs[best_pairs != NO_PAIR], len(coarse.second))
        coarse_winners = COARSE_STRIDE * np.array(coarse_indices)

    # The last block of each codebook is filled with repeated indices.
    blocks = [np.resize(order, (-(-len(order) // BLOCK_SIDE), BLOCK_SIDE)) for order in orders]
    is_original = [
        np.arange(indices.size).reshape(indices.shape) < size
        for indices, size in zip(blocks, sizes, strict=True)
    ]
    term_count = 0
    for rows, columns in _order_tiles(blocks, coarse_winners):
        first, second = blocks[0][rows, None, :, None], blocks[1][None, columns, None, :]
        is_valid = is_original[0][rows, None, :, None] & is_original[1][None, columns, None, :]
        pairs = np.where(is_valid, first * sizes[1] + second, NO_PAIR).ravel()
        penalties = np.broadcast_to(problem.compute_penalty(first, second), is_valid.shape)
        mixed = problem.mix_pairs(first, second).reshape(len(pairs), -1)
        term_count += scan_tile(heaps, mixed, penalties.astype(dtype).ravel(), pairs)
    return term_count / (len(problem.frames) * problem.first.size * sizes[1])


def _order_tiles(blocks: list[Array], coarse_winners: Array) -> list[tuple[slice, slice]]:
    """Return each tile's blocks, by falling count of coarse winners, so thresholds fall early."""
    shape = [-(-len(indices) // side) for indices, side in zip(blocks, TILE_SHAPE, strict=True)]
    winner_counts = np.zeros(shape)
    np.add.at(winner_counts, tuple(coarse_winners // (BLOCK_SIDE * np.c_[list(TILE_SHAPE)])), 1)
    rows, columns = np.unravel_index(np.argsort(-winner_counts, axis=None, kind="stable"), shape)
    return [
        (slice(row, row + TILE_SHAPE[0]), slice(column, column + TILE_SHAPE[1]))
        for row, column in zip(rows * TILE_SHAPE[0], columns * TILE_SHAPE[1], strict=True)
    ]
