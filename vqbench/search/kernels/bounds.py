"""One frame's table of 8-bit lower bounds, for the tree search.

With h = max(a, b), the mixed value lies between mix(h, f) and mix(h, h), where f is the minimum of
the other codebook. The least term over that interval is a lower bound. Let s(h) be that term, with
a minus sign where the interval is below the frame. Each candidate then needs one row of the table:

    cost(a, b) >= sum_d |max(s(a_d), s(b_d))|

For a set of candidates, the row median(min s, 0, max s) gives the same inequality for every member,
so a node of a tree is one more row. A carried coordinate comes from either candidate, so it is
stored as minus its term, and the maximum selects the smaller term.

Rows are scaled so that the frame's threshold is a fixed number of units, and rounded toward zero.
"""

from typing import NamedTuple

import numpy as np

from vqbench import simd
from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_inlined_kernel,
    compile_nested_kernel,
)
from vqbench.search.kernels.elementwise import Operands, pad_columns
from vqbench.search.ordering import order_by_similarity
from vqbench.search.problem import SearchProblem
from vqbench.search.structure import CostFormula
from vqbench.simd import BYTE_ZERO, LANES, load, store

ARITY = 4  # children of a node: the number of rows that `sum_maxima` compares at once
ROOT_SIZE = ARITY * ARITY  # candidates below a root; each tree has two levels of nodes
GROUP_SIZE = 8  # consecutive candidates that one test against their minimum can reject
MAX_UNITS = 1 << 18  # above any threshold, and small enough for the bound of a frontier entry
MAX_BOUND = 0xFFFF  # of one sum of `sum_maxima`
MAX_DROPPED_COLUMNS = 4  # omitting these columns weakens a bound less than a vector costs
MIN_POSITIVE_TERM = 1e-6  # a maximum with this is one instruction, and a maximum with 0 is two


class Intervals(NamedTuple):
    """The range of each candidate's mixed values. They are logarithms under Itakura-Saito."""

    # (rows, width): each source's candidates in similarity order, as groups of GROUP_SIZE rows
    # that are each preceded by their elementwise minimum
    lowest_values: Array  # mix(h, f)
    highest_values: Array  # mix(h, h); empty unless the formula sums powers
    candidate_rows: Array  # (rows,): the row in `Operands.candidates`, or -1 for padding
    penalties: Array  # (rows,)
    starts: Array  # (3,): the first row of each source, and the row count
    min_penalties: Array  # (2,)
    frames: Array  # (2, frames, width): minus each source's offsets

    def list_candidate_rows(self) -> list[Array]:
        """Return each source's rows of `Operands.candidates`, in similarity order."""
        groups = np.split(self.candidate_rows, self.starts[1:2])
        members = [rows.reshape(-1, 1 + GROUP_SIZE)[:, 1:] for rows in groups]
        return [rows[rows >= 0] for rows in members]


class Table(NamedTuple):
    """The rows of one frame. Source k has leaves, nodes and roots from `starts[k]`."""

    rows: Array  # (capacity, term_count), uint8; three times as wide for Gaussians
    term_count: int
    penalties: Array  # (capacity,): in units; for a node, the minimum of its children
    overshoots: Array  # (capacity,): a lower bound on the cost of every pair with this leaf
    candidate_rows: Array  # (capacity,): each leaf's row in `Operands.candidates`
    starts: Array  # (2, 3): the first leaf, node and root of each source
    leaf_counts: Array  # (2,)
    scaled_weights: Array  # (width,): the frame's weights, in units


def prepare_intervals(problem: SearchProblem, operands: Operands) -> Intervals:
    """Order and group the candidates of a problem whose arrays share one dtype."""
    formula = operands.formula
    frames = np.log(problem.frames) if formula.is_itakura_saito else problem.frames
    lowest_values, highest_values, candidate_rows, penalties = [], [], [], []
    for source, first_row in enumerate((0, operands.first_size)):
        lowest, highest = _compute_intervals(problem, formula, source)
        order = order_by_similarity(_compress_levels(highest, problem, formula), ARITY)
        padding = -len(order) % GROUP_SIZE
        groups = np.pad(order, (0, padding), "edge").reshape(-1, GROUP_SIZE)
        lowest_values.append(_prepend_minima(pad_columns(lowest, formula, 1)[groups]))
        highest_groups = groups if formula.sums_powers else groups[:0]
        highest_values.append(_prepend_minima(pad_columns(highest, formula, 1)[highest_groups]))
        penalties.append(_prepend_minima(operands.penalties[first_row + groups]))
        rows = np.pad(first_row + order, (0, padding), constant_values=-1)
        candidate_rows.append(_prepend_minima(rows.reshape(groups.shape)))
    targets = np.stack([frames, frames]) if problem.offsets is None else frames - problem.offsets
    return Intervals(
        simd.copy_aligned(np.concatenate(lowest_values)),
        simd.copy_aligned(np.concatenate(highest_values)),
        np.concatenate(candidate_rows),
        np.concatenate(penalties),
        np.cumsum([0, *map(len, penalties)]),
        np.array([source_penalties.min() for source_penalties in penalties]),
        pad_columns(targets[:, :0, :0] if formula.is_gaussian else targets, formula, 1),
    )


def _compute_intervals(
    problem: SearchProblem, formula: CostFormula, source: int
) -> tuple[Array, Array]:
    """Return mix(h, f) and mix(h, h) for each candidate h of one source, each (size, dims)."""
    codebooks = problem.first, problem.second
    lowest = highest = codebooks[source]
    if formula.sums_powers:
        highest = np.asarray(problem.mixing(highest, highest), highest.dtype)
        if problem.offsets is None:
            levels = slice(lowest.shape[1] // (2 if formula.has_carried else 1))
            floor = codebooks[1 - source].min(axis=0, keepdims=True)
            lowest = lowest.copy()
            lowest[:, levels] = problem.mixing(codebooks[source], floor)[:, levels]
        if not (np.isfinite(lowest).all() and np.isfinite(highest).all()):
            raise FloatingPointError("a mixed pair is not finite")
    if formula.is_itakura_saito:
        return np.log(lowest), np.log(highest)
    return lowest, highest


def _compress_levels(codebook: Array, problem: SearchProblem, formula: CostFormula) -> Array:
    """Return vectors whose Euclidean distances approximate the problem's distance."""
    levels = codebook[:, : codebook.shape[1] // (2 if formula.has_carried else 1)]
    if formula.is_gaussian:
        return levels
    if problem.frame_weights is None or codebook.min() < 0:
        scaled: Array = codebook * problem.compute_typical_scale()
        return scaled
    # Per-frame weights, such as Fisher information, usually fall as the level rises.
    return np.sqrt(levels)


def _prepend_minima(groups: Array) -> Array:
    """(groups, GROUP_SIZE, ...) -> (groups * (1 + GROUP_SIZE), ...)."""
    rows = np.concatenate([groups.min(axis=1, keepdims=True), groups], axis=1)
    return rows.reshape(-1, *groups.shape[2:])


def allocate_table(problem: SearchProblem, operands: Operands) -> Table:
    """Allocate a table that can hold every candidate of the problem."""
    formula, width, dims = operands.formula, operands.frames.shape[1], problem.frames.shape[1]
    term_count = width
    if formula.is_gaussian or not formula.has_carried:
        term_count = max(1, -(-(dims - MAX_DROPPED_COLUMNS) // LANES)) * LANES
    term_count = min(term_count, MAX_BOUND // LANES * LANES)
    row_width, level_sizes = (3 if formula.is_gaussian else 1) * term_count, []
    for codebook in (problem.first, problem.second):
        root_count = ARITY * (len(codebook) // (ARITY * ROOT_SIZE) + 1)
        level_sizes += [root_count * ROOT_SIZE, root_count * ARITY, root_count]
    *starts, capacity = np.cumsum([0, *level_sizes])
    return Table(
        simd.copy_aligned(np.zeros((capacity, row_width), np.uint8)),
        term_count,
        np.zeros(capacity, np.int32),
        np.zeros(capacity),
        np.zeros(capacity, np.int64),
        np.reshape(starts, (2, 3)),
        np.zeros(2, np.int64),
        simd.copy_aligned(np.zeros(width, operands.frames.dtype)),
    )


@compile_nested_kernel
def fill_leaf_rows(
    table: Table, intervals: Intervals, operands: Operands, frame: int, scale: float, limit: float
) -> None:
    """Compute the rows of the candidates whose overshoot is at most `limit` units.

    `scale` is the number of units in a cost of 1.
    """
    weights = operands.weights[frame if len(operands.weights) > 1 else 0]
    for column in range(len(weights)):
        table.scaled_weights[column] = min(weights[column] * scale, 1e30)
    for source in range(2):
        leaf = table.starts[source, 0]
        partner_penalty = intervals.min_penalties[1 - source]
        for group in range(intervals.starts[source], intervals.starts[source + 1], 1 + GROUP_SIZE):
            for row in range(group, group + 1 + GROUP_SIZE):
                if row > group and intervals.candidate_rows[row] < 0:
                    break
                overshoot = _store_row(table, intervals, operands, frame, source, row, leaf)
                overshoot += (intervals.penalties[row] + partner_penalty) * scale
                if row == group and overshoot > limit:
                    break
                table.overshoots[leaf] = overshoot
                table.candidate_rows[leaf] = intervals.candidate_rows[row]
                table.penalties[leaf] = min(intervals.penalties[row] * scale, MAX_UNITS)
                leaf += row > group and overshoot <= limit
        table.leaf_counts[source] = leaf - table.starts[source, 0]
        pad_level(table, table.starts[source, 0], table.leaf_counts[source])


@compile_inlined_kernel
def _store_row(
    table: Table,
    intervals: Intervals,
    operands: Operands,
    frame: int,
    source: int,
    row: int,
    leaf: int,
) -> float:
    """Store s(values[row]) in `table.rows[leaf]`. Returns the sum of its positive terms."""
    formula, width, table_width = (
        operands.formula,
        intervals.lowest_values.shape[1],
        table.rows.shape[1],
    )
    frame_start = (source * intervals.frames.shape[1] + frame) * width
    max_term = min(BYTE_ZERO - 1, MAX_BOUND // table_width)
    overshoot = simd.create_zeros(intervals.frames)
    for column in range(0, table_width, LANES):
        observed = load(intervals.frames, frame_start + column)
        error = load(intervals.lowest_values, row * width + column) - observed
        if column >= operands.level_width:
            error = simd.absolute(error) * -1
        elif formula.sums_powers:
            highest_error = load(intervals.highest_values, row * width + column) - observed
            error = simd.maximum(error, simd.minimum(highest_error, 0))

        if formula.is_itakura_saito:
            # The term is exp(-e) + e - 1. exp(-e / 4) is at least its cubic Taylor polynomial, and
            # the constant 1.00002 allows for rounding.
            cubic = ((error * (-1 / 384) + 1 / 32) * error - 1 / 4) * error + 1
            exponential = simd.maximum(cubic, MIN_POSITIVE_TERM)
            for _ in range(2):
                exponential *= exponential
            terms = simd.copysign(simd.maximum(exponential + error - 1.00002, 0), error)
        else:
            terms = error * simd.absolute(error)
        terms *= load(table.scaled_weights, column)
        overshoot += simd.maximum(terms, MIN_POSITIVE_TERM)
        clipped = simd.maximum(simd.minimum(terms, max_term), -max_term)
        store(table.rows, leaf * table_width + column, simd.quantise(clipped))
    return float(simd.sum_lanes(overshoot))


@compile_nested_kernel
def build_trees(table: Table, limit: float) -> None:
    """Remove the leaves whose overshoot exceeds `limit` units, and compute the nodes and roots."""
    width = table.rows.shape[1]
    for source in range(2):
        start, count = table.starts[source, 0], 0
        for leaf in range(start, start + table.leaf_counts[source]):
            if table.overshoots[leaf] <= limit:
                target = start + count
                for column in range(0, width if target < leaf else 0, LANES):
                    row_values = load(table.rows, leaf * width + column)
                    store(table.rows, target * width + column, row_values)
                table.penalties[target] = table.penalties[leaf]
                table.candidate_rows[target] = table.candidate_rows[leaf]
                count += 1
        table.leaf_counts[source] = count
        for level in range(3):
            start = table.starts[source, level]
            pad_level(table, start, count)
            count = (count + ARITY - 1) // ARITY
            if level < 2:
                for parent in range(count):
                    parent_row = table.starts[source, level + 1] + parent
                    _merge_children(table, start + ARITY * parent, parent_row)


@compile_nested_kernel
def pad_level(table: Table, start: int, count: int) -> None:
    """Extend `count` rows to a multiple of `ARITY` with copies that no pair can use."""
    width = table.rows.shape[1]
    for row in range(start + count, start + (count + ARITY - 1) // ARITY * ARITY):
        table.penalties[row] = 2 * MAX_UNITS
        for column in range(0, width, LANES):
            store(table.rows, row * width + column, load(table.rows, (row - 1) * width + column))


@compile_nested_kernel
def _merge_children(table: Table, first_child: int, parent: int) -> None:
    """Store the node of `ARITY` consecutive rows in the row `parent`."""
    width, term_count = table.rows.shape[1], table.term_count
    for column in range(0, width, LANES):
        lowest = highest = load(table.rows, first_child * width + column)
        for child in range(first_child + 1, first_child + ARITY):
            terms = load(table.rows, child * width + column)
            lowest, highest = simd.minimum(lowest, terms), simd.maximum(highest, terms)
        if width == term_count:
            merged = simd.maximum(lowest, simd.minimum(highest, BYTE_ZERO))
        else:  # Gaussians: the minimum of the terms and lowest levels, and the highest level
            merged = lowest if column < 2 * term_count else highest
        store(table.rows, parent * width + column, merged)
    table.penalties[parent] = table.penalties[first_child]
    for child in range(first_child + 1, first_child + ARITY):
        table.penalties[parent] = min(table.penalties[parent], table.penalties[child])
