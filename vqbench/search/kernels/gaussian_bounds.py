"""The rows of the tree search for Gaussians under MIXMAX.

In each dimension a pair has the term of the Gaussian with the higher mean, so

    cost(I, J) >= sum_d min(term_I if high_I >= low_J, term_J if high_J >= low_I)

where term is the minimum over a set of Gaussians, and low and high are the range of the ranks of
their means. A row holds the terms, which change with the frame, and then those two levels.
"""

import numpy as np

from vqbench import simd
from vqbench.search.compilation import compile_nested_kernel
from vqbench.search.kernels.bounds import MAX_BOUND, MAX_UNITS, Intervals, Table, pad_level
from vqbench.search.kernels.elementwise import Operands
from vqbench.simd import BYTE_ZERO, LANES, load, store

LEVEL_COUNT = 128


def store_levels(table: Table, intervals: Intervals, operands: Operands) -> None:
    """Assign every candidate a leaf, in similarity order, and store its quantised ranks."""
    means = operands.candidates[:, : table.term_count]
    # Of equal means, the first source's gives the term. The stable sort ranks it higher.
    descending_order = np.argsort(-means.T, axis=1, kind="stable")
    levels = np.empty(descending_order.shape, np.uint8)
    quantised_ranks = np.arange(len(means))[::-1] * LEVEL_COUNT // len(means)
    np.put_along_axis(levels, descending_order, quantised_ranks[None], axis=1)
    for source, rows in enumerate(intervals.list_candidate_rows()):
        leaves = slice(table.starts[source, 0], table.starts[source, 0] + len(rows))
        table.rows[leaves, table.term_count :] = np.tile(levels.T[rows], 2)
        table.candidate_rows[leaves], table.leaf_counts[source] = rows, len(rows)


@compile_nested_kernel
def fill_terms(table: Table, operands: Operands, frame: int, scale: float) -> None:
    """Store every leaf's terms for one frame. `scale` is the number of units in a cost of 1."""
    width, level_width = operands.candidates.shape[1], operands.level_width
    max_term, term_scale = min(255, MAX_BOUND // table.term_count), min(scale, 1e30)
    for source in range(2):
        start, count = table.starts[source, 0], table.leaf_counts[source]
        for leaf in range(start, start + count):
            row = table.candidate_rows[leaf]
            table.penalties[leaf] = min(operands.penalties[row] * scale, MAX_UNITS)
            for column in range(0, table.term_count, LANES):
                error = load(operands.candidates, row * width + column)
                error -= load(operands.frames, frame * width + column)
                half_precision = load(operands.candidates, row * width + level_width + column)
                terms = half_precision * error * error
                terms += load(operands.log_terms, row * level_width + column)
                # `quantise` rounds negative values up, so subtract one more than it adds.
                shifted = simd.minimum(terms * term_scale, max_term) - (BYTE_ZERO + 1)
                store(table.rows, leaf * table.rows.shape[1] + column, simd.quantise(shifted))
        pad_level(table, start, count)
