import numpy as np

from vqbench.search.ordering import order_by_similarity


def test_order_by_similarity_keeps_each_cluster_in_one_run():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(8), 4))
    vectors = np.outer(labels, rng.normal(size=20)) + rng.normal(0, 0.01, (32, 20))
    runs = labels[order_by_similarity(vectors, 4)].reshape(8, 4)
    assert (runs == runs[:, :1]).all()


def test_order_by_similarity_permutes_identical_vectors():
    assert sorted(order_by_similarity(np.ones((13, 3)), 4)) == list(range(13))
