"""Each kernel against brute force, with penalties and for lists of several pairs."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.search.brute_force import (
    DIMS,
    SEEDS,
    SIZES,
    assert_lowest_costs,
    compute_all_costs,
    compute_itakura_saito_terms,
    compute_squared_errors,
    generate_arrays,
    without_shrinking,
)
from vqbench.search.dispatch import compute_costs, select_kernel, solve
from vqbench.search.kernels.dense import iterate_cost_tiles
from vqbench.search.problem import SearchProblem
from vqbench_plugins.distances.itakura_saito import ItakuraSaito
from vqbench_plugins.distances.least_squares import LeastSquares
from vqbench_plugins.mixing.models import Linear, MixMax

COUNTS = st.sampled_from([1, 5, 40])
WEIGHT_DIMENSIONS = st.sampled_from([0, 1, 2])


@pytest.fixture(scope="module", autouse=True)
def prune_small_problems():
    """Without this, the pruned kernel passes problems of this size to BLAS."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("vqbench.search.kernels.pruned.MAX_DENSE_COST_COUNT", 0)
        yield


@dataclass
class PowerSum:
    structure = "power-sum"
    exponent: float

    def __call__(self, first, second):
        if self.exponent == 0:
            return np.logaddexp(2 * first, 2 * second) / 2
        power = 2 / self.exponent
        return (first**power + second**power) ** (1 / power)


@dataclass
class CarriedMixing:
    level_mixing: object

    def __call__(self, first, second):
        (first_levels, first_carried), (second_levels, second_carried) = (
            np.split(vectors, 2, axis=-1) for vectors in (first, second)
        )
        carried = np.where(first_levels >= second_levels, first_carried, second_carried)
        return np.concatenate([self.level_mixing(first_levels, second_levels), carried], axis=-1)


class DeclaredItakuraSaito(ItakuraSaito):
    structure = "itakura-saito"


class GaussianCost:
    """-log N(frames; means, variances), for mixed rows of means and then variances."""

    def __call__(self, frames, mixed):
        means, variances = np.split(mixed, 2, axis=-1)
        return ((frames - means) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=-1) / 2

    def factor_frames(self, frames):
        return np.column_stack([frames**2 / 2, -frames, np.ones(len(frames))])

    def factor_mixed(self, mixed):
        means, variances = np.split(mixed, 2, axis=-1)
        return np.column_stack([1 / variances, means / variances, self(0, mixed)])


class DeclaredGaussianCost(GaussianCost):
    structure = "gaussian"


class FactoredSquaredError:
    """Its factors have both signs, and are much larger than their product."""

    def __call__(self, frames, mixed):
        return compute_squared_errors(frames, mixed).sum(axis=-1)

    def factor_frames(self, x):
        return np.column_stack([2 - 2 * x, np.ones(len(x)), ((x - 1) ** 2).sum(axis=1)])

    def factor_mixed(self, m):
        return np.column_stack([m - 1, ((m - 1) ** 2).sum(axis=1), np.ones(len(m))])


def create_problem(arrays, rng, mixing, distance, weight_ndim=0, has_offsets=False):
    """Return a problem with random penalties, and its costs by brute force."""
    frames, first, second = arrays
    weights = 10 ** rng.uniform(-1, 1, frames.shape[-weight_ndim:]) if weight_ndim else None
    offsets = rng.uniform(0, 0.5, (2, *frames.shape)) if has_offsets else None
    penalties = tuple(rng.uniform(0, 2, len(codebook)) for codebook in (first, second))
    is_itakura_saito = isinstance(distance, ItakuraSaito)
    compute_terms = compute_itakura_saito_terms if is_itakura_saito else compute_squared_errors
    costs = compute_all_costs(
        *arrays, mixing, compute_terms, 1 if weights is None else weights, offsets
    )
    problem = SearchProblem(*arrays, mixing, distance, weights, offsets, penalties)
    return problem, costs + penalties[0][:, None] + penalties[1]


def assert_kernel_is_exact(kernel, problem, costs, count):
    shifted, weighted = problem.offsets is not None, problem.frame_weights is not None
    selected = select_kernel(problem.mixing, problem.distance, shifted=shifted, weighted=weighted)
    assert selected == kernel
    assert_lowest_costs(solve(problem, min(count, costs[0].size)), costs)


TREE_MIXINGS = st.sampled_from([MixMax(), *map(PowerSum, (0, 0.5, 1, 2))])


@given(SEEDS, DIMS, SIZES, TREE_MIXINGS, WEIGHT_DIMENSIONS, st.booleans(), COUNTS)
@without_shrinking
def test_tree_kernel_is_exact_under_squared_error(
    seed, dims, sizes, mixing, weight_ndim, has_carried, count
):
    *arrays, rng = generate_arrays(seed, 2 * dims if has_carried else dims, sizes)
    mixing = CarriedMixing(mixing) if has_carried else mixing
    problem, costs = create_problem(arrays, rng, mixing, LeastSquares(), weight_ndim)
    assert_kernel_is_exact("tree", problem, costs, count)


@given(SEEDS, DIMS, SIZES, st.sampled_from([MixMax(), PowerSum(0)]), WEIGHT_DIMENSIONS, COUNTS)
@without_shrinking
def test_tree_kernel_is_exact_with_offsets(seed, dims, sizes, mixing, weight_ndim, count):
    *arrays, rng = generate_arrays(seed, dims, sizes, frame_count=4)
    arrays = [np.log(array) for array in arrays]
    problem, costs = create_problem(arrays, rng, mixing, LeastSquares(), weight_ndim, True)
    assert_kernel_is_exact("tree", problem, costs, count)


@given(SEEDS, DIMS, SIZES, st.sampled_from([MixMax(), PowerSum(1), PowerSum(2)]), COUNTS)
@without_shrinking
def test_tree_kernel_is_exact_under_itakura_saito(seed, dims, sizes, mixing, count):
    *arrays, rng = generate_arrays(seed, dims, sizes)
    problem, costs = create_problem(arrays, rng, mixing, DeclaredItakuraSaito())
    assert_kernel_is_exact("tree", problem, costs, count)


@pytest.mark.parametrize(
    ("kernel", "distance"), [("tree", DeclaredGaussianCost()), ("factored", GaussianCost())]
)
@given(SEEDS, DIMS, SIZES, st.sampled_from([1e-2, 1e-8]), COUNTS)
@without_shrinking
def test_gaussian_search_is_exact_with_floors(kernel, distance, seed, dims, sizes, floor, count):
    *arrays, rng = generate_arrays(seed, dims, sizes, frame_count=4)
    frames, *means = (np.log(np.maximum(array, 0.4)) for array in arrays)
    first, second = (
        np.hstack([mean, np.where(mean > np.log(0.4), 10 ** rng.uniform(-2, 0, mean.shape), floor)])
        for mean in means
    )
    mixing, penalties = CarriedMixing(MixMax()), tuple(rng.uniform(0, 2, size) for size in sizes)
    mixed = mixing(first[:, None], second)
    costs = np.array([distance(frame, mixed) for frame in frames])
    problem = SearchProblem(frames, first, second, mixing, distance, penalties=penalties)
    assert_kernel_is_exact(kernel, problem, costs + penalties[0][:, None] + penalties[1], count)


@pytest.mark.parametrize("dims", [257, 1100])
def test_tree_kernel_bounds_do_not_overflow_in_many_dimensions(dims):
    *arrays, rng = generate_arrays(0, dims, (40, 30), frame_count=6)
    problem, costs = create_problem(arrays, rng, MixMax(), LeastSquares())
    assert_kernel_is_exact("tree", problem, costs, 1)


@pytest.mark.parametrize("mixing", [MixMax(), PowerSum(1)])
def test_tree_kernel_finds_pairs_of_zero_cost(mixing):
    _, first, second, _ = generate_arrays(0, 20, (50, 50))
    first[0] = second[0] = 0
    pairs = solve(SearchProblem(mixing(first, second), first, second, mixing, LeastSquares()), 1)
    np.testing.assert_allclose(pairs.costs, 0, atol=1e-20)


@pytest.mark.parametrize("count", [1, 20])
def test_tree_kernel_result_does_not_depend_on_the_other_frames(count):
    *arrays, rng = generate_arrays(0, 45, (150, 139), frame_count=60)
    problem, order = SearchProblem(*arrays, MixMax(), LeastSquares()), rng.permutation(60)[:30]
    for shuffled, original in zip(
        solve(problem.slice_frames(order), count), solve(problem, count), strict=True
    ):
        np.testing.assert_array_equal(shuffled, original[order])


@given(SEEDS, DIMS, SIZES, st.sampled_from([0, 1]), COUNTS)
@without_shrinking
def test_additive_kernel_is_exact(seed, dims, sizes, weight_ndim, count):
    *arrays, rng = generate_arrays(seed, dims, sizes)
    problem, costs = create_problem(arrays, rng, Linear(), LeastSquares(), weight_ndim)
    assert_kernel_is_exact("additive", problem, costs, count)


@given(SEEDS, DIMS, SIZES, WEIGHT_DIMENSIONS, COUNTS)
@without_shrinking
def test_pruned_kernel_is_exact(seed, dims, sizes, weight_ndim, count):
    *arrays, rng = generate_arrays(seed, dims, sizes)
    problem, costs = create_problem(arrays, rng, np.hypot, LeastSquares(), weight_ndim)
    assert_kernel_is_exact("pruned", problem, costs, count)


@given(SEEDS, DIMS, st.sampled_from([FactoredSquaredError(), ItakuraSaito()]), COUNTS)
@without_shrinking
def test_factored_kernel_is_exact(seed, dims, distance, count):
    *arrays, rng = generate_arrays(seed, dims, (150, 139))
    problem, costs = create_problem(arrays, rng, np.maximum, distance)
    assert_kernel_is_exact("factored", problem, costs, count)


@pytest.mark.parametrize(
    ("kernel", "distance"), [("pruned", LeastSquares()), ("factored", ItakuraSaito())]
)
@pytest.mark.parametrize("size", [20, 61])
def test_small_codebooks_are_pruned_exactly_over_many_frames(kernel, distance, size):
    *arrays, rng = generate_arrays(5, 36, (size, size + 3), frame_count=3_300_000 // size**2)
    problem, costs = create_problem(arrays, rng, np.hypot, distance)
    assert_kernel_is_exact(kernel, problem, costs, 1)


@given(SEEDS, SIZES, WEIGHT_DIMENSIONS, st.booleans())
@without_shrinking
def test_cost_tiles_cover_every_pair(seed, sizes, weight_ndim, has_offsets):
    *arrays, rng = generate_arrays(seed, 12, sizes, frame_count=4)
    problem, expected = create_problem(
        arrays, rng, MixMax(), LeastSquares(), weight_ndim, has_offsets
    )
    costs = np.full((len(expected), expected[0].size), np.nan)
    for rows, pairs, tile in iterate_cost_tiles(problem):
        costs[rows, pairs] = tile
    np.testing.assert_allclose(costs, expected.reshape(costs.shape), rtol=1e-8)


@pytest.mark.parametrize("mixing", [MixMax(), PowerSum(0), CarriedMixing(PowerSum(1)), np.hypot])
def test_compute_costs_matches_brute_force(mixing):
    *arrays, rng = generate_arrays(0, 50, (7, 5))
    problem, expected = create_problem(arrays, rng, mixing, LeastSquares(), weight_ndim=2)
    indices = np.tile(np.arange(7)[:, None], (12, 1, 1)), np.tile(np.arange(5), (12, 1, 1))
    np.testing.assert_allclose(compute_costs(problem, *indices), expected, rtol=1e-10)
    np.testing.assert_allclose(problem.cost(*indices), expected, rtol=1e-10)
    with pytest.raises(IndexError):
        compute_costs(problem, indices[0] + 1, indices[1])
