import numpy as np
import pytest

from vqbench_plugins.decoders import factor_analysis
from vqbench_plugins.features.spectra import Spectrum
from vqbench_plugins.mixing.models import PowerSum

DIM_COUNT = 75
MIXING = PowerSum(exponent=0.5)


def fit_dense_gaussian(pair_model, cells, frame, step_count):
    """Return the log likelihood and the sources, from the full covariance matrix."""
    means, loadings_by_dim, variances = (
        np.float64(array[cells])
        for array in (pair_model.means, pair_model.loadings, pair_model.noise_variances)
    )
    sources, scores, degrees = means, [], factor_analysis.DEGREES_OF_FREEDOM
    for _ in range(step_count):
        mixed, *slopes, mixing_variance = MIXING.linearize(*sources)
        slopes = np.array(slopes)
        loadings = loadings_by_dim.transpose(0, 2, 1)
        rows = np.concatenate(loadings * slopes[:, None])
        noise = np.sum(slopes**2 * variances, axis=0) + mixing_variance + pair_model.noise_floors
        covariance = rows.T @ rows + np.diag(noise)
        error = frame - mixed - np.sum(slopes * (means - sources), axis=0)
        gradient = np.linalg.solve(covariance, error)
        tail = (DIM_COUNT + degrees) * np.log1p(error @ gradient / degrees)
        scores.append(-(np.linalg.slogdet(covariance)[1] + tail) / 2)
        shifted = means + np.einsum("skd,ske,se->sd", loadings, loadings, slopes * gradient)
        sources = np.maximum(shifted, means / 5)
    return scores[0], np.maximum(shifted + variances * slopes * gradient, means / 5)


@pytest.mark.parametrize("factor_count", [0, 1, 2, 7])
@pytest.mark.parametrize("step_count", [1, 3])
def test_fit_pairs_matches_dense_gaussian(factor_count, step_count, build_search):
    rng, models = np.random.default_rng(factor_count), []
    for size in (3, 2):
        loadings = np.float32(rng.normal(0, 0.1, (size, factor_count, DIM_COUNT)))
        variances = np.float32(rng.uniform(0.01, 0.1, (size, DIM_COUNT))) + (loadings**2).sum(1)
        vectors = np.float32(rng.uniform(0.2, 2, (size, DIM_COUNT)))
        models.append({"vectors": vectors, "loadings": loadings, "variances": variances})
    frame = MIXING(models[0]["vectors"][0], vectors[1]) * rng.uniform(0.8, 1.2, DIM_COUNT)
    context = build_search(frame[None], models, MIXING, feature=Spectrum()).context
    pair_model = factor_analysis.PairModel(context, models)
    indices = np.array([[0, 0, 0], [0, 2, 1], [1, 0, 1]])
    ((scores, sources),) = pair_model.fit_pairs(*indices, step_count)
    for pair, cells in enumerate(indices[1:].T + np.array([0, 3])):
        expected_score, expected_sources = fit_dense_gaussian(pair_model, cells, frame, step_count)
        assert scores[pair] == pytest.approx(expected_score, abs=0.01)
        np.testing.assert_allclose(sources[:, pair], expected_sources, atol=1e-3)
    np.testing.assert_allclose(next(pair_model.fit_pairs(*indices, 0))[0], scores)
