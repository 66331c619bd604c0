import numpy as np
from scipy.stats import norm

from vqbench import Codebook, TrainingSet
from vqbench_plugins.decoders.best_pair import BestPair, MapPair


def create_models(rng, shape):
    return [
        {
            "vectors": rng.normal(size=shape),
            "variance": np.array([0.1, 1, 10, 3]),
            "counts": rng.integers(100, size=shape[0]) ** 2,
        }
        for _ in range(2)
    ]


def compute_log_posteriors(frames, tables, variance, priors):
    mixed = tables[0][:, None] + tables[1]
    scores = norm.logpdf(frames[:, None, None], mixed, np.sqrt(variance)).sum(axis=-1)
    return (scores + np.log(np.outer(*priors))).reshape(len(frames), -1)


def test_map_pair_maximises_posterior_with_priors_and_variances(build_search):
    rng = np.random.default_rng(0)
    frames, models = rng.normal(size=(200, 4)), create_models(rng, (9, 4))
    tables, priors = [m["vectors"] for m in models], [m["counts"] + 1 for m in models]
    expected, without_priors, without_variances = (
        compute_log_posteriors(frames, tables, *arguments).argmax(axis=1)
        for arguments in [
            (models[0]["variance"], priors),
            (models[0]["variance"], np.ones((2, 9))),
            (1, priors),
        ]
    )
    decoding = MapPair()(build_search(frames, models), models)
    np.testing.assert_array_equal(9 * decoding.first[:, 0] + decoding.second[:, 0], expected)
    assert min(np.mean(expected != without_priors), np.mean(expected != without_variances)) > 0.2


def test_map_pair_uses_variances_within_split_codebooks(build_search):
    rng = np.random.default_rng(0)
    frames, models = rng.normal(size=(200, 4)), create_models(rng, (4, 4))
    for model in models:
        model["entries"] = model["vectors"][:, None] + rng.normal(size=(4, 3, 4))
    tables = [model["entries"].reshape(12, 4) for model in models]
    priors = [np.repeat(model["counts"] + 1, 3) for model in models]
    best_entries = compute_log_posteriors(frames, tables, models[0]["variance"], priors).argmax(1)
    decoding = MapPair()(build_search(frames, models), models)
    expected = [entries // 3 for entries in np.divmod(best_entries, 12)]
    np.testing.assert_array_equal([decoding.first[:, 0], decoding.second[:, 0]], expected)
    np.testing.assert_allclose(
        decoding.vectors[:, :, 0], [tables[0][best_entries // 12], tables[1][best_entries % 12]]
    )


def test_map_pair_learns_variance_about_nearest_entry():
    entries = np.array([[[0, 0], [0, 10]], [[50, 0], [50, 10]]], np.float32)
    vectors = np.concatenate(
        [entries.reshape(4, 2) + sign * np.float32([1, 2]) for sign in (1, -1)]
    )
    learned = MapPair().learn(TrainingSet(vectors), Codebook(entries.mean(axis=1), entries))
    np.testing.assert_allclose(learned["variance"], [1, 4])


def test_best_pair_recovers_indices_of_exact_mixtures(build_search):
    rng = np.random.default_rng(0)
    models, indices = create_models(rng, (9, 4)), rng.integers(9, size=(2, 30))
    frames = models[0]["vectors"][indices[0]] + models[1]["vectors"][indices[1]]
    decoding = BestPair()(build_search(frames, models), models)
    np.testing.assert_array_equal([decoding.first[:, 0], decoding.second[:, 0]], indices)
