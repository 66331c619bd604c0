import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqbench import InputError, TrainingSet, train_codebook
from vqbench_plugins.distances.itakura_saito import ItakuraSaito
from vqbench_plugins.trainers.split_vq import SplitVq

for_each_clustering_trainer = pytest.mark.parametrize("trainer", ["lbg", "kmeans"])


def compute_squared_errors(vectors, codevectors, weights=1):
    return (np.atleast_2d(weights)[:, None] * (vectors[:, None] - codevectors) ** 2).sum(axis=-1)


def compute_distortion(vectors, codevectors, weights=1):
    return compute_squared_errors(vectors, codevectors, weights).min(axis=1).mean()


@for_each_clustering_trainer
@given(st.integers(1, 70), st.integers(0, 100))
def test_trainer_leaves_no_cell_empty_at_any_size(trainer, size, seed):
    rng = np.random.default_rng(seed)
    vectors = np.vstack([rng.normal(size=(size + 30, 4)), np.zeros((300, 4))])  # mostly silence
    codevectors = train_codebook(vectors, size, trainer, seed=seed).vectors
    assert codevectors.shape == (size, 4)
    assert len(set(compute_squared_errors(vectors, codevectors).argmin(axis=1))) == size


@for_each_clustering_trainer
def test_trainer_approaches_lloyd_max_distortion_on_gaussian(trainer):
    vectors = np.random.default_rng(0).normal(size=(20000, 1))
    distortion = compute_distortion(vectors, train_codebook(vectors, 8, trainer).vectors)
    assert distortion == pytest.approx(0.03454, rel=0.15)


@pytest.mark.parametrize(("cluster_count", "dim_count"), [(4, 2), (4, 20), (9, 5), (40, 10)])
def test_kmeans_finds_well_separated_clusters_for_every_seed(cluster_count, dim_count):
    rng = np.random.default_rng(0)
    centres = cluster_count**2 * rng.normal(size=(cluster_count, dim_count))
    vectors = centres.repeat(50, axis=0) + rng.normal(size=(50 * cluster_count, dim_count))
    for seed in range(400 // cluster_count):
        codevectors = train_codebook(vectors, cluster_count, "kmeans", seed=seed).vectors
        assert compute_squared_errors(centres, codevectors).min(axis=1).max() < dim_count


@for_each_clustering_trainer
def test_trainer_minimises_the_given_distance(trainer):
    vectors = np.exp(np.random.default_rng(0).normal(0, 1.5, (2000, 3)))
    weights = 1 / vectors**2
    euclidean = train_codebook(vectors, 32, trainer).vectors
    weighted = train_codebook(vectors, 32, trainer, weights=weights).vectors
    distortions = [compute_distortion(vectors, x, weights) for x in (weighted, euclidean)]
    assert distortions[0] < distortions[1] / 2
    bregman = train_codebook(vectors, 32, trainer, distance="itakura-saito").vectors
    distortions = [ItakuraSaito()(vectors[:, None], x).min(1).mean() for x in (bregman, euclidean)]
    assert distortions[0] < distortions[1] * 0.7


def test_gmm_recovers_parameters_of_overlapping_gaussians():
    rng = np.random.default_rng(0)
    means, deviations = np.array([[0, 0], [4, 1]]), np.array([[0.5, 1], [2, 0.7]])
    labels = (rng.random(20000) < 0.3).astype(int)
    vectors = rng.normal(means[labels], deviations[labels])
    codebook = train_codebook(
        vectors, 2, "gmm[iterations=50,variance_floor=0.001,clipping_variance=0]"
    )
    order = np.argsort(codebook.vectors[:, 0])
    np.testing.assert_allclose(codebook.priors[order], [0.7, 0.3], atol=0.01)
    np.testing.assert_allclose(codebook.vectors[order], means, atol=0.1)
    np.testing.assert_allclose(codebook.variances[order], deviations**2, rtol=0.1)


def test_gmm_variance_of_constant_coordinate_is_comparable_to_the_others():
    vectors = np.random.default_rng(0).normal(size=(500, 3)) * [1, 1, 0]
    variances = train_codebook(vectors, 4, "gmm").variances
    assert variances.min() > 0.05 * variances.mean()


def test_mfa_recovers_each_cells_factor():
    rng = np.random.default_rng(0)
    means, loadings = np.array([[-20] * 6, [20] * 6]), rng.choice([-1, 1], (2, 1, 6))
    clusters = means[:, None] + rng.normal(size=(2, 500, 1)) * loadings
    vectors = np.concatenate(clusters) + rng.normal(0, 0.1, (1000, 6))
    codebook = train_codebook(vectors, 2, "mfa[factors=1]")
    order = np.argsort(codebook.vectors[:, 0])
    np.testing.assert_allclose(codebook.vectors[order], means, atol=0.2)
    for actual, expected in zip(codebook.loadings[order], loadings, strict=True):
        np.testing.assert_allclose(actual.T @ actual, expected.T @ expected, atol=0.2)


def test_residual_vq_sums_its_stages():
    first_stage, second_stage = np.array([0, 100, 200]), np.array([0, 10])
    sums = (first_stage[:, None, None] + second_stage[:, None] + [0, 1]).ravel()
    vectors = sums.repeat(20)[:, None]
    codebook = train_codebook(vectors, 3, "residual-vq[stages=3,bits=1]")
    np.testing.assert_allclose(np.sort(codebook.vectors[:, 0]), sums, atol=1e-3)


def test_residual_vq_stays_in_the_range_of_its_training_vectors():
    vectors = np.exp(np.random.default_rng(0).normal(0, 2, (500, 3)))
    assert train_codebook(vectors, 8, "residual-vq").vectors.min() > 0


def test_split_vq_shares_amplitudes_within_underfilled_cells():
    rng = np.random.default_rng(0)
    vectors = rng.uniform(1, 2, (100, 10)).astype(np.float32)
    entries = SplitVq()(TrainingSet(vectors, levels=5), 30, rng)
    assert entries.shape == (30, 8, 10)
    assert not np.ptp(entries[..., :5], axis=1).any()
    assert np.ptp(entries[..., 5:], axis=1).any()
    assert entries.min() >= 1


def test_train_codebook_rejects_fewer_vectors_than_cells():
    with pytest.raises(InputError, match="Too little audio"):
        train_codebook(np.zeros((5, 2)), 6)
