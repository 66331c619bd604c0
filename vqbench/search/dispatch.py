"""Select a kernel by declared structure, run it in float32, and resolve near-ties in float64."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from vqbench.arrays import Array
from vqbench.errors import PluginError
from vqbench.search.factors import has_factors, is_quadratic
from vqbench.search.problem import SearchProblem
from vqbench.search.protocols import Distance, Mixing
from vqbench.search.structure import CostFormula, find_cost_formula, is_in_domain
from vqbench.search.validation import verify_declarations

if TYPE_CHECKING:  # the kernels import numba, which is slow, so they are imported on first use
    from vqbench.search.top_k import Heaps

NEAR_TIE_COUNT = 8  # pairs per frame that a float32 kernel keeps for float64 to decide between
MAX_RESCORED_COUNT = 16  # longer lists keep the kernel's own costs
MAX_BATCH_SIZE = 16384  # frames searched at once

KernelName = Literal["tree", "additive", "pruned", "factored", "plain"]


class Pairs(NamedTuple):
    """Arrays of shape (frames, count), sorted by cost. Unfilled entries have cost inf."""

    first: Array
    second: Array
    costs: Array


def select_kernel(
    mixing: Mixing, distance: Distance, *, shifted: bool, weighted: bool
) -> KernelName:
    """Return the kernel for these components.

    `shifted` means that the candidates have per-frame offsets, and `weighted` that the distance
    has per-frame weights.
    """
    if find_cost_formula(mixing, distance, has_offsets=shifted):
        return "tree"
    return _select_general_kernel(mixing, distance, shifted=shifted, weighted=weighted)


def _select_general_kernel(
    mixing: Mixing, distance: Distance, *, shifted: bool, weighted: bool
) -> KernelName:
    if shifted:
        return "plain"
    if is_quadratic(distance):
        is_additive = getattr(mixing, "structure", None) == "additive"
        return "additive" if is_additive and not weighted else "pruned"
    return "factored" if has_factors(distance) else "plain"


def solve(problem: SearchProblem, count: int) -> Pairs:
    """Return each frame's `count` cheapest pairs; `count` is at most the number of pairs.

    Of pairs with equal cost, the lower first index wins, and then the lower second index. Raises
    PluginError if a component contradicts its declared structure or gives non-finite values.
    """
    problem = SearchProblem.copy_from(problem)
    if len(problem.frames) > MAX_BATCH_SIZE:
        batches = [
            solve(problem.slice_frames(slice(start, start + MAX_BATCH_SIZE)), count)
            for start in range(0, len(problem.frames), MAX_BATCH_SIZE)
        ]
        return Pairs(*map(np.concatenate, zip(*batches, strict=True)))
    weights = problem.frame_weights
    if weights is not None and is_quadratic(problem.distance) and (weights == weights[0]).all():
        problem = replace(problem, weights=weights[0])
    verify_declarations(problem)
    _verify_formula(problem)
    # After glibc frees a block this large, it stops returning each tile's temporary arrays to the
    # operating system. The page faults of reallocating them would double the time.
    np.empty(1 << 24, np.uint8)
    for dtype in (np.float32, np.float64) if _fits_float32(problem) else (np.float64,):
        try:
            with np.errstate(all="ignore"):
                return _solve_in_precision(problem, count, dtype)
        except FloatingPointError:  # a component may overflow in float32 only
            continue
    raise PluginError(
        f"The mixing model {type(problem.mixing).__name__} or the distance "
        f"{type(problem.distance).__name__} returned values that are not finite."
    )


def compute_costs(problem: SearchProblem, first: Array, second: Array) -> Array:
    """Return `problem.cost(first, second)`, compiled in float64 if the cost has a formula."""
    formula = _find_formula(problem)
    if formula is None:
        return problem.cost(first, second)
    from vqbench.search.kernels import elementwise

    shape = np.broadcast_shapes(first.shape, second.shape)
    first, second = (
        np.array(np.broadcast_to(indices, shape), np.int64, order="C").reshape(shape[0], -1)
        for indices in (first, second)
    )
    for indices, size in ((first, len(problem.first)), (second, len(problem.second))):
        if shape[0] != len(problem.frames) or indices.min() < 0 or indices.max() >= size:
            raise IndexError(f"Expected indices below {size} for {len(problem.frames)} frames.")
    costs = elementwise.compute_costs(problem.astype(np.float64), formula, first, second)
    return costs.reshape(shape)


def _find_formula(problem: SearchProblem) -> CostFormula | None:
    has_offsets = problem.offsets is not None
    formula = find_cost_formula(problem.mixing, problem.distance, has_offsets=has_offsets)
    return formula if formula and is_in_domain(formula, problem) else None


def _verify_formula(problem: SearchProblem) -> None:
    """Compare the compiled cost with the components on a sample, where `verify` does not."""
    formula = _find_formula(problem)
    if formula is None or not (formula.is_itakura_saito or formula.has_carried):
        return
    first, second, frames = (
        np.linspace(0, len(array) - 1, 8).astype(int)
        for array in (problem.first, problem.second, problem.frames)
    )
    sample = problem.restrict_candidates(first, second).slice_frames(frames)
    indices = np.arange(8)[:, None], np.tile(np.arange(8), (8, 1))
    expected = sample.cost(*indices)
    if not np.allclose(compute_costs(sample, *indices), expected, 1e-6, 1e-9 * abs(expected).max()):
        raise PluginError(
            f"{type(problem.mixing).__name__} or {type(problem.distance).__name__} declares a "
            "structure or a level_mixing, but computes another function."
        )


def _solve_in_precision(problem: SearchProblem, count: int, dtype: Any) -> Pairs:
    heaps = _run_kernel(problem, count, dtype)
    best, is_heap_full = _rank_pairs(problem, heaps, count)
    # If the heap is full of near-ties and the rounding error is not small, it may lack the best.
    # A list always fills the heap, and is repeated only if the error is comparable to its costs.
    max_error = (1e-5 if count == 1 else 1e-2) * np.abs(best.costs[:, [0, -1]]).max(axis=1)
    is_uncertain = is_heap_full & (heaps.tolerances > max_error)
    if dtype is np.float32 and is_uncertain.any():
        precise = _solve_in_precision(problem.slice_frames(is_uncertain), count, np.float64)
        for array, precise_array in zip(best, precise, strict=True):
            array[is_uncertain] = precise_array
    return best


def _run_kernel(problem: SearchProblem, count: int, dtype: Any) -> "Heaps":
    from vqbench.search.kernels import additive, dense, factored, pruned, tree
    from vqbench.search.top_k import Heaps

    formula = _find_formula(problem)
    kernel = _select_general_kernel(
        problem.mixing,
        problem.distance,
        shifted=problem.offsets is not None,
        weighted=problem.frame_weights is not None,
    )
    if formula is None and kernel == "plain":
        dtype = np.float64
    # Rounding moves a vector by eps times its norm, and so a squared error by twice that times
    # the error's norm. That is less than the sum of these absolute and relative tolerances.
    eps, tolerances = float(np.finfo(dtype).eps), np.zeros(len(problem.frames))
    if is_quadratic(problem.distance):
        weights = 1 if problem.weights is None else problem.weights
        tolerances = 64 * eps**1.5 * (np.square(problem.frames, dtype=float) * weights).sum(axis=1)
    heaps = Heaps.create(max(count, NEAR_TIE_COUNT), eps**0.5 if count == 1 else np.inf, tolerances)
    if formula:
        tree.search(problem.astype(dtype), heaps, formula)
    else:
        modules = {"additive": additive, "pruned": pruned, "factored": factored, "plain": dense}
        modules[kernel].search(problem.astype(dtype), heaps)
    return heaps


def _rank_pairs(problem: SearchProblem, heaps: "Heaps", count: int) -> tuple[Pairs, Array]:
    """Return the best `count` pairs, and whether each frame's heap is full of valid pairs."""
    from vqbench.search.top_k import NO_PAIR

    is_valid = heaps.pairs != NO_PAIR
    if not is_valid.any(axis=1).all():
        raise FloatingPointError("a frame has no pair with a finite cost")
    is_valid &= heaps.costs <= np.maximum(heaps.thresholds, heaps.costs.min(axis=1))[:, None]
    pairs = np.where(is_valid, heaps.pairs, heaps.get_best_pairs()[:, None])
    costs = np.where(is_valid, heaps.costs, np.inf)
    if count <= MAX_RESCORED_COUNT:
        frames, ranks = np.nonzero(is_valid)
        for start in range(0, len(frames), MAX_BATCH_SIZE):
            batch = frames[start : start + MAX_BATCH_SIZE], ranks[start : start + MAX_BATCH_SIZE]
            indices = np.divmod(pairs[batch][:, None], len(problem.second))
            costs[batch] = problem.slice_frames(batch[0]).cost(*indices)[:, 0]
    order = np.lexsort((pairs, costs))[:, :count]
    pairs, costs = (np.take_along_axis(array, order, axis=1) for array in (pairs, costs))
    return Pairs(*np.divmod(pairs, len(problem.second)), costs), is_valid.all(axis=1)


def _fits_float32(problem: SearchProblem) -> bool:
    """Return whether float32 has the range and the precision for the problem's values."""
    for codebook in (problem.first, problem.second):
        peak, spread = np.abs(codebook).max(), np.ptp(codebook, axis=0).max()
        if not 1e-7 < peak < 1e7 or 0 < spread < peak / 30:
            return False
    are_weights_in_range = problem.weights is None or 1e-12 < problem.weights.max() < 1e12
    return bool(are_weights_in_range and np.abs(problem.frames).max() < 1e7)
