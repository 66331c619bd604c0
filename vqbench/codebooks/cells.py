"""Compiled loops over the cells of a codebook."""

import numpy as np

from vqbench.arrays import Array
from vqbench.jit import compile_kernel

MAX_MOVE_RATIO = 1.1  # a vector whose last cost ratio was above this is unlikely to move


@compile_kernel
def select_nearest(products: Array, half_norms: Array, nearest: Array) -> None:
    """nearest[n] = argsort(half_norms - products[n])[:count], by insertion.

    `products` is (vectors, size), `half_norms` is (size,), and `nearest` is (vectors, count).
    """
    count = nearest.shape[1]
    costs = np.empty(count, np.float32)
    for row in range(len(products)):
        threshold = np.float32(np.inf)
        for index in range(count):
            costs[index] = threshold
        for cell in range(len(half_norms)):
            cost = half_norms[cell] - products[row, cell]
            if cost < threshold:
                index = count - 1
                while index and costs[index - 1] > cost:
                    costs[index], nearest[row, index] = costs[index - 1], nearest[row, index - 1]
                    index -= 1
                costs[index], nearest[row, index] = cost, cell
                threshold = costs[count - 1]


@compile_kernel
def accumulate_by_cell(vectors: Array, labels: Array, sums: Array) -> None:
    """sums[labels[n]] += vectors[n], for every n."""
    for row in range(len(vectors)):
        total, vector = sums[labels[row]], vectors[row]
        for dim in range(len(vector)):
            total[dim] += vector[dim]


@compile_kernel(fastmath={"reassoc", "contract"})
def run_hartigan_pass(
    vectors: Array, nearest: Array, labels: Array, means: Array, counts: Array, ratios: Array
) -> int:
    """Move x from its cell a to a cell b if n_b/(n_b+1) |x-m_b|^2 < n_a/(n_a-1) |x-m_a|^2.

    This is Hartigan's rule. It accounts for the shift of both means m, so it improves codebooks on
    which Lloyd's iteration has converged, and it never empties a cell. Only the cells in `nearest`
    are tried. `ratios` receives the left side over the right side. Returns the number of moves.
    """
    move_count = 0
    for row in range(len(vectors)):
        current_cell = labels[row]
        if counts[current_cell] == 1 or ratios[row] > MAX_MOVE_RATIO:
            continue
        vector = vectors[row]
        current_cost, target_cost, target_cell = 0.0, np.inf, current_cell
        for cell in nearest[row]:
            mean, error = means[cell], np.float32(0)
            for dim in range(len(vector)):
                difference = vector[dim] - mean[dim]
                error += difference * difference
            if cell == current_cell:
                current_cost = error * counts[cell] / (counts[cell] - 1)
                continue
            cost = error * counts[cell] / (counts[cell] + 1)
            if cost < target_cost:
                target_cost, target_cell = cost, cell
        ratios[row] = target_cost / (current_cost + 1e-30)
        if target_cost < current_cost:
            counts[current_cell] -= 1
            counts[target_cell] += 1
            labels[row] = target_cell
            move_count += 1
            for cell, sign in ((current_cell, -1), (target_cell, 1)):
                mean, step = means[cell], np.float32(sign / counts[cell])
                for dim in range(len(vector)):
                    mean[dim] += step * (vector[dim] - mean[dim])
    return move_count
