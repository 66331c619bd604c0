"""Inference in the linear Gaussian model of one pair of cells.

    errors = z @ A + noise,  z ~ N(0, I),  noise ~ N(0, I)

A stacks both cells' loadings, each multiplied by its source's slopes. The Cholesky factor of
I + [A; errors] [A; errors]^T gives log det(I + A A^T), the quadratic form
errors (I + A^T A)^-1 errors^T and, by back substitution, the posterior mean of z.
"""

import numpy as np

from vqbench import Array, compile_kernel, simd

BLOCK_HEIGHT = 4  # rows of the factor whose sums stay in registers together
_OPTIONS = {"fastmath": True, "error_model": "numpy"}


def transpose_loadings(loadings: Array) -> Array:
    """(cells, factors, dims) -> (cells, dims, factors), with room to load a vector past its end."""
    buffer = np.zeros(loadings.size + simd.HALF_LANES, np.float32)
    transposed = buffer[: loadings.size].reshape(loadings.transpose(0, 2, 1).shape)
    transposed[...] = loadings.transpose(0, 2, 1)
    return transposed


@compile_kernel(**_OPTIONS, _nrt=False, forceinline=True)
def _add_products(rows: Array, row_count: int, sign: float, factor: Array, top: int) -> None:
    """Add sign * rows.T @ rows, over `row_count` rows, to the block of `factor` from row `top`."""
    width = factor.shape[1]
    for left in range(top // simd.HALF_LANES * simd.HALF_LANES, width, simd.HALF_LANES):
        start = top * width + left
        a, b = simd.load_half(factor, start) * sign, simd.load_half(factor, start + width) * sign
        c = simd.load_half(factor, start + 2 * width) * sign
        d = simd.load_half(factor, start + 3 * width) * sign
        for index in range(row_count):
            row, values = rows[simd.as_unsigned(index)], simd.load_half(rows, index * width + left)
            a += values * row[simd.as_unsigned(top)]
            b += values * row[simd.as_unsigned(top + 1)]
            c += values * row[simd.as_unsigned(top + 2)]
            d += values * row[simd.as_unsigned(top + 3)]
        simd.store(factor, start, a * sign)
        simd.store(factor, start + width, b * sign)
        simd.store(factor, start + 2 * width, c * sign)
        simd.store(factor, start + 3 * width, d * sign)


@compile_kernel(**_OPTIONS, _nrt=False)
def _compute_cholesky_factor(columns: Array, dim_count: int, count: int, factor: Array) -> None:
    """Fill `count` rows of the upper triangle U, where U.T @ U = I + columns.T @ columns."""
    width = factor.shape[1]
    factor[:] = 0
    for top in range(0, count, BLOCK_HEIGHT):
        _add_products(columns, dim_count, 1.0, factor, top)
        _add_products(factor, top, -1.0, factor, top)
        for row in range(top, min(top + BLOCK_HEIGHT, count)):
            pivot = factor[row, row]
            for earlier in range(top, row):
                pivot -= factor[earlier, row] ** 2
            diagonal = np.sqrt(max(pivot, np.float32(0)) + np.float32(1))
            reciprocal = np.float32(1) / diagonal
            for left in range(row // simd.HALF_LANES * simd.HALF_LANES, width, simd.HALF_LANES):
                values = simd.load_half(factor, row * width + left)
                for earlier in range(top, row):
                    values -= simd.load_half(factor, earlier * width + left) * factor[earlier, row]
                simd.store(factor, row * width + left, values * reciprocal)
            factor[row, row] = diagonal


@compile_kernel(**_OPTIONS)
def solve_pairs(
    loadings: Array,  # (cells, dims, factors), from `transpose_loadings`
    cells: Array,  # (2, pairs)
    slopes: Array,  # (2, pairs, dims)
    errors: Array,  # (pairs, dims)
    shifts: Array,  # (2, pairs, dims), or empty
) -> tuple[Array, Array]:
    """Return each pair's log determinant and quadratic form, both of shape (pairs,).

    Unless `shifts` is empty, it receives each source's z @ loadings, and z @ A is subtracted from
    `errors`.
    """
    (_, dim_count, factor_count), pair_count = loadings.shape, len(errors)
    error_column = 2 * factor_count
    width = (error_column // simd.HALF_LANES + 1) * simd.HALF_LANES
    # Whole vectors overrun a source's factors. Later stores overwrite the excess, or it is stored
    # after `error_column` or in one extra row, on which no result depends.
    columns = np.zeros((dim_count + 1, width), np.float32)
    factor, means = np.zeros((width, width), np.float32), np.zeros(error_column, np.float32)
    log_determinants, quadratic_forms = np.zeros(pair_count), np.zeros(pair_count)
    for n in range(pair_count):
        for dim in range(dim_count):
            for source in range(2):
                origin = (cells[source, n] * dim_count + dim) * factor_count
                target, slope = dim * width + source * factor_count, slopes[source, n, dim]
                for offset in range(0, factor_count, simd.HALF_LANES):
                    simd.store(
                        columns, target + offset, simd.load_half(loadings, origin + offset) * slope
                    )
            columns[dim, error_column] = errors[n, dim]
        _compute_cholesky_factor(columns, dim_count, error_column + 1, factor)
        for top in range(0, error_column, simd.HALF_LANES):
            product = 1.0
            for k in range(top, min(top + simd.HALF_LANES, error_column)):
                product *= factor[k, k]
            log_determinants[n] += 2 * np.log(product)
        quadratic_forms[n] = factor[error_column, error_column] ** 2 - 1
        if not len(shifts):
            continue

        for k in range(error_column - 1, -1, -1):
            mean = factor[k, error_column]
            for later in range(k + 1, error_column):
                mean -= factor[k, simd.as_unsigned(later)] * means[simd.as_unsigned(later)]
            means[k] = mean / factor[k, k]
        for source in range(2):
            cell_loadings = loadings[cells[source, n]]
            source_means = means[source * factor_count : (source + 1) * factor_count]
            for dim in range(dim_count):
                shift = np.float32(0)
                for k in range(factor_count):
                    shift += cell_loadings[dim, k] * source_means[k]
                shifts[source, n, dim] = shift
                errors[n, dim] -= slopes[source, n, dim] * shift
    return log_determinants, quadratic_forms
