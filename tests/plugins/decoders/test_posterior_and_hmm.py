import numpy as np
import pytest

from vqbench import Codebook, Decoding, TrainingSet
from vqbench_plugins.decoders.best_pair import BestPair
from vqbench_plugins.decoders.hmm import Hmm, smooth_posteriors
from vqbench_plugins.decoders.posterior import Posterior
from vqbench_plugins.memberships import compute_relative_likelihoods


def create_chain(size, rng):
    transitions = rng.random((size, size)) ** 4 + 1e-3
    return {
        "vectors": rng.normal(size=(size, 6)),
        "priors": rng.dirichlet(np.ones(size)),
        "transitions": transitions / transitions.sum(axis=1, keepdims=True),
    }


def compute_dense_posteriors(likelihoods, models):
    """Run forward-backward on the product chain, for likelihoods (frames, first, second)."""
    emissions = likelihoods.reshape(len(likelihoods), -1)
    transitions = np.kron(*(model["transitions"] for model in models))
    forward, backward = emissions.copy(), np.ones_like(emissions)
    forward[0] *= np.kron(*(model["priors"] for model in models))
    for t in range(1, len(likelihoods)):
        forward[t] *= forward[t - 1] @ transitions / forward[t - 1].sum()
        backward[-t - 1] = transitions @ (backward[-t] * emissions[-t]) / backward[-t].sum()
    products = forward * backward
    return (products / products.sum(axis=1, keepdims=True)).reshape(likelihoods.shape)


def convert_to_dense(decoding, shape):
    weights = np.zeros(shape)
    indices = np.arange(shape[0])[:, None], decoding.first, decoding.second
    np.add.at(weights, indices, decoding.weights)
    return weights


def compute_all_costs(search):
    return search.cost(*np.indices((len(search.frames), len(search.first), len(search.second)))[1:])


def compute_l1_distance(frames, mixed):
    return np.abs(frames - mixed).sum(axis=-1)


@pytest.fixture
def models():
    rng = np.random.default_rng(1)
    return [create_chain(7, rng), create_chain(5, rng)]


@pytest.fixture(params=["fixed", "per-frame"])
def search(request, models, build_search):
    """A search whose mixing model and distance declare no structure."""
    rng = np.random.default_rng(0)
    offsets = rng.normal(size=(2, 20, 6)) if request.param == "per-frame" else None
    return build_search(
        rng.normal(size=(20, 6)), models, np.logaddexp, compute_l1_distance, offsets
    )


@pytest.mark.parametrize(("pair_count", "frame_count"), [(63, 30), (20, 30), (1, 5), (20, 1)])
@pytest.mark.parametrize(("beam", "tolerance"), [(0, 1e-5), (1e-4, 1e-2)])
def test_smooth_posteriors_matches_dense_forward_backward(pair_count, frame_count, beam, tolerance):
    rng = np.random.default_rng(pair_count)
    models = [create_chain(9, rng), create_chain(7, rng)]
    first, second = np.divmod(np.argsort(rng.random((frame_count, 63)))[:, :pair_count], 7)
    decoding = Decoding(first, second, rng.random(first.shape) ** 6)
    expected = compute_dense_posteriors(convert_to_dense(decoding, (frame_count, 9, 7)), models)
    actual = convert_to_dense(smooth_posteriors(decoding, models, beam), expected.shape)
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def test_smooth_posteriors_does_not_underflow_on_long_improbable_path():
    model = {"priors": np.ones(4) / 4, "transitions": np.eye(4) + 1e-12}
    first, second = np.random.default_rng(0).integers(4, size=(2, 3000, 2))
    decoding = Decoding(first, second, np.tile([1, 1e-60], (3000, 1)))
    np.testing.assert_allclose(smooth_posteriors(decoding, [model] * 2).weights.sum(axis=1), 1)


def test_posterior_weights_are_a_power_of_costs(search, models):
    expected = compute_all_costs(search) ** -6.0
    expected /= expected.sum(axis=(1, 2), keepdims=True)
    decoding = Posterior(sharpness=6)(search, models)
    np.testing.assert_allclose(convert_to_dense(decoding, expected.shape), expected, atol=2e-3)
    np.testing.assert_array_equal(decoding.first[:, :1], BestPair()(search, models).first)


def test_hmm_matches_dense_posterior_with_complete_shortlist(search, models):
    expected = compute_dense_posteriors(compute_all_costs(search) ** -6.0, models)
    decoding = Hmm(sharpness=6)(search, models)
    np.testing.assert_allclose(convert_to_dense(decoding, expected.shape), expected, atol=1e-2)
    assert (np.diff(decoding.weights) <= 0).all()


def test_hmm_after_hmm_does_not_count_transitions_twice(search, models):
    once = Hmm()(search, models)
    twice = Hmm().refine(search, models, once)
    expected = convert_to_dense(once, (20, 7, 5))
    np.testing.assert_allclose(convert_to_dense(twice, (20, 7, 5)), expected, atol=1e-5)


def test_relative_likelihoods_accept_zero_negative_and_infinite_costs():
    actual = compute_relative_likelihoods(np.array([[0, 0, 1], [-2, -1, np.inf]]), 2)
    np.testing.assert_allclose(actual, [[1, 1, 0], [1, 1 / 1.5**2, 0]], atol=1e-12)


def test_hmm_counts_transitions_within_utterances():
    vectors = np.eye(3, dtype=np.float32)
    data = TrainingSet(vectors[[0, 0, 1, 2, 2] * 50], lengths=(3, 2) * 50)
    learned = Hmm().learn(data, Codebook(vectors))
    np.testing.assert_allclose(
        learned["transitions"][[0, 2]], [[0.5, 0.5, 0], [0, 0, 1]], atol=1e-3
    )
    # Cell 1 occurs only at the end of an utterance, so its row falls back to the priors.
    np.testing.assert_allclose(learned["transitions"][1], learned["priors"], atol=1e-3)


def test_hmm_counts_transitions_over_frame_stride():
    vectors = np.eye(3, dtype=np.float32)
    data = TrainingSet(vectors[[0, 1, 2] * 50], frame_stride=2)
    transitions = Hmm().learn(data, Codebook(vectors))["transitions"]
    np.testing.assert_allclose(transitions, vectors[[2, 0, 1]], atol=1e-3)


def test_hmm_recovers_paths_that_single_frames_do_not(build_search):
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(2, 8, 4)).astype(np.float32)
    paths = np.repeat(rng.integers(8, size=(2, 60)), 10, axis=1)
    sources = [table[path] for table, path in zip(tables, paths, strict=True)]
    models = [
        {"vectors": table} | Hmm().learn(TrainingSet(source), Codebook(table))
        for source, table in zip(sources, tables, strict=True)
    ]
    search = build_search(sum(sources) + rng.normal(0, 0.7, (600, 4)), models)
    posterior_accuracy, hmm_accuracy = (
        np.mean(decoder(search, models).first[:, 0] == paths[0])
        for decoder in (Posterior(), Hmm(sharpness=2))
    )
    assert posterior_accuracy < 0.7 < 0.85 < hmm_accuracy


@pytest.mark.parametrize("decoder", [Posterior(), Hmm()])
@pytest.mark.parametrize("distance", [compute_l1_distance, lambda x, m: np.square(x - m).sum(-1)])
def test_decoder_keeps_one_order_with_shared_model(decoder, distance, build_search):
    vectors, transitions = 3 * np.eye(6), 0.9994 * np.eye(6) + 1e-4
    models = [{"vectors": vectors, "priors": np.ones(6) / 6, "transitions": transitions}] * 2
    frames = np.tile(np.logaddexp(vectors[1], vectors[4]), (20, 1)) + 0.01
    search = build_search(frames, models, np.logaddexp, distance, shared_model=True)
    weights = convert_to_dense(decoder(search, models), (20, 6, 6))
    assert max(weights[:, 1, 4].min(), weights[:, 4, 1].min()) > 0.99
