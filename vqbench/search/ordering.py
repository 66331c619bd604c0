"""Order codevectors so that neighbours are similar, which makes their bounding boxes tight."""

import numpy as np

from vqbench.arrays import Array
from vqbench.search.compilation import (
    compile_allocating_kernel,
)
from vqbench.simd import as_unsigned

POWER_ITERATIONS = 3  # an approximate principal axis splits the vectors as well as the exact one


def order_by_similarity(vectors: Array, leaf_size: int) -> Array:
    """Return a permutation (count,) of `vectors` (count, dims).

    The vectors are split recursively along their principal axis. Every aligned run of
    `leaf_size` times a power of two indices is one subtree.
    """
    centred = vectors - vectors.mean(axis=0)
    normalised = np.ascontiguousarray(centred / (np.abs(centred).max() or 1), np.float32)
    order = np.arange(len(vectors))
    run_size = leaf_size
    while run_size < len(vectors):
        run_size *= 2
    while run_size > leaf_size:
        projections = _project_runs(normalised, order, run_size)
        order = order[np.lexsort((projections, np.arange(len(order)) // run_size))]
        run_size //= 2
    return order


@compile_allocating_kernel
def _project_runs(vectors: Array, order: Array, run_size: int) -> Array:
    """Project each run of `vectors[order]` on its own principal axis, by power iteration."""
    dims = vectors.shape[1]
    projections, axis = np.zeros(len(order), np.float32), np.zeros(dims, np.float32)
    for start in range(0, len(order), run_size):
        stop = min(start + run_size, len(order))
        projections[start:stop] = 0
        projections[start] = 1
        for _ in range(POWER_ITERATIONS + 1):
            mean, peak = np.float32(0), np.float32(1e-30)
            for index in range(start, stop):
                mean += projections[index] / np.float32(stop - start)
            for index in range(start, stop):
                peak = max(peak, abs(projections[index] - mean))
            axis[:] = 0
            for index in range(start, stop):
                row, weight = as_unsigned(order[index]), (projections[index] - mean) / peak
                for dim in range(dims):
                    axis[dim] += weight * vectors[row, dim]
            for index in range(start, stop):
                row, projection = as_unsigned(order[index]), np.float32(0)
                for dim in range(dims):
                    projection += axis[dim] * vectors[row, dim]
                projections[index] = projection
    return projections
