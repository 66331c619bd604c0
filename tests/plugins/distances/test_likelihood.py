import numpy as np
import pytest
from scipy.stats import norm

from vqbench import Codebook, InputError, best_pairs


def mix_maximum(first_means, first_variances, second_means, second_variances):
    is_first = first_means >= second_means
    variances = np.where(is_first, first_variances, second_variances)
    return np.maximum(first_means, second_means), variances


def mix_linear(first_means, first_variances, second_means, second_variances):
    return first_means + second_means, first_variances + second_variances


def mix_powers(first_means, first_variances, second_means, second_variances):
    powers = first_means**2 + second_means**2
    shares = first_means**2 / powers
    variances = shares * first_variances + (1 - shares) * second_variances
    return np.sqrt(powers), variances + 0.8 * shares * (1 - shares) * powers


def mix_halves(first_means, first_variances, second_means, second_variances):
    return (first_means + second_means) / 2, (first_variances + second_variances) / 4


@pytest.mark.parametrize("size", [7, 140])
@pytest.mark.parametrize(
    ("mixing", "mix_gaussians"),
    [
        ("mixmax", mix_maximum),
        ("linear", mix_linear),
        ("power-sum", mix_powers),
        (lambda first, second: (first + second) / 2, mix_halves),
    ],
)
def test_likelihood_search_matches_brute_force(mixing, mix_gaussians, size):
    rng = np.random.default_rng(size)
    means, variances = rng.uniform(0.1, 3, (2, size, 6)), rng.uniform(0.01, 1, (2, size, 6))
    frames = rng.uniform(0.5, 4, (20, 6))
    mixed_means, mixed_variances = mix_gaussians(
        means[0, :, None], variances[0, :, None], means[1], variances[1]
    )
    scores = norm.logpdf(frames[:, None, None], mixed_means, np.sqrt(mixed_variances)).sum(axis=-1)
    codebooks = [Codebook(means[source], variances=variances[source]) for source in (0, 1)]
    expected = np.divmod(scores.reshape(20, -1).argmax(axis=1), size)
    np.testing.assert_array_equal(best_pairs(frames, *codebooks, mixing, "likelihood"), expected)


@pytest.mark.parametrize(
    ("distance", "message"), [("likelihood", "with variances"), ("mahalanobis", "learned")]
)
def test_best_pairs_rejects_plain_arrays_for_distance_that_needs_a_model(distance, message):
    with pytest.raises(InputError, match=message):
        best_pairs(np.eye(3), np.eye(3), np.eye(3), distance=distance)
