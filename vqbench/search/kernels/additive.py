"""Exact search for additive mixing under a quadratic distance.

    |x - a - b|^2 = |x - a|^2 + (|b|^2 - 2 x.b) + 2 a.b

The last term is the same for every frame x. A pair then costs one addition, whatever the dimension.
"""

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_inner_kernel,
)
from vqbench.search.problem import SearchProblem
from vqbench.search.top_k import Heaps, push_candidate

FRAME_BATCH_SIZE = 1024
GRAM_BLOCK_ROWS = 64  # these rows of the Gram matrix stay in cache for a whole batch of frames


def search(problem: SearchProblem, heaps: Heaps) -> None:
    """Fill `heaps` with the cheapest pairs of `problem`."""
    dtype, scale = problem.frames.dtype, problem.compute_typical_scale()
    first_mean, second_mean = problem.first.mean(axis=0), problem.second.mean(axis=0)
    first, second = (problem.first - first_mean) * scale, (problem.second - second_mean) * scale
    frames = (problem.frames - first_mean - second_mean) * scale
    first_terms, second_terms = np.vecdot(first, first), np.vecdot(second, second)
    energies = np.vecdot(frames, frames)
    # The rounding error follows the size of the terms, even where their sum is small.
    term_sizes = energies + first_terms.max() + second_terms.max()
    heaps.tolerances[:] += 8 * np.finfo(dtype).eps * term_sizes
    if problem.penalties:
        first_terms = first_terms + problem.penalties[0].astype(dtype)
        second_terms = second_terms + problem.penalties[1].astype(dtype)
    gram = 2 * first @ second.T
    for start in range(0, len(frames), FRAME_BATCH_SIZE):
        batch = slice(start, start + FRAME_BATCH_SIZE)
        first_costs = first_terms - 2 * frames[batch] @ first.T + energies[batch, None]
        second_costs = second_terms - 2 * frames[batch] @ second.T
        _scan_batch(heaps.select_frames(batch), first_costs, second_costs, gram)


@compile_inner_kernel
def _scan_batch(heaps: Heaps, first_costs: Array, second_costs: Array, gram: Array) -> None:
    """Push first_costs[frame, i] + second_costs[frame, j] + gram[i, j] where within threshold."""
    second_size = gram.shape[1]
    for block_start in range(0, len(gram), GRAM_BLOCK_ROWS):
        for frame in range(len(first_costs)):
            partner_costs = second_costs[frame]
            for i in range(block_start, min(block_start + GRAM_BLOCK_ROWS, len(gram))):
                cross_terms = gram[i]
                limit = gram.dtype.type(heaps.thresholds[frame] - first_costs[frame, i])
                has_match = np.int32(0)  # an integer, so that LLVM vectorises the loop
                for j in range(second_size):
                    has_match = np.int32(has_match | (partner_costs[j] + cross_terms[j] <= limit))
                if not has_match:
                    continue
                for j in range(second_size):
                    if partner_costs[j] + cross_terms[j] <= limit:
                        cost = np.float64(partner_costs[j] + cross_terms[j]) + first_costs[frame, i]
                        push_candidate(heaps, frame, max(cost, 0.0), i * second_size + j)
                        limit = gram.dtype.type(heaps.thresholds[frame] - first_costs[frame, i])
