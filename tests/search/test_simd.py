import numpy as np
import pytest
from numba import njit

from vqbench import simd
from vqbench.search import row_sums


@pytest.mark.parametrize("allow_avx2", [True, False])
def test_sum_maxima_matches_numpy(allow_avx2):
    sum_maxima = row_sums.define_intrinsics(allow_avx2)[0]
    table = np.random.default_rng(0).integers(1, 256, (5, 96), np.uint8)
    packed_sums = njit(lambda table: sum_maxima(table, 0, 1))(table)
    expected = np.abs(np.maximum(table[0], table[1:]).astype(int) - simd.BYTE_ZERO).sum(axis=1)
    assert [(packed_sums >> 16 * row) & 0xFFFF for row in range(4)] == expected.tolist()


@pytest.mark.parametrize("allow_avx2", [True, False])
def test_sum_selected_matches_numpy(allow_avx2):
    sum_selected, rng = row_sums.define_intrinsics(allow_avx2)[1], np.random.default_rng(0)
    terms = rng.integers(0, 256, (5, 64))
    lowest, highest = np.sort(rng.integers(0, 8, (2, 5, 64)) * 18, axis=0)
    table = np.hstack([terms, lowest, highest]).astype(np.uint8)
    packed_sums = njit(lambda table: sum_selected(table, 0, 1))(table)
    expected = np.minimum(
        np.where(highest[0] >= lowest[1:], terms[0], 255),
        np.where(highest[1:] >= lowest[0], terms[1:], 255),
    ).sum(axis=1)
    assert [(packed_sums >> 16 * row) & 0xFFFF for row in range(4)] == expected.tolist()


def test_append_within_limit_matches_numpy_for_every_mask():
    append = njit(
        lambda output, sums, addends: row_sums.append_within_limit(
            output, 1, 100, sums, addends, 2, 50000
        )
    )
    sums, addends = np.array([40000, 39990, 3, 0], np.uint16), np.zeros(6, np.int32)
    for mask in range(16):
        is_within = (mask >> np.arange(4) & 1).astype(bool)
        addends[2:] = 50001 - sums.astype(int) - is_within
        output = np.full(5, -1)
        count = append(output, sums.view(np.int64)[0], addends)
        assert output[:count].tolist() == [-1, *(100 + np.flatnonzero(is_within))]


@njit
def fill_logarithms(values, logarithms, upper_bounds):
    for start in range(0, len(values), simd.LANES):
        simd.store(logarithms, start, simd.log(simd.load(values, start)))
        simd.store(upper_bounds, start, simd.bound_log(simd.load(values, start)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_is_accurate_and_bound_log_is_above_it(dtype):
    values = np.geomspace(1e-30, 1e30, 1000 * simd.LANES).astype(dtype)
    logarithms, upper_bounds = np.empty((2, len(values)), dtype)
    fill_logarithms(values, logarithms, upper_bounds)
    expected = np.log(values, dtype=float)
    np.testing.assert_allclose(logarithms, expected, rtol=4 * np.finfo(dtype).eps)
    assert (upper_bounds >= expected).all()
    assert (upper_bounds <= expected + 0.06).all()
