"""The cost of every pair, one tile at a time.

    costs[frames, pairs] = factor_frames(frames) @ factor_mixed(mixed pairs).T + penalties

A distance without factors, or a problem with offsets, uses the reference definition instead.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vqbench.arrays import Array
from vqbench.search.factors import (
    factor_quadratic_frames,
    factor_quadratic_mixed,
    has_factors,
    is_quadratic,
)
from vqbench.search.problem import SearchProblem

if TYPE_CHECKING:  # `top_k` imports numba, and `iterate_cost_tiles` is imported at start-up
    from vqbench.search.top_k import Heaps

TILE_SIZE = 1 << 20  # elements in a temporary array
SAMPLE_SIZE = 8  # codevectors per source from which the size of the terms is estimated
ROUNDING_ERROR_EPS = 8  # of a dot product, in eps times the sum of its absolute terms
MAX_RELATIVE_ERROR = 0.01  # of the cost, in float32


class Factorisation(NamedTuple):
    """A distance as the dot product of a row of `frame_factors` and a row of `factor_mixed`."""

    frame_factors: Array  # (frames, factors)
    factor_mixed: Callable[[Array], Array]  # (pairs, dims) -> (pairs, factors)


def search(problem: SearchProblem, heaps: "Heaps") -> None:
    """Push the cost of every pair. Raises FloatingPointError if a cost is NaN."""
    from vqbench.search.top_k import push_costs

    add_cancellation_tolerance(problem, heaps)
    for rows, pairs, costs in iterate_cost_tiles(problem):
        if np.isnan(costs @ np.ones(costs.shape[1], costs.dtype)).any():
            raise FloatingPointError("a cost is NaN")
        push_costs(heaps, rows.start, pairs.start, costs)


def add_cancellation_tolerance(problem: SearchProblem, heaps: "Heaps") -> None:
    """Allow for the rounding error of a dot product, which grows with the size of its terms.

    Raises FloatingPointError if that error is too large in float32 to rank most frames' pairs.
    """
    if not (factorisation := _factorise(problem)):
        return
    (frame_factors, factor_mixed), dtype = factorisation, problem.frames.dtype
    # Estimate the best pair's terms from the frame itself or, if candidates have more columns
    # than frames, from the best pair of a sample.
    is_sampled = problem.first.shape[1] != problem.frames.shape[1]
    if is_sampled:
        first, second = (
            np.linspace(0, len(codebook) - 1, SAMPLE_SIZE).astype(int)
            for codebook in (problem.first, problem.second)
        )
        pair_factors = factor_mixed(
            problem.mix_pairs(first.repeat(SAMPLE_SIZE), np.tile(second, SAMPLE_SIZE))
        )
        terms = frame_factors * pair_factors[(frame_factors @ pair_factors.T).argmin(axis=1)]
    else:
        terms = frame_factors * factor_mixed(problem.frames)
    errors = ROUNDING_ERROR_EPS * np.finfo(dtype).eps * np.nan_to_num(np.abs(terms).sum(axis=1))
    excess_errors = errors - MAX_RELATIVE_ERROR * abs(terms.sum(axis=1))
    if is_sampled and dtype == np.float32 and np.median(excess_errors) > 0:
        raise FloatingPointError("the float32 rounding error exceeds MAX_RELATIVE_ERROR")
    heaps.tolerances[:] += errors


def iterate_cost_tiles(problem: SearchProblem) -> Iterator[tuple[slice, slice, Array]]:
    """Yield a range of frames, a range of pairs and their costs (frames, pairs), in bounded memory.

    Pair p is (p // len(problem.second), p % len(problem.second)).
    """
    factorisation, (second_size, dims) = _factorise(problem), problem.second.shape
    first_step = max(1, TILE_SIZE // (2 if factorisation else 8) // (second_size * dims))
    elements_per_frame = first_step * second_size * (1 if factorisation else 8 * dims)
    frame_step, second = max(1, TILE_SIZE // elements_per_frame), np.arange(second_size)
    for first_start in range(0, len(problem.first), first_step):
        first_stop = min(first_start + first_step, len(problem.first))
        first = np.arange(first_start, first_stop)[:, None]
        pairs = slice(first_start * second_size, first_stop * second_size)
        mixed = problem.mix_pairs(first, second) if problem.offsets is None else None
        if factorisation and mixed is not None:
            pair_factors = factorisation.factor_mixed(mixed.reshape(-1, mixed.shape[-1])).T
        for frame_start in range(0, len(problem.frames), frame_step):
            rows = slice(frame_start, frame_start + frame_step)
            if factorisation:
                costs = factorisation.frame_factors[rows] @ pair_factors
                if problem.penalties:
                    costs += np.ravel(problem.compute_penalty(first, second)).astype(costs.dtype)
            else:
                indices = first[None], second[None, None]
                costs = problem.slice_frames(rows).compute_reference_cost(*indices, mixed)
            yield rows, pairs, costs.reshape(len(costs), -1)


def _factorise(problem: SearchProblem) -> Factorisation | None:
    distance, frames, weights = problem.distance, problem.frames, problem.weights
    if problem.offsets is not None:
        return None
    if is_quadratic(distance):
        centre = frames.mean(axis=0)  # centring reduces cancellation
        if weights is None or weights.ndim == 1:
            scale = problem.compute_typical_scale()
            return Factorisation(
                factor_quadratic_frames((frames - centre) * scale, None),
                lambda mixed: factor_quadratic_mixed(
                    mixed - centre if weights is None else (mixed - centre) * scale, False
                ),
            )
        frame_factors = factor_quadratic_frames(frames - centre, weights)
        return Factorisation(
            frame_factors, lambda mixed: factor_quadratic_mixed(mixed - centre, True)
        )
    if has_factors(distance):
        return Factorisation(distance.factor_frames(frames), distance.factor_mixed)
    return None
