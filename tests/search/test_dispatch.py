"""`best_pairs` against brute force, for the built-in components and for plain functions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vqbench
from tests.search.brute_force import (
    DIMS,
    SEEDS,
    SIZES,
    assert_minimum_cost,
    compute_all_costs,
    compute_itakura_saito_terms,
    generate_arrays,
    without_shrinking,
)
from vqbench import InputError, PluginError, best_pairs
from vqbench.search.dispatch import select_kernel
from vqbench_plugins.distances.itakura_saito import ItakuraSaito
from vqbench_plugins.distances.least_squares import LeastSquares
from vqbench_plugins.mixing.models import Linear, MixMax

MIXINGS = {"mixmax": np.maximum, "linear": np.add, "power-sum": np.hypot}
MIXING_NAMES = st.sampled_from(list(MIXINGS))


@given(SEEDS, DIMS, SIZES, MIXING_NAMES, st.sampled_from([1e-20, 1e-3, 1, 1e12]))
@without_shrinking
def test_least_squares_is_exact_at_any_scale(seed, dims, sizes, mixing, scale):
    arrays = [scale * array for array in generate_arrays(seed, dims, sizes)[:3]]
    assert_minimum_cost(best_pairs(*arrays, mixing), compute_all_costs(*arrays, MIXINGS[mixing]))


@given(SEEDS, DIMS, SIZES, MIXING_NAMES, st.booleans())
@without_shrinking
def test_fisher_is_exact_for_shared_and_per_frame_weights(seed, dims, sizes, mixing, per_frame):
    *arrays, rng = generate_arrays(seed, dims, sizes)
    weights = 10 ** rng.uniform(-4, 4, arrays[0].shape if per_frame else dims)
    indices = best_pairs(*arrays, mixing, "fisher", weights=weights)
    assert_minimum_cost(indices, compute_all_costs(*arrays, MIXINGS[mixing], weights=weights))


@given(SEEDS, DIMS, SIZES, MIXING_NAMES)
@without_shrinking
def test_itakura_saito_is_exact(seed, dims, sizes, mixing):
    arrays = generate_arrays(seed, dims, sizes)[:3]
    costs = compute_all_costs(*arrays, MIXINGS[mixing], compute_itakura_saito_terms)
    assert_minimum_cost(best_pairs(*arrays, mixing, "itakura-saito"), costs)


@given(SEEDS, DIMS, SIZES, st.sampled_from(["mixmax", "linear"]))
@without_shrinking
def test_search_is_exact_with_per_frame_offsets(seed, dims, sizes, mixing):
    *arrays, rng = generate_arrays(seed, dims, sizes, frame_count=4)
    offsets = rng.normal(0, 0.5, (2, *arrays[0].shape))
    indices = best_pairs(*arrays, mixing, offsets=offsets)
    assert_minimum_cost(indices, compute_all_costs(*arrays, MIXINGS[mixing], offsets=offsets))


@given(SEEDS, DIMS, SIZES)
@without_shrinking
def test_search_is_exact_for_components_without_declarations(seed, dims, sizes):
    arrays = generate_arrays(seed, dims, sizes, frame_count=4)[:3]
    indices = best_pairs(*arrays, np.logaddexp, lambda x, m: np.abs(x - m).sum(axis=-1))
    assert_minimum_cost(indices, compute_all_costs(*arrays, np.logaddexp, lambda x, m: abs(x - m)))
    assert_minimum_cost(best_pairs(*arrays, np.logaddexp), compute_all_costs(*arrays, np.logaddexp))


@pytest.mark.parametrize("mixing", MIXINGS)
@pytest.mark.parametrize("offset", [1e2, 1e7])
@pytest.mark.parametrize("is_declared", [True, False])
def test_search_is_exact_far_from_the_origin(mixing, offset, is_declared):
    _, first, second, rng = generate_arrays(0, 40, (150, 140))
    first, second = first + offset, second + offset
    frames = MIXINGS[mixing](first[:20], second[:20]) + rng.normal(0, 0.3, (20, 40))
    costs = compute_all_costs(frames, first, second, MIXINGS[mixing])
    mixing = mixing if is_declared else MIXINGS[mixing]
    assert_minimum_cost(best_pairs(frames, first, second, mixing), costs)


@pytest.mark.parametrize("mixing", MIXINGS)
@pytest.mark.parametrize("is_declared", [True, False])
def test_search_is_exact_over_six_decades_of_level(mixing, is_declared):
    *arrays, rng = generate_arrays(1, 40, (150, 140), frame_count=40)
    arrays = [array * 10 ** rng.uniform(-4, 2, (len(array), 1)) for array in arrays]
    costs = compute_all_costs(*arrays, MIXINGS[mixing])
    mixing = mixing if is_declared else MIXINGS[mixing]
    selected_costs = costs[np.arange(40), *best_pairs(*arrays, mixing)]
    np.testing.assert_allclose(selected_costs, costs.min(axis=(1, 2)), rtol=1e-4)


@pytest.mark.parametrize("mixing", ["mixmax", np.maximum])
def test_search_is_exact_on_white_noise(mixing):
    arrays = np.split(np.random.default_rng(0).normal(size=(1250, 16)), [50, 650])
    assert_minimum_cost(best_pairs(*arrays, mixing), compute_all_costs(*arrays, np.maximum))


def test_search_is_exact_on_speech(demo_speech):
    signals = [np.concatenate(utterances[:25]) for utterances in list(demo_speech.values())[:2]]
    encode = vqbench.SpectralFeature(padding=1).encode
    codebooks = [
        vqbench.train_codebook(np.log(encode(10 * audio, 8000)), 200).vectors for audio in signals
    ]
    frames = np.log(encode(10 * (signals[0][-8000:] + signals[1][-8000:]), 8000))
    costs = compute_all_costs(frames, *codebooks, np.maximum)
    assert_minimum_cost(best_pairs(frames, *codebooks), costs)


@pytest.mark.parametrize("mixing", MIXINGS)
def test_ties_resolve_to_the_lowest_indices(mixing):
    frames, codebook, _, _ = generate_arrays(2, 40, (70, 1), frame_count=30)
    codebook = np.concatenate([codebook, codebook])
    first, second = best_pairs(frames, codebook, codebook, mixing)
    assert (first <= second).all()
    assert (second < 70).all()


def test_frames_beyond_the_batch_size_are_searched(monkeypatch):
    arrays = generate_arrays(3, 5, (9, 9), frame_count=50)[:3]
    monkeypatch.setattr("vqbench.search.dispatch.MAX_BATCH_SIZE", 16)
    assert_minimum_cost(best_pairs(*arrays), compute_all_costs(*arrays, np.maximum))


@pytest.mark.parametrize(
    ("mixing", "distance", "shifted", "weighted", "expected"),
    [
        (MixMax(), LeastSquares(), True, True, "tree"),
        (Linear(), LeastSquares(), False, False, "additive"),
        (Linear(), LeastSquares(), False, True, "pruned"),
        (np.maximum, LeastSquares(), False, False, "pruned"),
        (np.maximum, ItakuraSaito(), False, False, "factored"),
        (np.maximum, LeastSquares(), True, False, "plain"),
    ],
)
def test_select_kernel_follows_the_declarations(mixing, distance, shifted, weighted, expected):
    assert select_kernel(mixing, distance, shifted=shifted, weighted=weighted) == expected


class FalseMaximum:
    structure = "maximum"

    def __call__(self, first, second):
        return np.logaddexp(first, second)


class FalseCarriedMixing:
    level_mixing = MixMax()

    def __call__(self, first, second):
        return np.maximum(first, second)


class AbsoluteError:
    def __call__(self, frames, mixed):
        return np.abs(frames - mixed).sum(axis=-1)


class FalseQuadratic(AbsoluteError):
    quadratic = True


class FalseItakuraSaito(AbsoluteError):
    structure = "itakura-saito"


@pytest.mark.parametrize(
    "component",
    [
        {"mixing": FalseMaximum()},
        {"mixing": FalseCarriedMixing()},
        {"distance": FalseQuadratic()},
        {"distance": FalseItakuraSaito()},
    ],
)
def test_false_declaration_raises_plugin_error(component):
    with pytest.raises(PluginError, match="declares"):
        best_pairs(*generate_arrays(0, 6, (9, 9))[:3], **component)


def test_invalid_arrays_raise_input_error():
    frames, first, second, _ = generate_arrays(0, 5, (9, 9))
    assert best_pairs(frames[:0], first, second)[0].shape == (0,)
    for arrays, message in [
        ((frames[:, :4], first, second), r"\(12, 4\)"),
        ((frames, first[:0], second), r"\(0, 5\)"),
        ((frames * np.nan, first, second), "NaN"),
        ((frames[0], first, second), "shape"),
    ]:
        with pytest.raises(InputError, match=message):
            best_pairs(*arrays)
