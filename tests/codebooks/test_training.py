import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqbench import Codebook, PluginError, TrainingSet, train_codebook


@given(st.integers(0, 100), st.booleans())
def test_nearest_and_centroids_match_their_definitions(seed, is_weighted):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(5, 1, (200, 7)).astype(np.float32)
    weights = rng.uniform(0.1, 9, vectors.shape).astype(np.float32)
    data = TrainingSet(vectors, weights if is_weighted else None)
    weights = weights if is_weighted else np.ones_like(vectors)
    costs = (weights[:, None] * (vectors[:, None] - vectors[:9]) ** 2).sum(axis=-1)
    nearest = data.nearest(vectors[:9], 3)
    actual_costs = np.take_along_axis(costs, nearest, 1)
    np.testing.assert_allclose(actual_costs, np.sort(costs)[:, :3], atol=1e-4)
    in_cell = nearest[:, 0] == 2
    expected = np.average(vectors[in_cell], axis=0, weights=weights[in_cell])
    np.testing.assert_allclose(data.centroids(nearest[:, 0].copy(), 9)[2], expected, rtol=1e-5)


def test_codebook_has_count_and_distortion_of_each_cell():
    codebook = train_codebook([[-1], [1], [0], [12]], 3, lambda *_: [[0], [10], [100]])
    np.testing.assert_array_equal(codebook.counts, [3, 1, 0])
    np.testing.assert_allclose(codebook.distortions, [2 / 3, 4, 0])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"variances": np.ones(2)}, r"variances of shape \(2,\), not \(size, dims\)"),
        ({"variances": np.zeros((2, 3))}, "variance floor"),
        ({"priors": np.array([2, -1])}, "priors below 0"),
        ({"loadings": np.full((2, 1, 3), np.nan)}, "loadings that are not finite"),
    ],
)
def test_invalid_codebook_field_is_rejected(fields, message):
    with pytest.raises(PluginError, match=message):
        train_codebook(np.eye(3), 2, lambda *_: Codebook(np.eye(3)[:2], **fields))


def test_from_model_ignores_unrelated_array_with_name_of_a_field():
    model = {"vectors": np.eye(3)[:2], "variances": np.ones(3), "priors": np.ones(2) / 2}
    assert Codebook.from_model(model).to_model().keys() == {"vectors", "priors"}
