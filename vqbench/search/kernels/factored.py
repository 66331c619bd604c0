"""Exact search under a distance that is a dot product, for any mixing function.

    cost = f(x) . g(m) >= max(f, 0) . min_block g + min(f, 0) . max_block g

The factors g of a block of 4 x 8 similar pairs lie in a box, and the right side is the product
with the box's cheapest corner. BLAS computes it for every block and frame of a tile at once.
"""

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_allocating_kernel,
    compile_inlined_kernel,
)
from vqbench.search.factors import has_factors
from vqbench.search.kernels import dense
from vqbench.search.kernels.tiling import BLOCK_SIDE, is_worth_pruning, scan_tiles
from vqbench.search.ordering import order_by_similarity
from vqbench.search.problem import SearchProblem
from vqbench.search.top_k import NO_PAIR, Heaps, push_candidate
from vqbench.simd import (
    LANES,
    as_signed,
    as_unsigned,
    compare_at_most,
    find_lowest_bit,
    load,
    store,
)

FRAMES_PER_PASS = 3  # frames whose sums share each load of a block's factors


def search(problem: SearchProblem, heaps: Heaps) -> None:
    """Fill `heaps`. Raises FloatingPointError if a factor is not finite."""
    distance, dtype = problem.distance, problem.frames.dtype
    assert has_factors(distance)
    if not is_worth_pruning(problem):
        return dense.search(problem, heaps)
    dense.add_cancellation_tolerance(problem, heaps)
    frame_factors = np.ascontiguousarray(distance.factor_frames(problem.frames), dtype)
    signed_columns = np.flatnonzero((frame_factors < 0).any(axis=0))
    factors_by_sign = np.hstack(
        [np.maximum(frame_factors, 0), np.minimum(frame_factors[:, signed_columns], 0)]
    ).T.copy()

    def scan_tile(heaps: Heaps, mixed: Array, penalties: Array, pairs: Array) -> int:
        pair_factors = np.ascontiguousarray(distance.factor_mixed(mixed), dtype)
        if not np.isfinite(pair_factors @ np.ones(pair_factors.shape[1], dtype)).all():
            raise FloatingPointError("a pair's factor is not finite")
        minima, maxima = _compute_boxes(pair_factors)
        bounds = np.hstack([minima, maxima[:, signed_columns]]) @ factors_by_sign
        if not np.isfinite(bounds).all():
            raise FloatingPointError("a bound is not finite")
        return _scan_blocks(heaps, frame_factors, pair_factors, bounds, penalties, pairs)

    scan_tiles(problem, heaps, _order_codebook, scan_tile)


def _order_codebook(codebook: Array) -> Array:
    """Order positive vectors by their ratios, and others by their differences."""
    vectors = np.log(codebook) if (codebook > 0).all() else codebook
    return order_by_similarity(vectors, LANES // BLOCK_SIDE)


@compile_allocating_kernel
def _compute_boxes(pair_factors: Array) -> tuple[Array, Array]:
    """Return the minimum and the maximum of each factor in each block, (blocks, factors)."""
    minima, maxima = pair_factors[::LANES].copy(), pair_factors[::LANES].copy()
    for pair in range(len(pair_factors)):
        factors, lowest, highest = pair_factors[pair], minima[pair // LANES], maxima[pair // LANES]
        for index in range(len(factors)):
            lowest[index] = min(lowest[index], factors[index])
            highest[index] = max(highest[index], factors[index])
    return minima, maxima


@compile_allocating_kernel
def _scan_blocks(
    heaps: Heaps,
    frame_factors: Array,  # (frames, factors)
    pair_factors: Array,  # (pairs, factors)
    bounds: Array,  # (blocks, frames)
    penalties: Array,  # (pairs,)
    pairs: Array,  # (pairs,)
) -> int:
    """Compute each block's costs for the frames that it can improve. Returns the terms summed."""
    (frame_count, factor_count), term_count = frame_factors.shape, 0
    block_factors = np.empty((factor_count, LANES), frame_factors.dtype)
    costs = np.empty((FRAMES_PER_PASS, LANES), frame_factors.dtype)
    active_frames = np.zeros(frame_count + FRAMES_PER_PASS, np.uint32)
    for block in range(len(bounds)):
        start, active_count = block * LANES, 0
        min_penalty = penalties[start : start + LANES].min()
        for frame in range(frame_count):
            active_frames[as_unsigned(active_count)] = frame
            active_count += bounds[block, frame] + min_penalty <= heaps.thresholds[frame]
        if active_count == 0:
            continue
        active_frames[active_count : active_count + FRAMES_PER_PASS] = 0
        term_count += active_count * LANES * factor_count
        for lane in range(as_unsigned(LANES)):
            for index in range(as_unsigned(factor_count)):
                block_factors[index, lane] = pair_factors[as_unsigned(start) + lane, index]
        for pass_start in range(0, active_count, FRAMES_PER_PASS):
            frames = active_frames[pass_start : pass_start + FRAMES_PER_PASS]
            _compute_costs(frame_factors, frames, block_factors, penalties[start:], costs)
            for row in range(min(FRAMES_PER_PASS, active_count - pass_start)):
                _push_lanes(heaps, as_signed(frames[row]), costs[row], pairs[start:])
    return term_count


@compile_inlined_kernel
def _compute_costs(
    frame_factors: Array, frames: Array, block_factors: Array, penalties: Array, costs: Array
) -> None:
    """Store the costs of one block for `FRAMES_PER_PASS` frames in `costs`."""
    x, y, z = frame_factors[frames[0]], frame_factors[frames[1]], frame_factors[frames[2]]
    x_costs = y_costs = z_costs = load(penalties, 0)
    for index in range(as_unsigned(len(block_factors))):
        factors = load(block_factors, index * as_unsigned(LANES))
        x_costs += factors * x[index]
        y_costs += factors * y[index]
        z_costs += factors * z[index]
    store(costs, 0, x_costs)
    store(costs, LANES, y_costs)
    store(costs, 2 * LANES, z_costs)


@compile_inlined_kernel
def _push_lanes(heaps: Heaps, frame: int, costs: Array, pairs: Array) -> None:
    """Push those of a block's `LANES` costs that are within the frame's threshold."""
    lane_mask = compare_at_most(load(costs, 0), heaps.thresholds[frame])
    while lane_mask:
        lane = find_lowest_bit(lane_mask)
        lane_mask = np.uint32(lane_mask & (lane_mask - np.uint32(1)))
        if pairs[lane] != NO_PAIR:
            push_candidate(heaps, frame, np.float64(costs[lane]), pairs[lane])
