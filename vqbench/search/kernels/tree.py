"""Exact branch-and-bound search for a `CostFormula`: MIXMAX or a power sum, one frame at a time.

    argmin_ij cost(i, j), where bound(I, J) <= cost(i, j) for every i below I and j below J

`bounds` and `gaussian_bounds` define the bound, and `elementwise` the cost. For each frame:

1. Seed the threshold from a few pairs and from the previous frame's pairs.
2. Compute the 8-bit row of each candidate that does not overshoot the frame by more than that.
3. Lower the threshold by coordinate descent on the bounds.
4. Build a tree over each source's remaining candidates, and descend both trees together.
5. Compute the cost of each pair whose bound is within the threshold.

Nothing is computed for all pairs, so the set-up is linear in the codebook size.
"""

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_inlined_kernel,
    compile_inner_kernel,
    compile_nested_kernel,
)
from vqbench.search.kernels import gaussian_bounds
from vqbench.search.kernels.bounds import (
    ARITY,
    MAX_BOUND,
    MAX_UNITS,
    ROOT_SIZE,
    Intervals,
    Table,
    allocate_table,
    build_trees,
    fill_leaf_rows,
    prepare_intervals,
)
from vqbench.search.kernels.elementwise import Operands, compute_pair_cost, prepare_operands
from vqbench.search.problem import SearchProblem
from vqbench.search.row_sums import append_within_limit, sum_maxima, sum_selected
from vqbench.search.structure import CostFormula
from vqbench.search.top_k import NO_PAIR, Heaps, clear_heap, push_candidate
from vqbench.simd import as_signed, as_unsigned

# The threshold in units, per term of a row. Rounding loses up to one unit per term, and a term is
# clipped at 127 units. A Gaussian's term is clipped at 255, and includes a large constant.
UNITS_PER_TERM, GAUSSIAN_UNITS_PER_TERM = 7, 32
MIN_RESOLUTION = 0.35  # compute the rows again if the threshold falls below this share of its seed
ROUNDING_MARGIN = 1.001  # bounds and costs round differently
DESCENT_STEPS = 3
# A frontier entry is one int64: a bound, and two row indices of ROW_BITS bits each. Only
# coordinate descent stores the bound, to sort by it.
ROW_BITS = 21
ROW_MASK = (1 << ROW_BITS) - 1


def search(problem: SearchProblem, heaps: Heaps, formula: CostFormula) -> None:
    """Fill `heaps` with the cheapest pairs of `problem`, whose cost is `formula`."""
    operands = prepare_operands(problem, formula)
    intervals, table = prepare_intervals(problem, operands), allocate_table(problem, operands)
    if formula.is_gaussian:
        gaussian_bounds.store_levels(table, intervals, operands)
    _add_rounding_tolerance(problem, heaps, formula)
    # A frontier holds the pairs below one root of the first tree, one scan, or the seed pairs.
    capacity = max(ROOT_SIZE * len(table.rows), 4 * heaps.pairs.shape[1] + 64)
    _search_all_frames(heaps, operands, intervals, table, np.zeros((2, capacity), np.int64))
    heaps.costs[:] += operands.constant_cost
    heaps.thresholds[:] += operands.constant_cost


def _add_rounding_tolerance(problem: SearchProblem, heaps: Heaps, formula: CostFormula) -> None:
    """Allow for the rounding errors that are not proportional to the frame's values."""
    eps, dims = float(np.finfo(problem.frames.dtype).eps), problem.frames.shape[1]
    weights = np.ones(dims) if problem.weights is None else problem.weights
    if formula.is_itakura_saito:
        heaps.tolerances[:] += 4 * eps * dims
    elif formula.is_gaussian:
        min_variances = np.minimum(problem.first.min(axis=0), problem.second.min(axis=0))[dims:]
        heaps.tolerances[:] += eps**1.5 * (problem.frames**2 / min_variances).sum(axis=1) + eps
    elif formula.exponent == 0:
        heaps.tolerances[:] += 64 * eps**1.5 * weights.sum(axis=-1)
    if problem.offsets is not None:
        heaps.tolerances[:] += 64 * eps**1.5 * (problem.offsets**2 * weights).sum(axis=(0, 2))


@compile_inner_kernel
def _search_all_frames(
    heaps: Heaps, operands: Operands, intervals: Intervals, table: Table, frontiers: Array
) -> None:
    is_gaussian = operands.formula.is_gaussian
    units_per_term = GAUSSIAN_UNITS_PER_TERM if is_gaussian else UNITS_PER_TERM
    units = min(units_per_term * table.term_count, MAX_BOUND // 2)
    for frame in range(len(operands.frames)):
        _seed_threshold(heaps, operands, frontiers[0], frame)
        while True:
            threshold = heaps.thresholds[frame]
            scale = units / min(max(threshold, 1e-200), 1e200)
            limit = _get_limit(heaps, frame, scale)
            if is_gaussian:
                gaussian_bounds.fill_terms(table, operands, frame, scale)
            else:
                fill_leaf_rows(table, intervals, operands, frame, scale, limit)
            if table.leaf_counts[0] == 0 or table.leaf_counts[1] == 0:
                break
            for source in range(2):
                _descend_coordinates(heaps, operands, table, frontiers[0], frame, source)
            if threshold <= 0 or heaps.thresholds[frame] >= MIN_RESOLUTION * threshold:
                break
        build_trees(table, _get_limit(heaps, frame, scale))
        for root in range((table.leaf_counts[0] + ROOT_SIZE - 1) // ROOT_SIZE):
            count = _expand_root(table, frontiers, root, _get_limit(heaps, frame, scale))
            if count:
                _convert_to_candidates(table, frontiers[0, :count])
                _evaluate_pairs(heaps, operands, frontiers[0, :count], frame)


@compile_inlined_kernel
def _get_limit(heaps: Heaps, frame: int, scale: float) -> int:
    """Return the frame's threshold in units, rounded up."""
    return int(min(heaps.thresholds[frame] * scale * ROUNDING_MARGIN + 1, MAX_UNITS))


@compile_inlined_kernel
def _pack_entry(bound: int, row: int, other_row: int) -> int:
    return (bound << 2 * ROW_BITS) | (row << ROW_BITS) | other_row


@compile_inlined_kernel
def _unpack_entry(entry: int) -> tuple[int, int, int]:
    return entry >> 2 * ROW_BITS, (entry >> ROW_BITS) & ROW_MASK, entry & ROW_MASK


@compile_nested_kernel
def _convert_to_candidates(table: Table, entries: Array) -> None:
    """Replace each entry's two leaves by their rows of `Operands.candidates`, in source order."""
    for index in range(len(entries)):
        bound, leaf, other_leaf = _unpack_entry(entries[index])
        row, other_row = table.candidate_rows[leaf], table.candidate_rows[other_leaf]
        entries[index] = _pack_entry(bound, min(row, other_row), max(row, other_row))


@compile_nested_kernel
def _evaluate_pairs(heaps: Heaps, operands: Operands, entries: Array, frame: int) -> None:
    """Push the pairs of candidate rows whose cost is within the frame's threshold."""
    first_size = operands.first_size
    second_size = len(operands.candidates) - first_size
    for entry in entries:
        _, first_row, second_row = _unpack_entry(entry)
        is_lower_bound = operands.formula.is_itakura_saito
        while True:
            cost = compute_pair_cost(operands, frame, first_row, second_row, is_lower_bound)
            if not cost <= heaps.thresholds[frame]:
                break
            if not is_lower_bound:
                pair = first_row * second_size + second_row - first_size
                push_candidate(heaps, frame, cost, pair)
                break
            is_lower_bound = False


@compile_nested_kernel
def _seed_threshold(heaps: Heaps, operands: Operands, frontier: Array, frame: int) -> None:
    """Lower the threshold with the previous frame's pairs, and with a regular grid of pairs."""
    first_size, no_bound = operands.first_size, as_signed(0)
    second_size, count = len(operands.candidates) - first_size, 0
    for pair in heaps.pairs[max(frame - 1, 0)]:
        if pair != NO_PAIR:
            second_row = first_size + pair % second_size
            frontier[count] = _pack_entry(no_bound, pair // second_size, second_row)
            count += 1
    _evaluate_pairs(heaps, operands, frontier[:count], frame)
    clear_heap(heaps, frame)
    grid_side = int(np.sqrt(heaps.pairs.shape[1])) + 2
    row_count, column_count = min(grid_side, first_size), min(grid_side, second_size)
    for index in range(row_count * column_count):
        first_row = index // column_count * first_size // row_count
        second_row = first_size + index % column_count * second_size // column_count
        frontier[index] = _pack_entry(no_bound, first_row, second_row)
    _evaluate_pairs(heaps, operands, frontier[: row_count * column_count], frame)
    clear_heap(heaps, frame)


@compile_nested_kernel
def _descend_coordinates(
    heaps: Heaps,
    operands: Operands,
    table: Table,
    frontier: Array,
    frame: int,
    source: int,
) -> None:
    """Start at the leaf of `source` with least overshoot, and alternately find the best partner."""
    leaf = start = table.starts[source, 0]
    for other_leaf in range(start, start + table.leaf_counts[source]):
        if table.overshoots[other_leaf] < table.overshoots[leaf]:
            leaf = other_leaf
    # One pair sets the threshold of a search for the best pair. A list needs a full heap.
    pair_count = 3 * heaps.pairs.shape[1] // 2 if heaps.relative_tolerance == np.inf else 1
    for _ in range(DESCENT_STEPS):
        source = 1 - source
        count = _list_bounds(table, frontier, leaf, source)
        entries = frontier[: _select_lowest(frontier[:count], pair_count)]
        leaf = entries[0] & ROW_MASK
        _convert_to_candidates(table, entries)
        _evaluate_pairs(heaps, operands, entries, frame)
        clear_heap(heaps, frame)


@compile_nested_kernel
def _select_lowest(entries: Array, count: int) -> int:
    """Move the lowest entry to index 0, and the next lowest below `count`. Returns their number."""
    lowest = 0
    for index in range(len(entries)):
        if entries[index] < entries[lowest]:
            lowest = index
    entries[0], entries[lowest] = entries[lowest], entries[0]
    start, stop = 1, len(entries)
    while start < count < stop:  # quickselect
        pivot_index = (start + stop) // 2
        pivot, entries[pivot_index], boundary = entries[pivot_index], entries[stop - 1], start
        for index in range(start, stop - 1):
            entry = entries[index]
            entries[index], entries[boundary] = entries[boundary], entry
            boundary += entry < pivot
        entries[stop - 1], entries[boundary] = entries[boundary], pivot
        start, stop = (boundary + 1, stop) if boundary < count else (start, boundary)
    return min(count, len(entries))


@compile_inlined_kernel
def _list_bounds(table: Table, frontier: Array, leaf: int, source: int) -> int:
    """List the pairs of `leaf` and each leaf of `source`, with their bounds. Returns the count."""
    start, count = table.starts[source, 0], table.leaf_counts[source]
    for group in range(start, start + count, ARITY):
        packed_sums = _sum_rows(table, leaf, group)
        for child in range(ARITY):
            bound = (packed_sums >> 16 * child) & MAX_BOUND
            bound += table.penalties[as_unsigned(group + child)]
            frontier[as_unsigned(group + child - start)] = _pack_entry(bound, leaf, group + child)
    return int(count)


@compile_nested_kernel
def _expand_root(table: Table, frontiers: Array, root: int, limit: int) -> int:
    """List in `frontiers[0]` the leaf pairs within `limit` below a root of the first tree.

    The search is breadth first. Returns the number of pairs.
    """
    root_row, start, count = table.starts[0, 2] + root, table.starts[1, 2], as_signed(0)
    for group in range(start, start + (table.leaf_counts[1] + ROOT_SIZE - 1) // ROOT_SIZE, ARITY):
        count = _append_group(table, frontiers[0], count, root_row, group, limit)
    # Each step replaces (u, v) by (v, a child of u), so it splits the two sources in turn.
    for step in range(4):
        source, level = step % 2, 2 - step // 2
        parents, children = frontiers[step % 2, :count], frontiers[1 - step % 2]
        parent_start, child_start = table.starts[source, level], table.starts[source, level - 1]
        count = as_signed(0)
        for entry in parents:
            _, parent, single = _unpack_entry(entry)
            group = child_start + ARITY * (parent - parent_start)
            count = _append_group(table, children, count, single, group, limit)
    return int(count)


@compile_inlined_kernel
def _append_group(
    table: Table, frontier: Array, count: int, single: int, group: int, limit: int
) -> int:
    """Append the pairs of `single` and `ARITY` rows that are within `limit`. Returns the count."""
    sums, first_entry = _sum_rows(table, single, group), (single << ROW_BITS) | group
    limit -= table.penalties[as_unsigned(single)]
    return int(
        append_within_limit(frontier, count, first_entry, sums, table.penalties, group, limit)
    )


@compile_inlined_kernel
def _sum_rows(table: Table, single: int, group: int) -> int:
    """Return the packed bounds, without penalties, of `single` and `ARITY` rows from `group`."""
    if table.rows.shape[1] == table.term_count:
        return int(sum_maxima(table.rows, single, group))
    return int(sum_selected(table.rows, single, group))
