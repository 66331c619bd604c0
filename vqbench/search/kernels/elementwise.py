"""The compiled cost of one pair, for each `CostFormula`.

    cost = sum_d w_d term(x_d, m_d) + the two penalties
    m    = max(a, b), or (a^(2/p) + b^(2/p))^(p/2) for the exponent p, or log(e^2a + e^2b) / 2
    term = (x - m)^2, or x/m - log(x/m) - 1 (Itakura-Saito),
           or ((x - m)^2 / v + log(2 pi v)) / 2 for the variance v of the larger of a and b

x is the frame, w its weights, and a and b are the candidates plus their offsets.
"""

from typing import NamedTuple

import numpy as np

from vqbench import simd
from vqbench.arrays import Array
from vqbench.search.compilation import compile_inlined_kernel, compile_inner_kernel
from vqbench.search.problem import SearchProblem
from vqbench.search.structure import CostFormula
from vqbench.simd import LANES, load


class Operands(NamedTuple):
    """A problem's arrays, with rows padded to whole SIMD vectors. Padding has weight 0."""

    formula: CostFormula
    candidates: Array  # (first_size + second_size, width); powers in a power sum; 1 / 2v for v
    penalties: Array  # (first_size + second_size,)
    first_size: int
    level_width: int  # the columns before the carried coordinates
    log_terms: Array  # (candidates or 0, level_width): log(v) / 2, minus its minimum in the column
    constant_cost: float  # what `compute_pair_cost` omits, so that no term is negative
    frames: Array  # (frames, width)
    weights: Array  # (frames or 1, width)
    offsets: Array  # (frames or 0, 2, width); factors of the powers if the formula sums powers


def pad_columns(array: Array, formula: CostFormula, fill_value: float) -> Array:
    """Pad the levels and the carried coordinates of (..., dims) each to a multiple of `LANES`."""
    part_count = 2 if formula.has_carried else 1
    parts = array.reshape(*array.shape[:-1], part_count, array.shape[-1] // part_count)
    part_width = -(-parts.shape[-1] // LANES) * LANES
    padded = simd.allocate_aligned((*parts.shape[:-1], part_width), array.dtype)
    padded[..., : parts.shape[-1]], padded[..., parts.shape[-1] :] = parts, fill_value
    return padded.reshape(*array.shape[:-1], part_count * part_width)


def prepare_operands(problem: SearchProblem, formula: CostFormula) -> Operands:
    """Lay out a problem whose arrays share one dtype.

    Raises FloatingPointError if that is float32 and a logarithm would overflow or underflow.
    """
    dtype, dims = problem.frames.dtype, problem.first.shape[1]
    candidates = pad_columns(np.vstack([problem.first, problem.second]), formula, 1)
    level_width = candidates.shape[1] // (2 if formula.has_carried else 1)
    offsets = np.zeros((2, 0, dims), dtype) if problem.offsets is None else problem.offsets
    offsets = pad_columns(offsets.swapaxes(0, 1), formula, 0)
    if formula.sums_powers:
        levels = candidates[:, :level_width]
        if formula.exponent:
            levels **= 2 / formula.exponent
        else:
            levels[:], offsets = np.exp(2 * levels), np.exp(2 * offsets)
    if dtype == np.float32 and formula.is_itakura_saito:
        _require_float32_range(candidates, problem.frames)
    elif dtype == np.float32 and formula.sums_powers and formula.exponent == 0:
        _require_float32_range(candidates[:, :level_width], offsets)
    frames, log_terms, constant_cost = problem.frames, candidates[:0, :level_width].copy(), 0.0
    if formula.is_gaussian:
        frames, variances = np.hstack([frames, frames]), candidates[:, level_width:]
        min_variances = variances.min(axis=0)
        log_terms = simd.copy_aligned(np.log(variances / min_variances) / 2)
        constant_cost = np.log(2 * np.pi * min_variances[: dims // 2].astype(float)).sum() / 2
        variances[:] = 0.5 / variances
    weights = np.ones(dims, dtype) if problem.weights is None else problem.weights
    penalties = np.concatenate(problem.penalties or [np.zeros(len(candidates))])
    return Operands(
        formula,
        candidates,
        penalties.astype(float),
        len(problem.first),
        level_width,
        log_terms,
        float(constant_cost),
        pad_columns(frames, formula, 1),
        pad_columns(np.atleast_2d(weights), formula, 0),
        offsets,
    )


def _require_float32_range(*arrays: Array) -> None:
    """Require that products and ratios of these positive values are normal float32 numbers."""
    if not all(((array > 1e-18) & (array < 1e18)).all() for array in arrays):
        raise FloatingPointError("a value is outside 1e-18 to 1e18")


@compile_inlined_kernel
def compute_pair_cost(
    operands: Operands, frame: int, first_row: int, second_row: int, lower_bound: bool
) -> float:
    """Return the cost of two rows of `operands.candidates` for one frame, minus `constant_cost`.

    With `lower_bound`, the Itakura-Saito term uses a faster logarithm, and is up to 0.06 too low.
    """
    formula, candidates, level_width = operands.formula, operands.candidates, operands.level_width
    width = candidates.shape[1]
    first_start, second_start, frame_start = first_row * width, second_row * width, frame * width
    weight_start = frame_start if len(operands.weights) > 1 else 0
    total = simd.create_zeros(candidates)
    for column in range(0, level_width, LANES):
        first = load(candidates, first_start + column)
        second = load(candidates, second_start + column)
        if len(operands.offsets):
            first_offset = load(operands.offsets, 2 * frame_start + column)
            second_offset = load(operands.offsets, 2 * frame_start + width + column)
            if formula.sums_powers:
                first, second = first * first_offset, second * second_offset
            else:
                first, second = first + first_offset, second + second_offset

        if not formula.sums_powers:
            mixed = simd.maximum(first, second)
        elif formula.exponent == 2:
            mixed = first + second
        elif formula.exponent == 1:
            mixed = simd.sqrt(first + second)
        elif formula.exponent == 0.5:
            mixed = simd.sqrt(simd.sqrt(first + second))
        else:
            mixed = simd.log(first + second) * 0.5

        observed = load(operands.frames, frame_start + column)
        weights = load(operands.weights, weight_start + column)
        if formula.is_itakura_saito:
            ratio = observed / mixed
            logarithm = simd.bound_log(ratio) if lower_bound else simd.log(ratio)
            total += weights * (ratio - 1 - logarithm)
            continue
        error = observed - mixed
        if not formula.has_carried:
            total += weights * error * error
            continue

        carried_column = level_width + column
        first_carried = load(candidates, first_start + carried_column)
        second_carried = load(candidates, second_start + carried_column)
        carried = simd.select_at_least(first, second, first_carried, second_carried)
        if formula.is_gaussian:
            first_logs = load(operands.log_terms, first_row * level_width + column)
            second_logs = load(operands.log_terms, second_row * level_width + column)
            total += carried * error * error
            total += simd.select_at_least(first, second, first_logs, second_logs)
        else:
            total += weights * error * error
            error = load(operands.frames, frame_start + carried_column) - carried
            total += load(operands.weights, weight_start + carried_column) * error * error
    cost: float = simd.sum_lanes(total)
    return cost + float(operands.penalties[first_row] + operands.penalties[second_row])


def compute_costs(
    problem: SearchProblem, formula: CostFormula, first: Array, second: Array
) -> Array:
    """Return the costs (frames, pairs) of the candidate indices `first` and `second`."""
    costs = np.empty(first.shape)
    operands = prepare_operands(problem, formula)
    _fill_costs(operands, first, second, costs)
    return costs + operands.constant_cost


@compile_inner_kernel
def _fill_costs(operands: Operands, first: Array, second: Array, costs: Array) -> None:
    for frame in range(len(costs)):
        for pair in range(costs.shape[1]):
            rows = first[frame, pair], operands.first_size + second[frame, pair]
            costs[frame, pair] = compute_pair_cost(operands, frame, rows[0], rows[1], False)
